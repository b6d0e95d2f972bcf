"""`--server URL --model NAME` in each command."""

import csv
import io
import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from huggingface_hub import constants
from transformers.utils import hub

import hierarq_cli
from hierarq_hf.app.server import Server, url_of
from hierarq_hf.chat.record import glances

from .. import scripted
from ..archives import lines
from .seeing import looking
from .stand_in import Says, StandIn, error

KEY, NAME = "sk-very-secret", "acme/seer:7b"
UNSURE = Says(["A", " dog.", " [un", "sure]"])


@pytest.fixture
def through(senses, tmp_path, monkeypatch, capsys, caplog):
    """Runs a command where there is no default model, and sees to what must hold for each."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(constants, "HF_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HIERARQ_SERVER_KEY", KEY)
    monkeypatch.setattr(hub, "hf_hub_download", lambda name, *_, **__: pytest.fail(name))
    scripted.write_story("story.mp4")

    def run(server, *arguments):
        capsys.readouterr(), caplog.clear()
        words = [*map(str, arguments), "--server", server.url, "--model", NAME]
        status, (out, err) = hierarq_cli.main(words), capsys.readouterr()
        assert (err + caplog.text).count(f"go to {server.host}") == bool(server.requests)
        assert KEY not in out + err + caplog.text
        for request in server.requests:
            assert request.body["model"] == NAME and KEY in request.headers["authorization"]
        files = [x for x in tmp_path.rglob("*") if x.is_file()]
        assert not [file for file in files if KEY.encode() in file.read_bytes()]
        return status, out, err

    return run


def test_ask(through):
    with StandIn(UNSURE, "A cat.") as server:
        first, second = lines(through(server, "ask", "story.mp4", "Who?", "Why?", "--json")[1])
    assert (first["answer"], first["sure"], second["sure"]) == ("A dog.", False, True)
    with StandIn(UNSURE, "B") as server:
        assert through(server, "ask", "story.mp4", "Who?")[:2] == (0, "A dog. (Not sure.)\n")
        assert through(server, "ask", "story.mp4", "Who?", "--options", "x", "y")[1] == "y\n"
        assert through(server, "ask", "story.mp4", "Who?", "--plot", "a.png")[0] == 0


def test_a_fault_is_one_line_without_the_key(through):
    with StandIn(error(400, f"{KEY} is not a multimodal model")) as server:
        status, out, err = through(server, "ask", "story.mp4", "Who?")
    assert (status, out) == (1, "") and "takes no pictures" in err.splitlines()[-1]


def test_mistakes_in_the_arguments(through, capsys):
    with StandIn() as server:
        for options, cause in [
            (["--set", "picturs=3"], "no setting called picturs"),
            (["--set", "key=other"], "no setting called key"),
            (["--set", "pictures=0"], "at least 1"),
            (["--evidence", "saved"], "gives no answer"),
        ]:
            status, _, err = through(server, "ask", "story.mp4", "Who?", *options)
            assert status == 1 and cause in err
        for options, cause in [
            ([], "needs --model"),
            (["--model", NAME, "--quantize", "4bit"], "behind --server"),
        ]:
            with pytest.raises(SystemExit):
                hierarq_cli.main(["ask", "story.mp4", "Who?", "--server", server.url, *options])
            assert cause in capsys.readouterr().err
    assert not server.all_requests


def test_a_table_goes_on_from_the_row_at_which_the_server_failed(through):
    Path("a.csv").write_text("video,question\nstory.mp4,Who?\nstory.mp4,Why?\nstory.mp4,How?\n")
    command = "ask", "--table", "a.csv", "--output", "b.csv"
    with StandIn(UNSURE, "Two.", error(401, "Expired."), "Three.") as server:
        status, _, err = through(server, *command)
        assert status == 1 and "valid key" in err and "are kept" in err
        assert through(server, *command)[0] == 0
    assert [x.parts[-1]["text"] for x in server.requests] == ["Who?", "Why?", "How?", "How?"]
    rows = csv.DictReader(Path("b.csv").read_text("utf-8-sig").splitlines())
    assert [row["answer"] for row in rows] == ["A dog. (Not sure.)", "Two.", "Three."]


def test_chat_sends_the_conversation_in_any_language(through, monkeypatch):
    typed = "Is there a dog?\n¿Y de qué color es?\n/new\nWhy?\n"
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    with StandIn(UNSURE, "Gris.") as server:
        status, out, _ = through(server, "chat", "story.mp4")
    assert status == 0 and out.startswith("A dog. (Not sure.)  [0:04-0:09") and "[un" not in out
    said = [[x["content"][-1]["text"] for x in y.body["messages"]] for y in server.requests]
    assert said[1:] == [["Is there a dog?", "A dog.", "¿Y de qué color es?"], ["Why?"]]


def test_chapters_and_find(through, monkeypatch):
    with StandIn(looking) as server:
        chapters = lines(through(server, "chapters", "story.mp4", "--json")[1])
        assert [x["title"] for x in chapters] == ["A road.", "A dog.", "A cat."]
        monkeypatch.setattr(glances, "glance_at", None)  # They are in the cache by now.
        assert through(server, "find", "story.mp4", "a dog")[1].startswith("0:04-0:09")
        assert through(server, "find", "story.mp4", "a boat")[1] == "No moment matches.\n"


def test_eval(through):
    Path("a.csv").write_text("video,question,answer\nstory.mp4,Who?,dog\nstory.mp4,Why?,rain\n")
    with StandIn("Dog.") as server:
        status, out, _ = through(server, "eval", "a.csv", "--json", "--predictions", "b.jsonl")
    assert status == 0 and json.loads(out)["accuracy"] in (0.5, 50)
    assert "[unsure]" not in server.requests[0].text  # A benchmark wants a guess.


@pytest.fixture
def visited(through, monkeypatch):
    """Runs a command that serves, until a visitor returns what they got from its URL."""

    def run(server, visitor, *arguments):
        visits, serve = [], Server.run

        def visit(url):
            try:
                return visitor(url)
            finally:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)

        def serve_a_visitor(ours, sockets):
            visits.append(pool.submit(visit, url_of(ours.port)))
            serve(ours, sockets)

        monkeypatch.setattr(Server, "run", serve_a_visitor)
        with ThreadPoolExecutor(1) as pool:
            assert through(server, *arguments, "--port", 0)[0] == 0
        return visits[0].result()

    return run


def post(url, body):
    try:
        response = urlopen(url, body if isinstance(body, bytes) else json.dumps(body).encode())
    except HTTPError as refusal:
        response = refusal
    with response:
        return response.status, response.read().decode()


def test_serve(visited):
    content = [{"type": "video_url", "video_url": "story.mp4"}, {"type": "text", "text": "Who?"}]
    asked = {"messages": [{"role": "user", "content": content}]}

    def visitor(url):
        bodies = asked, asked | {"stream": True}, asked
        return [post(f"{url}/v1/chat/completions", body) for body in bodies]

    with StandIn(UNSURE, UNSURE, error(401, KEY)) as server:
        (_, whole), (_, stream), (status, refusal) = visited(
            server, visitor, "serve", "--videos", "."
        )
    whole = json.loads(whole)
    assert whole["choices"][0]["message"]["content"] == "A dog." and whole["sure"] is False
    chunks = [json.loads(x[5:]) for x in stream.splitlines() if x.startswith("data: {")]
    pieces = [chunk["choices"][0]["delta"].get("content") for chunk in chunks]
    assert list(filter(None, pieces)) == ["A", " dog."] and chunks[-1]["sure"] is False
    assert status == 502 and "valid key" in refusal and KEY not in refusal


def test_app(visited):
    def visitor(url):
        upload = json.loads(post(f"{url}/videos", Path("story.mp4").read_bytes())[1])
        return lines(post(f"{url}/videos/{upload['id']}/ask", {"question": "Who?"})[1])

    with StandIn(UNSURE) as server:
        *events, done = visited(server, visitor, "app")
    assert "".join(x["value"] for x in events if x["kind"] == "text") == "A dog."
    assert (done["value"]["answer"], done["value"]["sure"]) == ("A dog.", False)
