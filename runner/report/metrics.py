"""The numbers that a table can show, and a group's cell for one of them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass
from statistics import fmean

from runner.report.document import Cell
from runner.report.groups import Group
from runner.report.runs import Replicate
from runner.report.statistics import summarize
from runner.store import Row


@dataclass(frozen=True)
class Metric:
    """`read` takes a result, and gives None where the run has no such number."""

    name: str
    title: str
    read: Callable[[Row], float | None]
    digits: int
    higher_is_better: bool = False

    def values(self, group: Group) -> dict[Replicate, float]:
        """By replicate."""
        found = {replicate: self.read(run.result) for replicate, run in group.done.items()}
        return {replicate: value for replicate, value in found.items() if value is not None}

    def cell(self, group: Group, *, count: bool = True) -> Cell:
        """Mean ± standard deviation, then n and what became of the other runs."""
        values = list(self.values(group).values())
        if not values:
            return Cell(unfinished(group) if not group.done else "–")
        found = summarize(values)
        text = f"{found.mean:.{self.digits}f}"
        text += "" if found.std is None else f" ± {found.std:.{self.digits}f}"
        return Cell(f"{text} (n={tally(group)})" if count else text, asdict(found))


def unfinished(group: Group) -> str:
    counts = Counter(run.status for run in group.runs if run.status != "done")
    if len(counts) == 1 and not group.done:
        return next(iter(counts))
    return ", ".join(f"{count} {status}" for status, count in counts.items())


def tally(group: Group) -> str:
    return ", ".join(filter(None, [str(len(group.done)), unfinished(group)]))


def _score(stage: str, split: str, name: str) -> Callable[[Row], float | None]:
    scale = 100 if name == "accuracy" else 1
    return lambda result: scale * result[stage][split][name] if stage in result else None


def _label_bias(result: Row) -> float | None:
    return fmean(result["label_bias"]["std"]) if result.get("label_bias") else None


ACCURACY = Metric("accuracy", "Test accuracy (%)", _score("metrics", "test", "accuracy"), 2, True)
VALID = Metric("valid", "Validation accuracy (%)", _score("metrics", "valid", "accuracy"), 2, True)
NLL = Metric("nll", "Test NLL", _score("metrics", "test", "nll"), 3)
ECE = Metric("ece", "Test ECE", _score("metrics", "test", "ece"), 3)
SECONDS = Metric("seconds", "Time (s)", lambda result: result["seconds"]["total"], 1)
LAST_NLL = Metric("last_nll", "Test NLL, last epoch", _score("last", "test", "nll"), 3)
LABEL_BIAS = Metric("label_bias", "Std of p_c", _label_bias, 3)
BEFORE_POST = Metric(
    "before_post",
    "Test accuracy before post (%)",
    _score("before_post", "test", "accuracy"),
    2,
    True,
)
METRICS = {
    metric.name: metric
    for metric in (ACCURACY, VALID, NLL, ECE, SECONDS, LAST_NLL, LABEL_BIAS, BEFORE_POST)
}
