"""What a chat message says of its video is obeyed or refused, by both families alike."""

import pytest
from PIL import Image

from hierarq_hf import HierarQProcessor, read_frames

from ..clips import tick_of

TOKENIZED = {"tokenize": True, "return_dict": True, "add_generation_prompt": True}


@pytest.fixture(params=["paper", "chat"])
def processor(request, checkpoints, chat):
    return (
        chat[1]
        if request.param == "chat"
        else HierarQProcessor.from_pretrained(checkpoints["base"])
    )


def asking(*parts):
    return [{"role": "user", "content": [*parts, {"type": "text", "text": "who is red?"}]}]


def times(inputs, row=0):
    if "video_sources" in inputs:
        return [frame.time for frame in inputs["video_sources"][row].frames()]
    return (inputs["frame_times_ms"][row, inputs["frame_mask"][row].bool()] / 1000).tolist()


@pytest.mark.parametrize(
    ("keys", "seconds"),
    [
        ({}, [0, 2, 4]),
        ({"fps": 0.25, "max_pixels": 99, "nframes": None}, [0, 4]),
        ({"nframes": 2}, [1.5, 4.5]),
        ({"num_frames": 2, "video_end": 2}, [0.5, 1.5]),
        ({"fps": 2, "video_start": 1, "video_end": 2}, [1, 1.5]),
    ],
    ids=str,
)
def test_each_conversation_has_its_own_sampling(processor, clip, keys, seconds):
    chats = [asking({"type": "video", "path": clip, **x}) for x in (keys, {"fps": 1})]
    inputs = processor.apply_chat_template(chats, fps=0.5, **TOKENIZED)
    assert (times(inputs), times(inputs, 1)) == (seconds, [0, 1, 2, 3, 4, 5])


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"max_frames": 4}, "max_frames"),
        ({"fps": 1, "nframes": 4}, "not both"),
        ({"fps": 0}, "fps is 0"),
        ({"video": [Image.new("RGB", (8, 8))], "video_start": 1}, "samples a file"),
    ],
)
def test_what_cannot_be_obeyed_is_refused(processor, clip, keys, cause):
    with pytest.raises(ValueError, match=cause):
        processor.apply_chat_template(asking({"type": "video", "path": clip, **keys}), **TOKENIZED)


def test_frames_come_as_pictures_as_their_files_or_as_several_parts(chat, clip, tmp_path):
    pictures = [Image.fromarray(frame.image) for frame in read_frames(clip, 0.5)]
    paths = [str(tmp_path / f"{number}.png") for number in range(3)]
    for picture, path in zip(pictures, paths, strict=True):
        picture.save(path)
    forms = [[{"type": "video", "video": x}] for x in (pictures, paths)]
    for parts in *forms, [{"type": "image", "path": x} for x in paths]:
        (video,) = chat[1].apply_chat_template(asking(*parts), **TOKENIZED)["video_sources"]
        assert [tick_of(frame.image) for frame in video.frames()] == [0, 20, 40]


def test_a_system_message_is_no_part_of_the_question(processor, clip):
    plain = asking({"type": "video", "path": clip})
    system = [{"role": "system", "content": "You are a panda."}]
    one, other = (processor.apply_chat_template(x, **TOKENIZED) for x in (plain, system + plain))
    if processor.answers_in_sentences:  # The VLM reads it, and the memory doesn't.
        assert one["questions"] == other["questions"] and "panda" in processor.decode(
            other["input_ids"][0]
        )
    else:
        assert all(one[name].equal(other[name]) for name in one)
