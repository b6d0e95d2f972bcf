"""The queue: one job runs at a time, so that each gets the answer that it would get alone.

The most urgent runs first. A job that is overtaken is stopped, and called again at its turn, so it
should keep what it has done, as readings and chapters do.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from enum import IntEnum
from functools import partial
from typing import Any, Literal, NamedTuple

from starlette.requests import Request

from ..asking.listener import Listener, Stopped
from .refusals import Refusal

MOST_JOBS = 16  # Running or waiting, of each urgency.
# The value of "waiting" is how many jobs are ahead, and that of "done" is the result. The others
# are what a `Listener` hears.
Kind = Literal["waiting", "progress", "text", "done", "failed"]


class Event(NamedTuple):
    kind: Kind
    value: Any = None


class Urgency(IntEnum):
    QUESTION, READING, OVERVIEW = range(3)


class Rank(NamedTuple):
    """The lowest goes first, and of equal ones the earliest."""

    urgency: Urgency = Urgency.QUESTION
    seconds: float = 0.0  # Of its video, so that a short one need not wait for a long one.


FIRST = Rank()


class Job:
    """Work for one request. Iterating gives its events until "done", or raises its error."""

    def __init__(self, work: Callable[[Listener], Any], rank: Rank) -> None:
        self.work, self.rank = work, rank
        self.listener = Listener(partial(self.tell, "progress"), partial(self.tell, "text"))
        self.ahead: int | None = None  # What it was last told, if it is waiting.
        self._loop = asyncio.get_running_loop()
        self._events: asyncio.Queue[Event] = asyncio.Queue()

    def tell(self, kind: Kind, value: Any = None) -> None:
        """Add an event, from any thread."""
        with suppress(RuntimeError):  # The server has ended.
            self._loop.call_soon_threadsafe(self._events.put_nowait, Event(kind, value))

    async def __aiter__(self) -> AsyncIterator[Event]:
        while True:
            event = await self._events.get()
            if event.kind == "failed":
                raise event.value
            yield event
            if event.kind == "done":
                return


class Worker:
    """One thread, and the jobs that wait for it. Its methods are for the event loop."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._jobs: dict[Job, asyncio.Task] = {}  # Those that are wanted, each with its watcher.
        self._running: Job | None = None

    def check_room(self, rank: Rank = FIRST) -> None:
        if sum(job.rank.urgency == rank.urgency for job in self._jobs) >= MOST_JOBS:
            message = f"The queue is full, with {MOST_JOBS} requests. Try again shortly."
            raise Refusal(429, message, "queue_full")

    def submit(self, request: Request, work: Callable[[Listener], Any], rank: Rank = FIRST) -> Job:
        """Queue `work`, until the client leaves. The request's body must have been read."""
        self.check_room(rank)
        job = Job(work, rank)
        self._jobs[job] = asyncio.create_task(self._drop_when_left(job, request))
        self._go_on()
        return job

    async def _drop_when_left(self, job: Job, request: Request) -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        self._drop(job)
        self._go_on()

    def _drop(self, job: Job) -> None:
        if self._jobs.pop(job, None):
            job.listener.stop.set()
            job.tell("failed", Stopped())

    def _go_on(self) -> None:
        """Run the first job, or make way for it, and tell the others their places."""
        in_turn = sorted(self._jobs, key=lambda job: job.rank)
        if in_turn and self._running is None:
            self._run(in_turn[0])
        elif in_turn and self._running and self._running is not in_turn[0]:
            self._running.listener.stop.set()
        for ahead, job in enumerate(in_turn):
            if job is not self._running and job.ahead != ahead:
                job.ahead = ahead
                job.tell("waiting", ahead)

    def _run(self, job: Job) -> None:
        self._running, job.ahead = job, None
        job.listener.stop.clear()
        running = asyncio.wrap_future(self._thread.submit(job.work, job.listener))
        running.add_done_callback(partial(self._finish, job))

    def _finish(self, job: Job, finished: asyncio.Future) -> None:
        self._running, error = None, finished.exception()
        # One that was stopped, and is still wanted, has only been overtaken.
        if not isinstance(error, Stopped) and (watcher := self._jobs.pop(job, None)):
            watcher.cancel()
            if error:
                job.tell("failed", error)
            else:
                job.tell("done", finished.result())
        self._go_on()

    def stop(self) -> None:
        for job in list(self._jobs):
            self._drop(job)

    def close(self) -> None:
        """Stop, and wait until no file is in use."""
        self.stop()
        self._thread.shutdown()
