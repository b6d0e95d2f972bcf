"""The client against a stand-in: what it sends, what it makes up for, and what it reports."""

import asyncio
import base64
import io
import logging
import math
import socket
import time
import traceback

import pytest
from PIL import Image

from hierarq_hf.remote import connection
from hierarq_hf.remote.client import Client, Reply, ServerError, TooLong

from .stand_in import Hangs, Responds, Says, StandIn, error

KEY = "sk-very-secret"
MESSAGES = [{"role": "user", "content": ["At 0:01", Image.new("RGBA", (32, 24)), "Who?"]}]
EVENTS = {"Content-Type": "text/event-stream"}


def ask(server, model="stand-in", key=KEY, **options):
    return Client(server.url, model, key).complete(MESSAGES, 50, **options)


def scores(reply, words="ABCD", **server_options):
    with StandIn(reply, **server_options) as server:
        return Client(server.url, "stand-in").first_word_scores(MESSAGES, words)


def test_a_reply_is_streamed_for_texts_and_pictures_in_their_order():
    pieces = []
    with StandIn(Says([" A", " red\u2028", "fox ", "\n"], "length")) as server:
        assert ask(server, on_text=pieces.append, seed=3) == Reply("A red\u2028fox", is_cut=True)
    assert pieces == ["A", " red", "\u2028fox"]
    (request,) = server.requests
    assert [part["type"] for part in request.parts] == ["text", "image_url", "text"]
    jpeg = base64.b64decode(request.pictures[0].removeprefix("data:image/jpeg;base64,"))
    assert Image.open(io.BytesIO(jpeg)).format == "JPEG"
    expected = {"temperature": 0, "seed": 3, "max_tokens": 50, "reasoning_effort": "none"}
    assert request.body.items() >= expected.items()
    assert request.headers["authorization"] == f"Bearer {KEY}"


def test_it_works_inside_a_running_loop():
    async def notebook_cell(server):
        return ask(server).text

    with StandIn() as server:
        assert asyncio.run(notebook_cell(server)) == "Fine."


@pytest.mark.parametrize(
    "url",
    ["ftp://127.0.0.1/v1", "localhost:1/v1", "http:///v1", "http://127.0.0.1:99999"]
    + [f"http://me:{KEY}@127.0.0.1", f"http://127.0.0.1/v1?key={KEY}", f"http://me:{KEY}"],
)
def test_a_wrong_url_is_refused_without_quoting_it(url):
    with pytest.raises(ServerError, match="URL") as caught:
        Client(url, "stand-in")
    assert KEY not in "".join(traceback.format_exception(caught.value))


def test_the_key_comes_from_our_variable_and_must_suit_a_header(monkeypatch):
    monkeypatch.setenv("HIERARQ_SERVER_KEY", "ours\n")
    with StandIn() as server:
        ask(server, key=None)
        with pytest.raises(ServerError, match="odd character"):
            ask(server, key="two\nlines")
    assert [x.headers["authorization"] for x in server.requests] == ["Bearer ours"]


def test_other_tools_variables_have_no_effect(monkeypatch):
    with StandIn() as server, StandIn() as other:
        for name in "API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID":
            monkeypatch.setenv(f"OPENAI_{name}", "theirs")
        monkeypatch.setenv(
            "OPENAI_CUSTOM_HEADERS", "X-A: theirs é\nHost: theirs\nAuthorization: theirs"
        )
        for name in "OPENAI_BASE_URL", "http_proxy", "all_proxy":
            monkeypatch.setenv(name, f"http://{other.host}")
        monkeypatch.setenv("no_proxy", "")
        ask(server, key="")
    assert not other.all_requests
    assert "theirs" not in str(server.all_requests)
    assert "authorization" not in server.requests[0].headers


def test_a_redirect_is_not_followed():
    with StandIn() as other:
        redirect = Responds(307, headers={"Location": f"{other.url}/chat/completions"})
        with StandIn(redirect) as server, pytest.raises(ServerError, match="redirects"):
            ask(server)
    assert not other.all_requests


def test_it_says_once_and_beforehand_what_goes_where(caplog):
    with StandIn(lambda _: f"{len(caplog.messages)} said") as server:
        client = Client(server.url, "stand-in")
        assert not server.all_requests and not caplog.messages
        assert [client.complete(MESSAGES, 5).text for _ in "12"] == ["1 said"] * 2
    assert "Frames of the video" in caplog.text and server.host in caplog.text


@pytest.mark.parametrize(
    ("reply", "line"),
    [
        (error(401, f"Wrong key {KEY}"), "Set HIERARQ_SERVER_KEY"),
        (error(403, f"No\n\x1b[2J{KEY}"), "denies access"),
        (error(429, "Too many tokens for this context window"), "limiting requests"),
        (error(500, f"{'x' * 290}{KEY}"), "failed"),
        (error(404, "The model `x` does not exist."), "It lists: stand-in"),
        (error(400, "x is not a multimodal model"), "Choose a vision model"),
        (error(500, "image input is not supported by this server"), "Choose a vision model"),
        (error(404, "No endpoints found that support image input"), "Choose a vision model"),
        (error(400, "Who knows"), r"rejected the request \(Who knows\)"),
        (Responds(200, {"error": "Unexpected endpoint or method."}), "ends in /v1"),
        (Responds(200, "<html>"), "ends in /v1"),
        (Responds(200, f'data: {{"error": "Oh {KEY}"}}\n\n', EVENTS), r"failed \(Oh KEY\)"),
        (Responds(200, "data: {oh\n\n", EVENTS), "broke off"),
        (Responds(200, "data:", EVENTS | {"Content-Length": "99"}), "broke off"),
        (Says(delta={"refusal": "No."}), "refused"),
        (Says("It", "content_filter"), "refused"),
        (Says("<think>Hmm", "length"), "no answer"),
    ],
)
def test_a_fault_ends_in_one_line_without_the_key(reply, line, caplog):
    caplog.set_level(logging.DEBUG)
    with StandIn(reply) as server, pytest.raises(ServerError, match=line) as caught:
        ask(server)
    assert type(caught.value) is ServerError and caught.value.__context__ is None
    assert str(caught.value).isprintable() and server.host in str(caught.value)
    assert KEY[:6] not in str(caught.value) + caplog.text
    assert len(server.requests) <= 4


@pytest.mark.parametrize(
    "reply",
    [
        error(400, "'max_tokens' is too large. This model's maximum context length is 4096"),
        error(400, "The decoder prompt (length 5951) is longer than the maximum model length"),
        error(400, "At most 4 image(s) may be provided in one prompt."),
        Responds(413, "<html>"),
        Responds(200, 'error: {"message": "exceeds the available context size"}\n\n', EVENTS),
    ],
)
def test_too_large_a_request_is_told_apart(reply):
    with StandIn(reply) as server, pytest.raises(TooLong):
        ask(server)
    assert len(server.requests) == 1


def test_a_url_without_v1_gets_a_hint():
    with StandIn() as server, pytest.raises(ServerError, match="ends in /v1"):
        Client(f"http://{server.host}", "stand-in").complete(MESSAGES, 5)


def test_a_server_that_is_not_running(monkeypatch):
    monkeypatch.setattr(connection, "RETRIES", 0)
    with socket.socket() as deaf, pytest.raises(ServerError, match="Can't reach"):
        deaf.bind(("127.0.0.1", 0))
        Client(f"http://127.0.0.1:{deaf.getsockname()[1]}/v1", "x").complete(MESSAGES, 5)


def test_passing_faults_are_retried():
    with StandIn(error(429, "Wait"), error(503, "Loading"), "Here.") as server:
        assert ask(server).text == "Here."


def test_silence_ends_without_a_retry(monkeypatch):
    with StandIn("Fine.", Hangs()) as server:
        client = Client(server.url, "stand-in")
        client.complete(MESSAGES, 5)
        monkeypatch.setattr(connection, "SILENCE_SECONDS", 0.5)
        with pytest.raises(ServerError, match="sent nothing"):
            client.complete(MESSAGES, 5)
        assert server.hung_up.wait(5) and len(server.requests) == 2


@pytest.mark.parametrize("text", ["", "So far"])
def test_check_stops_a_request_and_closes_it(text):
    pieces = []

    def check():
        if server.requests and "".join(pieces) == text:
            raise KeyboardInterrupt

    with StandIn(Hangs(text)) as server:
        with pytest.raises(KeyboardInterrupt):
            ask(server, check=check, on_text=pieces.append)
        assert server.hung_up.wait(5)


def test_check_stops_the_wait_for_a_retry():
    def check():
        if server.requests and time.monotonic() > start + 0.4:
            raise KeyboardInterrupt

    start = time.monotonic()
    busy = Responds(429, headers={"Retry-After": "30"})
    with StandIn(busy) as server, pytest.raises(KeyboardInterrupt):
        ask(server, check=check)
    assert len(server.requests) == 1 and time.monotonic() < start + 20


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("temperature", "Unsupported value: 'temperature' does not support 0"),
        ("max_tokens", "'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        ("top_logprobs", "Logprobs is not enabled for this model"),
        ("reasoning_effort", "This model only works in thinking mode."),
        ("reasoning_effort", "Request contains an invalid argument."),
        ("chat_template_kwargs", "Unknown parameter: 'chat_template_kwargs'."),
    ],
)
def test_a_rejected_parameter_is_left_out_from_then_on(name, message):
    with StandIn(lambda request: error(400, message) if name in request.body else "No") as server:
        client = Client(server.url, "stand-in")
        for _ in range(2):
            assert client.first_word_scores(MESSAGES, ["Yes", "No"]) == [-8, 0]
    first, _, last = (request.body for request in server.requests)
    assert first.keys() - last.keys() - {"logprobs"} == {name}
    assert last["max_completion_tokens" if name == "max_tokens" else "max_tokens"] == 16


def test_a_parameter_that_was_not_to_blame_is_sent_again():
    with StandIn(*[error(400, "Bad picture")] * 3, "Fine.") as server:
        client = Client(server.url, "stand-in")
        with pytest.raises(ServerError):
            client.complete(MESSAGES, 5)
        client.complete(MESSAGES, 5)
    assert "reasoning_effort" in server.requests[-1].body


@pytest.mark.parametrize(
    ("model", "replies"),
    [
        ("x", [Says(list("<think>Hmm.</think>\n\nOne < two."))]),
        ("x", [Says("One < two.", delta={"reasoning_content": "Hmm."})]),
        ("x", [Says("<think>Hmm.</think> One < two.", streams=False)]),
        ("x", [Says("One <", finish=None), "One < two."]),
        ("x", [Says(finish="length"), "One < two."]),
        ("x-Thinking", [Says("Hmm so", "length"), "Hmm so </think> One < two."]),
        ("x-Thinking", ["One < two."]),
    ],
)
def test_only_the_answer_is_shown_and_only_once(model, replies):
    pieces = []
    with StandIn(*replies) as server:
        assert ask(server, model, on_text=pieces.append) == Reply("One < two.", is_cut=False)
    assert "".join(pieces) == "One < two."


def test_a_model_that_starts_in_thought_is_remembered():
    pieces = []
    with StandIn("Hmm so </think> Two.") as server:
        client = Client(server.url, "x")
        assert client.complete(MESSAGES, 9, on_text=lambda _: None).text == "Two."
        client.complete(MESSAGES, 9, on_text=pieces.append)
    assert pieces == ["Two."]


def test_a_retry_that_says_something_else_is_not_appended():
    pieces = []
    replies = Says("A fox", finish=None), "A dog runs."
    with StandIn(*replies) as server, pytest.raises(ServerError, match="broke off"):
        ask(server, on_text=pieces.append)
    assert "".join(pieces) == "A fox"


def test_a_model_that_must_think_gets_room_for_it():
    def think(request):
        has_room = request.body["max_tokens"] > 100
        return "<think>A or C?</think> C" if has_room else Says("<think>A or", "length")

    assert scores(think) == [-8, -8, 0, -8]


@pytest.mark.parametrize(
    ("text", "named"),
    [(text, "B") for text in ("**B**", "(B)", "Answer: B", "b", "B. A dog", "A man sits, so B")]
    + [("A is wrong. The answer is C", "C"), ("A man sits.", "A"), ("A is better than B", "A")]
    + [("I'd need a Better look.", None)],
)
def test_without_logprobs_the_text_names_the_word(text, named):
    assert scores(text) == [0 if word == named else -8 for word in "ABCD"]


def test_a_word_is_named_in_any_case_but_not_within_another():
    assert scores("Nobody doubts it: yes.", ["Yes", "No"]) == [0, -8]


@pytest.mark.parametrize(("streams", "ollama"), [(True, None), (False, None), (True, "0.30.0")])
def test_logprobs_are_those_of_the_answers_word(streams, ollama):
    tokens = ["<think>", "B", "</think>", "**", "B", "**"]
    rivals = {1: {"D": -0.1}, 4: {"B": -1.0, " B": -1.0, "A": -2.0, " a": -3.0, "So": -12.0}}
    found = scores(Says(tokens, logprobs=rivals, streams=streams), ollama=ollama)
    assert found == pytest.approx([-2, math.log(2) - 1, -12, -12])


def test_ollama_is_told_to_drop_nothing():
    overflow = Responds(400, {"error": "the input length exceeds the context length"})
    with StandIn("A fox.", overflow, ollama="0.12.6") as server:
        assert ask(server, stop="\n").text == "A fox."
        with pytest.raises(TooLong, match="OLLAMA_CONTEXT_LENGTH"):
            ask(server)
    body = server.requests[0].body
    assert body["truncate"] is body["shift"] is body["think"] is False
    assert body["options"] == {"temperature": 0, "stop": ["\n"], "num_predict": 50}
    assert [message["content"] for message in body["messages"]] == ["At 0:01", "", "Who?"]
    assert Image.open(io.BytesIO(base64.b64decode(body["messages"][1]["images"][0]))).width == 32


@pytest.mark.parametrize(
    ("options", "line"),
    [({"ollama": "0.9.6"}, "Update it"), ({"ollama": "0.30.0", "abilities": []}, "vision model")],
)
def test_an_ollama_that_would_ignore_pictures_gets_none(options, line):
    with StandIn(**options) as server, pytest.raises(ServerError, match=line):
        ask(server)
    assert not server.requests


def test_an_ollama_behind_a_gateway_gets_one_warning(caplog):
    choice = {"message": {"content": "Fine."}, "finish_reason": "stop"}
    with StandIn(Responds(200, {"system_fingerprint": "fp_ollama", "choices": [choice]})) as server:
        client = Client(server.url, "stand-in")
        assert [client.complete(MESSAGES, 5).text for _ in "12"] == ["Fine."] * 2
    assert caplog.text.count("may drop pictures") == 1
