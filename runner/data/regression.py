"""A ridge regression that stands in for a network, so that inputs can be compared in a moment.

It reads a node's inputs, and their means over one and two hops. It is fitted on training nodes and
scored on validation nodes. No test label is read.
"""

from collections.abc import Callable, Mapping
from functools import cache
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from propagation.graph import Features, dense
from propagation.products import row_means
from propagation.sampling.blocks import relabel
from propagation.spectral import spectral_embedding
from runner.data import inputs
from runner.data.dataset import Dataset
from runner.data.edge_list import EdgeList
from runner.data.raw import BINS, CODES, COLUMNS, DIRECTED, KINDS, MEANS, PROFILE, STRUCTURE, spread

FITTED_NODES, SCORED_NODES, CLASSES = 6000, 4000, 64
# Too few validation nodes are joined by training nodes, each scored by a fit that leaves it out.
FEWEST_SCORED = 1000
# A wider group is cut to its leading components, and all groups together to the second width.
GROUP_WIDTH, TOTAL_WIDTH = 64, 768
# The embedding is a rough one, and on a large graph also a narrow one.
EMBEDDING_ROUNDS, EMBEDDING_WORK = 3, 80_000_000
PENALTIES, SHARPNESS = 10.0 ** torch.arange(-1.0, 4.0), torch.tensor([0.5, 1, 1.5, 2.5])

Hops = Callable[[bool, str | None], list[Tensor]]


class View:
    """Some `nodes`, with the `edges` that they may see. `far` lists all that two hops reach."""

    def __init__(self, edges: EdgeList, nodes: Tensor) -> None:
        self.edges, self.nodes = edges, nodes
        self.near, self.first = relabel(nodes, row_means(edges.adjacency[nodes]))
        self.far, self.second = relabel(self.near, row_means(edges.adjacency[self.near]))
        self.relations = cache(edges.relations)

    def hops(self, x: Tensor) -> Hops:
        """From the rows of `far`, a function that gives the regression's inputs for relations."""
        near, two_hops = x[: len(self.near)].clone(), self.first @ (self.second @ x)

        def blocks(directed: bool, kinds: str | None) -> list[Tensor]:
            rows = (row_means(matrix[self.nodes]) for matrix in self.relations(directed, kinds))
            means = [relabel(self.near, edges)[1] @ near for edges in rows]
            return [near[: len(self.nodes)], *means, two_hops]

        return blocks


class Trial:
    """A sample of the training nodes, then one of the validation nodes, and their losses.

    `labelled` is `read` with the labels that the protocol leaves.
    """

    def __init__(
        self, read: Dataset, labelled: Dataset, edges: EdgeList, numbers: Mapping[str, int]
    ) -> None:
        graph, self.features, self.numbers = labelled.graph, read.graph.features, numbers
        train, valid = (
            torch.from_numpy(spread(read.in_file_order(nodes).numpy(), size))
            for nodes, size in ((graph.train, FITTED_NODES), (graph.valid, SCORED_NODES))
        )
        self.train, nodes = train, torch.cat([train, valid])
        parts: list[tuple[Tensor | None, Tensor]] = [(None, nodes)]
        if read.inductive:
            parts = [(read.graph.train, train), (torch.cat([read.graph.train, graph.valid]), valid)]
        self.views = [View(edges.among(visible), scored) for visible, scored in parts]
        labels = labelled.labels[nodes]
        sizes = labels.sum(0) if labels.ndim == 2 else labels.bincount()
        classes = sizes.argsort(descending=True, stable=True)[:CLASSES]
        members = labels[:, classes] if labels.ndim == 2 else labels[:, None] == classes
        self.targets = members.float()
        self.hops = cache(self._hops)

    def losses(self, chosen: frozenset[str], own_rows: bool = False) -> Tensor:
        """With `own_rows`, the regression reads nothing of the neighbours."""
        directed, kinds = inputs.relations_in(chosen)
        blocks = [torch.zeros(len(self.targets), 1)]
        for name in sorted(chosen):
            of_columns = name == BINS or name.startswith(CODES)
            if name == DIRECTED or name.startswith(KINDS) or (of_columns and COLUMNS not in chosen):
                continue
            relations = (directed, kinds) if name == PROFILE or name.startswith(MEANS) else ()
            by_view = [hops(directed, kinds) for hops in self.hops(name, *relations)]
            for parts in islice(zip(*by_view, strict=True), 1 if own_rows else None):
                block = torch.cat(parts)
                block -= block[: len(self.train)].mean(0)
                variance = block[: len(self.train)].square().sum(1).mean()
                blocks.append(block / (variance + 1e-6).sqrt())  # All blocks count alike.
        return _ridge_losses(torch.cat(blocks, 1), self.targets, len(self.train))

    def _hops(self, name: str, directed: bool = False, kinds: str | None = None) -> list[Hops]:
        """For each view, what a group gives the regression."""
        rows = [self._group(view, name, directed, kinds) for view in self.views]
        if name == PROFILE or name.startswith(MEANS):
            mean, deviation = inputs.moments_of(dense(rows[0])[: len(self.train)])
            rows = [((dense(x) - mean) / deviation).nan_to_num_(0) for x in rows]
        if rows[0].shape[1] > GROUP_WIDTH:
            basis = _leading(rows[0][: len(self.train)], GROUP_WIDTH)
            rows = [x @ basis for x in rows]
        return [view.hops(dense(x)) for view, x in zip(self.views, rows, strict=True)]

    def _group(self, view: View, name: str, directed: bool, kinds: str | None) -> Features:
        """A group's inputs for the nodes `view.far`."""
        adjacency = view.edges.adjacency
        if name == PROFILE:
            return inputs.degrees(adjacency, view.relations(directed, kinds))[view.far]
        if name.startswith(MEANS):
            return view.edges.means(name.removeprefix(MEANS), directed)[view.far]
        if name == STRUCTURE:
            affordable = max(EMBEDDING_WORK // max(adjacency.nnz, 1), 8)
            width = min(inputs.structure_width(len(adjacency)), affordable)
            embedding = spectral_embedding(adjacency, width, rounds=EMBEDDING_ROUNDS, spare=0)
            return embedding[view.far] * len(adjacency) ** 0.5
        features = self.features[view.far]
        if name == COLUMNS:
            return features
        plan = inputs.plan_for([name], self.numbers, self.features[self.train])
        return next(iter(inputs.recoded(features, plan)), torch.zeros(len(features), 1))


def _leading(rows: Features, width: int) -> Tensor:
    """[columns, width]: about the directions in which the rows are largest."""
    basis = _noise(rows.shape[1], width)
    for _ in range(3):
        basis = torch.linalg.qr(rows.T @ (rows @ basis)).Q.contiguous()
    return basis


def _noise(rows: int, columns: int) -> Tensor:
    return torch.randn(rows, columns, generator=torch.Generator().manual_seed(0)) / columns**0.5


def _ridge_losses(x: Tensor, y: Tensor, fitted: int) -> Tensor:
    """Each scored node's squared error, under the best penalty and sharpening of the predictions.

    The first `fitted` rows of x are centred, and the regression is fitted on them.
    """
    if x.shape[1] > TOTAL_WIDTH:
        x = x @ _noise(x.shape[1], TOTAL_WIDTH)
    if x.shape[1] > fitted:  # The solution lies in the span of the fitted rows.
        x = x @ torch.linalg.qr(x[:fitted].T).Q
    prior = y[:fitted].mean(0)
    values, vectors = torch.linalg.eigh(x[:fitted].T @ x[:fitted])
    shrunk = 1 / (values.clamp(min=0) + PENALTIES[:, None])
    weights = shrunk[..., None] * (vectors.T @ (x[:fitted].T @ (y[:fitted] - prior)))
    joined = min(max(FEWEST_SCORED - len(x[fitted:]), 0), fitted)
    scored = np.append(spread(np.arange(fitted), joined), np.arange(fitted, len(x)))
    x, y = x[scored] @ vectors, y[scored]
    scores = x @ weights
    # A node's pull on its own prediction gives the error of the fit without it.
    pull = F.pad(shrunk @ x[:joined].square().T + 1 / fitted, (0, len(x) - joined))[..., None]
    scores = (scores - pull * (y - prior)) / (1 - pull).clamp(min=1e-3)
    predicted = (prior + SHARPNESS[:, None, None, None] * scores).clamp_(0, 1)
    losses = (predicted - y).square_().sum(-1).flatten(0, 1)
    return losses[losses.mean(1).argmin()]
