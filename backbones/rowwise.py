"""The base of methods that classify each node from its own row of precomputed inputs."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from torch import Tensor, nn

from backbones.base import Backbone, Batch, Change, Output
from backbones.networks.perceptron import by_chunks, counting
from propagation.bounds import Count
from propagation.graph import Features
from propagation.masked_labels import Masked
from propagation.padding import Room, padded_rows
from propagation.sampling.epochs import Shuffled


class Rowwise(Backbone):
    """A subclass's `build` sets `self.network`, which takes what `rows` gives."""

    batch_size: Count | None = None
    """Training nodes in a batch. None is all of them."""

    @cached_property
    def shuffled(self) -> Shuffled:
        return Shuffled(self.graph.train, self.batch_size or len(self.graph.train), self.seed)

    @property
    def batch_rows(self) -> int:
        return min(self.shuffled.batch_size, len(self.graph.train))

    def rows(self, nodes: Tensor | slice) -> Any:
        return self.graph.features[nodes]

    def masked_rows(self, masked: Masked, nodes: Tensor) -> Any:
        """`rows` with an epoch's hidden labels, for a class that sets `masks_labels`."""
        return masked.features[nodes]

    def batch(self, epoch: int, index: int) -> Batch:
        self.enter_epoch(epoch)
        if len(self.shuffled) == 1 and not (self.epoch_labels or self.with_unlabelled):
            return self._whole
        nodes = self.seeds_of(self.shuffled, epoch, index)
        rows = self.masked_rows(self.epoch_labels, nodes) if self.epoch_labels else self.rows(nodes)
        return self.batch_for(nodes, rows)

    def with_features(self, batch: Batch, change: Change) -> Batch:
        if not isinstance(batch.inputs, Features):
            return super().with_features(batch, change)
        return replace(batch, inputs=change(batch.inputs))

    def padded_inputs(self, inputs: Any, rows: int, room: Room) -> Any:
        if isinstance(inputs, Features):
            return padded_rows(inputs, rows, room)
        if isinstance(inputs, list) and all(isinstance(part, Features) for part in inputs):
            return [padded_rows(part, rows, room, f"part {i}") for i, part in enumerate(inputs)]
        return super().padded_inputs(inputs, rows, room)

    @cached_property
    def _whole(self) -> Batch:
        return Batch(self.graph.train, self.rows(self.graph.train))

    def forward(self, batch: Batch, step: int) -> Output:
        with counting(self, batch.count):
            return Output(self._network(batch.inputs)[None])

    def predict(self, nodes: Tensor) -> Tensor:
        return by_chunks(lambda c: self._network(self.rows(nodes[c])), len(nodes), nodes.device)

    def infer(self) -> Tensor:
        graph = self.graph
        return by_chunks(lambda c: self._network(self.rows(c)), graph.num_targets, graph.device)

    @property
    def _network(self) -> nn.Module:
        return self.get_submodule("network")
