"""What is reported of long work, and how a command shows it."""

import re
import sys
import threading
from unittest.mock import Mock

import pytest

from hierarq_hf import HierarQChatModel
from hierarq_hf.asking.conversation import Conversation
from hierarq_hf.asking.listener import Listener, Stopped
from hierarq_hf.runtime.progress_bar import progress_bar_of_a_command
from hierarq_hf.screen.ocr import ScreenError
from hierarq_hf.screen.reading import ScreenReader
from hierarq_hf.storage.feature_cache import FeatureCache
from hierarq_hf.storage.transcript_cache import Transcripts
from hierarq_hf.text.progress import Progress, heard_by, report, working_on
from hierarq_hf.video.reading import Clip
from hierarq_hf.video.sampling import Sampling

from .. import scripted
from ..sounds import script_detector, script_matcher, script_whisper, voices, write_talk


@pytest.fixture
def windows(monkeypatch):
    """Whisper says "Blah." for each voice. This is the list of what it was given."""
    scripted.install(monkeypatch, HierarQChatModel)
    script_detector(monkeypatch)
    script_matcher(monkeypatch)
    return script_whisper(monkeypatch)


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    """Twelve seconds of pictures, and a sound with a minute's silence before its last voice."""
    path = tmp_path_factory.mktemp("progress") / "talk.mp4"
    return write_talk(path, voices(100, (2, 4), (95, 97)))


@pytest.fixture
def conversation(chat, talk, windows, monkeypatch):
    monkeypatch.setattr(scripted, "thing_in", lambda _: "road")
    return Conversation(FeatureCache(*chat, gigabytes=0), Clip(talk))


def test_each_stage_has_a_name_and_never_falls_back(conversation):
    heard = []
    conversation.ask("When does a road appear?", Listener(heard.append))
    stages = list(dict.fromkeys(x.stage for x in heard))
    assert stages[:3] == ["Watching", "Listening", "Answering"]
    listening = [x.text for x in heard if x.stage == "Listening"]
    times = "0:00", "0:04", "0:30", "1:00", "1:37"  # It goes on through the silence.
    assert listening == [f"Listening: {time} of 1:40" for time in times]


def test_a_part_is_measured_from_its_start_and_screens_alone_have_a_stage(clip):
    heard = []
    with heard_by(heard.append):
        list(Transcripts(None, None).screen_lines(Clip(clip, Sampling(1, 2, 4))))
    assert [(x.text, x.share) for x in heard] == [
        ("Reading the screen: 0:00 of 0:02", 0),
        ("Reading the screen: 0:01 of 0:02", 0.5),
    ]


def test_a_reading_that_is_stopped_at_every_report_goes_on_and_does_nothing_twice(
    conversation, windows, monkeypatch
):
    monkeypatch.setattr(ScreenReader, "lines", Mock(side_effect=ScreenError("It is no excuse.")))
    heard, stops = set(), 0
    while True:
        listener = Listener()

        def stop_at_news(progress, listener=listener):
            if progress not in heard:
                heard.add(progress)
                listener.stop.set()

        listener.on_progress = stop_at_news
        try:
            sentences = conversation.read(listener)
            break
        except Stopped:
            stops += 1
    spoken = [x for found in sentences for x in found.lines if not x.is_written]
    assert [round(x.start) for x in spoken] == [2, 95] and len(windows) == 2 and stops > 5


def test_a_reading_that_is_given_up_leaves_no_thread(conversation):
    before, listener = threading.active_count(), Listener()
    listener.on_progress = lambda progress: progress.done and listener.stop.set()
    with pytest.raises(Stopped):
        conversation.read(listener)
    assert threading.active_count() > before
    conversation.recording.close()
    assert threading.active_count() == before


def test_ask_prints_each_answer_before_it_begins_the_next(
    hierarq, chat_checkpoint, tmp_path, monkeypatch, capsys
):
    scripted.install(monkeypatch, HierarQChatModel)
    answer, printed = HierarQChatModel.answer, []

    def spy(*args, **kwargs):
        printed.append(capsys.readouterr())
        return answer(*args, **kwargs)

    monkeypatch.setattr(HierarQChatModel, "answer", spy)
    story = scripted.write_story(tmp_path / "story.mp4")
    questions = "When does a dog appear?", "When does a cat appear?"
    _, out, _ = hierarq("ask", story, *questions, "--model", chat_checkpoint, "--no-text")
    assert [x.out for x in printed] == ["", f"{questions[0]} -> From 0:04 to 0:09.\n"]
    assert out == f"{questions[1]} -> From 0:09 to 0:12.\n"
    assert "Watching: 0:11 of 0:11" in printed[0].err
    assert "Answering question 2 of 2" in printed[1].err


def as_a_terminal_shows(text):
    rows = []
    for row in text.split("\n"):
        shown = ""
        for piece in row.split("\r"):
            shown = piece + shown[len(piece) :]
        rows.append(shown.rstrip())
    return rows


def test_nothing_is_written_into_the_bar_or_left_of_it(capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdout", sys.stderr)  # As in a terminal.
    with progress_bar_of_a_command():
        for done in range(2):
            with working_on("Answering question", done, 2):
                report(Progress("Looking at picture", 2))
            print("Yes.")
        report(Progress("Writing"))
    err = capsys.readouterr().err
    assert re.search(r"Answering question 2 of 2: Looking at picture 3 \|", err)
    assert as_a_terminal_shows(err) == ["Yes.", "Yes.", ""]
