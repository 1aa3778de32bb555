"""What a reader must know beside the scores: other data, other settings, other code, failures."""

from collections.abc import Sequence

from runner.report import names
from runner.report.groups import MIXED, Group, bucket, changed_code, fixed_axes, shown, split_by
from runner.report.runs import Run
from runner.sweep.preset import SEARCHED_SOURCE

GENERATOR = "runner.data.synthetic.synthetic"
MOST_FILES = 10
UNVERIFIED = (
    "{}: these runs did not record whether their data is the published graph. "
    "A new run on the same files, in the same sweep, checks that."
)


def caveats(groups: Sequence[Group]) -> list[str]:
    """These stand under every table, since each may be copied on its own."""
    return list(dict.fromkeys([*_on_data(groups), *_on_settings(groups), *on_code(groups)]))


def _on_data(groups: Sequence[Group]) -> list[str]:
    notes = []
    for group in (group for group in groups if group.mark):
        name, found = names.dataset(group), group.sample.differences
        notes.append(f"{name} has {', '.join(found)}." if found else UNVERIFIED.format(name))
    return notes


def _on_settings(groups: Sequence[Group]) -> list[str]:
    """The settings that are not the shipped preset's, unless the rows already show them."""
    fixed = fixed_axes([run for group in groups for run in group.runs])
    notes = [f"All runs have {names.assignments(fixed)}."] if fixed else []
    for cell in split_by(groups, "dataset", "backbone"):
        label = "{Backbone} on {Data set}".format_map(names.parts(cell[0]))
        changes = [f"{k}={shown(v)}" for group in cell for k, v in group.entry.changes.items()]
        sources = [group.entry.preset or "" for group in cell]
        if changes:
            listed = ", ".join(dict.fromkeys(changes))
            notes.append(f"{label} differs from the shipped settings: {listed}.")
        elif any(source.startswith(SEARCHED_SOURCE) for source in sources):
            notes.append(f"{label} has a preset that was {SEARCHED_SOURCE}.")
    return notes


def on_code(groups: Sequence[Group]) -> list[str]:
    files = changed_code(groups)
    if len(files) > MOST_FILES:
        files[MOST_FILES:] = [f"and {len(files) - MOST_FILES} more"]
    notes = [f"These runs come from different code: {', '.join(files)}."] if files else []
    if any(group.mixed for group in groups):
        notes.append(f'"{MIXED}" marks a mean over runs of different code, which --reuse adopted.')
    return notes


def remarks(runs: Sequence[Run]) -> list[str]:
    """On generated data, and on runs that failed. These stand once in a section."""
    notes = [
        f"{run.entry.names['dataset']} is generated data, not a real graph."
        for run in runs
        if run.result and run.result.data.get("_target_") == GENERATOR
    ]
    problems = dict.fromkeys(run.problem for run in runs if run.problem)
    # One cause often fails many runs, and is said once.
    for first, *others in bucket(problems, lambda text: text.partition(" See ")[0]).values():
        notes.append(f"{first} ({len(others)} more like it)" if others else first)
    return list(dict.fromkeys(notes))
