"""Finds where a PyG layer sums over neighbours, and gives a batch's sums their size at inference.

A batch holds only some of a node's edges. A mean or an attention does not mind, but a sum shrinks.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import MessagePassing

from backbones.networks.pyg import edge_index_of
from propagation.sparse import Csr


class Sums(nn.Module):
    """A value is a sum if each further copy of all edges adds the same amount to it.

    This is tried on what each `MessagePassing` in the layer aggregates, column by column, since it
    may join a sum and a mean. A layer without one is tried on its output.
    """

    def __init__(self, conv: nn.Module, x: Tensor, edge_index: Tensor) -> None:
        super().__init__()
        parts = _aggregating(conv)
        seen: list[dict[int, Tensor]] = []

        def note(number: int, aggregated: Tensor) -> Tensor:
            seen[-1].setdefault(number, aggregated.clone())
            return aggregated

        for copies in (1, 2, 3):
            seen.append({})
            with _after_aggregation(parts, note):
                output = conv(x, edge_index.repeat(1, copies))
            seen[-1] = seen[-1] if parts else {0: output}
        self.numbers = []
        for number in seen[0]:
            once, twice, thrice = (values[number] for values in seen)
            step, bend = (twice - once).abs().amax(0), (thrice - 2 * twice + once).abs().amax(0)
            is_sum = (step > 1e-3 * once.abs().max()) & (bend < 1e-3 * step)
            if is_sum.any():
                self.numbers.append(number)
                # A column that is 0 on the small graph may still be a sum.
                self.register_buffer(
                    f"is_sum_{number}", is_sum | (thrice == 0).all(0), persistent=False
                )

    def __bool__(self) -> bool:
        return bool(self.numbers)

    def rescaled(self, conv: nn.Module, x: Any, edges: Csr) -> Tensor:
        """The layer's output. Each entry of `edges` says how many edges it stands in for."""
        edge_index, parts = edge_index_of(edges), _aggregating(conv)
        totals = (edges @ edges.weights.new_ones(edges.num_cols, 1))[:, 0]
        factors = totals / edges.degrees.clamp(min=1)

        def scaled(number: int, values: Tensor) -> Tensor:
            if number not in self.numbers:
                return values
            by_row = F.pad(factors, (0, len(values) - len(factors)), value=1)
            by_row = by_row.where(by_row > 0, 1).view(-1, *[1] * (values.ndim - 1))
            return values * by_row.where(self.get_buffer(f"is_sum_{number}").to(values.device), 1)

        if not parts:
            alone = conv(x, edge_index[:, :0])
            return alone + scaled(0, conv(x, edge_index) - alone)
        with _after_aggregation(parts, scaled):
            return conv(x, edge_index)


def _aggregating(conv: nn.Module) -> list[Any]:
    return [part for part in conv.modules() if isinstance(part, MessagePassing)]


@contextmanager
def _after_aggregation(parts: list[Any], change: Callable[[int, Tensor], Tensor]) -> Iterator[None]:
    """`change` gets the number of a part and what that has aggregated, with the nodes first."""

    def hook(number: int, part: Any, inputs: Any, aggregated: Any) -> Any:
        if not torch.is_tensor(aggregated):
            return None
        return change(number, aggregated.movedim(part.node_dim, 0)).movedim(0, part.node_dim)

    with ExitStack() as hooks:
        for number, part in enumerate(parts):
            hooks.enter_context(part.register_aggregate_forward_hook(partial(hook, number)))
        yield
