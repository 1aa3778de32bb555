"""Any convolution of `torch_geometric.nn`, or a user's own, as a layer."""

from collections.abc import Callable
from copy import deepcopy
from inspect import signature
from typing import Any

import numpy as np
import torch
import torch_geometric.nn
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from backbones.layers.pyg_sums import Sums
from backbones.networks.layer import Layer, Place, estimated_sums, head_width
from backbones.networks.linear import Linear
from backbones.networks.pyg import class_named, edge_index_of, refuse_cached, refusing_failure
from propagation.errors import InputError
from propagation.graph import Features, Graph, dense, undirected
from propagation.sampling.blocks import Block, add_self_loops, relabel
from propagation.sparse import Csr

MESSAGE_VALUES = 2**24
"""PyG holds a row for each edge. Inference splits a block whose rows would have more values."""
PROBED_NODES, PROBED_EDGES, PROBED_TARGETS = 40, 70, 6


class PygLayer(Layer):
    """`conv` names the class, and `args` are its arguments beside the widths.

    A linear map comes first if the class cannot change the width, and last if it gives another.
    """

    # The blocks of a CUDA graph have room for far more edges than PyG could hold messages for.
    reads_means = takes_padded_blocks = False
    shares_gradients = True

    def __init__(
        self, place: Place, *, conv: str | None = None, args: dict[str, Any] | None = None
    ) -> None:
        super().__init__()
        kind = class_named("layer.conv", conv, torch_geometric.nn.conv, "GraphConv")
        graph, self.weighted = place.graph, place.graph.weighted
        self.name, self.self_loops = f"layer.conv={conv}", place.self_loops
        self.widest = max(place.width_in, place.width_out)
        _require_plain_inputs(self.name, kind)
        if "edge_weight" not in signature(kind.forward).parameters:
            graph.require_unweighted(self.name)
        with refusing_failure(self.name, "layer"):
            self.conv, width = _built(kind, place, dict(args or {}))
            refuse_cached(self.name, "layer", self.conv)
            given = self._probe(width)
        has_statistics = any(isinstance(part, _BatchNorm) for part in self.conv.modules())
        self.takes_padding = self.local and not has_statistics
        self.before = None if width == place.width_in else Linear(place.width_in, width)
        self.after = None if given == place.width_out else Linear(given, place.width_out)
        self.add_skip(place)
        if not self.local:
            floats = 2 * (graph.num_nodes + graph.adjacency.nnz) * max(width, given)
            remedy = "This layer scores the whole graph at once. Use another, such as layer=gcn."
            graph.require_memory(floats, f"exact inference with {self.name}", remedy)

    def _probe(self, width: int) -> int:
        """Sets `local`, `takes_pairs` and `sums` by what it does. Gives its output's width."""
        generator = torch.Generator().manual_seed(0)
        x = torch.randn(PROBED_NODES, width, generator=generator)
        ends = np.random.default_rng(0).integers(PROBED_NODES, size=(2, PROBED_EDGES))
        whole = undirected(ends[0], ends[1], PROBED_NODES)
        if self.weighted:
            whole = whole.with_values((whole.indices + whole.row_ids() + 1) / PROBED_NODES)
        nodes, block = relabel(torch.arange(PROBED_TARGETS), whole[:PROBED_TARGETS])
        with torch.no_grad():
            _run(self.conv.eval(), x, whole)  # This creates any lazy parameters.
            conv = deepcopy(self.conv)
            for value in conv.parameters():  # One that starts at 0 would hide what it acts on.
                noise = torch.randn(value.shape, generator=generator)
                value.add_(noise / (3 * value.numel() ** 0.5))
            expected = _run(conv, x, whole)[:PROBED_TARGETS]
            pair = x[nodes], x[:PROBED_TARGETS]
            self.takes_pairs = _gives(expected, lambda: _run(conv, pair, block))
            self.local = self.takes_pairs or _gives(expected, lambda: _run(conv, x[nodes], block))
            self.sums = Sums(conv, x, edge_index_of(whole))
        self.conv.train()
        return expected.shape[1]

    def edges(self, graph: Graph, block: Block) -> Csr:
        edges = (
            estimated_sums(graph, block) if self.sums else block.edges.with_values(block.weights)
        )
        return add_self_loops(edges, block.own) if self.self_loops else edges

    def convolve(self, x: Features, edges: Csr) -> Tensor:
        x = dense(x) if self.before is None else self.before(x)
        rows = (x, x[: len(edges)]) if self.takes_pairs else x
        if self.weighted:  # If it sums, the weights are scaled up already.
            out = _run(self.conv, rows, edges)
        elif self.sums:
            out = self.sums.rescaled(self.conv, rows, edges)[: len(edges)]
        else:
            out = self.conv(rows, edge_index_of(edges))[: len(edges)]
        # The stack overwrites what it gets, which the convolution's backward pass may still need.
        return out.clone() if self.after is None else self.after(out)

    def combine(self, stored: Features, block: Block) -> Tensor:
        def outputs(targets: Tensor, edges: Csr) -> Tensor:
            half = len(targets) // 2
            if half == 0 or edges.nnz * self.widest <= MESSAGE_VALUES:
                nodes, edges = relabel(targets, edges)
                return self(stored[nodes], edges)
            parts = slice(half), slice(half, None)
            return torch.cat([outputs(targets[part], edges[part]) for part in parts])

        return outputs(block.targets, block.edges)


def _run(conv: nn.Module, x: Tensor | tuple[Tensor, Tensor], edges: Csr) -> Tensor:
    weights = {} if edges.values is None else {"edge_weight": edges.values}
    return conv(x, edge_index_of(edges), **weights)[: len(edges)]


def _gives(expected: Tensor, compute: Callable[[], Tensor]) -> bool:
    try:
        found = compute()
    except Exception:  # Each class has its own way of failing on a pair of inputs.
        return False
    tolerance = 2e-5 * float(expected.abs().max())
    return found.shape == expected.shape and torch.allclose(found, expected, 0, tolerance)


def _require_plain_inputs(name: str, kind: type[nn.Module]) -> None:
    _, *inputs = signature(kind.forward).parameters.values()
    needed = [p.name for p in inputs if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]
    if len(needed) > 2:
        raise InputError(
            f"{name} needs {', '.join(needed)}, and a layer gets only x and edge_index. "
            "Wrap it in a class of your own, and name that: layer.conv=MODULE.CLASS."
        )


def _built(kind: Any, place: Place, args: dict[str, Any]) -> tuple[nn.Module, int]:
    """The convolution, and the width that it takes."""
    keys, width_in, width_out = signature(kind).parameters, place.width_in, place.width_out
    if "heads" in args and "concat" in keys and args.setdefault("concat", not place.gives_logits):
        width_out = head_width(place, args["heads"], "layer.args.heads")
    if not kind.__module__.startswith("torch_geometric."):
        return kind(width_in, width_out, **args), width_in
    if "deg" in keys:
        args["deg"] = place.graph.adjacency.degrees.cpu().bincount()
    if "in_channels" in keys and "out_channels" in keys:
        return kind(width_in, width_out, **args), width_in
    if "nn" in keys:
        read = 2 * width_in if kind is torch_geometric.nn.EdgeConv else width_in
        perceptron = torch_geometric.nn.MLP([read, place.hidden, width_out], norm=None)
        return kind(perceptron, **args), width_in
    widths = {key: width_out for key in ("channels", "in_channels", "out_channels") if key in keys}
    return kind(**widths, **args), width_out
