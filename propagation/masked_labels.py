"""Training labels as input, with those of the scored nodes hidden (Shi et al., 2021, UniMP).

A node's input gains its own label, if shown, and the mean over its neighbours `steps` times over:
Y, D⁻¹AY, (D⁻¹A)²Y, ... On a graph with relations, each step takes one mean for each of them.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import torch
from torch import Tensor

from propagation.diffusion import Diffusion
from propagation.graph import Features, Graph, Masking, join_columns
from propagation.random import key_of, permutation

MOST_PATHS = 8


@dataclass(frozen=True, eq=False)
class Masked:
    """One epoch's input. `columns` are the last ones of `features`. `hidden` is a mask of nodes."""

    epoch: int
    unjoined: Features
    columns: Tensor
    hidden: Tensor

    @cached_property
    def features(self) -> Features:
        return join_columns(self.unjoined, self.columns)


def with_labels(graph: Graph, share: float, steps: int) -> Graph:
    """The graph with every training label in its features, as inference sees it."""
    features = join_columns(graph.features, _columns(graph, graph.train, graph.one_hot(), steps))
    return replace(graph, features=features, masking=Masking(graph, share, steps))


def mask_labels(masking: Masking, seed: int, epoch: int) -> Masked:
    """Shows a new random share of the labels. As in dropout, they are scaled by 1 / share."""
    graph = masking.source
    order = permutation(len(graph.train), key_of(seed, "shown labels", epoch)).to(graph.device)
    shown, scored = order.tensor_split([masking.num_shown])
    labels = graph.one_hot()[shown] / masking.share
    hidden = torch.zeros(graph.num_nodes, dtype=torch.bool, device=graph.device)
    hidden[graph.train[scored]] = True
    columns = _columns(graph, graph.train[shown], labels, masking.steps)
    return Masked(epoch, graph.features, columns, hidden)


def _columns(graph: Graph, nodes: Tensor, labels: Tensor, steps: int) -> Tensor:
    own = labels.new_zeros(graph.num_nodes, labels.shape[1]).index_copy_(0, nodes, labels)
    means, found = [Diffusion(matrix, 1) for matrix in graph.by_relation()], [own]
    for earlier, later in pairwise(num_paths(graph, steps)):
        step = means if later > earlier else [Diffusion(graph.adjacency, 1)]
        found += [mean(x) for x in found[-earlier:] for mean in step]
    return torch.cat(found, 1)


def num_paths(graph: Graph, steps: int) -> list[int]:
    """How many means each step gives, from step 0 on. Where they would be too many, a step after
    the first does not tell the relations apart."""
    relations, counts = 1 if graph.relations is None else graph.relations.num_cols, [1]
    for _ in range(steps):
        branched = counts[-1] * relations
        counts.append(branched if branched <= max(MOST_PATHS, relations) else counts[-1])
    return counts
