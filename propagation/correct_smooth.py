"""Correct & Smooth (Huang et al., 2021), from training labels alone."""

from typing import Literal

import torch
from torch import Tensor

from propagation.bounds import Fraction, Natural, NonNegative
from propagation.diffusion import Diffusion
from propagation.graph import Graph

Normalization = Literal["symmetric", "mean"]
ROW_POWER = {"symmetric": 0.5, "mean": 1.0}


def correct(
    graph: Graph,
    probs: Tensor,
    *,
    steps: Natural = 50,
    alpha: Fraction = 1.0,
    scale: NonNegative | Literal["auto"] = 10.0,
    normalization: Normalization = "symmetric",
) -> Tensor:
    """Spread the errors on training nodes over the graph, and add them to `probs`."""
    diffuse = Diffusion(graph.adjacency, ROW_POWER[normalization])
    known = graph.one_hot() - probs[graph.train]
    errors = torch.zeros_like(probs).index_copy_(0, graph.train, known)
    for _ in range(steps):
        errors = diffuse(errors) if alpha == 1 else diffuse(errors).mul_(alpha)
        if scale == "auto":
            errors.index_add_(0, graph.train, known, alpha=1 - alpha).clamp_(-1, 1)
        else:
            errors.index_copy_(0, graph.train, known)
    if scale != "auto":
        return probs + scale * errors
    factors = known.abs().sum(1).mean() / errors.abs().sum(1, keepdim=True)
    return probs + torch.where(factors <= 1000, factors, 1) * errors


def smooth(
    graph: Graph,
    scores: Tensor,
    *,
    steps: Natural = 50,
    alpha: Fraction = 0.8,
    normalization: Normalization = "mean",
) -> Tensor:
    """Put the true labels on training nodes, and spread the scores."""
    diffuse = Diffusion(graph.adjacency, ROW_POWER[normalization])
    start = scores = scores.index_copy(0, graph.train, graph.one_hot())
    for _ in range(steps):
        scores = diffuse(scores).lerp_(start, 1 - alpha).clamp_(0, 1)
    return scores
