"""The stretch in which an action happens, on timelines with a score a second."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierarq_hf.chat.recall.stretches import stretches_of
from hierarq_hf.chat.recall.timeline import with_frame


def stretches(scores, most=1, segments=64):
    """A frame whose score is None is blank."""
    timeline = ()
    for second, score in enumerate(scores):
        glance = np.array([score is not None, 0], np.float32)
        timeline = with_frame(timeline, 1000 * second, 1.0, glance, score or 0, segments)
    found = stretches_of(timeline, 1000 * len(scores), most)
    return [(x.start // 1000, x.end // 1000) for x in found]


@pytest.mark.parametrize("usual", [-12, 0, 5])
@pytest.mark.parametrize(
    ("rises", "expected"),
    [
        ("0000045400000", (5, 8)),
        ("0001245421000", (5, 8)),  # Not its slopes.
        ("0005400450000", (3, 9)),  # A short dip is part of it,
        ("0054000440000", (2, 4)),  # and a longer one ends it.
        ("5400000000000", (0, 2)),
        ("0000000000045", (11, 13)),
        ("0000000000000", (0, 13)),
    ],
)
def test_it_is_what_fits_better_than_the_rest_however_well_that_fits(rises, expected, usual):
    assert stretches([usual + int(rise) for rise in rises]) == [expected]


def test_the_best_comes_first_and_a_blank_is_none():
    scores = [-9, -5, -5, -9, -9, -9, -9, -2, -9, -9, None, None, -9]
    assert stretches(scores, most=2) == [(7, 8), (1, 3)]
    assert stretches([None] * 3) == []


def test_merged_segments_count_by_their_length():
    assert stretches([-9] * 100 + [-3, -4, -3, -4, -3] + [-9] * 100, segments=8) == [(100, 105)]


@given(st.lists(st.none() | st.integers(-12, 3), min_size=1, max_size=20), st.integers(4, 24))
def test_they_never_overlap(scores, segments):
    found = sorted(stretches(scores, 5, segments))
    assert all(0 <= start < end <= len(scores) for start, end in found)
    assert all(one[1] <= other[0] for one, other in pairwise(found))
