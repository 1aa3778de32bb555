"""What the release 8da40b2 stored. Every expected value comes from it.

`files.tar.xz` holds its tiny runs with their inputs and predictions, and `index.json` the command
behind each. Never write either again.
"""

import json
import sys
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from tests.support.harness import Stage, succeeds

STORED = Path(__file__).with_name("stored") / "8da40b2"
INDEX = json.loads((STORED / "index.json").read_text())
RUNS, CHECKPOINTS = INDEX["runs"], INDEX["checkpoints"]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    path = tmp_path_factory.mktemp("8da40b2")
    with tarfile.open(STORED / "files.tar.xz") as archive:
        archive.extractall(path, filter="data")
    return path


@pytest.fixture(autouse=True)
def release(unpacked, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield Stage(unpacked, monkeypatch)
    for module in ("shop", "gated", "heirs"):
        sys.modules.pop(module, None)


def assert_predicts(folder, expected, *overrides, tolerance=1e-5):
    flags = ["--config-dir", "mine", "--probabilities", "--out", "found.csv"]
    succeeds("predict", folder, *flags, "cache_root=cache", *overrides)
    found, expected = pd.read_csv("found.csv"), pd.read_csv(f"expected/{expected}.csv")
    pd.testing.assert_frame_equal(found, expected, atol=tolerance)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_predicts_as_it_did(name):
    folder, words = Path("outputs/runs", RUNS[name]["id"]), RUNS[name]["command"].split()
    files = [word for word in words if word.endswith(".csv")]
    assert_predicts(folder, name, *files)
    if Path(f"expected/{name}_grown.csv").exists():
        grown = "dataset.nodes=grown_nodes.csv", "dataset.edges=grown_edges.csv"
        assert_predicts(folder, f"{name}_grown", *grown)


@pytest.mark.parametrize("name", [name for name in RUNS if name != "best"])
def test_a_run_is_reused(name):
    """Where edges.csv and contacts.csv repeat an edge, it weighs more today."""
    words = RUNS[name]["command"].split()
    repeats = {"dataset.edges=edges.csv", "dataset.edges=contacts.csv"} & {*words}
    assert (RUNS[name]["id"] in succeeds(*words, "--reuse")) == (not repeats)


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_resumes_to_the_predictions_of_its_release(name, caplog):
    folder = succeeds(*CHECKPOINTS[name]["command"].split(), "--reuse").splitlines()[-1]
    assert "Resuming after step" in caplog.text
    assert_predicts(folder, f"resumed_{name}", tolerance=1e-3)


def test_sweeps_are_shown_and_reported():
    status = succeeds("status")
    assert "grid: 8 jobs (8 done)" in status
    assert "damaged" not in status
    succeeds("report", "--sweep", "grid")
    reported = pd.read_csv(next(Path("outputs/reports/grid").rglob("runs.csv")))
    jobs = json.loads(Path("outputs/sweeps/grid.json").read_text())["jobs"]
    assert set(reported["id"]) == {job["id"] for job in jobs}


def test_a_studys_runs_give_its_table_again():
    succeeds("study", "--from", "expected/study_runs.csv", "--out", "joined")
    found = pd.read_csv(next(Path("joined").rglob("overview.csv")))
    expected = pd.read_csv("expected/study_overview.csv")
    pd.testing.assert_frame_equal(found[expected.columns], expected, atol=1e-5)
