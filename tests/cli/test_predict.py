import csv
import shutil

import numpy as np
import pytest

from tests.sweep.harness import refusal, succeeds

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
    files = ("dataset.nodes=nodes.csv", "dataset.edges=edges.csv", "dataset.split_column=part")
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
    "method", ["backbone=graphsage", "post=correct_smooth", "post=temperature"]
)
def test_predictions_are_those_that_the_run_was_scored_on(stage, trained, method):
    run = trained(method)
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
