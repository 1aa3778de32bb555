"""An exponential moving average of a network's weights."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn


class WeightAverage:
    """After t updates, the weights of update s count in proportion to `decay` ** (t − s).

    The starting weights do not count, so an early average is no worse for them. `weights` has
    the keys of the network's `state_dict`. Whole numbers in it, such as counters, are copied.
    """

    def __init__(self, network: nn.Module, decay: float) -> None:
        self.decay, self.updates, self._network = decay, 0, network
        self.weights = {name: value.clone() for name, value in network.state_dict().items()}

    @torch.no_grad()
    def update(self) -> None:
        self.updates += 1
        share = (1 - self.decay) / (1 - self.decay**self.updates)
        now = self._network.state_dict()
        floats = [name for name, value in now.items() if value.is_floating_point()]
        counters = list(now.keys() - floats)
        # One launch for all tensors, since a captured step has next to none outside its graph.
        if floats:
            torch._foreach_lerp_([self.weights[n] for n in floats], [now[n] for n in floats], share)
        if counters:
            torch._foreach_copy_([self.weights[n] for n in counters], [now[n] for n in counters])

    @contextmanager
    def applied(self) -> Iterator[None]:
        """The network has the averaged weights in this block. Not for use inside a step."""
        own = {name: value.clone() for name, value in self._network.state_dict().items()}
        self._network.load_state_dict(self.weights)
        try:
            yield
        finally:
            self._network.load_state_dict(own)

    def state_dict(self) -> dict[str, Any]:
        return {"updates": self.updates, "weights": self.weights}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.updates = state["updates"]
        for name, value in self.weights.items():
            value.copy_(state["weights"][name])
