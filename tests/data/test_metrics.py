import shutil
from pathlib import Path

import pytest

from hierarq_hf.data.metrics import score, wilson_interval
from hierarq_hf.data.recipes import load_recipe
from hierarq_hf.tables.rows import Row
from hierarq_hf.training_settings import Recipe


def row(answers, kind="answer", video="a", question="What is it?", **more):
    answers = (answers,) if isinstance(answers, str) else answers
    return Row("", Path(video), kind, question, answers, cells={"question": question}, **more)


def test_accuracy_ignores_case_accents_and_punctuation():
    said = ["T - shirt.", "cafe", "playing guitar", "a dog", ""]
    rows = [*map(row, ["t-shirt", "Café", "playing", "a cat"]), row("man", question="Who?")]
    scores = score(rows, said, Recipe())
    assert (scores["accuracy"], scores["first_word_accuracy"], scores["count"]) == (0.4, 0.6, 5)
    assert scores["by_type"] == {
        "what": {"accuracy": 0.5, "count": 4},
        "who": {"accuracy": 0, "count": 1},
    }
    assert "not comparable" in score(rows, said, load_recipe("moviechat"))["note"]
    assert score([row("C#", options=("C", "C#"))], ["C"], Recipe())["accuracy"] == 0


@pytest.mark.parametrize(
    ("recipe", "strictly", "leniently"), [("msvd-qa", 2, 5), ("activitynet-qa", 2, 4)]
)
def test_a_benchmark_matches_letter_for_letter(recipe, strictly, leniently):
    rows = [*map(row, ["man", "man", "man", "man", "the man"])]
    scores = score(rows, ["man", "Man", "man.", "man walking", "the man"], load_recipe(recipe))
    assert (scores["accuracy"], scores["lenient_accuracy"]) == (strictly / 5, leniently / 5)


def test_the_interval_is_wilsons():
    assert wilson_interval(0.5, 100) == pytest.approx([0.4038, 0.5962], abs=1e-4)
    assert wilson_interval(1, 10) == pytest.approx([0.7225, 1], abs=1e-4)


def test_windows_are_scored_alone_and_by_their_videos_vote():
    rows = [row("hotel", "label", "a")] * 3 + [row("school", "label", "b")]
    scores = score(rows, ["hotel", "office", "hotel", "office"], load_recipe("lvu"))
    assert (scores["accuracy"], scores["video_accuracy"]) == (0.5, 0.5)
    assert score(rows[:3], ["hotel", "office", "hotel"], load_recipe("lvu"))["video_accuracy"] == 1


needs_java = pytest.mark.skipif(not shutil.which("java"), reason="The published scores need Java.")


@pytest.mark.parametrize("recipe", [None, pytest.param("youcook2", marks=needs_java)])
def test_captions(recipe):
    texts = ["A dog runs on grass.", "Someone slices two onions.", "A rocket lifts off slowly."]
    rows = [row(text, "captions", video) for text, video in zip(texts, "abc", strict=True)]
    scores = score([*rows, rows[0]], [*texts, texts[0]], load_recipe(recipe))
    assert (scores["cider"], scores["bleu4"], scores["count"]) == pytest.approx((10, 1, 3))
    assert ("meteor" in scores) == bool(recipe)
    assert score(rows, ["nothing", "", "at all"], Recipe())["cider"] == 0
