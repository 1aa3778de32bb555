"""Which groups are compared, and the table of their paired differences."""

import json
from collections.abc import Mapping, Sequence
from statistics import fmean

from runner.report import names
from runner.report.document import Cell, Table
from runner.report.groups import SMOOTHING, Group, beneath, bucket, shown
from runner.report.metrics import Metric
from runner.report.runs import Replicate
from runner.report.statistics import CONFIDENCE, Difference, holm, paired
from runner.report.tables import label_cells, same_dataset

Pair = tuple[Group, Group]
"""A group and its baseline."""


def against_regularizers(groups: Sequence[Group], baselines: Sequence[str]) -> list[Pair]:
    """Each group with the baselines that differ from it only in regularizer and pacing.

    A baseline is itself compared only with those listed before it.
    """

    def rank(group: Group) -> int:
        name = group.labels["regularizer"]
        return baselines.index(name) if name in baselines else len(baselines)

    def other_settings(group: Group) -> str:
        kept = {key: value for key, value in group.settings.items() if not beneath(key, SMOOTHING)}
        return json.dumps(kept, sort_keys=True)

    families = bucket((group for group in groups if group.done), other_settings).values()
    return [
        (group, base)
        for family in families
        for group in family
        for base in sorted(family, key=rank)
        if rank(base) < rank(group)
    ]


def against_reference(groups: Sequence[Group], reference: Mapping[str, object]) -> list[Pair]:
    """Each group with the one on the same data that has the settings of `reference`."""

    def is_reference(group: Group) -> bool:
        return all(group.value(key) == shown(value) for key, value in reference.items())

    return [
        (group, base)
        for family in bucket(groups, same_dataset).values()
        for base in filter(is_reference, family)
        for group in family
        if not is_reference(group)
    ]


def differences(pairs: Sequence[Pair], metric: Metric) -> list[tuple[Pair, Difference]]:
    """On the replicates that both sides finished. Pairs with none are left out."""
    found = []
    for pair in pairs:
        ours, theirs = map(metric.values, pair)
        if units := _independent(sorted(ours.keys() & theirs.keys())):
            means = (
                [fmean(side[key] for key in unit) for unit in units] for side in (ours, theirs)
            )
            found.append((pair, paired(*means)))
    return found


def _independent(replicates: Sequence[Replicate]) -> list[list[Replicate]]:
    """Seeds on one split share its luck. So where the split varies, each split counts once."""
    by_split = list(bucket(replicates, lambda replicate: replicate[0]).values())
    return by_split if len(by_split) > 1 else [[replicate] for replicate in replicates]


def paired_table(pairs: Sequence[Pair], metric: Metric, among: Sequence[Group]) -> Table:
    """The labels tell a row from all groups in `among`. p is corrected for the table's rows."""
    found = differences(pairs, metric)
    columns = names.varying(among)
    rows = []
    for ((group, base), difference), p in zip(found, holm([d.p for _, d in found]), strict=True):
        against = Cell(names.own_words(base, [group, base]))
        rows.append([*label_cells(group, columns), against, *_cells(difference, p, metric)])
    header = [*columns, "Against", "n", "Difference", f"{CONFIDENCE:.0%} interval", "p (Holm)"]
    splits = {split for pair in pairs for group in pair for split, _ in group.done}
    over = "n splits (n seeds where a row has one split)" if len(splits) > 1 else "n seeds"
    note = f"Paired t-tests over {over}. Only p is corrected for the number of comparisons."
    title = f"{metric.title}, paired differences"
    return Table(
        f"{metric.name}-paired", title, [*header, "Verdict"], rows, len(columns) + 1, [note]
    )


def _cells(difference: Difference, p: float | None, metric: Metric) -> list[Cell]:
    def signed(value: float) -> str:
        return f"{value:+.{metric.digits}f}"

    cells = [Cell(str(difference.n)), Cell(signed(difference.mean), {"value": difference.mean})]
    if p is None or difference.interval is None:
        reason = "one pair" if difference.n == 1 else "no spread"
        return [*cells, Cell("–"), Cell("–"), Cell(f"no test: {reason}")]
    low, high = difference.interval
    clear = p < 1 - CONFIDENCE
    direction = "better" if (difference.mean > 0) == metric.higher_is_better else "worse"
    return [
        *cells,
        Cell(f"[{signed(low)}, {signed(high)}]", {"low": low, "high": high}),
        Cell("< 0.001" if p < 0.001 else f"{p:.3f}", {"value": p, "uncorrected": difference.p}),
        Cell(direction if clear else "unclear", strong=clear),
    ]
