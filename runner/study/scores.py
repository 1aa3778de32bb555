"""Records as the report's groups, and numbers with their intervals as cells."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

from runner.report import metrics, names
from runner.report.comparisons import Pair, differences
from runner.report.document import Cell
from runner.report.groups import Group, bucket
from runner.report.metrics import Metric
from runner.report.runs import Run
from runner.report.statistics import CONFIDENCE, Difference, holm, paired
from runner.study.records import Record


def _column(metric: Metric, title: str, name: str | None = None) -> Metric:
    name = name or metric.name
    return replace(metric, name=name, title=title, read=itemgetter(name))


ACCURACY = replace(metrics.ACCURACY, title="Accuracy (%)")
NLL = _column(metrics.NLL, "NLL")
ECE = _column(metrics.ECE, "ECE")
SCALED_NLL = _column(metrics.NLL, "NLL with temperature", "nll_temperature")
SCALED_ECE = _column(metrics.ECE, "ECE with temperature", "ece_temperature")
LABEL_BIAS = _column(metrics.LABEL_BIAS, metrics.LABEL_BIAS.title)
TEST = (ACCURACY, NLL, ECE, SCALED_NLL, SCALED_ECE)


@dataclass(eq=False, kw_only=True)
class Method(Group):
    """The seeds of one setting. `record` is the first of them."""

    record: Record

    @property
    def words(self) -> list[str]:
        """Its backbone and its regularizer."""
        return [names.spelled(key, self.labels[key]) for key in ("backbone", "regularizer")]


@dataclass(frozen=True)
class Comparison:
    """`p` has Holm's correction."""

    difference: Difference
    p: float | None

    @property
    def clear(self) -> bool:
        return self.p is not None and self.p < 1 - CONFIDENCE

    def cell(self, metric: Metric) -> Cell:
        test = "no test"
        if self.p is not None:
            test = "p < 0.001" if self.p < 0.001 else f"p = {self.p:.3f}"
        return Cell(f"{interval(self.difference, metric, '+')}, {test}", strong=self.clear)


def methods(records: Iterable[Record]) -> list[Method]:
    """By backbone, with balanced batches after the others."""
    found = [_method(seeds) for seeds in bucket(records, lambda record: record.cell).values()]
    by_backbone = bucket(found, lambda method: method.labels["backbone"])
    return [method for block in by_backbone.values() for method in block]


def compared(pairs: Sequence[Pair], metric: Metric) -> dict[Pair, Comparison]:
    """The pairs are one family of tests. Those without a common seed are left out."""
    found = differences(pairs, metric)
    corrected = holm([difference.p for _, difference in found])
    return {pair: Comparison(d, p) for (pair, d), p in zip(found, corrected, strict=True)}


def mean_cell(method: Group, metric: Metric) -> Cell:
    values = list(metric.values(method).values())
    return Cell(interval(paired(values, [0.0] * len(values)), metric))


def interval(estimate: Difference, metric: Metric, sign: str = "") -> str:
    numbers = [f"{x:{sign}.{metric.digits}f}" for x in (estimate.mean, *(estimate.interval or ()))]
    return "{} [{}, {}]".format(*numbers) if estimate.interval else numbers[0]


def _method(seeds: Sequence[Record]) -> Method:
    first = seeds[0]
    backbone = names.spelled("backbone", first.backbone) + " (balanced)" * first.balanced
    labels = {"dataset": first.dataset, "backbone": backbone, "regularizer": first.regularizer}
    return Method(labels, [_run(record, backbone) for record in seeds], record=first)


def _run(record: Record, backbone: str) -> Run:
    """The record's columns, and the parts of a result that the report's pairing reads."""
    scores = {"valid": {"accuracy": record.valid_accuracy}, "test": {"accuracy": record.accuracy}}
    config, data = {"backbone": backbone, "seed": record.seed}, {"name": record.dataset}
    parts = {"config": config, "data": data, "metrics": scores}
    return Run("done", result=vars(record) | parts)
