"""Where chapters are cut, what they are called, and the notes that keep them."""

import re
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from PIL import Image

from hierarq_hf import Chapter, HierarQChatModel, Line, find_chapters
from hierarq_hf.asking.notes import as_notes
from hierarq_hf.chat.read.vlm import VlmReader
from hierarq_hf.chat.recall.scene_cuts import scene_starts, without_cards
from hierarq_hf.chat.recall.timeline import with_frame
from hierarq_hf.chat.record.pictures import Picture

from .. import scripted
from ..scripted import footage
from ..sounds import script_matcher
from ..tiny_chat import load


@pytest.fixture(scope="module")
def parts(vlms):
    return load(vlms, segments=64, chunk_frames=16)


def timeline_of(*shots):
    """Each shot is its seconds, and its glance's angle: 1 apart is a cut to another place."""
    timeline, angles = (), [angle for seconds, angle in shots for _ in range(seconds)]
    for time, angle in enumerate(angles):
        glance = np.float32([np.cos(angle), np.sin(angle)])
        timeline = with_frame(timeline, 1000 * time, 1.0, glance, 0.0, 64)
    return timeline, 1000 * len(angles)


@pytest.mark.parametrize(
    ("shots", "starts"),
    [
        ([(8, 0), (8, 1), (8, 2)], [0, 8, 16]),
        ([(8, 0), (6, 0.45), (8, 0), (6, 0.45), (20, 2)], [0, 28]),  # Two sides of one setting.
        ([(40, 0), (40, 0.25), (40, 0.3)], [0, 40]),  # A long take, in which the work changes.
        ([(120, 0)], [0]),
    ],
)
def test_scenes_are_those_that_a_viewer_would_count(shots, starts):
    assert scene_starts(*timeline_of(*shots), 24) == [1000 * start for start in starts]


@pytest.mark.parametrize(("seconds", "starts"), [(20, [0, 25]), (4, [0, 5, 9])])
def test_a_title_card_is_folded_away_unless_cards_are_much_of_the_video(seconds, starts):
    timeline, end_ms = timeline_of((5, 0), (seconds, 1), (seconds, 2))
    card = np.zeros((180, 320, 3), np.uint8)
    card[80:100, 100:220:3] = 255
    photo = np.random.default_rng(0).integers(0, 255, card.shape, np.uint8)
    pictures = {x.frame_ms: Picture(card if x.start < 5000 else photo) for x in timeline}
    folded = without_cards(timeline, pictures, end_ms, 320)
    assert scene_starts(folded, end_ms, 24) == [1000 * start for start in starts]


def test_a_talk_is_cut_and_titled_by_its_headings_and_its_words(parts, monkeypatch):
    scripted.install(monkeypatch, parts[0])
    script_matcher(monkeypatch)
    monkeypatch.setattr(VlmReader, "say", lambda *_: "Birds")
    titles = [
        (0, 3, "Acme TV"),
        (3, 60, "TYPES OF ROCK"),
        (60, 100, "Quiz"),
        (100, 150, "Stars, too"),
    ]
    headings = [Line(*title, is_written=True, is_heading=True) for title in titles]
    said = [Line(x, x + 4, f"Here we see {x} birds.") for x in range(5, 145, 5)]
    frames = footage(("road", 3), ("dog", 4), ("cat", 4), ("slide", 139))
    chapters = find_chapters(*parts, frames, speech=said + headings)
    assert [(x.start, x.title) for x in chapters] == [
        (0, "Types of rock"),
        (60, "Quiz: birds."),
        (100, "Stars, too"),
    ]
    assert all(x.start <= line.start < x.end for x in chapters for line in x.lines)


def test_a_subject_that_was_made_up_gives_way_to_the_speakers_words(parts, monkeypatch):
    script_matcher(monkeypatch)
    monkeypatch.setattr(VlmReader, "say", lambda *_: "A code snippet in C++.")
    said = [Line(x, x + 4, "Open the terminal.") for x in range(0, 20, 5)]
    assert [x.title for x in find_chapters(*parts, [], speech=said)] == ["Open the terminal."]


def test_notes_have_a_summary_and_each_chapters_picture(run_with_default_model, monkeypatch):
    scripted.install(monkeypatch, HierarQChatModel)
    monkeypatch.setenv("HIERARQ_CACHE_GB", "0")
    story = scripted.write_story(Path("story.mp4"))
    for _ in range(2):
        assert run_with_default_model("chapters", story, "--output", "my notes.md")[0] == 0
        notes = Path("my notes.md").read_text()
        assert "## Summary\n\n- 0:00 A road.\n- 0:04 A dog.\n- 0:09 A cat.\n" in notes
        pictures = [Image.open(unquote(x)) for x in re.findall(r"!\[.*]\((\S+)\)", notes)]
        assert [scripted.thing_in(np.array(x)) for x in pictures] == ["road", "dog", "cat"]


def test_a_videos_words_stay_text_in_its_notes():
    chapter = Chapter(0, 9, "<img src=x> ![a](http://b)\n# c")
    chapter.lines = (Line(1, 2, "`rm *` & _so_"),)
    notes = as_notes("a_b", "* One\n\n2. [Two]", [chapter], [None], is_sure=False)
    assert list(filter(None, notes.splitlines())) == [
        r"# a\_b",
        "## Summary",
        "- One",
        r"- \[Two\]",
        "(Not sure.)",
        r"## 0:00 \<img src=x\> !\[a\](http\://b) \# c",
        r"- 0:01 \`rm \*\` \& \_so\_",
    ]
