"""A video's index: its runs of like frames, each with the glance of its first. Pure functions."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from ..chat.recall.timeline import ALIKE

INDEX_VERSION = 1  # Goes up when the same glances would give another index.
AROUND_MS = 10_000  # A run's surroundings are the runs on screen within this time of its start.
PIECE = 2048  # Runs that are held and stored together.


class Runs(NamedTuple):
    """Consecutive runs of one video. Each field has a row for each."""

    start_ms: Tensor
    end_ms: Tensor
    glances: Tensor  # (runs, width), in float16
    around: Tensor  # (runs, 2): its surroundings, as a range of rows counted from its own
    around_length: Tensor  # The length of the weighted sum of their glances.


def runs_in(chunks: Iterable[Mapping[str, Tensor]], fps: float | None) -> Iterator[Runs]:
    """Yield the runs of one video's glanced chunks, a piece at a time."""
    starts: list[int] = []
    firsts: list[Tensor] = []
    last_ms, gap_ms = None, round(1000 / (fps or 1))
    for chunk in chunks:
        frames = zip(
            chunk["frame_times_ms"][0].tolist(), chunk["frame_features"][0, :, 0], strict=True
        )
        for time_ms, glance in frames:
            # Compared with the run's first, so that slow drift can't hide a change.
            if not firsts or (glance - firsts[-1]).square().sum() > ALIKE:
                if len(firsts) == PIECE:
                    yield _piece(starts, firsts, time_ms)
                    starts, firsts = [], []
                starts.append(time_ms)
                firsts.append(glance.clone())  # A view would keep its whole chunk alive.
            if last_ms is not None:
                gap_ms = time_ms - last_ms
            last_ms = time_ms
    if last_ms is not None:
        yield _piece(starts, firsts, last_ms + gap_ms)


def weights(start_ms: Tensor, end_ms: Tensor) -> Tensor:
    """Return how much each run counts among the surroundings of another: its seconds, capped."""
    return (end_ms - start_ms).clamp(1, AROUND_MS) / 1000


def sums_around(values: Tensor, around: Tensor) -> Tensor:
    """Add up `values`, which has a row for each run, over each run's surroundings."""
    totals = torch.cat([torch.zeros_like(values[:1]), values]).double().cumsum(0)
    first, stop = (torch.arange(len(values)) + offsets for offsets in around.unbind(1))
    return (totals[stop] - totals[first]).float()


def _piece(starts: list[int], firsts: list[Tensor], end_ms: int) -> Runs:
    start, end = torch.tensor(starts), torch.tensor([*starts[1:], end_ms])
    glances = torch.stack(firsts)
    first = torch.searchsorted(end, start - AROUND_MS, right=True)
    stop = torch.searchsorted(start, start + AROUND_MS, right=True)
    around = (torch.stack([first, stop], 1) - torch.arange(len(start))[:, None]).short()
    sums = sums_around(weights(start, end)[:, None] * glances, around)
    return Runs(start, end, glances.half(), around, sums.norm(dim=1))
