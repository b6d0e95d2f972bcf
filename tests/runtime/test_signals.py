"""SIGTERM and SIGHUP end a command as Ctrl-C does."""

import signal
from argparse import Namespace

import pytest

from hierarq_hf.runtime.errors import run_command
from hierarq_hf.runtime.signals import STOPS


@pytest.fixture(params=STOPS)
def stop(request):
    before = signal.signal(request.param, signal.SIG_DFL)
    yield request.param
    signal.signal(request.param, before)


def test_a_command_tidies_up_even_if_it_is_stopped_twice(stop, capsys):
    done = []

    def command(_):
        assert callable(signal.getsignal(stop))  # Else the signal would end the tests.
        try:
            signal.raise_signal(stop)
            done.append("went on")
        finally:
            signal.raise_signal(stop)
            done.append("saved")

    assert run_command(command, Namespace()) == 130 and done == ["saved"]
    assert capsys.readouterr().err == "hierarq: Interrupted.\n"
    assert signal.getsignal(stop) == signal.SIG_DFL


def test_an_ignored_signal_stays_ignored(stop):
    signal.signal(stop, signal.SIG_IGN)  # As nohup leaves it.
    assert run_command(lambda _: signal.raise_signal(stop), Namespace()) == 0
