"""`hierarq watch` and its sources: files, pipes, and streams served on loopback."""

import json
import signal
import subprocess
import sys

import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

from hierarq_hf import LiveStream

from ..clips import write_clip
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


def test_ctrl_c_on_a_pipe_saves_the_state(checkpoints, broadcast, hierarq, clip):
    command = [sys.executable, "-m", "hierarq_hf", "watch", "-", QUESTION, "--json"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*command, "--model", checkpoints["base"]], **pipes) as process:
        process.stdin.write(broadcast)
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["evidence"]
        process.send_signal(signal.SIGINT)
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
