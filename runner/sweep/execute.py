"""The one executor: every sweep, search and study takes its plans through `carry_out`."""

import os
import sys
from contextlib import AbstractContextManager, closing, nullcontext

from hydra.core.utils import env_override
from hydra.types import RunMode

from propagation.errors import InputError
from runner.config.compose import Composer
from runner.config.defaults import ROOT
from runner.store import manifest
from runner.store.failure import Failure
from runner.sweep import launchers, listing, slurm
from runner.sweep.local import Pool
from runner.sweep.plan import Job, Plan, by_data, check_with_torch, identified, identify
from runner.sweep.progress import Progress, Times
from runner.sweep.session import Session, is_asked_for
from runner.training.reuse import USUAL, Wish
from runner.training.split_keys import refuse_unread

Failures = list[tuple[Job, Failure]]


def carry_out(
    plan: Plan,
    composer: Composer,
    wish: Wish = USUAL,
    *,
    dry_run: bool = False,
    pool: Pool | None = None,
) -> Failures:
    """Check and identify the jobs, then list them or train those that are unfinished.

    The failures are printed and returned. Calls that share a `pool` share its warm workers.
    """
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise InputError("torchrun trains a single run. Start this command without it.")
    session_of(plan, composer)
    if dry_run:
        check_with_torch(plan.jobs)
    identify(plan.jobs, wish, dry_run=dry_run)
    pending = any(job.spec and job.spec.pending for job in plan.jobs)
    refuse_unread(plan.typed, [job.settings for job in plan.jobs], may_load=pending and not dry_run)
    failures = [(job, Failure("error", job.problem)) for job in plan.jobs if job.problem]
    try:
        if dry_run:
            print(listing.dry_run(plan))
        elif plan.trains:
            failures += train_missing(plan, composer, pool)
        else:
            failures += describe_data(plan)
    finally:
        if failures:
            print(f"\n{listing.failures(failures)}", file=sys.stderr)
    return failures


def session_of(plan: Plan, composer: Composer) -> Session | None:
    """Sets the plan's session, if its overrides or files ask for a part of Hydra."""
    first = plan.jobs[0]
    asked = plan.launcher or is_asked_for(composer.of_files(first.overrides)[1].hydra)
    if asked and not plan.session:
        overrides = [*plan.launcher, *first.overrides]
        plan.session = Session(composer, overrides, first.config, RunMode.MULTIRUN)
        if plan.session.chosen("sweeper") != "basic":
            raise InputError("This command chooses its own jobs. Leave out hydra/sweeper.")
    return plan.session


def train_missing(plan: Plan, composer: Composer, pool: Pool | None = None) -> Failures:
    pending = [job for job in plan.runs if job.run.pending]
    check_with_torch(pending)
    manifest.write(plan.output_root, plan.manifest)
    print(listing.headline(plan), file=sys.stderr)
    if skipped := len(plan.runs) - len(pending):
        print(f"Skipping {skipped} finished. --again trains them anew.", file=sys.stderr)
    if not pending:
        return []
    session = plan.session
    with closing(Progress(pending, Times(plan.runs))) as progress, _same_modules():
        if session and slurm.is_chosen(session):
            slurm.run(plan, session, pending, progress)
        elif session and session.chosen("launcher") != "basic":
            launchers.run(plan, session, pending, progress)
        else:
            from runner.training.devices import choose_device

            for device in {job.settings.device for job in pending} - {"auto", "cpu"}:
                choose_device(device)
            with nullcontext(pool) if pool else Pool() as workers:
                workers.run(plan, progress)
    return progress.failures


def _same_modules() -> AbstractContextManager[None]:
    """A job's process finds our packages and the user's --config-dir, as this one does.

    PYTHONSAFEPATH keeps its working folder off the path, where a runner.py would hide ours.
    """
    paths = sys.path if str(ROOT) in sys.path else [str(ROOT), *sys.path]
    return env_override({"PYTHONPATH": os.pathsep.join(paths), "PYTHONSAFEPATH": "1"})


def describe_data(plan: Plan) -> Failures:
    """For an experiment that trains nothing and shows the statistics of its data sets."""
    from runner.training.assembly import load_dataset

    failures = []
    for jobs in by_data(identified(plan.jobs)):
        try:
            statistics = load_dataset(jobs[0].settings).statistics()
        except (InputError, MemoryError) as error:
            failures += [(job, Failure.of(error)) for job in jobs]
            continue
        for job in jobs:
            job.statistics = statistics
    manifest.write(plan.output_root, plan.manifest)
    return failures
