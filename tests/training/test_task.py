"""The tasks' scores against scikit-learn, their losses against torch's, and whole runs."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn import metrics as sk
from sklearn.utils.class_weight import compute_class_weight
from torch.nn import functional as F

from propagation.errors import InputError
from propagation.graph import Graph, undirected
from runner.data.dataset import Dataset
from runner.data.summary import guessing
from runner.store import RunFolder, tables
from runner.store.code import PACKAGES
from runner.store.metrics import score_lines
from runner.store.result import Result
from runner.training.baselines import beside_baselines
from runner.training.evaluation import Evaluator
from runner.training.task import OneLabel, SeveralLabels, stored_task, task_of
from tests.support.graphs import tiny
from tests.support.harness import REPOSITORY
from tests.support.runs import (
    CPU,
    SAMPLERS,
    build_model,
    checked,
    identical,
    small,
    weights,
    with_labels,
)


def dataset_of(features, adjacency, labels, classes):
    nodes = len(labels)
    train, valid, test = torch.arange(nodes).tensor_split([nodes * 6 // 10, nodes * 8 // 10])
    graph = Graph(features, adjacency, train, valid, test, labels[train], classes)
    return Dataset("made", graph, labels, [f"c{i}" for i in range(classes)], np.arange(nodes))


def planted(nodes=600, classes=6):
    """Twelve communities, each with its own set of labels. Features are the labels with noise."""
    rng = np.random.default_rng(0)
    sets = rng.random((12, classes)) < 0.3
    sets[np.arange(12), np.arange(12) % classes] = True
    labels = torch.from_numpy(sets[np.arange(nodes) % 12])
    sources = rng.integers(nodes, size=5 * nodes)
    targets = (sources + 12 * rng.integers(nodes // 12, size=len(sources))) % nodes
    features = labels + 0.25 * torch.from_numpy(rng.standard_normal(labels.shape)).float()
    return dataset_of(features, undirected(sources, targets, nodes), labels, classes)


def rare(nodes=1000):
    """One node in twenty is of class 0, and its one feature is a little larger."""
    rng = np.random.default_rng(0)
    labels = torch.from_numpy(np.arange(nodes) % 20 != 0).long()
    features = torch.from_numpy(rng.standard_normal((nodes, 1))).float() + 1 - labels[:, None]
    return dataset_of(features, undirected(*rng.integers(nodes, size=(2, nodes)), nodes), labels, 2)


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def task_for(dataset):
    return task_of(dataset.graph, checked(small("mlp")).train)


def scores(task, logits, labels, names=None):
    return task.judge(logits, labels, calibrate=True).scores(names or task.reported)


PLANTED = planted()


@pytest.mark.parametrize("classes", [3, 40])
def test_scores_of_one_label_equal_scikit_learns(classes):
    labels = torch.arange(500) % (classes - 1)  # No node has the last class.
    logits = (noise(100, classes) + F.one_hot(labels[:100], classes)).repeat(5, 1)  # With ties.
    task = OneLabel(classes=classes, metric="accuracy")
    found = scores(task, logits, labels)
    by_class = task.judge(logits, labels, False).predictions.by_class()
    probs, predicted = logits.double().softmax(1), logits.argmax(1)
    present = F.one_hot(labels).numpy(), probs[:, :-1].numpy()
    assert found == pytest.approx(
        {
            "accuracy": sk.accuracy_score(labels, predicted),
            "nll": sk.log_loss(labels, probs, labels=range(classes)),
            "ece": found["ece"],
            "macro_f1": sk.f1_score(labels, predicted, average="macro"),
            "roc_auc": sk.roc_auc_score(*present),
            "average_precision": sk.average_precision_score(*present),
        }
    )
    expected = sk.precision_recall_fscore_support(
        labels, predicted, labels=range(classes), zero_division=np.nan
    )
    for name, values in zip(("precision", "recall", "f1", "nodes"), expected, strict=True):
        np.testing.assert_allclose(np.array(by_class["per_class"][name], float), values, atol=1e-6)
    shown = by_class["confusion"]["classes"]
    place = np.array([shown.index(c) if c in shown else len(shown) for c in range(classes)])
    assert len(shown) == min(classes, 30)
    matrix = sk.confusion_matrix(place[labels], place[predicted])
    assert by_class["confusion"]["nodes"] == matrix.tolist()


def test_of_two_classes_the_rarer_is_ranked_even_where_probabilities_round_to_one():
    dataset, logits = rare(), 100 * noise(1000, 2)
    task, odds = task_for(dataset), logits[:, 0] - logits[:, 1]
    found = scores(task, logits, dataset.labels, ["roc_auc", "average_precision"])
    expected = sk.roc_auc_score, sk.average_precision_score
    assert list(found.values()) == pytest.approx([f(dataset.labels == 0, odds) for f in expected])


@pytest.mark.parametrize("average", ["micro", "macro"])
def test_scores_of_several_labels_equal_scikit_learns_at_the_best_threshold(average):
    labels = PLANTED.labels[:60]
    logits = (noise(60, 6) + labels - 2).round(decimals=1)
    task = SeveralLabels(classes=6, metric=f"{average}_f1").fitted(logits, labels)
    probs = task.probabilities(logits)
    predicted, found = probs >= task.threshold, scores(task, logits, labels)
    identical(task.predict(logits), predicted)
    assert found == pytest.approx(
        {
            "accuracy": sk.accuracy_score(labels, predicted),
            "nll": sk.log_loss(labels.flatten(), probs.double().flatten()),
            "ece": found["ece"],
            "micro_f1": sk.f1_score(labels, predicted, average="micro"),
            "macro_f1": sk.f1_score(labels, predicted, average="macro"),
            "roc_auc": sk.roc_auc_score(labels, probs),
            "average_precision": sk.average_precision_score(labels, probs),
        }
    )
    best = max(sk.f1_score(labels, logits >= cut, average=average) for cut in logits.unique())
    assert found[task.metric] == pytest.approx(best)


def loss_and_logits(dataset, regularizer, values=()):
    config = small("mlp", regularizer, {"backbone.dropout": 0.0} | dict(values))
    model = build_model(config, dataset.graph, CPU)
    batch = model.batch(0, 0)
    assert torch.equal(batch.nodes, dataset.graph.train)
    return model, sum(model(batch, 0, [0.3]).values()), model.backbone(batch, 0).logits[0]


def test_balanced_weights_are_scikit_learns():
    dataset, balanced = rare(), {"train.class_weight": "balanced"}
    labels = dataset.graph.train_labels
    weight = compute_class_weight("balanced", classes=np.arange(2), y=labels.numpy())
    _, loss, logits = loss_and_logits(dataset, "plain", balanced)
    torch.testing.assert_close(loss, F.cross_entropy(logits, labels, torch.tensor(weight).float()))
    _, loss, logits = loss_and_logits(PLANTED, "plain", balanced)
    y = PLANTED.graph.train_labels.float()
    weight = y / (2 * y.mean(0)) + (1 - y) / (2 * (1 - y).mean(0))
    torch.testing.assert_close(loss, F.binary_cross_entropy_with_logits(logits, y, weight))


@pytest.mark.parametrize("regularizer", ["plain", "ls", "als", "als_no_refinement"])
def test_the_loss_of_several_labels_equals_its_dense_form(regularizer):
    model, loss, logits = loss_and_logits(PLANTED, regularizer)
    graph, penalty = PLANTED.graph, 0
    y = graph.train_labels.float()
    soft = y if regularizer == "plain" else torch.full_like(y, 0.5)
    if regularizer.startswith("als"):
        own, edges = model.regularizer, torch.tensor(graph.adjacency.to_scipy().toarray()).float()
        spread = start = torch.zeros(600, 6).index_copy(0, graph.train, y)
        for _ in range(own.steps):
            spread = torch.lerp(F.normalize(edges, p=1) @ spread, start, own.residual)
        soft = spread[graph.train]
    if regularizer == "als":
        soft = (soft @ own.relevance.T).sigmoid()
        penalty = own.kl_weight * sum(s * (2 * s).log() for s in (soft, 1 - soft)).mean()
    expected = F.binary_cross_entropy_with_logits(logits, 0.7 * y + 0.3 * soft) + penalty
    torch.testing.assert_close(loss, expected)


@pytest.mark.parametrize("regularizer", ["plain", "ls", "als"])
@pytest.mark.parametrize("backbone", [*SAMPLERS, "mlp", "sign"])
def test_planted_labels_are_recovered(train, backbone, regularizer):
    values = {"train.epochs": 12, "train.eval_every": 6, "train.lr": 0.05, "backbone.hidden": 32}
    values |= {"backbone.dropout": 0.1, "backbone.batch_size": 120}
    if backbone == "cluster_gcn":
        values |= {"backbone.batch_size": 2, "backbone.balanced": True}
    result = train(small(backbone, regularizer, values), PLANTED).read_result()
    assert result["metrics"]["test"]["micro_f1"] >= 0.9


def test_the_stored_threshold_gives_the_stored_scores_and_owes_nothing_to_test_labels(train):
    config, test = small("sign", "als", groups=["post=temperature"]), PLANTED.graph.test
    folder = train(config, PLANTED)
    result = folder.read_result()
    flipped = train(config, with_labels(PLANTED, test, ~PLANTED.labels[test])).read_result()
    assert flipped["threshold"] == result["threshold"] != 0.5
    assert score_lines(Result.read(folder))[0].split()[0] == "micro-F1"

    folder = train(config := small("sign", "als"), PLANTED)
    model, result = build_model(config, PLANTED.graph, CPU), folder.read_result()
    model.load_state_dict(weights(folder))
    predicted = stored_task(Result.read(folder)).predict(model.logits())[test]
    expected = sk.f1_score(PLANTED.labels[test], predicted, average="micro")
    assert result["metrics"]["test"]["micro_f1"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("backbone", "regularizer", "values", "groups"),
    [
        ("grand", "plain", {}, []),
        ("grand_plus", "plain", {}, []),
        ("label_propagation", "plain", {}, []),
        ("mlp", "posterior", {}, []),
        ("mlp", "als", {"regularizer.normalize": True}, []),
        ("mlp", "plain", {}, ["post=correct_smooth"]),
    ],
)
def test_a_method_for_one_label_refuses_several(train, backbone, regularizer, values, groups):
    with pytest.raises(InputError, match="needs one label a node"):
        train(small(backbone, regularizer, values, groups), PLANTED)


@pytest.mark.parametrize("metric", ["macro_f1", "roc_auc", "average_precision"])
def test_the_metric_chooses_the_model_and_no_other_is_computed_meanwhile(train, metric):
    values = {"train.metric": metric, "train.epochs": 12, "train.lr": 0.3}
    folder = train(small("mlp", "plain", values), tiny(200))
    result, rows = folder.read_result(), folder.rows("metrics")
    best = max(rows, key=lambda row: row[f"valid/{metric}"])
    assert result["chosen"]["step"] == best["step"]
    assert Result.read(folder).valid_score == pytest.approx(best[f"valid/{metric}"])
    logged = {key[6:] for key in best if key.startswith("valid/")}
    assert logged == {"accuracy", "nll", "ece", metric}


def test_a_model_that_ignores_a_rare_class_warns_and_the_named_keys_help(train):
    values = {"train.epochs": 30, "train.lr": 0.05, "train.metric": "accuracy"}
    ignoring = train(small("mlp", "plain", values), rare()).read_result()
    assert ignoring["per_class"]["recall"][0] == 0
    assert ignoring["poor"] == "guessing"
    values |= {"train.class_weight": "balanced", "train.metric": "roc_auc"}
    assert (
        train(small("mlp", "plain", values), rare()).read_result()["per_class"]["recall"][0] > 0.3
    )


@pytest.mark.parametrize("metric", ["macro_f1", "roc_auc", "average_precision"])
@pytest.mark.parametrize("dataset", [rare(), tiny(), PLANTED], ids=["two", "three", "several"])
def test_a_model_is_compared_with_the_constant_guess_on_the_same_metric(dataset, metric):
    valid = dataset.graph.valid
    guess = torch.tensor(np.isin(dataset.class_names, guessing(dataset, valid, metric)[0]))
    logits = (2.0 * guess - 1).expand(len(valid), -1)
    score = scores(task_for(dataset), logits, dataset.labels[valid], [metric])[metric]
    task = replace(task_for(dataset), metric=metric)
    barely, perfect = (beside_baselines(dataset, dataset.graph, task, x) for x in (score + 0.02, 1))
    assert barely == {"baselines": {"constant": pytest.approx(score)}, "poor": "guessing"}
    assert perfect["poor"] is None


def test_an_undefined_score_is_null_and_cannot_choose(train):
    dataset = rare()
    held_out = torch.cat([dataset.graph.valid, dataset.graph.test])
    dataset = with_labels(dataset, held_out, torch.ones_like(held_out))
    folder = train(small("mlp", "plain"), dataset)
    assert folder.read_result()["metrics"]["test"]["roc_auc"] is None
    assert any("test" in line and "–" in line for line in score_lines(Result.read(folder)))
    ((_, columns, rows),) = tables.read(folder)
    assert rows[2][columns.index("roc_auc")] is None
    task = replace(task_for(dataset), metric="roc_auc")
    with pytest.raises(InputError, match=r"train\.metric=roc_auc needs"):
        Evaluator(dataset, CPU, [], task)


NEW_SCORE = """
def mean_recall(nodes):
    true, _, hits = nodes.counts
    return float((hits / true).mean())

SCORES["mean_recall"] = Score("mean recall", mean_recall)
"""
TRAINS_AND_REPORTS = """
from runner.commands.cli import main
main("train backbone=mlp dataset.nodes=150 dataset.edges=400 dataset.communities=8 "
     "train.epochs=2 tracker=none "
     "device=cpu train.metric=mean_recall".split())
main(["report"])
"""


def test_one_edit_adds_a_metric(tmp_path):
    for package in (*PACKAGES, "conf"):
        shutil.copytree(REPOSITORY / package, tmp_path / package)
    with (tmp_path / "runner/scores.py").open("a") as file:
        file.write(NEW_SCORE)
    shown = subprocess.run(
        [sys.executable, "-c", TRAINS_AND_REPORTS],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert "Test mean recall (%)" in shown.stdout, shown.stderr
    (path,) = tmp_path.glob("outputs/runs/*")
    result = RunFolder(path).read_result()
    expected = np.mean(result["per_class"]["recall"])
    assert result["metrics"]["test"]["mean_recall"] == pytest.approx(expected, abs=1e-6)
