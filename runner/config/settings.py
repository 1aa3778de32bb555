"""A run's config as typed settings. Making them checks every key that needs no torch."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from annotated_types import Interval

from propagation.bounds import Count, DropRate, Fraction, Natural, NonNegative, Positive
from propagation.errors import InputError
from runner.config.schema import bind, bind_target, checked, refuse_unknown, refuse_unknown_path
from runner.scores import SCORES

Config = dict[str, Any]
Seed = Annotated[int, Interval(ge=0, lt=2**32)]
Split = Literal["train", "valid", "test"]
Rule = Literal["accuracy", "accuracy_latest", "accuracy_and_loss", "loss"]
Score: Any = Literal[*SCORES]
ScoreOrAuto: Any = Literal["auto", *SCORES]
COMPONENTS = (
    "features",
    "backbone",
    "network",
    "layer",
    "regularizer",
    "pacing",
    "post",
    "tracker",
)
OPTIONAL_SECTIONS = ("also", "recipe", "experiment", "tune")
ALS_KEYS = ("linear_rate", "exponential_rate", "initial", "kl_weight", "residual", "steps")


@dataclass(frozen=True, kw_only=True)
class Train:
    """The `train` section. conf/config.yaml explains each key."""

    epochs: Natural
    lr: Positive
    weight_decay: NonNegative
    optimizer: Literal["adam", "adamw"]
    schedule: Literal["constant", "linear", "cosine"]
    warmup_epochs: NonNegative
    clip: Positive | None
    eval_every: Count
    eval_from: Count
    eval_steps: Count | None
    eval_splits: list[Split] | Literal["auto"]
    select: Rule
    patience: Count | None
    processes: Count
    checkpoint_seconds: NonNegative
    capture: bool
    metric: ScoreOrAuto
    class_weight: Literal["none", "balanced"]
    average: DropRate


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """The `protocol` section. conf/config.yaml explains each key."""

    inductive: Literal["auto", True, False] = "auto"
    label_noise: Fraction = 0
    noise_kind: Literal["uniform", "pair"] = "uniform"
    label_rate: Annotated[float, Interval(gt=0, le=1)] = 1

    @property
    def given_inductive(self) -> bool | None:
        """None if the split decides."""
        return None if self.inductive == "auto" else self.inductive

    def is_inductive(self, split_by_time: bool) -> bool:
        return split_by_time if self.inductive == "auto" else self.inductive


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """The `sweep` section. conf/sweep/default.yaml explains its keys, and a sweep adds `varied`."""

    workers: Count | None
    name: str | None
    varied: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Section:
    """A section that names its code in `_target_`. `key` is its place, such as "backbone"."""

    key: str
    values: Mapping[str, Any]

    @property
    def name(self) -> str:
        return str(self.values["name"])

    @cached_property
    def bound(self) -> partial[Any]:
        """The code with the section's keys filled in. The first use imports and checks it."""
        return bind_target(self.key, self.values)


@dataclass(frozen=True)
class Further:
    """A regularizer under `also`, which may have a pacing of its own."""

    regularizer: Section
    pacing: Section | None

    @classmethod
    def of(cls, key: str, values: Any) -> Self:
        if not isinstance(values, Mapping) or "_target_" not in values:
            raise InputError(
                f"{key} names no class. Add +{key}._target_=MODULE.CLASS, or use also=NAME."
            )
        own = dict(values)
        pacing = own.pop("pacing", None)
        if not isinstance(pacing, Mapping | None):
            raise InputError(
                f"{key}.pacing is a section. Set one of its keys, or choose another file with "
                f"pacing@{key}.pacing=NAME."
            )
        return cls(Section(key, own), Section(f"{key}.pacing", pacing) if pacing else None)


@dataclass(frozen=True, kw_only=True)
class TopKeys:
    """The keys of a config that are in no section. conf/config.yaml explains them."""

    seed: Seed
    device: str
    placement: Literal["auto", "device", "host"]
    precision: Literal["fp32", "tf32", "bf16"]
    threads: Count | None
    data_root: Path
    cache_root: Path
    output_root: Path


@dataclass(frozen=True, kw_only=True)
class Settings(TopKeys):
    """`config` is the dict that they were made from, which is what a run stores."""

    dataset: Section
    features: Section
    backbone: Section
    network: Section
    layer: Section
    regularizer: Section
    pacing: Section
    post: Section
    tracker: Section
    also: Mapping[str, Further]
    protocol: Protocol
    train: Train
    sweep: Sweep
    preset_source: str | None
    config: Config

    @classmethod
    def of(cls, config: Config) -> Self:
        top_keys = [key.name for key in fields(TopKeys)]
        names = ("dataset", *COMPONENTS, "protocol", "train", "sweep", "preset", *OPTIONAL_SECTIONS)
        sections = {name: checked(name, config.get(name, {}), Mapping[str, Any]) for name in names}
        for key in config:
            refuse_unknown_path(str(key), dict.fromkeys(top_keys) | sections)
        top = bind("", TopKeys, {key: config[key] for key in top_keys if key in config})()
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", top.device):
            raise InputError(f"device={top.device} is not allowed. Use auto, cpu, cuda or cuda:N.")
        preset, also = sections["preset"], sections["also"]
        refuse_unknown("preset.", preset, ("source", "als", "by_matrix"))
        refuse_unknown("preset.als.", preset.get("als", {}), ALS_KEYS)
        with_code: Config = {key: Section(key, sections[key]) for key in ("dataset", *COMPONENTS)}
        return cls(
            **vars(top),
            **with_code,
            also={name: Further.of(f"also.{name}", values) for name, values in also.items()},
            protocol=bind("protocol", Protocol, sections["protocol"])(),
            train=bind("train", Train, sections["train"])(),
            sweep=bind("sweep", Sweep, sections["sweep"])(),
            preset_source=preset.get("source"),
            # Random streams are named by the seed's text, so a seed of 1.0 is stored as 1.
            config=config | {"seed": top.seed},
        )

    def changed(self, **values: Any) -> Self:
        """With another `seed`, `device`, `threads` or `sweep`, which is not checked again."""
        plain = {key: vars(value) if key == "sweep" else value for key, value in values.items()}
        return replace(self, **values, config=self.config | plain)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the dict, and imports the code for itself."""
        return Settings.of, (self.config,)
