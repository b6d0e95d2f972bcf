import pytest
import torch
from safetensors.torch import save_file

from hierarq_hf import Frame, LiveStream, answer_questions, processing_hierarq
from hierarq_hf.qformer.relevance.probes import Probe
from hierarq_hf.runtime.loading import load_model, load_processor

from ..tiny import BASE, load, video

QUESTIONS = ["what is the dog doing?", "who is the man holding a very red ball now?", "describe"]
SHORT = {"max_new_tokens": 4}


@pytest.fixture(scope="module", params=[{}, BASE], ids=["paper", "relevance"])
def parts(root, request):
    return load(root, "blip", **request.param)


def same(one, other):
    for a, b in zip(one, other, strict=True):
        assert a.text == b.text
        torch.testing.assert_close(torch.tensor(a.evidence), torch.tensor(b.evidence))


def test_a_resumed_stream_equals_an_unbroken_one_and_asking_the_whole_video(parts, tmp_path):
    frames, file = video(23), tmp_path / "stream.safetensors"
    unbroken, broken = (LiveStream(*parts, QUESTIONS, stills=4) for _ in range(2))
    for index, frame in enumerate(frames):
        if index in (0, 1, 9, 22):
            broken.save(file)
            broken = LiveStream.load(file, *parts)
        for stream in unbroken, broken:
            stream.add_frames(frame)
        if index == 5:
            broken.answers(**SHORT)
    whole = answer_questions(*parts, map(Frame, range(23), frames, strict=True), QUESTIONS, **SHORT)
    same(broken.answers(**SHORT).values(), whole)
    for stream in unbroken, broken:
        stream.add_question("what is red?")
    assert broken.answers(**SHORT) == unbroken.answers(**SHORT) and broken.time == 22


@pytest.mark.parametrize("order", [1, -1])
def test_a_stream_resumes_in_another_precision(checkpoints, tmp_path, order):
    folder, dtypes = str(checkpoints["base"]), ("float32", "bfloat16")[::order]
    first, second = ((load_model(folder, dtype=x), load_processor(folder)) for x in dtypes)
    stream = LiveStream(*first, QUESTIONS[:2])
    stream.add_frames(video(5))
    stream.save(tmp_path / "stream")
    resumed = LiveStream.load(tmp_path / "stream", *second)
    banks = (x._reading.groups[0].state.scene.memory for x in (stream, resumed))
    torch.testing.assert_close(*banks, atol=0, rtol=0)
    resumed.add_frames(video(3, 1))
    resumed.add_question(QUESTIONS[2])
    assert list(resumed.answers(**SHORT)) == QUESTIONS and resumed.time == 7


def test_a_late_question_sees_a_still_of_every_scene(parts):
    frames = video(3)[[0] * 20 + [1] + [2] * 20]
    stream = LiveStream(*parts, stills=4)
    stream.add_frames(frames)
    stream.add_question(QUESTIONS[0])
    stills = [Frame(time, frames[time]) for time in (0, 20, 21, 40)]
    same(stream.answers(**SHORT).values(), answer_questions(*parts, stills, QUESTIONS[:1], **SHORT))


def test_a_saved_stream_stops_growing(parts, tmp_path):
    stream, sizes = LiveStream(*parts, QUESTIONS[:1], stills=4), []
    for seed in range(4):
        stream.add_frames(video(50, seed))
        stream.save(tmp_path / "stream")
        sizes.append((tmp_path / "stream").stat().st_size)
    assert max(sizes) - min(sizes) < 64  # Digits in its header.


def test_a_damaged_or_foreign_file_is_refused(parts, root, tmp_path):
    stream = LiveStream(*parts, QUESTIONS[:1])
    stream.add_frames(video(3))
    stream.save(file := tmp_path / "stream")
    with pytest.raises(ValueError, match="another model"):
        LiveStream.load(file, *load(root, "blip", gates_open=False))
    data = file.read_bytes()
    flipped = data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]
    for content in b"", data[:-9], flipped, data.replace(b"the dog", b"the cat"), b"text" * 9:
        file.write_bytes(content)
        with pytest.raises(ValueError, match="no saved stream, or is damaged"):
            LiveStream.load(file, *parts)
    for header, message in (None, "no saved stream"), ({"hierarq_stream": "99"}, "newer"):
        save_file({"a": torch.zeros(1)}, file, header)
        with pytest.raises(ValueError, match=message):
            LiveStream.load(file, *parts)


def test_saving_never_replaces_a_folder(parts, tmp_path):
    (tmp_path / "keep.txt").touch()
    with pytest.raises(IsADirectoryError):
        LiveStream(*parts).save(tmp_path)
    assert (tmp_path / "keep.txt").exists()


def test_a_stream_keeps_its_probes_if_a_later_release_makes_others(parts, tmp_path, monkeypatch):
    stream = LiveStream(*parts, QUESTIONS)
    stream.add_frames(video(5))
    stream.save(tmp_path / "stream")
    monkeypatch.setattr(
        processing_hierarq, "probe_from_question", lambda _: Probe("is this a cat?")
    )
    resumed = LiveStream.load(tmp_path / "stream", *parts)
    for each in stream, resumed:
        each.add_frames(video(5, 1))
    assert resumed.answers(**SHORT) == stream.answers(**SHORT)
