"""Finishes the graph of a reader whose features depend on the split; see `RawGraph.learn`."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from runner.data import splits
from runner.data.raw import MAX_SPARSE_DENSITY, RawGraph, Training
from runner.data.request import Options
from runner.store.cache import file_digest


def is_by_time(options: Options, own_split_is: bool) -> bool:
    return own_split_is and options.split in ("auto", "public", "full")


def cache_key(options: Options, inductive: bool | None) -> dict[str, Any]:
    """What decides the `Training`, beside the files."""
    split = file_digest(options.split_file) if options.split_file else options.split
    changed = {"split": split, "normalize": _standardizes(options), "inductive": inductive}
    return asdict(replace(options, directed=None, profile=None)) | changed


def finished(raw: RawGraph, options: Options, inductive: bool | None) -> RawGraph:
    """The split is chosen here as it will be after the cache, where it gives the same nodes."""
    if not isinstance(raw, RawGraph) or raw.learn is None:
        return raw
    count = len(raw.labels)
    given = [
        [part if part is None else splits.node_numbers(part, count, "A split") for part in split]
        for split in raw.splits
    ]
    train = splits.choose(options, raw.labels, [*(raw.class_names or ())], given, raw.unknown)[0]
    if inductive is None:
        inductive = is_by_time(options, raw.by_time)
    raw = replace(raw.learn(Training(train, inductive, _standardizes(options))), learn=None)
    if not inductive or raw.features is None:
        return raw
    # The form of the features decides the order of sums, so later nodes must not choose it.
    seen = raw.features.tocsr()[train] if hasattr(raw.features, "tocsr") else raw.features[train]
    return replace(raw, sparse=bool((seen != 0).sum() <= MAX_SPARSE_DENSITY * np.prod(seen.shape)))


def _standardizes(options: Options) -> bool:
    return not options.normalize.startswith("rows")
