"""A run is its settings, its data and the code that computes it. Its id hashes those three."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from runner.config.settings import Settings
from runner.store import code
from runner.store.code import Code
from runner.store.folder import Row, RunFolder

NO_EFFECT = frozenset(
    [
        *("data_root", "cache_root", "output_root", "tracker", "device", "placement", "threads"),
        *("preset", "recipe", "experiment", "sweep", "tune"),
        *("train.checkpoint_seconds", "train.capture"),
    ]
)

REPLICATE_KEYS = ("seed", "dataset.split_seed")
"""Runs that differ only in these keys repeat one setting."""

IN_MEMORY = "runner.training.run.in_memory"
"""The reader of a graph given to `run_on`. Such a graph enters the id by its content."""

COMPUTING_SECTIONS = (
    "dataset",
    "features",
    "backbone",
    "network",
    "layer",
    "regularizer",
    "pacing",
    "post",
    "also",
)
CLASS_KEYS = {"network": "cls", "layer": "conv"}
"""The key by which the option `pyg` of each of these groups names a class."""


@dataclass(frozen=True)
class RunSpec:
    """A run that a command asks for. `data` is the data's fingerprint.

    `replaces` is set by --again: the `stamp` of the result to train anew, or 0 if there is none.
    """

    id: str
    settings: Settings
    data: Row
    code: Code
    replaces: int | None = None

    @classmethod
    def of(cls, settings: Settings, data: Row, used: Code | None = None) -> Self:
        used = used or code_of(settings.config)
        text = json.dumps([effective(settings.config, data), used], sort_keys=True)
        return cls(hashlib.sha256(text.encode()).hexdigest()[:16], settings, data, used)

    @property
    def config(self) -> Row:
        return self.settings.config

    @property
    def folder(self) -> RunFolder:
        return RunFolder.under(self.settings.output_root, self.id)

    @property
    def pending(self) -> bool:
        """Whether it has still to be trained."""
        return not self.folder.finished or self.folder.stamp == self.replaces


def code_of(config: Row) -> Code:
    return code.on_disk([code.TRAINER, *targets_of(config)])


def targets_of(config: Row) -> list[str]:
    """The `_target_`s that decide the result, and a user's own layer or network."""
    keys = flatten({name: config.get(name, {}) for name in COMPUTING_SECTIONS})
    targets = [str(value) for key, value in keys.items() if key.endswith("._target_")]
    classes = (str(keys.get(f"{group}.{key}")) for group, key in CLASS_KEYS.items())
    return [*targets, *(name for name in classes if "." in name)]  # The others are PyG's.


def layer_choice(config: Mapping[str, Any]) -> dict[str, str]:
    """The overrides that name a run's network or layer. There are none for the backbone's own."""
    chosen = {}
    for group, key in CLASS_KEYS.items():
        section = config.get(group, {})
        if "_target_" in section:
            chosen[group] = section["name"]
        if section.get("name") == "pyg":
            chosen[f"{group}.{key}"] = str(section[key])
    return chosen


def effective(config: Mapping[str, Any], data: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that decide the result, by dotted key, with `data` as the `dataset` section."""
    flat = flatten({**config, "dataset": data})
    if len(config.get("also", ())) > 1:
        flat["also"] = list(config["also"])  # Their order matters, and the hash sorts its keys.
    return flat


def separates(key: str) -> bool:
    """Whether runs with different overrides of this key are kept apart, in reports and in W&B."""
    # A preset or a recipe is no part of a run's id, yet choosing one changes the settings.
    idle = (NO_EFFECT - {"preset", "recipe"}) | {*REPLICATE_KEYS, "hydra"}
    key = key.lstrip("+")
    is_idle = any(f"{key}.".startswith(f"{section}.") for section in idle)
    return not (is_idle or key.endswith(".display_name"))


def flatten(section: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in section.items():
        key = f"{prefix}{name}"
        if key in NO_EFFECT or name == "display_name":
            continue
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{key}.")
        else:
            flat[key] = int(value) if isinstance(value, float) and value.is_integer() else value
    return flat
