"""Each form of a video gives what its path does, by a call and in a message, for both families."""

import base64
import copy
import gc
import io
import os
import pickle

import datasets
import pytest
import torch
from PIL import Image

from hierarq_hf import VideoError, read_frames
from hierarq_hf.video.file_objects import path_of

from .. import tiny

QUESTION = "What is it?"


@pytest.fixture(scope="module", params=["chat", "paper"])
def either(request, chat, root):
    return chat if request.param == "chat" else tiny.load(root, "blip")


def in_a_message(processor, video, **sampling):
    content = [{"type": "video", "video": video, **sampling}, {"type": "text", "text": QUESTION}]
    messages = [{"role": "user", "content": content}]
    return processor.apply_chat_template(
        messages, add_generation_prompt=True, tokenize=True, return_dict=True
    )


def just_written(path):
    file = io.BytesIO()
    file.write(path.read_bytes())
    return file


def row_of_a_dataset(video):
    features = datasets.Features({"video": datasets.Video(decode=False)})
    return datasets.Dataset.from_dict({"video": [video]}, features)[0]["video"]


FILES = {
    "bytes": lambda path: path.read_bytes(),
    "bytearray": lambda path: bytearray(path.read_bytes()),
    "file object": just_written,
    "file URL": lambda path: path.as_uri(),
    "data URL": lambda path: (
        f"data:video/mp4;base64,{base64.b64encode(path.read_bytes()).decode()}"
    ),
    "row with a path": lambda path: row_of_a_dataset(str(path)),
    "row with bytes": lambda x: row_of_a_dataset({"path": "gone.mp4", "bytes": x.read_bytes()}),
}


@pytest.mark.parametrize("form", FILES)
def test_a_file_in_any_form_is_sampled_as_its_path_is(either, clip, form):
    (model, processor), video = either, FILES[form](clip)
    expected = model(**processor(videos=clip, text=QUESTION, num_frames=3)).logits
    inputs = processor(videos=video, text=QUESTION, num_frames=3)
    assert torch.equal(model(**inputs).logits, expected)
    assert torch.equal(model(**in_a_message(processor, video, nframes=3)).logits, expected)
    assert len(model(**processor(videos=[video, video], text=QUESTION, num_frames=1)).logits) == 2


def test_a_datasets_column_is_a_batch(either, clip):
    model, processor = either
    column = datasets.Dataset.from_dict({"video": [str(clip)] * 2})["video"]
    assert len(model(**processor(videos=column, text=QUESTION, num_frames=1)).logits) == 2


def test_frames_in_any_form_are_one_video(either, clip, tmp_path):
    model, processor = either
    frames = [frame.image for frame in read_frames(clip)]
    paths = [tmp_path / f"{10 - index}.png" for index in range(len(frames))]
    for path, frame in zip(paths, frames, strict=True):
        Image.fromarray(frame).save(path)
    channels_first = torch.stack([torch.from_numpy(frame) for frame in frames]).permute(0, 3, 1, 2)
    expected = model(**processor(videos=frames, text=QUESTION)).logits
    for video in paths, [path.as_uri() for path in paths], channels_first:
        for videos in video, [video]:
            assert torch.equal(model(**processor(videos=videos, text=QUESTION)).logits, expected)
        assert torch.equal(model(**in_a_message(processor, video)).logits, expected)


def test_pictures_with_a_prompt_each_stay_a_batch(either, tmp_path):
    model, processor = either
    paths = [tmp_path / "1.png", tmp_path / "2.png"]
    for path, frame in zip(paths, tiny.video(2), strict=True):
        Image.fromarray(frame).save(path)
    together = model(**processor(videos=paths, text=[QUESTION] * 2)).logits
    alone = model(**processor(videos=paths[1], text=QUESTION)).logits
    torch.testing.assert_close(together[1:], alone)


def test_what_cannot_be_read_is_refused_with_its_cause(either):
    for video, cause in [
        ("https://videos.invalid/a.mp4", "is a URL.*Download"),
        ({"path": "https://videos.invalid/a.mp4", "bytes": None}, "is a URL"),
        (b"", "given as bytes is empty"),
        (b"no video" * 9, "given as bytes is not a video"),
    ]:
        with pytest.raises(VideoError, match=cause):
            either[1](videos=video, text=QUESTION)
        with pytest.raises(VideoError, match=cause):
            in_a_message(either[1], video)
    for video, cause in (io.StringIO("x"), "as text"), ({"name": "a.mp4"}, '"path" or its "bytes"'):
        with pytest.raises(ValueError, match=cause):
            either[1](videos=video, text=QUESTION)


def test_the_copy_on_disk_lasts_as_long_as_it_is_used(clip):
    video = path_of(clip.read_bytes())
    path, twins = os.fspath(video), [pickle.loads(pickle.dumps(video)), copy.deepcopy(video)]
    del video
    gc.collect()
    assert not os.path.exists(path)
    assert [len(list(read_frames(twin))) for twin in twins] == [6, 6]
