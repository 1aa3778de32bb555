"""A mean teacher with confident, sharpened pseudo-labels (Zhang et al., 2021, SCR-m)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from propagation.bounds import DropRate, Fraction, Natural, NonNegative, Positive
from regularizers.average import WeightAverage
from regularizers.plain import Plain
from regularizers.step import Infer, Step, Terms


class Teacher(Plain):
    """Adds α · `weight` · KL(teacher ‖ network), as a mean over the confident unlabelled nodes."""

    weight: NonNegative = 1.0
    decay: DropRate = 0.98
    """Of the teacher's average of the weights, for each step."""
    confidence: Fraction = 0.8
    """The probability that the teacher's likeliest class must reach, before sharpening."""
    temperature: Positive = 0.5
    """Below 1, it sharpens the teacher's labels."""
    refresh: Natural = 0
    """Label the whole graph exactly, once in so many epochs. With 0, each batch is labelled."""

    capturable = True
    wants_unlabelled = needs_network = True

    def attach_network(self, network: nn.Module) -> None:
        self.average = WeightAverage(network, self.decay)
        rows = self.graph.num_targets if self.refresh else 0
        self.logits = self.slots.new_zeros(rows, self.graph.num_classes, dtype=torch.float32)

    def before_epoch(self, epoch: int, infer: Infer) -> None:
        if self.refresh and epoch % self.refresh == 0:
            self.logits.copy_(infer(self.average.weights))

    def step_objective(self, step: Step) -> Terms:
        first = len(step.batch.nodes)
        student = step.log_probs(step.logits()[:, first:])
        taught = self._teachers_logits(step)
        confident = step.log_probs(taught).amax(-1).exp() >= self.confidence
        if (real := step.batch.real_unlabelled) is not None:
            confident = confident & real.view(-1, *[1] * (confident.ndim - 1))
        target = step.log_probs(taught / self.temperature).expand_as(student)
        distance = F.kl_div(student, target, reduction="none", log_target=True).sum(-1).mean(0)
        mean = (distance * confident).sum() / confident.sum().clamp(min=1)
        return step.loss() | {"teacher": step.alpha * self.weight * mean}

    def _teachers_logits(self, step: Step) -> Tensor:
        if not self.refresh:
            return step.predict(self.average.weights)[:, len(step.batch.nodes) :].mean(0)
        return self.logits[step.batch.unlabelled]

    def after_step(self, network: nn.Module, step: int) -> None:
        self.average.update()
