"""Reads sweeps and runs from an output folder. A damaged file costs only what it holds."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from propagation.errors import InputError
from runner.scores import MACRO_F1
from runner.store import Row, RunFolder, failure, manifest, published, states
from runner.store.cache import digest
from runner.store.identity import separates
from runner.store.metrics import COSTS, METRICS
from runner.store.result import Replicate, Result

MALFORMED = (OSError, ValueError, LookupError, TypeError)
INPUTS = (
    *("features.name", "dataset.normalize", "dataset.edge_weights"),
    *("dataset.structure", "dataset.reorder", "dataset.directed", "dataset.profile"),
    *("dataset.columns", "dataset.bins", "dataset.kind_column", "dataset.edge_columns"),
)
"""These change what a method sees of a graph, and leave the task as it is."""


class Entry(BaseModel, coerce_numbers_to_str=True):
    """What a sweep's manifest says of a job. `sweep/plan.py` writes it."""

    id: str | None = None
    names: dict[str, str]
    display_names: dict[str, str | None] = {}
    edition: str | None = None
    preset: str | None = None
    overrides: list[str] = []
    axes: Row = {}
    changes: Row = {}
    missing: list[str] = []
    statistics: Row = {}
    own: list[str] = []
    tuned: dict[str, str] | None = None
    waits: bool = False

    @cached_property
    def given(self) -> dict[str, str]:
        """The overrides that tell its row from others, or would if they varied."""
        given = manifest.by_key(self.overrides) | {k: shown(v) for k, v in self.axes.items()}
        return {k: v for k, v in given.items() if separates(k) and k not in (self.tuned or {})}

    @property
    def split_seed(self) -> int:
        """As far as it tells the runs of a sweep apart."""
        return int(self.axes.get("dataset.split_seed", 0))


@dataclass(frozen=True, kw_only=True)
class Record:
    """All that tables read of a finished run. It comes from a result, or from a row of runs.csv.

    `numbers` are by the name of a `Metric`, and `data` is a hash of the graph. `noise` is the
    result's `valid_noise`, and `chance` the validation score of guessing.
    """

    id: str
    replicate: Replicate
    split: str
    data: str
    metric: str
    numbers: dict[str, float]
    settings: Row
    choices: Row
    code: dict[str, str]
    resumed_from: str | None
    device: str | None
    noise: list[float] | None
    evaluations: int
    chance: float | None

    @classmethod
    def of(cls, result: Result) -> Self:
        numbers = {metric.name: metric.read(result) for metric in (*METRICS.values(), *COSTS)}
        numbers["valid_accuracy"] = result.metrics["valid"]["accuracy"]
        train, trained = result.config["train"], result.trained
        steps, chance = train["eval_steps"], result.baselines.get("constant")
        if chance and result.metric == MACRO_F1:  # Random guesses do better there.
            chance = max(chance, 1 / len(result.class_names))
        graph = {k: v for k, v in result.data.items() if sets_task(f"dataset.{k}")}
        return cls(
            id=result.folder.path.name,
            replicate=result.replicate,
            split=str(result.data.get("split", "auto"))[:12],
            data=digest(graph)[:8],
            metric=result.metric,
            numbers={name: value for name, value in numbers.items() if value is not None},
            settings=result.settings,
            choices=result.choices,
            code=result.code,
            resumed_from=result.resumed_from,
            device=result.device and f"{result.device} (threads: {result.threads})",
            noise=result.valid_noise,
            evaluations=trained.step // steps if steps else trained.epoch // train["eval_every"],
            chance=chance,
        )


@dataclass(frozen=True)
class Run:
    """`state` is one of `store/states.py`, or OOM, as the papers' tables write it.

    A finished run has a `record`. Figures read its `result`, which a row of runs.csv lacks.
    """

    entry: Entry
    state: str
    record: Record | None = None
    result: Result | None = None
    problem: str | None = None

    @property
    def data_name(self) -> str:
        """With Reddit's edition, which older manifests hold only as an override."""
        edition = "sparse" if "dataset.edition=sparse" in self.entry.overrides else "dense"
        name = self.entry.names["dataset"]
        return published.name_of({"name": name, "edition": self.entry.edition or edition})

    @property
    def differences(self) -> list[str] | None:
        """Of its data from the published graph, as far as it has been read. None is unknown."""
        if self.result:
            return self.result.differences
        return published.differences(self.data_name, self.entry.statistics)


@dataclass(frozen=True)
class Sweep:
    """`trials` are the runs that tuned a study's `runs`."""

    name: str
    experiment: Row
    runs: list[Run]
    trials: Sequence[Run] = ()


def sets_task(key: str) -> bool:
    """Scores that differ in such a key are of different tasks, and are not compared."""
    return key.partition(".")[0] in ("dataset", "protocol") and key not in INPUTS


def shown(value: Any) -> str:
    if isinstance(value, float):
        # Rounded, since range(0,1,0.1) gives 0.30000000000000004.
        value = int(value) if value.is_integer() else float(f"{value:.12g}")
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def read_run(folder: RunFolder, entry: Entry | None = None) -> Run:
    """A run outside a sweep has no entry in a manifest, and gets one from its result."""
    status = states.examine(folder)
    entry = entry or Entry(names={})
    if result := status.result:
        shown = {key: result.config[key].get("display_name") for key in result.names}
        known = {
            "names": entry.names or result.names,
            # The manifest's come last, since they may be newer than the run.
            "display_names": shown | entry.display_names,
            "edition": result.data.get("edition", "dense"),
            "preset": result.config["preset"]["source"],
        }
        return Run(entry.model_copy(update=known), "done", Record.of(result), result)
    if status.out_of_memory:
        return Run(entry, "OOM")
    if status.state == "failed":
        problem = f"Failed: {status.problem} See {failure.path_in(folder)}"
        return Run(entry, "failed", problem=problem)
    return Run(entry, status.state, problem=status.problem)


def sweep_of(output_root: Path, listed: Row) -> Sweep:
    """`listed` is the content of a manifest."""
    try:
        runs = [_run_of(output_root, Entry(**job)) for job in listed["jobs"]]
        trials = [_run_of(output_root, Entry(**job)) for job in listed.get("trials", ())]
    except MALFORMED:
        path = output_root / "sweeps" / f"{listed['name']}.json"
        raise InputError(f"{path} is damaged. Run that sweep again, or delete the file.") from None
    _share_checks([run.result for run in runs if run.result])
    return Sweep(listed["name"], listed["experiment"], runs, trials)


def _share_checks(results: list[Result]) -> None:
    """Older runs did not record whether their data is the published graph.

    They take the finding of a newer run that read the same files.
    """
    checked = [result for result in results if result.data_differences is not None]
    findings = {(r.data["name"], r.data["content"]): r.data_differences for r in checked}
    for result in results:
        if result.data_differences is None:
            result.data_differences = findings.get((result.data["name"], result.data["content"]))


def _run_of(output_root: Path, entry: Entry) -> Run:
    if entry.missing:
        problem = f"No data for {entry.names['dataset']}: {entry.missing[0]} is absent."
        return Run(entry, "lacking data", problem=problem)
    if entry.id is None:
        return Run(entry, "to do" if entry.waits else "lacking data")
    return read_run(RunFolder.under(output_root, entry.id), entry)


def outside(sweeps: Iterable[Sweep], output_root: Path) -> list[Run]:
    """The runs that have a result.json and belong to none of the sweeps."""
    known = {run.entry.id for sweep in sweeps for run in (*sweep.runs, *sweep.trials)}
    folders = sorted(path.parent for path in output_root.glob("runs/*/result.json"))
    return [read_run(RunFolder(folder)) for folder in folders if folder.name not in known]
