"""`hierarq watch` and its sources: files, pipes, and streams served on loopback."""

import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from PIL import Image
from safetensors.torch import load_file
from torch.testing import assert_close

from hierarq_hf import LiveStream
from hierarq_hf.live.resuming_a_file import unread_frames
from hierarq_hf.storage.fingerprints import of_status

from ..clips import picture, write_clip
from ..servers import served

QUESTION = "what is the dog doing?"


@pytest.fixture(scope="module")
def broadcast(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("live") / "live.ts", range(100)).read_bytes()


def test_watching_a_stream_tells_and_stores_no_password(hierarq, broadcast, tmp_path):
    with served((broadcast, False)) as url:
        state = "--state", tmp_path / "state", "--patience", 0
        runs = [hierarq("watch", url, QUESTION, *state), hierarq("watch", url, QUESTION, *state)]
        runs.append(hierarq("ask", url, QUESTION))
        runs.append(hierarq("watch", url.removeprefix("http://"), QUESTION))
    assert [status for status, *_ in runs] == [0, 1, 1, 1] and f"{QUESTION} -> " in runs[0][1]
    assert "hunter2" not in str(runs) and b"hunter2" not in (tmp_path / "state").read_bytes()


@pytest.mark.parametrize("stop", ["SIGINT", "SIGHUP"])
def test_a_stop_on_a_pipe_saves_the_state(checkpoints, broadcast, hierarq, clip, stop):
    command = [sys.executable, "-m", "hierarq_hf", "watch", "-", QUESTION, "--json"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    # A test run in the background, or under nohup, passes on that these signals are ignored.
    pipes["preexec_fn"] = lambda: signal.signal(getattr(signal, stop), signal.SIG_DFL)
    with subprocess.Popen([*command, "--model", checkpoints["base"]], **pipes) as process:
        process.stdin.write(broadcast)
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["evidence"]
        process.send_signal(getattr(signal, stop))
        assert process.wait(30) == 130
        state = process.stderr.read().decode().split("--state ")[1].splitlines()[0]
    status, out, _ = hierarq("watch", clip, "--state", state, "--json")
    assert status == 0 and json.loads(out.splitlines()[0])["question"] == QUESTION


def test_an_interrupted_file_goes_on_where_it_was(hierarq, clip, tmp_path, monkeypatch):
    command, add = ("watch", clip, QUESTION, "--fps", 3, "--json", "--state"), LiveStream.add_frames
    lines = hierarq(*command, tmp_path / "unbroken")[1].splitlines()
    answers = [json.loads(line)["answer"] for line in lines]
    assert all(a != b for a, b in zip(answers, answers[1:], strict=False))
    assert answers[-1] + "\n" == hierarq("ask", clip, QUESTION, "--fps", 3)[1]

    def interrupt(stream, frames):
        if (stream.time or 0) > 2:
            raise KeyboardInterrupt
        add(stream, frames)

    with monkeypatch.context() as patch:
        patch.setattr(LiveStream, "add_frames", interrupt)
        assert hierarq(*command, tmp_path / "broken")[0] == 130
    assert [hierarq(*command, tmp_path / "broken")[0] for _ in range(2)] == [0, 0]
    broken, unbroken = (load_file(tmp_path / name) for name in ("broken", "unbroken"))
    assert_close(broken, unbroken, atol=0, rtol=0)


def test_a_renamed_file_goes_on_and_each_frame_is_answered(hierarq, clip, tmp_path, monkeypatch):
    times, answers = [], LiveStream.answers

    def note_the_time(stream, **options):
        times.append(stream.time)
        return answers(stream, **options)

    monkeypatch.setattr(LiveStream, "answers", note_the_time)
    other = write_clip(tmp_path / "other.mp4", range(100, 120), offset=-100)
    for video in clip, shutil.copy(clip, tmp_path / "renamed.mp4"), other:
        assert hierarq("watch", video, QUESTION, "--state", tmp_path / "state")[0] == 0
    assert times == [0, 1, 2, 3, 4, 5] + [5] + [5, 6, 7]  # A resumed stream first says where it is.


def read_on(path, start, notes):
    """Return the times that `watch` would add, with the notes as they come back from a file."""
    notes |= json.loads(json.dumps(notes))
    return [frame.time for frame in unread_frames(path, 1, start, notes)]


@pytest.mark.parametrize("share", [0.05, 0.3, 0.55, 0.8])
def test_a_growing_file_is_read_once(broadcast, tmp_path, share):
    notes, path = {}, tmp_path / "recording.ts"
    path.write_bytes(broadcast[: max(int(share * len(broadcast)), 188 * 12)])
    first = read_on(path, 0, notes)
    path.write_bytes(broadcast)
    second = read_on(path, len(first), notes)
    path.chmod(0o400)
    assert first and first + second == list(range(10)) and read_on(path, 10, notes) == []


def test_a_file_that_changes_size_is_known_again(broadcast, tmp_path):
    larger = write_clip(tmp_path / "b.ts", range(100, 150), size=(256, 128)).read_bytes()
    (tmp_path / "a.ts").write_bytes(broadcast + larger)
    count = len(read_on(tmp_path / "a.ts", 0, notes := {}))
    assert count > 10 and read_on((tmp_path / "a.ts").rename(tmp_path / "c.ts"), count, notes) == []


@pytest.mark.parametrize("changed", [0, 1, 8, 10, 11, "shorter"])
def test_another_file_is_appended_however_alike(tmp_path, changed):
    for tick in range(12):
        Image.fromarray(picture(tick)).save(tmp_path / f"{tick}.png")
    read_on(tmp_path, 0, notes := {})
    assert [mark[0] for mark in notes["marks"]] == [0, 1, 2, 4, 8, 10, 11]
    if changed == "shorter":
        (tmp_path / "11.png").unlink()
    else:
        Image.fromarray(picture(99)).save(tmp_path / f"{changed}.png")
    assert read_on(tmp_path, 12, notes) == list(range(12, 23 if changed == "shorter" else 24))


def test_a_stream_without_marks_knows_its_file_by_its_status(clip, tmp_path):
    assert read_on(clip, 4, {"file": [of_status(clip), 0.0]}) == [4, 5]
    copy = shutil.copy(clip, tmp_path / "copy.mp4")
    assert read_on(copy, 4, {"file": [of_status(clip), 0.0]}) == list(range(4, 10))


@pytest.mark.parametrize("fps", [0.1, 0.3, 0.5, 1])
def test_a_finished_file_has_nothing_new_at_any_lower_rate(hierarq, clip, tmp_path, fps):
    command = "watch", clip, QUESTION, "--state", tmp_path / "state", "--json"
    last = json.loads(hierarq(*command)[1].splitlines()[-1])
    status, out, _ = hierarq(*command, "--fps", fps)
    assert (status, json.loads(out)["time"], json.loads(out)["answer"]) == (0, 5, last["answer"])


def test_a_stream_that_was_saved_unasked_can_be_cleared_until_it_is_resumed(
    hierarq, clip, monkeypatch
):
    def saved_at_ctrl_c():
        with monkeypatch.context() as patch:
            patch.setattr(LiveStream, "answers", Mock(side_effect=KeyboardInterrupt))
            error = hierarq("watch", clip, QUESTION)[2]
        assert "cache --clear" in error
        return Path(re.search("--state (.+)", error)[1])

    file = saved_at_ctrl_c()
    assert json.loads(hierarq("cache", "--json")[1])["streams"]["entries"] > 0
    assert hierarq("cache", "--clear")[0] == 0 and not file.exists()
    assert hierarq("watch", clip, "--state", file := saved_at_ctrl_c())[0] == 0
    assert hierarq("cache", "--clear")[0] == 0 and file.exists()
