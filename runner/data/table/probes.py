"""The two questions that look at labels. Both are given the training nodes' labels alone."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from operator import eq
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from pyarrow import compute as pc
from scipy.stats import rankdata

from runner.data.table.column import Column, bare, plain, spread, whole, words
from runner.data.table.parts import NO, YES

PROBED_NODES, PROBED_CLASSES, FEWEST_NODES = 4000, 8, 20
# Features are weak if their skill is below this share of what the edges reach.
WEAK = 1 / 3
EDGE_VISITS = 20_000_000
# So many nodes must bear a copy out, beyond those that any column would match by chance.
EVIDENCE = 5
# The share of nodes in which a copy may differ. More may, if it has the label's name or words.
SLIPS, SLIPS_OF_A_NAMESAKE = 0.03, 0.2
# A copy that the sample shows is confirmed on so many nodes. A list is slow to turn into text.
CONFIRMING_NODES, PROBED_LISTS = 100_000, 500
# The share of a numeric copy's variance that may lie within the classes.
JITTER = 0.001


class Copies:
    """Finds what gives the label away, in a sample of the training nodes with every class in it.

    `labels` are those of `train`. Of the other rows it knows only which are `unlabelled`.
    """

    def __init__(
        self, label: Column, train: np.ndarray, labels: np.ndarray, unlabelled: np.ndarray
    ) -> None:
        self.all_labels, self.unlabelled = label, spread(unlabelled, PROBED_LISTS)
        self.sample = cache(partial(_sample, train, labels))
        self.label = label.take(self.sample(PROBED_NODES)[0])

    def is_copy(self, column: Column) -> bool:
        # Rare classes are over-represented, so a small sample misses a flag's false alarms.
        sizes = [PROBED_LISTS] if column.is_nested else [PROBED_NODES, CONFIRMING_NODES]
        return all(self._is_copy_among(column, *self.sample(size)) for size in sizes)

    def _is_copy_among(
        self, column: Column, nodes: np.ndarray, classes: np.ndarray, labels: np.ndarray
    ) -> bool:
        """Whether the class decides the cell, as in a copy, a one-hot column or a coarser label.

        A column that decides the class may be an honest feature, unless it is named after the
        label, or is empty where the label is.
        """
        empty = column.take(self.unlabelled).gaps()
        column = column.take(nodes)
        # Where few nodes share a class, only the same words show a copy.
        if all(map(eq, _sorted_words(column), _sorted_words(self.all_labels.take(nodes)))):
            return True
        filled = ~column.gaps()
        if _decides(classes, filled.astype(int), SLIPS):
            return True
        withheld = len(empty) >= EVIDENCE and empty.mean() > (~filled).mean() + 0.5
        numbers = pd.to_numeric(column.text.to_pylist(), errors="coerce").astype(float)
        if np.isfinite(numbers).all() and _constant_in_classes(numbers[:, None], classes):
            return True
        known = np.isfinite(numbers)
        if withheld and _are_bands(numbers[known], classes[known]):
            return True
        if labels.ndim == 2 and len(column.text.unique()) == 2:  # It may copy one of the labels.
            flag = column.distinct()[1]
            agreements = np.abs((labels == flag[:, None]).mean(0) - 0.5)
            if _decides(labels[:, agreements.argmax()].astype(int), flag, SLIPS):
                return True
        column, classes = column.take(np.flatnonzero(filled)), classes[filled]
        namesake = self._is_namesake(column)
        # A copy may carry a serial number, as in "oak 17".
        for texts in (column.text, pc.replace_substring_regex(column.text, r"(\pL.*?)\d+$", r"\1")):
            values, names = pd.factorize(np.array([plain(whole(t)) for t in texts.to_pylist()]))
            if not 1 < len(names) <= max(len(column) / 2, 2):
                continue
            if _decides(classes, values, SLIPS_OF_A_NAMESAKE if namesake else SLIPS):
                return True
            if (namesake or withheld) and _decides(values, classes, SLIPS):
                return True
        return False

    def copies_in(self, matrix: Any) -> list[int]:
        """The columns of a matrix, with a row for each node, that are constant in each class."""
        rows = matrix.tocsr() if scipy.sparse.issparse(matrix) else matrix
        nodes, classes, _ = self.sample(PROBED_NODES)
        return _constant_in_classes(rows[nodes], classes) if matrix.dtype.kind in "biuf" else []

    def _is_namesake(self, column: Column) -> bool:
        """Whether it is called like label_id or old_topic, or spells out the classes' names."""
        name = bare(self.label.name)
        if {name, "label"} & {*words(column.name)} or (len(name) > 3 and name in bare(column.name)):
            return True
        spelt = {cell for cell in self.label.lowered()[0] if cell[:1].isalpha()} - YES - NO
        return len(spelt & set(column.lowered()[0])) > 1


def _sample(train: np.ndarray, labels: np.ndarray, size: int) -> tuple[np.ndarray, ...]:
    """`size` training nodes and some more of each class, with their classes and labels."""
    nodes, kinds = labels.nonzero() if labels.ndim == 2 else (np.arange(len(labels)), labels)
    shuffled = pd.DataFrame({"node": nodes, "kind": kinds}).sample(frac=1, random_state=0)
    each = max(size // 10 // (kinds.max(initial=0) + 1), 2 * EVIDENCE)
    more = shuffled.groupby("kind").head(each).node
    picked = np.union1d(spread(np.arange(len(train)), size), more)
    # With several labels a node, each combination counts as a class.
    classes = np.unique(labels[picked], axis=0, return_inverse=True)[1].ravel()
    return train[picked], classes, labels[picked]


def _constant_in_classes(sample: Any, classes: np.ndarray) -> list[int]:
    rows = np.flatnonzero(np.bincount(classes)[classes] >= EVIDENCE)
    classes = np.unique(classes[rows], return_inverse=True)[1]
    if not classes.any():
        return []
    sample = scipy.sparse.csr_array(sample[rows].astype(float))
    used = np.unique(sample.indices)
    sample, sizes = sample[:, used], np.bincount(classes)
    members = scipy.sparse.csr_array((np.ones(len(rows)), (classes, np.arange(len(rows)))))
    squares = sample.power(2).sum(0)
    within = squares - (members @ sample).power(2).T @ (1 / sizes)
    total = squares - sample.sum(0) ** 2 / len(rows)
    varies = total > 1e-9 * squares
    return list(used[varies & (within <= JITTER * total)].tolist())


def _are_bands(numbers: np.ndarray, classes: np.ndarray) -> bool:
    """Whether each class is a range of the numbers, as a price's band is."""
    ties = np.random.default_rng(0).random(len(numbers))
    changes = np.count_nonzero(np.diff(classes[np.lexsort((ties, numbers))]))
    sizes = np.unique(classes, return_counts=True)[1]
    evidence = len(classes) - sizes.max(initial=0) - len(sizes)
    return bool(evidence >= EVIDENCE and changes < len(sizes) + SLIPS * evidence)


def _sorted_words(column: Column) -> Iterator[list[str]]:
    return (sorted(re.findall(r"[-\w]+", cell.as_py().lower())) for cell in column.text)


def _decides(cause: np.ndarray, effect: np.ndarray, slips: float) -> bool:
    """Whether nodes of the same `cause` have the same `effect`, and not just the commonest one."""
    table = scipy.sparse.csr_array((np.ones(len(cause), int), (cause, effect)))
    totals = table.sum(0)
    uncommon = totals.sum() - totals.max()
    exceptions = totals.sum() - table.max(1).sum()
    by_chance = table.nnz - (table[:, [totals.argmax()]] > 0).sum()
    evidence = uncommon - by_chance
    return bool(evidence >= EVIDENCE and exceptions <= slips * evidence)


def edges_say_far_more(
    features: Any, ends: Sequence[np.ndarray], train: np.ndarray, labels: np.ndarray
) -> bool:
    """Whether the features say next to nothing about the `labels` of `train`, and the edges much.

    Two halves of a sample predict each other: by ridge regression on the features, and by label
    propagation. The neighbours' features get a try too, as some graphs are solved only by those.
    """
    probed = spread(np.arange(len(train)), PROBED_NODES)
    targets = _indicators(labels)
    half = np.random.default_rng(0).permutation(len(probed)) % 2
    if len(probed) < FEWEST_NODES:
        return False
    nodes, truth = train[probed], targets[probed]
    own = _skill(_regressed(features[nodes], truth, half), truth)
    if own >= WEAK:
        return False
    count = features.shape[0]
    links = scipy.sparse.coo_array((np.ones(len(ends[0]), np.float32), tuple(ends)), (count, count))
    structure = _skill(_propagated(links, train, targets, probed, half), truth)
    if structure < max(own / WEAK, 0.1, 3 / np.sqrt(len(probed))):
        return False
    near = links.tocsr()[nodes] + links.T.tocsr()[nodes]
    means = scipy.sparse.diags_array(1 / np.maximum(near.sum(1), 1)) @ near @ features
    return _skill(_regressed(means, truth, half), truth) < 0.95 * structure


def _indicators(labels: np.ndarray) -> np.ndarray:
    """[nodes, classes], for the largest classes."""
    sizes = labels.sum(0) if labels.ndim == 2 else np.bincount(labels)
    largest = np.argsort(-sizes, kind="stable")[:PROBED_CLASSES]
    return labels[:, largest] if labels.ndim == 2 else labels[:, None] == largest


def _regressed(features: Any, truth: np.ndarray, half: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import Ridge

    if scipy.sparse.issparse(features):
        features = scipy.sparse.csr_array(features)
        features = features[:, np.unique(np.append(features.indices, 0))]
    scores = np.empty(truth.shape)
    for side in (0, 1):
        known = truth[half != side].astype(float)
        model = Ridge(solver="lsqr", tol=1e-2).fit(features[half != side], known - known.mean(0))
        scores[half == side] = model.predict(features[half == side]).reshape(-1, truth.shape[1])
    return scores


def _propagated(
    links: Any, train: np.ndarray, targets: np.ndarray, probed: np.ndarray, half: np.ndarray
) -> np.ndarray:
    """Both halves at once, each in columns of its own, where its labels are hidden."""
    count, width = links.shape[0], targets.shape[1]
    state = np.zeros((count, 2, width), np.float32)
    state[train] = (targets - targets.mean(0)).astype(np.float32)[:, None]
    state[train[probed], half] = 0
    state = state.reshape(count, -1)
    degrees = np.maximum(links.sum(0) + links.sum(1), 1)[:, None]
    scores = np.zeros((len(probed), width))
    for _ in range(np.clip(EDGE_VISITS // max(links.nnz, 1) // 2, 2, 8)):
        state = (links @ state + links.T @ state) / degrees
        scores += state.reshape(count, 2, width)[train[probed], half]
    return scores


def _skill(scores: np.ndarray, truth: np.ndarray) -> float:
    """The classes' mean of 2 · ROC-AUC - 1, by their sizes: 0 is guessing and 1 is perfect."""
    yes, no = truth.sum(0), (~truth).sum(0)
    ranks = (rankdata(scores, axis=0) * truth).sum(0)
    gini = (2 * ranks - yes * (len(truth) + 1)) / np.maximum(yes * no, 1)
    return float(gini @ yes / max(yes.sum(), 1))
