"""The one module that the optimiser, the checkpoint and DistributedDataParallel see.

Its forward pass is a step's objective: the loss, and each regularizer's work around it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor, nn

from backbones.base import USE_A_SAMPLER, Backbone, Batch, Output
from propagation.errors import InputError
from regularizers.base import Regularizer
from regularizers.pacing import Pacing
from regularizers.plain import Plain
from regularizers.step import Terms
from runner.store import migration
from runner.training.devices import autocast, repeatable
from runner.training.task import Task


class Model(nn.Module):
    """`also` names further regularizers. One without a pacing of its own follows the run's."""

    def __init__(
        self,
        backbone: Backbone,
        regularizer: Regularizer,
        task: Task,
        device: torch.device,
        precision: str,
        also: Mapping[str, tuple[Regularizer, Pacing | None]],
    ) -> None:
        super().__init__()
        self.backbone, self.regularizer = backbone, regularizer
        self.task = task if task.weights is None else replace(task, weights=task.weights.to(device))
        self.device, self.precision = device, precision
        # A list, since a user's name for one could be that of a method of `nn.Module`.
        self.also, self.named_also = nn.ModuleList(part for part, _ in also.values()), also
        self.regularizers = [regularizer, *(part for part, _ in also.values())]
        self.to(device)
        backbone.with_unlabelled = any(part.wants_unlabelled for part in self.regularizers)
        for part in self.regularizers:
            part.attach_network(backbone)

    def batch(self, epoch: int, index: int) -> Batch:
        with torch.no_grad(), autocast(self.backbone.graph.device, self.precision):
            batch = self.backbone.batch(epoch, index)
        if self.backbone.with_unlabelled and batch.unlabelled is None:
            raise InputError(
                "This regularizer needs unlabelled nodes, and the batches of "
                f"{type(self.backbone).__name__} have none. {USE_A_SAMPLER}"
            )
        return batch

    def labels(self, batch: Batch) -> Tensor:
        """From the regularizer's copy, which is on the model's device even if the graph is not."""
        return self.regularizer.labels[self.regularizer.slots[batch.nodes]]

    def alphas(self, alpha: float, epoch: int) -> list[float]:
        """Each regularizer's α, from that of the run's pacing."""
        return [
            alpha,
            *(pacing(epoch) if pacing else alpha for _, pacing in self.named_also.values()),
        ]

    def forward(self, batch: Batch, step: int, alphas: Sequence[float], epoch: int = 0) -> Terms:
        """The scalar terms that add up to the objective. Those of an empty batch are 0."""
        return TrainingStep(self, alphas, len(self.also), batch, step, epoch).objective()

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **options: Any) -> Any:
        state = migration.weights(state_dict, self.backbone.state_dict().keys())
        return super().load_state_dict(state, *args, **options)

    def infer(self, weights: Mapping[str, Tensor] | None = None) -> Tensor:
        """For a regularizer: the exact logits of all nodes, on the model's device."""
        return self.logits(weights=weights).to(self.device)

    @torch.no_grad()
    def logits(
        self, nodes: Tensor | None = None, weights: Mapping[str, Tensor] | None = None
    ) -> Tensor:
        """`predict(nodes)` or `infer()`, in evaluation mode and on the graph's device.

        `weights` stand in for the backbone's own.
        """
        home, backbone = self.backbone.graph.device, self.backbone
        method = backbone.infer if nodes is None else lambda: backbone.predict(nodes)
        backbone.eval()
        with autocast(home, self.precision), repeatable(home):
            if home == self.device and weights is None:
                logits = method()
            else:
                given = (weights or backbone.state_dict()).items()
                moved = {f"backbone.{name}": value.to(home) for name, value in given}
                logits = torch.func.functional_call(_Caller(backbone), moved, (method,))
        backbone.train()
        return logits.float()


@dataclass(eq=False)
class TrainingStep:
    """The `regularizers.step.Step` of `model.regularizers[depth]`.

    Its `loss` is the objective of the regularizers before that one. `alphas` has each one's α.
    """

    model: Model
    alphas: Sequence[float]
    depth: int
    batch: Batch
    number: int
    epoch: int
    outputs: dict[Batch, Output] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.network, self.alpha = self.model.backbone, self.alphas[self.depth]

    @property
    def parameters(self) -> list[Tensor]:
        return [value for value in self.model.parameters() if value.requires_grad]

    def objective(self) -> Terms:
        return self.model.regularizers[self.depth].step_objective(self)

    def loss(self, batch: Batch | None = None) -> Terms:
        batch = batch or self.batch
        if self.depth:
            return replace(self, depth=self.depth - 1, batch=batch).objective()
        output, task, labels = self._output(batch), self.model.task, self.model.labels(batch)
        logits = output.logits if batch.unlabelled is None else output.logits[:, : len(batch.nodes)]
        terms = self._node_terms(task.log_probs(logits.float()), batch.nodes)
        terms = {name: task.node_losses(losses, labels) for name, losses in terms.items()}
        if batch.weights is None:
            share = 1 / max(len(logits) * len(batch.nodes), 1)
            means = {name: losses.sum() * share for name, losses in terms.items()}
        else:
            means = {name: losses.mean(0) @ batch.weights for name, losses in terms.items()}
        return means | output.penalties

    def logits(self, batch: Batch | None = None) -> Tensor:
        return self._output(batch or self.batch).logits.float()

    def forward(self, batch: Batch | None = None) -> Tensor:
        return self._run(batch or self.batch).logits.float()

    @torch.no_grad()
    def predict(
        self, weights: Mapping[str, Tensor] | None = None, batch: Batch | None = None
    ) -> Tensor:
        self.network.eval()
        with autocast(self.model.device, self.model.precision):
            arguments = batch or self.batch, self.number
            output = torch.func.functional_call(self.network, dict(weights or {}), arguments)
        self.network.train()
        return _by_list(output, arguments[0]).logits.float()

    def infer(self, weights: Mapping[str, Tensor] | None = None) -> Tensor:
        return self.model.infer(weights)

    def log_probs(self, logits: Tensor) -> Tensor:
        return self.model.task.log_probs(logits)

    def _output(self, batch: Batch) -> Output:
        if batch not in self.outputs:
            self.outputs[batch] = self._run(batch)
        return self.outputs[batch]

    def _run(self, batch: Batch) -> Output:
        with autocast(self.model.device, self.model.precision):
            return _by_list(self.network(batch, self.number), batch)

    def _node_terms(self, log_probs: Tensor, nodes: Tensor) -> Terms:
        """The first regularizer's terms, and by how much each further one's differ from plain."""
        model, (first_alpha, *alphas) = self.model, self.alphas
        terms = model.regularizer.terms(log_probs, nodes, first_alpha)
        for (name, (part, _)), alpha in zip(model.named_also.items(), alphas, strict=True):
            if type(part).terms is not Plain.terms:
                own = sum(part.terms(log_probs, nodes, alpha).values())
                terms[f"also_{name}"] = own - part.hard_loss(log_probs, nodes)
        return terms


def _by_list(output: Output, batch: Batch) -> Output:
    """The logits of `batch.nodes`, then of `batch.unlabelled`. If padded, each lists all rows."""
    if batch.real is None:
        return output
    logits = output.logits
    logits = logits if logits.shape[1] == len(batch.nodes) else logits[:, : len(batch.nodes)]
    return replace(output, logits=logits if batch.unlabelled is None else logits.repeat(1, 2, 1))


class _Caller(nn.Module):
    """Lets any method of a backbone run with a copy of its weights."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, method: Callable[[], Tensor]) -> Tensor:
        return method()
