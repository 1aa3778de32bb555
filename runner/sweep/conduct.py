"""A sweep from start to end: plan it, train what is missing, report, and list the failures."""

import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from propagation.errors import InputError
from runner.compose import Composer
from runner.store import Row
from runner.sweep import failure, listing, manifest
from runner.sweep.failure import Failure
from runner.sweep.grid import Grid
from runner.sweep.plan import Job, Plan, check_with_torch, data_key, identify, make, requests
from runner.sweep.progress import Progress

Failures = list[tuple[Job, Failure]]


def sweep(overrides: Sequence[str], config_dir: Path | None = None, dry_run: bool = False) -> int:
    """Returns the exit status. Of several experiments, one that fails does not stop the next."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise InputError("torchrun trains a single run. Start a sweep without it.")
    composer = Composer(config_dir)
    wanted = requests(overrides, composer)
    if len(wanted) == 1:
        return int(not _one_sweep(wanted[0], composer, dry_run))
    failed = []
    for request in wanted:
        name = request["experiment"].choices[0].value
        print(f"\n=== {name} ===", flush=True)
        try:
            succeeded = _one_sweep(request, composer, dry_run)
        except Exception as error:
            succeeded, reason = False, Failure.of(error)
            print(f"Error: {failure.explain(error) or reason.traceback}", file=sys.stderr)
        if not succeeded:
            failed.append(name)
    if failed:
        print(f"\nExperiments with failures: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


def _one_sweep(request: Grid, composer: Composer, dry_run: bool) -> bool:
    plan = make(request, composer)
    if plan.launcher:
        from runner.sweep import slurm

        slurm.check(plan, composer)
    if dry_run:
        check_with_torch(plan.jobs)
    identify(plan.jobs, download=not dry_run)
    failures = [(job, Failure("error", job.problem)) for job in plan.jobs if job.problem]
    try:
        if dry_run:
            print(listing.dry_run(plan))
        else:
            failures += train_missing(plan, composer) if plan.trains else _describe_data(plan)
            print(_report(plan), flush=True)
    finally:
        if failures:
            print(f"\n{listing.failures(failures)}", file=sys.stderr)
    excused = "oom" if plan.experiment.get("oom_is_result") else None
    return all(reason.kind == excused for _, reason in failures)


def train_missing(plan: Plan, composer: Composer) -> Failures:
    pending = []
    for job in plan.runs:
        if job.folder.finished:
            failure.clear(job.folder)
        else:
            pending.append(job)
    if pending:
        check_with_torch(pending)
    manifest.write(plan)
    print(listing.headline(plan), file=sys.stderr)
    if not pending:
        return []
    from runner.devices import choose_device
    from runner.sweep import local, slurm

    with closing(Progress(pending)) as progress:
        if slurm.is_chosen(plan):
            slurm.run(plan, pending, composer, progress)
        else:
            for device in {job.config["device"] for job in pending} - {"auto", "cpu"}:
                choose_device(device)
            local.run(plan.runs, plan.settings.workers, progress)
    return progress.failures


def _describe_data(plan: Plan) -> Failures:
    """For an experiment that trains nothing and shows the statistics of its data sets."""
    from runner.assembly import load_dataset

    found: dict[str, Row | Failure] = {}
    failures = []
    for job in (job for job in plan.jobs if job.id):
        if (key := data_key(job.config)) not in found:
            try:
                found[key] = load_dataset(job.config).statistics()
            except (InputError, MemoryError) as error:
                found[key] = Failure.of(error)
        if isinstance(outcome := found[key], Failure):
            failures.append((job, outcome))
        else:
            job.statistics = outcome
    manifest.write(plan)
    return failures


def _report(plan: Plan) -> str:
    if not plan.experiment:
        command = ["smoothgraph", "report", str(plan.output_root), "--sweep", plan.name]
        return f"{listing.scores(plan)}\nPaired tests and figures: {shlex.join(command)}"
    from runner.report import report

    root, tracker = plan.output_root, plan.jobs[0].config["tracker"]
    mode = tracker.get("mode") if tracker.get("name") == "wandb" else None
    return report(root, root / "reports" / plan.name, plan.name, wandb=mode)
