"""Adaptive Label Smoothing (Zhou et al., 2021, Eq. 3 to 5)."""

import math

import torch
from torch import Tensor, nn

from propagation.affine import affine
from propagation.bounds import Fraction, Natural, NonNegative
from propagation.diffusion import CLASS_BLOCK, propagate_labels
from propagation.random import key_of
from regularizers.base import Regularizer
from regularizers.refined import refined_sums


class AdaptiveLabelSmoothing(Regularizer):
    """Soft labels softmax(W y⁽ᴷ⁾) from propagated labels y⁽ᴷ⁾, kept near uniform by a KL term.

    With several labels a node, a sigmoid of each class replaces the softmax.
    """

    residual: Fraction = 0.1
    """β of Eq. 3."""
    steps: Natural = 2
    """K of Eq. 3. With 0, W acts on the hard label: the ablation without propagation."""
    kl_weight: NonNegative = 0.01
    """γ of Eq. 5."""
    refine: bool = True
    """False uses y⁽ᴷ⁾ itself, without W or the KL term: the ablation without refinement."""
    normalize: bool = False
    """Scale each y⁽ᴷ⁾ to sum to 1. A row of zeros becomes the hard label."""

    capturable = True
    multi_label = True
    constant_attributes = ("prior",)

    def build(self) -> None:
        graph = self.graph
        if self.normalize:
            graph.require_one_label("regularizer.normalize", "Set it to false.")
        graph.require_memory(
            2 * graph.num_nodes * min(graph.num_classes, CLASS_BLOCK)
            + 3 * len(graph.train) * graph.num_classes,
            "its propagated labels",
            "Use regularizer=ls or plain, or fewer classes.",
        )
        self.prior = propagate_labels(graph, self.residual, self.steps, graph.train)
        if self.normalize:
            mass = self.prior.sum(1, keepdim=True)
            self.prior = torch.where(mass > 0, self.prior / mass, graph.one_hot())
        if self.refine:
            # W has its own generator, so the backbone starts the same under every regularizer.
            own = torch.Generator().manual_seed(key_of(self.seed, "relevance"))
            bound = graph.num_classes**-0.5
            start = torch.empty(graph.num_classes, graph.num_classes)
            self.relevance = nn.Parameter(start.uniform_(-bound, bound, generator=own))

    def soft_labels(self, nodes: Tensor) -> Tensor:
        if self.refine:
            return self._scores(nodes).softmax(-1)
        prior = self.prior[self.slots[nodes]]
        # Rounding can take a propagated label just past 1.
        return torch.stack([(1 - prior).relu(), prior], -1) if self.graph.multi_label else prior

    def terms(self, log_probs: Tensor, nodes: Tensor, alpha: float) -> dict[str, Tensor]:
        if not self.refine:
            return super().terms(log_probs, nodes, alpha)
        labels = self.labels[self.slots[nodes]].long()
        hard, soft, negentropy = refined_sums(log_probs, self._scores(nodes), labels)
        penalty = self.kl_weight * (negentropy + math.log(self.outcomes))
        return {"hard": (alpha - 1) * hard, "soft": -alpha * soft, "kl": penalty.expand(hard.shape)}

    def matrices(self) -> dict[str, Tensor]:
        return {"softmax_w": self.relevance.detach().softmax(1)} if self.refine else {}

    def _scores(self, nodes: Tensor) -> Tensor:
        """W y⁽ᴷ⁾. With several labels a node, each class has a score for no and one for yes."""
        scores = affine(self.prior.index_select(0, self.slots[nodes]), self.relevance.T)
        return (
            torch.stack([torch.zeros_like(scores), scores], -1)
            if self.graph.multi_label
            else scores
        )
