"""Scores a model on the splits. This is the only code in training that reads held-out labels."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from propagation.errors import InputError
from runner.data.dataset import Dataset
from runner.scores import ACCURACY, SCORES
from runner.store import Row
from runner.training.breakdowns import Breakdowns
from runner.training.model import Model
from runner.training.task import Task

SPLITS = ("train", "valid", "test")


class Evaluator:
    """`tracked` names the splits to score during training. Validation is always among them.

    A split that is not among the `scored` ones has None for each score.
    """

    def __init__(
        self,
        dataset: Dataset,
        device: torch.device,
        tracked: Sequence[str],
        task: Task,
        scored: Sequence[str] = SPLITS,
    ) -> None:
        self.dataset, self.task, self.scored = dataset, task, scored
        self.nodes = {split: getattr(dataset.graph, split).to(device) for split in SPLITS}
        labels = dataset.labels.to(device)
        self.labels = {split: labels[nodes] for split, nodes in self.nodes.items()}
        wanted = SPLITS if tracked == "auto" else (*tracked, "valid")
        self.tracked = [split for split in scored if split in wanted]
        self.tracked_nodes = torch.cat([self.nodes[split] for split in self.tracked])
        self.breakdowns = Breakdowns(dataset)
        self._require_metric()
        self._require_trained_classes()

    def progress(self, model: Model, logits_of: Callable[[Tensor], Tensor], in_full: bool) -> Row:
        """The cheap scores and `train.metric` on validation.

        `in_full` adds the other tracked splits, and the mean entropy of the soft labels.
        """
        splits = self.tracked if in_full else ["valid"]
        logits = logits_of(self.tracked_nodes if in_full else self.nodes["valid"])
        parts = dict(zip(splits, logits.split([len(self.nodes[s]) for s in splits]), strict=True))
        task = self.task.fitted(parts["valid"], self.labels["valid"])
        row: Row = {}
        for split, part in parts.items():
            judged = task.judge(part, self.labels[split], calibrate="ece" in task.tracked)
            scores = judged.scores([*task.tracked, task.metric])
            row |= {f"{split}/{name}": value for name, value in scores.items() if value is not None}
        if not in_full:
            return row
        with torch.no_grad():
            chunks = model.backbone.graph.train.to(model.device).split(65_536)
            soft = map(model.regularizer.soft_labels, chunks)
            entropy = sum(float(torch.special.entr(labels).sum()) for labels in soft)
        return row | {"soft_label_entropy": entropy / len(self.nodes["train"])}

    def final(self, logits: Tensor) -> Row:
        """A result's keys, from the logits of all target nodes.

        `metrics` holds every split's scores. The breakdowns beside it are of the test nodes.
        """
        task = self.task.fitted(logits[self.nodes["valid"]], self.labels["valid"])
        judged = {
            split: task.judge(logits[nodes], self.labels[split], calibrate=True)
            for split, nodes in self.nodes.items()
        }
        metrics = {split: judged[split].scores(task.reported) for split in SPLITS}
        if self.dataset.evaluator:
            predicted = task.predict(logits)
            for split, nodes in self.nodes.items():
                metrics[split][ACCURACY] = self.dataset.accuracy(predicted[nodes], nodes)
        metrics |= {s: dict.fromkeys(task.reported) for s in SPLITS if s not in self.scored}
        found = {"metrics": metrics, "reliability": judged["test"].reliability()}
        valid, test = judged["valid"].predictions, judged["test"].predictions
        found |= self.breakdowns.of(task, logits, valid, test)
        return found | task.stored() | test.by_class()

    def valid_loss(self, logits: Tensor) -> float:
        return self.task.nll(logits, self.labels["valid"].to(logits.device))

    def _require_trained_classes(self) -> None:
        """A few nodes of a class that training lacks count as errors, as on ogbn-products."""
        if self.dataset.multi_label:
            return
        trained, valid = self.labels["train"].unique(), self.labels["valid"]
        strangers = int((~torch.isin(valid, trained)).sum())
        if len(trained) < 2 or 2 * strangers > len(valid):
            raise InputError(
                f"The training nodes have {len(trained):,} of the {self.task.classes:,} classes, "
                f"and not those of {strangers:,} of the {len(valid):,} validation nodes. "
                "Use another dataset.split or more labels, and check that the labels are not "
                "names or measurements."
            )

    def _require_metric(self) -> None:
        task, labels = self.task, self.labels["valid"]
        if task.metric not in task.reported:
            raise InputError(f"train.metric={task.metric} is not for such labels. Choose another.")
        blank = torch.zeros(len(labels), task.classes, device=labels.device)
        if SCORES[task.metric].of(task.judge(blank, labels, calibrate=False).predictions) is None:
            raise InputError(
                f"train.metric={task.metric} needs validation nodes both in and outside a "
                "class, and this split has none. Use another split or another train.metric."
            )
