"""What the loop asks of a regularizer."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from propagation.component import Component
from propagation.errors import InputError
from regularizers.step import Infer, Step, Terms


class Regularizer(Component):
    """Cross-entropy against (1 − α) · hard label + α · `soft_labels`.

    Override `soft_labels` for another smoothing, `terms` for another loss on training nodes, or
    `step_objective` to reach the network. Tensor attributes follow the module to its device.
    Attributes are saved in checkpoints, but not with the weights.
    """

    multi_label: ClassVar[bool] = False
    """Whether it also takes several labels a node.

    Each class is then a choice of its own between no and yes. Log-probabilities and soft labels
    end in [nodes, classes, 2], and losses in [nodes, classes].
    """

    wants_unlabelled: ClassVar[bool] = False
    """Whether each batch should also hold unlabelled nodes, for `step_objective`."""

    needs_network: ClassVar[bool] = False
    """Whether all that it does is in `step_objective`, so that calling it would do nothing."""

    constant_attributes: ClassVar[tuple[str, ...]] = ()
    """Large attributes that never change after `build`. Checkpoints leave them out.

    Only the class that names them counts, since a subclass may change them.
    """

    def __post_init__(self) -> None:
        if not self.multi_label:
            self.graph.require_one_label(type(self).__name__, "Use regularizer=plain, ls or als.")
        self.slots, self.labels = self.graph.train_slot, self.graph.train_labels
        super().__post_init__()

    @property
    def outcomes(self) -> int:
        """The length of one distribution: the classes, or no and yes."""
        return 2 if self.graph.multi_label else self.graph.num_classes

    def forward(self, log_probs: Tensor, nodes: Tensor, alpha: float) -> Tensor:
        """[..., nodes] losses from [..., nodes, classes] log-probabilities of training nodes."""
        if self.needs_network:
            raise InputError(
                f"{type(self).__name__} acts on the network, so a loss of log-probabilities cannot "
                "hold it. Train with runner.run.run or run_on."
            )
        # The runner calls `terms`, so this check never makes its steps wait for a GPU.
        unlabelled = nodes[self.slots[nodes] < 0]
        if len(unlabelled):
            raise InputError(
                f"Node {int(unlabelled[0])} is not a training node, so it has no label here. "
                "Pass the rows and ids of training nodes only."
            )
        return torch.stack(list(self.terms(log_probs, nodes, alpha).values())).sum(0)

    def terms(self, log_probs: Tensor, nodes: Tensor, alpha: float) -> dict[str, Tensor]:
        """The named, weighted parts that add up to the loss."""
        return self.mixed(log_probs, nodes, alpha, self.soft_labels(nodes))

    def soft_labels(self, nodes: Tensor) -> Tensor:
        """[nodes, classes]: where the smoothed share of each label goes. Here it stays put."""
        return F.one_hot(self.labels[self.slots[nodes]].long(), self.outcomes).float()

    def step_objective(self, step: Step) -> Terms:
        """The named scalars that add up to a step's loss."""
        return step.loss()

    def attach_network(self, network: nn.Module) -> None:
        """Called once, with the backbone on its device, before any step or resume."""

    def before_epoch(self, epoch: int, infer: Infer) -> None:
        """Called before an epoch's first step. `infer(weights)` scores the whole graph."""

    def after_step(self, network: nn.Module, step: int) -> None:
        """Called after Adam's update, without gradients. `step` is counted from 0."""

    def after_epoch(self, network: nn.Module, epoch: int) -> None:
        """Likewise, after an epoch's last step and before its evaluation."""

    def matrices(self) -> dict[str, Tensor]:
        """[classes, classes] tables to log at the end of a run."""
        return {}

    def hard_loss(self, log_probs: Tensor, nodes: Tensor) -> Tensor:
        labels = self.labels[self.slots[nodes]].long().expand(log_probs.shape[:-1])
        return -log_probs.gather(-1, labels[..., None])[..., 0]

    def mixed(
        self, log_probs: Tensor, nodes: Tensor, alpha: float, soft: Tensor
    ) -> dict[str, Tensor]:
        return {
            "hard": (1 - alpha) * self.hard_loss(log_probs, nodes),
            "soft": -alpha * (soft * log_probs).sum(-1),
        }

    def _apply(self, fn: Callable[[Tensor], Any], recurse: bool = True) -> Self:
        for name, value in vars(self).items():
            if isinstance(value, Tensor):
                vars(self)[name] = fn(value)
        return super()._apply(fn, recurse)
