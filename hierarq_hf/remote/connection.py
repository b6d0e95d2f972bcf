"""Requests to one host, which take nothing from other tools' settings and can be stopped."""

import asyncio
import ipaddress
import json
import queue
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx2
import openai

from .faults import Fault, ServerError, fault_of

Json = dict[str, Any]
Check = Callable[[], object]

RETRIES = 3
SILENCE_SECONDS = 30 * 60  # A model on a CPU may need many minutes to load and to see the pictures.
POLL_SECONDS = 0.05


def checked_url(url: str) -> httpx2.URL:
    """No message quotes the URL, since any part of a wrong one may be a secret."""
    try:
        parsed = httpx2.URL(url.strip().rstrip("/"))
    except httpx2.InvalidURL:
        parsed = httpx2.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host or (parsed.port or 0) > 65535:
        raise ServerError("The server's URL must be an http or https one, with a host and a path.")
    if set("@?#") & set(url):
        raise ServerError("The server's URL can't hold a login or a query. Use HIERARQ_SERVER_KEY.")
    return parsed


def is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return f".{host}".rstrip(".").endswith(".localhost")
    return address.is_loopback or address.is_unspecified


class BareClient(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        return {}  # The usual ones come from OPENAI_ variables, where a bad one fails the request.


class Connection:
    def __init__(self, url: httpx2.URL, key: str) -> None:
        self.url, self._key = url, key

    def get(self, path: str, check: Check, body: Json | None = None) -> Json:
        """Return a whole response. With a body, the request is a POST."""
        return next(iter(list(self.events(path, check, body))), {})

    def events(self, path: str, check: Check, body: Json | None) -> Generator[Json]:
        """Yield the objects in a response, streamed or not. Closing this closes the connection."""
        arrived: queue.SimpleQueue[Json | None] = queue.SimpleQueue()
        stopped = threading.Event()

        # Only an asynchronous request can be given up while it waits for its first byte.
        async def read_until_stopped() -> None:
            task = asyncio.create_task(self._read(path, body, arrived.put))
            while not stopped.is_set():
                await asyncio.wait([task], timeout=POLL_SECONDS)
                if task.done():
                    return task.result()
            return None  # The loop's end cancels the task.

        check()
        with ThreadPoolExecutor(1) as thread:  # The caller's thread may have a loop of its own.
            try:
                reading = thread.submit(asyncio.run, read_until_stopped())
                reading.add_done_callback(lambda _: arrived.put(None))
                while (event := wait_for(arrived, check)) is not None:
                    yield event
                reading.result()
            finally:
                stopped.set()

    async def _read(self, path: str, body: Json | None, emit: Callable[[Json], None]) -> None:
        transport = openai.DefaultAsyncHttpxClient(
            follow_redirects=False,
            trust_env=not is_this_machine(self.url.host),
            event_hooks={"request": [self._replace_headers]},
        )
        client = BareClient(
            base_url=self.url.copy_with(path="/"),
            api_key="unused",
            http_client=transport,
            max_retries=RETRIES,
            timeout=openai.Timeout(None, connect=10),  # Silence is timed apart, and not retried.
        )
        try:
            async with client:
                if body is None:
                    response = await client.get(path, cast_to=httpx2.Response)
                else:
                    response = await client.post(  # type: ignore[type-var]
                        path, cast_to=httpx2.Response, body=body, stream=True
                    )
                await read_events(response, emit)
        except openai.APIStatusError as error:
            raise fault_of(error.status_code, error.body) from None
        except openai.APIConnectionError as error:
            raise Fault("unreachable", str(error.__cause__ or "") or error.message) from None
        except httpx2.RequestError:
            raise Fault("broken") from None

    async def _replace_headers(self, request: httpx2.Request) -> None:
        """Send these and no others, whatever the official client took from the environment."""
        headers = {
            "Host": self.url.netloc.decode(),
            "User-Agent": "hierarq",
            "Content-Type": "application/json",
            "Content-Length": str(len(await request.aread())),
        }
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        request.headers = httpx2.Headers(headers)


def wait_for(arrived: queue.SimpleQueue[Json | None], check: Check) -> Json | None:
    deadline = time.monotonic() + SILENCE_SECONDS
    while time.monotonic() < deadline:
        check()
        try:
            return arrived.get(timeout=POLL_SECONDS)
        except queue.Empty:
            continue
    raise Fault("silent", f"{SILENCE_SECONDS / 60:.0f} minutes")


async def read_events(response: httpx2.Response, emit: Callable[[Json], None]) -> None:
    """Read server-sent events, Ollama's lines of JSON, or one whole object."""
    kind = response.headers.get("content-type", "")
    if "event-stream" not in kind and "ndjson" not in kind:
        emit(parsed(await response.aread(), otherwise="path"))
        return
    unfinished = b""
    async for data in response.aiter_bytes():  # Lines of text would also end at U+2028.
        *lines, unfinished = (unfinished + data).split(b"\n")
        for line in lines:
            payload = line.removeprefix(b"data:").strip()
            if payload == b"[DONE]":
                emit({"choices": [{"finish_reason": "stop"}]})
            elif payload.startswith(b"error:"):  # As older llama.cpp servers write it.
                raise fault_of(200, parsed(payload.removeprefix(b"error:"), otherwise="broken"))
            elif payload.startswith(b"{"):
                emit(parsed(payload, otherwise="broken"))


def parsed(data: bytes, otherwise: str) -> Json:
    try:
        event = json.loads(data)
    except ValueError:
        event = None
    if not isinstance(event, dict):
        raise Fault(otherwise, data.decode(errors="replace"))
    if event.get("error"):
        raise fault_of(200, event)
    return event
