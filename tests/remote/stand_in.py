"""A scripted OpenAI-compatible server on loopback, which can also play Ollama."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    path: str
    headers: dict  # With names in lower case.
    body: dict | None

    @property
    def parts(self):
        return [part for message in self.body["messages"] for part in message["content"]]

    @property
    def text(self):
        return "\n".join(part["text"] for part in self.parts if part["type"] == "text")

    @property
    def pictures(self):
        return [part["image_url"]["url"] for part in self.parts if part["type"] == "image_url"]


@dataclass
class Says:
    text: str | list[str] = ""  # A list gives the tokens.
    finish: str | None = "stop"  # With None, the stream breaks off.
    logprobs: dict = field(default_factory=dict)  # A token's index: {rival: log-probability}.
    delta: dict = field(default_factory=dict)  # Sent first, such as {"reasoning": "Hmm."}.
    streams: bool = True


@dataclass
class Responds:
    """Any other response. A body that is no string is sent as JSON."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


@dataclass
class Hangs:
    """Sends `text`, if there is any, and waits until the client hangs up."""

    text: str = ""


def error(status, message, **headers):
    return Responds(status, {"error": {"message": message}}, {"retry-after-ms": "1", **headers})


class StandIn:
    """Gives its replies in turn and then repeats the last.

    A reply is a string, `Says`, `Responds`, `Hangs`, or a function from a `Request` to one.
    """

    def __init__(self, *replies, models=("stand-in",), ollama=None, abilities=("vision",)):
        self.replies = list(replies) or ["Fine."]
        self.requests = []  # Those for a chat reply.
        self.all_requests = []
        self.hung_up = threading.Event()
        self.pages = {"/v1/models": {"data": [{"id": name} for name in models]}}
        self.chat_path = "/api/chat" if ollama else "/v1/chat/completions"
        if ollama:  # Its version.
            self.pages["/"] = "Ollama is running"
            self.pages["/api/version"] = {"version": ollama}
            self.pages["/api/show"] = {"capabilities": ["completion", *abilities]}

    def __enter__(self):
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.stand_in = self
        self.host = f"127.0.0.1:{self.server.server_port}"
        self.url = f"http://{self.host}/v1"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def reply_to(self, request):
        self.all_requests.append(request)
        if request.path in self.pages:
            return Responds(200, self.pages[request.path])
        if request.path != self.chat_path:
            return Responds(404, "404 page not found")
        self.requests.append(request)
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        reply = reply(request) if callable(reply) else reply
        return Says(reply) if isinstance(reply, str) else reply


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, json.loads(data) if data else None)
        reply = self.server.stand_in.reply_to(request)
        if isinstance(reply, Responds):
            self.respond(reply)
        elif isinstance(reply, Hangs):
            if reply.text:
                self.say(Says(reply.text, finish=None))
            self.rfile.read()
            self.server.stand_in.hung_up.set()
        else:
            self.say(reply)

    do_GET = do_POST

    def respond(self, reply):
        self.send_response(reply.status)
        is_text = isinstance(reply.body, str)
        kind = {"Content-Type": "text/plain" if is_text else "application/json"}
        for name, value in (kind | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((reply.body if is_text else json.dumps(reply.body)).encode())

    def say(self, reply):
        tokens = re.findall(r"\s*\S+", reply.text) if isinstance(reply.text, str) else reply.text
        scored = [
            {
                "token": token,
                "top_logprobs": [
                    {"token": rival, "logprob": score}
                    for rival, score in reply.logprobs.get(index, {}).items()
                ],
            }
            for index, token in enumerate(tokens)
        ]
        steps = [(reply.delta, None, None)]
        steps += [({"content": x["token"]}, [x] if reply.logprobs else None, None) for x in scored]
        steps += [({}, None, reply.finish)]
        if self.path == "/api/chat":
            lines = [
                {"message": delta, "logprobs": scores, "done": bool(end), "done_reason": end}
                for delta, scores, end in steps
            ]
            self.send_lines("application/x-ndjson", "{}\n", lines)
        elif reply.streams:
            choices = [
                {"delta": delta, "logprobs": scores and {"content": scores}, "finish_reason": end}
                for delta, scores, end in steps
            ]
            chunks = [{"choices": [choice]} for choice in choices]
            self.send_lines("text/event-stream", "data: {}\n\n", chunks)
        else:
            message = {"content": "".join(tokens), **reply.delta}
            choice = {"message": message, "logprobs": {"content": scored}}
            self.respond(Responds(200, {"choices": [choice | {"finish_reason": reply.finish}]}))

    def send_lines(self, kind, form, objects):
        body = "".join(form.format(json.dumps(x, ensure_ascii=False)) for x in objects)
        self.respond(Responds(200, body, {"Content-Type": kind}))

    def log_message(self, *_):
        pass
