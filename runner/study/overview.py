"""The study in three tables: every graph, with each seed's scores averaged over the backbones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, cast

from runner.report.comparisons import against_regularizers
from runner.report.document import Section
from runner.report.groups import bucket
from runner.report.statistics import CONFIDENCE
from runner.study.page import Pairs, differences_table, means_table, title
from runner.study.records import TEST_SCORES, Record
from runner.study.scores import (
    ACCURACY,
    ECE,
    LABEL_BIAS,
    NLL,
    SCALED_NLL,
    TEST,
    Method,
    methods,
)

AVERAGED = (
    "Each seed's test scores are averaged over the backbones, without balanced batches. "
    f"A cell is the mean over n seeds, with its {CONFIDENCE:.0%} interval."
)


def section(records: Sequence[Record]) -> Section:
    final = [record for record in records if record.stage == "final"]
    pooled: list[Method] = []
    balanced: list[tuple[Method, Method]] = []
    for graph in bucket(final, lambda record: record.dataset).values():
        pooled += methods(_pooled([row for row in graph if not row.balanced], by="regularizer"))
        # Only the settings that ran both ways are left in.
        if len(sides := methods(_pooled(graph, by="balanced"))) == 2:
            without, with_ = sorted(sides, key=lambda method: method.record.balanced)
            balanced.append((with_, without))
    smoothing = cast(Pairs, against_regularizers(pooled, ("plain", "ls")))
    tables = [
        means_table(
            "Scores, averaged over the backbones",
            ["Graph", "Regularizer"],
            {method: _words(method) for method in pooled},
            TEST,
            AVERAGED,
        ),
        differences_table(
            "Each regularizer minus plain, and minus LS",
            ["Graph", "Regularizer", "Minus"],
            {pair: [*_words(pair[0]), pair[1].words[1]] for pair in smoothing},
            (ACCURACY, NLL, SCALED_NLL),
        ),
        differences_table(
            "Balanced batches minus shuffled ones, averaged over the regularizers",
            ["Graph"],
            {pair: [title(pair[0].record)] for pair in balanced},
            (ACCURACY, NLL, ECE, LABEL_BIAS),
        ),
    ]
    return Section("overview", "Overview", [table for table in tables if table.rows])


def _pooled(graph: Sequence[Record], by: str) -> Iterator[Record]:
    """A record per seed and value of `by`. Every value gets the same settings and seeds."""
    others = [name for name in ("backbone", "balanced", "regularizer") if name != by]
    values = {getattr(row, by) for row in graph}
    settings = bucket(graph, lambda row: tuple(getattr(row, name) for name in others)).values()
    kept = [row for rows in settings if {getattr(r, by) for r in rows} == values for row in rows]
    cells = len({row.cell for row in kept})
    for seed in bucket(kept, lambda row: row.seed).values():
        if len(seed) == cells:
            for rows in bucket(seed, lambda row: getattr(row, by)).values():
                yield replace(_mean(rows), **{name: getattr(kept[0], name) for name in others})


def _mean(rows: Sequence[Record]) -> Record:
    means: dict[str, Any] = {}
    for name in ("valid_accuracy", *TEST_SCORES, "label_bias"):
        values = [getattr(row, name) for row in rows]
        means[name] = None if None in values else fmean(values)
    return replace(rows[0], **means)


def _words(method: Method) -> list[str]:
    return [title(method.record), method.words[1]]
