"""The calibration, on scores that the default VLM and SigLIP gave to real frames.

`presence_scores.jsonl` is from `python -m benchmarks.chat.fit_calibration TABLE --scores FILE`, for
things that the captions of MSVD's clips do and don't name.
"""

import json
from pathlib import Path

import pytest

from benchmarks.chat.fit_calibration import Case, accuracy, fit
from hierarq_hf import HierarQChatModel
from hierarq_hf.shared.calibration import OWN_WORD, Calibration

from ..tiny_chat import load

ROWS = Path(__file__).with_name("presence_scores.jsonl").read_text().splitlines()
CASES = [Case(*json.loads(row)) for row in ROWS]


def test_the_default_tells_what_is_there_better_than_the_vlms_own_word():
    assert accuracy(CASES, Calibration()) >= 0.85 > accuracy(CASES, OWN_WORD)


def test_fitting_makes_up_for_a_vlm_that_says_yes_more_readily():
    eager = [x._replace(frames=[(glance, look + 6) for glance, look in x.frames]) for x in CASES]
    assert accuracy(eager, Calibration()) < 0.7
    assert accuracy(eager, fit(eager)) >= accuracy(CASES, Calibration())
    assert fit(eager).threshold == pytest.approx(fit(CASES).threshold + 6)


def test_it_is_saved_with_the_config_and_turns_computed_answers_on(vlms, tmp_path):
    assert not load(vlms, calibration=None)[0].config.computes_answers
    load(vlms, calibration={"threshold": 7.0})[0].save_pretrained(tmp_path)
    config = HierarQChatModel.from_pretrained(tmp_path).config
    assert config.computes_answers and config.fitted == Calibration(threshold=7.0)
