"""An int32 CSR matrix whose product with a dense one needs no memory per entry."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from propagation.errors import InputError
from propagation.jit import compiled, serial

if TYPE_CHECKING:
    import scipy.sparse

MAX_ENTRIES = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Csr:
    """Row i holds the columns `indices[indptr[i]:indptr[i + 1]]`. No `values` means all ones."""

    indptr: Tensor
    indices: Tensor
    values: Tensor | None
    num_cols: int

    @classmethod
    def from_scipy(cls, matrix: Any, *, values: bool = True) -> Csr:
        """Share the memory of a SciPy matrix where its types allow."""
        matrix = matrix.tocsr()
        if max(matrix.nnz, *matrix.shape) > MAX_ENTRIES:
            raise InputError(f"A sparse matrix may have {MAX_ENTRIES:,} rows, columns or entries.")
        return cls(
            torch.from_numpy(matrix.indptr.astype(np.int32, copy=False)),
            torch.from_numpy(matrix.indices.astype(np.int32, copy=False)),
            torch.from_numpy(matrix.data.astype(np.float32, copy=False)) if values else None,
            matrix.shape[1],
        )

    @classmethod
    def stack(cls, matrices: Sequence[Csr]) -> Csr:
        """The rows of all the matrices, one below the other."""
        return cls(
            offsets_of(torch.cat([matrix.degrees for matrix in matrices])),
            torch.cat([matrix.indices for matrix in matrices]),
            torch.cat([matrix.weights for matrix in matrices]),
            max(matrix.num_cols for matrix in matrices),
        )

    def to_scipy(self) -> scipy.sparse.csr_array:
        import scipy.sparse

        parts = (self.weights, self.indices, self.indptr)
        return scipy.sparse.csr_array(tuple(p.cpu().numpy() for p in parts), shape=self.shape)

    def to_dense(self) -> Tensor:
        dense = torch.zeros(self.shape, device=self.device)
        where = (self.row_ids().long(), self.indices.long())
        return dense.index_put_(where, self.weights, accumulate=True)

    def to(self, device: torch.device | str, non_blocking: bool = False) -> Csr:
        indptr = self.indptr.to(device, non_blocking=non_blocking)
        if indptr is self.indptr:
            return self
        values = None if self.values is None else self.values.to(device, non_blocking=non_blocking)
        indices = self.indices.to(device, non_blocking=non_blocking)
        return Csr(indptr, indices, values, self.num_cols)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.num_cols

    @property
    def nnz(self) -> int:
        return self.indices.numel()

    @property
    def nbytes(self) -> int:
        return self.indptr.nbytes + self.indices.nbytes * (1 if self.values is None else 2)

    @property
    def device(self) -> torch.device:
        return self.indptr.device

    @property
    def weights(self) -> Tensor:
        """The values, with implicit ones written out."""
        return torch.ones(self.nnz, device=self.device) if self.values is None else self.values

    @property
    def degrees(self) -> Tensor:
        return self.indptr.diff()

    def __len__(self) -> int:
        return self.indptr.numel() - 1

    def per_entry(self, per_row: Tensor) -> Tensor:
        """Repeat each row's value for every entry in that row."""
        if compiled(per_row) and not per_row.requires_grad:
            return torch.from_numpy(_repeat(per_row.contiguous().numpy(), self.indptr.numpy()))
        return per_row.repeat_interleave(self.degrees, output_size=self.nnz)

    def row_ids(self) -> Tensor:
        return self.per_entry(torch.arange(len(self), dtype=torch.int32, device=self.device))

    def with_values(self, values: Tensor | None) -> Csr:
        return replace(self, values=values)

    def positions(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The indptr of the chosen rows, and where their entries lie in this matrix."""
        if compiled(rows):
            indptr, found = _positions(self.indptr.numpy(), rows.long().contiguous().numpy())
            return torch.from_numpy(indptr), torch.from_numpy(found)
        starts = self.indptr[rows]
        degrees = self.indptr[rows + 1] - starts
        offsets = offsets_of(degrees)
        shifts = (starts - offsets[:-1]).repeat_interleave(degrees)
        return offsets, shifts + torch.arange(len(shifts), dtype=torch.int32, device=self.device)

    def take(self, indptr: Tensor, positions: Tensor) -> Csr:
        """The matrix whose rows are made of the entries at `positions`."""
        values = None if self.values is None else self.values.index_select(0, positions)
        return Csr(indptr, self.indices.index_select(0, positions), values, self.num_cols)

    def __getitem__(self, rows: Tensor | slice) -> Csr:
        if isinstance(rows, Tensor):
            return self.take(*self.positions(rows))
        start, stop, _ = rows.indices(len(self))
        first, last = self.indptr[[start, stop]].tolist()
        values = None if self.values is None else self.values[first:last]
        indptr = self.indptr[start : stop + 1] - first
        return Csr(indptr, self.indices[first:last], values, self.num_cols)

    def keep(self, entries: Tensor) -> Csr:
        """The same rows with only the entries that the boolean mask marks."""
        values = None if self.values is None else self.values[entries]
        return Csr(offsets_of(entries)[self.indptr], self.indices[entries], values, self.num_cols)

    @cached_property
    def T(self) -> Csr:
        if compiled(self.indptr):
            parts = (self.indptr, self.indices, self.weights.float())
            indptr, indices, values = map(
                torch.from_numpy, _transpose(*(p.numpy() for p in parts), self.num_cols)
            )
        else:
            columns, order = self.indices.sort(stable=True)
            bounds = torch.arange(self.num_cols + 1, dtype=torch.int32, device=self.device)
            indptr = torch.searchsorted(columns, bounds, out_int32=True)
            indices, values = self.row_ids()[order], self.weights[order]
        return Csr(indptr, indices, None if self.values is None else values, len(self))

    def __matmul__(self, dense: Tensor) -> Tensor:
        """[rows, cols] @ [cols, width]. Gradients reach `dense` only."""
        if dense.requires_grad and torch.is_grad_enabled():
            return _Product.apply(dense, self)
        return self._bags(dense, "sum")

    def mean(self, dense: Tensor) -> Tensor:
        """Each row's mean of the rows of `dense` that it lists, or 0. Ignores the values."""
        return self.with_values(None)._bags(dense, "mean")

    def _bags(self, dense: Tensor, mode: str) -> Tensor:
        if self.nnz == 0:
            return dense.new_zeros(len(self), dense.shape[1])
        return F.embedding_bag(
            self.indices,
            # Without detach, torch takes a slower path that prepares for its own backward.
            dense.detach().contiguous(),
            self.indptr,
            mode=mode,
            per_sample_weights=None if self.values is None else self.values.to(dense.dtype),
            include_last_offset=True,
        )


def offsets_of(counts: Tensor) -> Tensor:
    """The indptr of rows with these lengths."""
    return F.pad(counts.cumsum(0, dtype=torch.int32), (1, 0))


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, matrix: Csr) -> Tensor:
        ctx.matrix = matrix
        return matrix @ dense

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return ctx.matrix.T @ grad, None


@serial
def _repeat(per_row: np.ndarray, indptr: np.ndarray) -> np.ndarray:
    out = np.empty(indptr[-1], per_row.dtype)
    for row in range(len(per_row)):
        out[indptr[row] : indptr[row + 1]] = per_row[row]
    return out


@serial
def _positions(indptr: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    offsets = np.zeros(len(rows) + 1, np.int32)
    for i, row in enumerate(rows):
        if not 0 <= row < len(indptr) - 1:
            raise IndexError("row out of range")
        offsets[i + 1] = offsets[i] + indptr[row + 1] - indptr[row]
    found = np.empty(offsets[-1], np.int32)
    for i, row in enumerate(rows):
        for j in range(offsets[i + 1] - offsets[i]):
            found[offsets[i] + j] = indptr[row] + j
    return offsets, found


@serial
def _transpose(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, num_cols: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # Unsigned indices spare numba its wrap-around check.
    offsets, columns = np.zeros(num_cols + 2, np.uint32), indices.view(np.uint32)
    counts, free = offsets[2:], offsets[1:]
    for col in columns:
        counts[col] += 1
    for col in range(num_cols):
        counts[col] += free[col]
    rows, moved = np.empty_like(indices), np.empty_like(values)
    for row in range(len(indptr) - 1):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            slot = free[columns[entry]]
            free[columns[entry]] = slot + 1
            rows[slot], moved[slot] = row, values[entry]
    return offsets[:-1].view(np.int32), rows, moved
