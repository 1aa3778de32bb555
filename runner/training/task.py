"""What is predicted for a node: one class, or any number of them.

A task owns what follows from this: the loss and the predictions. Logits are [nodes, classes] in
both. Labels are [nodes] class numbers, or a boolean [nodes, classes] matrix.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from propagation.graph import Graph
from runner.config.settings import Train
from runner.data.dataset import Dataset
from runner.scores import (
    ACCURACY,
    MACRO_F1,
    MICRO_F1,
    SCORES,
    Predictions,
    best_cut,
    deciding,
    macro_f1,
)
from runner.store import Row
from runner.store.result import Result
from runner.training.devices import deterministic

BINS = 15
# Beyond it, a threshold's probability would round to 0 or 1.
LARGEST_LOGIT = 30.0
VALUES_AT_ONCE = 2**22
# A class is rare if it has less than this fraction of the mean class's nodes.
RARE = 0.5
# A class with fewer training nodes, or fewer labelled nodes, is taken for a slip of the pen.
FEWEST_TRAINING, FEWEST_LABELLED = 3, 5
# The powers of the classes' shares that their probabilities may be divided by.
POWERS = [step / 20 for step in range(31)]


@dataclass(frozen=True, eq=False, kw_only=True)
class OneLabel:
    """A softmax over the classes.

    `log_probs`, `node_losses` and `class_counts` are part of a captured step, so they must not
    read a tensor's value.
    """

    classes: int
    metric: str
    """The score that chooses the model."""
    weights: Tensor | None = None
    """The classes' weights in the loss, if they differ."""
    positive: int | None = None
    log_shares: Tensor | None = None
    """Of the classes in training. If set, `fitted` chooses `offsets` from them."""
    offsets: Tensor | None = None
    """Added to the logits before the largest is taken. Of two classes, this is a threshold."""

    tracked = (ACCURACY, "nll", "ece")
    """The cheap scores, which every evaluation logs beside `metric`."""
    reported = (*tracked, *(n for n, score in SCORES.items() if score.one_label and n != ACCURACY))
    """The scores in a result, in their order there."""

    def log_probs(self, logits: Tensor) -> Tensor:
        """What a regularizer takes: distributions along the last dimension."""
        return logits.log_softmax(-1)

    def node_losses(self, losses: Tensor, labels: Tensor) -> Tensor:
        """[views, nodes], weighted by class, from one of a regularizer's terms."""
        return losses if self.weights is None else losses * self.weights[labels]

    def class_counts(self, labels: Tensor, real: Tensor | None) -> Tensor:
        """[classes]: how many of the nodes have each class. `real` masks a padded batch."""
        ones = torch.ones_like(labels) if real is None else real.long()
        with deterministic(False):  # Integers have one sum in any order, and this is far faster.
            return labels.new_zeros(self.classes).index_add_(0, labels, ones).float()

    def nll(self, logits: Tensor, labels: Tensor) -> float:
        return float(F.cross_entropy(logits, labels))

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.softmax(1)

    def predict(self, logits: Tensor) -> Tensor:
        """The predicted labels, in the form of the true ones."""
        return (logits if self.offsets is None else logits + self.offsets.to(logits)).argmax(1)

    def confidence(self, probabilities: Tensor, predicted: Tensor) -> Tensor:
        """[nodes]: the mean probability of each node's predicted classes."""
        return probabilities.gather(1, predicted[:, None])[:, 0]

    def fitted(self, valid_logits: Tensor, valid_labels: Tensor) -> Self:
        """The task with whatever `predict` takes from the validation nodes."""
        if self.log_shares is None:
            return self

        def f1(task: OneLabel) -> float:
            predicted = task.predict(valid_logits)
            nodes = _predictions(task, valid_labels, predicted, lambda cut: valid_logits[:, cut])
            return macro_f1(nodes) or 0.0

        # One number is tuned, since a rare class has too few validation nodes for one of its own.
        return max((replace(self, offsets=-power * self.log_shares) for power in POWERS), key=f1)

    def stored(self) -> Row:
        """The keys that it adds to a result."""
        keys: Row = {} if self.positive is None else {"positive_class": self.positive}
        return keys if self.offsets is None else keys | {"class_offsets": self.offsets.tolist()}

    def judge(self, logits: Tensor, labels: Tensor, calibrate: bool) -> "Judged":
        """With `calibrate`, the result has its bins."""
        # With the peak taken out, these are exact even for large logits.
        peak, predicted = logits.max(1)
        log_total = (logits - peak[:, None]).exp_().sum(1).log_()
        losses = peak - logits.gather(1, labels[:, None])[:, 0] + log_total
        bins = calibration((-log_total).exp(), predicted == labels) if calibrate else None
        if self.offsets is not None:
            predicted = self.predict(logits)

        @cache
        def others() -> Tensor:
            return logits.flip(1) if self.classes == 2 else logits.logsumexp(1, keepdim=True)

        nodes = _predictions(self, labels, predicted, lambda block: logits[:, block] - others())
        return Judged(replace(nodes, positive=self.positive), float(losses.double().mean()), bins)


@dataclass(frozen=True, eq=False, kw_only=True)
class SeveralLabels:
    """The members of `OneLabel`, where each class is a choice of its own between no and yes."""

    classes: int
    metric: str
    weights: Tensor | None = None
    """[classes, 2]."""
    threshold: float = 0.5
    """A node gets every class whose probability reaches it."""

    tracked = (MICRO_F1, "nll")
    _others = (n for n, s in SCORES.items() if s.several_labels and n not in (MICRO_F1, ACCURACY))
    reported = (*tracked, "ece", *_others, ACCURACY)

    def log_probs(self, logits: Tensor) -> Tensor:
        return F.logsigmoid(torch.stack([-logits, logits], -1))

    def node_losses(self, losses: Tensor, labels: Tensor) -> Tensor:
        if self.weights is not None:
            losses = losses * torch.where(labels, self.weights[:, 1], self.weights[:, 0])
        return losses.mean(-1)

    def class_counts(self, labels: Tensor, real: Tensor | None) -> Tensor:
        return (labels if real is None else labels & real[:, None]).sum(0).float()

    def nll(self, logits: Tensor, labels: Tensor) -> float:
        return float(F.binary_cross_entropy_with_logits(logits, labels.to(logits.dtype)))

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.sigmoid()

    def predict(self, logits: Tensor) -> Tensor:
        return logits >= math.log(self.threshold / (1 - self.threshold))

    def confidence(self, probabilities: Tensor, predicted: Tensor) -> Tensor:
        return (probabilities * predicted).sum(1) / predicted.sum(1)

    def fitted(self, valid_logits: Tensor, valid_labels: Tensor) -> Self:
        logits, labels = valid_logits.cpu().numpy(), valid_labels.cpu().numpy()
        cut = best_cut(logits, labels, macro=self.metric == MACRO_F1)
        cut = min(max(cut, -LARGEST_LOGIT), LARGEST_LOGIT)
        return replace(self, threshold=1 / (1 + math.exp(-cut)))

    def stored(self) -> Row:
        return {"threshold": self.threshold}

    def judge(self, logits: Tensor, labels: Tensor, calibrate: bool) -> "Judged":
        nodes = _predictions(self, labels, self.predict(logits), lambda block: logits[:, block])
        bins = self._bins(logits, labels) if calibrate else None
        return Judged(nodes, self.nll(logits, labels), bins)

    def _bins(self, logits: Tensor, labels: Tensor) -> Tensor:
        """A decision is the likelier of no and yes, whatever the threshold."""
        parts = (values.flatten().split(VALUES_AT_ONCE) for values in (logits, labels))
        found = [calibration(x.abs().sigmoid(), (x > 0) == y) for x, y in zip(*parts, strict=True)]
        return torch.stack(found).sum(0)


Task = OneLabel | SeveralLabels


@dataclass(frozen=True)
class Judged:
    """All that the scores of some nodes follow from. `bins` are those of `calibration`."""

    predictions: Predictions
    nll: float
    bins: Tensor | None

    def scores(self, names: Iterable[str]) -> dict[str, float | None]:
        """Computes only what `names` need. A score that these labels do not define is None."""
        known: dict[str, float | None] = {"nll": self.nll}
        if self.bins is not None:
            count, confidence, hits = self.bins
            known["ece"] = float((confidence - hits).abs().sum()) / float(count.sum())
        return {n: SCORES[n].of(self.predictions) if n in SCORES else known[n] for n in names}

    def reliability(self) -> Row:
        """Per confidence bin, the decisions with their mean confidence and accuracy."""
        assert self.bins is not None
        count, *sums = self.bins
        confidence, accuracy = ((total / count.clamp(min=1)).tolist() for total in sums)
        return {"count": count.long().tolist(), "confidence": confidence, "accuracy": accuracy}


def task_of(graph: Graph, settings: Train) -> Task:
    """The task that a run with these settings trains for."""
    metric, classes = deciding(settings.metric, graph.multi_label), graph.num_classes
    balanced = settings.class_weight == "balanced"
    if graph.multi_label:
        yes = graph.train_labels.count_nonzero(0)
        weights = _balanced(torch.stack([len(graph.train) - yes, yes], 1)) if balanced else None
        return SeveralLabels(classes=classes, metric=metric, weights=weights)
    weights = _balanced(graph.train_labels.bincount(minlength=classes)) if balanced else None
    return OneLabel(classes=classes, metric=metric, weights=weights, positive=graph.positive_class)


def metric_for(dataset: Dataset, asked: str) -> str:
    """What `train.metric` comes to. Accuracy would choose a model that ignores a rare class."""
    if asked != "auto":
        return asked
    return MACRO_F1 if _has_rare_class(dataset) else ACCURACY


def with_tuned_offsets(task: Task, dataset: Dataset, graph: Graph) -> Task:
    """For a rare class, the likeliest class is a poor rule, unless accuracy is the aim.

    `graph` has the labels that the run trains on.
    """
    if isinstance(task, SeveralLabels) or task.metric == ACCURACY or not _has_rare_class(dataset):
        return task
    sizes = graph.train_labels.bincount(minlength=task.classes)
    # A class that has no training node gets no lift.
    shares = sizes.where(sizes > 0, sizes.max()) / sizes.max()
    return replace(task, log_shares=shares.log())


def _has_rare_class(dataset: Dataset) -> bool:
    """The answer is the same for all splits of the data, so that their runs can be compared.

    Where splits vary, that takes the class counts of all labelled nodes, held-out ones included.
    """
    if dataset.multi_label or dataset.named:
        return False
    labels, fewest = dataset.graph.train_labels, FEWEST_TRAINING
    if dataset.split_varies:
        labels, fewest = dataset.labels[dataset.labels >= 0], FEWEST_LABELLED
    sizes = labels.bincount()
    sizes = sizes[sizes >= fewest] if (sizes >= fewest).sum() > 1 else sizes[sizes > 0]
    return bool(sizes.min() < RARE * sizes.float().mean())


def stored_task(result: Result) -> Task:
    """A finished run's task, ready to predict. It needs no graph and no labels."""
    classes, metric = len(result.class_names), result.metric
    if result.threshold is None:
        offsets = torch.tensor(result.class_offsets) if result.class_offsets else None
        return OneLabel(classes=classes, metric=metric, offsets=offsets)
    return SeveralLabels(classes=classes, metric=metric, threshold=result.threshold)


def calibration(confidence: Tensor, correct: Tensor) -> Tensor:
    """[3, BINS]: nodes, summed confidence and hits in the bins (0, 1/15], (1/15, 2/15], ..."""
    bins = (confidence * BINS).ceil().nan_to_num().long().clamp(1, BINS) - 1
    values = torch.stack([torch.ones_like(confidence), confidence, correct]).double()
    if bins.is_cpu:
        return values.new_zeros(3, BINS).index_add_(1, bins, values)
    # On a GPU, a repeatable `index_add_` adds each bin's values one after the other.
    return values @ (bins[:, None] == torch.arange(BINS, device=bins.device)).double()


def _balanced(sizes: Tensor) -> Tensor:
    """Along the last dimension, each class that occurs gets the same total, and the mean is 1."""
    present = (sizes > 0).sum(-1, keepdim=True)
    return (sizes.sum(-1, keepdim=True) / (present * sizes.clamp(min=1))).float()


def _predictions(
    task: Task, labels: Tensor, predicted: Tensor, columns: Callable[[slice], Tensor]
) -> Predictions:
    return Predictions(
        labels=labels.cpu().numpy(),
        predicted=predicted.cpu().numpy(),
        evidence=lambda block: columns(block).T.contiguous().cpu().numpy(),
        classes=task.classes,
        threads=torch.get_num_threads(),
    )
