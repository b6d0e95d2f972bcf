"""The queue: one job runs at a time, so that each gets the answer that it would get alone."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, Literal, NamedTuple

from starlette.requests import Request

from ..asking.listener import Listener, Stopped
from .refusals import Refusal

MOST_JOBS = 16  # Running or waiting.
# The value of "waiting" is how many jobs are ahead, and that of "done" is the result. The others
# are what a `Listener` hears.
Kind = Literal["waiting", "progress", "text", "done", "failed"]


class Event(NamedTuple):
    kind: Kind
    value: Any = None


class Job:
    """Work for one request. Iterating gives its events until "done", or raises its error."""

    def __init__(self, request: Request, work: Callable[[Listener], Any], thread: Any) -> None:
        self._loop = asyncio.get_running_loop()
        self._events: asyncio.Queue[Event] = asyncio.Queue()
        self.listener = Listener(
            on_progress=partial(self.tell, "progress"),
            on_text=partial(self.tell, "text"),
        )
        self.future: Future = thread.submit(work, self.listener)
        self.future.add_done_callback(self._finish)
        self._watcher = asyncio.create_task(self._stop_when_left(request))

    def tell(self, kind: Kind, value: Any = None) -> None:
        """Add an event, from any thread."""
        with suppress(RuntimeError):  # The server has ended.
            self._loop.call_soon_threadsafe(self._events.put_nowait, Event(kind, value))

    def stop(self) -> None:
        self.listener.stop.set()
        self.future.cancel()  # If it is still waiting.

    async def __aiter__(self) -> AsyncIterator[Event]:
        has_begun = False
        while True:
            event = await self._events.get()
            if event.kind == "failed":
                raise event.value
            if event.kind == "waiting" and has_begun:  # The thread was quicker than the news.
                continue
            has_begun = event.kind != "waiting"
            yield event
            if event.kind == "done":
                return

    def _finish(self, future: Future) -> None:
        if error := (Stopped() if future.cancelled() else future.exception()):
            self.tell("failed", error)
        else:
            self.tell("done", future.result())

    async def _stop_when_left(self, request: Request) -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        self.stop()


class Worker:
    """One thread, and the jobs that wait for it. Its methods are for the event loop."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._jobs: list[Job] = []

    def check_room(self) -> None:
        if len(self._jobs) >= MOST_JOBS:
            message = f"The queue is full, with {MOST_JOBS} requests. Try again shortly."
            raise Refusal(429, message, "queue_full")

    def submit(self, request: Request, work: Callable[[Listener], Any]) -> Job:
        """Queue `work`, until the client leaves. The request's body must have been read."""
        self.check_room()
        job = Job(request, work, self._thread)
        job.tell("waiting", len(self._jobs))
        self._jobs.append(job)
        asyncio.wrap_future(job.future).add_done_callback(partial(self._remove, job))
        return job

    def _remove(self, job: Job, finished: asyncio.Future) -> None:
        if not finished.cancelled():
            finished.exception()  # The job reports it. Else asyncio would log it as overlooked.
        place = self._jobs.index(job)
        del self._jobs[place]
        for ahead, later in enumerate(self._jobs[place:], place):
            later.tell("waiting", ahead)

    def stop(self) -> None:
        for job in self._jobs:
            job.stop()

    def close(self) -> None:
        """Stop, and wait until no file is in use."""
        self.stop()
        self._thread.shutdown()
