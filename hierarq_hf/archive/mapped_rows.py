"""A matrix that may be larger than memory, in a file that has no name and so is never left over."""

import tempfile
import weakref

import numpy as np
import torch
from torch import Tensor

BLOCK_BYTES = 2**27  # No more of the file is mapped at a time.


class MappedRows:
    """Rows of float16. Append them all, and then multiply from any number of threads."""

    def __init__(self, width: int) -> None:
        self.width, self.count = width, 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: Tensor) -> None:
        self._file.seek(0, 2)
        self._file.write(rows.half().contiguous().numpy().data)
        self._file.flush()
        self.count += len(rows)

    def part(self, first: int, stop: int) -> Tensor:
        """Return some rows, (stop - first, width). They stay mapped while they are held."""
        # "c": PyTorch wants an array that it may write to, and this one's writes reach no file.
        shape, offset = (stop - first, self.width), 2 * self.width * first
        return torch.from_numpy(np.memmap(self._file, np.float16, "c", offset, shape))

    def times(self, vector: Tensor) -> Tensor:
        """Return each row's dot product with `vector`, (count,), in float32."""
        products, size = torch.empty(self.count), BLOCK_BYTES // (2 * self.width)
        for first in range(0, self.count, size):
            stop = min(first + size, self.count)
            products[first:stop] = self.part(first, stop) @ vector.half()
        return products
