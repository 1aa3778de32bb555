"""A study's verdict on a task: is the lead of the best method on validation more than luck?

docs/tuning.md gives the method. Test scores are quoted, and decide nothing.
"""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from runner.report import names, statistics
from runner.report.comparisons import code_mark
from runner.report.groups import Group, bucket, leading, ranked
from runner.report.runs import Record, Run
from runner.scores import words_for
from runner.store.metrics import VALID, Metric

LEVEL = 1 - statistics.CONFIDENCE


def of(task: Sequence[Group]) -> str | None:
    if not (order := ranked(task)):
        return None
    best, *others = order
    name, (score,) = names.methods(task), leading([best])
    words = words_for([score.name])
    said = (
        f"{names.task(best)}. Best of {len(order)} on validation: {name[best]}. Validation {words} "
        f"(%) {best.cell(VALID).text}, test {words} (%) {best.cell(score).text}."
    )
    testable = all(record.noise for group in order for record in group.records)
    guessing = testable and not any(map(_beats_guessing, order))
    if guessing:
        said += " As far as these validation nodes can tell, all the methods only guess."
    if not others:
        return said
    rival, answer, numbers = others[0], "may be luck", "These runs lack what the test needs"
    if testable:
        # The best must beat every other. That also allows for having picked it from them all.
        optimism = _optimism(best)
        tests = {other: _test(best, other, optimism) for other in others}
        rival = max(others, key=lambda other: tests[other][1])
        error, p = tests[rival]
        numbers = (
            f"Choosing the settings and the epoch may account for {100 * optimism:.2f}, and the "
            f"standard error is {100 * error:.2f} (p: {'< 0.001' if p < 0.001 else f'{p:.3f}'})"
        )
        if len(best.records) == 1:
            numbers = "One run cannot show the luck of training"
        elif p < LEVEL and not guessing:
            answer = "is real"
    return (
        f"{said} Its lead over {'the runner-up' if rival is others[0] else 'its hardest rival'}, "
        f"{name[rival]}{code_mark((best, rival))}, {answer}: {_lead(best, rival, VALID)} on "
        f"validation. {numbers}. On test, the difference is {_lead(best, rival, score)}."
    )


def _lead(best: Group, rival: Group, metric: Metric) -> str:
    ours, theirs = (fmean(group.values(metric).values()) for group in (best, rival))
    return metric.text(ours - theirs, sign="+")


def _score(records: Sequence[Record]) -> float:
    return fmean(record.numbers["valid"] for record in records)


def _noise(records: Sequence[Record]) -> np.ndarray:
    """A node is in one fold for every seed and split, so using it again adds no evidence."""
    return np.array([record.noise for record in records]).mean(0)


def _test(best: Group, rival: Group, optimism: float) -> tuple[float, float]:
    theirs = {record.replicate: record.numbers["valid"] for record in rival.records}
    by_run = [
        r.numbers["valid"] - theirs.get(r.replicate, _score(rival.records)) for r in best.records
    ]
    lead = _score(best.records) - _score(rival.records) - optimism
    return statistics.p_of_lead(lead, _noise(best.records) - _noise(rival.records), by_run)


def _beats_guessing(group: Group) -> bool:
    """By one standard error. A stricter test would accuse weak methods that do learn."""
    chance = fmean(record.chance or 0 for record in group.records)
    lead = _score(group.records) - _optimism(group) - chance
    return lead > float(np.linalg.norm(_noise(group.records)))


def _optimism(group: Group) -> float:
    """How much of its validation score comes from choosing on those nodes, on a mean split."""
    found = []
    for split, runs in bucket(group.finished, lambda pair: pair[1].replicate[0]).items():
        tried = [run for run in group.trials if run.record and run.record.replicate[0] == split]
        by_setting = bucket(tried, lambda run: str(run.entry.tuned))
        trials = [records for own in by_setting.values() if (records := _testable(own))]
        scores, noise = np.array(list(map(_score, trials))), np.array(list(map(_noise, trials)))
        of_setting = statistics.optimism_of_best(scores, noise) if trials else 0
        # The epochs are taken to differ as much as the seeds do, and to be equally good.
        won = by_setting.get(str(runs[0][0].entry.tuned), [])
        seeds = _testable([*(run for run, _ in runs), *won])
        spread = np.array([r.noise for r in seeds]).var(0, ddof=int(len(seeds) > 1)).sum() ** 0.5
        epochs = max(record.evaluations for record in seeds)
        found.append(of_setting + spread * statistics.expected_maximum(epochs))
    return fmean(found)


def _testable(runs: Sequence[Run]) -> list[Record]:
    return [run.record for run in runs if run.record and run.record.noise]
