"""A sweep from start to end: plan it, train what is missing, report, and list the failures."""

import shlex
import sys
import traceback
from collections.abc import Sequence
from contextlib import nullcontext

from propagation.errors import InputError
from runner.config.compose import Composer
from runner.report import closing_table, report
from runner.report.sections import Layout
from runner.store.failure import explain
from runner.sweep import execute, sweepers
from runner.sweep.grid import Grid
from runner.sweep.local import Pool
from runner.sweep.plan import Plan, make, requests
from runner.training.reuse import USUAL, Wish


def sweep(
    overrides: Sequence[str],
    composer: Composer,
    wish: Wish = USUAL,
    *,
    dry_run: bool = False,
    pool: Pool | None = None,
) -> int:
    """Returns the exit status. Of several experiments, one that fails does not stop the next."""
    if sweepers.is_chosen(overrides, composer):
        if dry_run:
            raise InputError("A sweeper plug-in chooses jobs as it goes. Leave out --dry-run.")
        return int(not _conclude(*sweepers.PluginSweep(overrides, composer, wish).run()))

    def carry_out(request: Grid) -> bool:
        plan = make(request, composer)
        Layout.of(plan.experiment)
        if dry_run:
            return not execute.carry_out(plan, composer, wish, dry_run=True)
        session = execute.session_of(plan, composer)
        with session.multirun() if session else nullcontext():
            failures = execute.carry_out(plan, composer, wish, pool=pool)
        return _conclude(plan, failures)

    wanted = requests(overrides, composer)
    if len(wanted) == 1:
        return int(not carry_out(wanted[0]))
    failed = []
    for request in wanted:
        name = request["experiment"].choices[0].value
        print(f"\n=== {name} ===", flush=True)
        try:
            if not carry_out(request):
                failed.append(name)
        except Exception as error:
            print(f"Error: {explain(error) or traceback.format_exc()}", file=sys.stderr)
            failed.append(name)
    if failed:
        print(f"\nExperiments with failures: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


def _conclude(plan: Plan, failures: execute.Failures) -> bool:
    """Print the scores, and return whether the sweep has succeeded."""
    print(_report(plan), flush=True)
    if failures:
        count = f"{len(failures)} of {len(plan.jobs)} jobs"
        print(f"\n{count} failed. The reasons stand above the scores.", file=sys.stderr)
    return all(plan.excuses(reason) for _, reason in failures)


def _report(plan: Plan) -> str:
    """Of the plan itself, since another command may have replaced the manifest of its name."""
    root = plan.output_root
    if not plan.experiment:
        command = ["smoothgraph", "report", str(root), "--sweep", plan.name]
        table = closing_table(root, plan.manifest)
        return f"{table}\nAll tables and figures: {shlex.join(command)}"
    return report(root, root / "reports" / plan.name, plan.manifest, plan.wandb_mode)
