"""How a captured step gets its batch: drawn inside the CUDA graph, or drawn outside and padded."""

import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from backbones.base import Batch, Feed, Uncapturable
from propagation.errors import TooLarge
from propagation.fields import Field
from propagation.padding import Room, padded_tensor
from runner.training.feed import map_tensors, tensors_in
from runner.training.model import Model

MEASURED_BATCHES = 12
# A size's first capacity is this much above the largest one measured. Further ones grow by GROWTH.
MARGIN, SPARE, GROWTH = 1.2, 16, 1.5


def feed_of(model: Model) -> Feed:
    """Raises `Uncapturable` if the batches vary, and cannot be padded."""
    # A subclass may pick other nodes than its base's kernels do.
    if "device_feed" in vars(type(model.backbone)):
        with suppress(Uncapturable, TooLarge):
            if feed := model.backbone.device_feed():
                return feed
    outside = DrawnOutside(model)
    return Feed(outside.draw, outside.batch)


def layout(value: Any) -> str:
    """Equal for two values if one's tensors can be copied into the other's."""
    return repr(map_tensors(lambda tensor: (tensor.shape, tensor.dtype), value))  # type: ignore[arg-type, return-value]


class DrawnOutside:
    """Takes the ordinary batches. It pads them only if their sizes vary.

    The capacities follow from the run's first batches alone, so a resumed run pads each batch as
    an undisturbed one does, and gets the same bits.
    """

    def __init__(self, model: Model) -> None:
        self.model, count = model, model.backbone.batches_per_epoch
        self.first = first = model.batch(0, 0)
        # An epoch's last batch is often shorter, which costs only one more recording.
        usual = [
            (e, i)
            for e in range(MEASURED_BATCHES)
            for i in range(count - 1 or 1)[:MEASURED_BATCHES]
        ]
        usual = usual[:MEASURED_BATCHES]
        others = (model.batch(*address) for address in islice(usual, 1, None))
        self.fixed = self._is_first(model.batch(1, 0))
        has_edges = isinstance(first.inputs, Field)
        self.pads = not self.fixed and (
            has_edges or any(layout(b) != layout(first) for b in others)
        )
        self.largest: dict[str, int] = defaultdict(int)
        for address in usual if self.pads else ():
            self._padded(model.batch(*address), self._measure)

    def draw(self, epoch: int, index: int) -> tuple[list[int], Any]:
        batch = self.model.batch(epoch, index)
        if self.fixed and self._is_first(batch):
            return [], None
        if not self.pads:
            return [], batch
        sizes = batch.inputs.sizes if isinstance(batch.inputs, Field) else []
        return [len(batch.nodes), batch.num_outputs, *sizes], self._padded(batch, self._capacity)

    def batch(self, numbers: Tensor, drawn: Any) -> Batch:
        if drawn is None:
            return self.first
        # A copy holds no transposes, which would be those of the batch that was recorded.
        drawn = map_tensors(lambda tensor: tensor, drawn)
        if not self.pads:
            return drawn
        (rows, inputs, weights), (scored, outputs, *counts) = drawn, numbers.unbind()
        inputs = replace(inputs, counts=counts) if counts else inputs
        places = torch.arange(len(rows), device=rows.device)
        batch = Batch.padded(self.model.backbone.graph, rows, inputs, places < scored, weights)
        if self.first.unlabelled is not None:
            real = (places >= scored) & (places < outputs)
            batch = replace(batch, unlabelled=rows, real_unlabelled=real)
        return replace(batch, count=outputs)

    def _is_first(self, batch: Batch) -> bool:
        if batch is self.first:
            return True
        given, known = tensors_in(batch), tensors_in(self.first)
        return list(map(id, given)) == list(map(id, known)) and layout(batch) == layout(self.first)

    def _padded(self, batch: Batch, room: Room) -> Any:
        rows = (
            batch.nodes if batch.unlabelled is None else torch.cat([batch.nodes, batch.unlabelled])
        )
        size = room("outputs", len(rows))
        weights = None if batch.weights is None else padded_tensor(batch.weights, size)
        inputs = self.model.backbone.padded_inputs(batch.inputs, size, room)
        return padded_tensor(rows, size), inputs, weights

    def _measure(self, name: str, size: int) -> int:
        self.largest[name] = max(self.largest[name], size)
        return size + 1

    def _capacity(self, name: str, size: int) -> int:
        capacity = math.ceil(MARGIN * self.largest[name]) + SPARE
        while capacity <= size:
            capacity = math.ceil(GROWTH * capacity)
        return capacity
