"""A SAGE layer's input: each target's own row beside the weighted sum of its neighbours' rows."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from propagation.jit import compiled, prange, serial, threaded
from propagation.lanes import empty, narrow, prefetch, raw, widen
from propagation.sparse import Csr

LOOKAHEAD = 8
ROWS_PER_TASK = 64


def beside_neighbors(
    x: Tensor, edges: Csr, own: Tensor | None = None, dtype: torch.dtype | None = None
) -> Tensor:
    """[targets, 2 · width] of `dtype`. The targets are the rows `own` of x, or its first rows."""
    dtype = dtype or x.dtype
    if compiled(x) and not (x.requires_grad and own is not None):
        return _Beside.apply(x, edges, own, dtype)
    roots = x[: len(edges)] if own is None else x.index_select(0, own)
    return torch.cat([roots.to(dtype), (edges @ x).to(dtype)], 1)


class _Beside(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, edges: Csr, own: Tensor | None, dtype: torch.dtype) -> Tensor:
        ctx.edges, ctx.dtype = edges, x.dtype
        own = torch.arange(len(edges)) if own is None else own.contiguous()
        out = empty(len(edges), 2 * x.shape[1], dtype)
        _gather(*_parts(edges), own.numpy(), raw(x.contiguous()), raw(out), torch.get_num_threads())
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        out = empty(ctx.edges.num_cols, grad.shape[1] // 2, ctx.dtype)
        _scatter(*_parts(ctx.edges.T), raw(grad.contiguous()), raw(out), torch.get_num_threads())
        return out, None, None, None


def _parts(edges: Csr) -> tuple[np.ndarray, ...]:
    return edges.indptr.numpy(), edges.indices.numpy(), edges.weights.numpy()


@serial
def _term(indices: np.ndarray, weights: np.ndarray, entry: int, end: int) -> tuple[Any, Any]:
    """An entry's column and weight. One past the row's `end` weighs nothing."""
    return indices[min(entry, end)], weights[entry] if entry <= end else np.float32(0)


@threaded
def _gather(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    own: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
    threads: int,
) -> None:
    width, row_bytes, last = x.shape[1], x.strides[0], len(indices) - 1
    for thread in prange(threads):
        total = np.empty(width, np.float32)
        # Threads take turns along the rows, since the long rows of a block come first.
        for start in range(np.int64(thread) * ROWS_PER_TASK, len(own), threads * ROWS_PER_TASK):
            for row in range(start, min(start + ROWS_PER_TASK, len(own))):
                for byte in range(0, row_bytes, 64):
                    prefetch(x, own[row] * row_bytes + byte)
                for j in range(width):
                    total[j] = 0
                # Four neighbours at a time, which saves three passes over `total`.
                end = indptr[row + 1] - 1
                for entry in range(indptr[row], end + 1, 4):
                    for later in range(entry + LOOKAHEAD, min(entry + 4, end + 1) + LOOKAHEAD):
                        ahead = indices[min(later, last)] * row_bytes
                        for byte in range(0, row_bytes, 64):
                            prefetch(x, ahead + byte)
                    a, wa = _term(indices, weights, entry, end)
                    b, wb = _term(indices, weights, entry + 1, end)
                    c, wc = _term(indices, weights, entry + 2, end)
                    d, wd = _term(indices, weights, entry + 3, end)
                    for j in range(width):
                        first = wa * widen(x[a, j]) + wb * widen(x[b, j])
                        total[j] += first + (wc * widen(x[c, j]) + wd * widen(x[d, j]))
                source, right = own[row], out[row, width:]
                for j in range(width):
                    out[row, j] = narrow(widen(x[source, j]), out)
                for j in range(width):
                    right[j] = narrow(total[j], out)


@threaded
def _scatter(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    grad: np.ndarray,
    out: np.ndarray,
    threads: int,
) -> None:
    """The backward pass, over the transposed edges so that each row has one writer."""
    width, row_bytes, last = out.shape[1], grad.strides[0], len(indices) - 1
    for thread in prange(threads):
        total = np.empty(width, np.float32)
        for start in range(np.int64(thread) * ROWS_PER_TASK, len(out), threads * ROWS_PER_TASK):
            for row in range(start, min(start + ROWS_PER_TASK, len(out))):
                if row < len(grad):
                    for j in range(width):
                        total[j] = widen(grad[row, j])
                else:
                    for j in range(width):
                        total[j] = 0
                for entry in range(indptr[row], indptr[row + 1]):
                    ahead = indices[min(entry + LOOKAHEAD, last)] * row_bytes
                    for byte in range(row_bytes // 2, row_bytes, 64):
                        prefetch(grad, ahead + byte)
                    right, weight = grad[indices[entry], width:], weights[entry]
                    for j in range(width):
                        total[j] += weight * widen(right[j])
                for j in range(width):
                    out[row, j] = narrow(total[j], out)
