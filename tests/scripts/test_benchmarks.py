"""The benchmarks reach into the product, so a redesign can break them. No time is judged here."""

import json
import sys

import numpy as np
import pytest

from scripts.bench import balance, compare, layers, ours, timing
from scripts.bench import gpu as on_gpu
from scripts.bench.workload import PREPROCESSING, SAMPLERS, SCALES, Scale


@pytest.fixture(autouse=True)
def miniature(monkeypatch, tmp_path):
    monkeypatch.setitem(SCALES, "tiny", Scale(nodes=1000, edges=3000, parts=40, roots=100))
    monkeypatch.setattr(timing, "OUTPUT", tmp_path)
    monkeypatch.setattr(on_gpu, "OUTPUT", tmp_path)
    monkeypatch.setenv("SMOOTHGRAPH_CACHE_ROOT", str(tmp_path / "cache"))


@pytest.fixture
def saved_by(monkeypatch, tmp_path):
    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", ["bench", *arguments])
        script.main()
        [file] = tmp_path.glob("bench-*.json")
        return json.loads(file.read_text())

    return run


@pytest.mark.filterwarnings("ignore:Sparse ")
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_pyg_gets_the_nodes_that_we_train_on(sampler):
    learner = ours.learner_for(SCALES["tiny"].overrides(sampler))
    expected = [sorted(batch.nodes.tolist()) for batch in learner.batches(range(layers.BATCHES))]
    assert all(expected)
    for batches in [layers.pruned_batches, layers.subgraph_batches][: 1 + (sampler != "neighbor")]:
        assert [sorted(nodes[rows].tolist()) for nodes, _, rows in batches(learner)] == expected


def test_bench_layers(saved_by, monkeypatch):
    monkeypatch.setattr(layers, "BATCHES", 1)
    monkeypatch.setattr(layers, "SAMPLERS", ["neighbor"])
    found = saved_by(layers, "--scale=tiny")["cases"]["neighbor"]
    assert set(found) == {"ours_ms", "pyg_pruned_ms", "speedup_pyg_pruned", "als_adds_percent"}


def test_bench_gpu(saved_by):
    cases = "--cases", *SAMPLERS, "run"
    found = saved_by(on_gpu, "--scale=tiny", "--device=cpu", "--precision=fp32", *cases)["seconds"]
    epochs = {f"{sampler} epoch" for sampler in SAMPLERS}
    assert set(found) == {*epochs, "inference", "run, train", "run, total"}
    assert all(set(found[epoch]) == {"tuned", "plain", "pyg", "captured"} for epoch in epochs)


def test_bench_balance(saved_by):
    sizes = "backbone.parts=40", "backbone.batch_size=20"
    found = saved_by(balance, *SCALES["tiny"].dataset, *sizes)["cases"]
    assert set(found) == {"shuffled", "balanced"} and found["balanced"]["p_c_std"] > 0


def test_our_side_of_the_comparison_with_peers(tmp_path):
    compare.export("tiny", tmp_path, with_parts=True)
    raw, ordered = (labels_and_degrees(tmp_path / name) for name in ("raw", "ordered"))
    assert raw == ordered
    widths = 100 * 256 + 256 * 256 + 256 * 47
    assert compare.operations_of("tiny", "inference") == 4 * 1000 * widths
    assert compare.operations_of("tiny", "cluster") > 0
    for work in PREPROCESSING:
        ours.preprocessor(work, "tiny")()


def labels_and_degrees(folder):
    """In an order that ignores the ids."""
    labels, indptr = (np.load(folder / f"{name}.npy") for name in ("labels", "indptr"))
    return sorted(zip(labels.tolist(), np.diff(indptr).tolist(), strict=True))
