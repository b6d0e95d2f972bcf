"""Memory banks, and the rules that keep them small. Pure functions: nothing is changed in place.

A frame sees `size` slots of the past, and itself. The cut back to `size` is made when the next
frame comes, so a bank is exactly what its last frame saw, and an answer needs nothing else.

To compute a chunk of frames at once, a rule lists every slot that exists at some time in the chunk
and says which of them each frame sees. Attention then projects each slot once and masks the rest,
as a causal transformer does.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

CLOCK_WIDTH = 64
# Neighbours closer than TIE are identical, and each place makes a pair a little dearer, so of equal
# pairs the earliest merges. Otherwise rounding would choose, and chunking would change the result.
TIE, PLACE = 1e-5, 1e-5
EMPTY = -1e30  # The peak of an empty slot. Finite, so that differences of peaks are too.


class Chunk(NamedTuple):
    """Consecutive frames on their way into a bank."""

    tokens: Tensor  # (batch, frames, tokens, width)
    mask: Tensor  # (batch, frames, tokens), False on padding
    times: Tensor  # (batch, frames), milliseconds
    scores: Tensor | None = None  # (batch, frames): a frame's relevance is exp(score)


class Bank(NamedTuple):
    """Slots, oldest first. Each token position merges on its own, so each has its own history."""

    tokens: Tensor  # (batch, tokens, slots, width), unprojected, at least float32
    clock: Tensor  # (batch, tokens, slots, CLOCK_WIDTH), the mean encoding of its frames' times
    # (batch, tokens, slots): its frames' summed relevance, in units of the best one's, so that it
    # can't overflow. Without scores, that is how many frames it holds. 0 for an empty slot.
    weight: Tensor
    peak: Tensor  # (batch, tokens, slots), the score of its best frame
    start: Tensor  # (batch, tokens, slots), the time of its first frame, in milliseconds
    end: Tensor  # (batch, tokens, slots), the time of its last frame


class View(NamedTuple):
    """Which slots each frame of a chunk sees.

    The slots are a pool, followed by the means of the pool's slots that `mix` makes.
    """

    tokens: Tensor  # (batch, tokens, pool, width)
    clock: Tensor | None  # (batch, tokens, pool, CLOCK_WIDTH)
    mix: Tensor | None  # (batch, tokens, means, pool), each row summing to 1
    # (batch, tokens, frames, pool + means): each slot's peak, as each frame finds it. To a frame
    # that comes before a slot is made, or after it is gone, the slot is EMPTY.
    peak: Tensor

    @property
    def seen(self) -> Tensor:
        """(batch, tokens, frames, pool + means): whether a frame sees a slot."""
        return self.peak > EMPTY


def encode_time(times: Tensor) -> Tensor:
    """Return sinusoids, (..., CLOCK_WIDTH), whose periods run from 0.3 seconds to 20 years."""
    periods = 300 * 2 ** torch.arange(CLOCK_WIDTH // 2, device=times.device)
    # The remainder is taken in integers, so a late frame's phase is as exact as an early one's.
    phase = 2 * torch.pi * (times[..., None] % periods) / periods
    return torch.cat([phase.sin(), phase.cos() - 1], -1)  # Periods not yet reached stay near 0.


def last_view(bank: Bank) -> View:
    """Return what the bank's last frame saw, which is the bank."""
    return View(bank.tokens, bank.clock, None, bank.peak[:, :, None])


def remember(bank: Bank | None, chunk: Chunk, rule: str, size: int) -> tuple[View, Bank]:
    """Return what each frame of `chunk` sees, and the bank after them."""
    frames = chunk.tokens.shape[1]
    pool = _as_slots(chunk, chunk.scores if rule == "relevance" else None)
    if bank is not None:
        pool = Bank(*(_join(old, new) for old, new in zip(bank, pool, strict=True)))
    # A bank that is off, or still has room, has nothing to decide.
    overflows = size > 0 and pool.weight.shape[2] > size + 1
    update = RULES[rule] if overflows else keep_latest
    with torch.autocast(pool.tokens.device.type, enabled=False):
        view, bank = update(pool, frames, size)
    if frames == 1:
        view = last_view(bank)  # The same slots, without those that the frame doesn't see.
    return view, bank


def _as_slots(chunk: Chunk, scores: Tensor | None) -> Bank:
    """Return a slot for each frame. Padding makes an empty one."""
    # A half-precision mean of a thousand frames would no longer move when one more joins it.
    dtype = torch.promote_types(chunk.tokens.dtype, torch.float32)
    tokens = chunk.tokens.transpose(1, 2).to(dtype)
    real = chunk.mask.mT
    weight = real.to(dtype)
    peak = torch.zeros_like(weight) if scores is None else scores[:, None].to(dtype)
    peak = peak.where(real, EMPTY)
    clock = encode_time(chunk.times)[:, None].to(dtype)
    times = chunk.times[:, None]
    slots = Bank(tokens, clock, weight, peak, start=times, end=times)
    shape = torch.broadcast_shapes(tokens.shape[:3], peak.shape)  # Prompts may share one video.
    return Bank(*(field.expand(*shape, *field.shape[3:]) for field in slots))


def _join(old: Tensor, new: Tensor) -> Tensor:
    """Concatenate slots. Either side may be one video that a whole batch of prompts shares."""
    batch = max(len(old), len(new))
    return torch.cat([part.expand(batch, *part.shape[1:]) for part in (old, new)], 2)


def keep_latest(pool: Bank, frames: int, size: int) -> tuple[View, Bank]:
    """First in, first out. Entities matter for what they are doing now, so old frames just go."""
    filled = pool.weight > 0
    rank = filled.cumsum(2)  # Padding takes no place in the queue.
    age = rank[..., -frames:, None] - rank[..., None, :]  # (batch, tokens, frames, pool)
    seen = (age >= 0) & (age <= size)
    view = View(pool.tokens, pool.clock, None, pool.peak[..., None, :].where(seen, EMPTY))

    empty_first = filled.byte().argsort(stable=True)
    kept = empty_first[..., -(size + 1) :]
    bank = Bank(*(x.take_along_dim(kept if x.ndim == 3 else kept[..., None], 2) for x in pool))
    return view, bank


class _Sketch(NamedTuple):
    """A bank while a chunk is merged into it, without the wide tokens, which are slow to move."""

    mix: Tensor  # (batch, tokens, slots, pool): each slot, as its shares of the pool's slots
    weight: Tensor  # (batch, tokens, slots), as in a `Bank`
    peak: Tensor
    column: Tensor  # (batch, tokens, slots): each slot's place in the `View`

    def part(self, first: int, stop: int) -> _Sketch:
        return _Sketch(*(field[:, :, first:stop] for field in self))

    def followed_by(self, later: _Sketch) -> _Sketch:
        return _Sketch(*(torch.cat(fields, 2) for fields in zip(self, later, strict=True)))


def merge_similar(pool: Bank, frames: int, size: int, weighted: bool = True) -> tuple[View, Bank]:
    """Average the two neighbours that lose least. The scene stays whole, in less and less detail.

    Frames join a sketch of the bank one by one, and the tokens are averaged once, at the end.
    """
    batch, tokens, pool_size = pool.weight.shape
    merges = pool_size - (size + 1)
    nothing_seen = pool.peak.new_full((batch, tokens, pool_size + merges), EMPTY)
    # The dot product of two means follows from those of the pool's slots.
    pool_dots = pool.tokens.detach() @ pool.tokens.detach().mT  # (batch, tokens, pool, pool)

    unmerged = _sketch_of(pool)
    slots = unmerged.part(0, pool_size - frames)
    pairs: list[Tensor] = []  # For each merge, where the first of its two slots was,
    means: list[Tensor] = []  # and the mix of the slot that it made.
    peaks: list[Tensor] = []  # For each frame, its row of the view.
    for frame in range(pool_size - frames, pool_size):
        slots = slots.followed_by(unmerged.part(frame, frame + 1))
        if slots.weight.shape[2] > size + 1:
            with torch.no_grad():  # Scores get gradients through the means, not through the choice.
                dots = slots.mix @ pool_dots @ slots.mix.mT
                pair = _merge_cost(dots, slots.peak).argmin(2, keepdim=True)  # (batch, tokens, 1)
            slots = _merge_pair(slots, pair, pool_size + len(means), weighted)
            pairs.append(pair)
            means.append(slots.mix.take_along_dim(pair[..., None], 2))
        peaks.append(nothing_seen.scatter(2, slots.column, slots.peak))

    view = View(pool.tokens, pool.clock, torch.cat(means, 2), torch.stack(peaks, 2))
    start, end = _times_after_merges(pool, pairs)
    bank = Bank(
        slots.mix @ pool.tokens, slots.mix @ pool.clock, slots.weight, slots.peak, start, end
    )
    return view, bank


def _sketch_of(pool: Bank) -> _Sketch:
    """Return the pool before any merge: each slot is wholly itself."""
    batch, tokens, pool_size = pool.weight.shape
    device = pool.weight.device
    mix = torch.eye(pool_size, dtype=pool.tokens.dtype, device=device).expand(batch, tokens, -1, -1)
    column = torch.arange(pool_size, device=device).expand(batch, tokens, -1)
    return _Sketch(mix, pool.weight, pool.peak, column)


def _merge_cost(dots: Tensor, peak: Tensor) -> Tensor:
    """Return log((1 - cosine) * p1 * p2 / (p1 + p2)) for each slot and its next, p = exp(peak)."""
    squared_norms = dots.diagonal(0, 2, 3)
    squared_product = squared_norms[..., :-1] * squared_norms[..., 1:]
    cosine = dots.diagonal(1, 2, 3) * squared_product.clamp(1e-24).rsqrt()
    first, second = peak[..., :-1], peak[..., 1:]
    cost = (1 - cosine).log() - torch.logaddexp(-first, -second)
    cost = cost.add(torch.arange(cost.shape[2], device=cost.device), alpha=PLACE)
    cost = cost.where(cosine < 1 - TIE, EMPTY / 2)  # Identical slots merge before unlike ones.
    cost[..., -1] = torch.inf  # The frame that has just come stays whole.
    # An empty slot merges before any other, which changes nothing.
    return cost.where(first.minimum(second) > EMPTY, EMPTY)


def _merge_pair(slots: _Sketch, pair: Tensor, column: int, weighted: bool) -> _Sketch:
    """Return `slots` with those at `pair` and `pair + 1` made into one, which is given `column`."""
    old_places = torch.arange(slots.weight.shape[2], device=pair.device)
    new_places = old_places[:-1]
    # (batch, tokens, new, old): each new slot is made of one old slot, and the mean of two.
    made_of = _place_after(old_places, pair)[..., None, :] == new_places[:, None]

    old_peaks = slots.peak[..., None, :].where(made_of, -torch.inf)
    peak = old_peaks.amax(3)
    # A weight is in units of its slot's peak, so it shrinks when it joins a slot with a higher one.
    shares = slots.weight[..., None, :] * (old_peaks - peak[..., None]).exp()
    weight = shares.sum(3)
    if not weighted:
        shares = shares.sign()
    shares = shares / shares.sum(3, keepdim=True).clamp(1)  # The sum is 0 if both slots are empty.

    columns = slots.column.gather(2, new_places + (new_places > pair))
    return _Sketch(shares @ slots.mix, weight, peak, columns.scatter(2, pair, column))


def _place_after(place: Tensor, pair: Tensor) -> Tensor:
    """Return where the slot at `place` is, once those at `pair` and `pair + 1` have merged."""
    return place - (place > pair).long()


def _times_after_merges(pool: Bank, pairs: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Return the times of each slot's first and last frame, (batch, tokens, slots) each."""
    pool_size, device = pool.weight.shape[2], pool.weight.device
    place = torch.arange(pool_size, device=device)
    for pair in pairs:
        place = _place_after(place, pair)
    slots = torch.arange(pool_size - len(pairs), device=device)
    filled = pool.weight[..., None, :] > 0
    holds = (place[..., None, :] == slots[:, None]) & filled  # (batch, tokens, slots, pool)
    end = pool.end[..., None, :].where(holds, 0).amax(3)
    start = pool.start[..., None, :].where(holds, end[..., None]).amin(3)
    return start, end


# A rule takes a pool of more than `size + 1` slots, of which the last `frames` are new.
RULES: dict[str, Callable[[Bank, int, int], tuple[View, Bank]]] = {
    "fifo": keep_latest,
    "merge": merge_similar,
    "plain_merge": partial(merge_similar, weighted=False),
    "relevance": merge_similar,  # The only rule that is given the frames' scores.
}
