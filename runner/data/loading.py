"""From a reader to a `Dataset`. Parsing is cached apart from normalisation and the split.

A table is the exception: its features depend on the training nodes, so it is cached for each split.
"""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from propagation.errors import EditedMeanwhile, InputError
from propagation.graph import Arrays, Cache, Features, Graph, Types, no_cache
from propagation.sparse import Csr
from runner.config.schema import bind
from runner.data import edge_weights, learning, splits, storage
from runner.data.dataset import Dataset
from runner.data.features import column_moments, normalized
from runner.data.fit import STRUCTURAL, Fit, tied
from runner.data.pyg import raw_of
from runner.data.request import Options, Request
from runner.store import code, published
from runner.store.cache import DiskCache, digest

log = logging.getLogger(__name__)

WEAK_FEATURES = (
    "A spectral embedding of the edges joins the features, as it does where they say next to "
    "nothing. The model then scores no other graph; dataset.structure=false leaves it out."
)
FEATURELESS_TYPES = "some node types have no features, so the model learned a vector for each node"


def load(
    request: Request,
    data_root: Path,
    cache_root: Path,
    fit: Fit | None = None,
    expected: Mapping[str, Any] | None = None,
    inductive: bool | None = None,
    own_fit: Fit | None = None,
) -> Dataset:
    """The files must have the `expected` fingerprint, or their first one, until they are read."""
    name, options, source = request.name, request.options, request.source
    folder, cache = request.folder(data_root), DiskCache(cache_root)
    expected = expected or request.fingerprint(data_root, cache_root)

    def require_unchanged() -> None:
        if request.fingerprint(data_root, cache_root) != expected:
            raise EditedMeanwhile(f"The files of dataset={name} changed meanwhile. Run it again.")

    data = request.inputs(data_root, cache_root)
    require_unchanged()
    fit = _applicable(fit, data["content"])
    key: dict[str, Any] = {
        "data": data,
        "reorder": options.reorder,
        "edge_weights": options.edge_weights,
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
        # Popping leaves no reference here, so the edge list is freed early.
        arrays = storage.to_arrays(raw.pop(), origin, options, fit, cache)
        require_unchanged()
        return arrays

    arrays = cache("graph", key, parse)
    about = storage.unpacked(arrays["about"])
    dataset = _assemble(name, arrays, about, options, cache, key, data["content"], fit, inductive)
    require_unchanged()  # The split's file is read last.
    differences = _differences(request, dataset, arrays, data["content"])
    if source and differences:
        log.warning("%s is not the published %s: it has %s", folder, name, ", ".join(differences))
    evaluator = source.evaluator if source else None
    return replace(dataset, evaluator=evaluator, differences=differences, named=request.is_named)


def _differences(request: Request, dataset: Dataset, arrays: Arrays, content: str) -> list[str]:
    """From the published graph of that name. The split is the files' own, whichever is in use."""
    name = published.name_of({**request.reader.keywords, "name": request.name})
    split = [len(arrays[key]) for part in splits.PARTS if (key := f"{part}0") in arrays]
    found = published.differences(name, dataset.sizes(), split)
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
    raw = raw_of(data, need_labels=fit is None)
    weights = [raw.weights] if options.edge_weights and raw.weights is not None else []
    content = digest([raw.edges, len(raw.labels), *weights])
    fit = _applicable(fit, content)
    if fit:  # The numbers in `y` stand for the model's classes.
        raw = replace(raw, class_names=fit.class_names)
    arrays = storage.to_arrays(raw, "The PyG graph", options, fit)
    cache: Cache = DiskCache(cache_root) if cache_root else no_cache
    about = storage.unpacked(arrays["about"])
    return _assemble(name, arrays, about, options, cache, arrays, content, fit, inductive)


def _applicable(fit: Fit | None, content: str) -> Fit | None:
    """A tied fit has nothing to apply: its own graph is read as in training, and no other is."""
    if fit is None or fit.tied is None:
        return fit
    if content != fit.content:
        raise tied(fit.tied)
    return None


def _assemble(
    name: str,
    arrays: Arrays,
    about: Mapping[str, Any],
    options: Options,
    cache: Cache,
    key: Mapping[str, Any],
    content: str,
    fit: Fit | None,
    inductive: bool | None,
) -> Dataset:
    rows, classes, facts = arrays["rows"], about["class_names"], about["reader"]
    own_splits = [[arrays.get(f"{p}{i}") for p in splits.PARTS] for i in range(about["splits"])]
    if fit:
        split = splits.for_scoring(options, arrays["labels"], own_splits, arrays.get("unknown"))
    else:
        split = splits.choose(options, arrays["labels"], classes, own_splits, arrays.get("unknown"))
    has_split = fit is None or bool(options.split_file or own_splits)
    train, valid, test = (torch.from_numpy(np.sort(rows[part])) for part in split)
    labels = torch.from_numpy(np.empty_like(arrays["labels"]))
    labels.numpy()[rows] = arrays["labels"]

    raw, adjacency = (storage.matrix_from(part, arrays) for part in ("features", "adjacency"))
    if fit:
        _require_match(fit, raw, facts["structural"])
    by_time = learning.is_by_time(options, facts["by_time"])
    inductive = by_time if inductive is None else inductive
    # In the files' order, since the stored one follows the edges of all nodes.
    seen = torch.from_numpy(rows[np.sort(split[0])]) if inductive else None
    features, moments = _normalized(raw, options.normalize, cache, key, fit, seen)
    unit = edge_weights.unit_in(adjacency, fit) if fit else edge_weights.unit_of(adjacency, seen)
    typical_weight = None if fit else edge_weights.typical_of(adjacency, seen)
    adjacency = edge_weights.in_units(adjacency, unit)
    types = None
    if kinds := about.get("types"):
        names, offsets = tuple(kinds["names"]), tuple(kinds["offsets"])
        types = Types(names, offsets, torch.from_numpy(arrays["relations"]), kinds["num_relations"])
    graph = Graph(
        features, adjacency, train, valid, test, labels[train], len(classes), types, cache
    )

    notes, warnings = list(facts["notes"]), list(facts["warnings"])
    reason = FEATURELESS_TYPES if len(raw) < len(adjacency) else None
    if facts["structural"]:
        reason = STRUCTURAL
        featureless = "The data has no features, so a spectral embedding of the edges is used."
        notes.append(featureless if facts["featureless"] else WEAK_FEATURES)
    if own_splits and options.split in ("auto", "public", "full") and not fit:
        parts = zip(splits.PARTS, own_splits[0], strict=True)
        if drawn := " and ".join(part for part, nodes in parts if nodes is None):
            notes.append(f"The data's own split has no {drawn} nodes, so they were drawn.")
    fit = fit or Fit(
        class_names=classes,
        multi_label=labels.ndim == 2,
        width=raw.shape[1],
        sparse=isinstance(raw, Csr),
        reader=facts["fit"],
        moments=None if moments is None else moments.tolist(),
        weight_unit=unit,
        typical_weight=typical_weight,
        tied=reason,
        content=content,
    )
    reads_seed = splits.reads_seed(options, arrays["labels"], own_splits)
    return Dataset(
        name,
        graph,
        labels,
        classes,
        rows,
        packed_ids=arrays.get("ids"),
        fit=fit,
        notes=tuple(notes),
        warnings=tuple(warnings),
        has_split=has_split,
        by_time=by_time,
        inductive=inductive,
        reads_split_seed=reads_seed,
        split_varies=reads_seed or bool(options.split_file) or facts["other_splits"],
    )


def _normalized(
    raw: Features,
    kind: str,
    cache: Cache,
    graph_key: Mapping[str, Any],
    fit: Fit | None,
    seen: torch.Tensor | None,
) -> tuple[Features, np.ndarray | None]:
    """The features, and the moments that standardised them: of the `seen` rows, or of all."""
    if kind == "none":
        return raw, None
    key, moments = {"graph": graph_key, "normalize": kind}, None
    if kind == "standardize" and fit and fit.moments:
        moments = np.array(fit.moments, np.float32)
        key["moments"] = digest(moments)
    elif kind == "standardize" and seen is not None:
        moments = column_moments(raw[seen])
        key["moments"] = digest(moments)
    elif kind == "standardize":
        moments = cache("moments", key, lambda: {"value": column_moments(raw)})["value"]
    stored = cache(
        "features", key, lambda: storage.matrix_arrays("features", normalized(raw, kind, moments))
    )
    return storage.matrix_from("features", stored), moments


def _require_match(fit: Fit, features: Features, structural: bool) -> None:
    if structural:
        raise InputError(
            "This graph has no features, and a model can score a graph other than its own only "
            "by their features. Add them, or train again on this graph."
        )
    if fit.width not in (None, features.shape[1]):
        raise InputError(
            f"This graph has {features.shape[1]:,} features, and the model was trained with "
            f"{fit.width:,}. Give it the same features, in the same order."
        )
