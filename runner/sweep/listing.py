"""A sweep as terminal text: its jobs and their cost before it runs, and its failures afterwards."""

from collections import defaultdict
from collections.abc import Sequence

from runner.store import Row, failure, manifest, published, states
from runner.store.failure import Failure
from runner.sweep.plan import Job, Plan, identified
from runner.sweep.progress import Times, duration

WIDEST = 70
"""Jobs are padded up to this width. A study's longest would push every state off the screen."""


def headline(plan: Plan) -> str:
    return states.headline(plan.name, states.of_jobs(plan.manifest, plan.output_root))


def dry_run(plan: Plan) -> str:
    found = states.of_jobs(plan.manifest, plan.output_root)
    cells: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for job, state in zip(plan.jobs, found, strict=True):
        cell = manifest.label({key: value for key, value in job.axes.items() if key != "seed"})
        cells[cell][state].append(str(job.settings.seed))
    lines, width = [], min(max(map(len, cells)), WIDEST)
    for cell, by_state in cells.items():
        parts = [f"{state}: seed {','.join(seeds)}" for state, seeds in by_state.items()]
        lines.append(f"{cell:{width}}  {'; '.join(parts)}")
    if missing := dict.fromkeys(path for job in plan.jobs for path in job.missing):
        lines.append("Absent files (a real run downloads those of published data sets):")
        lines += [f"  {path}" for path in missing]
    return "\n".join([*lines, *_data_lines(plan), *_time_lines(plan), headline(plan)])


def failures(failed: Sequence[tuple[Job, Failure]]) -> str:
    """Each message once, with its jobs and where their tracebacks are."""
    by_message: dict[str, list[Job]] = defaultdict(list)
    for job, reason in failed:
        by_message[reason.message].append(job)
    lines = []
    for message, jobs in by_message.items():
        lines.append(f"{len(jobs)} job{'s' * (len(jobs) != 1)} failed: {message}")
        for job in identified(jobs):
            kept = failure.path_in(job.folder.attempt)
            lines.append(f"  {job.label}  {kept if kept.exists() else ''}")
    return "\n".join(lines)


def _time_lines(plan: Plan) -> list[str]:
    waiting = [job for job in plan.runs if job.run.pending]
    waiting += [job for job in plan.jobs if not job.id]
    if not (plan.trains and waiting):
        return []
    times = Times(plan.runs)
    if not times.seconds:
        return ["Time: unknown until a run of this sweep has finished. Try one seed first."]
    seconds, guessed = times.of(waiting)
    line = f"Time: {duration(seconds, guessed)}, one job at a time, judged by the finished runs."
    doubt = f"  {guessed} of the {len(waiting)} jobs have none with their data set and backbone, "
    return [line, doubt + "so that is a guess."] if guessed else [line]


def _data_lines(plan: Plan) -> list[str]:
    """A line for each published graph."""
    lines = {}
    for job in plan.jobs:
        name = published.name_of(job.settings.dataset.values)
        if name in published.GRAPHS:
            lines[name] = _sizes(published.GRAPHS[name], absent=bool(job.missing))
    rows = [f"  {name:16}  {text}" for name, text in lines.items()]
    return ["Data, in approximate sizes:", *rows] if rows else []


def _sizes(graph: Row, absent: bool) -> str:
    if "parsed_mb" not in graph:
        return f"{'to download' if absent else 'present'}; size unknown"
    parsed = graph["parsed_mb"]
    if not absent:
        return f"present; {_size(parsed)} more on disk once parsed"
    files = graph.get("files_mb") or parsed
    basis = "" if "files_mb" in graph else " (a guess from its counts)"
    return f"{_size(files)} to download{basis}; {_size(files + parsed)} on disk once parsed"


def _size(megabytes: float) -> str:
    return f"{megabytes / 1000:.1f} GB" if megabytes >= 100 else f"{max(megabytes, 1):.0f} MB"
