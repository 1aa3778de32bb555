"""What a paper prints of several methods: the main table, their ranks, and what they cost."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from runner.report import names, statistics, tables
from runner.report.document import Cell, Figure, Table
from runner.report.groups import Group, by_task, leading
from runner.scores import words_for
from runner.store.metrics import COSTS, SECONDS
from runner.sweep.methods import BASELINE

FEWEST_DATASETS, FEWEST_METHODS = 4, 3
"""For Friedman's test."""
COST = (
    "Means over the runs. Memory is the whole process's, with what it keeps from earlier runs. An "
    "epoch is the median one, without evaluation. Inference scores all nodes once, without "
    "what a method precomputes. The time in all also spans loading and evaluation, and "
    "whatever preprocessing or compiling was not yet cached."
)


def main(groups: Sequence[Group]) -> tuple[Table, Figure | None]:
    """A row per method and a column per task, in its own metric. The figure shows the ranks."""
    words = names.methods(groups)
    methods = list(dict.fromkeys(words.values()))
    usual, over = tables.usual_count(groups)
    common = names.common([g for g in groups if g.labels["backbone"] != BASELINE] or groups)
    shared = ", ".join(t for n, t in common.items() if n != "Data set" and t not in methods[0])
    title = f"Test scores (%), mean ± std{over}{shared and f': {shared}'}"
    table = Table("main", title, ["Method"], [[Cell(name)] for name in methods], details=[""])
    contests = []
    for task in by_task(groups):
        metric, by_name = leading(task)[0], {words[group]: group for group in task}
        cells = {name: g.cell(metric, count=g.count != usual) for name, g in by_name.items()}
        whole = {name: g.values(metric).values() for name, g in by_name.items() if g.complete}
        means = {name: round(fmean(values), 9) for name, values in whole.items() if values}
        for name, row in zip(methods, table.rows, strict=True):
            best = name in means and means[name] == max(means.values())
            row.append(replace(cells.get(name, Cell("–")), strong=best))
        table.header.append(names.task(next((g for g in task if g.mark), task[0]), split=False))
        table.details.append(f"{words_for([metric.name])}, {names.splits(task)}")
        means |= {name: -1 for name, group in by_name.items() if group.count == "OOM"}
        if len(means) == len(methods):
            contests.append((task[0].labels["dataset"], [means[name] for name in methods]))
    return table, _add_ranks(table, contests)


def _add_ranks(table: Table, contests: Sequence[tuple[str, Sequence[float]]]) -> Figure | None:
    """`contests` has the data set and the means of each column in which no method is missing."""
    columns, methods = len(table.header) - 1, [row[0].text for row in table.rows]
    ranks = statistics.ranks(np.array([means for _, means in contests]).reshape(-1, len(methods)))
    average = ranks.sum(0) / max(len(ranks), 1)
    table.header.append("rank")
    table.details.append("")
    for row, rank in zip(table.rows, average, strict=True):
        row.append(Cell(f"{rank:.2f}", strong=bool(rank == average.min())) if rank else Cell("–"))
    some = f" over the {len(ranks)} complete column(s)" * (len(ranks) < columns)
    table.notes.append(f"Bold is the best mean, and rank the average rank{some}.")
    # Two tasks on one graph are not independent.
    independent = len({dataset for dataset, _ in contests}) == len(ranks) >= FEWEST_DATASETS
    if not independent or len(methods) < FEWEST_METHODS:
        return None
    p, critical = statistics.friedman(ranks), statistics.critical_difference(*ranks.shape)
    said = "differ" if p < 1 - statistics.CONFIDENCE else "may differ by luck alone"
    tested = f"By Friedman's test over {len(ranks)} data sets, the ranks {said} (p: {p:.3g})."
    table.notes.append(tested)
    order = np.argsort(average, kind="stable")

    def draw(figure: Any) -> None:
        axis, ranked = figure.subplots(), average[order]
        axis.plot(ranked, range(len(order)), "o", color="0.1", zorder=3)
        ends = ranked.searchsorted(ranked + critical) - 1
        cliques = [(i, end) for i, end in enumerate(ends) if end > max(i, ends[i - 1] if i else 0)]
        for place, (first, last) in enumerate(cliques, len(order)):
            axis.plot(ranked[[first, last]], [place] * 2, color="#0072B2", linewidth=3)
        axis.vlines(ranked, range(len(order)), len(order) + len(cliques) - 1, "0.7", ":", lw=0.8)
        axis.plot([1, 1 + critical], [-1, -1], "|-", color="0.1")
        axis.annotate(f"CD = {critical:.2f}", (1 + critical / 2, -1.2), ha="center", size=8)
        axis.set_yticks(range(len(order)), [f"{methods[i]} ({average[i]:.2f})" for i in order])
        axis.locator_params(axis="x", integer=True)
        axis.set(xlabel="Average rank", ylim=(len(order) + len(cliques), -2))
        axis.set_xlim(0.8, max(len(order), 1 + critical) + 0.2)

    caption = (
        f"{tested} A bar joins methods that are closer than Nemenyi's critical difference (CD) "
        f"at the {1 - statistics.CONFIDENCE:.0%} level, so that the test cannot tell them apart."
    )
    return Figure("critical-difference", caption, (5.5, 1.4 + 0.25 * len(methods)), draw)


def cost(groups: Sequence[Group]) -> Table:
    """A row per task and method. A study also states what the tuning took."""
    gpu = COSTS[2]
    metrics = [m for m in COSTS if m is not gpu or any(group.values(gpu) for group in groups)]
    words, tuned, rows = names.methods(groups), any(group.trials for group in groups), []
    for group in (group for task in by_task(groups) for group in task):
        found = [(fmean(v.values()) if (v := group.values(m)) else None, m.digits) for m in metrics]
        trials = [run.record.numbers.get(SECONDS.name, 0) for run in group.trials if run.record]
        found += [(sum(trials) or None, 1)] * tuned
        cells = [_amount(value, digits) for value, digits in found]
        devices = ", ".join(sorted({record.device or "–" for record in group.records}))
        labels = Cell(names.task(group)), Cell(words[group])
        rows.append([*labels, *cells, Cell(devices or group.count)])
    header = ["Data set", "Method", *(m.title for m in metrics), *["Tuning (s)"] * tuned, "Device"]
    note = COST + " Tuning adds up the trials of all splits." * tuned
    return Table("cost", "Cost of one run", header, rows, 2, [note])


def _amount(value: float | None, digits: int) -> Cell:
    """A short time gets further digits, so that two of them are significant."""
    if value is None:
        return Cell("–")
    digits = max(digits, 1 - math.floor(math.log10(value))) if 0 < value < 1 else digits
    return Cell(f"{value:,.{digits}f}", {"value": value})
