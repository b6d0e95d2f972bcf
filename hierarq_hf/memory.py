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
    """What some frames see: a pool of slots, followed by the means of them that `mix` makes."""

    tokens: Tensor  # (batch, tokens, pool, width)
    clock: Tensor | None  # (batch, tokens, pool, CLOCK_WIDTH)
    mix: Tensor | None  # (batch, tokens, means, pool), each row summing to 1
    peak: Tensor  # (batch, tokens, frames, pool + means); EMPTY where a frame doesn't see a slot


def encode_time(times: Tensor) -> Tensor:
    """Return sinusoids, (..., CLOCK_WIDTH), whose periods run from 0.3 seconds to 20 years."""
    periods = 300 * 2 ** torch.arange(CLOCK_WIDTH // 2, device=times.device)
    # The remainder is taken in integers, so a late frame's phase is as exact as an early one's.
    phase = 2 * torch.pi * (times[..., None] % periods) / periods
    return torch.cat([phase.sin(), phase.cos() - 1], -1)  # Periods not yet reached stay near 0.


def last_view(bank: Bank) -> View:
    return View(bank.tokens, bank.clock, None, bank.peak[:, :, None])


def remember(bank: Bank | None, chunk: Chunk, rule: str, size: int) -> tuple[View, Bank]:
    """Return what each frame of `chunk` sees, and the bank after them."""
    # A half-precision mean of a thousand frames would no longer move when one more joins it.
    dtype = torch.promote_types(chunk.tokens.dtype, torch.float32)
    tokens, real = chunk.tokens.transpose(1, 2).to(dtype), chunk.mask.mT
    weight = real.to(dtype)
    scores = chunk.scores if rule == "relevance" else None
    peak = (torch.zeros_like(weight) if scores is None else scores[:, None].to(dtype)).where(
        real, EMPTY
    )
    shape = torch.broadcast_shapes(tokens.shape[:3], peak.shape)  # Prompts may share one video.
    times, clock = chunk.times[:, None], encode_time(chunk.times)[:, None].to(dtype)
    parts = tokens, clock, weight, peak, times, times
    pool = Bank(*(x.expand(*shape, *x.shape[3:]) for x in parts))
    if bank is not None:
        pool = Bank(*map(_join, bank, pool))
    # A bank that is off, or still has room, has nothing to decide.
    update = RULES[rule] if 0 < size < pool.weight.shape[2] - 1 else keep_latest
    with torch.autocast(tokens.device.type, enabled=False):
        view, bank = update(pool, shape[2], size)
    return last_view(bank) if shape[2] == 1 else view, bank


def _join(old: Tensor, new: Tensor) -> Tensor:
    """Concatenate slots. Either side may be one video that a whole batch of prompts shares."""
    batch = max(len(old), len(new))
    return torch.cat([part.expand(batch, *part.shape[1:]) for part in (old, new)], 2)


def keep_latest(pool: Bank, frames: int, size: int) -> tuple[View, Bank]:
    """First in, first out. Entities matter for what they are doing now, so old frames just go."""
    filled = pool.weight > 0
    rank = filled.cumsum(2)
    age = rank[..., -frames:, None] - rank[..., None, :]  # (batch, tokens, frames, pool)
    peak = pool.peak[..., None, :].where((age >= 0) & (age <= size), EMPTY)
    kept = filled.byte().argsort(stable=True)[..., -size - 1 :]
    bank = Bank(*(x.take_along_dim(kept if x.ndim == 3 else kept[..., None], 2) for x in pool))
    return View(pool.tokens, pool.clock, None, peak), bank


def merge_similar(pool: Bank, frames: int, size: int, weighted: bool = True) -> tuple[View, Bank]:
    """Average the two neighbours that lose least. The scene stays whole, in less and less detail.

    The scan never touches the wide tokens. It keeps each slot as its shares of the pool (`mix`),
    and reads similarities off the pool's dot products.
    """
    *rows, total = pool.weight.shape
    device, known = pool.weight.device, total - frames
    dots = pool.tokens.detach() @ pool.tokens.detach().mT  # (batch, tokens, pool, pool)
    unmixed = torch.eye(total, dtype=dots.dtype, device=device).expand(*rows, -1, -1)
    numbers = torch.arange(total, device=device).expand(*rows, -1)  # Of slots, in `View.peak`.
    fields = unmixed, numbers, pool.weight, pool.peak
    mix, number, weight, peak = (x[:, :, :known] for x in fields)
    owner, position = numbers, torch.arange(size + 2, device=device)  # Where the pool's slots go.
    unseen = peak.new_full((*rows, 2 * total - size - 1), EMPTY)
    seen: list[Tensor] = []
    means: list[Tensor] = []
    for frame in range(known, total):
        mix, number, weight, peak = (
            torch.cat([old, new[:, :, frame, None]], 2)
            for old, new in zip((mix, number, weight, peak), fields, strict=True)
        )
        if frame > size:
            pair = _merge_cost(mix @ dots @ mix.mT, peak).argmin(2, keepdim=True)
            goes_to = position - (position > pair).long()  # (batch, tokens, size + 2)
            joins = goes_to[..., None, :] == position[:-1, None]  # (..., size + 1, size + 2)
            peaks = peak[..., None, :].where(joins, -torch.inf)
            peak = peaks.amax(3)
            share = weight[..., None, :] * (peaks - peak[..., None]).exp()
            weight = share.sum(3)
            share = share if weighted else share.sign()
            mix = (share / share.sum(3, keepdim=True).clamp(1)) @ mix  # 0 only if both are empty.
            number = number.gather(2, position[:-1] + (position[:-1] > pair))
            number = number.scatter(2, pair, total + len(means))
            owner = owner - (owner > pair).long()
            means.append(mix.take_along_dim(pair[..., None], 2))
        seen.append(unseen.scatter(2, number, peak))
    holds = (owner[..., None, :] == position[:-1, None]) & (pool.weight[..., None, :] > 0)
    end = pool.end[..., None, :].where(holds, 0).amax(3)
    start = pool.start[..., None, :].where(holds, end[..., None]).amin(3)
    bank = Bank(mix @ pool.tokens, mix @ pool.clock, weight, peak, start, end)
    return View(pool.tokens, pool.clock, torch.cat(means, 2), torch.stack(seen, 2)), bank


def _merge_cost(dots: Tensor, peak: Tensor) -> Tensor:
    """Return log((1 - cosine) * p1 * p2 / (p1 + p2)) for each slot and its next, p = exp(peak)."""
    squares = dots.diagonal(0, 2, 3)
    cosine = dots.diagonal(1, 2, 3) * (squares[..., :-1] * squares[..., 1:]).clamp(1e-24).rsqrt()
    cost = (1 - cosine).log() - torch.logaddexp(-peak[..., :-1], -peak[..., 1:])
    cost = cost.add(torch.arange(cost.shape[2], device=cost.device), alpha=PLACE)
    cost = cost.where(cosine < 1 - TIE, EMPTY / 2)
    cost[..., -1] = torch.inf  # The frame that has just come stays whole.
    # An empty slot merges before any other, which changes nothing.
    return cost.where(peak[..., :-1].minimum(peak[..., 1:]) > EMPTY, EMPTY)


# A rule takes a pool of more than `size + 1` slots, of which the last `frames` are new.
RULES: dict[str, Callable[[Bank, int, int], tuple[View, Bank]]] = {
    "fifo": keep_latest,
    "merge": merge_similar,
    "plain_merge": partial(merge_similar, weighted=False),
    "relevance": merge_similar,  # The only rule that is given the frames' scores.
}
