"""From a reader to a `Dataset`. Parsing is cached apart from normalisation and the split.

A table is the exception: its features depend on the training nodes, so it is cached for each split.
"""

import logging
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from propagation.errors import EditedMeanwhile, InputError
from propagation.graph import Arrays, Cache, no_cache
from runner.config.schema import bind
from runner.data import learning, splits, storage
from runner.data.dataset import Dataset
from runner.data.fit import Fit, tied
from runner.data.parsed import Parsed
from runner.data.pyg import raw_of
from runner.data.request import Options, Request
from runner.store import code, published
from runner.store.cache import DiskCache, digest

log = logging.getLogger(__name__)


def load(
    request: Request,
    data_root: Path,
    cache_root: Path,
    fit: Fit | None = None,
    expected: Mapping[str, Any] | None = None,
    inductive: bool | None = None,
    own_fit: Fit | None = None,
    protocol: Callable[[Dataset], Dataset] | None = None,
) -> Dataset:
    """The files must have the `expected` fingerprint, or their first one, until they are read.

    `protocol` gives a data set with the labels by which its inputs may be chosen.
    """
    name, options, source = request.name, request.options, request.source
    folder, cache = request.folder(data_root), DiskCache(cache_root)
    expected = expected or request.fingerprint(data_root, cache_root)

    def require_unchanged() -> None:
        if request.fingerprint(data_root, cache_root) != expected:
            raise EditedMeanwhile(f"The files of dataset={name} changed meanwhile. Run it again.")

    data = request.inputs(data_root, cache_root)
    require_unchanged()
    if fit and _is_own(fit, data["content"]):
        fit, own_fit = None, fit
    key: dict[str, Any] = {
        "data": data,
        "reorder": options.reorder,
        "edge_weights": options.edge_weights,
        "edge_list": storage.keeps_edge_list(options, fit or own_fit),
        "code": code.imported(data["_target_"]),
    }
    learned = [fit.reader] if fit and fit.reader is not None else []
    if fit:
        key["fit"] = digest(fit)
    elif getattr(request.reader.func, "learns", False):
        key["training"] = learning.cache_key(options, inductive)
        if own_fit and own_fit.reader and "roles" in own_fit.reader:
            learned = [{**own_fit.reader, "own": True}]
            key["fit"] = digest(learned)

    def parse() -> Arrays:
        log.info("Preparing %s; later runs will find it in the cache", name)
        origin = str(folder) if source else f"dataset={name}"
        raw = [learning.finished(request.reader(folder, *learned), options, inductive)]
        if arrow := sys.modules.get("pyarrow"):  # Its pool holds on to a table's memory.
            arrow.default_memory_pool().release_unused()
        # Popping leaves no reference here, so the edge list is freed early.
        arrays = storage.to_arrays(raw.pop(), origin, options, fit, key["edge_list"])
        require_unchanged()
        return arrays

    arrays = cache("graph", key, parse)
    parsed = Parsed(name, arrays, options, cache, key, data["content"], request.is_named)
    dataset = parsed.dataset(fit, inductive, own_fit, protocol)
    require_unchanged()  # The split's file is read last.
    differences = _differences(request, dataset, arrays, data["content"])
    if source and differences:
        log.warning("%s is not the published %s: it has %s", folder, name, ", ".join(differences))
    evaluator = source.evaluator if source else None
    return replace(dataset, evaluator=evaluator, differences=differences)


def _differences(request: Request, dataset: Dataset, arrays: Arrays, content: str) -> list[str]:
    """From the published graph of that name. The split is the files' own, whichever is in use."""
    name = published.name_of({**request.reader.keywords, "name": request.name})
    split = [len(arrays[key]) for part in splits.PARTS if (key := f"{part}0") in arrays]
    sizes = dataset.sizes()
    if dataset.fit and dataset.fit.inputs:  # A profile is no part of the data.
        sizes["features"] = dataset.fit.width or 0
    found = published.differences(name, sizes, split)
    # Only where the download is checked by its hashes are no other copies in use.
    hashed = request.source and request.source.sha256 and name in published.GRAPHS
    if not found and hashed and content != published.GRAPHS[name].get("content"):
        return ["files with other hashes"]
    return found


def from_pyg(
    data: Any,
    name: str,
    cache_root: Path | None,
    settings: Mapping[str, Any],
    fit: Fit | None,
    inductive: bool | None,
) -> Dataset:
    options = bind("dataset", Options, settings)()
    if options.directed == "auto":  # The labels that a run may choose by are not known here.
        raise InputError("For a graph in memory, set directed to true or false.")
    raw = raw_of(data, need_labels=fit is None)
    weights = [raw.weights] if options.edge_weights and raw.weights is not None else []
    content, own_fit = digest([raw.edges, len(raw.labels), *weights]), None
    if fit and _is_own(fit, content):
        fit, own_fit = None, fit
    if fit:  # The numbers in `y` stand for the model's classes.
        raw = replace(raw, class_names=fit.class_names)
    keep = storage.keeps_edge_list(options, fit or own_fit)
    if keep and data.edge_index is None and "adj_t" in data:  # Its rows are the targets.
        raw = replace(raw, edges=raw.edges[::-1])
    arrays = storage.to_arrays(raw, "The PyG graph", options, fit, keep)
    cache: Cache = DiskCache(cache_root) if cache_root else no_cache
    parsed = Parsed(name, arrays, options, cache, arrays, content, named=False)
    return parsed.dataset(fit, inductive, own_fit, None)


def _is_own(fit: Fit, content: str) -> bool:
    """A tied fit reads its own graph as in training, and no other."""
    if fit.tied is not None and content != fit.content:
        raise tied(fit.tied)
    return fit.tied is not None
