"""`hierarq serve`: OpenAI's chat completions and model list."""

import secrets
import socket
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from ..asking.conversation import RecentConversations
from ..asking.display import json_line, span_records
from ..asking.listener import Listener
from ..shared.answers import check_answers
from ..storage.atomic_files import scratch_folder
from ..storage.feature_cache import FeatureCache
from .api_requests import FOR_LARGER_VIDEOS, MOST_REQUEST_BYTES, CompletionRequest, Talk
from .api_videos import Videos
from .job_queue import Event, Worker
from .refusals import Refusal, json_response, known_as, parsed_body, refusal_for
from .server import Server


class Completion(NamedTuple):
    text: str
    finish_reason: str
    evidence: list[dict[str, Any]]
    usage: dict[str, int]
    sure: bool


class Api:
    def __init__(self, cache: FeatureCache, name: str, videos: Videos) -> None:
        self.name, self.videos = name, videos
        # A model behind a server has no tokenizer here, and the glances' gives an estimate.
        self.tokenizer = cache.processor.tokenizer
        if self.tokenizer is None:
            self.tokenizer = cache.model.glance_tokenizer
        self.conversations, self.worker = RecentConversations(cache, videos.folder), Worker()
        now = int(time.time())
        self.card = {"id": name, "object": "model", "created": now, "owned_by": "hierarq"}
        self.routes = [
            Route("/v1/models", self.list_models),
            Route("/v1/models/{name:path}", self.get_model),
            Route("/v1/chat/completions", self.complete, methods=["POST"]),
        ]

    async def list_models(self, _: Request) -> Response:
        return json_response({"object": "list", "data": [self.card]})

    async def get_model(self, request: Request) -> Response:
        if request.path_params["name"] != self.name:
            raise Refusal(404, f"The only model here is {self.name}.", "model_not_found", "model")
        return json_response(self.card)

    async def complete(self, request: Request) -> Response:
        self.worker.check_room()  # Before a large body is taken in.
        asked = await parsed_body(request, CompletionRequest, MOST_REQUEST_BYTES, FOR_LARGER_VIDEOS)
        work = partial(self._answer, asked, asked.talk(), asked.generation())
        events = aiter(self.worker.submit(request, work))
        name = f"chatcmpl-{secrets.token_hex(12)}"
        heading = {"id": name, "model": self.name, "created": int(time.time())}
        if not asked.stream:
            (done,) = [event.value async for event in events if event.kind == "done"]
            return json_response(heading | _whole(done))
        # The response begins only once the video has opened, so that a refusal has its status.
        while _is_before_the_video(first := await anext(events)):
            pass
        with_usage = bool(asked.stream_options and asked.stream_options.include_usage)
        lines = _stream(heading, first, events, with_usage)
        return StreamingResponse(lines, media_type="text/event-stream")

    def _answer(
        self, asked: CompletionRequest, talk: Talk, options: dict[str, Any], listener: Listener
    ) -> Completion:
        """This runs in the worker's thread."""
        stops = [stop for stop in asked.stop or () if stop]
        path, name = self.videos.find(talk.url)
        conversation = self.conversations.about(path)
        conversation.go_on_from(talk.turns, talk.instructions)
        if options["do_sample"]:
            torch.manual_seed(secrets.randbits(63) if asked.seed is None else asked.seed)
        if stops:  # The answer is then sent whole, since a piece may be the beginning of one.
            listener = replace(listener, on_text=lambda _: None)
        with known_as(name, path):
            reply = conversation.ask(talk.question, listener, **options)
        check_answers([reply.answer])
        text = reply.answer.text
        for stop in stops:
            text = text.partition(stop)[0]
        reason = "length" if reply.answer.is_cut and text == reply.answer.text else "stop"
        evidence = span_records(reply.answer.evidence)
        return Completion(text, reason, evidence, self._usage(talk, text), reply.answer.sure)

    def _usage(self, talk: Talk, answer: str) -> dict[str, int]:
        """Count the tokens of the words. Pictures are left out: a computed answer has no prompt."""
        said = [talk.instructions, *(text for turn in talk.turns for text in turn), talk.question]
        rows = self.tokenizer([*said, answer], add_special_tokens=False)["input_ids"]
        prompt, completion = sum(map(len, rows[:-1])), len(rows[-1])
        counts = {"prompt_tokens": prompt, "completion_tokens": completion}
        return counts | {"total_tokens": prompt + completion}


def _is_before_the_video(event: Event) -> bool:
    is_at_its_start = event.kind == "progress" and event.value.in_seconds and not event.value.done
    return event.kind == "waiting" or is_at_its_start


def _whole(done: Completion) -> dict[str, Any]:
    message = {"role": "assistant", "content": done.text, "refusal": None}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": done.finish_reason}
    results = {"choices": [choice], "usage": done.usage, "evidence": done.evidence}
    return {"object": "chat.completion"} | results | {"sure": done.sure}


async def _stream(
    heading: dict[str, Any], event: Event, later: AsyncIterator[Event], with_usage: bool
) -> AsyncIterator[str]:
    """Yield server-sent events."""

    def data(record: dict[str, Any]) -> str:
        return f"data: {json_line(record)}\n\n"

    def chunk(delta: dict[str, str], finish_reason: str | None = None, **more: Any) -> str:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        return data(heading | {"object": "chat.completion.chunk", "choices": [choice]} | more)

    yield chunk({"role": "assistant", "content": ""})
    sent = ""
    while event.kind != "done":
        if event.kind == "text":
            sent += event.value
            yield chunk({"content": event.value})
        elif event.kind == "progress":  # A comment, which keeps a client from timing out.
            yield f": {event.value.text}\n\n"
        try:
            event = await anext(later)
        except Exception as error:
            yield data(refusal_for(error).record())
            return
    done: Completion = event.value
    if rest := done.text[len(sent) :]:
        yield chunk({"content": rest})
    yield chunk({}, done.finish_reason, evidence=done.evidence, sure=done.sure)
    if with_usage:
        yield chunk({}, choices=[], usage=done.usage)
    yield "data: [DONE]\n\n"


@contextmanager
def api_server(
    cache: FeatureCache, name: str, port: socket.socket, folder: Path | None, api_key: str | None
) -> Iterator[Server]:
    """Yield a server that is ready to run. The videos sent to it are deleted after the block."""
    with scratch_folder(Path(tempfile.gettempdir()), "hierarq-serve") as scratch:
        api = Api(cache, name, Videos(scratch, folder))
        with closing(api.conversations):
            yield Server(api.routes, [api.worker], port, api_key)
