import argparse
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from hierarq_hf import Frame, read_frames, watch_for
from hierarq_hf.commands import watch_alerts
from hierarq_hf.families.alert_judges import Look, _can_stand
from hierarq_hf.live.alerts import SURE, Presence
from hierarq_hf.shared.calibration import Calibration

from .. import scripted
from ..archives import lines, write_scenes

DOOR = ("road", 3), ("dog", 3), ("road", 1), ("dog", 2), ("road", 3), ("cat", 1), ("road", 3)
ALERTS = [(3, "a dog", True), (9, "a dog", False), (12, "a cat", True), (13, "a cat", False)]
FOR = "--for", "a dog", "--for", "a cat", "--for", "a boat"


@pytest.mark.parametrize(
    ("letters", "fps", "changes"),
    [
        ("nnYYnYYnnn", 1, [2, 7]),  # A second's gap is a flicker,
        ("YYYnnnYYYnnnnn", 2, [0, 9]),  # at any rate.
        ("nynynyynn", 1, [5, 7]),  # A bare pass needs another,
        ("YeeeYnn", 1, [0, 5]),  # and a bare fail is no departure,
        ("eeee", 1, []),  # nor an arrival.
    ],
)
def test_presence_does_not_flicker(letters, fps, changes):
    edge = Calibration.edge
    margins, presence = {"Y": SURE, "y": SURE / 2, "e": -edge / 2, "n": -2 * edge}, Presence()
    frames = [Frame(number / fps, np.zeros(1)) for number in range(len(letters))]
    firsts = [presence.after(frame, margins[x]) for frame, x in zip(frames, letters, strict=True)]
    assert [x.time * fps for x in firsts if x] == changes


def test_like_frames_need_one_look(chat, monkeypatch):
    looks = scripted.install(monkeypatch, chat[0])
    alerts = list(watch_for(*chat, scripted.footage(*DOOR), ["a dog", "a cat", "a boat"]))
    assert [x[:3] for x in alerts] == ALERTS
    assert [scripted.thing_in(x.picture) for x in alerts] == ["dog", "road", "cat", "road"]
    assert len(looks) == 3 * 3


@pytest.mark.parametrize(
    ("distance", "rise", "margin", "stands"),
    [
        (0.01, 0.0, -0.1, True),  # The same picture needs no second look, however near the call.
        (0.01, 3.0, -2.0, False),  # Something small has come.
        (0.15, 2.5, -2.4, False),
        (0.15, -2.0, -2.4, True),  # It is only less like the thing.
        (0.15, 0.0, -0.5, False),
        (0.90, 0.0, -9.0, False),  # Another scene.
    ],
)
def test_an_old_look_stands_only_if_nothing_may_have_arrived(distance, rise, margin, stands):
    old, new = Look(None, torch.zeros(1), 0.0), Look(None, torch.tensor([distance]).sqrt(), rise)
    assert _can_stand(old, new, margin, is_present=False) == stands
    assert _can_stand(old, new._replace(score=-rise), -margin, is_present=True) == stands


def test_the_command_prints_alerts_and_saves_arrivals(run, looks):
    video = write_scenes(Path("door.mp4"), *DOOR)
    rows = lines(run("watch", video, *FOR, "--json")[1])
    assert rows == [dict(zip(("time", "description", "present"), x, strict=True)) for x in ALERTS]
    assert run("watch", video, "--for", "a dog")[1] == "0:03 a dog: arrived\n0:09 a dog: left\n"
    rows = lines(run("watch", video, "--for", "../a dog", "--json", "--pictures", "seen")[1])
    assert [x.get("picture") for x in rows] == [*map(str, Path("seen").iterdir()), None]
    assert scripted.thing_in(next(read_frames(rows[0]["picture"])).image) == "dog"


def test_a_resumed_watch_repeats_no_alert_and_questions_go_on_beside_it(run, looks):
    first = write_scenes(Path("1.mp4"), ("road", 2), ("dog", 2))
    second = write_scenes(Path("2.mp4"), ("dog", 2), ("road", 3))
    assert run("watch", first, "--for", "a dog", "--state", "s")[1] == "0:02 a dog: arrived\n"
    assert run("watch", first, "--state", "s")[:2] == (0, "")
    out = run("watch", second, "Is there a dog now?", "--state", "s")[1]
    assert "arrived" not in out and "0:06 a dog: left" in out and "0:06 Is there" in out


def test_the_papers_family_alerts_by_its_probes(run, clip, checkpoints, monkeypatch):
    words = "watch", clip, "--for", "a dog", "--model", checkpoints["base"]
    for threshold, out in (1e-6, "0:00 a dog: arrived\n"), (1 - 1e-6, ""):
        monkeypatch.setattr("hierarq_hf.families.paper.PaperFamily.find_threshold", threshold)
        assert run(*words)[:2] == (0, out)


def test_only_frames_that_are_late_are_dropped(chat, monkeypatch):
    scripted.install(monkeypatch, chat[0])
    now, frames = [100.0], scripted.footage(("road", 12))
    monkeypatch.setattr(watch_alerts, "time", SimpleNamespace(monotonic=lambda: now[0]))
    watch = watch_alerts.Alerting(*chat, argparse.Namespace(descriptions=["a dog"]), {})
    watch.add_frames(frames[:8])  # They came faster than they play.
    assert watch.dropped == 0
    now[0] += 20
    watch.add_frames(frames[8:])
    assert watch.dropped == 3
