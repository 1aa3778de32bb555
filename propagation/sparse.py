"""An int32 CSR matrix whose product with a dense one needs no memory per entry."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from propagation.errors import InputError
from propagation.forms import operation

if TYPE_CHECKING:
    import scipy.sparse

MAX_ENTRIES = 2**31 - 1
Spread = Callable[[Tensor], Tensor]
"""Takes a value for each row, or for each column, and gives one for each entry."""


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
        cells = self.row_ids().long() * self.num_cols + self.column_ids()
        dense = torch.zeros(len(self) * self.num_cols, device=self.device)
        return dense.scatter_add_(0, cells, self.weights).view(self.shape)

    def to(self, device: torch.device | str) -> Csr:
        indptr = self.indptr.to(device)
        if indptr is self.indptr:
            return self
        values = None if self.values is None else self.values.to(device)
        return Csr(indptr, self.indices.to(device), values, self.num_cols)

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

    @property
    def totals(self) -> Tensor:
        """The sum of each row. Without values, these are the `degrees`."""
        if self.values is None:
            return self.degrees
        return torch.segment_reduce(self.values, "sum", offsets=self.indptr, unsafe=True)

    @cached_property
    def kept_totals(self) -> Tensor:
        """`totals`, computed once. For a matrix whose values never change, such as a graph's."""
        return self.totals

    def __len__(self) -> int:
        return self.indptr.numel() - 1

    def per_entry(self, per_row: Tensor) -> Tensor:
        """Repeat each row's value for every entry in that row."""
        return repeat_rows(self, per_row)

    def row_ids(self) -> Tensor:
        return self.per_entry(torch.arange(len(self), dtype=torch.int32, device=self.device))

    def column_ids(self) -> Tensor:
        return self.indices

    def per_column(self, values: Tensor) -> Tensor:
        """Each entry's value among those of the columns."""
        return values.index_select(0, self.column_ids())

    def with_values(self, values: Tensor | None) -> Csr:
        return replace(self, values=values)

    def revalued(self, change: Callable[[Tensor, Spread, Spread], Tensor]) -> Csr:
        """With the values `change(values, per_entry, per_column)`."""
        return self.with_values(change(self.weights, self.per_entry, self.per_column))

    def padded(self, rows: int, columns: int, entries: int) -> Padded:
        spare = (0, entries - self.nnz)
        return Padded(
            F.pad(self.indptr, (0, rows - len(self)), value=self.nnz),
            F.pad(self.indices, spare, value=columns),
            F.pad(self.weights, spare),
            columns,
        )

    def take(self, indptr: Tensor, positions: Tensor) -> Csr:
        """The matrix whose rows are made of the entries at `positions`."""
        values = None if self.values is None else self.values.index_select(0, positions)
        return Csr(indptr, self.indices.index_select(0, positions), values, self.num_cols)

    def __getitem__(self, rows: Tensor | slice) -> Csr:
        if isinstance(rows, Tensor):
            return self.take(*row_positions(self, rows))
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
        return transpose(self)

    def __matmul__(self, dense: Tensor) -> Tensor:
        """[rows, cols] @ [cols, width]. Gradients reach `dense` only."""
        if dense.requires_grad and torch.is_grad_enabled():
            return _Product.apply(dense, self)
        return product(self, dense)

    def trimmed(self) -> Csr:
        """The matrix without spare entries, which only `Padded` has."""
        return self


@dataclass(frozen=True, eq=False)
class Padded(Csr):
    """A matrix with room to spare, so that its tensors have one size in every batch.

    The entries past `indptr[-1]`, and those in a column from `num_cols` on, count for nothing, and
    the kernels never read them. It cannot be cut into rows; `trimmed` gives a matrix that can.
    """

    transposed: Padded | None = None
    """If this is absent, the spare entries must lie in column `num_cols`, so that `T` can sort."""

    def row_ids(self) -> Tensor:
        """Here and in `column_ids`, spare entries get the last row or column."""
        return self._row_ids

    @cached_property
    def _row_ids(self) -> Tensor:
        places = torch.arange(self.nnz, dtype=torch.int32, device=self.device)
        return torch.searchsorted(self.indptr[1:-1], places, right=True, out_int32=True)

    def column_ids(self) -> Tensor:
        return self.indices.clamp(0, self.num_cols - 1)

    def per_entry(self, per_row: Tensor) -> Tensor:
        return per_row.index_select(0, self.row_ids())

    def with_values(self, values: Tensor | None) -> Padded:
        return replace(self, values=values, transposed=None)

    def revalued(self, change: Callable[[Tensor, Spread, Spread], Tensor]) -> Padded:
        """A known transpose changes too, which is quicker than sorting it anew."""
        back = self.transposed
        if back is not None:
            back = back.with_values(change(back.weights, back.per_column, back.per_entry))
        values = change(self.weights, self.per_entry, self.per_column)
        return replace(self, values=values, transposed=back)

    @cached_property
    def T(self) -> Padded:
        if self.transposed is not None:
            return self.transposed
        return Padded(*_sorted_by_column(self), len(self))

    def trimmed(self) -> Csr:
        """This reads sizes from the device."""
        whole = Csr(self.indptr, self.indices, self.values, self.num_cols)[:]
        return whole.keep(whole.indices < self.num_cols)


def offsets_of(counts: Tensor) -> Tensor:
    """The indptr of rows with these lengths."""
    return F.pad(counts.cumsum(0, dtype=torch.int32), (1, 0))


def listed(mask: Tensor, room: int) -> Tensor:
    """[room]: where the mask is true, then `len(mask)` as padding. It never waits for a GPU."""
    wanted = torch.arange(1, room + 1, dtype=torch.int32, device=mask.device)
    return torch.searchsorted(mask.cumsum(0, dtype=torch.int32), wanted)


def side_by_side(matrix: Csr) -> tuple[Tensor, Tensor]:
    """The columns and the values as [rows, longest row], padded with `num_cols` and with 0."""
    slots = torch.arange(max(int(matrix.degrees.max()), 1), device=matrix.device)
    used = slots < matrix.degrees[:, None]
    columns = torch.full_like(used, matrix.num_cols, dtype=torch.int32)
    values = torch.zeros_like(used, dtype=torch.float32)
    columns[used], values[used] = matrix.indices, matrix.weights
    return columns, values


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, matrix: Csr) -> Tensor:
        ctx.matrix = matrix
        return matrix @ dense

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return ctx.matrix.T @ grad, None


@operation
def product(matrix: Csr, dense: Tensor) -> Tensor:
    """`matrix @ dense`, with no gradient."""
    matrix = matrix.trimmed()
    if matrix.nnz == 0:
        return dense.new_zeros(len(matrix), dense.shape[1])
    return F.embedding_bag(
        matrix.indices,
        # Without detach, torch takes a slower path that prepares for its own backward.
        dense.detach().contiguous(),
        matrix.indptr,
        mode="sum",
        per_sample_weights=None if matrix.values is None else matrix.values.to(dense.dtype),
        include_last_offset=True,
    )


@operation
def repeat_rows(matrix: Csr, per_row: Tensor) -> Tensor:
    return per_row.repeat_interleave(matrix.degrees, output_size=matrix.nnz)


@operation
def row_positions(matrix: Csr, rows: Tensor) -> tuple[Tensor, Tensor]:
    """The indptr of the chosen rows, and where their entries lie in the matrix."""
    starts = matrix.indptr[rows]
    degrees = matrix.indptr[rows + 1] - starts
    offsets = offsets_of(degrees)
    shifts = (starts - offsets[:-1]).repeat_interleave(degrees)
    return offsets, shifts + torch.arange(len(shifts), dtype=torch.int32, device=matrix.device)


@operation
def transpose(matrix: Csr) -> Csr:
    return Csr(*_sorted_by_column(matrix), len(matrix))


def _sorted_by_column(matrix: Csr) -> tuple[Tensor, Tensor, Tensor | None]:
    """The sort is stable, so a sum over the transposed rows always runs in the same order."""
    columns, order = matrix.indices.sort(stable=True)
    bounds = torch.arange(matrix.num_cols + 1, dtype=torch.int32, device=matrix.device)
    indptr = torch.searchsorted(columns, bounds, out_int32=True)
    rows = torch.searchsorted(matrix.indptr[1:], order.int(), right=True, out_int32=True)
    return indptr, rows, None if matrix.values is None else matrix.values[order]
