"""`hierarq chat`."""

import io
import json
import signal

import pytest

from hierarq_hf import HierarQChatModel
from hierarq_hf.chat.read.vlm import VlmReader

from .. import scripted


@pytest.fixture
def chat_with(hierarq, chat_checkpoint, tmp_path, monkeypatch):
    scripted.install(monkeypatch, HierarQChatModel)
    story = scripted.write_story(tmp_path / "story.mp4")

    def run(lines, *options, is_typed=False):
        keyboard = io.TextIOWrapper(io.BytesIO(lines), "utf-8")
        keyboard.isatty = lambda: is_typed
        monkeypatch.setattr("sys.stdin", keyboard)
        return hierarq("chat", story, "--model", chat_checkpoint, "--cache-gb", 0, *options)

    return run


def test_each_answer_is_a_line_with_its_times(chat_with):
    lines = "Is there a dog?\r\n\r\nWhen does it leave?\r\nexit\r\nIs there a cat?\r\n"
    status, out, _ = chat_with(lines.encode("utf-8-sig"))
    first, second = out.splitlines()
    assert status == 0 and first.startswith("Yes") and second == "At 0:09.  [0:04-0:09]"


def test_a_bad_question_costs_only_itself_and_new_forgets(chat_with):
    lines = b"Is there a dog?\nWhat is \xff?\nWhy?\n/new\nWhy?\n"
    status, out, err = chat_with(lines, "--json")
    starts = [json.loads(line)["evidence"][0]["start"] for line in out.splitlines()]
    assert starts == [4, 4, 0] and status == 1 and "not UTF-8" in err


def test_ctrl_c_stops_an_answer_and_the_chat_goes_on(chat_with, monkeypatch):
    generate = VlmReader.generate

    def interrupted(*args, **kwargs):
        signal.raise_signal(signal.SIGINT)
        return generate(*args, **kwargs)

    monkeypatch.setattr(VlmReader, "generate", interrupted)
    status, out, _ = chat_with(b"Why?\nWhen does a cat appear?\n", is_typed=True)
    assert status == 0 and out == "\nFrom 0:09 to 0:12.  [0:09-0:12]\n"


def test_a_folder_of_videos_is_refused(hierarq, clip):
    status, _, err = hierarq("chat", clip.parent)
    assert status == 1 and "one video" in err
