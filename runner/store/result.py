"""A finished run's result.json as a typed record, which is checked once, when it is read."""

from functools import cached_property
from typing import Annotated, Self, cast

from annotated_types import Len
from pydantic import BaseModel, FiniteFloat, model_validator

from propagation.errors import InputError
from runner.scores import MICRO_F1, deciding
from runner.store import published
from runner.store.folder import Row, RunFolder
from runner.store.identity import REPLICATE_KEYS, effective

NAMES = ("dataset", "backbone", "regularizer")
OF_THE_TASK = ("train.metric", "protocol.inductive")
"""Runs that decided these differently measure different things."""
Replicate = tuple[int, int]
"""The split's seed and the run's. Runs pair on it."""
FOLDS = 32
Noise = Annotated[list[FiniteFloat], Len(FOLDS, FOLDS)]
Scores = dict[str, float | None]
"""By the metric's name, so a new metric needs no change here. None is an undefined score."""
Splits = dict[str, Scores]
"""The scores on `train`, `valid` and `test`."""


class Moment(BaseModel):
    step: int = 0
    epoch: int = 0


class Seconds(BaseModel):
    total: float
    epoch: float | None = None
    inference: float | None = None


class Bins(BaseModel):
    """The test nodes in each bin, and their `train.metric` where it is defined."""

    nodes: list[int]
    score: list[float | None]


class LabelBias(BaseModel):
    """Of each class's share of a batch's training nodes."""

    mean: list[float]
    std: list[float]


class Reliability(BaseModel):
    """The test nodes in bins of confidence."""

    count: list[int]
    confidence: list[float]
    accuracy: list[float]


class Confusion(BaseModel):
    """`nodes` is by true and predicted class. All other classes share a last row and column."""

    classes: list[int]
    nodes: list[list[int]]


class Member(BaseModel):
    """A run in an ensemble, whose logits are the sum of each member's times its `factor`."""

    factor: float
    valid_score: float
    seconds: float
    result: str | None = None
    """A hash of the member's result.json."""


class Result(BaseModel):
    """The fields that the program reads back. `metrics` are the chosen model's, after `post`."""

    folder: RunFolder
    id: str
    config: Row
    data: Row
    code: dict[str, str]
    resumed_from: str | None = None
    data_differences: list[str] | None = None
    decided: Row = {}
    """By dotted key, what the data made of the settings that may be `auto`."""
    class_names: list[str]
    metrics: Splits
    last: Splits
    before_post: Splits | None = None
    post_chose: Row = {}
    sees_own_labels: bool = False
    threshold: float | None = None
    class_offsets: list[float] | None = None
    baselines: dict[str, float] = {}
    poor: str | None = None
    members: dict[str, Member] = {}
    per_class: dict[str, list[int | float | None]] | None = None
    confusion: Confusion | None = None
    reliability: Reliability | None = None
    reliability_before_post: Reliability | None = None
    by_degree: Bins | None = None
    by_homophily: Bins | None = None
    valid_noise: Noise | None = None
    """Each fold of nodes' part in the validation score's sampling error, by the jackknife.

    The squares add up to its variance. Those of two runs' differences add up to that of a lead.
    """
    label_bias: LabelBias | None = None
    chosen: Moment = Moment()
    trained: Moment = Moment()
    seconds: Seconds
    parameters: int | None = None
    peak_memory_mb: float | None = None
    peak_device_memory_mb: float | None = None
    device: str | None = None
    threads: int | None = None

    @classmethod
    def read(cls, folder: RunFolder) -> Self:
        stored = folder.read_result()
        try:
            return cls.model_validate(stored | {"folder": folder})
        except (ValueError, LookupError, TypeError):
            raise InputError(
                f"{folder.result} is damaged. Delete it, or add --again, to train that run again."
            ) from None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        """Looks up the keys of the open mappings that every table reads."""
        for stage in filter(None, (self.metrics, self.last, self.before_post)):
            if not stage["valid"].keys() & stage["test"].keys() >= {"accuracy", "nll", "ece"}:
                raise ValueError("a score is absent")
        if any(len(values) != len(self.class_names) for values in (self.per_class or {}).values()):
            raise ValueError("a class is absent")
        _ = self.valid_score, self.names, self.replicate, self.differences
        return self

    @property
    def names(self) -> dict[str, str]:
        return {key: str(self.config[key]["name"]) for key in NAMES}

    @property
    def seed(self) -> int:
        return int(self.config["seed"])

    @property
    def replicate(self) -> Replicate:
        return int(self.data.get("split_seed", 0)), self.seed

    @cached_property
    def settings(self) -> Row:
        """The settings and data that decided it, by dotted key, apart from the seeds."""
        decided = {key: value for key, value in self.decided.items() if key in OF_THE_TASK}
        found = effective(self.config, self.data) | decided
        return {key: value for key, value in found.items() if key not in REPLICATE_KEYS}

    @property
    def choices(self) -> Row:
        """What else the run decided. It may differ between the runs that a table averages."""
        return {key: value for key, value in self.decided.items() if key not in OF_THE_TASK}

    @property
    def metric(self) -> str:
        """The name of the score that chose the model. Only several labels give a micro-F1."""
        named = self.decided.get("train.metric", self.config["train"]["metric"])
        return deciding(named, MICRO_F1 in self.metrics["valid"])

    @property
    def valid_score(self) -> float:
        """That score on validation, from 0 to 1. Every choice among runs goes by it."""
        return float(cast(float, self.metrics["valid"][self.metric]))

    @property
    def differences(self) -> list[str] | None:
        """Of its data from the published graph of that name. None if that is unknown."""
        return published.differences_of(vars(self))
