"""`smoothgraph tune`. Its file holds only what was drawn: the scores are read from the runs.

Nothing here reads a test score.
"""

import json
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

import yaml

from propagation.bounds import Count, Natural
from propagation.errors import InputError
from runner.config.compose import Composer, key_of
from runner.config.schema import bind
from runner.report import files, notes, render
from runner.report.document import Cell, Table
from runner.report.groups import Group, chosen_by, heading, ranked
from runner.report.runs import Entry, Run, read_run
from runner.scores import words_for
from runner.search import space
from runner.search.space import Draw
from runner.store import failure, manifest, write_text
from runner.store.cache import digest
from runner.store.identity import flatten
from runner.store.metrics import VALID
from runner.sweep import grid, plan, preset
from runner.sweep.execute import carry_out
from runner.sweep.local import Pool
from runner.sweep.plan import Job, Plan
from runner.training.reuse import USUAL, Wish

FORMAT = 1
SHOWN = 10


@dataclass(frozen=True, kw_only=True)
class TuneSettings:
    """The `tune` section. conf/config.yaml explains each key."""

    trials: Count
    sampler: Literal["tpe", "random"]
    seed: Natural


@dataclass(eq=False)
class Trial:
    """One setting, with a job for each seed. It has none if the setting was refused."""

    overrides: list[str]
    jobs: list[Job] = field(default_factory=list)
    refusal: str | None = None
    _finished: Group | None = None

    @property
    def group(self) -> Group:
        """Its runs as they are stored now. Once all have finished, they are not read again."""
        if self._finished:
            return self._finished
        waiting = Run(Entry(names={}), "to do")  # Also while --again has yet to replace a run.
        runs = [read_run(j.folder) if j.id and not j.run.pending else waiting for j in self.jobs]
        group = Group({}, runs)
        if damaged := [run for run in group.runs if run.state == "damaged"]:
            raise InputError(damaged[0].problem)
        self._finished = group if group.complete else None
        return group

    @property
    def outcome(self) -> space.Outcome:
        if self.refusal:
            return "failed"
        if self.group.complete:
            return fmean(result.valid_score for result in self.group.results)
        attempts = (job.folder.attempt for job in plan.identified(self.jobs))
        reasons = filter(None, map(failure.read, attempts))
        return "failed" if any(reason.of_setting for reason in reasons) else "open"


def best_first(trials: Sequence[Trial]) -> list[Trial]:
    """The finished trials, by their validation score. The earlier one wins a tie."""
    by_group = {trial.group: trial for trial in trials}
    return [by_group[group] for group in ranked(by_group)]


class Search:
    def __init__(self, overrides: Sequence[str], composer: Composer, wish: Wish = USUAL) -> None:
        self.composer, self.wish = composer, wish
        self.space, self.shared = space.split(overrides, composer)
        (self.request,) = plan.requests(self.shared, composer)
        start = {name: dimension.extremes[0] for name, dimension in self.space.items()}
        self.outline = self._plan(start)
        # Each key at its extremes, so that a wrong value is refused before the first trial.
        ends = (start | {name: end} for name, d in self.space.items() for end in d.extremes[1:])
        self.probes = [*self.outline.jobs, *(self._plan(draw).jobs[0] for draw in ends)]
        self.settings = bind("tune", TuneSettings, self.outline.jobs[0].config["tune"])()
        self.total = int(min(self.settings.trials, space.size(self.space)))
        asked = f"tune.trials={self.settings.trials} makes"
        grid.require_few(self.total * len(self.outline.jobs), asked)
        # The key leaves out tune.trials, so that raising it continues the search.
        own = sorted(filter(space.changes_results, overrides))
        if not set(self.space) <= set(map(key_of, overrides)):
            own.append(repr(self.space))  # It comes from the method's file.
        key = digest([own, self.settings.sampler, self.settings.seed])[:6]
        cell = self.outline.name.rpartition("-")[0]
        self.name = self.outline.settings.name or f"tune-{cell}-{key}"
        self.file = self.outline.output_root / "tuning" / self.name / f"{key}.json"
        self.draws = self._read_draws() if self.file.exists() else []
        self.trials: list[Trial] = []

    def dry_run(self) -> int:
        plan.check_with_torch(self.probes)
        print(
            f"{self.name}: {self.total} trials over {', '.join(self.space)}, with "
            f"{len(self.outline.jobs)} run(s) each. {min(len(self.draws), self.total)} begun."
        )
        return 0

    def run(self) -> int:
        """Train the missing trials one after another, and print the best. Returns the status."""
        self.trials = [self._trial(draw) for draw in self.draws[: self.total]]
        # Without one success the cause may lie elsewhere, so failed trials get another try.
        unfinished = ["open"] if best_first(self.trials) else ["open", "failed"]
        if not best_first(self.trials) or len(self.trials) < self.total:
            plan.check_with_torch(self.probes)
        with Pool() as pool:
            for trial in self.trials:
                if trial.outcome in unfinished:
                    self._train(trial, pool)
            while len(self.trials) < self.total and self._draw_next():
                self._train(self.trials[-1], pool)
        if jobs := [job for trial in self.trials for job in trial.jobs]:
            manifest.write(self.outline.output_root, Plan(self.name, {}, jobs, []).manifest)
        self._print_best()
        return int(any(trial.outcome == "open" for trial in self.trials))

    def _plan(self, draw: Draw) -> Plan:
        drawn = {name: self.space[name].axis(number) for name, number in draw.items()}
        return plan.make(self.request | drawn, self.composer)

    def _trial(self, draw: Draw) -> Trial:
        overrides = [self.space[name].axis(x).choices[0].override for name, x in draw.items()]
        try:
            jobs = self._plan(draw).jobs
        except InputError as error:
            return Trial(overrides, refusal=str(error))
        plan.identify(jobs, self.wish)
        for job in jobs:
            if job.problem:
                raise InputError(job.problem)
        return Trial(overrides, jobs)

    def _train(self, trial: Trial, pool: Pool) -> None:
        try:
            plan.check_with_torch(trial.jobs)
        except InputError as error:
            trial.jobs, trial.refusal = [], str(error)
        if trial.jobs:
            step = Plan(self.name, {}, trial.jobs, self.outline.launcher, tuple(self.space))
            step.typed = self.outline.typed
            step.listed = [job for each in self.trials for job in each.jobs]
            carry_out(step, self.composer, pool=pool)
        said = f"refused. {trial.refusal}" if trial.refusal else "failed"
        if trial in best_first(self.trials):
            mean = VALID.text(fmean(trial.group.values(VALID).values()))
            said = f"validation {words_for(chosen_by([trial.group]))} {mean}%"
            said += " (best so far)" if trial is best_first(self.trials)[0] else ""
        place = f"Trial {self.trials.index(trial) + 1} of {self.total}"
        print(f"{place}, {' '.join(trial.overrides)}: {said}\n", file=sys.stderr, flush=True)

    def _draw_next(self) -> bool:
        """The draw is saved before it trains, so that a stopped search resumes its runs."""
        history = list(zip(self.draws, (trial.outcome for trial in self.trials), strict=True))
        draw = space.next_draw(self.space, history, self.settings.sampler, self.settings.seed)
        if draw is None:
            return False
        self.draws.append(draw)
        self.file.parent.mkdir(parents=True, exist_ok=True)
        write_text(self.file, json.dumps({"format": FORMAT, "draws": self.draws}))
        self.trials.append(self._trial(draw))
        return True

    def _read_draws(self) -> list[Draw]:
        problem = "is damaged. Delete it: the search will find its runs again."
        with suppress(ValueError, KeyError, TypeError):
            content = json.loads(self.file.read_bytes())
            if content["format"] > FORMAT:
                problem = "has a newer format. Upgrade smoothgraph."
            elif all(self._holds(draw) for draw in content["draws"]):
                return [{name: draw[name] for name in self.space} for draw in content["draws"]]
        raise InputError(f"{self.file} {problem}")

    def _holds(self, draw: Draw) -> bool:
        return all(known.low <= draw[name] <= known.high for name, known in self.space.items())

    def _print_best(self) -> None:
        order = best_first(self.trials)
        if not order:
            raise InputError(
                "No trial finished. Mend the cause above, and run the same command again."
            )
        print(render.terminal_table(self._table(order)))
        report = ["smoothgraph", "report", str(self.outline.output_root), "--sweep", self.name]
        print(f"\nAll trials, with figures: {shlex.join(report)}")
        self._save_preset(order[0])
        print(f"\nBest overrides: {shlex.join(order[0].overrides)}")

    def _table(self, order: Sequence[Trial]) -> Table:
        rows, groups = [], [trial.group for trial in order]
        for trial in order[:SHOWN]:
            values = [Cell(override.partition("=")[2]) for override in trial.overrides]
            score = trial.group.cell(VALID, count=trial.group.mixed)
            rows.append([Cell(str(self.trials.index(trial) + 1)), *values, score])
        said = ["The best of many is optimistic. Measure it on other seeds."]
        outcomes = [trial.outcome for trial in self.trials]
        if failed := outcomes.count("failed"):
            said.append(f"{failed} of {len(outcomes)} trials failed.")
        if waiting := outcomes.count("open"):
            said.append(f"{waiting} trial(s) did not end. Run the same command again to resume.")
        runs = len(groups[0].records)
        title = f"The best {len(rows)} of {len(outcomes)} trials, mean ± std over {runs} run(s)"
        header = ["Trial", *self.space, heading(VALID, groups)]
        return Table("trials", title, header, rows, 0, said + notes.on_code(groups))

    def _save_preset(self, best: Trial) -> None:
        job, folder, own_folder = best.jobs[0], self.file.parent / "conf", self.composer.config_dir
        groups = self.composer.whole(job.overrides).hydra.runtime.choices
        cell = f"{groups['backbone']}/{groups['dataset']}"
        name = f"preset/{cell}.yaml"
        # A preset cannot choose a config group, so those stay on the command line.
        keys = [key for key in self.space if key not in groups]
        if own_folder and (own := own_folder / f"preset/{groups['preset']}.yaml").exists():
            keys += flatten(yaml.safe_load(own.read_bytes()) or {})
        shared = [o for o in self.shared if not o.startswith(("tune.", "sweep.name="))]
        flags = ["-m"] if len(best.jobs) > 1 else []
        # Only one --config-dir counts, and the user's may hold code that the runs need.
        # There, the preset is one regularizer's, and must not reach the others.
        named = f"{cell}/{groups['regularizer']}" if own_folder else ""
        first = f"Copy it to {own_folder}/preset/{named}.yaml, and train" if named else "Train"
        how, overrides = f" by the search {self.name}", [*flags, *shared, *best.overrides]
        text, command = preset.written(
            job.config, how, own_folder or folder, overrides, keys, named
        )
        files.save(folder / name, text)
        print(f"Preset: {folder / name}\n{first} with it: {command}")
