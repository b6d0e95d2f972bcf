"""The runs of all of an archive's videos, as one table whose glances stay on disk."""

from collections.abc import Iterable

import torch
from torch import Tensor

from ..shared.answers import check_numbers
from ..video.reading import Clip
from .mapped_rows import MappedRows
from .runs import Runs, sums_around, weights


class RunTable:
    """A row for each run. Clip `i` has those from `bounds[i]` up to `bounds[i + 1]`."""

    def __init__(self, indexed: Iterable[tuple[Clip, list[Runs]]], width: int) -> None:
        self.clips: list[Clip] = []
        self.bounds, self.glances = [0], MappedRows(width)
        no_times = torch.zeros(0, dtype=torch.long)
        small = [(no_times, no_times, torch.zeros(0, 2, dtype=torch.short), torch.zeros(0))]
        are_blank = [torch.zeros(0, dtype=torch.bool)]
        for clip, pieces in indexed:
            for piece in pieces:
                self.glances.append(piece.glances)
                are_blank.append(~piece.glances.any(1))
                # Copies, or each would keep alive the memory that the whole piece was read into.
                start, end, _, around, length = piece
                small.append((start.clone(), end.clone(), around.clone(), length.clone()))
            self.clips.append(clip)
            self.bounds.append(self.glances.count)
        columns = map(torch.cat, zip(*small, strict=True))
        self.start_ms, self.end_ms, self._around, self._around_length = columns
        self.are_blank = torch.cat(are_blank)
        self._weights = weights(self.start_ms, self.end_ms)

    def products(self, unit_vector: Tensor) -> Tensor:
        """Return the cosine between each run's glance and a query."""
        cosines = self.glances.times(unit_vector)
        check_numbers(cosines)
        return cosines

    def around(self, cosines: Tensor) -> Tensor:
        """From `products`, return the query's cosine with the mean of each run's surroundings."""
        # The length is 0 where all is blank.
        return sums_around(self._weights * cosines, self._around) / self._around_length.clamp(1e-6)
