"""FLAG (Kong et al., 2022): adversarial noise on the input features, found while training."""

from typing import Any

import torch
from torch import Tensor

from propagation.bounds import Count, Positive
from propagation.graph import Features, dense
from propagation.random import below, fresh_key
from regularizers.plain import Plain
from regularizers.step import Step, Terms

LEVELS = 2**24


class Flag(Plain):
    """The loss is the mean over `steps` passes. Between them, the noise climbs its gradient.

    The noise starts uniform in ± α · `step_size`, and each step moves every feature that far.
    """

    steps: Count = 3
    """M."""
    step_size: Positive = 0.008

    capturable = True
    needs_network = True

    def attach_network(self, network: Any) -> None:
        network.changes_features = True

    def step_objective(self, step: Step) -> Terms:
        size, parameters = step.alpha * self.step_size, step.parameters
        inputs: list[Tensor] = []

        def noisy(features: Features) -> Tensor:
            inputs.append(self._with_noise(features, size).requires_grad_())
            return inputs[-1]

        batch = step.network.with_features(step.batch, noisy)
        total: Terms = {}
        for _ in range(self.steps):
            # A new batch object, so that the network runs again.
            terms = step.loss(step.network.with_features(batch, lambda features: features))
            loss = torch.stack(list(terms.values())).sum()
            slopes = torch.autograd.grad(loss, [*inputs, *parameters], materialize_grads=True)
            for features, slope in zip(inputs, slopes, strict=False):
                features.detach().add_(slope.sign_().mul_(size))
            values = {name: value.detach() for name, value in terms.items()}
            first = next(iter(values))
            values[first] = values[first] + _carrying(parameters, slopes[len(inputs) :])
            total = {name: total.get(name, 0) + v / self.steps for name, v in values.items()}
        return total

    def _with_noise(self, features: Features, size: float) -> Tensor:
        rows, width = features.shape
        remedy = "Lower backbone.batch_size, or use another regularizer."
        self.graph.require_memory(8 * rows * width, "FLAG's dense noise", remedy)
        cells = torch.arange(rows * width, device=features.device).view(rows, width)
        return (below(fresh_key(), cells, LEVELS) * (2 * size / LEVELS) - size) + dense(features)


def _carrying(parameters: list[Tensor], slopes: tuple[Tensor, ...]) -> Tensor:
    """A zero with these gradients. It lets one backward pass serve both the noise and Adam."""
    pairs = zip(parameters, slopes, strict=True)
    return torch.stack([((value - value.detach()) * slope).sum() for value, slope in pairs]).sum()
