"""Which groups are compared, and the table of their paired differences."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from runner.report import names
from runner.report.document import Cell, Table
from runner.report.groups import (
    SMOOTHING,
    Group,
    beneath,
    bucket,
    by_task,
    changed_code,
    heading,
    ranked,
)
from runner.report.runs import shown
from runner.report.statistics import CONFIDENCE, Estimate, holm, paired
from runner.report.tables import label_cells
from runner.store.metrics import Metric
from runner.store.result import Replicate
from runner.sweep.methods import BASELINE

Pair = tuple[Group, Group]
"""A group and its baseline."""


def against_regularizers(
    groups: Sequence[Group], baselines: Sequence[str], chosen: Sequence[str] = ()
) -> list[Pair]:
    """Each group with the baselines that differ from it only in smoothing and `chosen` keys.

    A baseline meets only those listed before it.
    """

    tuned = any(group.tuned for group in groups)

    def other_settings(group: Group) -> str:
        free = [*SMOOTHING, *chosen]
        settings = group.labels if tuned else group.settings
        kept = {key: value for key, value in settings.items() if not beneath(key, free)}
        return json.dumps(kept, sort_keys=True)

    pairs = []
    for family in bucket((group for group in groups if group.finished), other_settings).values():
        for group in family:
            for name in baselines:
                if name == group.labels["regularizer"]:
                    break
                bases = [base for base in family if base.labels["regularizer"] == name]
                # Of a baseline's versions, one with the group's own code is the fair one.
                fair = [base for base in bases if not changed_code([group, base])]
                pairs += [(group, base) for base in fair or bases]
    return pairs


def against_reference(groups: Sequence[Group], reference: Mapping[str, object]) -> list[Pair]:
    """Each group with the one on the same data that has the settings of `reference`."""

    def is_reference(group: Group) -> bool:
        return all(group.value(key) == shown(value) for key, value in reference.items())

    return [
        (group, base)
        for family in by_task(groups)
        for base in filter(is_reference, family)
        for group in family
        if not is_reference(group)
    ]


def against_earlier(methods: Sequence[Group]) -> list[Pair]:
    """For one task of a study: each row with the earlier ones that differ from it in one key.

    Label propagation meets only the best on validation.
    """
    baselines = [group for group in methods if group.labels["backbone"] == BASELINE]
    trained = [group for group in methods if group not in baselines]
    pairs = [
        (group, base)
        for place, group in enumerate(trained)
        for base in trained[:place]
        if _one_step_apart(group, base)
    ]
    return pairs + [(best, base) for best in ranked(trained)[:1] for base in baselines]


def _one_step_apart(group: Group, other: Group) -> bool:
    """A key that only one of two backbones has, say, comes with the choice of the backbone."""
    keys = {key for key, _ in group.method.items() ^ other.method.items()}
    one_sided = group.method.keys() ^ other.method.keys()
    return len([k for k in keys if not (k in one_sided and k.rpartition(".")[0] in keys)]) == 1


def differences(pairs: Sequence[Pair], metric: Metric) -> dict[Pair, Estimate]:
    """One family of paired tests, with Holm's correction. Pairs with no common run are left out."""
    found = {}
    for group, base in pairs:
        ours, theirs = group.values(metric), base.values(metric)
        if shared := sorted(ours.keys() & theirs.keys()):
            found[group, base] = paired(_independent(ours, shared), _independent(theirs, shared))
    corrected = dict(zip(found, holm([test.p for test in found.values()]), strict=True))
    return {pair: replace(test, corrected_p=corrected[pair]) for pair, test in found.items()}


def _independent(values: Mapping[Replicate, float], shared: Sequence[Replicate]) -> list[float]:
    """Seeds on one split share its luck. So where the split varies, each split counts once."""
    by_split = bucket(shared, lambda replicate: replicate[0])
    if len(by_split) == 1:
        return [values[replicate] for replicate in shared]
    return [fmean(values[replicate] for replicate in split) for split in by_split.values()]


def code_mark(pair: Pair) -> str:
    return " (different code)" if changed_code(pair) else ""


def paired_table(pairs: Sequence[Pair], metric: Metric, among: Sequence[Group]) -> Table:
    """The labels tell a row from all groups in `among`. p is corrected for the table's rows."""
    skip = [key for key, _ in among[0].task] if len(by_task(among)) == 1 else []
    columns = names.varying(among, skip)
    rows = []
    for (group, base), test in differences(pairs, metric).items():
        against = Cell(names.own_words([group, base], skip)[base])
        verdict = Cell(_verdict(test, metric) + code_mark((group, base)), strong=test.clear)
        rows.append([*label_cells(group, columns, skip), against, *_numbers(test, metric), verdict])
    header = [*columns, "Against", "n", "Difference", f"{CONFIDENCE:.0%} interval", "p (Holm)"]
    splits = {record.replicate[0] for pair in pairs for group in pair for record in group.records}
    over = "n splits (n seeds where a row has one split)" if len(splits) > 1 else "n seeds"
    note = (
        f"Paired t-tests over {over}. Only p is corrected for the number of comparisons. "
        "They take these nodes as given, and other nodes may rank the methods otherwise."
    )
    title = f"{heading(metric, among)}, paired differences"
    return Table(
        f"{metric.name}-paired", title, [*header, "Verdict"], rows, len(columns) + 1, [note]
    )


def _numbers(test: Estimate, metric: Metric) -> list[Cell]:
    """The cells n, Difference, interval and p."""
    cells = [Cell(str(test.n)), Cell(metric.text(test.mean, sign="+"), {"value": test.mean})]
    if test.corrected_p is None or test.interval is None:
        return [*cells, Cell("–"), Cell("–")]
    low, high = test.interval
    interval = f"[{metric.text(low, sign='+')}, {metric.text(high, sign='+')}]"
    p = "< 0.001" if test.corrected_p < 0.001 else f"{test.corrected_p:.3f}"
    exact = {"value": test.corrected_p, "uncorrected": test.p}
    return [*cells, Cell(interval, {"low": low, "high": high}), Cell(p, exact)]


def _verdict(test: Estimate, metric: Metric) -> str:
    if test.p is None:
        return "no test: one pair" if test.n == 1 else "no test: no spread"
    if not test.clear:
        return "unclear"
    return "better" if (test.mean > 0) == metric.higher_is_better else "worse"
