"""`smoothgraph study`: tune every method equally, measure the winners on other seeds, and report.

docs/tuning.md gives the design. Nothing here reads a test score.
"""

import math
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Annotated, Self

import yaml
from annotated_types import MinLen

from propagation.bounds import Natural
from propagation.errors import InputError
from runner.config.compose import Composer, key_of
from runner.config.schema import bind
from runner.config.user_configs import SHIPPED
from runner.report import report
from runner.report.comparisons import BASELINE
from runner.report.groups import beneath, bucket
from runner.report.search import study_layout
from runner.report.tables import TASK
from runner.scores import MICRO_F1
from runner.search import runs_csv, space
from runner.search.runs_csv import Method
from runner.search.tune import Trial, TuneSettings, best_first
from runner.store.result import NAMES
from runner.store.reuse import Wish
from runner.sweep import grid, plan
from runner.sweep.execute import carry_out
from runner.sweep.local import Pool
from runner.sweep.plan import Job, Plan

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
        path = config_dir / FILE if config_dir and (config_dir / FILE).exists() else SHIPPED / FILE
        try:
            shipped, own = (yaml.safe_load(file.read_bytes()) for file in (SHIPPED / FILE, path))
            if not isinstance(own, dict):
                raise InputError("It should hold keys, such as tuning_seeds: [100, 101].")
            design = bind("", cls, shipped | own)()
        except (InputError, yaml.YAMLError) as error:
            raise InputError(f"{path}: {' '.join(str(error).split())}") from None
        return replace(design, overrides=[*shipped["overrides"], *design.overrides])


class Study:
    """A design with the command line applied to it."""

    def __init__(self, overrides: Sequence[str], composer: Composer) -> None:
        self.design, self.composer = Design.load(composer.config_dir), composer
        given = {key_of(o): o for o in (*self.design.overrides, *overrides)}.values()
        self.intervals = list(filter(space.is_interval, given))
        request = grid.requested([o for o in given if o not in self.intervals], composer)
        self._check(request)
        self.seeds = request.pop("seed")
        values = {key: [c.override for c in axis.choices] for key, axis in request.items()}
        self.compared = {k: v for k, v in values.items() if k in (*NAMES, "recipe") or len(v) > 1}
        self.shared = [v[0] for key, v in values.items() if key not in self.compared]

    def run(self, out: Path | None, wish: Wish, dry_run: bool) -> int:
        """Returns the exit status. A stopped job holds up only what depends on it."""
        finals = math.prod(map(len, self._axes().values())) * len(self.seeds.choices)
        grid.require_few(finals, "The study has")
        trials = {method: self.trials(method) for method in self.methods()}
        tuning = self._sweep("tuning", [t for own in trials.values() for t in own])
        # The final sweep as if the defaults won, so that a wrong seed is refused now.
        outline = self._sweep("final", [self._measured(m, own[0]) for m, own in trials.items()])
        if dry_run:
            failures = carry_out(tuning, self.composer, wish, dry_run=True)
            print(f"{outline.name}: {len(outline.jobs)} jobs wait for the tuning")
            return int(bool(failures))
        with Pool() as pool:
            carry_out(tuning, self.composer, wish, pool=pool)
            if baselines := self._baselines(trials):
                tried = [trial for own in baselines.values() for trial in own]
                carry_out(self._sweep("baseline", tried), self.composer, wish, pool=pool)
            trials |= baselines
            winners = {
                m: self._measured(m, best_first(t)[0]) for m, t in trials.items() if _over(t)
            }
            if not winners:
                raise InputError("No method was tuned. Mend the cause above, and try again.")
            final = self._sweep("final", list(winners.values()))
            keys = [key for key in self.compared if key not in NAMES]
            count = max(len(own) for method, own in trials.items() if method not in baselines)
            final.experiment = study_layout(keys, count, self.design.tuning_seeds)
            failures = carry_out(final, self.composer, wish, pool=pool)
        out = out or final.output_root / "reports" / final.name.removesuffix("-final")
        runs_csv.write(runs_csv.of_study(trials, winners), out)
        print(report(final.output_root, out, final.name))
        self._print_commands(winners)
        if failed := sum(trial.outcome == "failed" for own in trials.values() for trial in own):
            print(f"\n{failed} trial(s) failed, and rank last. See above for why.", file=sys.stderr)
        if failures or len(winners) < len(trials):
            print("\nThe study is incomplete. Run the same command to go on.", file=sys.stderr)
            return 1
        return 0

    def _axes(self) -> dict[str, list[str]]:
        """A recipe chooses its own regularizer, so it stands beside the regularizers."""
        axes = dict(self.compared)
        axes["regularizer"] = axes["regularizer"] + [
            recipe for recipe in axes.pop("recipe", []) if recipe != "recipe=none"
        ]
        return axes

    def methods(self) -> list[Method]:
        axes = self._axes()
        # By task, and the regularizers of one network next to each other.
        order = sorted(axes, key=lambda key: (not beneath(key, TASK), key == "regularizer"))
        return list(product(*(axes[key] for key in order)))

    def trials(self, method: Method) -> list[Trial]:
        """The method's defaults, and then points of its space. Keys that are given stay fixed."""
        fixed = self._fixed(method)
        keys = space.declared([*fixed, *self.intervals], self.composer)
        default = self._trial(method, [])
        settings = bind("tune", TuneSettings, default.jobs[0].config["tune"])()
        count = min(settings.trials, 1 + space.size(keys)) * len(default.jobs)
        grid.require_few(count * len(self.methods()), f"tune.trials={settings.trials} makes")
        drawn = space.spread(keys, settings.trials - 1, settings.seed)
        return [default, *(self._trial(method, overrides) for overrides in drawn)]

    def _baselines(self, trials: Mapping[Method, list[Trial]]) -> dict[Method, list[Trial]]:
        """Label propagation for each task. Only a finished run tells if a task suits it."""
        found = {}
        settings = grid.requested(self.design.label_propagation.split(), self.composer)
        points = grid.points([], settings, self.composer)
        for task, methods in bucket(trials, _task).items():
            finished = best_first([trial for method in methods for trial in trials[method]])
            if finished and MICRO_F1 not in finished[0].group.first.metrics["valid"]:
                method = (*task, f"backbone={BASELINE}", "regularizer=plain")
                found[method] = [self._trial(method, point.overrides) for point in points]
            elif finished:
                print("Label propagation is left out: it takes one label a node.", file=sys.stderr)
        return found

    def _fixed(self, method: Method) -> list[str]:
        """The method wins over the command line, and that over the design's keys for the graph."""
        name = next(o for o in method if key_of(o) == "dataset").partition("=")[2]
        others = [*self.design.per_dataset.get(name, "").split(), *self.shared]
        if f"backbone={BASELINE}" in method:
            others = list(filter(_suits_baseline, others))
        return [*method, *(o for o in others if key_of(o) not in map(key_of, method))]

    def _trial(self, method: Method, tuned: list[str], seeds: grid.Axis | None = None) -> Trial:
        tuning_seeds = f"seed={','.join(map(str, self.design.tuning_seeds))}"
        request = grid.requested([*self._fixed(method), *tuned, tuning_seeds], self.composer)
        for key in map(key_of, (*method, *tuned)):
            request[key] = replace(request[key], shown=True)  # In the job's label.
        request["seed"] = seeds or request["seed"]
        return Trial(tuned, plan.make(request, self.composer).jobs)

    def _measured(self, method: Method, best: Trial) -> Trial:
        return self._trial(method, best.overrides, self.seeds)

    def _sweep(self, stage: str, trials: Sequence[Trial]) -> Plan:
        jobs = [job for trial in trials for job in trial.jobs]
        _refuse_namesakes(jobs)
        name = f"{jobs[0].settings.sweep.name or 'study'}-{stage}"
        layout = {"report": {"metrics": ["valid"], "reliability": False}}
        return Plan(name, layout, jobs, [o for o in self.shared if o.startswith("hydra")])

    def _print_commands(self, winners: Mapping[Method, Trial]) -> None:
        folder = ["--config-dir", str(self.composer.config_dir)] if self.composer.config_dir else []
        for methods in bucket(winners, _task).values():
            for best in best_first([winners[method] for method in methods])[:1]:
                kept = [o for o in best.jobs[0].overrides if not o.startswith(("sweep.", "tune."))]
                command = shlex.join(["smoothgraph", "train", *folder, *kept])
                print(f"A run of the best on validation: {command}")

    def _check(self, request: grid.Grid) -> None:
        for key, axis in request.items():
            if beneath(key, ["experiment"]):
                raise InputError("A study takes no experiment. Give its settings as overrides.")
            varies = key not in ("dataset.split_seed", "train.metric", "dataset.name")
            varies &= key == "recipe" or space.changes_results(key)
            if len(axis.choices) > 1 and not varies:
                raise InputError(f"A study has one value of {key}. Run a study for each.")
        if BASELINE in (choice.value for choice in request["backbone"].choices):
            raise InputError(f"Every study has a row for {BASELINE}. Leave that backbone out.")
        for seed in request["seed"].choices:
            if seed.value in self.design.tuning_seeds:
                raise InputError(
                    f"{seed.override} is a tuning seed, which would favour the chosen settings. "
                    "Give other final seeds."
                )


def _task(method: Method) -> Method:
    return tuple(override for override in method if beneath(key_of(override), TASK))


def _over(trials: Sequence[Trial]) -> bool:
    """Whether the tuning has ended, with a winner."""
    return bool(best_first(trials)) and all(trial.outcome != "open" for trial in trials)


def _suits_baseline(override: str) -> bool:
    key = key_of(override)
    of_task = beneath(key, [*TASK, "train.metric"]) or override == "post=temperature"
    return of_task or not space.changes_results(key)


def _refuse_namesakes(jobs: Sequence[Job]) -> None:
    for name, alike in bucket(jobs, lambda job: job.settings.dataset.name).items():
        if len({job.axes["dataset"] for job in alike}) > 1:
            raise InputError(f"Two graphs have dataset.name={name}. Study them one at a time.")
