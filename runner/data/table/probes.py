"""Whether a column gives the label away. Only the training nodes' labels are looked at."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from operator import eq
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from pyarrow import compute as pc

from runner.data.raw import spread
from runner.data.table.column import Column, bare, plain, whole, words
from runner.data.table.parts import NO, YES

PROBED_NODES = 4000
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
        return self.spells_classes(column)

    def spells_classes(self, column: Column) -> bool:
        spelt = {cell for cell in self.label.lowered()[0] if cell[:1].isalpha()} - YES - NO
        return len(spelt & set(column.lowered()[0])) > 1


class EdgeCopies:
    """Finds a column of the edges that holds the class of an end, or those of both ends."""

    def __init__(
        self, label: Column, train: np.ndarray, labels: np.ndarray, ends: Sequence[np.ndarray]
    ) -> None:
        """`labels` are those of all nodes. Only the rows of `train` are read."""
        self.sides = []
        for end in ends:
            nodes, rows = np.unique(end, return_index=True)
            known = np.intersect1d(nodes, train)
            if len(known):  # Each node stands with the first of its edges.
                first = np.zeros(max(len(labels), 1), int)
                first[nodes] = rows
                self.sides.append((Copies(label, known, labels[known], known[:0]), first))
        self.within = spread(np.flatnonzero(np.isin(ends, train).all(0)), PROBED_NODES)
        both = np.concatenate([labels[end[self.within]] for end in ends])
        self.pairs = np.unique(both, axis=0, return_inverse=True)[1].reshape(2, -1)

    def is_copy(self, column: Column) -> bool:
        for copies, first in self.sides:
            if copies.is_copy(column.take(first)) or copies.spells_classes(column.sample()):
                return True
        if not len(self.within):
            return False
        values = column.take(self.within).distinct()[1]
        ordered, either_way = (
            np.unique(pairs, axis=1, return_inverse=True)[1].ravel()
            for pairs in (self.pairs, np.sort(self.pairs, axis=0))
        )
        return _decides(ordered, values, SLIPS) and _decides(values, either_way, SLIPS)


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
