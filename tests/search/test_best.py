"""`smoothgraph best`, with small portfolios whose members train in this process."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from sklearn.linear_model import LogisticRegression

from runner.data import comparison
from runner.prediction import predict
from runner.search import portfolio, stacking
from runner.store import RunFolder
from runner.store.failure import Failure
from runner.store.result import Result
from runner.sweep import execute
from runner.training.run import complete
from tests.support.harness import refusal, smoothgraph, succeeds

NODES = 240
SPLIT = np.array(["train", "valid", "test"])[np.arange(NODES) * 3 // NODES]
CLASSES = np.arange(NODES) % 3
SMALL = "backbone.hidden=16 train.epochs=8 train.lr=0.05"
MEMBERS = {
    "mlp": {"settings": f"backbone=mlp dataset.normalize=rows {SMALL}"},
    "masked": {"settings": f"backbone=tuned_sage features=masked_labels {SMALL}"},
    "spread": {"settings": "backbone=label_propagation", "needs": ["one_label"]},
}
REMEMBERS = """
import torch
from backbones.mlp import MLP

class Remembers(MLP):
    def build(self):
        super().build()
        self.of_node = torch.nn.Parameter(torch.zeros(self.graph.num_nodes))
"""


@pytest.fixture(autouse=True)
def trained(stage, monkeypatch):
    """The names of the members that were trained."""
    names = []

    def run(pool, plan, progress):
        for job in filter(progress.awaits, plan.runs):
            names.append(job.axes["member"])
            try:
                complete(job.run)
            except Exception as error:
                progress.ended(job, Failure.of(error))
            else:
                progress.ended(job, None)

    monkeypatch.setattr(execute.Pool, "run", run)
    return names


def table(labels=CLASSES, name="nodes.csv"):
    """Features and edges each tell something about the class."""
    rng = np.random.default_rng(0)
    features = np.eye(3)[CLASSES] + rng.normal(size=(NODES, 3))
    with Path(name).open("w", newline="") as file:
        rows = zip(range(NODES), labels, SPLIT, *features.T, strict=True)
        csv.writer(file).writerows([["id", "label", "split", "a", "b", "c"], *rows])
    pairs = rng.integers(NODES, size=(2400, 2))
    pairs = pairs[(pairs[:, 0] % 3 == pairs[:, 1] % 3) | (rng.random(len(pairs)) < 0.2)]
    Path("edges.csv").write_text("source,target\n" + "".join(f"{a},{b}\n" for a, b in pairs))
    return "dataset=table", f"dataset.nodes={name}", "dataset.edges=edges.csv"


def command(*arguments, members=MEMBERS):
    Path("own").mkdir(exist_ok=True)
    Path("own/best.yaml").write_text(yaml.safe_dump(members, sort_keys=False))
    return "best", "--config-dir", "own", "tracker=none", "device=cpu", "threads=1", *arguments


def best(*arguments, **members):
    last = succeeds(*command(*arguments, **members)).splitlines()[-1]
    return Result.read(RunFolder(Path(last)))


@pytest.mark.parametrize("inductive", ["false", "true"])
def test_predictions_repeat_the_scores_even_without_the_members_runs(inductive):
    result = best(*table(), f"protocol.inductive={inductive}")
    assert sum(member.factor > 0 for member in result.members.values()) > 1
    shutil.copytree(result.folder.path, "copy")
    shutil.rmtree("outputs")
    succeeds("predict", "copy", "--out", "p.csv", "--probabilities")
    found, test = np.loadtxt("p.csv", delimiter=",", skiprows=1), SPLIT == "test"
    scores = result.metrics["test"]
    assert (found[:, 1] == CLASSES)[test].mean() == pytest.approx(scores["accuracy"])
    losses = -np.log(found[np.arange(NODES), 3 + CLASSES])
    assert losses[test].mean() == pytest.approx(scores["nll"], rel=1e-3)
    assert scores["accuracy"] > 0.7
    assert "members" in refusal("predict", "copy", "--out", "q.csv", "--embeddings", "e.npy")


def test_scrambled_test_labels_change_no_prediction():
    scrambled = np.where(SPLIT == "test", np.random.default_rng(1).permutation(CLASSES), CLASSES)
    right, wrong = best(*table()), best(*table(scrambled, "scrambled.csv"))
    assert wrong.metrics["test"]["accuracy"] < 0.5 < right.metrics["test"]["accuracy"]
    assert torch.equal(predict(right.folder).logits, predict(wrong.folder).logits)


def test_it_shares_runs_resumes_and_is_reported(trained, stage):
    graph = table()
    succeeds("train", *graph, "tracker=none", "regularizer=plain", "train.eval_splits=[valid]",
             *MEMBERS["mlp"]["settings"].split())  # fmt: skip
    first = smoothgraph(*command(*graph))
    assert trained == ["masked", "spread"] and " left" in first.err
    assert all(word in first.out for word in (*MEMBERS, "Weight", "the constant guess"))
    assert succeeds(*command(*graph)) == first.out and len(trained) == 2
    assert "4 jobs (4 done)" in succeeds("status")
    score = Result.read(RunFolder(Path(first.out.splitlines()[-1]))).metrics["test"]["accuracy"]
    (row,) = (line for line in succeeds("report").splitlines() if "member=best" in line)
    assert f"{100 * score:.2f}" in row


def test_members_that_do_not_suit_several_labels_are_left_out_with_a_line():
    labels = [f"{c}|{'xy'[c % 2]}" for c in CLASSES]
    members = MEMBERS | {"smoothed": {"settings": "backbone=mlp post=correct_smooth"}}
    outcome = smoothgraph(*command(*table(labels), members=members))
    assert outcome.status == 0
    assert "Left out spread: it needs one label" in outcome.err
    assert "Left out smoothed: Correct & Smooth" in outcome.err
    folder = RunFolder(Path(outcome.out.splitlines()[-1]))
    found, result = predict(folder), Result.read(folder)
    true = np.array([[name in row for name in found.class_names] for row in labels])
    exact = (found.predictions.numpy() == true).all(1)[SPLIT == "test"].mean()
    assert exact == pytest.approx(result.metrics["test"]["accuracy"]) and exact > 0


def test_an_ensemble_for_new_nodes_scores_a_graph_without_labels():
    result = best("--new-nodes", *table())
    assert list(result.members) == ["mlp"]
    table([""] * NODES, "new.csv")
    new = predict(result.folder, overrides=["dataset.nodes=new.csv"])
    assert torch.allclose(new.probabilities, predict(result.folder).probabilities, atol=1e-5)


def test_a_table_without_features_serves_new_nodes_by_its_profile():
    graph = table()
    pd.read_csv("nodes.csv").drop(columns=[*"abc"]).to_csv("nodes.csv", index=False)
    result = best("--new-nodes", *graph)
    assert result.decided["dataset.inputs"] == "profile"
    pd.read_csv("edges.csv")[:-5].to_csv("fewer.csv", index=False)
    assert len(predict(result.folder, overrides=["dataset.edges=fewer.csv"]).ids) == NODES


def test_new_nodes_leave_out_the_embedding_and_members_with_weights_for_each_node():
    graph = table()
    nodes = pd.read_csv("nodes.csv")
    nodes[[*"abc"]] = np.random.default_rng(1).normal(size=(NODES, 3))
    nodes.to_csv("nodes.csv", index=False)
    assert "structure" in succeeds("prepare", *graph).partition("Inputs: ")[2].partition(".")[0]
    Path("own").mkdir()
    Path("own/remembers.py").write_text(REMEMBERS)
    members = {
        "linkx": {"settings": "backbone=linkx"},
        "remembers": {"settings": f"backbone=mlp backbone._target_=remembers.Remembers {SMALL}"},
        "sound": {"settings": f"backbone=mlp {SMALL}"},
    }
    outcome = smoothgraph(*command("--new-nodes", *graph, members=members))
    assert "Left out linkx: it learns a vector" in outcome.err
    assert "Left out remembers: " in outcome.err
    folder = RunFolder(Path(outcome.out.splitlines()[-1]))
    assert list(Result.read(folder).members) == ["sound"]
    table([""] * NODES, "new.csv")
    assert len(predict(folder, overrides=["dataset.nodes=new.csv"]).ids) == NODES


def test_each_member_is_scored_on_the_inputs_that_it_was_trained_with(monkeypatch):
    graph, members = table(), {name: MEMBERS[name] for name in ("mlp", "masked")}
    first = best(*graph, members=members)
    shutil.rmtree("cache")
    shutil.rmtree(first.folder.path)
    monkeypatch.setattr(comparison, "compared", lambda *_: frozenset(["columns", "profile"]))
    assert best(*graph, members=members).metrics == first.metrics


def test_the_ensemble_follows_a_member_that_was_trained_again(trained):
    graph, members = table(), {name: MEMBERS[name] for name in ("mlp", "spread")}
    first = best(*graph, members=members)
    (first.folder.path / "mine.txt").write_text("kept")
    member = RunFolder.under("outputs", first.folder.read_result()["members"]["mlp"]["id"])
    shutil.rmtree(member.path)
    second = best(*graph, members=members)
    assert second.folder == first.folder and (first.folder.path / "mine.txt").exists()
    assert second.folder.member("mlp").result.read_bytes() == member.result.read_bytes()
    third = best("--again", *graph, members=members)
    assert trained == ["mlp", "spread", "mlp", "mlp", "spread"]
    assert third.members["spread"].seconds != second.members["spread"].seconds


@pytest.mark.parametrize(
    ("arguments", "members", "words"),
    [
        (["backbone=sign"], MEMBERS, "The portfolio chooses backbone"),
        (["seed=range(50000)"], MEMBERS, "50,000 ensembles of 3 members can make more than"),
        ([], {}, "best.yaml: It should list members"),
        ([], {"a": {"settings": "seed=1"}}, "All members share seed"),
        ([], {"a": {"settings": "backbone=mlp,sign"}}, "The member a of best.yaml"),
        ([], {"../a": {"settings": "backbone=mlp"}}, "cannot name a member"),
    ],
)
def test_bad_input_is_refused(arguments, members, words):
    assert words in refusal(*command(*table(), *arguments, members=members))


@pytest.mark.parametrize("large", [False, True])
def test_the_shipped_members_are_valid_and_take_no_preset(large, monkeypatch, trained):
    monkeypatch.setattr(portfolio, "LARGE_NODES", 0 if large else NODES)
    Path("own/preset/mlp").mkdir(parents=True)
    Path("own/preset/mlp/table.yaml").write_text("# @package _global_\ntrain: {lr: -1}\n")
    assert "train.lr=-1" in refusal("train", "--config-dir", "own", *table(), "backbone=mlp")
    listed = succeeds("best", "--config-dir", "own", "--dry-run", *table())
    absent = [name for name in portfolio.load(None) if f"member={name}" not in listed]
    assert absent == ["attention"] * large and not trained


def noisy_logits(labels, signal):
    return signal * torch.nn.functional.one_hot(labels) + torch.randn(len(labels), 2)


def test_without_shrinkage_the_factors_are_a_logistic_regression():
    labels = torch.arange(2000) % 2
    logits = [noisy_logits(labels, 1.0), 5 * noisy_logits(labels, 0.5)]
    margins = torch.stack([x[:, 1] - x[:, 0] for x in logits], 1)
    expected = LogisticRegression(C=1e9, fit_intercept=False).fit(margins, labels).coef_[0]
    assert stacking.factors(logits, labels, shrinkage=0) == pytest.approx(expected, rel=0.02)


def test_a_member_that_is_worse_than_guessing_gets_no_weight():
    labels = torch.arange(200) % 2
    good, bad = stacking.factors([noisy_logits(labels, 2.0), noisy_logits(labels, -1.0)], labels)
    assert good > 0 == bad
