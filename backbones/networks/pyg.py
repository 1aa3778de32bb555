"""A whole model of `torch_geometric.nn.models`, or a user's own module, as the network."""

import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from inspect import signature
from types import ModuleType
from typing import Any, cast

import torch
import torch_geometric.nn
from torch import Tensor, nn

from backbones.networks.base import Network, Shape
from propagation.errors import InputError
from propagation.fields import Field
from propagation.graph import Graph, dense, undirected
from propagation.sampling.blocks import Block, add_self_loops
from propagation.sparse import Csr

TRIED_NODES = 40


class PygNetwork(Network):
    """`cls` names the class, and `args` are its arguments beside the widths.

    The model gets a batch's whole subgraph, with its nodes in the graph's order.
    """

    def __init__(
        self,
        graph: Graph,
        shape: Shape,
        *,
        cls: str | None = None,
        args: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.name, self.self_loops = f"network.cls={cls}", shape.self_loops
        kind = class_named("network.cls", cls, torch_geometric.nn.models, "GraphSAGE")
        if graph.types:
            raise InputError(f"{self.name} takes one type of node and edge. Use network=stack.")
        inputs = signature(kind.forward).parameters
        if "edge_weight" not in inputs or not getattr(kind, "supports_edge_weight", True):
            graph.require_unweighted(self.name)
        self.takes_edges = list(inputs)[2:3] not in ([], ["batch"])
        self.needs_batch = "batch" in inputs and inputs["batch"].default is inputs["batch"].empty
        floats = graph.num_nodes * graph.num_features + 2 * shape.hidden * graph.adjacency.nnz
        graph.require_memory(floats, f"exact inference with {self.name}", "Use network=stack.")
        self.nodes = graph.num_nodes if "num_nodes" in signature(kind).parameters else None
        with refusing_failure(self.name, "network"):
            self.model = _built(kind, graph, shape, args or {})
            refuse_cached(self.name, "network", self.model)
            self._try(graph)

    def _try(self, graph: Graph) -> None:
        """On a path. This also creates any lazy parameters."""
        size = self.nodes or TRIED_NODES
        path = undirected(range(size - 1), range(1, size), size)
        with torch.no_grad():
            logits = self.eval()(Field(torch.ones(size, graph.num_features), [path]))
        self.train()
        if logits.shape != (size, graph.num_classes):
            raise InputError(
                f"{self.name} gives {list(logits.shape)} values for {size} nodes of "
                f"{graph.num_classes} classes. It must return a row of logits for each node."
            )

    def inputs(self, graph: Graph, blocks: list[Block], presum: bool = True) -> Field:
        block = blocks[0].relabelled()
        nodes, order = cast(Tensor, block.sources).sort()
        if self.nodes not in (None, len(nodes)):
            raise InputError(f"{self.name} has weights for each node. Use backbone=full_batch.")
        places, edges = order.argsort(), block.edges.with_values(block.weights)[order]
        edges = replace(edges, indices=places.int()[edges.indices])
        return Field(dense(graph.features[nodes]), [self._looped(edges)], order=places)

    def forward(self, field: Field) -> Tensor:
        x, edges = dense(field.features), field.edges[0]
        given: dict[str, Any] = {} if edges.values is None else {"edge_weight": edges.values}
        if self.needs_batch:  # It says which graph each node belongs to.
            given["batch"] = x.new_zeros(len(x), dtype=torch.int64)
        logits = self.model(x, edge_index_of(edges), **given) if self.takes_edges else self.model(x)
        return logits if field.order is None else logits.index_select(0, field.order)

    def infer(self, graph: Graph) -> Tensor:
        return self(Field(graph.features, [self._looped(graph.adjacency)]))

    def _looped(self, edges: Csr) -> Csr:
        own = torch.arange(len(edges), device=edges.device)
        return add_self_loops(edges, own) if self.self_loops else edges


def _built(kind: Any, graph: Graph, shape: Shape, args: dict[str, Any]) -> nn.Module:
    """A class with PyG's names gets those that it has. Any other gets the three widths in order."""
    keys = signature(kind).parameters
    widths = {"in_channels": graph.num_features, "hidden_channels": shape.hidden}
    widths["out_channels"] = graph.num_classes
    others = {"num_layers": shape.layers, "dropout": shape.dropout, "num_nodes": graph.num_nodes}
    named = {key: value for key, value in (widths | others).items() if key in keys} | args
    if kind is torch_geometric.nn.models.PNA:
        named["deg"] = graph.adjacency.degrees.cpu().bincount()
    if "in_channels" in keys:
        return kind(**named)
    return kind(*widths.values(), **{key: named[key] for key in named.keys() - widths.keys()})


def edge_index_of(edges: Csr) -> Tensor:
    """In a padded batch, the last row is a spare one, and gets all spare entries from itself."""
    return torch.stack([edges.column_ids(), edges.row_ids()]).long()


def class_named(key: str, name: str | None, among: ModuleType, example: str) -> type[nn.Module]:
    """The class that a key names: one of the module `among`, or a user's by its dotted name."""
    if not name:
        raise InputError(f"{key} names no class. Add one, such as {key}={example}.")
    if "." not in name:
        known = {known.lower(): known for known in among.__all__}
        if name not in known.values():
            nearest = get_close_matches(name.lower(), known, n=1)
            hint = f"Did you mean {known[nearest[0]]}?" if nearest else "Check its name."
            raise InputError(
                f"{among.__name__} has no {name}. {hint} One of your own is {key}=MODULE.CLASS."
            )
    try:
        kind = pkgutil.resolve_name(name) if "." in name else getattr(among, name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{key}={name} cannot be imported ({error}). "
            "Correct it, or give its file's folder with --config-dir."
        ) from error
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise InputError(f"{key}={name} is no torch.nn.Module. Name a subclass of it.")
    return kind


def refuse_cached(name: str, group: str, module: nn.Module) -> None:
    if any(getattr(part, "cached", False) is True for part in module.modules()):
        raise InputError(
            f"{name} would keep its first batch's edges. Set +{group}.args.cached=false."
        )


@contextmanager
def refusing_failure(name: str, group: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Another's class may fail in any way.
        raise InputError(
            f"{name} failed on a small graph ({type(error).__name__}: {error}). It gets the "
            f"widths, and then x and edge_index. Give it more with +{group}.args.KEY=VALUE."
        ) from error
