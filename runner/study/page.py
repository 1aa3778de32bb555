"""The study's tables, a section per graph, from its records alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

from runner.report import names
from runner.report.comparisons import against_regularizers
from runner.report.document import Cell, Section, Table, slug
from runner.report.groups import bucket
from runner.report.metrics import VALID, Metric
from runner.report.statistics import CONFIDENCE
from runner.study import verdict
from runner.study.records import Record
from runner.study.scores import (
    ECE,
    LABEL_BIAS,
    NLL,
    TEST,
    Method,
    compared,
    mean_cell,
    methods,
)

LABELS = ["Backbone", "Regularizer"]
PAIRED = (
    f"Mean difference over n paired seeds, with its {CONFIDENCE:.0%} interval. p has Holm's "
    "correction for its column, and bold marks p below 0.05. The intervals are not corrected."
)
Pairs = Sequence[tuple[Method, Method]]


def sections(records: Sequence[Record]) -> list[Section]:
    """A graph without a final run has none."""
    graphs = bucket(records, lambda record: record.dataset).values()
    return [_section(graph) for graph in graphs if any(row.stage == "final" for row in graph)]


def title(record: Record) -> str:
    return names.spelled("dataset", record.dataset)


def means_table(
    caption: str,
    labels: list[str],
    words: Mapping[Method, list[str]],
    metrics: Sequence[Metric],
    note: str,
) -> Table:
    """A row for each method. `words` fill the columns of `labels`."""
    rows = [
        [*map(Cell, label), Cell(str(len(method.done)))]
        + [mean_cell(method, metric) for metric in metrics]
        for method, label in words.items()
    ]
    header = [*labels, "n", *(metric.title for metric in metrics)]
    return Table("scores", caption, header, rows, len(labels), [note])


def differences_table(
    caption: str,
    labels: list[str],
    words: Mapping[tuple[Method, Method], list[str]],
    metrics: Sequence[Metric],
) -> Table:
    """A row for each pair that has a common seed. `words` fill the columns of `labels`."""
    tests = {metric: compared(list(words), metric) for metric in metrics}
    rows = []
    for pair, label in words.items():
        if first := tests[metrics[0]].get(pair):
            cells = [tests[m][pair].cell(m) if pair in tests[m] else Cell("–") for m in metrics]
            rows.append([*map(Cell, label), Cell(str(first.difference.n)), *cells])
    header = [*labels, "n", *(metric.title for metric in metrics)]
    return Table(slug(caption), caption, header, rows, len(labels), [PAIRED], headline=False)


def _section(graph: Sequence[Record]) -> Section:
    tuning, final, ablations = (
        methods(record for record in graph if record.stage == stage)
        for stage in ("tuning", "final", "ablation")
    )
    smoothing = cast(Pairs, against_regularizers(final, ("plain", "ls")))
    unbalanced = {
        (m.record.backbone, m.record.regularizer): m for m in final if not m.record.balanced
    }

    def against(ours: Sequence[Method], regularizer: str | None = None) -> Pairs:
        keys = ((m, (m.record.backbone, regularizer or m.record.regularizer)) for m in ours)
        return [(method, unbalanced[key]) for method, key in keys if key in unbalanced]

    balanced = against([method for method in final if method.record.balanced])
    scaled = [(_scaled(method), method) for method in final]
    first = graph[0]
    tables = [
        _means(final, f"dataset.split={first.split} {first.overrides}".strip()),
        _paired("Smoothing: each regularizer minus plain, and minus LS", smoothing, TEST, True),
        _paired("Temperature: with minus without", scaled, (NLL, ECE)),
        _paired("Balanced batches: with minus without", balanced, (*TEST[:3], LABEL_BIAS)),
        _paired("Ablations: each minus ALS", against(ablations, "als"), TEST),
        _chosen(list(unbalanced.values()), tuning),
    ]
    filled = [table for table in tables if table.rows]
    return Section(slug(first.dataset), title(first), filled, notes=verdict.sentences(final))


def _scaled(method: Method) -> Method:
    """The same runs, with the scores after temperature in the place of those before."""
    runs = [
        replace(
            run, result=run.result | {k: run.result[f"{k}_temperature"] for k in ("nll", "ece")}
        )
        for run in method.runs
    ]
    return replace(method, runs=runs)


def _means(final: Sequence[Method], overrides: str) -> Table:
    note = (
        f"Mean over n seeds, with its {CONFIDENCE:.0%} interval. All but the validation accuracy "
        f"are test scores. All runs have {overrides}."
    )
    words = {method: method.words for method in final}
    return means_table("Scores", LABELS, words, (VALID, *TEST), note)


def _paired(caption: str, pairs: Pairs, metrics: Sequence[Metric], baseline: bool = False) -> Table:
    """With `baseline`, a column names the regularizer that is subtracted."""
    labels = [*LABELS, *(["Minus"] if baseline else [])]
    words = {pair: [*pair[0].words, pair[1].words[1]][: len(labels)] for pair in pairs}
    return differences_table(caption, labels, words, metrics)


def _chosen(final: Sequence[Method], tuning: Sequence[Method]) -> Table:
    tried = bucket(tuning, lambda method: tuple(method.words))
    rows = [
        [*method.words, method.record.tuned or "defaults", len(tried.get(tuple(method.words), ()))]
        for method in final
    ]
    seeds = sorted({seed for method in tuning for _, seed in method.done})
    notes = [f"Tuning seeds: {', '.join(map(str, seeds))}."] if seeds else []
    header = [*LABELS, "Chosen", "Candidates"]
    cells = [[Cell(str(text)) for text in row] for row in rows]
    return Table("chosen", "Settings chosen on validation", header, cells, 3, notes, headline=False)
