"""Weighted sums of feature rows, whether the features are dense or sparse."""

from typing import Any, TypeVar, cast

import torch
from torch import Tensor
from torch.nn import functional as F

from propagation.forms import operation
from propagation.graph import Features
from propagation.sparse import Csr, Padded, listed, offsets_of, product

Rows = TypeVar("Rows", bound=Features)


def row_sums(matrix: Features) -> Tensor:
    return matrix.totals.float() if isinstance(matrix, Csr) else matrix.sum(1)


def row_means(matrix: Csr) -> Csr:
    """Each row divided by its sum, so that a product with it is a weighted mean."""
    shares = matrix.per_entry(1 / matrix.totals)
    return matrix.with_values(shares if matrix.values is None else shares.mul_(matrix.values))


def scale_rows(matrix: Rows, factors: Tensor | float) -> Rows:
    """The matrix with row i multiplied by `factors[i]`, or every row by one number."""
    if not isinstance(matrix, Csr):
        return cast(Rows, matrix * (factors[:, None] if isinstance(factors, Tensor) else factors))
    if isinstance(factors, Tensor):
        return cast(Rows, matrix.revalued(lambda values, by_row, _: values * by_row(factors)))
    return cast(Rows, matrix.with_values(matrix.weights * factors))


def mix_rows(weights: Csr, features: Features) -> Features:
    """`weights @ features`. Sparse features give a sparse result, with unsorted rows."""
    return sparse_product(weights, features) if isinstance(features, Csr) else weights @ features


@operation
def sparse_product(weights: Csr, features: Csr) -> Csr:
    """A row lists its columns in the order of their first terms. Dropout's masks depend on that."""
    terms = features[weights.indices]
    cells = terms.per_entry(weights.row_ids()).long() * features.num_cols + terms.indices
    cells, order = cells.sort(stable=True)
    cells, counts = cells.unique_consecutive(return_counts=True)
    summands = (terms.weights * terms.per_entry(weights.weights))[order]
    by_cell = Csr(offsets_of(counts), order.int(), summands, terms.nnz)
    arrival = order[by_cell.indptr[:-1]].argsort()
    indptr = offsets_of((cells // features.num_cols).bincount(minlength=len(weights)))
    columns = (cells % features.num_cols).int()
    return Csr(indptr, columns[arrival], row_sums(by_cell)[arrival], features.num_cols)


def padded_product(weights: Csr, columns: Tensor, features: Tensor) -> Padded:
    """`sparse_product` at a fixed size, for weights whose rows are equally long.

    `features` is dense, and `columns` lists each row's stored columns, as `side_by_side` does.
    A weight of 0 is no entry.
    """
    rows, width, device = len(weights), features.shape[1], weights.device
    terms = torch.where(weights.weights[:, None] != 0, columns[weights.indices], width)
    terms = terms.view(rows, -1).long()
    places = torch.arange(terms.shape[1], device=device).expand_as(terms)
    first = terms.new_full((rows, width + 1), terms.shape[1])
    first.scatter_reduce_(1, terms, places, "amin")
    is_first = (first.gather(1, terms) == places) & (terms < width)
    room = rows * min(terms.shape[1], width)
    # Each entry's term, counted over all rows. The spare entries get one past the last term.
    kept = listed(is_first.flatten(), room)
    indices = F.pad(terms.flatten(), (0, 1), value=width)[kept]
    cells = (kept // terms.shape[1] * width + indices).clamp_(max=rows * width - 1)
    values = (weights @ features).flatten()[cells]
    return Padded(offsets_of(is_first.sum(1)), indices.int(), values, width)


def beside_neighbors(
    x: Tensor, edges: Csr, own: Tensor | None = None, dtype: torch.dtype | None = None
) -> Tensor:
    """A SAGE layer's input: each target's own row beside the weighted sum of its neighbours' rows.

    It is [targets, 2 · width] of `dtype`. The targets are the rows `own` of x, or its first rows.
    """
    dtype = dtype or x.dtype
    if x.requires_grad and own is not None:
        return torch.cat([x.index_select(0, own).to(dtype), (edges @ x).to(dtype)], 1)
    return _Beside.apply(x, edges, own, dtype)


class _Beside(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, edges: Csr, own: Tensor | None, dtype: torch.dtype) -> Tensor:
        ctx.edges, ctx.dtype = edges, x.dtype
        return gather(x.contiguous(), edges, own, dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        return scatter(grad.contiguous(), ctx.edges.T, ctx.dtype), None, None, None


@operation
def gather(x: Tensor, edges: Csr, own: Tensor | None, dtype: torch.dtype) -> Tensor:
    """The forward pass."""
    roots = x[: len(edges)] if own is None else x.index_select(0, own)
    return torch.cat([roots.to(dtype), product(edges, x).to(dtype)], 1)


@operation
def scatter(grad: Tensor, transposed: Csr, dtype: torch.dtype) -> Tensor:
    """The backward pass. It runs over the transposed edges, so that each row has one writer."""
    own, sent = grad.chunk(2, dim=1)
    total = product(transposed, sent)
    total[: len(own)] += own
    return total.to(dtype)
