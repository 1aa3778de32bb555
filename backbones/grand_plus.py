"""GRAND+ (Feng et al., 2022): random propagation over GFPush rows, with a consistency loss.

Where the slides and the authors' code differ, the defaults follow the code.
"""

from typing import Annotated, Literal, cast

import numpy as np
import torch
from annotated_types import Interval
from torch import Tensor, nn

from backbones.base import Backbone, Batch, Feed, Output, Uncapturable, scaled
from backbones.consistency import Distance, consistency_loss
from backbones.networks.perceptron import Perceptron, by_chunks
from propagation.bounds import Count, DropRate, Fraction, Natural, NonNegative
from propagation.diffusion import Diffusion
from propagation.gfpush import Matrix, gfpush, order_weights
from propagation.graph import Features, dense
from propagation.products import mix_rows, padded_product, row_sums, scale_rows
from propagation.random import key_of
from propagation.sampling.drop_node import drop_nodes, drop_nodes_padded
from propagation.sampling.epochs import Shuffled
from propagation.sparse import Csr, side_by_side

Share = Annotated[float, Interval(gt=0, le=1)]


class GrandPlus(Backbone):
    matrix: Matrix = "ppr"
    order: Natural = 6
    """N of Eq. 5."""
    teleport: Share = 0.2
    """The α of the PPR matrix."""
    r_max: NonNegative = 1e-5
    top_k: Count = 32
    layers: Count = 2
    hidden: Count = 128
    input_dropout: DropRate = 0.0
    dropout: DropRate = 0.3
    batch_norm: bool = False
    node_norm: bool = False
    embed: bool = False
    """Eq. 8: the first layer is a table of feature embeddings, averaged over a node's features."""
    batch_size: Count | None = None
    """Labelled nodes in a batch. None is a twentieth of them, between 50 and 1,024."""
    unlabelled_batch_size: Natural = 100
    pool: Literal["rest", "test"] = "rest"
    """Where unlabelled nodes come from: all outside training and validation, or the test set."""
    pool_size: Count | None = None
    views: Count = 2
    """M."""
    drop_node: DropRate = 0.5
    """δ."""
    consistency: NonNegative = 1.0
    """λ_max of Eq. 13."""
    warmup: Natural = 500
    """The steps over which λ rises from 0."""
    distance: Distance = "l2"
    sharpening: Share = 0.1
    """τ of Eq. 11."""
    threshold: Fraction | None = None
    """γ of Eq. 12. None is min(2 / classes, 0.75)."""
    renormalize: bool = True
    """Divide by the surviving weight. False is the slides' Eq. 7 and 14."""
    drop_per: Literal["pair", "node"] = "pair"
    """One draw per source and neighbour, or the slides' one per neighbour."""
    average_over: Literal["confident", "batch"] = "confident"
    """`batch` is the slides' Eq. 12."""
    unit_mass: bool = False
    """Scale the PPR weights to sum to 1 at test time too."""

    capturable = True
    multi_label = False
    takes_weights = True

    def build(self) -> None:
        self.graph = graph = self.graph.among_targets()
        widths = [graph.num_features, *[self.hidden] * (self.layers - 1), graph.num_classes]
        input_norm = (self.batch_norm or self.node_norm) and not self.embed
        # Without a norm before it, the first layer commutes with propagation.
        self.transforms_first = not input_norm and widths[1] <= widths[0]
        graph.require_memory(
            4 * widths[0] * widths[1] + 3 * graph.num_nodes * widths[self.transforms_first],
            "its weights and exact inference",
            "Lower backbone.hidden, or set backbone.embed=true for very wide features.",
        )
        self.network = Perceptron(
            widths,
            self.dropout,
            input_dropout=self.input_dropout,
            norm="batch" if self.batch_norm else "none",
            node_norm=self.node_norm,
            input_norm=input_norm,
        )
        self.features = graph.features
        if self.embed:
            nn.init.normal_(self.network.first.weight)
            self.network.first.bias = None
            self.features = scale_rows(self.features, 1 / (row_sums(self.features) + 1e-10))
        size = self.batch_size or scaled(len(graph.train) / 20, 50, 1024)
        self.shuffled = Shuffled(graph.train, size, self.seed)
        self.weights = order_weights(self.matrix, self.order, self.teleport)
        self.unlabelled = self._draw_pool()
        self.known = torch.cat([graph.train, graph.valid])
        # Two cache entries, so that seeds with different pools share the first.
        self.rows = Csr.stack(
            [
                gfpush(graph, sources, self.weights, self.r_max, self.top_k)
                for sources in (self.known, self.unlabelled)
            ]
        )

    def _draw_pool(self) -> Tensor:
        graph = self.graph
        pool = graph.test
        if self.pool == "rest":
            outside = graph.train_slot < 0
            pool = outside.index_fill(0, graph.valid, False).nonzero()[:, 0]
        if self.pool_size is None or self.pool_size >= len(pool):
            return pool
        return pool[self._choose(len(pool), self.pool_size, "pool").sort().values.to(graph.device)]

    def _choose(self, size: int, count: int, *address: int | str) -> Tensor:
        draw = np.random.default_rng(key_of(self.seed, *address))
        return torch.from_numpy(draw.choice(size, min(count, size), replace=False))

    def batch(self, epoch: int, index: int) -> Batch:
        nodes, (key, drawn) = self.shuffled.batch(epoch, index), self._random_choices(epoch, index)
        rows = drop_nodes(
            self.rows,
            torch.cat([self.graph.train_slot[nodes], drawn.to(nodes.device)]),
            self.views,
            self.drop_node,
            key,
            per_node=self.drop_per == "node",
            unit_sum=self.renormalize,
        )
        return Batch(nodes, mix_rows(rows, self.features))

    def _random_choices(self, epoch: int, index: int) -> tuple[int, Tensor]:
        """DropNode's key, and the places of the batch's unlabelled nodes in `self.rows`."""
        drawn = self._choose(len(self.unlabelled), self.unlabelled_batch_size, epoch, index)
        return key_of(self.seed, "drop", epoch, index), drawn + len(self.known)

    def device_feed(self) -> Feed:
        graph, features = self.graph, self.features
        floats = 2 * len(self.rows) * min(self.top_k, graph.num_nodes)
        # Dropout masks sparse rows by their entries, so there the mixed rows must stay sparse.
        masked = isinstance(features, Csr) and self.input_dropout and not self.network.input_norm
        if isinstance(features, Csr):
            if masked and self.batch_norm:
                raise Uncapturable("each view's sparse features have a size of their own")
            longest = int(features.degrees.max()) if masked else 0
            rows = self.views * (self.shuffled.batch_size + self.unlabelled_batch_size)
            floats += graph.num_nodes * (graph.num_features + 2 * longest)
            floats += rows * (3 * graph.num_features + 16 * self.top_k * longest)
        graph.require_memory(floats, "dense features and padded rows", "")
        tables, dense_features = side_by_side(self.rows), dense(features)
        stored_columns = side_by_side(cast(Csr, features))[0] if masked else None

        def draw(epoch: int, index: int) -> tuple[list[int], Tensor]:
            key, drawn = self._random_choices(epoch, index)
            return [key, *drawn.tolist()], self.shuffled.batch(epoch, index)

        def batch(numbers: Tensor, nodes: Tensor) -> Batch:
            places = torch.cat([graph.train_slot[nodes], numbers[1:]])
            columns, values = (table[places] for table in tables)
            options = {"per_node": self.drop_per == "node", "unit_sum": self.renormalize}
            rows = drop_nodes_padded(
                columns, values, graph.num_nodes, self.views, self.drop_node, numbers[0], **options
            )
            if stored_columns is None:
                return Batch(nodes, rows @ dense_features)
            return Batch(nodes, padded_product(rows, stored_columns, dense_features))

        return Feed(draw, batch)

    def forward(self, batch: Batch, step: int | Tensor) -> Output:
        x, labelled = batch.inputs, len(batch.nodes)
        rows = len(x) // self.views
        if self.batch_norm:  # Each view has statistics of its own.
            views = [self.network(x[view * rows : (view + 1) * rows]) for view in range(self.views)]
            logits = torch.stack(views)
        else:
            logits = self.network(x).unflatten(0, (self.views, rows))
        default = min(2 / self.graph.num_classes, 0.75)
        threshold = default if self.threshold is None else self.threshold
        supervised, rest = logits.split([labelled, rows - labelled], dim=1)
        loss = consistency_loss(rest, self.sharpening, threshold, self.distance, self.average_over)
        ramp = step / self.warmup if self.warmup else 1
        strength = self.consistency * (
            ramp.clamp(max=1) if isinstance(ramp, Tensor) else min(ramp, 1)
        )
        return Output(supervised, {"consistency": strength * loss})

    def predict(self, nodes: Tensor) -> Tensor:
        """From the top-k rows with nothing dropped, where the nodes have such rows."""
        inputs = self.remembered(nodes, self._undropped)
        return super().predict(nodes) if inputs is None else self.network.infer(inputs)

    def _undropped(self, nodes: Tensor) -> Features | None:
        slots = torch.full_like(self.graph.train_slot, -1)
        slots[self.known] = torch.arange(len(self.known), device=nodes.device)
        if (slots[nodes] < 0).any():
            return None
        rows = self.rows[slots[nodes]]
        factors = 1 / (row_sums(rows) + 1e-12) if self.renormalize else 1 - self.drop_node
        return mix_rows(scale_rows(rows, factors), self.features)

    def infer(self) -> Tensor:
        """Eq. 14, over the whole graph and with no top-k."""
        scale = 1 / sum(self.weights) if self.unit_mass else 1
        scale *= 1 if self.renormalize else 1 - self.drop_node
        weights = [weight * scale for weight in self.weights]
        diffuse, first = Diffusion(self.graph.adjacency, 1, self_loops=True), self.network.first
        if not self.transforms_first:
            return self.network.infer(diffuse.series(dense(self.features), weights))
        x = diffuse.series((self.features @ first.weight).float(), weights)
        x = x if first.bias is None else x.add_(first.bias)
        return by_chunks(lambda rows: self.network.after_first(x[rows]), len(x), x.device)
