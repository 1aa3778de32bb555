"""Summaries and paired tests, as pure functions of numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

CONFIDENCE = 0.95
DRAWS = 10_000
ROUNDING = 1e-12
"""Differences that agree this closely, relative to the scores, are one value."""


@dataclass(frozen=True)
class Summary:
    """`std` is the sample standard deviation, which one value does not have."""

    n: int
    mean: float
    std: float | None


@dataclass(frozen=True)
class Estimate:
    """A mean with its t-test against zero. Values without spread give no interval and no p.

    `corrected_p` is set once the estimate has its place in a family of tests.
    """

    n: int
    mean: float
    interval: tuple[float, float] | None = None
    p: float | None = None
    corrected_p: float | None = None

    @property
    def clear(self) -> bool:
        return self.corrected_p is not None and self.corrected_p < 1 - CONFIDENCE


def summarize(values: Sequence[float]) -> Summary:
    """`values` [n], n ≥ 1."""
    std = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return Summary(len(values), float(np.mean(values)), std)


def paired(values: Sequence[float], baseline: Sequence[float]) -> Estimate:
    """The two-sided paired t-test of `values` [n] minus `baseline` [n], n ≥ 1."""
    differences = [value - base for value, base in zip(values, baseline, strict=True)]
    found = summarize(differences)
    noise = ROUNDING * max(map(abs, [*values, *baseline]))
    if found.std is None or not found.std > noise:
        return Estimate(found.n, found.mean)
    error, freedom = found.std / math.sqrt(found.n), found.n - 1
    margin = float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * error
    p = 2 * float(stdtr(freedom, -abs(found.mean) / error))
    return Estimate(found.n, found.mean, (found.mean - margin, found.mean + margin), p)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's step-down correction. None is a test that could not be made, and does not count."""
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    corrected: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, index) in enumerate(ranked):
        corrected[index] = highest = min(1.0, max(highest, p * (len(ranked) - rank)))
    return corrected


def optimism_of_best(scores: np.ndarray, noise: np.ndarray) -> float:
    """By how much the best of `scores` [n] is too high on average. `noise` is [n, folds].

    The folds' errors are drawn anew, so candidates that are far behind, or alike, add nothing.
    """
    draws = np.random.default_rng(0).standard_normal((DRAWS // 2, noise.shape[1]))
    errors = np.concatenate([draws, -draws]) @ noise.T
    return float(errors[np.arange(DRAWS), (scores + errors).argmax(1)].mean())


def expected_maximum(count: int) -> float:
    """Of this many standard normal values, by Blom's formula."""
    return float(ndtri((max(count, 1) - 0.375) / (max(count, 1) + 0.25)))


def p_of_lead(lead: float, noise: np.ndarray, by_run: Sequence[float] = ()) -> tuple[float, float]:
    """The standard error of a lead, and its two-sided p. That is 1 unless the lead is above 0.

    The error has two parts: the luck of the nodes, whose `noise` is [folds], and that of training,
    from the lead `by_run`. Their degrees of freedom are joined as in Welch's test.
    """
    parts = [(float(noise @ noise), len(noise) - 1)]
    if len(by_run) > 1:
        parts.append((float(np.var(by_run, ddof=1)) / len(by_run), len(by_run) - 1))
    variance = sum(part for part, _ in parts)
    if lead <= 0 or not variance:
        return math.sqrt(variance), float(lead <= 0)
    freedom = variance**2 / sum(part**2 / own for part, own in parts)
    return math.sqrt(variance), 2 * float(stdtr(freedom, -lead / math.sqrt(variance)))


def ranks(scores: np.ndarray) -> np.ndarray:
    """Within each row of [data sets, methods], 1 for the highest. Ties share their mean rank."""
    own, other = scores.round(9)[:, :, None], scores.round(9)[:, None, :]
    return (other > own).sum(2) + ((other == own).sum(2) + 1) / 2


def friedman(ranked: np.ndarray) -> float:
    """The p of Friedman's test, by permutation: its χ² form needs more than ten data sets."""
    shuffled = np.random.default_rng(0).permuted(np.tile(ranked, (DRAWS, 1, 1)), axis=2)
    as_large = (shuffled.sum(1) ** 2).sum(1) >= (ranked.sum(0) ** 2).sum()
    return (1 + int(as_large.sum())) / (1 + DRAWS)


def critical_difference(datasets: int, methods: int) -> float:
    """The least difference of average ranks that Nemenyi's test calls significant."""
    from scipy.stats import studentized_range

    quantile = studentized_range.ppf(CONFIDENCE, methods, np.inf)
    return float(quantile * math.sqrt(methods * (methods + 1) / (12 * datasets)))
