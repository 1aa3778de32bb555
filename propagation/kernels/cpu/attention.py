"""GAT's softmax over each row's entries, and the gradients of a product's values."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from propagation.attention import SLOPE, Drop, attend
from propagation.forms import Form, stands_in
from propagation.jit import prange, serial, threaded
from propagation.kernels.cpu.sparse import arrays
from propagation.lanes import CACHE_LINE, prefetch, raw, widen
from propagation.sparse import Csr, Padded

LOOKAHEAD, ROWS_PER_TASK = 8, 64


@stands_in(attend, Form.NUMBA)
def _attended(
    edges: Csr, x: Tensor, sent: Tensor, asked: Tensor, drop: Drop | None
) -> Sequence[Tensor]:
    if isinstance(edges, Padded):
        return NotImplemented
    shares = _Attention.apply(sent.contiguous(), asked.contiguous(), edges)
    shares = drop(shares) if drop else shares
    # One product serves all heads. It reads x as a layer stores it, with a node's heads together.
    rows, heads = x.transpose(0, 1).flatten(0, 1), range(len(shares))
    by_head = [
        Csr(edges.indptr, edges.indices * len(x) + head % len(x), None, len(rows)) for head in heads
    ]
    sums = _WeightedSums.apply(shares.flatten(), rows, Csr.stack(by_head))
    return sums.unflatten(0, asked.shape).unbind()


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, sent: Tensor, asked: Tensor, edges: Csr) -> Tensor:
        indptr, indices, weights = arrays(edges)
        shares = torch.empty(len(sent), edges.nnz)
        _scores(indptr, indices, raw(sent), raw(asked), SLOPE, shares.numpy())
        _normalize(indptr, weights, shares.exp_().numpy())  # torch's exp is vectorised.
        ctx.structure = indptr, indices
        ctx.save_for_backward(sent, asked, shares)
        return shares

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        given = map(raw, (*ctx.saved_tensors, grad.contiguous()))
        to_sent, to_asked = _score_gradients(*ctx.structure, *given, SLOPE)
        return torch.from_numpy(to_sent), torch.from_numpy(to_asked), None


class _WeightedSums(torch.autograd.Function):
    """`edges.with_values(values) @ x`, with gradients for the values too."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, x: Tensor, edges: Csr) -> Tensor:
        ctx.edges, x = edges, x.contiguous()
        ctx.save_for_backward(values, x)
        return edges.with_values(values) @ x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor | None, None]:
        (values, x), edges, grad = ctx.saved_tensors, ctx.edges, grad.contiguous()
        to_values, structure = torch.empty(edges.nnz), (edges.indptr.numpy(), edges.indices.numpy())
        _dots(*structure, raw(grad), raw(x), to_values.numpy(), torch.get_num_threads())
        to_x = edges.with_values(values).T @ grad if ctx.needs_input_grad[1] else None
        return to_values, to_x, None


@serial
def _scores(
    indptr: np.ndarray,
    indices: np.ndarray,
    sent: np.ndarray,
    asked: np.ndarray,
    slope: float,
    out: np.ndarray,
) -> None:
    """Each entry's score, less the highest one of its row."""
    columns = indices.view(np.uint32)  # Unsigned indices spare numba its wrap-around check.
    for head in range(len(sent)):
        scores = out[head]
        for row in range(len(indptr) - 1):
            first, end = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
            peak = np.float32(-np.inf)
            for entry in range(first, end):
                score = sent[head, columns[entry]] + asked[head, row]
                scores[entry] = max(score, np.float32(slope) * score)
                peak = max(peak, scores[entry])
            for entry in range(first, end):
                scores[entry] -= peak


@serial
def _normalize(indptr: np.ndarray, weights: np.ndarray, terms: np.ndarray) -> None:
    for head in range(len(terms)):
        shares = terms[head]
        for row in range(len(indptr) - 1):
            first, end = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
            total = np.float32(0)
            for entry in range(first, end):
                total += shares[entry] * weights[entry]
            scale = np.float32(1) / total
            for entry in range(first, end):
                shares[entry] *= weights[entry] * scale


@serial
def _score_gradients(
    indptr: np.ndarray,
    indices: np.ndarray,
    sent: np.ndarray,
    asked: np.ndarray,
    shares: np.ndarray,
    grad: np.ndarray,
    slope: float,
) -> tuple[np.ndarray, np.ndarray]:
    columns, to_sent, to_asked = indices.view(np.uint32), np.zeros_like(sent), np.empty_like(asked)
    for head in range(len(sent)):
        for row in range(len(indptr) - 1):
            first, end = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
            mean = total = np.float32(0)
            for entry in range(first, end):
                mean += shares[head, entry] * grad[head, entry]
            for entry in range(first, end):
                rising = sent[head, columns[entry]] + asked[head, row] > 0
                change = shares[head, entry] * (grad[head, entry] - mean)
                change *= np.float32(1) if rising else np.float32(slope)
                to_sent[head, columns[entry]] += change
                total += change
            to_asked[head, row] = total
    return to_sent, to_asked


@threaded
def _dots(
    indptr: np.ndarray,
    indices: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    out: np.ndarray,
    threads: int,
) -> None:
    """For each entry, left[row] · right[column]."""
    rows, row_bytes = len(left), right.strides[0]
    for thread in prange(threads):
        for start in range(np.int64(thread) * ROWS_PER_TASK, rows, threads * ROWS_PER_TASK):
            for row in range(start, min(start + ROWS_PER_TASK, rows)):
                for entry in range(indptr[row], indptr[row + 1]):
                    ahead = np.int64(indices[min(entry + LOOKAHEAD, len(indices) - 1)])
                    for byte in range(0, row_bytes, CACHE_LINE):
                        prefetch(right, ahead * row_bytes + byte)
                    out[entry] = _dot(left, row, right, indices[entry])


@partial(serial, fastmath={"reassoc", "contract"})  # So that the sum is taken in vectors.
def _dot(left: np.ndarray, row: int, right: np.ndarray, column: int) -> np.float32:
    total = np.float32(0)
    for j in range(left.shape[1]):
        total += widen(left[row, j]) * widen(right[column, j])
    return total
