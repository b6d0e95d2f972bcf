"""Servers that run in this process, so that a test can hold up their model."""

import threading
from contextlib import contextmanager

import pytest

from hierarq_hf.app.server import url_of
from hierarq_hf.asking.conversation import Conversation
from hierarq_hf.text.progress import Progress


@contextmanager
def running(server):
    thread = threading.Thread(target=server.run_until_stopped)
    thread.start()
    try:
        yield url_of(server.port)
    finally:
        server.should_exit = True
        thread.join()


class Gate:
    """A question with "slow" in it keeps the model busy until it is stopped, or `open` is set."""

    def __init__(self):
        self.entered, self.stopped, self.open = (threading.Event() for _ in range(3))
        self.questions = []

    def hold(self, question, listener):
        self.questions.append(question)
        if "slow" in question:
            self.entered.set()
            while not self.open.is_set() and not listener.stop.wait(0.01):
                pass
            if listener.stop.is_set():
                self.stopped.set()


@pytest.fixture
def gate(monkeypatch):
    gate, ask = Gate(), Conversation.ask

    def held_ask(conversation, question, listener, **options):
        if "slow" in question:
            listener.on_progress(Progress("Watching", 1, 11, in_seconds=True))
        gate.hold(question, listener)
        return ask(conversation, question, listener, **options)

    monkeypatch.setattr(Conversation, "ask", held_ask)
    yield gate
    gate.open.set()
