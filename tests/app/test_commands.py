"""Starting and stopping `hierarq serve` and `hierarq app`."""

import base64
import json
import signal
import socket
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

import pytest

from hierarq_hf.app.server import Server, listen_from, url_of


@pytest.mark.parametrize(("command", "stop"), [("serve", "SIGTERM"), ("app", "SIGHUP")])
def test_a_signal_ends_it_and_deletes_what_was_sent(
    command, stop, hierarq, clip, tmp_path, monkeypatch, request
):
    number = getattr(signal, stop)
    inherited = signal.signal(number, signal.SIG_DFL)  # Under nohup, it would be ignored.
    request.addfinalizer(lambda: signal.signal(number, inherited))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    url = f"data:video/mp4;base64,{base64.b64encode(clip.read_bytes()).decode()}"
    content = [{"type": "video_url", "video_url": url}, {"type": "text", "text": "who?"}]
    asked = json.dumps({"messages": [{"role": "user", "content": content}]}).encode()
    calls = {"serve": ("v1/chat/completions", asked), "app": ("videos", clip.read_bytes())}
    path, body = calls[command]

    def copies():
        return [x for x in tmp_path.rglob("*") if x.stat().st_size == clip.stat().st_size]

    def visit(server):
        try:
            urlopen(f"{url_of(server.port)}/{path}", body).close()
            return copies()
        finally:
            signal.pthread_kill(threading.main_thread().ident, number)

    visits, run = [], Server.run

    def run_with_a_visitor(server, sockets):
        visits.append(pool.submit(visit, server))
        run(server, sockets)

    monkeypatch.setattr(Server, "run", run_with_a_visitor)
    with ThreadPoolExecutor(1) as pool:
        status, out, _ = hierarq(command, "--port", 0)
    assert status == 0 and "http://127.0.0.1:" in out
    assert len(visits[0].result()) == 1 and not copies()


def test_what_serve_refuses_before_it_starts(hierarq, clip, monkeypatch):
    monkeypatch.delenv("HIERARQ_API_KEY", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for options, cause in [
            (["--host", "0.0.0.0"], "HIERARQ_API_KEY"),
            (["--host", ""], "HIERARQ_API_KEY"),
            (["--videos", clip], "is no folder"),
            ([], "in use"),
            (["--port", 70_000], "no port"),
        ]:
            status, _, err = hierarq("serve", "--port", port, *options)
            assert status == 1 and cause in err
        with listen_from("127.0.0.1", port) as free:
            assert free.getsockname()[1] > port
