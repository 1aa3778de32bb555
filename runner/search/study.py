"""`smoothgraph study`: an experiment whose methods are tuned first, each split on its own.

docs/tuning.md gives the design. Nothing here reads a test score.
"""

import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Self

from annotated_types import MinLen

from propagation.bounds import Natural
from propagation.errors import InputError
from runner.config.compose import Composer, as_typed, key_of
from runner.config.schema import bind
from runner.report import report_study
from runner.report.groups import beneath, bucket, ranked
from runner.report.runs import sets_task, sweep_of
from runner.report.sections import Layout
from runner.scores import MICRO_F1
from runner.search import own_file, space
from runner.search.tune import Trial, TuneSettings, best_first
from runner.store.identity import REPLICATE_KEYS
from runner.store.result import NAMES
from runner.sweep import grid, listing, methods, plan
from runner.sweep.execute import carry_out
from runner.sweep.grid import Choice, Point
from runner.sweep.local import Pool
from runner.sweep.methods import BASELINE
from runner.sweep.plan import Job, Plan
from runner.training.reuse import Wish

FILE = "study.yaml"


@dataclass(frozen=True, kw_only=True)
class Design:
    """conf/study.yaml explains each key."""

    overrides: Sequence[str]
    per_dataset: Mapping[str, str]
    tuning_seeds: Annotated[list[Natural], MinLen(1)]
    label_propagation: str

    @classmethod
    def load(cls, config_dir: Path | None) -> Self:
        """A user's `overrides` follow the shipped ones, and the other keys replace theirs."""
        with own_file.content(FILE, None) as shipped:
            usual = dict(shipped)
        with own_file.content(FILE, config_dir) as own:
            if not isinstance(own, dict):
                raise InputError("It should hold keys, such as tuning_seeds: [100, 101].")
            design = bind("", cls, usual | own)()
        return replace(design, overrides=[*usual["overrides"], *design.overrides])


@dataclass(eq=False)
class Cell:
    """One method on one split of one task. `jobs` are its final seeds, before any tuning."""

    jobs: list[Job]
    trials: list[Trial] = field(default_factory=list)

    @property
    def is_baseline(self) -> bool:
        return self.jobs[0].settings.backbone.name == BASELINE

    @property
    def winner(self) -> Trial | None:
        """None until the tuning has ended. If all trials failed, the first fails in the table."""
        if not self.trials or any(trial.outcome == "open" for trial in self.trials):
            return None
        return (best_first(self.trials) or self.trials)[0]


class Study:
    """Without `experiment=NAME`, the experiment is the design's with the command line applied."""

    def __init__(self, overrides: Sequence[str], composer: Composer) -> None:
        self.design, self.composer = Design.load(composer.config_dir), composer
        self.of_experiment = "experiment" in map(key_of, overrides)
        defaults = [] if self.of_experiment else self.design.overrides
        request, *others = plan.requests([*defaults, *overrides], composer)
        if others:
            raise InputError("A study has one experiment. Run a study for each.")
        if not self.of_experiment:
            request = _recipes_beside_regularizers(request)
        self.outline = plan.make(request, composer, self._shaped)
        self._check()
        self.cells = list(map(Cell, bucket(self.outline.jobs, lambda job: job.cell).values()))
        usual = f"study-{self.outline.name}" if self.of_experiment else "study"
        self.name = self.outline.settings.name or usual
        self._candidates = cache(self._draw)

    def run(self, out: Path | None, wish: Wish, dry_run: bool) -> int:
        """Returns the exit status. A stopped job holds up only what depends on it."""
        with Pool() as pool:
            if trained := [cell for cell in self.cells if not cell.is_baseline]:
                tuning = self.tuning("tuning", trained)
                problems = carry_out(tuning, self.composer, wish, dry_run=dry_run, pool=pool)
                if dry_run and problems:
                    return 1
            if baselines := self._baselines():
                tuning = self.tuning("baseline", baselines)
                if dry_run:
                    plan.identify(tuning.jobs, wish, dry_run=True)
                    print(listing.headline(tuning))
                else:
                    carry_out(tuning, self.composer, wish, pool=pool)
            final = self._final()
            waiting = len(final.listed) - len(final.jobs)
            if dry_run:
                if final.jobs:
                    carry_out(replace(final, listed=()), self.composer, wish, dry_run=True)
                if waiting:
                    print(f"{final.name}: {waiting} jobs wait for the tuning")
                return 0
            if not any(best_first(cell.trials) for cell in self.cells if cell.winner):
                raise InputError("No method was tuned. Mend the cause above, and try again.")
            failures = carry_out(final, self.composer, wish, pool=pool)
        root = final.output_root
        sweep = sweep_of(root, final.manifest)
        print(report_study(sweep, out or root / "reports" / self.name, root, final.wandb_mode))
        self._print_commands(final)
        if failed := sum(t.outcome == "failed" for cell in self.cells for t in cell.trials):
            print(f"\n{failed} trial(s) failed, and rank last. See above for why.", file=sys.stderr)
        if waiting or not all(final.excuses(reason) for _, reason in failures):
            print("\nThe study is incomplete. Run the same command to go on.", file=sys.stderr)
            return 1
        return 0

    def _shaped(self, points: list[Point]) -> list[Point]:
        """The points with what the design adds to them, which any given key wins over."""
        if self.of_experiment:
            file = next(o for o in points[0].overrides if key_of(o) == "experiment")
            with own_file.content(
                f"{file.replace('=', '/')}.yaml", self.composer.config_dir
            ) as own:
                given = [f"tune.{key}" for key in own.get("tune") or ()]
            tune = [
                o for o in self.design.overrides if o.startswith("tune.") and key_of(o) not in given
            ]
            return [point.after(tune) for point in points]
        shaped = []
        for point in points:
            point = point.after(self.design.per_dataset.get(point.axes["dataset"], "").split())
            if not any(key_of(override) == "regularizer" for override in point.overrides):
                axes = {"recipe" if k == "regularizer" else k: v for k, v in point.axes.items()}
                point = replace(point, axes=axes)
            shaped.append(point)
        tasks = bucket(shaped, _task).values()
        return [point for task in tasks for point in (*task, *map(_baseline_beside, task))]

    def _draw(self, overrides: tuple[str, ...], count: int, seed: int) -> list[dict[str, Choice]]:
        """The method's defaults, and then points of its space. Keys that are given stay fixed."""
        if f"backbone={BASELINE}" in overrides:
            listed = grid.requested(self.design.label_propagation.split(), self.composer)
            free = {key: axis for key, axis in listed.items() if key not in map(key_of, overrides)}
            return list(grid.combinations(free))
        keys = space.declared(overrides, self.composer)
        most = min(count, 1 + space.size(keys)) * len(self.design.tuning_seeds)
        trained = sum(not cell.is_baseline for cell in self.cells)
        grid.require_few(most * trained, f"tune.trials={count} makes")
        return [{}, *space.spread(keys, count - 1, seed)]

    def tuning(self, stage: str, cells: Sequence[Cell]) -> Plan:
        """Gives the cells their trials, and returns the sweep of them all."""
        points, seeds = [], self.design.tuning_seeds
        for cell in cells:
            job = cell.jobs[0]
            tune = bind("tune", TuneSettings, job.config["tune"])()
            method = [
                o for o in (*job.overrides, *job.intervals) if key_of(o) not in REPLICATE_KEYS
            ]
            for drawn in self._candidates(tuple(method), tune.trials, tune.seed):
                cell.trials.append(Trial([choice.override for choice in drawn.values()]))
                each = [drawn | {"seed": Choice(seed, f"seed={seed}")} for seed in seeds]
                points += [job.point.changed(choices) for choices in each]
        jobs = plan.composed(points, self.composer)
        for index, trial in enumerate(trial for cell in cells for trial in cell.trials):
            trial.jobs = jobs[index * len(seeds) : (index + 1) * len(seeds)]
        layout = {"report": {"metrics": ["valid"], "reliability": False}}
        return replace(self.outline, name=f"{self.name}-{stage}", experiment=layout, jobs=jobs)

    def _baselines(self) -> list[Cell]:
        """Only a finished run tells if a task suits label propagation."""
        for task in bucket(self.cells, lambda cell: _task(cell.jobs[0].point)).values():
            done = best_first([trial for cell in task for trial in cell.trials])
            several = done and MICRO_F1 in done[0].group.first.metrics["valid"]
            if unsuited := [cell for cell in task if several and cell.is_baseline]:
                print("Label propagation is left out: it takes one label a node.", file=sys.stderr)
                self.cells = [cell for cell in self.cells if cell not in unsuited]
        return [cell for cell in self.cells if cell.is_baseline]

    def _final(self) -> Plan:
        """The winners on the final seeds. Its manifest also lists the trials, and what waits."""
        listed, trials, points = [], [], {}
        for cell in self.cells:
            winner = cell.winner
            chosen = winner.overrides if winner else []
            for job in cell.jobs:
                kept = {k: v for k, v in job.changes.items() if k not in map(key_of, chosen)}
                listed.append(replace(job, tuned=chosen, changes=kept, waits=not winner))
                listed[-1].missing = cell.trials[0].jobs[0].missing
                if winner:
                    points[len(listed) - 1] = replace(job.point, overrides=job.overrides + chosen)
            for trial in cell.trials:
                axes = cell.jobs[0].axes
                trials += [replace(job, axes=axes, tuned=trial.overrides) for job in trial.jobs]
        for place, job in zip(points, plan.composed(points.values(), self.composer), strict=True):
            listed[place] = replace(listed[place], overrides=job.overrides, settings=job.settings)
        jobs = [job for job in listed if not job.waits]
        name, experiment = f"{self.name}-final", self.outline.experiment
        layout = {"title": self.outline.name if self.of_experiment else "Study"}
        experiment = experiment | {"report": layout | (experiment.get("report") or {})}
        final = replace(self.outline, name=name, experiment=experiment)
        return replace(final, jobs=jobs, listed=listed, trials=trials)

    def _print_commands(self, final: Plan) -> None:
        folder = ["--config-dir", str(self.composer.config_dir)] if self.composer.config_dir else []
        for task in bucket(final.listed, lambda job: _task(job.point)).values():
            by_row = bucket(task, lambda job: str(job.point.without(REPLICATE_KEYS).axes))
            rows = {Trial([], jobs).group: jobs[0] for jobs in by_row.values()}
            for best in ranked(rows)[:1]:
                idle = ("sweep", "tune", "experiment")
                kept = [as_typed(o) for o in rows[best].overrides if not beneath(key_of(o), idle)]
                command = shlex.join(["smoothgraph", "train", *folder, *kept])
                print(f"A run of the best on validation: {command}")

    def _check(self) -> None:
        jobs = self.outline.jobs
        Layout.of(self.outline.experiment)
        if not self.outline.trains:
            raise InputError(
                f"{self.outline.name} trains nothing. Run it with `smoothgraph train`."
            )
        for key in {key for job in jobs for key in job.axes} - {*NAMES, "recipe"}:
            varies = len({repr(job.axes[key]) for job in jobs if key in job.axes}) > 1
            if varies and not space.changes_results(key):
                raise InputError(f"A study has one value of {key}. Run a study for each.")
        for task in bucket(jobs, lambda job: _task(job.point)).values():
            if len({job.settings.train.metric for job in task}) > 1:
                raise InputError("A task has one value of train.metric. Run a study for each.")
        if seeds := {job.settings.seed for job in jobs} & set(self.design.tuning_seeds):
            raise InputError(
                f"seed={min(seeds)} is a tuning seed, which would favour the chosen settings. "
                "Give other final seeds."
            )
        for name, alike in bucket(jobs, lambda job: job.settings.dataset.name).items():
            if len({job.axes.get("dataset") for job in alike}) > 1:
                raise InputError(f"Two graphs have dataset.name={name}. Study them one at a time.")


def _recipes_beside_regularizers(request: grid.Grid) -> grid.Grid:
    """A recipe chooses its own regularizer. The regularizers of one network stay together."""
    regularizers, recipe = request.pop("regularizer"), request.pop("recipe", None)
    recipes = tuple(c for c in recipe.choices if c.value != "none") if recipe else ()
    repeats = {key: request.pop(key) for key in REPLICATE_KEYS[::-1] if key in request}
    merged = replace(regularizers, choices=regularizers.choices + recipes)
    return request | {"regularizer": merged} | repeats


def _baseline_beside(point: Point) -> Point:
    """Label propagation on the point's task. Of equal points, a sweep keeps one."""
    others = {key for key in point.axes if not sets_task(key)} - {*REPLICATE_KEYS}
    backbone = {"backbone": Choice(BASELINE, f"backbone={BASELINE}")}
    return methods.as_baseline(point.without(others).changed(backbone))


def _task(point: Point) -> tuple[str, ...]:
    keys = {key for key in map(key_of, point.overrides) if sets_task(key)} - {*REPLICATE_KEYS}
    return tuple(sorted(o for o in point.overrides if key_of(o) in keys))
