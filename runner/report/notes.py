"""What a reader must know beside the scores: other data, other settings, other code, failures."""

import re
from collections.abc import Mapping, Sequence

from runner.report import names
from runner.report.groups import MIXED, Group, bucket, by_task, changed_code, split_by
from runner.report.runs import INPUTS, Run, shown
from runner.sweep.preset import SEARCHED_SOURCE

GENERATOR = "runner.data.synthetic.synthetic"
MOST_FILES = 10
UNVERIFIED = (
    "{}: these runs did not record whether their data is the published graph. "
    "A new run on the same files, in the same sweep, checks that."
)


def caveats(groups: Sequence[Group]) -> list[str]:
    """These stand under every table, since each may be copied on its own."""
    kinds = _on_data, _on_settings, _on_inputs, _on_tuning, on_code
    return list(dict.fromkeys(note for kind in kinds for note in kind(groups)))


def _on_data(groups: Sequence[Group]) -> list[str]:
    notes = []
    for group in (group for group in groups if group.mark):
        name, found = names.dataset(group), group.sample.differences
        notes.append(f"{name} has {', '.join(found)}." if found else UNVERIFIED.format(name))
    return notes


def _on_tuning(groups: Sequence[Group]) -> list[str]:
    counts = {g: len({str(run.entry.tuned) for run in g.trials}) for g in groups if g.trials}
    shared = bucket(counts, counts.__getitem__).items()
    said = " ".join(f"{_who(own, groups)} the best of {count} trial(s)." for count, own in shared)
    return [f"Each split was tuned on its own validation nodes. {said}"] if said else []


def _on_inputs(groups: Sequence[Group]) -> list[str]:
    """Where no label shows them, as when a preset or a named method sets them."""
    found: dict[Group, dict[str, str]] = {}
    for task in by_task(group for group in groups if group.finished):
        for key in INPUTS:
            values = {group: _values(group, key) for group in task}
            name, differ = key.removesuffix(".name"), len(set(values.values())) > 1
            for group, text in values.items():
                if differ and text != "raw" and name not in group.labels:
                    found.setdefault(group, {})[name] = text
    return [f"The inputs differ. {note}" for note in _stated(found, groups)]


def _values(group: Group, key: str) -> str:
    """A run stores a key of its data only if that is not the default, which counts as raw."""
    found = {shown((record.settings | record.choices).get(key, "raw")) for record in group.records}
    return " or ".join(sorted(found))


def _stated(settings: Mapping[Group, Mapping[str, str]], groups: Sequence[Group]) -> list[str]:
    """A sentence for each set of groups that share some settings."""
    pairs = [(group, setting) for group, own in settings.items() for setting in own.items()]
    holders = {s: tuple(g for g, _ in own) for s, own in bucket(pairs, lambda p: p[1]).items()}
    shared = bucket(holders, holders.__getitem__).items()
    return [f"{_who(own, groups)} {names.assignments(dict(same))}." for own, same in shared]


def _who(some: Sequence[Group], groups: Sequence[Group]) -> str:
    """Such as "On Cora, all runs have" or "GCN and MLP have"."""
    tasks, chosen = {group.task for group in some}, set(some)
    among = [group for group in groups if group.task in tasks]
    words, places = names.methods(groups), dict.fromkeys(names.task(g, split=False) for g in among)
    listed = dict.fromkeys(words[group] for group in some)
    others = dict.fromkeys(words[group] for group in among if group not in chosen)
    who = f"{'; '.join(listed)} {'has' if len(listed) == 1 else 'have'}"
    if not others or (len(others) < len(listed) and not others.keys() & listed):
        who = f"all runs but those of {'; '.join(others)} have" if others else "all runs have"
    elif others.keys() & listed:
        return f"{'; '.join(f'{words[g]} on {names.task(g)}' for g in some)} have"
    if len(among) < len(groups):
        return f"On {'; '.join(places)}, {who}"
    return re.sub("^all runs", "All runs", who)


def _on_settings(groups: Sequence[Group]) -> list[str]:
    """The settings that are neither the data set's nor the method's, unless the rows show them."""
    unsaid = {}
    for group in groups:
        said = {*group.labels} - {*group.implied} | {"dataset", *group.entry.own}
        said |= {"recipe"} if group.labels["regularizer"].startswith("recipe=") else set()
        given = {key: group.labels[key] for key in sorted(group.implied)} | group.overrides
        unsaid[group] = {key: value for key, value in given.items() if key not in said}
    notes = _stated(unsaid, groups)
    for cell in split_by(groups, "dataset", "backbone"):
        texts = names.parts(cell[0])
        label = f"{texts['Backbone'] or cell[0].labels['backbone']} on {texts['Data set']}"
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
