"""Gathers runs that differ only in their seeds. Nothing else is ever averaged."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import combinations
from pathlib import PurePath
from statistics import fmean
from typing import Any, TypeVar

from runner.report.document import Cell
from runner.report.runs import Entry, Record, Run, sets_task, shown
from runner.report.statistics import summarize
from runner.store import Row, code, published
from runner.store.cache import file_digest
from runner.store.identity import flatten, layer_choice
from runner.store.metrics import ACCURACY, SCORES, Metric
from runner.store.result import NAMES, Replicate, Result
from runner.sweep.grid import METHOD

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
SMOOTHING = ("regularizer", "pacing")
# What a run can add to any backbone, with the value that adds nothing.
ADDITIONS = {"features.name": "raw", "post.name": "none", "train.average": 0}
MIXED = "mixed code"
RESUMED = "the code that began a run which --reuse resumed"


@dataclass(eq=False)
class Group:
    """`labels` holds the three names and whatever else tells the group from the others.

    `axes` holds all its overrides, and `trials` the runs among which its settings were chosen.
    `implied` are the labels that a method's name stands for.
    """

    labels: dict[str, str]
    runs: list[Run]
    axes: dict[str, str] = field(default_factory=dict)
    trials: Sequence[Run] = ()
    implied: Collection[str] = ()

    @cached_property
    def finished(self) -> list[tuple[Run, Record]]:
        """One for each replicate."""
        by_replicate = {run.record.replicate: (run, run.record) for run in self.runs if run.record}
        found = [by_replicate[replicate] for replicate in sorted(by_replicate)]
        if len({seed for _, seed in by_replicate}) == len(found):
            return found
        # A fixed split ignores its seed, so one run can arrive under several split seeds. Its
        # copies have the same scores or, after a GPU or other code, at least the same nodes.
        by_scores = bucket(found, lambda pair: _seed_and_scores(pair[1]))
        by_nodes = bucket((same[0] for same in by_scores.values()), lambda p: _seed_and_nodes(*p))
        return [same[0] for same in by_nodes.values()]

    @property
    def records(self) -> list[Record]:
        return [record for _, record in self.finished]

    @property
    def results(self) -> list[Result]:
        return [run.result for run, _ in self.finished if run.result]

    @property
    def complete(self) -> bool:
        return all(run.record for run in self.runs)

    @property
    def first(self) -> Result:
        return self.results[0]

    @property
    def settings(self) -> Row:
        return self.finished[0][1].settings if self.finished else {}

    @cached_property
    def sample(self) -> Run:
        """The run that knows most about the group's data."""
        return next((run for run in self.runs if run.record), self.runs[0])

    @property
    def tuned(self) -> bool:
        return self.runs[0].entry.tuned is not None if self.runs else False

    @property
    def task(self) -> tuple[tuple[str, str], ...]:
        return tuple(label for label in self.without() if sets_task(label[0]))

    @property
    def method(self) -> dict[str, str]:
        """The labels that tell it from the others of its task."""
        return {k: v for k, v in self.labels.items() if not sets_task(k) and k not in self.implied}

    @property
    def kind(self) -> dict[str, str]:
        """`method` without the numbers that a grid sweeps. In a study, those name methods too."""
        return {
            k: v for k, v in self.method.items() if self.tuned or not is_number(v) or k == METHOD
        }

    @property
    def entry(self) -> Entry:
        return self.sample.entry

    @property
    def mark(self) -> str:
        """Empty, unless the data is not known to be the published graph of its name."""
        return published.mark_of(self.sample.differences)

    @property
    def extras(self) -> dict[str, str]:
        return {key: value for key, value in self.labels.items() if key not in (*NAMES, METHOD)}

    @property
    def overrides(self) -> dict[str, str]:
        """`axes` in order, and fit to publish: without the folders of the data's files."""
        axes = sorted(self.axes.items())
        return {
            k: PurePath(v.strip("'[]")).name if sets_task(k) and "/" in v else v for k, v in axes
        }

    @cached_property
    def mixed(self) -> bool:
        """Whether its runs come from different code, which --reuse allows."""
        return bool(changed_code([self]))

    @property
    def count(self) -> str:
        """The number of finished runs, and what became of the others: "8, 2 failed"."""
        others = Counter(run.state for run in self.runs if not run.record)
        if len(others) == 1 and not self.finished:
            return next(iter(others))
        parts = [str(len(self.finished)), *(f"{n} {state}" for state, n in others.items())]
        return ", ".join([*parts, MIXED] if self.mixed else parts)

    def values(self, metric: Metric) -> dict[Replicate, float]:
        known = (record for record in self.records if metric.name in record.numbers)
        return {record.replicate: metric.scale * record.numbers[metric.name] for record in known}

    def cell(self, metric: Metric, *, count: bool = True) -> Cell:
        """Mean ± standard deviation."""
        values = list(self.values(metric).values())
        if not values:
            return Cell("–" if self.finished else self.count.removeprefix("0, "))
        found = summarize(values)
        text = metric.text(found.mean, found.std)
        return Cell(f"{text} (n={self.count})" if count else text, asdict(found))

    def value(self, key: str) -> str | None:
        """A setting as text, from the command line if no run has finished."""
        if key in NAMES:
            return self.labels[key]
        for name in (key, f"{key}.name"):
            if name in self.settings:
                return shown(self.settings[name])
        return self.axes.get(key)

    def without(self, *keys: str) -> tuple[tuple[str, str], ...]:
        """The labels apart from these keys and the keys beneath them."""
        return tuple(sorted(item for item in self.labels.items() if not beneath(item[0], keys)))


def _seed_and_scores(record: Record) -> Hashable:
    return record.replicate[1], *map(record.numbers.get, ("valid", "nll", "ece", *SCORES))


def _seed_and_nodes(run: Run, record: Record) -> Hashable:
    """By the nodes that the run held out and its test nodes per class, if it stored them."""
    result = run.result
    if not (result and result.per_class and result.folder.held_out.exists()):
        return record.replicate
    return result.seed, file_digest(result.folder.held_out), *result.per_class["nodes"]


def beneath(key: str, sections: Collection[str]) -> bool:
    return any(key == section or key.startswith(f"{section}.") for section in sections)


def bucket(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Items by key, both in order of appearance."""
    buckets = defaultdict(list)
    for item in items:
        buckets[key(item)].append(item)
    return dict(buckets)


def split_by(groups: Iterable[Group], *labels: str) -> list[list[Group]]:
    """The groups that agree in these labels, together."""
    return list(bucket(groups, lambda group: tuple(map(group.labels.get, labels))).values())


def by_task(groups: Iterable[Group]) -> list[list[Group]]:
    return list(bucket(groups, lambda group: group.task).values())


def is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", text))


def changed_code(groups: Iterable[Group]) -> list[str]:
    """The files of which these groups' runs used several versions."""
    records = [record for group in groups for record in group.records]
    codes = {frozenset(record.code.items()): record.code for record in records}
    files = {name for pair in combinations(codes.values(), 2) for name in code.differences(*pair)}
    if any(record.resumed_from for record in records):
        files.add(RESUMED)
    return sorted(files)


def by_axes(runs: Sequence[Run], trials: Sequence[Run] = ()) -> list[Group]:
    """A sweep's groups, in its order, labelled by the overrides that vary on one data set."""

    def row(run: Run) -> Hashable:
        return *run.entry.names.values(), *sorted(run.entry.given.items())

    groups, tried = [], bucket(trials, row)
    for key, alike in bucket(runs, row).items():
        # The same overrides can give other settings, as when a key reads ${seed}.
        parts = _same_settings(alike) or [[]]
        parts[0] += [run for run in alike if not run.record]
        entry = alike[0].entry
        groups += [
            Group(dict(entry.names), part, entry.given, tried.get(key, ())) for part in parts
        ]
    of_task = set(filter(sets_task, _varied(groups)))
    for rows in bucket(groups, lambda group: group.axes.get(METHOD)).values():
        # A key that is no axis is missing only where a method lacks it.
        varied = _varied(rows) & {key for group in rows for key in group.entry.axes}
        for group in rows:
            keys = (varied | of_task | {METHOD}) - {"dataset"}
            group.labels |= {key: value for key, value in group.axes.items() if key in keys}
            group.implied = {*NAMES} - varied if METHOD in group.labels else ()
            if group.tuned and "regularizer" not in group.axes and "recipe" in group.labels:
                group.labels["regularizer"] = f"recipe={group.labels.pop('recipe')}"
    _tell_apart(groups)
    return groups


def _varied(groups: Sequence[Group]) -> set[str]:
    found = set()
    for peers in split_by(groups, "dataset"):
        keys = {key for group in peers for key in group.axes}
        found |= {key for key in keys if len({group.axes.get(key) for group in peers}) > 1}
    return found


def chosen(groups: Sequence[Group], keys: Sequence[str]) -> list[Group]:
    """Of the groups that differ only in `keys`, the best on each split's own validation nodes."""

    def as_trial(group: Group, run: Run) -> Run:
        tuned = {key: group.axes[key] for key in keys if key in group.axes} or run.entry.tuned
        return replace(run, entry=run.entry.model_copy(update={"tuned": tuned}))

    kept = []
    for candidates in bucket(groups, lambda group: group.without(*keys)).values():
        first, winners = candidates[0], []
        trials = [as_trial(group, run) for group in candidates for run in group.runs]
        for split in bucket(trials, lambda run: run.entry.split_seed).values():
            rivals = [
                Group({}, own) for own in bucket(split, lambda r: str(r.entry.tuned)).values()
            ]
            winners += (ranked(rivals) or rivals)[0].runs
        axes = {key: value for key, value in first.axes.items() if key not in keys}
        labels = {k: v for k, v in first.labels.items() if k in NAMES or k not in keys}
        best = replace(first, labels=labels, runs=winners, axes=axes)
        kept.append(replace(best, trials=trials) if len(candidates) > 1 else best)
    return kept


def by_settings(runs: Iterable[Run]) -> list[Group]:
    """Groups of finished runs, labelled by the settings that differ, and by their code."""
    groups = [Group(dict(alike[0].entry.names), alike) for alike in _same_settings(runs)]
    for key in _keys(groups):
        if key != "dataset.content" and not key.endswith("._target_"):
            _label_if_varied(key, _peers_in(key, groups))
    for group in groups:
        _label_additions(group)
    _tell_apart(groups)
    return [version for group in sorted(groups, key=_reading_order) for version in _versions(group)]


def _same_settings(runs: Iterable[Run]) -> list[list[Run]]:
    """The finished runs, by their settings. Those that a study chose may differ by split."""

    def settings(run: Run) -> str | None:
        if run.record and run.entry.tuned is None:
            return json.dumps(run.record.settings, sort_keys=True)
        return run.record.metric if run.record else None

    return [alike for text, alike in bucket(runs, settings).items() if text]


def _keys(groups: Iterable[Group]) -> list[str]:
    return sorted({key for group in groups for key in group.settings})


def _versions(group: Group) -> list[Group]:
    """A group for each version of the code, the oldest first."""
    by_code = bucket(group.runs, lambda run: run.result and frozenset(run.result.code.items()))
    versions = [Group(dict(group.labels), runs) for runs in by_code.values()]
    if len(versions) > 1:
        versions.sort(key=_last_written)
        for number, version in enumerate(versions, 1):
            version.labels["code"] = f"v{number}"
        versions[-1].labels["code"] += " (newest)"
    return versions


def _last_written(group: Group) -> tuple[bool, int]:
    """An earlier release's runs count as older whatever their dates, which a copy resets."""
    stamps = [result.folder.stamp or 0 for result in group.results]
    return code.UNRECORDED not in group.first.code, max(stamps)


def _label_additions(group: Group) -> None:
    """These always show, or else a recipe's only row would pass for the bare method."""
    for key, nothing in ADDITIONS.items():
        if group.settings.get(key, nothing) != nothing:
            group.labels[key.removesuffix(".name")] = shown(group.settings[key])
    group.labels |= layer_choice(group.first.config)
    also = group.first.config.get("also")
    if also and not any(beneath(key, ["also"]) for key in group.labels):
        group.labels["also"] = f"[{','.join(also)}]"


def _peers_in(key: str, groups: Sequence[Group]) -> Iterable[list[Group]]:
    """The sets of groups within which a difference in this key is worth a label.

    Two methods differ in most settings, which their names already say. So `backbone.hidden`,
    for one, is compared only among groups with the same data set and backbone.
    """
    section = key.partition(".")[0]
    scope = {"dataset.name", f"{section}.name"}
    if section != "dataset":
        scope.add("backbone.name")
    if section in SMOOTHING:
        scope.add("regularizer.name")
    if section not in NAMES:
        scope.discard(key)
    return bucket(groups, lambda group: tuple(map(group.settings.get, scope))).values()


def _label_if_varied(key: str, sets: Iterable[Sequence[Group]]) -> None:
    for peers in sets:
        if len({json.dumps(group.settings.get(key)) for group in peers}) > 1:
            for group in (group for group in peers if group.finished):
                # The data's fingerprint leaves out defaults, which the config still holds.
                values = flatten(group.first.config if group.results else {}) | group.settings
                group.labels[key.removesuffix(".name")] = shown(values.get(key))


def _tell_apart(groups: Sequence[Group]) -> None:
    """Groups with the same labels get the settings in which they differ."""
    twins = [alike for alike in bucket(groups, Group.without).values() if len(alike) > 1]
    for key in _keys(group for alike in twins for group in alike):
        _label_if_varied(key, twins)


def _reading_order(group: Group) -> tuple[Any, ...]:
    dataset, backbone, regularizer = (group.labels[key] for key in NAMES)
    rank = {"plain": 0, "ls": 1}.get(regularizer, 2)
    return dataset, backbone, group.without(*SMOOTHING), rank, group.without()


def chosen_by(groups: Iterable[Group]) -> list[str]:
    """The values of `train.metric` among the finished groups, each once."""
    return list(dict.fromkeys(group.records[0].metric for group in groups if group.finished))


def leading(groups: Iterable[Group]) -> list[Metric]:
    """The test scores that go with `chosen_by`."""
    return [SCORES[name] for name in chosen_by(groups)] or [ACCURACY]


def heading(metric: Metric, groups: Iterable[Group]) -> str:
    return metric.heading(chosen_by(groups))


def ranked(groups: Iterable[Group]) -> list[Group]:
    """The complete groups, best on validation first. The earlier one wins a tie."""
    complete = (group for group in groups if group.complete and group.finished)
    return sorted(
        complete, key=lambda g: fmean(r.numbers["valid"] for r in g.records), reverse=True
    )
