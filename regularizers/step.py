"""What a regularizer's `step_objective` may see and do in one training step."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from torch import Tensor

Terms = dict[str, Tensor]
Infer = Callable[[Mapping[str, Tensor] | None], Tensor]
"""`Step.infer`."""


class Step(Protocol):
    """Logits are [views, rows, classes]: the rows of `batch.nodes`, then of `batch.unlabelled`.

    A method's `batch` is the step's own, unless a changed copy of it is given.
    """

    network: Any
    """The backbone."""
    batch: Any
    epoch: int
    """Counted from 0."""
    alpha: float
    """The pacing's value for this epoch."""

    @property
    def parameters(self) -> list[Tensor]:
        """All that the optimiser trains: the backbone's, and those of every regularizer."""

    def loss(self, batch: Any = None) -> Terms:
        """The scalar terms of the usual objective, with those of the regularizers listed before."""

    def logits(self, batch: Any = None) -> Tensor:
        """Those that `loss` uses. The network runs once for each batch."""

    def forward(self, batch: Any = None) -> Tensor:
        """The logits of a further pass, with new dropout masks."""

    def predict(self, weights: Mapping[str, Tensor] | None = None, batch: Any = None) -> Tensor:
        """Logits without dropout or gradients, from the network's own weights or from these."""

    def infer(self, weights: Mapping[str, Tensor] | None = None) -> Tensor:
        """[nodes, classes]: likewise, but the exact logits of the whole graph."""

    def log_probs(self, logits: Tensor) -> Tensor:
        """Distributions along the last dimension, with one label a node or with several."""
