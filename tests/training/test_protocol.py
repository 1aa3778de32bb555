"""Inductive runs, label noise and label rates."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

from propagation.errors import InputError
from runner.config.settings import Protocol
from runner.data import Fit
from runner.prediction import predict
from runner.training import protocol
from runner.training.assembly import load_dataset
from runner.training.learner import Learner
from runner.training.protocol import with_protocol_labels
from runner.training.run import run, run_on
from runner.training.split_keys import refuse_unread
from tests.support.graphs import dense, edge_index, related, tiny, typed
from tests.support.harness import smoothgraph, succeeds
from tests.support.runs import (
    TINY_DEMO,
    Crash,
    changed,
    checked,
    composed,
    identical,
    interrupted,
    small,
    weights,
)

INDUCTIVE = {"protocol.inductive": True}
NODES, FIRST_VALID, FIRST_TEST = 150, 90, 120
ENDS = FIRST_VALID, FIRST_TEST, NODES
METHODS = [
    ("cluster_gcn", "als", ()),
    ("graphsage", "als", ("features=masked_labels", "also=teacher", "post=correct_smooth")),
    ("graphsaint", "plain", ("post=temperature",)),
    ("sign", "als", ("features=labels",)),
    ("grand_plus", "plain", ()),
    ("gcn", "posterior", ()),
]


def timed_table():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=NODES)
    columns = {"x": labels + rng.normal(size=NODES), "city": rng.choice(["Rome", "Lima"], NODES)}
    nodes = pd.DataFrame({"id": range(NODES), "when": range(2000, 2000 + NODES), **columns})
    edges = pd.DataFrame(rng.integers(NODES, size=(600, 2)), columns=["source", "target"])
    return nodes.assign(label=np.array(list("abc"))[labels]), edges


@pytest.fixture
def on_table(tmp_path):
    def on_table(config, nodes, edges, **keys):
        folder = tmp_path / f"table{len([*tmp_path.glob('table*')])}"
        folder.mkdir()
        for name, table in (("nodes", nodes), ("edges", edges)):
            keys[name] = str(folder / f"{name}.csv")
            table.to_csv(keys[name], index=False)
        section = composed("dataset=table", "dataset.nodes=n", "dataset.edges=e")["dataset"]
        return config | {"dataset": section | {"time_column": "when"} | keys}

    return on_table


def scores_on_test(folder):
    return folder.read_result()["metrics"]["test"]


@pytest.mark.parametrize(("backbone", "regularizer", "groups"), METHODS)
def test_later_nodes_change_no_weight(backbone, regularizer, groups, on_table, train):
    config, (nodes, edges) = small(backbone, regularizer, groups=groups), timed_table()
    keys = {"normalize": "standardize", "reorder": True}
    usual = train(on_table(config, nodes, edges, **keys))

    other = nodes.copy()
    other.loc[FIRST_TEST:, ["x", "city"]] = [1e3, "Oslo"]
    hub = pd.DataFrame({"source": range(NODES), "target": NODES - 1})
    rewired = pd.concat([edges[edges.max(axis=1) < FIRST_TEST], hub])
    found = train(on_table(config, other, rewired, **keys))
    identical(weights(found), weights(usual))
    for part in ("train", "valid"):
        scores = found.read_result()["metrics"][part]
        assert scores == pytest.approx(usual.read_result()["metrics"][part])
    assert scores_on_test(found) != scores_on_test(usual)

    other = nodes.copy()
    other.loc[FIRST_TEST:, "label"] = nodes.label[FIRST_TEST:].to_numpy()[::-1]
    scrambled, expected = train(on_table(config, other, edges, **keys)), predict(usual)
    roles = [Fit.read(f.fit).reader["roles"] for f in (scrambled, usual)]
    assert roles[0] == roles[1]
    identical(predict(scrambled).probabilities, expected.probabilities)

    true = torch.tensor(nodes.label.map(expected.class_names.index))[FIRST_TEST:]
    loss = -expected.probabilities[FIRST_TEST:].gather(1, true[:, None]).log().mean()
    assert float(loss) == pytest.approx(scores_on_test(usual)["nll"], rel=1e-5)


def test_validation_nodes_change_no_step_unless_the_run_is_transductive(on_table, train):
    nodes, edges = timed_table()
    earlier = edges[edges.max(axis=1) < FIRST_VALID]
    for inductive in ("auto", False):
        config = small("graphsage", values={"protocol.inductive": inductive})
        first, second = (train(on_table(config, nodes, kept)) for kept in (edges, earlier))
        assert (first.rows("epochs") == second.rows("epochs")) == bool(inductive)
        assert first.rows("metrics") != second.rows("metrics")


@pytest.mark.parametrize("dataset", [related(), tiny(sparse=True), typed(featured=3)])
def test_a_subgraph_is_the_dense_submatrix(dataset, monkeypatch):
    monkeypatch.setattr(protocol, "REORDER_FROM_NODES", 10)
    graph = dataset.graph
    wanted = torch.cat([graph.train, graph.valid])
    part, nodes = protocol.seen_part(dataset, graph, wanted)
    assert sorted(nodes) == sorted(wanted)
    assert nodes[part.valid].tolist() == graph.valid.tolist()
    assert sorted(nodes[part.train]) == sorted(graph.train) and not len(part.test)
    identical(part.train_labels, dataset.labels[nodes[part.train]])
    if graph.types:
        others = dense(graph.adjacency)[nodes, 40:].any(0).nonzero()[:, 0] + 40
        nodes = torch.cat([nodes, others])
        assert part.types.offsets == (0, 24, int((nodes < 55).sum()), len(nodes))
        named = (dense(g.adjacency.with_values(g.types.relations + 1.0)) for g in (graph, part))
        identical(next(named)[nodes][:, nodes], next(named))
    for cut, whole in zip(part.by_relation(), graph.by_relation(), strict=True):
        identical(dense(cut), dense(whole)[nodes][:, nodes])
    assert part.adjacency.to_scipy().has_sorted_indices
    identical(dense(part.adjacency), dense(graph.adjacency)[nodes][:, nodes])
    identical(dense(part.features), dense(graph.features)[nodes])


def test_a_profile_counts_only_the_edges_that_a_run_may_see(on_table, train):
    nodes, edges = timed_table()
    edges["hour"] = np.arange(len(edges)) ** 0.5
    keys = {"directed": True, "profile": True, "edge_columns": "hour", "bins": False}
    found = [
        train(on_table(small("graphsage"), nodes[["id", "when", "label"]], kept, **keys))
        for kept in (edges[edges[["source", "target"]].max(axis=1) < end] for end in ENDS)
    ]
    assert found[0].rows("epochs") == found[1].rows("epochs") == found[2].rows("epochs")
    valid, test = ([f.read_result()["last"][p]["nll"] for f in found] for p in ("valid", "test"))
    assert valid[0] != valid[1] == valid[2] and test[1] != test[2]


def test_the_comparison_sees_the_labels_that_the_protocol_leaves(on_table):
    nodes, edges = timed_table()
    nodes["x"] = np.exp(9 * pd.factorize(nodes.label)[0] + nodes.x) / 1e6
    for noise, wanted in ((0, True), (2 / 3, False)):
        config = on_table(small("mlp", values={"protocol.label_noise": noise}), nodes, edges)
        assert ("bins" in load_dataset(checked(config)).fit.inputs["chosen"]) == wanted


def test_inputs_of_the_whole_graph_are_refused(on_table, train):
    nodes, edges = timed_table()
    embedded = on_table(small("mlp"), nodes, edges, structure=True)
    learned_rows = typed(featured=1)
    graph = learned_rows.graph
    learned_rows = replace(learned_rows, graph=replace(graph, train=graph.train[:3]))
    for config, dataset, cause in [
        (embedded, None, "spectral embedding"),
        (small("correct_smooth", values=INDUCTIVE), tiny(), "features=spectral"),
        (small("graphsage", values=INDUCTIVE), learned_rows, "single nodes"),
    ]:
        with pytest.raises(InputError, match=rf"{cause}.*protocol\.inductive=false"):
            train(config, dataset)


def test_a_run_under_all_protocols_resumes_bit_for_bit(train, places, monkeypatch):
    values = {"protocol.label_noise": 0.2, "protocol.label_rate": 0.5} | INDUCTIVE
    config = small("cluster_gcn", values=values | {"train.checkpoint_seconds": 0}) | places
    expected = train(config)
    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(Learner, "step", interrupted(5)[0])
        run(config)
    identical(weights(run(config)), weights(expected))
    assert run(config).rows("metrics") == expected.rows("metrics")


@pytest.mark.parametrize("placement", ["device", "host"])
def test_an_inductive_run_on_a_gpu(placement, gpu, train):
    config = small("graphsage", values=INDUCTIVE | {"train.epochs": 1, "backbone.dropout": 0})
    expected = scores_on_test(train(config, tiny()))
    found = train(changed(config, {"device": "cuda", "placement": placement}), tiny())
    assert found.read_result()["captured"] == (placement == "device")
    assert scores_on_test(found)["nll"] == pytest.approx(expected["nll"], rel=1e-3)


@pytest.mark.parametrize(("kind", "shifts"), [("uniform", {1, 2, 3}), ("pair", {1})])
def test_noise_changes_that_share_of_the_training_and_validation_labels(kind, shifts):
    clean = tiny(500, classes=4)
    graph = clean.graph

    def moved(share, seed):
        noisy = with_protocol_labels(clean, Protocol(label_noise=share, noise_kind=kind), seed)
        identical(noisy.graph.train_labels, noisy.labels[graph.train])
        return (noisy.labels - clean.labels) % 4

    found, fewer = moved(0.2, 0), moved(0.1, 0)
    counts = [int(found[part].count_nonzero()) for part in (graph.train, graph.valid, graph.test)]
    assert counts == [40, 20, 0]
    assert set(found.tolist()) == {0, *shifts}
    identical(found[fewer > 0], fewer[fewer > 0])
    assert not torch.equal(found, moved(0.2, 1))


def test_several_labels_of_a_node_move_together():
    clean = tiny()
    labels = torch.eye(4, dtype=torch.bool)[clean.labels] | torch.tensor([0, 0, 0, 1]).bool()
    graph = replace(clean.graph, train_labels=labels[clean.graph.train], num_classes=4)
    everything = Protocol(label_noise=1, noise_kind="pair", label_rate=0.5)
    noisy = with_protocol_labels(replace(clean, graph=graph, labels=labels), everything, 0)
    assert len(noisy.graph.train) == 12
    identical(noisy.graph.train_labels, labels[noisy.graph.train].roll(1, 1))


def test_a_rate_keeps_each_class_in_proportion():
    whole = tiny(500, classes=4)
    few, more, other = (
        with_protocol_labels(whole, Protocol(label_rate=rate), seed).graph
        for rate, seed in [(0.02, 0), (0.5, 0), (0.5, 1)]
    )
    assert sorted(few.train_labels) == [0, 1, 2, 3]
    assert len(more.train) == 100
    assert (more.train_labels.bincount() - whole.graph.train_labels.bincount() / 2).abs().max() <= 1
    assert {*few.train.tolist()} < {*more.train.tolist()} != {*other.train.tolist()}
    identical(more.train_labels, whole.labels[more.train])


def test_predict_reads_the_labels_that_run_on_trained_with(places):
    dataset = tiny()
    test = dataset.graph.test
    graph = Data(dataset.graph.features, edge_index(dataset.graph.adjacency), y=dataset.labels)
    graph.test_mask = test
    keys = {"label_noise": 0.4, "label_rate": 0.5, "inductive": True}
    overrides = [f"protocol.{key}={value}" for key, value in keys.items()]
    overrides += ["backbone=mlp", "post=correct_smooth", "dataset.normalize=standardize"]
    overrides += ["tracker=none", "train.epochs=2", "seed=3"]
    trained = run_on(graph, overrides + [f"{key}={path}" for key, path in places.items()])
    loss = -trained.probabilities[test, dataset.labels[test]].log().mean()
    assert float(loss) == pytest.approx(trained.scores["test"]["nll"], rel=1e-5)


def test_a_split_key_that_no_job_reads_is_refused(stage):
    tiny_demo = [f"dataset.{key}={value}" for key, value in TINY_DEMO.items()]
    command = "train", *tiny_demo, "backbone=label_propagation", "tracker=none", "sweep.workers=1"
    for unread in ("dataset.train_per_class=2,5", "dataset.split_seed=0,1", "dataset.split_seed=1"):
        outcome = smoothgraph(*command, *(["-m"] if "," in unread else []), unread)
        assert outcome.status == 1 and f"{unread.split('=')[0]} has no effect" in outcome.err
    assert not stage.runs()
    succeeds(*command, "--dry-run", "dataset.split=public,per_class", "dataset.train_per_class=2")
    succeeds(*command, "dataset.split=random", "dataset.split_seed=1")


def test_a_table_that_draws_its_split_reads_the_seed(on_table, places):
    config = on_table(small("mlp"), *timed_table()) | places
    drawn = changed(config, {"dataset.time_column": None})
    refuse_unread(["dataset.split_seed"], [checked(config), checked(drawn)], may_load=True)
    with pytest.raises(InputError, match="split_seed has no effect"):
        refuse_unread(["dataset.split_seed"], [checked(config)], may_load=True)
