"""Blank frames are no evidence, and a picture of any shape reaches the VLM in its colours."""

import numpy as np
import pytest
import torch

from hierarq_hf import Archive, Frame, answer_questions, find_chapters
from hierarq_hf.chat.read.vlm import VlmReader
from hierarq_hf.chat.record.glances import are_blank

from ..clips import write_clip
from ..tiny_chat import VLMS, load, video


def blank(count, level=0):
    return np.full((count, 16, 24, 3), level, np.uint8)


def frames(*parts):
    return [Frame(time, image) for time, image in enumerate(np.concatenate(parts))]


@pytest.fixture
def shown(monkeypatch):
    """Gets each picture that the VLM is shown."""
    pictures, inputs = [], VlmReader.inputs

    def spy(reader, prompt, these, **options):
        pictures.extend(reader.fetch(these))
        return inputs(reader, prompt, these, **options)

    monkeypatch.setattr(VlmReader, "inputs", spy)
    return pictures


@pytest.mark.parametrize("level", [0, 255])
@pytest.mark.parametrize(
    "question",
    [
        "What animal is at the start?",
        "What happens at the beginning?",
        "Is there a cat at the beginning?",
        "What is shown at the end?",
        "What happens in the first half?",
        "Summarize this video.",
        "Why?",
    ],
)
def test_the_vlm_is_shown_none(chat, shown, question, level):
    footage = frames(blank(9, level), video(8), blank(5, level))
    answer_questions(*chat, footage, [question])
    assert shown and all(np.ptp(picture) > 50 for picture in shown)
    if "start" in question:
        assert np.array_equal(shown[0], footage[9].image)


def test_chapters_cover_them_and_are_titled_by_something_else(chat, shown):
    chapters = find_chapters(*chat, frames(blank(9), video(8), blank(5)))
    assert (chapters[0].start, chapters[-1].end) == (0, 22)
    assert shown and all(np.ptp(picture) > 50 for picture in shown)


@pytest.mark.parametrize(("level", "shade"), [(0, "black"), (128, "grey"), (255, "white")])
def test_where_there_is_nothing_else_it_says_so(chat, level, shade):
    footage, expected = frames(video(2), blank(30, level)), f"I see only a blank, {shade} picture."
    answers = answer_questions(*chat, footage, ["Why now?", "What happens at 0:20?"])
    assert [answer.text for answer in answers] == [expected] * 2


def test_noise_and_a_tint_are_blank_but_a_colour_or_a_small_word_is_not():
    noise = np.random.default_rng(0).integers(8, 24, (160, 160, 3))
    tint, red, word = (np.full((160, 160, 3), x) for x in ((8, 8, 16), (255, 0, 0), 255))
    word[80:83, 70:80] = 128
    pictures = torch.from_numpy(np.array([noise, tint, red, word], np.uint8))
    assert are_blank(pictures).tolist() == [True, True, False, False]


def test_an_archive_of_them_can_be_searched(chat, tmp_path):
    path = write_clip(tmp_path / "a.mp4", store=np.zeros_like)
    archive = Archive(chat[0], path, cache_gb=0)
    assert [match.score for match in archive.search("a dog")] == [0] and archive.find("a dog") == []


@pytest.mark.parametrize("family", VLMS)
@pytest.mark.parametrize("shape", [(1, 1), (3, 640), (5000, 1)])
def test_a_sliver_of_red_is_shown_as_red(vlms, family, shape, monkeypatch):
    model, processor = load(vlms, family)
    given, kind = [], type(model.vlm_processor)
    call = kind.__call__
    monkeypatch.setattr(
        kind, "__call__", lambda *x, **y: given.append(y["images"]) or call(*x, **y)
    )
    answer_questions(
        model, processor, [Frame(0, np.full((*shape, 3), (255, 0, 0), np.uint8))], ["Why?"]
    )
    ((image,),) = given[0]
    assert max(image.size) <= 8 * min(image.size) and min(image.size) >= 8
    assert {colour for _, colour in image.getcolors()} == {(255, 0, 0)}
