"""Whole runs: what they learn, what they store, and what cannot influence them."""

import csv
from dataclasses import replace

import numpy as np
import pytest
import torch
import yaml
from torch.nn import functional as F

from propagation.errors import InputError
from propagation.forms import plain_torch
from propagation.graph import undirected
from runner.training.evaluation import Evaluator
from runner.training.feed import sampled_ahead
from runner.training.learner import Learner
from runner.training.run import run, summary
from runner.training.selection import Selection
from runner.training.task import OneLabel
from tests.support.graphs import close, tiny, typed
from tests.support.runs import (
    CPU,
    SAMPLERS,
    TRAINED,
    build_model,
    changed,
    choices,
    identical,
    learner_of,
    small,
    tensors,
    weights,
    with_labels,
)

DATASET = tiny()
LEARNING = {"train.epochs": 20, "train.lr": 0.03}


def accuracy(folder):
    return folder.read_result()["metrics"]["test"]["accuracy"]


@pytest.mark.parametrize("regularizer", ["plain", "als"])
@pytest.mark.parametrize("backbone", [*TRAINED, "correct_smooth"])
def test_every_pair_learns(train, backbone, regularizer):
    config = small(backbone, regularizer, LEARNING | {"backbone.dropout": 0.1})
    assert accuracy(train(config, tiny(120))) > 0.7


@pytest.mark.parametrize("regularizer", choices("regularizer"))
def test_every_regularizer_logs_terms_that_add_up(train, regularizer):
    rows = train(small("cluster_gcn", regularizer), DATASET).rows("metrics")
    for row in rows:
        terms = [row.get(f"loss/{name}", 0) for name in ("hard", "soft", "kl", "teacher")]
        assert row["loss/objective"] == pytest.approx(sum(terms))
    assert (rows[-1]["soft_label_entropy"] > 0) == (regularizer not in ("plain", "teacher", "flag"))


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("backbone", TRAINED)
def test_a_run_in_plain_torch_follows_the_compiled_one(train, backbone, sparse, precision):
    config = small(backbone, "als", {"backbone.dropout": 0.0, "precision": precision})
    dataset = tiny(sparse=sparse)
    with plain_torch():
        plain = train(config, dataset)
    tolerance = 1e-3 if precision == "fp32" else 0.1
    for a, b in zip(train(config, dataset).rows("metrics"), plain.rows("metrics"), strict=True):
        for key in ("loss/objective", "valid/nll"):
            assert a[key] == pytest.approx(b[key], abs=tolerance)


@pytest.mark.parametrize("backbone", [*TRAINED, "correct_smooth"])
def test_a_heterogeneous_graph_trains(either_form, train, backbone):
    config, dataset = small(backbone, "als", LEARNING), typed(featured=1)
    start, folder = build_model(config, dataset.graph, CPU).state_dict(), train(config, dataset)
    rows = folder.rows("metrics")
    assert rows[-1]["train/nll"] < rows[0]["train/nll"]
    table = "backbone.network.embedding"
    assert (table in start) == (backbone in SAMPLERS)
    assert table not in start or not torch.equal(weights(folder)[table], start[table])


@pytest.mark.parametrize("backbone", TRAINED)
def test_with_alpha_0_every_regularizer_trains_the_plain_weights(train, backbone):
    """Equal bits also show that the start, the batches and the dropout masks are paired."""
    plain = small(backbone, "plain")
    expected = weights(train(plain, DATASET))
    for name in ("ls", "als"):
        found = weights(train(small(backbone, name) | {"pacing": plain["pacing"]}, DATASET))
        identical({key: found[key] for key in expected}, expected)


def scrambled(*splits):
    nodes = torch.cat([getattr(DATASET.graph, split) for split in splits])
    return with_labels(DATASET, nodes, (DATASET.labels[nodes] + 1) % 3)


@pytest.mark.parametrize(
    ("backbone", "regularizer", "groups"),
    [
        *((backbone, "als", ()) for backbone in [*TRAINED, "correct_smooth"]),
        ("graphsaint", "posterior", ("features=labels", "post=temperature")),
        *((backbone, "teacher", ("features=masked_labels",)) for backbone in TRAINED[:5]),
    ],
)
def test_scrambling_test_labels_changes_only_the_test_scores(train, backbone, regularizer, groups):
    config = small(backbone, regularizer, groups=groups)
    true, false = train(config, DATASET), train(config, scrambled("test"))
    identical(weights(false), weights(true))
    a, b = true.read_result()["metrics"], false.read_result()["metrics"]
    assert (a["train"], a["valid"]) == (b["train"], b["valid"])
    assert a["test"] != b["test"]


@pytest.mark.parametrize("refresh", [0, 1])
@pytest.mark.parametrize("backbone", TRAINED[:5])
def test_held_out_labels_reach_neither_the_teacher_nor_the_input(train, backbone, refresh):
    # With one evaluation, validation has no choice of model.
    values = {"train.eval_every": 99, "regularizer.confidence": 0, "regularizer.refresh": refresh}
    config = small(backbone, "teacher", values, ["features=masked_labels"])
    true, false = train(config, DATASET), train(config, scrambled("valid", "test"))
    assert true.rows("metrics")[-1]["loss/teacher"] > 0
    identical(weights(false), weights(true))


@pytest.mark.parametrize("post", ["correct_smooth", "correct_smooth_fixed"])
def test_held_out_labels_cannot_change_correct_and_smooth(train, post, monkeypatch):
    outputs, final = [], Evaluator.final
    monkeypatch.setattr(Evaluator, "final", lambda self, x: outputs.append(x) or final(self, x))
    # With one evaluation, validation has no choice of model.
    config = small("mlp", "als", {"train.eval_every": 99}, [f"post={post}"])
    result = train(config, DATASET).read_result()
    train(config, scrambled("valid", "test"))
    identical(outputs[2:], outputs[:2])
    assert result["metrics"]["test"]["accuracy"] > result["before_post"]["test"]["accuracy"]


def test_temperature_lowers_the_validation_loss_at_equal_accuracy(train):
    result = train(small("sign", "ls", groups=["post=temperature"]), DATASET).read_result()
    after, before = result["metrics"], result["before_post"]
    assert all(after[split]["accuracy"] == before[split]["accuracy"] for split in after)
    assert after["valid"]["nll"] < before["valid"]["nll"]


def test_label_propagation_scores_without_a_step(train):
    folder = train(small("label_propagation", "plain"), DATASET)
    assert [row["step"] for row in folder.rows("metrics")] == [0]
    assert accuracy(folder) > 0.7


@pytest.mark.parametrize("backbone", TRAINED)
@pytest.mark.parametrize("edges", [([], []), ([0, 1, 2, 2], [1, 2, 2, 3])], ids=["none", "few"])
def test_empty_batches_isolated_nodes_and_an_absent_class_train(
    either_form, train, backbone, edges
):
    few = torch.tensor([0, 1])
    adjacency = undirected(*np.array(edges, int), 60)
    graph = replace(DATASET.graph, adjacency=adjacency, train=few, train_labels=DATASET.labels[few])
    graph = replace(graph, valid=torch.arange(3, 9), test=torch.arange(9, 60))
    config = small(backbone, "als", {"train.epochs": 6, "train.eval_every": 6})
    folder = train(config, replace(DATASET, graph=graph))
    start = build_model(config, graph, CPU).state_dict()
    assert all(value.isfinite().all() for value in weights(folder).values())
    assert any(not torch.equal(value, start[key]) for key, value in weights(folder).items())
    assert folder.read_result()["label_bias"]["mean"][2] == 0


@pytest.mark.parametrize("native", [False, True])
def test_emulated_bf16_is_pointed_out(train, caplog, monkeypatch, native):
    monkeypatch.setattr("runner.training.job.cpu_has_bf16", lambda: native)
    train(small("mlp", "plain", {"precision": "bf16", "train.epochs": 1}), DATASET)
    assert ("no bfloat16 products" in caplog.text) != native


@pytest.mark.parametrize(
    ("first", "cause"), [(57, "No batch held a training node"), (59, "have 1 of the 3 classes")]
)
def test_a_run_that_cannot_learn_is_refused(train, first, cause):
    nodes = torch.arange(first, 60)
    lone = replace(DATASET.graph, train=nodes, train_labels=DATASET.labels[nodes])
    config = small("graphsaint", "als", {"backbone.batch_size": 1, "train.epochs": 1})
    with pytest.raises(InputError, match=cause):
        train(config, replace(DATASET, graph=lone))


def test_training_nodes_that_see_their_own_labels_get_no_score(train):
    folder = train(small("mlp", groups=["features=masked_labels"]), DATASET)
    assert set(folder.read_result()["metrics"]["train"].values()) == {None}
    assert "train/accuracy" not in folder.rows("metrics")[0]


@pytest.mark.parametrize("backbone", TRAINED)
def test_batches_are_addressed_and_can_be_made_ahead(backbone):
    config = small(backbone, "als", {"backbone.batch_size": 2})
    model, twin = (build_model(config, DATASET.graph, CPU) for _ in range(2))
    ahead = list(sampled_ahead(lambda step: model.batch(*divmod(step, 2)), range(6), CPU))
    for step in (5, 0, 3, 2, 1, 4):
        identical(tensors(twin.batch(*divmod(step, 2))), tensors(ahead[step]))
    other = build_model(config | {"seed": 1}, DATASET.graph, CPU)
    assert other.batch(0, 0).nodes.tolist() != ahead[0].nodes.tolist()


def test_a_run_stores_the_model_chosen_on_validation(train):
    config = small("graphsage", "als", {"train.epochs": 8, "train.lr": 0.05})
    noisy = with_labels(DATASET, DATASET.graph.valid[:6], torch.zeros(6, dtype=torch.int64))
    folder = train(config, noisy)
    result, rows = folder.read_result(), folder.rows("metrics")
    best = max(rows, key=lambda row: row["valid/accuracy"])
    assert result["chosen"]["step"] == best["step"] < rows[-1]["step"]
    assert [row["alpha"] for row in rows] == pytest.approx([0.01 * t for t in range(8)])
    for stage, row in [("metrics", best), ("last", rows[-1])]:
        for split, scores in result[stage].items():
            for name in ("accuracy", "nll", "ece"):
                assert scores[name] == pytest.approx(row[f"{split}/{name}"])
    model = build_model(config, noisy.graph, CPU)
    model.load_state_dict(weights(folder))
    test = noisy.graph.test
    close(F.cross_entropy(model.logits()[test], noisy.labels[test]).item(), best["test/nll"])
    with (folder.path / "softmax_w.csv").open() as file:
        table = [[float(cell) for cell in row[1:]] for row in list(csv.reader(file))[1:]]
    close(torch.tensor(table), model.regularizer.relevance.softmax(1))
    assert yaml.safe_load(folder.config.read_text()) == result["config"]
    assert result["peak_memory_mb"] > 50
    assert not folder.checkpoint.exists()


def test_p_c_is_each_classs_share_of_a_batch(train):
    config = small("cluster_gcn")
    model, row = build_model(config, DATASET.graph, CPU), train(config, DATASET).rows("epochs")[1]
    labels = [DATASET.labels[model.batch(1, index).nodes] for index in range(3)]
    shares = torch.stack([batch.bincount(minlength=3) / len(batch) for batch in labels])
    close(torch.tensor(row["p_c"]), shares)
    close(torch.tensor(row["p_c_mean"]), shares.mean(0))
    close(torch.tensor(row["p_c_std"]), shares.std(0, correction=0))


def test_ece_has_15_bins_of_equal_width():
    dataset = tiny(1000)
    logits, test = 3 * torch.randn(1000, 3), dataset.graph.test
    confidence, predicted = logits[test].softmax(1).max(1)
    gaps = (predicted == dataset.labels[test]).float() - confidence
    bins = [(b / 15 < confidence) & (confidence <= (b + 1) / 15) for b in range(15)]
    evaluator = Evaluator(dataset, CPU, [], OneLabel(classes=3, metric="accuracy"))
    expected = sum(gaps[inside].sum().abs() for inside in bins) / len(test)
    close(evaluator.final(logits)["metrics"]["test"]["ece"], expected.item())
    assert evaluator.final(logits)["reliability"]["count"] == [inside.sum() for inside in bins]


@pytest.mark.parametrize(
    ("values", "steps"),
    [
        ({"train.eval_every": 2, "train.eval_from": 3}, [12, 18, 21]),
        ({"train.eval_steps": 8}, [1, 9, 17, 21]),
        ({"train.lr": 1e-9, "train.patience": 2}, [3, 6, 9]),
    ],
)
def test_evaluation_follows_its_cadence_until_patience_ends(train, values, steps):
    folder = train(small("graphsage", "plain", {"train.epochs": 7} | values), DATASET)
    assert [row["step"] for row in folder.rows("metrics")] == steps


@pytest.mark.parametrize(
    ("rule", "kept", "waited"),
    [
        ("accuracy", [0, 0, 0, 0, 4, 4], [0, 1, 2, 3, 0, 1]),
        ("accuracy_latest", [0, 0, 2, 3, 4, 4], [0, 1, 0, 0, 0, 1]),
        ("accuracy_and_loss", [0, 0, 0, 3, 3, 3], [0, 1, 1, 0, 0, 1]),
        ("loss", [0, 1, 1, 1, 1, 1], [0, 0, 0, 0, 0, 1]),
    ],
)
def test_the_selection_rules(rule, kept, waited):
    scores = [(0.5, 1.0), (0.4, 0.8), (0.5, 1.1), (0.5, 0.9), (0.6, 2.0), (0.1, 3.0)]
    selection, model = Selection(rule, None), torch.nn.Linear(1, 1)
    for step, (score, loss) in enumerate(scores):
        model.bias.data.fill_(step)
        selection.update(model, step, score, loss)
        assert (selection.weights["bias"], selection.waited) == (kept[step], waited[step])


def test_a_step_is_adam_with_clipping_and_no_decay_on_w():
    values = {"backbone.dropout": 0.0, "train.clip": 0.05, "train.weight_decay": 0.1}
    config = small("mlp", "als", values)
    learner, twin = learner_of(config, DATASET.graph), build_model(config, DATASET.graph, CPU)
    groups = [{"params": twin.backbone.parameters(), "weight_decay": 0.1}]
    adam = torch.optim.Adam([*groups, {"params": twin.regularizer.parameters()}], 0.005)
    for step, batch in enumerate(learner.batches(range(4))):
        learner.step(batch, step, 0.3)
        log_probs = twin.backbone(batch, step).logits.log_softmax(-1)
        adam.zero_grad()
        twin.regularizer(log_probs, batch.nodes, 0.3).mean().backward()
        assert torch.nn.utils.clip_grad_norm_(twin.parameters(), 0.05) > 0.05
        adam.step()
    close(learner.model.state_dict(), twin.state_dict())


def test_a_finished_run_is_skipped(places, monkeypatch):
    config = small("mlp") | places
    folder = run(config)
    monkeypatch.delattr(Learner, "step")
    assert run(changed(config, {"threads": 1, "train.checkpoint_seconds": 1})) == folder
    assert f"{accuracy(folder):.2%}" in summary(folder)
