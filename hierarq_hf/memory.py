"""Memory banks, and the rules that keep them small. Pure functions: nothing is changed in place.

A frame sees the bank as it was just before that frame, plus itself. To compute a chunk of frames
at once, a rule lists every slot that exists at some time in the chunk and says which of them each
frame sees. Attention then projects each slot once and masks the rest, as a causal transformer does.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

CLOCK_WIDTH = 64
# Neighbours closer than this tie, and the earliest pair merges. Otherwise rounding would choose
# among identical frames, and the result would depend on how the video was chunked.
TIE = 1e-5


class Chunk(NamedTuple):
    """Consecutive frames on their way into a bank."""

    tokens: Tensor  # (batch, frames, tokens, width)
    mask: Tensor  # (batch, frames, tokens), False on padding
    times: Tensor  # (batch, frames), milliseconds


class Bank(NamedTuple):
    """Slots, oldest first. Each token position merges on its own, so each has its own history."""

    tokens: Tensor  # (batch, tokens, slots, width), unprojected, at least float32
    clock: Tensor  # (batch, tokens, slots, CLOCK_WIDTH), the mean encoding of its frames' times
    weight: Tensor  # (batch, tokens, slots), how many frames it holds; 0 for an empty slot
    start: Tensor  # (batch, tokens, slots), the time of its first frame, in milliseconds
    end: Tensor  # (batch, tokens, slots), the time of its last frame


class View(NamedTuple):
    """What the frames of a chunk see: the pool's slots, followed by the means that `mix` makes."""

    pool: Bank  # The bank before the chunk, then one slot for each frame.
    mix: Tensor | None  # (batch, tokens, means, pool), each row summing to 1
    visible: Tensor  # (batch, tokens, frames, pool + means)


def encode_time(times: Tensor) -> Tensor:
    """Return sinusoids, (..., CLOCK_WIDTH), whose periods run from 0.3 seconds to 20 years."""
    periods = 300 * 2 ** torch.arange(CLOCK_WIDTH // 2, device=times.device)
    # The remainder is taken in integers, so a late frame's phase is as exact as an early one's.
    phase = 2 * torch.pi * (times[..., None] % periods) / periods
    return torch.cat([phase.sin(), phase.cos() - 1], -1)  # Periods not yet reached stay near 0.


def remember(bank: Bank | None, chunk: Chunk, rule: str, size: int) -> tuple[View, Bank]:
    """Return what each frame of `chunk` sees, and the bank of at most `size` slots after them."""
    # A half-precision mean of a thousand frames would no longer move when one more joins it.
    dtype = torch.promote_types(chunk.tokens.dtype, torch.float32)
    tokens = chunk.tokens.transpose(1, 2).to(dtype)
    shape = tokens.shape[:3]
    times = chunk.times[:, None].expand(shape)
    clock = encode_time(chunk.times)[:, None].to(dtype).expand(*shape, -1)
    pool = Bank(tokens, clock, chunk.mask.mT.to(dtype).expand(shape), times, times)
    if bank is not None:
        pool = Bank(*map(_join, bank, pool))
    # A bank that is off, or still has room, has nothing to decide.
    update = RULES[rule] if 0 < size < pool.weight.shape[2] else keep_latest
    with torch.autocast(tokens.device.type, enabled=False):
        return update(pool, shape[2], size)


def _join(old: Tensor, new: Tensor) -> Tensor:
    """Concatenate slots. Either side may be one video that a whole batch of prompts shares."""
    batch = max(len(old), len(new))
    return torch.cat([part.expand(batch, *part.shape[1:]) for part in (old, new)], 2)


def keep_latest(pool: Bank, frames: int, size: int) -> tuple[View, Bank]:
    """First in, first out. Entities matter for what they are doing now, so old frames just go."""
    filled = pool.weight > 0
    rank = filled.cumsum(2)
    age = rank[..., -frames:, None] - rank[..., None, :]  # (batch, tokens, frames, pool)
    visible = filled[..., None, :] & (age >= 0) & (age <= size)
    kept = filled.byte().argsort(stable=True)[..., max(filled.shape[2] - size, 0) :]
    bank = Bank(*(x.take_along_dim(kept if x.ndim == 3 else kept[..., None], 2) for x in pool))
    return View(pool, None, visible), bank


def merge_similar(pool: Bank, frames: int, size: int, weighted: bool = True) -> tuple[View, Bank]:
    """Average the two most similar neighbours. The scene stays whole, in less and less detail.

    The scan never touches the wide tokens. It keeps each slot as its shares of the pool (`mix`),
    and reads similarities off the pool's dot products.
    """
    *rows, total = pool.weight.shape
    device, known = pool.weight.device, total - frames
    dots = pool.tokens.detach() @ pool.tokens.detach().mT  # (batch, tokens, pool, pool)
    unmixed = torch.eye(total, dtype=dots.dtype, device=device).expand(*rows, -1, -1)
    numbers = torch.arange(total, device=device).expand(*rows, -1)  # Of slots, in `View.visible`.
    mix, number, weight = unmixed[:, :, :known], numbers[..., :known], pool.weight[..., :known]
    position = torch.arange(size + 1, device=device)
    unseen = torch.zeros(*rows, 2 * total - size, dtype=torch.bool, device=device)
    visible: list[Tensor] = []
    means: list[Tensor] = []
    for frame in range(known, total):
        mix = torch.cat([mix, unmixed[:, :, frame, None]], 2)
        number = torch.cat([number, numbers[..., frame, None]], 2)
        weight = torch.cat([weight, pool.weight[..., frame, None]], 2)
        filled = weight > 0
        visible.append(unseen.scatter(2, number, filled))
        if frame < size:
            continue
        pair = _merge_cost(mix @ dots @ mix.mT, filled).argmin(2, keepdim=True)
        goes_to = position - (position > pair).long()  # (batch, tokens, size + 1)
        joins = goes_to[..., None, :] == position[:size, None]  # (batch, tokens, size, size + 1)
        share = joins * (weight if weighted else filled.to(weight.dtype))[..., None, :]
        mix = torch.nn.functional.normalize(share, p=1, dim=3) @ mix
        weight = (joins * weight[..., None, :]).sum(3)
        number = number.gather(2, position[:size] + (position[:size] > pair))
        number = number.scatter(2, pair, total + len(means))
        means.append(mix.take_along_dim(pair[..., None], 2))
    start = pool.start[..., None, :].where(mix > 0, torch.iinfo(torch.long).max).amin(3)
    end = pool.end[..., None, :].where(mix > 0, 0).amax(3)
    bank = Bank(mix @ pool.tokens, mix @ pool.clock, weight, start.minimum(end), end)
    return View(pool, torch.cat(means, 2), torch.stack(visible, 2)), bank


def _merge_cost(dots: Tensor, filled: Tensor) -> Tensor:
    """Return 1 - cosine for each slot and its next. An empty slot merges first, at no cost."""
    squares = dots.diagonal(0, 2, 3)
    cosine = dots.diagonal(1, 2, 3) * (squares[..., :-1] * squares[..., 1:]).clamp(1e-24).rsqrt()
    return (1 - cosine).clamp(TIE) * (filled[..., :-1] & filled[..., 1:])


# A rule takes a pool of more than `size` slots, of which the last `frames` are new.
RULES: dict[str, Callable[[Bank, int, int], tuple[View, Bank]]] = {
    "fifo": keep_latest,
    "merge": merge_similar,
    "plain_merge": partial(merge_similar, weighted=False),
}
