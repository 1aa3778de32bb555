"""The verdict's error rates, on simulated studies in which every node is right or wrong."""

import numpy as np
import pytest

from runner.report import statistics, verdict
from runner.report.groups import by_axes
from runner.report.runs import Entry, Record, Run

FOLDS, EPOCHS = 32, 20


def record(right, folds, replicate):
    """As a run stores it: `right` is [validation nodes]."""
    sizes, hits = np.bincount(folds, minlength=FOLDS), np.bincount(folds, right, FOLDS)
    without = (hits.sum() - hits) / (sizes.sum() - sizes)
    noise = (without.mean() - without) * np.sqrt((FOLDS - 1) / FOLDS)
    numbers = {"valid": right.mean(), "accuracy": 0.5, "nll": sum(replicate) + replicate[0]}
    empty = {"id": "", "split": "random", "data": "", "settings": {}, "choices": {}, "code": {}}
    return Record(
        **empty | {"resumed_from": None, "device": None, "metric": "accuracy", "chance": 0.1},
        replicate=replicate,
        numbers=numbers,
        noise=noise.tolist(),
        evaluations=EPOCHS,
    )


def says_real(rng, nodes, skills, trials, splits=1, unsteady=(0.3, 0.3)):
    """A method has its own luck on each node, and so have its settings and its epochs."""
    folds, runs, tried = rng.integers(FOLDS, size=2 * nodes), [], []
    valid = [rng.permutation(2 * nodes)[:nodes] for _ in range(splits)]
    hard = rng.normal(size=2 * nodes)
    for name, skill, count, wobble in zip("ab", skills, trials, unsteady, strict=True):
        names = {"dataset": "d", "backbone": name, "regularizer": "plain"}
        own = hard + 0.5 * rng.normal(size=2 * nodes)
        settings = own + 0.3 * rng.normal(size=(count, 2 * nodes))
        needed = -statistics.ndtri(skill) * np.sqrt(1 + 0.5**2 + 0.3**2 + wobble**2)
        for split, part in enumerate(valid):

            def run(setting, seed):
                right = settings[setting, part] + wobble * rng.normal(size=(EPOCHS, nodes)) > needed  # noqa: B023
                found = record(right[right.sum(1).argmax()], folds[part], (split, seed))  # noqa: B023
                return Run(Entry(names=names, tuned={"setting": str(setting)}), "done", found)  # noqa: B023

            own_trials = [run(setting, 100) for setting in range(count)]
            best = np.argmax([trial.record.numbers["valid"] for trial in own_trials])
            runs, tried = runs + [run(best, seed) for seed in range(3)], tried + own_trials
    return "is real" in verdict.of(by_axes(runs, tried))


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    monkeypatch.setattr(statistics, "DRAWS", 400)


@pytest.mark.parametrize(
    "design",
    [
        {"nodes": 100, "trials": (6, 6)},
        {"nodes": 100, "trials": (24, 1), "unsteady": (1.0, 0.0)},
        {"nodes": 200, "trials": (12, 1), "splits": 5},
    ],
    ids=["few nodes", "many choices against none", "overlapping splits"],
)
def test_equal_methods_seldom_get_a_real_lead(design):
    rng = np.random.default_rng(0)
    assert sum(says_real(rng, skills=(0.6, 0.6), **design) for _ in range(60)) <= 5


def test_a_lead_of_five_points_on_2000_nodes_is_found():
    rng = np.random.default_rng(0)
    assert sum(says_real(rng, 2000, (0.75, 0.7), (6, 6)) for _ in range(20)) >= 18


def test_the_optimism_of_independent_candidates_is_their_expected_maximum():
    expected = np.random.default_rng(0).normal(size=(20_000, 8)).max(1).mean()
    assert statistics.expected_maximum(8) == pytest.approx(expected, rel=0.02)
    assert statistics.optimism_of_best(np.zeros(8), np.eye(8)) == pytest.approx(expected, rel=0.1)
    assert statistics.optimism_of_best(100 * np.arange(8), np.eye(8)) == pytest.approx(0, abs=1e-9)
