"""Brings what earlier releases stored into today's form as it is read. No file is rewritten."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from copy import copy, deepcopy
from dataclasses import replace
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path
from typing import Any

import yaml

from runner.store.cache import digest, file_digest, read_entry
from runner.store.code import UNRECORDED

Row = dict[str, Any]

RENAMED_TARGETS = {
    "runner.features.raw": "runner.training.features.raw",
    "runner.features.labels": "runner.training.features.labels",
    "runner.features.spectral": "runner.training.features.spectral",
    "runner.post.none": "runner.training.post.none",
    "runner.post.temperature": "runner.training.post.temperature",
    "runner.post.correct_smooth": "runner.training.correct_smooth.correct_smooth",
    "runner.run.in_memory": "runner.training.run.in_memory",
}
# Keys of `train` that runs of format 1 may lack, with the values that those runs had.
LATER_KEYS = {
    "metric": "accuracy",
    "class_weight": "none",
    "average": 0,
    "optimizer": "adam",
    "schedule": "constant",
    "warmup_epochs": 0,
}
STACK = {"name": "stack"}
# Up to 8da40b2, the backbones gcn and gat had networks of their own.
RENAMED_WEIGHTS = {
    "convolutions": "network.layers",
    "norms": "network.norms",
    "last": "network.head",
    "first": "network.layers.0",
    "second": "network.layers.1",
}
OLD_PROTOCOL = {"inductive": False, "label_noise": 0, "noise_kind": "uniform", "label_rate": 1}
# What a fingerprint holds beside its reader's settings.
SHARED_KEYS = (
    *("name", "split", "split_seed", "train_per_class", "valid_per_class"),
    *("normalize", "reorder", "edge_weights"),
)
# 5cc1600 added to a table's fingerprint those of these that applied to its files.
CORRECTIONS = (
    *("ends of the edges", "masks are no features", "masks as the split", "quotes as text"),
    *("row numbers are no features", "whole numbers as labels"),
)
TABLE = "runner.data.table.table"
# A fingerprint leaves out the defaults. These were other ones, and so was [] for each list.
OLD_TABLE_DEFAULTS = {"id_column": "id", "label_column": "label", "missing": "error"}
OLD_CONFIG = "format_1.yaml"
"""In a run that went on from a checkpoint of format 1: the config.yaml of that checkpoint."""


def is_old(code: dict[str, str]) -> bool:
    """Whether a run with this code has format 1."""
    return UNRECORDED in code


def record(stored: Row) -> Row:
    """A result.json or started.json from format 2 on."""
    return stored | {"config": {"network": dict(STACK)} | stored["config"]}


def result(stored: Row) -> Row:
    if stored["format"] > 1:
        return record(stored)
    data = {key: value for key, value in stored["data"].items() if key != "corrections"}
    if _has_own_reader(data):
        # Format 1 counted the reader's source as data.
        data["content"] = digest(_file_hashes(data) or _reader_settings(data))
    source = stored.get("code", {}).get("source", {})
    code = {UNRECORDED: str(stored.get("versions", {}).get("code"))} | source
    stored = stored | {"sees_own_labels": stored["config"]["features"]["name"] == "masked_labels"}
    return stored | {"config": _config(stored["config"]), "data": data, "code": code}


def start(folder: Path) -> Row:
    """What format 1 recorded of an unfinished run. Its data is known only through its id."""
    config = yaml.safe_load((folder / "config.yaml").read_bytes())
    return {"config": _config(config), "data": None, "code": {UNRECORDED: ""}}


def old_defaults(config: Row) -> Row:
    """The config that the same command gave in format 1, which left nothing to the data."""
    config = deepcopy(config)
    if config["protocol"]["inductive"] == "auto":
        config["protocol"]["inductive"] = False
    if config["train"]["metric"] == "auto":
        config["train"]["metric"] = "accuracy"
    return config


def old_dataset(folder: Path, section: Row) -> Row | None:
    """The `dataset` section that reads as format 1 did, if this run's weights were trained so.

    `section` is the run's own, and says where the files are.
    """
    if not (folder / OLD_CONFIG).exists() and _format_of(folder) != 1:
        return None
    if section["_target_"] != TABLE:
        return old_options(section)
    if (folder / OLD_CONFIG).exists():
        return old_table(yaml.safe_load((folder / OLD_CONFIG).read_bytes())["dataset"], section)
    return old_table(section, section)


def old_table(stored: Row, now: Row) -> Row:
    """The section that reads a table as format 1 did, from the files that `now` names."""
    files = {key: now[key] for key in ("nodes", "edges", "features", "split")}
    return old_options(stored | files | {"_target_": "runner.store.old_tables.table"})


def old_options(options: Row) -> Row:
    options = options | {"edge_weights": False}
    return options | {"normalize": "rows_signed"} if options.get("normalize") == "rows" else options


def without_weights(dataset: Any) -> Any:
    """A `Dataset` as format 1 had it."""
    graph = dataset.graph
    return replace(dataset, graph=replace(graph, adjacency=graph.adjacency.with_values(None)))


def old_pyg(graph: Any, options: Row) -> Any:
    """A PyG `Data` object without what format 1 did not look at."""
    unused = ["edge_weight"]
    if options["split"] not in ("auto", "public", "full"):
        unused += ["train_mask", "val_mask", "test_mask"]
    graph = copy(graph)
    for name in unused:
        if getattr(graph, name, None) is not None:
            delattr(graph, name)
    return graph


def old_fingerprint(data: Row) -> Row:
    """The `data` that `result` gives for a run of format 1 with the same command and files."""
    data = {key: value for key, value in data.items() if key != "edge_weights"}
    if data.get("_target_") != TABLE:
        return data
    for key in data.keys() & {"id_column", "split_column", "ignore_columns"}:
        data[key] = [int(name) if str(name).isdecimal() else name for name in _listed(data[key])]
    for key in data.keys() & {"id_column", "split_column", "label_separator"}:
        if len(_listed(data[key])) == 1:
            data[key] = _listed(data[key])[0]
    return {k: v for k, v in data.items() if v not in ([], OLD_TABLE_DEFAULTS.get(k, []))}


def was_started_on(folder: Path, data: Row) -> bool:
    """Whether this data gives the id of an unfinished run of format 1."""
    from runner.store.identity import effective

    config = yaml.safe_load((folder / "config.yaml").read_bytes())
    later = LATER_KEYS.items()
    config["train"] = {k: v for k, v in config["train"].items() if (k, v) not in later}
    codes: list[Row] = [{}]
    if (folder / "source.json").exists():
        codes.append({"source": json.loads((folder / "source.json").read_bytes())})
    for code in codes:
        for form in _old_fingerprints(data):
            text = json.dumps(effective(config | {"code": code}, form), sort_keys=True)
            if hashlib.sha256(text.encode()).hexdigest()[:16] == folder.name:
                return True
    return False


def with_old_features(dataset: Any, data: Row, cache_root: Path) -> Any:
    """The `Dataset` with the spectral features that format 1 kept in the cache, if they are there.

    Computing them again may give other ones, which the weights do not fit.
    """
    graph, features = dataset.graph, dataset.graph.features

    def cache(name: str, key: Row, compute: Any) -> Any:
        found = name == "spectral" and read_entry(cache_root / name / digest(key | {"version": 1}))
        return found or graph.cache(name, key, compute)

    if dataset.structural:
        for entry in _old_feature_entries(data, cache_root):
            if found := read_entry(entry):
                features = features.new_tensor(found["features"])
                break
    return replace(dataset, graph=replace(graph, features=features, cache=cache))


def was_uploaded(wandb_runs: Iterator[Path]) -> bool:
    """a255b67 wrote no receipt for a run's copy in W&B. Its last act was to log the table p_c."""
    for run in wandb_runs:
        was_sent = run.name.startswith("run-") or any(run.glob("*.wandb.synced"))
        if was_sent and any(run.glob("files/media/table/p_c_*")):
            return True
    return False


def checkpoint(state: Row, wanted: Collection[str]) -> Row:
    """`wanted` are the names of the backbone's weights today."""
    selection = {"score" if key == "accuracy" else key: v for key, v in state["selection"].items()}
    learner = {"attributes": [], "attributes_by_rank": {}} | state["learner"]
    clock = {"clock": {"seconds": {"steps": state.get("seconds")}, "epochs": []}}
    return weights(clock | state | {"selection": selection, "learner": learner}, wanted)


def weights(stored: Any, wanted: Collection[str]) -> Any:
    """With today's names for a backbone's weights, wherever they stand, as in an average."""
    if isinstance(stored, list | tuple):
        return type(stored)(weights(item, wanted) for item in stored)
    if not isinstance(stored, Mapping):
        return stored

    def renamed(key: Any) -> Any:
        if found := re.fullmatch(r"(backbone\.)?(\w+)(\..+)", str(key)):
            prefix, module, rest = found.groups("")
            new = RENAMED_WEIGHTS.get(module, module) + rest
            return prefix + new if new in wanted and module + rest not in wanted else key
        return key

    return {renamed(key): weights(value, wanted) for key, value in stored.items()}


def _format_of(folder: Path) -> int | None:
    path = folder / "result.json"
    return json.loads(path.read_bytes())["format"] if path.exists() else None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _config(stored: Row) -> Row:
    config: Row = (
        {"network": dict(STACK), "layer": {"name": "sage"}}
        | {"protocol": dict(OLD_PROTOCOL)}
        | stored
    )
    config["train"] = {**LATER_KEYS, "capture": True, **stored["train"]}
    for name in ("dataset", "features", "post"):
        target = config[name]["_target_"]
        config[name] = config[name] | {"_target_": RENAMED_TARGETS.get(target, target)}
    return config


def _old_fingerprints(data: Row) -> Iterator[Row]:
    """The forms that today's fingerprint may have had in format 1."""
    if _has_own_reader(data):
        reader = find_spec(data["_target_"].rpartition(".")[0])
        source = [file_digest(Path(reader.origin))] if reader and reader.origin else []
        data = data | {"content": digest(_file_hashes(data) + source)}
    data = old_fingerprint(data)
    yield data
    if data.get("_target_") == TABLE:
        for count in range(1, len(CORRECTIONS) + 1):
            for corrections in combinations(CORRECTIONS, count):
                yield data | {"corrections": list(corrections)}


def _old_feature_entries(data: Row, cache_root: Path) -> Iterator[Path]:
    for form in _old_fingerprints(data):
        inputs = {key: value for key, value in form.items() if key not in SHARED_KEYS}
        key = {"data": inputs, "reorder": data.get("reorder", "auto"), "version": 1}
        if "normalize" in data:
            yield cache_root / "features" / digest({"graph": key, "normalize": data["normalize"]})
        else:
            yield cache_root / "graph" / digest(key)


def _has_own_reader(data: Row) -> bool:
    return not data.get("_target_", "runner.data.").startswith("runner.data.")


def _reader_settings(data: Row) -> Row:
    others = (*SHARED_KEYS, "_target_", "content")
    return {key: value for key, value in sorted(data.items()) if key not in others}


def _file_hashes(data: Row) -> list[str]:
    values = _reader_settings(data).values()
    return [value for value in values if re.fullmatch("[0-9a-f]{32}", str(value))]
