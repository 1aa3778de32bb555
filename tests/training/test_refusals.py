"""Bad settings, and jobs that cannot fit, end in one message before any training."""

import re
from dataclasses import replace

import pytest
import torch

from propagation.errors import InputError, TooLarge
from runner.config.settings import Settings
from runner.training import assembly
from runner.training.learner import Learner
from tests.support.graphs import tiny, typed
from tests.support.runs import CPU, TRAINED, small


@pytest.fixture
def no_step(monkeypatch):
    monkeypatch.delattr(Learner, "step")


@pytest.mark.parametrize(
    ("backbone", "values", "message"),
    [
        ("mlp", {"typo": 1}, "Unknown key typo"),
        ("mlp", {"backbone.hiden": 1}, "Did you mean backbone.hidden?"),
        ("mlp", {"preset.als": {"step": 1}}, "Did you mean preset.als.steps?"),
        ("mlp", {"backbone.dropout": 1}, "backbone.dropout=1 is not allowed"),
        ("mlp", {"backbone.layers": 1.5}, "backbone.layers=1.5 is not allowed"),
        ("mlp", {"backbone._target_": "no.such"}, "backbone._target_ cannot be imported"),
        ("mlp", {"regularizer.residual": -0.1}, "regularizer.residual=-0.1 is not allowed"),
        ("mlp", {"pacing.rate": float("nan")}, "finite"),
        ("mlp", {"train.epochs": True}, "train.epochs=true is not allowed"),
        ("mlp", {"train.lr": 0}, "train.lr=0 is not allowed"),
        ("mlp", {"train.select": "test"}, "train.select=test is not allowed"),
        ("mlp", {"train.processes": 2}, "torchrun --nproc-per-node 2"),
        ("mlp", {"seed": -1}, "seed=-1 is not allowed"),
        ("mlp", {"device": "gpu"}, "Use auto, cpu, cuda or cuda:N"),
        ("mlp", {"device": "cuda:99"}, "needs GPU 99"),
        ("graphsage", {"backbone.layers": 3}, "one fan-out per layer"),
        ("cluster_gcn", {"backbone.parts": 151}, "exceeds the 150 nodes"),
        ("cluster_gcn", {"backbone.balanced": True, "backbone.partition": "random"}, "fixed parts"),
    ],
)
def test_a_bad_setting_is_named(train, no_step, backbone, values, message):
    with pytest.raises(InputError, match=re.escape(message)):
        train(small(backbone, "als", values))


def test_a_diverged_loss_leaves_no_result(train, tmp_path):
    with pytest.raises(InputError, match=r"no longer finite at step \d+. Lower train.lr"):
        train(small("mlp", "plain", {"train.lr": 1e30}))
    assert not list(tmp_path.rglob("result.json"))


@pytest.mark.parametrize(("backbone", "post"), [("sign", "none"), ("mlp", "correct_smooth")])
def test_a_method_that_needs_edges_among_targets_says_so(train, no_step, backbone, post):
    with pytest.raises(InputError, match="No edge joins two paper nodes"):
        train(small(backbone, groups=[f"post={post}"]), typed(cites=False))


@pytest.mark.parametrize("backbone", TRAINED)
def test_a_network_too_wide_for_any_machine_is_never_allocated(train, no_step, backbone):
    with pytest.raises(TooLarge, match=r"needs about \S+ GB .* (Lower|Set or lower) backbone\."):
        train(small(backbone, "plain", {"backbone.hidden": 10**13}), tiny())


@pytest.mark.parametrize(
    ("regularizer", "groups", "purpose"),
    [
        ("als", [], "its propagated labels"),
        ("posterior", [], "its posterior labels"),
        ("plain", ["post=correct_smooth"], "Correct & Smooth"),
        ("plain", ["features=labels"], "its labels"),
        ("plain", ["features=spectral"], "the spectral embedding"),
    ],
)
def test_each_part_checks_its_memory(train, no_step, monkeypatch, regularizer, groups, purpose):
    monkeypatch.setenv("SMOOTHGRAPH_MEMORY_GB", "0.0004")
    config = small("mlp", regularizer, {"backbone.batch_size": 4}, groups)
    with pytest.raises(TooLarge, match=purpose):
        train(config, tiny(1000, classes=40))


def test_a_full_batch_counts_the_unlabelled_nodes_that_a_regularizer_wants(train, monkeypatch):
    dataset = tiny(1000)
    graph = dataset.graph
    few = replace(graph, train=graph.train[:2], train_labels=graph.train_labels[:2])
    dataset = replace(dataset, graph=few)
    monkeypatch.setenv("SMOOTHGRAPH_MEMORY_GB", "0.0007")
    assert train(small("gcn", "plain"), dataset).finished
    with pytest.raises(TooLarge, match="with one full batch"):
        train(small("gcn", "teacher"), dataset)


def test_a_memory_limit_that_is_no_number_is_named(train, monkeypatch):
    monkeypatch.setenv("SMOOTHGRAPH_MEMORY_GB", "16G")
    with pytest.raises(InputError, match="SMOOTHGRAPH_MEMORY_GB=16G is not a number"):
        train(small("mlp"), tiny())


def test_what_outgrows_the_device_stays_on_the_host_unless_forced(monkeypatch):
    graph = tiny().graph
    crowded = replace(graph, features=torch.zeros(()).expand(60, 10**13))
    monkeypatch.setattr(assembly, "place", lambda *arguments: crowded)
    assert assembly.build_model(Settings.of(small("sign")), graph, CPU).backbone.graph is graph
    with pytest.raises(TooLarge):
        assembly.build_model(Settings.of(small("sign", "als", {"placement": "device"})), graph, CPU)
