"""ALS's three sums over the classes. With hundreds of classes they cost as much as the network."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from propagation.forms import Form, operation, stands_in
from propagation.jit import prange, threaded
from propagation.lanes import empty, raw

# On fewer values, torch's operations are as quick.
LEAST_VALUES = 2**17


@operation
def refined_sums(
    log_probs: Tensor, scores: Tensor, labels: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """With soft = softmax(scores): log_probs at the label, Σ soft · log_probs, Σ soft · log soft.

    `log_probs` is [..., nodes, classes], and `scores` [nodes, classes].
    """
    log_soft = scores.log_softmax(-1)
    soft = log_soft.exp()
    negentropy = (soft * log_soft).sum(-1)
    hard = log_probs.gather(-1, labels.expand(log_probs.shape[:-1])[..., None])[..., 0]
    return hard, (soft * log_probs).sum(-1), negentropy


@stands_in(refined_sums, Form.NUMBA)
def _fused(log_probs: Tensor, scores: Tensor, labels: Tensor) -> Any:
    suits = scores.ndim == 2 and log_probs.numel() == scores.numel() >= LEAST_VALUES
    if not (suits and log_probs.dtype == scores.dtype == torch.float32):
        return NotImplemented
    sums = _Fused.apply(log_probs.reshape(scores.shape).contiguous(), scores.contiguous(), labels)
    return *sums[:2].view(2, *log_probs.shape[:-1]), sums[2]


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, log_probs: Tensor, scores: Tensor, labels: Tensor) -> Tensor:
        soft, sums = scores.softmax(-1), torch.empty(4, len(scores))
        _sums(*map(raw, (log_probs, scores, soft, labels, sums)))
        ctx.save_for_backward(log_probs, scores, soft, labels, sums)
        return sums[:3].clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        to_log_probs, to_scores = (empty(*ctx.saved_tensors[0].shape) for _ in range(2))
        _gradients(*map(raw, (*ctx.saved_tensors, grad.contiguous(), to_log_probs, to_scores)))
        return to_log_probs, to_scores, None


@partial(threaded, fastmath={"reassoc", "contract"})  # So that the sums are taken in vectors.
def _sums(
    log_probs: np.ndarray, scores: np.ndarray, soft: np.ndarray, labels: np.ndarray, out: np.ndarray
) -> None:
    """A fourth row of `out` gets Σ soft · scores."""
    for node in prange(len(scores)):
        cross = mean = np.float32(0)
        for c in range(scores.shape[1]):
            cross += soft[node, c] * log_probs[node, c]
            mean += soft[node, c] * scores[node, c]
        # Any class gives the softmax's log-total, unless its share has rounded to 0.
        known = labels[node] if soft[node, labels[node]] > 1e-20 else soft[node].argmax()
        out[0, node], out[1, node], out[3, node] = log_probs[node, labels[node]], cross, mean
        out[2, node] = mean - scores[node, known] + np.log(soft[node, known])


@threaded
def _gradients(
    log_probs: np.ndarray,
    scores: np.ndarray,
    soft: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
    grad: np.ndarray,
    to_log_probs: np.ndarray,
    to_scores: np.ndarray,
) -> None:
    for node in prange(len(scores)):
        by_cross, by_entropy, cross, mean = (
            grad[1, node],
            grad[2, node],
            sums[1, node],
            sums[3, node],
        )
        for c in range(scores.shape[1]):
            to_log_probs[node, c] = by_cross * soft[node, c]
            slope = by_cross * (log_probs[node, c] - cross) + by_entropy * (scores[node, c] - mean)
            to_scores[node, c] = slope * soft[node, c]
        to_log_probs[node, labels[node]] += grad[0, node]
