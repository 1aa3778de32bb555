"""A run's `train.metric` on parts of its nodes, so that a report needs no data."""

from functools import cache, cached_property

import numpy as np
import torch
from torch import Tensor

from runner.data.dataset import Dataset
from runner.data.raw import has_label
from runner.scores import SCORES, Predictions
from runner.store import Row
from runner.store.result import FOLDS
from runner.training.task import Task

HOMOPHILY_BINS = 5
# The jackknife scores the nodes once a fold, so a large validation set is sampled.
SAMPLED_LOGITS, FEWEST_SAMPLED = 2**18, 5000
ENTRIES_AT_ONCE = 2**22


class Breakdowns:
    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.labels = dataset, dataset.labels.cpu().numpy()
        self.valid, self.test = dataset.graph.valid.cpu().numpy(), dataset.graph.test.cpu().numpy()

    def of(self, task: Task, logits: Tensor, valid: Predictions, test: Predictions) -> Row:
        """A result's keys. `logits` are those of all target nodes."""

        def score(split: Predictions, nodes: np.ndarray, places: np.ndarray) -> float | None:
            @cache
            def ranked() -> Predictions:  # Only a score of the ranking reads the logits.
                ids, labels = torch.from_numpy(nodes[places]), torch.from_numpy(part.labels)
                return task.judge(logits[ids.to(logits.device)].cpu(), labels, False).predictions

            part = Predictions(
                labels=split.labels[places],
                predicted=split.predicted[places],
                evidence=lambda block: ranked().evidence(block),
                classes=split.classes,
                positive=split.positive,
            )
            value = SCORES[task.metric].of(part) if len(places) else None
            return value if value is not None and np.isfinite(value) else None

        found: Row = {
            name: {
                "nodes": list(map(len, bins)),
                "score": [score(test, self.test, b) for b in bins],
            }
            for name, bins in self._bins.items()
        }
        step = 1 + len(self.valid) // max(SAMPLED_LOGITS // task.classes, FEWEST_SAMPLED)
        sample = np.arange(0, len(self.valid), step)
        folds = self._folds[self.valid[sample]]
        without = np.array(
            [score(valid, self.valid, sample[folds != k]) or 0 for k in range(FOLDS)]
        )
        noise = (without.mean() - without) * np.sqrt((FOLDS - 1) / FOLDS / step)
        return found | {"valid_noise": noise.round(6).tolist()}

    @cached_property
    def _folds(self) -> np.ndarray:
        """By a node's place in the files, so that it is in the same fold in every run and split."""
        folds = np.empty(len(self.dataset.rows), np.int8)
        folds[self.dataset.rows] = np.random.default_rng(0).integers(FOLDS, size=len(folds))
        return folds

    @cached_property
    def _bins(self) -> dict[str, list[np.ndarray]]:
        """Places in the test set: by degree 0, 1, 2–3, 4–7, ..., and by fifths of homophily."""
        degrees = self.dataset.graph.adjacency.degrees.cpu().numpy()[self.test]
        alike, labelled = self._neighbours(degrees)
        octaves = np.frexp(degrees)[1]
        fifths = np.minimum(HOMOPHILY_BINS * alike // np.maximum(labelled, 1), HOMOPHILY_BINS - 1)
        fifths[labelled == 0] = -1
        return {
            "by_degree": [np.flatnonzero(octaves == k) for k in range(octaves.max(initial=0) + 1)],
            "by_homophily": [np.flatnonzero(fifths == k) for k in range(HOMOPHILY_BINS)],
        }

    def _neighbours(self, degrees: np.ndarray) -> np.ndarray:
        """[2, test nodes]: the neighbours that share a label with the node, and that have any."""
        adjacency, labels = self.dataset.graph.adjacency, self.labels
        known = np.pad(has_label(labels), (0, len(adjacency) - len(labels)))
        codes = np.packbits(labels, axis=1) if labels.ndim == 2 else labels.astype(np.int32)
        blocks = degrees.cumsum() * codes[0].size // ENTRIES_AT_ONCE
        counts = []
        for nodes in np.split(self.test, np.flatnonzero(np.diff(blocks)) + 1):
            block = adjacency[torch.from_numpy(nodes).to(adjacency.device)].to("cpu")
            rows, columns = block.row_ids().numpy(), block.indices.numpy()
            labelled = known[columns]
            rows, other = rows[labelled], codes[columns[labelled]]
            own = codes[nodes][rows]
            alike = (own & other).any(1) if labels.ndim == 2 else own == other
            counts.append([np.bincount(part, minlength=len(nodes)) for part in (rows[alike], rows)])
        return np.concatenate(counts, axis=1)
