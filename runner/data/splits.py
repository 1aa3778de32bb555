"""Training, validation and test nodes, in the numbering of the raw files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from propagation.errors import InputError
from runner.data.formats import read_npz
from runner.data.raw import has_label
from runner.data.request import Options

PARTS = ("train", "valid", "test")
RANDOM_TENTHS = {"random": (6, 8), "tenth": (1, 2)}
"""After how many tenths of the shuffled nodes the training and the validation nodes end."""
Split = Sequence[np.ndarray]
Published = Sequence[Sequence[np.ndarray | None]]


def choose(
    options: Options,
    labels: np.ndarray,
    class_names: list[str],
    published: Published,
    unknown: np.ndarray | None = None,
) -> Split:
    """Three sets of labelled nodes, disjoint and not empty."""
    kind = options.split
    if kind == "auto":
        kind = "public" if published else "random"
    in_file = [_from_file(options.split_file, len(labels))] if options.split_file else []
    known = labelled_nodes(labels, in_file or published, unknown)
    labelled = np.flatnonzero(known)
    # GRAND+ draws with the legacy generator, whose stream NumPy never changes.
    rng = np.random.RandomState(options.split_seed)
    sizes = options.train_per_class, options.valid_per_class
    split: Split
    if options.split_file:
        split = in_file[0]
    elif kind in RANDOM_TENTHS:
        ends = [len(labelled) * tenths // 10 for tenths in RANDOM_TENTHS[kind]]
        split = np.split(rng.permutation(labelled), ends)
    elif kind == "per_class":
        if labels.ndim == 2:
            raise InputError(
                "dataset.split=per_class needs one label a node. Use dataset.split=random."
            )
        pools = {f"class {name}": np.flatnonzero(labels == c) for c, name in enumerate(class_names)}
        split = _drawn(rng, pools, *sizes)
    elif kind == "uniform":
        split = _drawn(rng, {"the graph": labelled}, *(size * len(class_names) for size in sizes))
    else:
        given = _published(options, published)
        # A part whose rows are all without a class has hidden labels, so it is drawn.
        hidden = [labels.ndim == 2 and p is not None and not known[p].any() for p in given]
        given = [None if drawn else part for part, drawn in zip(given, hidden, strict=True)]
        train, valid, test = completed(given, labelled, rng)
        if kind == "full":
            train = np.setdiff1d(labelled, np.concatenate([valid, test]))
        split = train, valid, test
    _check(split, known, f"dataset.split={options.split}")
    return split


def labelled_nodes(labels: np.ndarray, given: Published, unknown: np.ndarray | None) -> np.ndarray:
    """A mask. With several labels a node, a row without a class that a part includes counts too.

    It is a negative for every class. A part in which no row has a class is unlabelled instead.
    """
    classed = has_label(labels)
    if labels.ndim == 1:
        return classed
    known = classed.copy()
    for split in given:
        parts = [part for part in split if part is not None]
        included = [part for part in parts if classed[part].any()]
        if split[0] is None and any(not classed[part].all() for part in included):
            # The other nodes will train, and must not be the only part without negatives.
            included.append(np.setdiff1d(np.arange(len(labels)), np.concatenate(parts)))
        for part in included:
            known[part] = True
    return known if unknown is None else classed | (known & ~unknown)


def completed(
    given: Sequence[np.ndarray | None], labelled: np.ndarray, rng: np.random.RandomState
) -> Split:
    """A split in which the parts that were None are drawn.

    They share the labelled nodes outside the given parts equally. If there are too few of those,
    or if those become the training nodes, each takes a fifth of the training nodes.
    """
    parts = dict(enumerate(given))
    split = {number: part for number, part in parts.items() if part is not None}
    if len(split) < len(PARTS):
        spare = np.setdiff1d(labelled, np.concatenate([labelled[:0], *split.values()]))
        if 0 not in split:
            split[0], spare = spare, spare[:0]
        if absent := sorted(parts.keys() - split.keys()):
            if len(spare) < len(absent):
                size = len(absent) * max(1, len(split[0]) // 5)
                spare, split[0] = np.split(rng.permutation(split[0]), [size])
            drawn = np.array_split(rng.permutation(spare), len(absent))
            split |= dict(zip(absent, drawn, strict=True))
    return [split[number] for number in parts]


def for_scoring(
    options: Options, labels: np.ndarray, published: Published, unknown: np.ndarray | None = None
) -> Split:
    """The split of a graph that is only scored. It has training nodes alone, and perhaps none.

    They are the nodes whose labels a model may read: those that the split's file or the data's own
    split trains on, or else all that have a label. The data's own split counts even if the run
    drew another. Nothing is drawn, as that would drop labels.
    """
    known = np.flatnonzero(labelled_nodes(labels, published, unknown))
    if options.split_file:
        known = np.intersect1d(known, _from_file(options.split_file, len(labels))[0])
    elif published:
        train, *held_out = _published(options, published)
        if train is None or options.split == "full":
            given = [part for part in held_out if part is not None]
            known = np.setdiff1d(known, np.concatenate([known[:0], *given]))
        else:
            known = np.intersect1d(known, train)
    return known, known[:0], known[:0]


def reads_seed(options: Options, labels: np.ndarray, published: Published) -> bool:
    """Whether `split_seed` draws a part, or picks one of several splits."""
    if options.split_file:
        return False
    if len(published) != 1 or options.split not in ("auto", "public", "full"):
        return True
    return any(part is None or not has_label(labels[part]).any() for part in published[0])


def node_numbers(part: Any, num_nodes: int, origin: str) -> np.ndarray:
    """A list of node numbers or a boolean mask, as node numbers in range."""
    part = np.asarray(part)
    if part.dtype == bool and part.shape == (num_nodes,):
        return np.flatnonzero(part)
    if part.ndim != 1 or (part.size and part.dtype.kind not in "iu"):
        raise InputError(f"{origin} should be whole node numbers or a mask of {num_nodes} nodes.")
    if (outside := part[(part < 0) | (part >= num_nodes)]).size:
        raise InputError(f"{origin} has node {outside[0]}, outside 0 to {num_nodes - 1}.")
    return part.astype(np.int64)


def _from_file(path: Path, num_nodes: int) -> Split:
    parts = zip(PARTS, read_npz(path, *PARTS), strict=True)
    return [node_numbers(part, num_nodes, f"{path}: {name}") for name, part in parts]


def _published(options: Options, published: Published) -> Sequence[np.ndarray | None]:
    if not published:
        raise InputError(
            f"dataset.split={options.split} needs a split that comes with the data, and this "
            "data set has none. Use dataset.split=random, per_class or an .npz file."
        )
    if len(published) == 1:
        return published[0]
    if options.split_seed >= len(published):
        raise InputError(
            f"This data set has {len(published)} published splits. "
            f"Set dataset.split_seed to 0 to {len(published) - 1}, or use dataset.split=random."
        )
    return published[options.split_seed]


def _drawn(
    rng: np.random.RandomState, pools: dict[str, np.ndarray], train: int, valid: int
) -> Split:
    """GRAND+'s order of draws: training nodes from each pool, then validation nodes from each."""
    for name, pool in pools.items():
        if len(pool) < train + valid:
            raise InputError(
                f"The split needs {train + valid} labelled nodes from {name}, which has "
                f"{len(pool)}. Lower dataset.train_per_class and dataset.valid_per_class, "
                "or use dataset.split=random."
            )
    left, split = list(pools.values()), []
    for size in (train, valid):
        taken = [rng.choice(pool, size, replace=False) for pool in left]
        left = [pool[~np.isin(pool, gone)] for pool, gone in zip(left, taken, strict=True)]
        split.append(np.concatenate(taken))
    return [*split, np.concatenate(left)]


def _check(split: Split, known: np.ndarray, origin: str) -> None:
    for name, part in zip(PARTS, split, strict=True):
        if not len(part):
            raise InputError(f"{origin} gives no {name} node. Each of the three parts needs one.")
        if (unlabelled := part[~known[part]]).size:
            raise InputError(f"{origin}: {name} node {unlabelled[0]} has no label. Leave it out.")
    if (repeated := np.flatnonzero(np.bincount(np.concatenate(split)) > 1)).size:
        raise InputError(f"{origin} lists node {repeated[0]} twice. A node belongs to one part.")
