"""GCNII (Chen et al., 2020): H ← ReLU(((1 − α) Â H + α H⁰)((1 − βₗ) I + βₗ Wₗ))."""

from typing import Any

import torch
from torch import Tensor

from backbones.full_batch import FullBatch
from backbones.networks.dropout import dropout, relu_dropout
from backbones.networks.linear import Linear, uniform
from backbones.networks.perceptron import Hidden
from propagation.affine import affine, compute_dtype
from propagation.bounds import Count, DropRate, NonNegative
from propagation.fields import Field, outputs_of


class GCNII(FullBatch):
    layers: Count = 8
    hidden: Count = 64
    dropout: DropRate = 0.5
    initial: DropRate = 0.1
    """α, the share of H⁰."""
    strength: NonNegative = 0.5
    """λ of βₗ = ln(1 + λ / ℓ)."""
    layer_decay: NonNegative = 0.01
    """The weight decay of the Wₗ. `train.weight_decay` is that of the two outer layers."""

    capturable = True
    takes_weights = True

    def build(self) -> None:
        self.prepare(self.layers, self.hidden, 2 * self.hidden)
        self.first = Linear(self.graph.num_features, self.hidden)
        self.weights = uniform(self.hidden, self.layers, self.hidden, self.hidden)
        self.last = Linear(self.hidden, self.graph.num_classes)

    def logits(self, field: Field) -> Tensor:
        rate, training = self.dropout, self.training
        start = self.first(dropout(field.features, rate, training)).relu_()
        start = start.to(compute_dtype(start.device))
        x = torch.as_tensor(dropout(start, rate, training))
        # The identity and the factor 1 − α go into the weights: a layer is then two products.
        start = start * (self.initial / (1 - self.initial))
        depths = torch.arange(1, self.layers + 1, device=x.device)[:, None, None]
        identity = torch.eye(self.hidden, device=x.device)
        mixed = identity.lerp(self.weights, (self.strength / depths).log1p()) * (1 - self.initial)
        for edges, weight in zip(field.edges, mixed, strict=True):
            x = (edges @ x).add_(outputs_of(edges, start))
            x = relu_dropout(affine(x, weight), rate, training, own_grad=True)
        return self.last(x)

    def hidden_layer(self) -> Hidden:
        return Hidden(inputs_of=[self.last])

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [
            {"params": [*self.first.parameters(), *self.last.parameters()]},
            {"params": [self.weights], "weight_decay": self.layer_decay},
        ]
