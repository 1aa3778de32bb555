"""What the loop asks of a backbone."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from backbones.networks.perceptron import Hidden
from propagation.component import Component
from propagation.errors import InputError
from propagation.fields import Field
from propagation.graph import Features, Graph
from propagation.masked_labels import Masked, mask_labels
from propagation.padding import Room
from propagation.sampling.epochs import Shuffled

Change = Callable[[Features], Features]
USE_A_SAMPLER = "Use backbone=graphsage, cluster_gcn, graphsaint, mlp or sign."
REMEMBERED_LISTS = 2


@dataclass(frozen=True, eq=False)
class Batch:
    """One step's work. `forward` reads nothing else of the graph, so a batch can change device.

    `nodes` are the training nodes with a loss, possibly none. The loss is their mean, or their
    sum under `weights`. A graph network's `inputs` are a `Field`. Those of another backbone are
    tensors, `Csr`, and lists, tuples or dataclasses of them.
    """

    nodes: Tensor
    inputs: Any
    weights: Tensor | None = None
    real: Tensor | None = None
    """In a padded batch, which of `nodes` count. The others have weight 0."""
    unlabelled: Tensor | None = None
    """If a regularizer asked: nodes without a training label. Their logits follow `nodes`'."""
    real_unlabelled: Tensor | None = None
    """In a padded batch, which of `unlabelled` count."""
    count: Tensor | None = None
    """In a padded batch of single rows, how many are real."""

    @classmethod
    def padded(
        cls, graph: Graph, rows: Tensor, inputs: Any, real: Tensor, weights: Tensor | None
    ) -> Self:
        """The batch whose `inputs` give the logits of `rows`, of which the `real` get a loss."""
        # A regularizer takes training nodes only, so one of those stands in for the others.
        nodes = torch.where(real, rows, graph.train[:1])
        weights = real / real.sum().clamp(min=1) if weights is None else real * weights
        return cls(nodes, inputs, weights, real)

    @property
    def num_outputs(self) -> int:
        """The rows of logits. In a padded batch, `nodes` and `unlabelled` each list all rows."""
        apart = self.unlabelled is not None and self.real is None
        return len(self.nodes) + (len(self.unlabelled) if apart else 0)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Feed:
    """Batches for a CUDA graph, which repeats the same work on tensors of the same sizes.

    `draw(epoch, index)` runs before each replay, and gives all that sets one batch apart: some
    integers, and tensors on the GPU. `batch` is recorded. It gets those, the integers as a tensor.
    """

    draw: Callable[[int, int], tuple[list[int], Any]]
    batch: Callable[[Tensor, Any], Batch]


class Uncapturable(Exception):
    """Says why a run's steps cannot be captured as a CUDA graph."""


@dataclass(frozen=True, eq=False)
class Output:
    """`logits` is [views, batch nodes, classes]. The scalar `penalties` join the loss."""

    logits: Tensor
    penalties: dict[str, Tensor] = field(default_factory=dict)


class Backbone(Component):
    """A network and its batches. `build` may narrow `self.graph`; the regularizer sees that."""

    multi_label: ClassVar[bool] = True
    """False if the method itself treats its logits as one distribution over the classes."""

    masks_labels: ClassVar[bool] = False
    """Whether its batches follow `graph.masking`. Only the class that says so counts."""

    takes_weights: ClassVar[bool] = False
    """Whether it is right on a graph with edge weights. Only the class that says so counts."""

    def __post_init__(self) -> None:
        if not vars(type(self)).get("takes_weights"):
            remedy = "If the class uses them, or reads no edges, give it takes_weights = True."
            self.graph.require_unweighted(type(self).__name__, remedy)
        if not self.multi_label:
            self.graph.require_one_label(type(self).__name__, USE_A_SAMPLER)
        if self.graph.masking:
            require_masking(type(self))
        self.with_unlabelled = False
        """Set before the first batch if a regularizer wants `Batch.unlabelled`."""
        self.changes_features = False
        """Set likewise by a regularizer that calls `with_features`."""
        self.epoch_labels: Masked | None = None
        self._unlabelled_order: Shuffled | None = None
        self._remembered: list[tuple[Tensor, Any]] = []
        super().__post_init__()

    @property
    def batches_per_epoch(self) -> int:
        """Those of `self.shuffled`, a `Shuffled` that a class with mini-batches sets."""
        shuffled = getattr(self, "shuffled", None)
        return len(shuffled) if isinstance(shuffled, Shuffled) else 1

    def batch(self, epoch: int, index: int) -> Batch:
        """A pure function of its arguments and the seed."""
        raise NotImplementedError

    def enter_epoch(self, epoch: int) -> None:
        """Set `epoch_labels` for the next batch. A class that `masks_labels` calls this first."""
        if self.graph.masking and (self.epoch_labels is None or self.epoch_labels.epoch != epoch):
            self.epoch_labels = mask_labels(self.graph.masking, self.seed, epoch)

    def scored_nodes(self, nodes: Tensor) -> Tensor:
        """Those of these training nodes that get a loss: all, unless their label is an input."""
        return nodes[self.epoch_labels.hidden[nodes]] if self.epoch_labels else nodes

    def seeds_of(self, order: Shuffled, epoch: int, index: int, scored: bool = True) -> Tensor:
        """A batch of `order`, or only its `scored` nodes. If asked, unlabelled ones follow."""
        seeds = order.batch(epoch, index)
        seeds = self.scored_nodes(seeds) if scored else seeds
        if not (self.with_unlabelled and len(self.graph.unlabelled)):
            return seeds
        if self._unlabelled_order is None:
            self._unlabelled_order = Shuffled(self.graph.unlabelled, order.batch_size, self.seed)
        others = self._unlabelled_order
        return torch.cat([seeds, others.batch(*divmod(epoch * len(order) + index, len(others)))])

    def batch_for(self, rows: Tensor, inputs: Any, weights: Tensor | None = None) -> Batch:
        """The batch whose `inputs` give the logits of `rows`: training nodes, then any others."""
        if not self.with_unlabelled:
            return Batch(rows, inputs, weights)
        count = int((self.graph.train_slot[rows] >= 0).sum())
        weights = None if weights is None else weights[:count]
        return Batch(rows[:count], inputs, weights, unlabelled=rows[count:])

    def with_features(self, batch: Batch, change: Change) -> Batch:
        """The batch with `change` applied to each matrix of input features that it holds."""
        if not isinstance(batch.inputs, Field):
            raise InputError(
                f"{type(self).__name__} cannot have its input features changed, as this "
                f"regularizer needs. {USE_A_SAMPLER}"
            )
        return replace(batch, inputs=replace(batch.inputs, features=change(batch.inputs.features)))

    def padded_inputs(self, inputs: Any, rows: int, room: Room) -> Any:
        """A batch's inputs at the sizes that `room` gives, with at least so many output rows."""
        if not isinstance(inputs, Field):
            raise Uncapturable(f"the sizes of {type(self).__name__}'s batches vary")
        return inputs.padded(rows, room)

    def device_feed(self) -> Feed | None:
        """A way to draw the batches inside a CUDA graph. Without one, `batch` runs outside it."""
        return None

    def forward(self, batch: Batch, step: int) -> Output:
        raise NotImplementedError

    def infer(self) -> Tensor:
        """[target nodes, classes]: exact logits."""
        raise NotImplementedError

    def predict(self, nodes: Tensor) -> Tensor:
        """[nodes, classes]: logits for the evaluations during training."""
        return self.infer()[nodes]

    def remembered(self, nodes: Tensor, compute: Callable[[Tensor], Any]) -> Any:
        """`compute(nodes)`, once for each tensor. Evaluations ask for the same few every time."""
        for known, value in self._remembered:
            if known is nodes:
                return value
        self._remembered = [(nodes, compute(nodes)), *self._remembered][:REMEMBERED_LISTS]
        return self._remembered[0][1]

    def hidden_layer(self) -> Hidden:
        """What `infer` computes before the logits, for embeddings. By default `network` says."""
        network = getattr(self, "network", None)
        return getattr(network, "hidden_layer", Hidden)()

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The optimiser's groups. One without `weight_decay` gets `train.weight_decay`."""
        return [{"params": list(self.parameters())}]


def require_masking(kind: Any) -> None:
    """Refuse a backbone that would show a scored node its own label."""
    if not vars(kind).get("masks_labels"):
        inherited = getattr(kind, "masks_labels", False)
        remedy = (
            "Set masks_labels = True in it, if its batches are its base's."
            if inherited
            else USE_A_SAMPLER
        )
        raise InputError(
            f"{kind.__name__} cannot take features=masked_labels, which recipe=strong also uses. "
            + remedy
        )


def scaled(wanted: float, least: int, most: int) -> int:
    """A size that follows the graph, within bounds."""
    return max(least, min(round(wanted), most))
