"""Which job runs when."""

import asyncio
import threading

import pytest

from hierarq_hf.app import job_queue
from hierarq_hf.app.job_queue import Rank, Urgency, Worker
from hierarq_hf.app.refusals import Refusal


class Client:
    """It stands in for a request whose client stays."""

    async def receive(self):
        await asyncio.Future()


def test_questions_overtake_readings_and_short_videos_long_ones(monkeypatch):
    monkeypatch.setattr(job_queue, "MOST_JOBS", 2)
    began, may_end = [], threading.Event()

    def work_called(name):
        def work(listener):
            began.append(name)
            while not may_end.wait(0.001):
                listener.check()
            return name

        return work

    async def visit():
        worker, jobs = Worker(), []
        for name, rank in [
            ("chapters", Rank(Urgency.OVERVIEW)),
            ("lecture", Rank(Urgency.READING, 3600)),
            ("clip", Rank(Urgency.READING, 10)),
            ("question", Rank()),
        ]:
            if name == "question":  # No other kind of work can leave a question without room.
                with pytest.raises(Refusal):
                    worker.check_room(Rank(Urgency.READING))
            jobs.append(worker.submit(Client(), work_called(name), rank))
            while name not in began:
                await asyncio.sleep(0.001)
        may_end.set()
        events = [[event async for event in job] for job in jobs]
        worker.close()
        return events

    chapters, *_, question = asyncio.run(asyncio.wait_for(visit(), 30))
    assert began == ["chapters", "lecture", "clip", "question", "clip", "lecture", "chapters"]
    assert [value for _, value in chapters] == [1, 2, 3, 2, 1, "chapters"]
    assert [value for _, value in question] == [0, "question"]
