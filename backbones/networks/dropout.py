"""Dropout, alone or fused with ReLU. torch's CPU dropout would take half of a training step.

Masks follow torch's generator, so seeding it fixes them, whatever the number of threads.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from propagation.graph import Features
from propagation.jit import compiled, prange, serial, threaded
from propagation.lanes import narrow, raw, widen
from propagation.random import below_one
from propagation.sparse import Csr


def relu_dropout(x: Tensor, rate: float, training: bool, *, own_grad: bool = False) -> Tensor:
    """dropout(relu(x)) for a fresh [rows, width] tensor, which it overwrites.

    `own_grad` lets it overwrite the gradient too. That is safe when the result enters products
    only: a sum would hand the same gradient to both of its terms.
    """
    if not training or rate == 0:
        return x.relu_()
    if not compiled(x) or not x.is_contiguous():
        return F.dropout(x.relu(), rate)
    return _ReluDropout.apply(x, rate, own_grad)


def dropout(x: Features, rate: float, training: bool) -> Features:
    """Dropout on [rows, width] features. Sparse ones stay sparse."""
    if not training or rate == 0:
        return x
    if isinstance(x, Csr):
        if not compiled(x.indptr):  # On a GPU, fewer entries do not repay the synchronisation.
            return x.with_values(F.dropout(x.weights, rate))
        parts = (part.numpy() for part in (x.indptr, x.indices, x.weights))
        indptr, indices, values = map(torch.from_numpy, _survivors(*parts, rate, _fresh_key()))
        return Csr(indptr, indices, values, x.num_cols)
    return _Dropout.apply(x, rate, _fresh_key()) if compiled(x) else F.dropout(x, rate)


def _fresh_key() -> int:
    return int(torch.randint(2**62, ()))


class _ReluDropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float, own_grad: bool) -> Tensor:
        _drop(raw(x), rate, _fresh_key(), 0.0)
        ctx.rate, ctx.own_grad = rate, own_grad
        ctx.mark_dirty(x)
        ctx.save_for_backward(x)  # Positive exactly where a gradient passes: no mask is kept.
        return x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        (output,) = ctx.saved_tensors
        if not (ctx.own_grad and grad.is_contiguous()):
            grad = grad.clone(memory_format=torch.contiguous_format)
        _gate(raw(grad), raw(output), 1 / (1 - ctx.rate))
        return grad, None, None


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float, key: int) -> Tensor:
        ctx.rate, ctx.key = rate, key
        out = x.clone(memory_format=torch.contiguous_format)
        _drop(raw(out), rate, key, -np.inf)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return _Dropout.apply(grad, ctx.rate, ctx.key), None, None


@serial
def _bits(start: np.uint32, place: int) -> np.uint32:
    """MurmurHash3's 32-bit finaliser. The casts keep it in 32-bit vector lanes."""
    bits = np.uint32(start + np.uint32(place) * np.uint32(0x9E3779B9))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    return np.uint32(np.uint32(bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))


@serial
def _survivors(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, rate: float, key: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    threshold, scale = np.uint32(rate * 2**32), np.float32(1 / (1 - rate))
    start, end = np.uint32(below_one(key, 0, 2**31 - 1)), np.uint64(0)
    offsets, columns, kept = np.zeros_like(indptr), np.empty_like(indices), np.empty_like(values)
    for row in range(len(indptr) - 1):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            columns[end], kept[end] = indices[entry], values[entry] * scale
            end += np.uint64(_bits(start, entry) >= threshold)
        offsets[row + 1] = end
    return offsets, columns[:end], kept[:end]


@threaded
def _drop(x: np.ndarray, rate: float, key: int, floor: float) -> None:
    threshold, scale, least = np.uint32(rate * 2**32), np.float32(1 / (1 - rate)), np.float32(floor)
    for row in prange(len(x)):
        start = np.uint32(below_one(key, np.int64(row), 2**31 - 1))
        values = x[row]
        for j in range(len(values)):
            value = widen(values[j])
            dropped = (_bits(start, j) < threshold) | (value < least)
            values[j] = narrow(np.float32(0) if dropped else value * scale, x)


@threaded
def _gate(grad: np.ndarray, output: np.ndarray, scale: float) -> None:
    factor = np.float32(scale)
    for row in prange(len(grad)):
        for j in range(grad.shape[1]):
            value = widen(grad[row, j]) * factor
            grad[row, j] = narrow(value if output[row, j] > 0 else np.float32(0), grad)
