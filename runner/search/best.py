"""`smoothgraph best`: one sweep of the portfolio's members, and then their ensemble."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from propagation.errors import InputError
from runner import data
from runner.config.compose import Composer, is_sweep, key_of, parseable
from runner.report import render
from runner.report.document import Cell, Table
from runner.report.groups import beneath, bucket
from runner.search import ensemble, portfolio
from runner.store import Row, manifest
from runner.store.metrics import BASELINES, SECONDS, VALID, score_lines
from runner.store.result import Result
from runner.sweep import grid, plan
from runner.sweep.execute import carry_out
from runner.sweep.plan import Job, Plan
from runner.training.assembly import load_dataset
from runner.training.reuse import Wish

MEMBERS_CHOOSE = (
    "backbone",
    "layer",
    "network",
    "features",
    "post",
    "preset",
    "recipe",
    "experiment",
)
# A preset is tuned for one data set, and would make the portfolio differ by a graph's name.
START = ("preset=none", "regularizer=plain", "train.eval_splits=[valid]")


@dataclass
class MembersPlan(Plan):
    """`status` and `report` call a job by its member's name, and not by all its settings."""

    ensembles: list[Job] = field(default_factory=list)

    @property
    def manifest(self) -> Row:
        jobs = [
            replace(job, overrides=[o for o in job.overrides if key_of(o) in self.typed])
            for job in (*self.ensembles, *self.jobs)
        ]
        return Plan(self.name, {}, jobs, []).manifest


class Best:
    """Each point of the command line, such as each seed, gets an ensemble of its own."""

    def __init__(self, overrides: Sequence[str], composer: Composer, wish: Wish) -> None:
        for key in map(key_of, overrides):
            if beneath(key, MEMBERS_CHOOSE):
                raise InputError(
                    f"The portfolio chooses {key}. Leave it out, or list your own members in "
                    f"DIR/{portfolio.FILE} and add --config-dir DIR."
                )
        self.composer, self.wish = composer, wish
        self.portfolio = portfolio.load(composer.config_dir)
        (request,) = plan.requests(overrides, composer)
        points, members = grid.size(request), len(self.portfolio)
        grid.require_few(points * members, f"{points:,} ensembles of {members} members can make")
        self.outline = plan.make(request, composer)

    def run(self, *, new_nodes: bool, dry_run: bool) -> int:
        """Returns the exit status."""
        outline = self.outline
        cells = bucket(outline.jobs, lambda point: point.cell).values()
        points = [point for seeds in cells for point in seeds]
        teams = [team for seeds in cells for team in self._teams(seeds, new_nodes, dry_run)]
        name = outline.settings.name or f"best-{outline.name}{'-new-nodes' * new_nodes}"
        jobs = [job for team in teams for job in team.values()]
        sweep = MembersPlan(name, {}, jobs, outline.launcher, typed=outline.typed)
        failures = carry_out(sweep, self.composer, self.wish, dry_run=dry_run)
        if dry_run:
            return int(bool(failures))
        if not all(reason.of_setting for _, reason in failures):
            raise InputError("Some members did not end. Run the same command again to resume.")
        for job, reason in failures:
            _say_left_out(job.axes["member"], reason.message)
        for point, team in zip(points, teams, strict=True):
            finished = {name: job for name, job in team.items() if job.folder.finished}
            if new_nodes:
                finished = {name: job for name, job in finished.items() if _passes_trial(name, job)}
            if not finished:
                raise InputError("No member is left. Mend the cause above, and run it again.")
            spec = ensemble.combine(point.settings, finished)
            axes = point.axes | {"member": ensemble.NAME}
            sweep.ensembles.append(Job(axes, point.overrides, spec.settings, spec))
            manifest.write(sweep.output_root, sweep.manifest)
            print(f"\n{_summary(Result.read(spec.folder), point)}", flush=True)
        return 0

    def _teams(self, seeds: Sequence[Job], new_nodes: bool, dry_run: bool) -> list[dict[str, Job]]:
        """For each seed, the jobs that suit the graph. The command line wins over a member."""
        settings = seeds[0].settings
        places = settings.data_root, settings.cache_root
        if dry_run and (absent := data.missing(settings.dataset.values, *places)):
            raise InputError(
                f"The members depend on the graph, and {absent[0]} is absent. "
                "Check the path, or download it with `smoothgraph prepare`."
            )
        dataset = load_dataset(settings)
        # A table can do without its embedding: it has its columns, or the profile of its edges.
        if new_nodes and dataset.fit and dataset.fit.tied and not dataset.from_table:
            raise InputError(
                f"No model of this graph can score new nodes: {dataset.fit.tied}. "
                "Give the nodes features, or leave out --new-nodes."
            )
        jobs = {}
        for name, member in self.portfolio.items():
            if obstacle := member.obstacle(dataset.graph):
                _say_left_out(name, f"{obstacle}.")
                continue
            overrides = [*START, *member.overrides(dataset.graph)]
            own = self._jobs(name, overrides, seeds)
            if new_nodes and any(load_dataset(job.settings).structural for job in own):
                own = self._jobs(name, [*overrides, "dataset.structure=false"], seeds)
            if new_nodes and (tie := portfolio.tie_to_graph(own[0].settings)):
                _say_left_out(name, f"{tie}.")
                continue
            jobs[name] = own
        if not jobs:
            raise InputError(f"No member suits this graph. Add one to {portfolio.FILE}.")
        return [dict(zip(jobs, team, strict=True)) for team in zip(*jobs.values(), strict=True)]

    def _jobs(self, name: str, overrides: Sequence[str], seeds: Sequence[Job]) -> list[Job]:
        try:
            if any(map(is_sweep, overrides)):
                raise InputError("A key has several values. Make a member of each.")
            own = list(map(parseable, overrides))
            points = [seed.point.after(own) for seed in seeds]
            jobs = plan.composed(points, self.composer)
            return [replace(job, axes=job.axes | {"member": name}) for job in jobs]
        except InputError as error:
            raise InputError(f"The member {name} of {portfolio.FILE}: {error}") from None


def _say_left_out(name: str, reason: str) -> None:
    print(f"Left out {name}: {reason}", file=sys.stderr)


def _passes_trial(name: str, job: Job) -> bool:
    try:
        portfolio.score_other_nodes(job)
    except InputError as error:
        _say_left_out(name, str(error))
        return False
    return True


def _summary(result: Result, point: Job) -> str:
    total = sum(member.factor for member in result.members.values())
    rows = [
        [name, VALID.text(100 * m.valid_score), f"{m.factor / total:.2f}", SECONDS.text(m.seconds)]
        for name, m in result.members.items()
    ]
    rows += [
        [f"({BASELINES[k]})", VALID.text(100 * x), "", ""] for k, x in result.baselines.items()
    ]
    rows += [["the ensemble", VALID.text(100 * result.valid_score), "", ""]]
    header = ["Member", VALID.heading([result.metric]), "Weight", SECONDS.title]
    note = "Validation scores are optimistic, since they chose the epochs and the weights."
    title = f"The portfolio on {point.label if point.axes else result.names['dataset']}"
    table = Table("members", title, header, [list(map(Cell, row)) for row in rows], notes=[note])
    lines = [render.terminal_table(table), "", *score_lines(result), str(result.folder.path)]
    return "\n".join(lines)
