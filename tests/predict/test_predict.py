import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import f1_score

from tests.support.harness import refusal, smoothgraph, succeeds

CLASSES = ["=SUM(A1)", "naïve, quoted", "NA"]
IDS = ["007", "7", "@home", *(f"n{index}" for index in range(57))]
PARTS = ["train", "train", "valid", "test"]


@pytest.fixture
def trained(stage):
    """`trained(*overrides)` gives a run on a table whose last six nodes have no label."""
    rng = np.random.default_rng(0)
    nodes = [
        [id_, CLASSES[i % 3], PARTS[i % 4], *(rng.normal(size=3) + 2 * np.eye(3)[i % 3]).round(4)]
        for i, id_ in enumerate(IDS)
    ]
    for row in nodes[-6:]:
        row[1:3] = "", ""
    write("nodes.csv", [["id", "label", "part", "x", "y", "z"], *nodes])
    write("edges.csv", [["from", "to"], *zip(IDS, IDS[3:], strict=False)])
    files = ("dataset.nodes=nodes.csv", "dataset.edges=edges.csv", "dataset.unlabelled=[]")
    table = ("dataset=table", *files, "dataset.reorder=true", "device=cpu", "tracker=none")

    def trained(*overrides):
        succeeds("train", *table, "backbone=mlp", "train.epochs=10", *overrides)
        (run,) = stage.runs()
        return run

    return trained


def write(name, rows):
    with open(name, "w", newline="", encoding="utf-8") as file:  # noqa: PTH123
        csv.writer(file).writerows(rows)


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    "method",
    [
        "backbone=graphsage",
        "post=correct_smooth",
        "post=temperature",
        "also=teacher train.average=0.9 features=masked_labels",
    ],
)
def test_predictions_are_those_that_the_run_was_scored_on(stage, trained, method):
    run = trained(*method.split())
    succeeds("predict", run.path, "--out", "new/out.csv")

    rows = read(stage.path / "new" / "out.csv")
    assert list(rows[0]) == ["id", "prediction", "confidence"]
    assert [row["id"] for row in rows] == ["007", "7", "'@home", *IDS[3:]]
    assert {row["prediction"] for row in rows} == {"'=SUM(A1)", *CLASSES[1:]}
    pairs = zip(read(stage.path / "nodes.csv"), rows, strict=True)
    tested = [(node["label"], row) for node, row in pairs if node["part"] == "test"]
    result = run.read_result()
    hits = [label == row["prediction"].lstrip("'") for label, row in tested]
    assert np.mean(hits) == pytest.approx(result["metrics"]["test"]["accuracy"])
    bins = result["reliability"]
    mean = np.average(bins["confidence"], weights=bins["count"])
    assert np.mean([float(row["confidence"]) for _, row in tested]) == pytest.approx(mean, abs=1e-5)


def test_a_run_and_its_data_can_move(stage, trained, monkeypatch):
    run = trained()
    succeeds("predict", run.path, "--out", "before.csv")
    shutil.move(run.path, "run")
    shutil.move("nodes.csv", "moved (é).csv")
    shutil.rmtree("cache")
    monkeypatch.delenv("SMOOTHGRAPH_CACHE_ROOT")

    assert "dataset.nodes" in refusal("predict", "run", "--out", "after.csv")
    succeeds("predict", "run", "--out", "after.csv", "dataset.nodes=moved (é).csv")
    assert read(stage.path / "after.csv") == read(stage.path / "before.csv")
    assert not (stage.path / "cache").exists()


def test_bad_input_loses_nothing(stage, trained):
    run, nodes, out = trained(), stage.path / "nodes.csv", stage.path / "out.csv"
    original = nodes.read_bytes()
    out.write_text("earlier")

    assert "no finished run" in refusal("predict", stage.root, "--out", out)
    assert "not a file" in refusal("predict", run.path, "--out", stage.path)
    assert "own files" in refusal("predict", run.path, "--out", "nodes.csv")
    assert "seed cannot change" in refusal("predict", run.path, "--out", out, "seed=1")
    assert nodes.read_bytes() == original
    nodes.write_bytes(original.replace(b"train", b"test", 1))
    assert "has changed" in refusal("predict", run.path, "--out", out)
    nodes.write_bytes(original)
    run.weights.write_bytes(b"")
    assert "weights.pt cannot be read" in refusal("predict", run.path, "--out", out)
    assert out.read_text() == "earlier"


def test_no_file_of_a_run_or_a_sweep_is_overwritten_or_forestalled(stage, trained):
    run = trained()
    unfinished = shutil.copytree(run.path, run.path.with_name("unfinished"))
    (unfinished / "result.json").unlink()
    moved = shutil.copytree(run.path, stage.path / "moved")
    Path("link").symlink_to(run.path)
    Path("shortcut.csv").symlink_to("nodes.csv")
    names = ("metrics.jsonl", "accuracy.csv", "weights.pt", "checkpoint.pt")
    places = [folder / name for folder in (run.path, moved, Path("link")) for name in names]
    places += [unfinished / "result.json", unfinished / "softmax_w.csv", Path("shortcut.csv")]
    places += [stage.root / name for name in ("sweeps/a.json", "runs/0123", "tuning", "reused/x")]
    for place in places:
        assert "Choose another" in refusal("predict", run.path, "--out", place)
    forestalled = ("--out", "o.csv", "--embeddings", stage.root / "runs" / "0123" / "e.npy")
    assert "Choose another" in refusal("predict", run.path, *forestalled)

    beside = ("--out", run.path / "predictions.csv", "--embeddings", run.path / "hidden.npy")
    succeeds("predict", run.path, *beside)
    succeeds("predict", run.path, *beside)
    succeeds("predict", run.path, "--out", stage.root / "predictions.csv")


NEW = ("dataset.nodes=new.csv", "dataset.edges=new_edges.csv")


def predicted(run, *arguments):
    succeeds("predict", run.path, "--out", "out.csv", *arguments)
    return read(Path("out.csv"))


def grow(*, without=("label", "part")):
    """Two new nodes, joined only to each other, come first. The columns are in reverse."""
    nodes = read(Path("nodes.csv"))
    extra = [nodes[0] | {"id": name, "label": "", "part": "", "x": "30"} for name in ("p", "q")]
    columns = [name for name in reversed(nodes[0]) if name not in without]
    write("new.csv", [columns, *([node[name] for name in columns] for node in extra + nodes)])
    write("new_edges.csv", [["from", "to"], ["p", "q"], *zip(IDS, IDS[3:], strict=False)])


def assert_same(found, expected):
    assert [(row["id"], row["prediction"]) for row in found] == [
        (row["id"], row["prediction"]) for row in expected
    ]
    confidence = [[float(row["confidence"]) for row in rows] for rows in (found, expected)]
    np.testing.assert_allclose(*confidence, atol=1e-5)


def test_a_grown_graph_gets_the_stored_scaling_and_temperature(stage, trained):
    run = trained("backbone=graphsage", "post=temperature", "dataset.normalize=standardize")
    before = predicted(run)
    assert abs(run.read_result()["post_chose"]["temperature"] - 1) > 0.05
    grow()
    shutil.move("nodes.csv", "gone.csv")
    after = predicted(run, *NEW)
    assert [row["id"] for row in after[:2]] == ["p", "q"]
    assert_same(after[2:], before)


@pytest.mark.parametrize(
    "method",
    [
        "post=correct_smooth",
        "features=labels",
        "features=masked_labels",
        "backbone=label_propagation",
    ],
)
def test_a_method_that_reads_labels_takes_them_from_the_new_table(stage, trained, caplog, method):
    run = trained(method)
    before = predicted(run)
    grow(without=())
    assert_same(predicted(run, *NEW)[2:], before)
    assert "28 nodes have a known label" in caplog.text
    grow(without=["part"])
    predicted(run, *NEW)
    assert "54 nodes have a known label" in caplog.text
    grow()
    assert "from known labels" in refusal("predict", run.path, "--out", "out.csv", *NEW)


@pytest.mark.parametrize(
    "cause", [["features=spectral", "features.width=4"], ["dataset.ignore_columns=[x,y,z]"]]
)
def test_a_model_tied_to_its_nodes_scores_only_them(stage, trained, cause):
    run = trained(*cause)
    assert len(predicted(run, "dataset.nodes=nodes.csv")) == len(IDS)
    grow()
    line = refusal("predict", run.path, "--out", "out.csv", *NEW)
    assert "only the graph that it was trained on" in line
    assert "spectral" in line


def test_the_new_files_may_be_laid_out_differently(stage, trained):
    run = trained()
    grow()
    expected = predicted(run, *NEW)
    Path("new.csv").write_text(Path("new.csv").read_text().replace(",id", ",key", 1), "utf-16")
    Path("new_edges.csv").write_text(Path("new_edges.csv").read_text(), "utf-16")
    assert predicted(run, *NEW, "dataset.id_column=key", "dataset.encoding=utf-16") == expected
    grow(without=["y"])
    assert "no column 'y'" in refusal("predict", run.path, "--out", "out.csv", *NEW)
    assert "cannot change" in refusal("predict", run.path, "--out", "o", "dataset.normalize=rows")


def test_a_splits_file_applies_to_another_table_only_if_it_is_named(stage, trained, caplog):
    np.savez("split.npz", train=np.arange(30), valid=np.arange(30, 40), test=np.arange(40, 50))
    run = trained("dataset.split=split.npz")
    grow(without=())
    predicted(run, *NEW, "dataset.split=split.npz")
    assert "28 nodes have a known label" in caplog.text
    Path("split.npz").unlink()
    grow(without=["part"])
    predicted(run, *NEW)
    assert "54 nodes have a known label" in caplog.text


@pytest.mark.parametrize(
    ("key", "column"),
    [("split=random", "part"), ("time_column=x", "part"), ("split_column=part", "split")],
)
def test_the_new_tables_split_hides_labels_whatever_split_the_run_had(trained, key, column):
    run = trained("features=labels", f"dataset.{key}")
    grow(without=())
    nodes = pd.read_csv("new.csv", dtype=str, keep_default_na=False)
    nodes.rename(columns={"part": column}).to_csv("new.csv", index=False)
    found = predicted(run, *NEW)
    nodes.assign(label=nodes.label.where(nodes.part == "train")).to_csv("new.csv", index=False)
    assert found == predicted(run, *NEW)


def test_probabilities_and_embeddings_follow_the_rows(stage, trained):
    run = trained()
    rows = predicted(run, "--probabilities", "--embeddings", "new/hidden.npy")
    columns = [f"p_{name}" for name in run.read_result()["class_names"]]
    assert list(rows[0]) == ["id", "prediction", "confidence", *columns]
    weights = torch.load(run.weights)
    last = [weights[f"backbone.network.linears.1.{name}"] for name in ("weight", "bias")]
    expected = (torch.from_numpy(np.load("new/hidden.npy")) @ last[0] + last[1]).softmax(1)
    np.testing.assert_allclose([[float(r[c]) for c in columns] for r in rows], expected, atol=1e-5)
    assert "an .npy file" in refusal("predict", run.path, "--out", "o.csv", "--embeddings", "h.csv")


def test_a_model_without_a_hidden_layer_writes_neither_file(stage, trained):
    run = trained("backbone=sgc")
    line = refusal("predict", run.path, "--out", "out.csv", "--embeddings", "hidden.npy")
    assert "no hidden layer" in line
    assert not {"out.csv", "hidden.npy"} & {path.name for path in stage.path.iterdir()}


def test_several_labels_are_joined_and_cut_at_the_stored_threshold(stage, trained):
    nodes = read(Path("nodes.csv"))
    for node in nodes[:-6]:
        node["label"] = ";".join(name for name in "xyz" if float(node[name]) > 0) or "x"
    write("nodes.csv", [list(nodes[0]), *(node.values() for node in nodes)])
    run = trained("dataset.label_separator=';'")
    result, rows = run.read_result(), predicted(run, "--probabilities")
    for row in rows:
        kept = {c: p for c in "xyz" if (p := float(row[f"p_{c}"])) >= result["threshold"]}
        assert row["prediction"] == ";".join(kept)
        assert float(row["confidence"]) == pytest.approx(np.mean([*kept.values()]), abs=1e-5)
    pairs = [(n["label"], r["prediction"]) for n, r in zip(nodes, rows, strict=True)]
    tested = np.array([[[c in cell for c in "xyz"] for cell in pair] for pair in pairs])[3:54:4]
    score = f1_score(tested[:, 0], tested[:, 1], average="micro")
    assert score == pytest.approx(result["metrics"]["test"]["micro_f1"])
    grow()
    assert_same(predicted(run, *NEW)[2:], rows)


def test_parquet_is_exact_and_the_guard_of_a_csv_can_be_undone(stage, trained):
    for name in ("nodes.csv", "edges.csv"):
        Path(name).write_text(
            Path(name).read_text("utf-8").replace("n10,", "'@home,").replace(",n10\n", ",'@home\n"),
            "utf-8",
        )
    run = trained()
    for name in ("out.csv", "out.parquet"):
        succeeds("predict", run.path, "--out", name, "--probabilities")
    exact, guarded = pd.read_parquet("out.parquet"), pd.DataFrame(read(stage.path / "out.csv"))
    assert exact.id.tolist() == ["'@home" if id_ == "n10" else id_ for id_ in IDS]
    assert set(exact.prediction) == set(CLASSES) and list(exact) == list(guarded)
    for column in ("id", "prediction"):
        assert guarded[column].str.removeprefix("'").tolist() == exact[column].tolist()
    assert np.allclose(exact.iloc[:, 2:], guarded.iloc[:, 2:].astype(float), atol=1e-6)


def test_other_code_is_checked_on_the_own_graph_before_it_scores_another(stage, trained, caplog):
    run = trained()
    result = run.read_result()
    result["code"]["backbones.mlp"] = "edited"
    result["metrics"]["test"]["nll"] += 1
    run.result.write_text(json.dumps(result))
    write("fewer.csv", [["from", "to"], *zip(IDS, IDS[9:], strict=False)])
    command = "predict", run.path, "--out", "out.csv", "dataset.edges=fewer.csv"
    assert "had a test loss" in smoothgraph(*command).err
    Path("edges.csv").unlink()
    succeeds(*command)
    assert "backbones/mlp.py" in caplog.text
