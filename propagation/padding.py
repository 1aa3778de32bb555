"""Padding an ordinary batch, so that a few sizes serve all batches, as a CUDA graph needs.

The real rows come first, so dropout gives them the masks that they have without padding. Spare
rows hold zeros, and no real row reads them.
"""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional as F

from propagation.graph import Features
from propagation.sparse import Csr

Room = Callable[[str, int], int]
"""`room(name, size)` is the capacity for one of a batch's sizes. It is larger than that size."""


def padded_rows(x: Features, rows: int, room: Room, name: str = "features") -> Features:
    if isinstance(x, Csr):
        return x.padded(rows, x.num_cols, room(name, x.nnz))
    return padded_tensor(x, rows)


def padded_tensor(x: Tensor, rows: int) -> Tensor:
    return F.pad(x, (0, 0) * (x.ndim - 1) + (0, rows - len(x)))
