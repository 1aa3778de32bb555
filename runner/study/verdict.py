"""A graph's best setting on validation, and whether its lead is more than the luck of seeds."""

from collections.abc import Sequence

from runner.report.comparisons import differences
from runner.report.groups import validation_accuracy
from runner.report.metrics import VALID
from runner.study.scores import ACCURACY, Method, compared, interval, mean_cell


def ranking(final: Sequence[Method]) -> list[Method]:
    """Best first. Only settings with the same seeds as the most complete one compete."""
    seeds = max((method.done.keys() for method in final), key=len)
    complete = [method for method in final if method.done.keys() == seeds]
    return sorted(complete, key=validation_accuracy, reverse=True)


def sentences(final: Sequence[Method]) -> list[str]:
    best, *others = ranking(final)
    found = [
        f"Best of {len(others) + 1} on validation: {_name(best)} "
        f"({best.record.tuned or 'default settings'}). Validation accuracy (%) "
        f"{mean_cell(best, VALID).text}, test accuracy (%) {mean_cell(best, ACCURACY).text}."
    ]
    found += _lead(best, others) if others else []
    if left_out := [_name(method) for method in final if method not in (best, *others)]:
        found.append(f"Not ranked, because their seeds differ: {'; '.join(left_out)}.")
    return found


def _lead(best: Method, others: Sequence[Method]) -> list[str]:
    # The winner was picked from all of them, so p is corrected for all its comparisons.
    tests = compared([(best, other) for other in others], VALID)
    pair = best, others[0]
    lead = tests[pair]
    answer = "is real" if lead.clear else "may be luck"
    if lead.p is None:
        reason = "one seed" if lead.difference.n == 1 else "the same difference on every seed"
        answer = f"cannot be tested, with {reason}"
    ((_, on_test),) = differences([pair], ACCURACY)
    found = [
        f"Its lead over the runner-up, {_name(others[0])}, {answer}: {lead.cell(VALID).text} on "
        f"validation. On test, which had no part in the choice, the difference is "
        f"{interval(on_test, ACCURACY, '+')}."
    ]
    if len(others) > 1:
        beaten = sum(test.clear for test in tests.values())
        found.append(f"It is clearly ahead of {beaten} of the other {len(others)} on validation.")
    return found


def _name(method: Method) -> str:
    return " with ".join(method.words)
