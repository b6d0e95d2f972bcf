"""`hierarq watch` and its sources: files, pipes, and streams served on loopback."""

import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

from hierarq_hf import LiveStream, VideoError
from hierarq_hf.asking import live_sources
from hierarq_hf.asking.live_sources import WAITING, LiveSource

from ..clips import tick_of, write_clip

QUESTION = "what is the dog doing?"


@pytest.fixture(scope="module")
def broadcast(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("live") / "live.ts", range(100)).read_bytes()


@contextmanager
def served(*visits):
    """Each visit is the bytes to send, and whether to fall silent after them. Then come errors."""
    visits, over = list(visits), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if not visits:
                return self.send_error(503)
            data, stalls = visits.pop(0)
            self.send_response(200)
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(data)
            return stalls and over.wait(60)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://me:hunter2@127.0.0.1:{server.server_port}/live?password=hunter2"
        finally:
            over.set()
            server.shutdown()


def test_a_stream_is_read_again_after_a_stall(broadcast, monkeypatch, caplog):
    monkeypatch.setattr(live_sources, "STALL", 0.5)
    with served((broadcast[: len(broadcast) // 2], True), (broadcast, False)) as url:
        frames = [frame for batch in LiveSource(url, patience=10) for frame in batch]
    ticks, times = [tick_of(x.image) for x in frames], [x.time for x in frames]
    assert ticks[:3] == [0, 10, 20] and ticks[-10:] == list(range(0, 100, 10))
    assert times == sorted(set(times))
    assert "stalled" in caplog.text and "hunter2" not in caplog.text


def test_patience_runs_out(broadcast, monkeypatch):
    monkeypatch.setattr(live_sources, "STALL", 0.3)
    with served((broadcast, True)) as url, pytest.raises(VideoError, match="can't be read"):
        list(LiveSource(url, patience=0.6))


def test_a_slow_reader_gets_the_latest_frames(tmp_path):
    data = write_clip(tmp_path / "short.ts", range(20)).read_bytes()
    with served((data, False)) as url:
        source, ticks = LiveSource(url, fps=10, patience=0), []
        for batch in source:
            assert len(batch) <= WAITING
            ticks += [tick_of(frame.image) for frame in batch]
            time.sleep(1)
    assert source.dropped > 0 and source.dropped + len(ticks) == 20 and ticks[-1] == 19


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
