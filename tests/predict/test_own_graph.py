"""`predict` on the data that a run was trained on, however that data is named or saved."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
import yaml

from runner.config.user_configs import SHIPPED
from runner.prediction import predict
from runner.training import features
from tests.support.harness import refusal, succeeds

COUNT = 90
FILES = ("dataset.nodes=nodes.csv", "dataset.edges=edges.csv")
# For each key of `dataset`, settings that use it.
KEYS = {
    "split": "split=split.npz",
    "split_seed": "split=random split_seed=3",
    "edge_weights": "edge_weights=false",
    "train_per_class": "split=per_class train_per_class=5 valid_per_class=5",
    "normalize": "normalize=standardize",
    "reorder": "reorder=true",
    "id_column": "id_column=ID",
    "label_column": "label_column=city",
    "label_separator": "label_separator='|'",
    "unlabelled": "unlabelled=[c]",
    "similar_labels": "similar_labels=true",
    "split_column": "split_column=where",
    "time_column": "time_column=day",
    "features": "features=x.npy",
    "ignore_columns": "ignore_columns=[y]",
    "categorical_columns": "categorical_columns=[city]",
    "text_columns": "text_columns=[note] max_words=3",
    "date_columns": "date_columns=[day] date_format='%Y-%m-%d'",
    "vector_columns": "vector_columns=[pair]",
    "missing": "missing=error",
    "number_columns": "number_columns=[x] structure=true many_classes=true weight_column=[]",
    "other_nodes_column": "other_nodes_column=to structure=false",
    "source_column": "source_column=to target_column=from",
    "bins": "bins=true columns=true directed=true profile=true edge_columns=[] kind_column=[]",
    "first_edge_row": "first_edge_row=2",
    "decimal": "decimal=point",
    "encoding": "encoding=latin-1",
}


@pytest.fixture
def nodes(stage):
    """Labels and edges are random, so only a leak can label the test nodes well."""
    rng = np.random.default_rng(0)
    ids = [f"n{index}" for index in range(COUNT)]
    table = pd.DataFrame({"id": ids, "label": rng.choice([*"abc"], COUNT)})
    table["x"], table["y"] = rng.normal(size=(2, COUNT)).round(3)
    table["city"] = rng.choice(["Oslo", "Rome"], COUNT)
    table["where"] = rng.choice(["train", "valid", "test"], COUNT)
    table["day"] = [f"2020-01-{day:02}" for day in rng.integers(1, 29, COUNT)]
    table["note"] = [" ".join(rng.choice(["red", "fox", "old", "oak"], 3)) for _ in ids]
    table["pair"] = [str(row) for row in rng.normal(size=(COUNT, 2)).round(2).tolist()]
    table.to_csv("nodes.csv", index=False)
    edges = pd.DataFrame(rng.choice(ids, (300, 2)), columns=["from", "to"])
    edges.to_csv("edges.csv", index=False)
    np.save("x.npy", rng.normal(size=(COUNT, 2)))
    np.savez("split.npz", train=np.arange(40), valid=np.arange(40, 60), test=np.arange(60, 90))
    return table


def trained(stage, *overrides, backbone="label_propagation"):
    quiet = ("device=cpu", "tracker=none", f"backbone={backbone}")
    succeeds("train", "dataset=table", *FILES, *quiet, *overrides)
    return max(stage.runs(), key=lambda run: run.result.stat().st_mtime_ns)


def by_id(found):
    return found.probabilities[np.argsort(found.ids)]


def test_the_cases_cover_every_key():
    files = (SHIPPED / "dataset" / name for name in ("table.yaml", "common/keys.yaml"))
    keys = {key for file in files for key in yaml.safe_load(file.read_text())}
    used = {word.partition("=")[0] for words in KEYS.values() for word in words.split()}
    assert keys - used == {"defaults", "name", "_target_", "nodes", "edges"}


@pytest.mark.parametrize("key", KEYS)
def test_a_run_with_any_key_knows_its_own_files(stage, nodes, caplog, key):
    keys = [f"dataset.{word}" for word in KEYS[key].split()]
    run = trained(stage, *keys, "features=labels", "train.epochs=1", backbone="mlp")
    shutil.copy("nodes.csv", "copy.csv")
    own = predict(run)
    for name in ("nodes.csv", "copy.csv"):
        assert torch.equal(by_id(predict(run, None, [f"dataset.nodes={name}"])), by_id(own))
    assert "Not the training graph" not in caplog.text


@pytest.mark.parametrize(
    ("method", "lines"),
    [
        ("cluster_gcn backbone.residual=true", 0),
        ("gcn", 1),
        ("graphsaint backbone.normalize=true", 1),
        ("full_batch layer=gatv2", 2),
        ("full_batch network=pyg network.cls=GraphSAGE", 2),
    ],
)
def test_a_method_does_without_the_repeats_and_relations_that_it_cannot_use(
    stage, nodes, caplog, method, lines
):
    backbone, *keys = method.split()
    run = trained(stage, "dataset.directed=true", "train.epochs=1", *keys, backbone=backbone)
    assert "weighs as much as it is repeated" in caplog.text
    assert caplog.text.count("This method ") == lines
    pd.read_csv("edges.csv")[::-1].to_csv("other.csv", index=False)
    found = predict(run, None, ["dataset.edges=other.csv"])
    torch.testing.assert_close(found.probabilities, predict(run).probabilities)


@pytest.mark.parametrize("saved", ["sorted", "zipped", "parquet", "encoding"])
def test_the_same_graph_saved_anew_keeps_its_held_out_labels_hidden(stage, nodes, saved):
    run = trained(stage, "dataset.ignore_columns=[where]")
    nodes.sort_values("x").to_csv("sorted.csv", index=False)
    nodes.to_parquet("nodes.parquet")
    Path("nodes.csv.gz").write_bytes(gzip.compress(Path("nodes.csv").read_bytes()))
    override = {
        "sorted": "dataset.nodes=sorted.csv",
        "zipped": "dataset.nodes=nodes.csv.gz",
        "parquet": "dataset.nodes=nodes.parquet",
        "encoding": "dataset.encoding=latin-1",
    }[saved]
    torch.testing.assert_close(by_id(predict(run, None, [override])), by_id(predict(run)))


@pytest.mark.parametrize("keys", [[], ["dataset.time_column=day"]])
def test_a_run_keeps_its_decisions_when_the_reader_changes(stage, nodes, monkeypatch, keys):
    nodes = nodes.drop(columns="where").assign(copy=nodes.label, fold=np.resize([*"ABCD"], COUNT))
    nodes.rename(columns={"city": "x"}).to_csv("nodes.csv", index=False)
    with monkeypatch.context() as earlier:
        earlier.setattr("runner.data.table.probes.Copies.is_copy", lambda *_: False)
        earlier.setattr("runner.data.table.parts._codes", lambda _: {})
        run = trained(stage, *keys, "features=labels", "train.epochs=5", backbone="mlp")
        before = predict(run).probabilities
    assert '"copy", "role": "categorical"' in run.fit.read_text()
    shutil.rmtree("cache")
    assert torch.equal(predict(run).probabilities, before)


def test_a_run_on_a_list_of_files_predicts_the_unlabelled_one(stage, nodes, monkeypatch):
    nodes = nodes[["id", "label", "x"]]
    nodes[:70].to_csv("train.csv", index=False)
    nodes[70:].drop(columns="label").to_csv("test.csv", index=False)
    run = trained(stage, "dataset.nodes=[train.csv,test.csv]", "dataset.structure=false")
    assert "own files" in refusal("predict", run.path, "--out", "test.csv")
    nodes[70:].to_csv("test_solved.csv", index=False)
    solved = predict(run, None, ["dataset.nodes=[test_solved.csv,train.csv]"])
    nodes.assign(split=np.repeat(["train", "test"], [70, 20])).to_csv("all.csv", index=False)
    torch.testing.assert_close(by_id(solved), by_id(predict(run, None, ["dataset.nodes=all.csv"])))
    monkeypatch.chdir(run.path)
    assert predict(run).ids == nodes.id.tolist()


def test_predictions_for_several_graphs_have_both_ids(stage, nodes):
    nodes = nodes[["label", "x"]].assign(city=np.repeat(["007", "=b", "c"], 30))
    nodes["id"] = [f"{number % 30:02}" for number in range(COUNT)]
    nodes.to_csv("nodes.csv", index=False)
    edges = nodes[["city"]].assign(src=nodes.id, dst=np.roll(nodes.id, 1))
    edges.to_csv("edges.csv", index=False)
    run = trained(stage, "dataset.structure=false", "train.epochs=2", backbone="graphsage")
    succeeds("predict", run.path, "--out", "all.parquet")
    found = pd.read_parquet("all.parquet")
    assert found[["graph", "id"]].to_numpy().tolist() == nodes[["city", "id"]].to_numpy().tolist()
    for name, table in (("nodes.csv", nodes), ("edges.csv", edges)):
        table[30:60].to_csv(name, index=False)
    succeeds("predict", run.path, "--out", "one.csv", *FILES)
    one = pd.read_csv("one.csv", dtype={"id": str})
    assert (set(one.graph), one.id.tolist()) == ({"'=b"}, nodes.id[30:60].tolist())
    np.testing.assert_allclose(one.confidence, found.confidence[30:60], atol=1e-5)


def test_a_split_column_can_offer_the_held_out_labels(stage, nodes, caplog):
    run = trained(stage, "dataset.split_column=where")
    nodes.assign(where="train").to_csv("all.csv", index=False)
    predict(run, None, ["dataset.nodes=all.csv"])
    assert f"{COUNT} nodes have a known label" in caplog.text


def test_a_run_without_a_record_of_its_split_reads_its_files_only_as_it_did(stage, nodes):
    run = trained(stage)
    run.held_out.unlink()
    line = refusal("predict", run.path, "--out", "p.csv", "dataset.encoding=latin-1")
    assert "without dataset.encoding" in line


SPECTRAL = [
    "features=spectral features.width=8",
    "dataset.nodes=bare.csv dataset.structure=true",
    "dataset.features=wide.npz dataset.structure=true",
]


@pytest.fixture(params=SPECTRAL)
def spectral(request, stage, nodes, monkeypatch):
    """Two runs on spectral features, and a function after which those come out rotated."""
    nodes[["id", "label"]].to_csv("bare.csv", index=False)
    nodes[["id", "label", "x", "y"]].to_csv("nodes.csv", index=False)
    scipy.sparse.save_npz("wide.npz", scipy.sparse.eye_array(COUNT, format="csr"))
    settings = (*request.param.split(), "train.epochs=20", "train.lr=0.05", "train.select=loss")
    runs = [trained(stage, *settings, f"seed={seed}", backbone="mlp") for seed in (0, 1)]
    original = features.spectral_embedding

    def rotated(adjacency, width):
        return -3 * original(adjacency, width).roll(1, 1)

    def elsewhere():
        shutil.rmtree("cache")
        monkeypatch.setattr("runner.data.inputs.spectral_embedding", rotated)
        monkeypatch.setattr(features, "spectral_embedding", rotated)

    return runs, elsewhere


def test_a_run_keeps_its_spectral_features(stage, spectral):
    runs, elsewhere = spectral
    before = predict(runs[0]).probabilities
    first, second = ([*run.path.glob("s*.pt")] for run in runs)
    assert first[0].samefile(second[0])
    elsewhere()
    shutil.rmtree(stage.root / "features")
    shutil.move(runs[0].path, "moved")
    assert torch.equal(predict("moved").probabilities, before)


def test_a_run_that_kept_none_is_refused_if_they_come_out_differently(spectral):
    (run, _), elsewhere = spectral
    before = predict(run).probabilities
    next(run.path.glob("s*.pt")).unlink()
    assert torch.equal(predict(run).probabilities, before)
    elsewhere()
    assert "its spectral features" in refusal("predict", run.path, "--out", "p.csv")
