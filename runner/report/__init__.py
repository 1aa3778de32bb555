"""Tables and figures from the files of an output folder. Nothing here imports torch."""

from pathlib import Path

from propagation.errors import InputError
from runner.config.user_configs import by_number
from runner.report import files, notes, render, sections, tables
from runner.report.document import Section
from runner.report.groups import by_axes, leading
from runner.report.runs import Run, Sweep, outside, sweep_of
from runner.store import Row, manifest
from runner.store.metrics import ECE, NLL, VALID


def report(output_root: Path, out: Path, sweep: Row | None = None, wandb: str | None = None) -> str:
    """Write the report into `out` and return its text for the terminal.

    It covers the sweep with this manifest, or else all sweeps and the runs outside them.
    With `wandb` set to offline or online it is also logged as a summary run.
    """
    sweeps, problems = [sweep_of(output_root, sweep)] if sweep else [], []
    for path in [] if sweep else sorted(manifest.paths(output_root).values()):
        try:
            sweeps.append(sweep_of(output_root, manifest.read(path)))
        except InputError as error:
            problems.append(str(error))
    found = [sections.of_sweep(each, out) for each in sweeps]
    found.sort(key=lambda section: by_number(section.title))
    single = [] if sweep else outside(sweeps, output_root)
    if single:
        found.append(sections.of_single_runs(single))
    if problems:
        found.append(Section("unread", "Sweeps that could not be read", notes=problems))
    if not found:
        raise InputError(
            f"{output_root} holds no sweep and no finished run. Give the output_root of your runs."
        )
    runs = [*(run for each in sweeps for run in each.runs), *single]
    return _published(found, [each.name for each in sweeps], runs, out, output_root, wandb)


def report_study(
    sweep: Sweep, out: Path, output_root: Path | None = None, wandb: str | None = None
) -> str:
    """Its runs.csv also stands in `out` itself."""
    section = sections.of_sweep(sweep, out)
    if "runs.csv" in section.files:
        files.save(out / "runs.csv", section.files["runs.csv"])
    return _published([section], [sweep.name], sweep.runs, out, output_root or out, wandb)


def _published(
    found: list[Section],
    sweeps: list[str],
    runs: list[Run],
    out: Path,
    root: Path,
    wandb: str | None,
) -> str:
    files.write(found, out)
    if wandb in ("offline", "online"):
        from runner.report.mirror import log_summary

        trackers = (run.result.config.get("tracker", {}) for run in runs if run.result)
        tracker: Row = next((tracker for tracker in trackers if "project" in tracker), {})
        log_summary(found, sweeps, root, out, wandb, tracker)
    return f"{render.terminal(found)}\n\nAll tables and figures: {out / 'report.html'}"


def closing_table(output_root: Path, sweep: Row) -> str:
    """The scores that end a sweep's output. It writes no file."""
    groups = by_axes(sweep_of(output_root, sweep).runs)
    table = tables.overview(groups, [VALID, *leading(groups), NLL, ECE])
    table.notes += notes.caveats(groups)
    return render.terminal_table(table)
