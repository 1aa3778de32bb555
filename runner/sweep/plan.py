"""A sweep's jobs: composed, checked and identified, without torch."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from propagation.errors import InputError
from runner import data
from runner.config.compose import PLACES, Composer, as_dict, key_of, parse
from runner.config.schema import checked, refuse_unknown
from runner.config.settings import Config, Seed, Settings, Sweep
from runner.store import Row, RunFolder, manifest
from runner.store.code import Code
from runner.store.failure import Failure
from runner.store.identity import REPLICATE_KEYS, RunSpec, code_of, flatten, targets_of
from runner.store.manifest import label
from runner.sweep import grid, methods
from runner.sweep.configs import Configs
from runner.sweep.session import Session
from runner.training.checks import check_code, settings_of
from runner.training.reuse import USUAL, Wish, settle

EXPERIMENT_KEYS = {"name", "report", "methods", "grids", "train", "oom_is_result", "reddit_edition"}
Shape = Callable[[list[grid.Point]], list[grid.Point]]
"""What a study makes of a sweep's points."""


@dataclass
class Job:
    """One point of a sweep. `spec` is None without its data, and `problem` says why."""

    axes: dict[str, Any]
    overrides: list[str]
    settings: Settings
    spec: RunSpec | None = None
    missing: list[str] = field(default_factory=list)
    problem: str | None = None
    statistics: Row | None = None
    changes: Row = field(default_factory=dict)
    """The settings in which the user's config files depart from the shipped ones."""
    own: tuple[str, ...] = ()
    """The keys that its named method sets."""
    intervals: Sequence[str] = ()
    """The overrides that a study searches. They are not among `overrides`."""
    tuned: Sequence[str] | None = None
    """In a study's final sweep, those of `overrides` that the tuning chose."""
    waits: bool = False
    """Whether that tuning has yet to end."""

    @property
    def point(self) -> grid.Point:
        return grid.Point(self.axes, self.overrides, self.own)

    @property
    def config(self) -> Config:
        return self.settings.config

    @property
    def id(self) -> str | None:
        return self.spec.id if self.spec else None

    @property
    def run(self) -> RunSpec:
        """What a worker is sent: `spec`, with any later change of threads or sweep name."""
        assert self.spec is not None
        return replace(self.spec, settings=self.settings)

    @property
    def folder(self) -> RunFolder:
        return self.run.folder

    @property
    def cell(self) -> tuple[str, ...]:
        return cell_of(self.overrides)

    @property
    def label(self) -> str:
        return label(self.axes)


@dataclass
class Plan:
    name: str
    experiment: Row
    jobs: list[Job]
    launcher: list[str]
    """The overrides of Hydra's own keys."""
    searched: tuple[str, ...] = ()
    """For one step of a search: the keys that vary from step to step."""
    session: Session | None = None
    """Set when the plan is carried out, if it uses a launcher, callbacks or the like."""
    typed: tuple[str, ...] = ()
    """The keys that the command line sets."""
    listed: Sequence[Job] = ()
    """What `status` and `report` see, if that is more than `jobs`."""
    trials: Sequence[Job] = ()
    """For a study's final sweep, the jobs that tuned it."""

    @property
    def output_root(self) -> Path:
        return self.jobs[0].settings.output_root

    @property
    def settings(self) -> Sweep:
        return self.jobs[0].settings.sweep

    @property
    def trains(self) -> bool:
        return bool(self.experiment.get("train", True))

    @property
    def manifest(self) -> Row:
        jobs = {"jobs": list(map(_entry, self.listed or self.jobs))}
        trials = {"trials": list(map(_entry, self.trials))} if self.trials else {}
        return {"name": self.name, "experiment": self.experiment} | jobs | trials

    @property
    def wandb_mode(self) -> str | None:
        tracker = self.jobs[0].settings.tracker
        return tracker.values.get("mode") if tracker.name == "wandb" else None

    def excuses(self, reason: Failure) -> bool:
        return reason.kind == "oom" and bool(self.experiment.get("oom_is_result"))

    @property
    def runs(self) -> list[Job]:
        """One job for each run, since two points of a sweep may come to the same settings.

        Its `sweep` section holds the sweep's name, and its values of the keys that vary.
        """
        by_method = defaultdict(list)
        for job in self.jobs:
            by_method[job.axes.get(grid.METHOD)].append(job)
        shown = {*self.searched, grid.METHOD}
        constant = {name: common_keys(jobs) - shown for name, jobs in by_method.items()}
        runs: dict[str, Job] = {}
        for job in identified(self.jobs):
            hidden = constant[job.axes.get(grid.METHOD)]
            varied = {key: value for key, value in job.axes.items() if key not in hidden}
            sweep = replace(job.settings.sweep, name=self.name, varied=varied)
            runs.setdefault(job.run.id, replace(job, settings=job.settings.changed(sweep=sweep)))
        return list(runs.values())


def identified(jobs: Sequence[Job]) -> list[Job]:
    return [job for job in jobs if job.spec]


def common_keys(jobs: Sequence[Job]) -> set[str]:
    """The axes on which all these jobs agree."""
    first = jobs[0].axes
    return {key for key in first if all(job.axes.get(key) == first[key] for job in jobs)}


def by_data(jobs: Sequence[Job]) -> list[list[Job]]:
    """The jobs, in one group for each `dataset` section."""
    groups = defaultdict(list)
    for job in jobs:
        groups[repr(job.settings.dataset)].append(job)
    return list(groups.values())


def requests(overrides: Sequence[str], composer: Composer) -> list[grid.Grid]:
    """The command line's axes, once for each experiment that it names."""
    request = grid.requested(overrides, composer)
    for name, axis in request.items():
        if name.startswith(("hydra", "sweep.", "experiment.", *PLACES)) and len(axis.choices) > 1:
            raise InputError(f"A sweep has one value of {name}. Quote a value that holds a comma.")
    if "experiment" not in request:
        return [request]
    choices = request.pop("experiment").choices
    axes = [grid.Axis("experiment", (choice,), shown=False) for choice in choices]
    return [{"experiment": axis} | request for axis in axes]


def make(request: grid.Grid, composer: Composer, study: Shape | None = None) -> Plan:
    """The composed jobs. `identify` then finds their data and their runs."""
    own = {name: axis.choices[0].override for name, axis in request.items()}
    launcher = [override for name, override in own.items() if name.startswith("hydra")]
    request = {name: axis for name, axis in request.items() if not name.startswith("hydra")}
    experiment: Row = {}
    if outline := composer.outline(list(own.values())):
        experiment = as_dict(outline.experiment) if outline.get("experiment") else {}
        if outline.hydra.runtime.choices["hydra/sweeper"] == "basic":
            listed = [f"{k}={v}" for k, v in (outline.hydra.sweeper.params or {}).items()]
            request = grid.requested(listed, composer) | request
    grids, named = experiment.get("grids", []), experiment.get("methods")
    for key in experiment.keys() - EXPERIMENT_KEYS:  # Others may serve an interpolation.
        if get_close_matches(str(key), EXPERIMENT_KEYS, cutoff=0.8):
            refuse_unknown("experiment.", [key], EXPERIMENT_KEYS)
    if named:
        points = methods.points(named, grids, request, composer)
    else:
        points = grid.points(grids, request, composer)
    if named or study:
        points = methods.suited(study(points) if study else points, composer)
    jobs = composed(points, composer)
    if not study and (ranges := [override for job in jobs for override in job.intervals]):
        raise InputError(f"{ranges[0]} has no list of values. Write a,b,c or range(start,stop).")
    if composer.config_dir:
        _note_changes(jobs, Configs(composer.shipped))
    name = jobs[0].settings.sweep.name or experiment.get("name") or _derived_name(request)
    if not re.fullmatch(r"\w[\w.+-]{0,150}", str(name)):
        raise InputError(f"'{name}' cannot name a sweep. Use letters, digits, _ and -.")
    return Plan(str(name), experiment, jobs, launcher, typed=tuple(own))


def identify(jobs: Sequence[Job], wish: Wish = USUAL, *, dry_run: bool = False) -> None:
    """Give every job its run. Each data set is hashed, or fails to download, only once."""
    failed_downloads: dict[tuple[str, ...], str] = {}  # By the files that are missing.
    codes: dict[tuple[str, ...], Code] = {}  # By the jobs' targets.
    specs = []
    for group in by_data([job for job in jobs if job.spec is None]):
        first = group[0].settings
        absent = data.missing(first.dataset.values, first.data_root, first.cache_root)
        missing = tuple(map(str, absent))
        found, problem = None, failed_downloads.get(missing)
        if not missing or not (dry_run or problem):
            try:
                found = data.fingerprint(first.dataset.values, first.data_root, first.cache_root)
                missing, problem = (), None
            except InputError as error:
                problem = failed_downloads[missing] = str(error)
        for job in group:
            job.missing, job.problem = list(missing), problem
            if found:
                targets = tuple(targets_of(job.config))
                codes[targets] = codes.get(targets) or code_of(job.config)
                specs.append((job, RunSpec.of(job.settings, found, codes[targets])))
    settled = settle([spec for _, spec in specs], wish, dry_run=dry_run)
    for (job, _), spec in zip(specs, settled, strict=True):
        job.spec = spec


def check_with_torch(jobs: Sequence[Job]) -> None:
    """Refuse the whole sweep now for a setting that would fail its jobs hours later."""
    for job in {_setting_of(job.overrides): job for job in jobs}.values():
        with _naming(job.axes):
            check_code(job.settings)


def composed(points: Iterable[grid.Point], composer: Composer) -> list[Job]:
    jobs, configs = [], Configs(composer)
    known: dict[tuple[str, ...], Settings] = {}
    for point in points:
        cell, seed = cell_of(point.overrides), point.axes.get("seed")
        intervals = [o for o in cell if parse(o).is_interval_sweep()]
        overrides = [o for o in point.overrides if o not in intervals]
        with _naming(point.axes):
            if cell in known and type(seed) is int:
                settings = known[cell].changed(seed=checked("seed", seed, Seed))
            else:
                settings = settings_of(configs.of(overrides))
                if configs.is_plain("seed", overrides):
                    known[cell] = settings
        jobs.append(Job(point.axes, overrides, settings, own=point.own, intervals=intervals))
    return jobs


def _setting_of(overrides: Sequence[str]) -> tuple[str, ...]:
    return tuple(override for override in overrides if key_of(override) not in REPLICATE_KEYS)


def cell_of(overrides: Sequence[str]) -> tuple[str, ...]:
    """The overrides without the seed. The jobs of one cell are averaged in a table."""
    return tuple(override for override in overrides if not override.startswith("seed="))


def _note_changes(jobs: Sequence[Job], shipped: Configs) -> None:
    """Compose each cell again without the user's folder, and keep what differs."""
    changes: dict[tuple[str, ...], Row] = {}
    for job in jobs:
        cell = _setting_of(job.overrides)
        if cell not in changes:
            overrides = [o for o in job.overrides if not o.startswith("experiment")]
            # An experiment may choose the edition, which the data set's name in a report gives.
            if edition := job.config["dataset"].get("edition"):
                overrides.append(f"dataset.edition={edition}")
            try:
                usual = flatten(shipped.of(overrides))
            except InputError:
                usual = {}  # The job has a data set or a method of the user's own.
            compared = usual.keys() - {*REPLICATE_KEYS}
            own = flatten(job.config)
            changes[cell] = {k: v for k, v in own.items() if k in compared and v != usual[k]}
        job.changes = changes[cell]


def _derived_name(request: grid.Grid) -> str:
    """Such as cora-mlp+sign-3fa2c1. The places and the number of workers do not change it."""
    axes = [a for name, a in sorted(request.items()) if not name.startswith(("sweep.", *PLACES))]
    text = json.dumps([choice.override for axis in axes for choice in axis.choices])
    named = [request[key] for key in ("dataset", "backbone") if key in request]
    words = "-".join("+".join(str(choice.value) for choice in axis.choices) for axis in named)
    words = re.sub(r"[^\w+-]", "_", words)[:40] or "sweep"
    return f"{words}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"


@contextmanager
def _naming(axes: Row) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{error} (In the job {label(axes)})" if axes else str(error)) from None


def _entry(job: Job) -> Row:
    sections = {key: job.config[key] for key in ("dataset", "backbone", "regularizer")}
    entry = {
        "axes": job.axes,
        "overrides": job.overrides,
        "names": {key: section["name"] for key, section in sections.items()},
        "display_names": {k: s["display_name"] for k, s in sections.items() if "display_name" in s},
        "edition": job.settings.dataset.values.get("edition"),
        "preset": job.settings.preset_source,
        "changes": job.changes,
        "seed": job.settings.seed,
        "id": job.id,
        "missing": job.missing,
    }
    if job.tuned is not None:
        entry |= {"tuned": manifest.by_key(job.tuned), "waits": job.waits}
    entry |= {"own": job.own} if job.own else {}
    return entry if job.statistics is None else entry | {"statistics": job.statistics}
