import math
from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from hierarq_hf.memory import RULES, Chunk, encode_time, remember

from .reference import new_slot, shrink


def chunk(frames, first=0, mask=None, scores=None):
    """`frames` is (frames, tokens, width), a second apart."""
    tokens = torch.as_tensor(frames)[None]
    mask = torch.ones(len(frames), dtype=torch.bool) if mask is None else torch.tensor(mask)
    times = 1000 * torch.arange(first, first + len(frames))
    return Chunk(tokens, mask[None, :, None].expand(tokens.shape[:3]), times[None], scores)


def test_fifo_keeps_the_latest_and_a_frame_sees_one_more():
    view, bank = remember(None, chunk([[[1.0]], [[2.0]], [[3.0]], [[4.0]]]), "fifo", 2)
    assert bank.tokens.flatten().tolist() == [2, 3, 4]
    assert (view.peak[0, 0] == 0).tolist() == [
        [1, 0, 0, 0],
        [1, 1, 0, 0],
        [1, 1, 1, 0],
        [0, 1, 1, 1],
    ]


@pytest.mark.parametrize(("rule", "mean"), [("merge", 5.0), ("plain_merge", 6.0)])
def test_a_merge_weighs_a_slot_by_its_frames(rule, mean):
    # Three point one way. 2 and 4 merge into 3; then (2 * 3 + 9) / 3, or (3 + 9) / 2.
    frames = [[[0.0, 1.0]], [[2.0, 0.0]], [[4.0, 0.0]], [[9.0, 0.0]], [[7.0, 7.0]]]
    _, bank = remember(None, chunk(frames), rule, 2)
    assert_close(bank.tokens[0, 0], torch.tensor([[0.0, 1.0], [mean, 0.0], [7.0, 7.0]]))
    assert bank.weight[0, 0].tolist() == [1, 3, 1]
    assert bank.start[0, 0].tolist() == [0, 1000, 4000]
    assert bank.end[0, 0].tolist() == [0, 3000, 4000]


@pytest.mark.parametrize("height", [8.0, 1e4])  # exp(1e4) would overflow.
def test_one_relevant_frame_outlasts_a_thousand_dull_ones(height):
    frames = torch.randn(1000, 2, 8, generator=torch.Generator().manual_seed(0))
    scores = height * (torch.arange(1000) == 300)[None]
    banks = dict.fromkeys(["merge", "relevance"])
    for rule, first in product(banks, range(0, 1000, 20)):
        part = chunk(frames[first : first + 20], first, scores=scores[:, first : first + 20])
        _, banks[rule] = remember(banks[rule], part, rule, 4)
    likeness = {
        rule: torch.cosine_similarity(bank.tokens[0], frames[300, :, None], 2).amax(1).min()
        for rule, bank in banks.items()
    }
    assert likeness["relevance"] > 0.999 and likeness["merge"] < 0.9
    assert banks["relevance"].peak.amax(2).tolist() == [[height, height]]


def test_each_position_merges_on_its_own_and_only_with_a_neighbour():
    first = [[1.0, 0.0], [1.0, 0.2], [0.0, 1.0]]  # The first two are alike.
    second = [[1.0, 0.0], [0.0, 1.0], [1.0, 0.2]]  # The outer two are, but they are no neighbours.
    frames = torch.cat([torch.tensor([first, second]).transpose(0, 1), torch.ones(1, 2, 2)])
    _, bank = remember(None, chunk(frames), "merge", 2)
    assert_close(bank.tokens[0, :, :2], torch.tensor([[[1, 0.1], [0, 1]], [[1, 0], [0.5, 0.6]]]))


def test_half_precision_frames_still_move_a_heavy_slot():
    _, bank = remember(None, chunk(torch.ones(1, 1, 1, dtype=torch.bfloat16)), "merge", 1)
    bank = bank._replace(weight=999 * bank.weight)
    with torch.autocast("cpu", torch.bfloat16):
        _, bank = remember(
            bank, chunk(torch.full((2, 1, 1), 2, dtype=torch.bfloat16), 1), "merge", 1
        )
    assert bank.tokens[0, 0, 0].item() == pytest.approx(1.001)


def test_late_times_are_encoded_as_exactly_as_early_ones():
    year = 365 * 86_400_000  # A whole number of the shortest period, 300 ms.
    assert encode_time(torch.tensor(year + 100))[0] == pytest.approx(math.sin(2 * math.pi / 3))


@given(
    rule=st.sampled_from(list(RULES)),
    size=st.integers(0, 4),
    # Chunks of frames, each a choice among a few pictures (so some repeat), or padding.
    chunks=st.lists(st.lists(st.integers(-1, 5), min_size=1, max_size=7), min_size=1, max_size=4),
)
def test_every_frame_sees_what_the_plain_loop_shows_it(rule, size, chunks):
    pictures = torch.randn(6, 3, 5, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    bank, slots, time = None, [], 0
    for picks in chunks:
        scores = torch.arange(time, time + len(picks)).double().sin()[None] * 3
        frames = chunk(pictures[picks], time, [x >= 0 for x in picks], scores)
        view, bank = remember(bank, frames, rule, size)
        pool = torch.cat([view.tokens, view.clock], 3)
        pool = pool if view.mix is None else torch.cat([pool, view.mix @ pool], 2)
        for index, pick in enumerate(picks):
            if pick >= 0:
                score = scores[0, index].item() if rule == "relevance" else 0.0
                slots = shrink(slots, rule, size)
                slots = [*slots, new_slot(pictures[pick], 1000 * (time + index), score)]
                expected = torch.stack([torch.cat([x.tokens, x.clock], 1) for x in slots], 1)
                seen = pool[0][view.seen[0, :, index]].view_as(expected)
                assert_close(seen.sort(1).values, expected.sort(1).values, atol=1e-5, rtol=0)
        time += len(picks)
        assert bank.tokens.shape[2] <= size + 1
        total = float(sum(slot.weight.sum() for slot in slots))
        assert (bank.weight * bank.peak.exp()).sum().item() == pytest.approx(total)
