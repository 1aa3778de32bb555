"""Show how far each sweep has come, and why jobs failed. It only reads."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from propagation.errors import InputError
from runner.commands import options
from runner.store import Row, RunFolder, manifest, states

NOTABLE = ("running", "failed", "damaged")


def define(parser: ArgumentParser) -> None:
    options.add_output_root(parser)
    parser.add_argument("--sweep", metavar="NAME", help="list every job of this sweep")


def execute(arguments: Namespace) -> int:
    root = arguments.output_root
    if arguments.sweep is not None:
        _show(manifest.named(root, arguments.sweep), root, states.STATES)
        return 0
    paths, single = manifest.paths(root), {path.name for path in root.glob("runs/*/")}
    if not paths and not single:
        raise InputError(f"{root} holds no sweep and no run. Give the output_root of your runs.")
    problems = []
    for path in paths.values():
        try:
            sweep = manifest.read(path)
        except InputError as error:
            problems.append(str(error))
            continue
        _show(sweep, root)
        single -= {job["id"] for job in sweep["jobs"]}
    if single:
        jobs = [{"id": name, "axes": {"run": name}} for name in sorted(single)]
        _show({"name": "outside sweeps", "experiment": {}, "jobs": jobs}, root)
    if problems:
        raise InputError(" ".join(problems))
    return 0


def _show(sweep: Row, root: Path, listed: Sequence[str] = NOTABLE) -> None:
    found = states.of_jobs(sweep, root)
    print(states.headline(sweep["name"], found))
    for job, state in zip(sweep["jobs"], found, strict=True):
        if state in listed:
            print(f"  {state:12}  {job['id'] or '':16}  {manifest.label(job['axes'])}")
        if state in ("failed", "damaged"):
            print(f"{'':16}{states.examine(RunFolder.under(root, job['id'])).problem}")
