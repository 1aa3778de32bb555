"""The numbers in a run's result that tables and progress lines show, and how each is written."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import exp
from statistics import fmean

from runner import scores
from runner.store.result import Result

BASELINES = {"constant": "the constant guess", "label_propagation": "label propagation"}
POOR = {
    "guessing": "the model is poor: it is not clearly better than guessing. Give it more to learn "
    "from, or raise train.epochs. For a rare class, try train.class_weight=balanced.",
    "label_propagation": "the model is poor: label propagation, which reads no features, does "
    "better. Try recipe=strong, which reads the labels too.",
}


@dataclass(frozen=True)
class Metric:
    """`read` takes a result, and gives None where the run has no such number.

    {} in a `title` stands for the runs' `train.metric`, which `heading` fills in.
    """

    name: str
    title: str
    read: Callable[[Result], float | None]
    digits: int
    higher_is_better: bool = False

    @property
    def scale(self) -> int:
        """Scores are read from 0 to 1, and shown in percent."""
        return 100 if self.higher_is_better else 1

    def heading(self, chosen_by: Iterable[str]) -> str:
        return self.title.format(scores.words_for(chosen_by))

    def text(self, value: float, std: float | None = None, *, sign: str = "") -> str:
        """Such as 81.20 or 81.20 ± 0.31. A difference takes sign="+"."""
        value = round(value, 12) + 0.0  # A tie that floats miss by 1e-16 must not read as -0.00.
        written = f"{value:{sign}.{self.digits}f}"
        return written if std is None else f"{written} ± {self.text(std)}"


def on_test(stage: str, name: str | None) -> Callable[[Result], float | None]:
    """With no name, it reads the score that chose the model."""

    def read(result: Result) -> float | None:
        splits = getattr(result, stage)
        return splits["test"].get(name or result.metric) if splits else None

    return read


def _label_bias(result: Result) -> float | None:
    return fmean(result.label_bias.std) if result.label_bias else None


SCORES = {
    name: Metric(name, f"Test {score.words} (%)", on_test("metrics", name), 2, True)
    for name, score in scores.SCORES.items()
}
ACCURACY = SCORES[scores.ACCURACY]
VALID = Metric("valid", "Validation {} (%)", lambda r: r.valid_score, 2, True)
NLL = Metric("nll", "Test NLL", on_test("metrics", "nll"), 3)
ECE = Metric("ece", "Test ECE", on_test("metrics", "ece"), 3)
SECONDS = Metric("seconds", "Time (s)", lambda r: r.seconds.total, 1)
LAST_NLL = Metric("last_nll", "Test NLL, last epoch", on_test("last", "nll"), 3)
LABEL_BIAS = Metric("label_bias", "Std of p_c", _label_bias, 3)
BEFORE_POST = Metric(
    "before_post", "Test {} before post (%)", on_test("before_post", None), 2, True
)
RAW_NLL = Metric("nll_before_post", "Test NLL before post", on_test("before_post", "nll"), 3)
RAW_ECE = Metric("ece_before_post", "Test ECE before post", on_test("before_post", "ece"), 3)
_FIRST = (ACCURACY, VALID, NLL, ECE, SECONDS, LAST_NLL, LABEL_BIAS, BEFORE_POST)
METRICS = {metric.name: metric for metric in (*_FIRST, *SCORES.values(), RAW_NLL, RAW_ECE)}
COSTS = (
    Metric("parameters", "Parameters", lambda r: r.parameters, 0),
    Metric("peak_memory_mb", "Peak memory (MB)", lambda r: r.peak_memory_mb, 0),
    Metric("peak_device_memory_mb", "Peak GPU memory (MB)", lambda r: r.peak_device_memory_mb, 0),
    Metric("seconds_epoch", "Epoch (s)", lambda r: r.seconds.epoch, 3),
    Metric("seconds_inference", "Inference (s)", lambda r: r.seconds.inference, 3),
    Metric("seconds", "In all (s)", SECONDS.read, 1),
)


def score_lines(result: Result) -> list[str]:
    """A finished run's scores as a small table, led by the one that chose its model."""
    rows = dict(result.metrics)
    if result.before_post:
        rows["before post"] = result.before_post["test"]
    titles = {name: score.words for name, score in scores.SCORES.items()}
    titles |= {"nll": "NLL", "ece": "ECE"}
    if scores.MICRO_F1 in rows["valid"]:
        titles[scores.ACCURACY] = "exact match"
    lines = [f"{label:12}" for label in ("", *rows)]
    for name in dict.fromkeys([result.metric, *rows["valid"]]):
        form = ".2%" if name in SCORES else ".3f"
        cells = ["–" if row[name] is None else format(row[name], form) for row in rows.values()]
        width = max(len(titles[name]) + 2, 8)
        column = [titles[name], *cells]
        lines = [line + cell.rjust(width) for line, cell in zip(lines, column, strict=True)]
    if result.threshold is not None:
        lines.append(f"Threshold, chosen on validation: {result.threshold:.3f}")
    if result.class_offsets and len(result.class_offsets) == 2:
        rare = int(result.class_offsets[1] > result.class_offsets[0])
        threshold = 1 / (1 + exp(max(result.class_offsets)))
        name = result.class_names[rare]
        lines.append(f"Threshold for {name!r}, chosen on validation: {threshold:.3f}")
    elif result.class_offsets:
        lines.append(
            "Rare classes are predicted from lower probabilities, as chosen on validation."
        )
    return lines + baseline_lines(result)


def baseline_lines(result: Result) -> list[str]:
    """Nothing if the model is sound and there is only the constant guess to compare it with."""
    if not (result.poor or "label_propagation" in result.baselines):
        return []
    found = {"this model": result.valid_score}
    found |= {BASELINES[name]: score for name, score in result.baselines.items()}
    listed = ", ".join(f"{name} {score:.2%}" for name, score in found.items())
    lines = [f"Validation {scores.words_for([result.metric])}: {listed}"]
    return [*lines, f"Warning: {POOR[result.poor]}"] if result.poor else lines
