"""What the releases a255b67 and 5cc1600 stored. Every expected value comes from them.

Never write the files under `stored/` again. A new release's files get a folder of their own.
"""

import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

from runner.prediction import predict
from runner.store import RunFolder, identity
from runner.training.run import run, run_on
from tests.support.harness import refusal, succeeds

STORED = Path(__file__).with_name("stored")
SETTINGS = [
    *("dataset.nodes=150", "dataset.edges=400", "dataset.features=10", "dataset.classes=3"),
    *("dataset.communities=6", "backbone=mlp", "backbone.hidden=4", "backbone.batch_size=8"),
    *("train.epochs=2", "tracker=none", "device=cpu", "threads=1"),
]
PLAIN, ALS, SAGE = "c9e78e0094aa1b84", "e91c25c78de0d98a", "6873c6ed6d8a7ea5"
INTERRUPTED, OWN_CODE = "608012d6baa4a415", "5fdd623837495efd"
NETWORK = SETTINGS[5:]
TABLE = ["dataset=table", "dataset.nodes=nodes.csv", "dataset.edges=edges.csv"]
RING = ["--config-dir", "mine", "dataset=ring"]
# Of 5cc1600: each run's id, its command, and the keys that say where its files are now.
LATER = {
    "table": (
        "d4a42b0f4da966f6",
        [*TABLE, "dataset.categorical_columns=[city]", "post=temperature"],
        TABLE[1:],
    ),
    "masks": ("bf3621ea8ae653a7", [*TABLE, "post=correct_smooth"], TABLE[1:]),
    "ring": ("4a6698cfaa96ee12", RING, [*RING[:2], "dataset.file=nodes.csv"]),
}


@pytest.fixture
def release(stage, monkeypatch):
    """Copies a release's files here, and gives a function from an id to its folder."""

    def release(commit):
        shutil.copytree(STORED / commit, stage.path, dirs_exist_ok=True)
        stage.root.mkdir()
        for name in ("runs", "sweeps"):
            if Path(name).exists():
                Path(name).rename(stage.root / name)
        return lambda run_id: RunFolder.under(stage.root, run_id)

    monkeypatch.setattr(sys, "path", list(sys.path))
    yield release
    for module in ("even", "ring"):
        sys.modules.pop(module, None)


def assert_same_predictions(found, expected):
    expected = pd.read_csv(expected)
    pd.testing.assert_frame_equal(pd.read_csv(found)[: len(expected)], expected, atol=1e-5)


def test_a_sweep_is_shown_reported_and_reused(stage, release):
    stored = release("a255b67")
    before = [stored(run).result.read_bytes() for run in (PLAIN, ALS)]
    assert "old: 2 jobs (2 done)" in succeeds("status")
    assert "32.0" in succeeds("report", "--sweep", "old")
    command = ["train", "-m", *SETTINGS, "regularizer=plain,als", "sweep.name=old"]
    assert "2 done" in succeeds(*command, "--reuse", "--dry-run")
    assert "2 to do" in succeeds(*command, "--dry-run")
    for flags in (["--reuse"], []):
        succeeds(*command, *flags)
        assert stage.jobs() == [stored(PLAIN), stored(ALS)]
    assert [job.result.read_bytes() for job in stage.jobs()] == before


def test_a_command_that_would_train_again_names_the_flag(release, caplog):
    release("a255b67")
    succeeds("train", *SETTINGS, "regularizer=plain,als", "seed=0,1", "--dry-run")
    assert "(2 finished, 1 interrupted)" in caplog.text
    assert "an earlier release" in caplog.text
    assert "--reuse" in caplog.text


@pytest.mark.parametrize(
    ("commit", "old", "command"),
    [
        ("a255b67", INTERRUPTED, [*SETTINGS, "seed=1"]),
        ("5cc1600", "12b8b93b645f2fc5", [*RING, *NETWORK, "recipe=strong"]),
    ],
)
def test_a_checkpoint_resumes_to_the_weights_of_its_release(release, caplog, commit, old, command):
    release(commit)
    folder = RunFolder(Path(succeeds("train", *command, "--reuse").splitlines()[-1]))
    assert "Resuming after step 3" in caplog.text
    torch.testing.assert_close(torch.load(folder.weights), torch.load("expected/resumed.pt"))
    assert folder.read_result()["resumed_from"] == old
    assert succeeds("train", *command).startswith("Skipped")


def test_a_checkpoint_of_other_data_is_not_resumed(release, caplog):
    release("5cc1600")
    Path("nodes.csv").write_text(Path("nodes.csv").read_text().replace("\n0,0,", "\n0,1,"))
    succeeds("train", *RING, *NETWORK, "recipe=strong", "--reuse")
    assert "Resuming" not in caplog.text


def test_first_weights_predict_what_they_predicted(release):
    succeeds("predict", release("a255b67")(ALS).path, "--out", "found.csv")
    assert_same_predictions("found.csv", "expected/predictions.csv")


@pytest.mark.parametrize("name", LATER)
def test_a_later_run_predicts_as_it_did_and_is_reused(release, name):
    run_id, command, files = LATER[name]
    folder = release("5cc1600")(run_id)
    succeeds("predict", folder.path, "--out", "found.csv", *files)
    assert_same_predictions("found.csv", f"expected/{name}.csv")
    reads_alike = name not in ("masks", "table")  # Today these tables get other inputs.
    for flags in (["--reuse"], []):
        assert (run_id in succeeds("train", *command, *NETWORK, *flags)) == reads_alike


def test_a_later_run_reads_other_files_as_it_did(release):
    run_id, _, files = LATER["table"]
    folder = release("5cc1600")(run_id)
    pd.read_csv("nodes.csv").iloc[:, ::-1].to_csv("nodes.csv", index=False)
    succeeds("predict", folder.path, "--out", "found.csv", *files)
    assert_same_predictions("found.csv", "expected/table.csv")
    folder.fit.unlink()
    assert "no fit.json" in refusal("predict", folder.path, "--out", "found.csv", *files)


def other_embedding(adjacency, width):
    return torch.ones(len(adjacency), width)


def test_spectral_features_come_from_the_old_cache(release, monkeypatch, caplog):
    """Its table has no features, and masks, which 5cc1600 noted in the fingerprint."""
    finished = release("5cc1600_spectral")(Path("expected/id").read_text())
    for module in ("propagation.spectral", "runner.training.features"):
        monkeypatch.setattr(f"{module}.spectral_embedding", other_embedding)
    predict = ["predict", finished.path, "--out", "found.csv", *TABLE[1:]]
    assert "had a test loss" in refusal(*predict, "cache_root=empty")
    succeeds(*predict)

    command = [*TABLE, *NETWORK, "dataset.ignore_columns=[x,y,city]", "seed=1"]
    output = succeeds("train", *command, "features=spectral", "features.width=4", "--reuse")
    assert "Resuming" in caplog.text
    weights = RunFolder(Path(output.splitlines()[-1])).weights
    torch.testing.assert_close(torch.load(weights), torch.load("expected/resumed.pt"))


def test_a_graph_in_memory_is_read_as_its_release_read_it(release):
    """Some of its rows have a negative sum, and some of its edges have weight 0."""
    from torch_geometric.data import Data

    folder = release("5cc1600_pyg")(Path("expected/id").read_text())
    graph, expected = Data(**torch.load("graph.pt")), torch.load("expected/probabilities.pt")
    torch.testing.assert_close(predict(folder, graph).probabilities, expected["own"])
    other = graph.clone().update({"x": -graph.x})
    torch.testing.assert_close(predict(folder, other).probabilities, expected["other"])
    overrides = [*NETWORK, "dataset.normalize=rows"]
    for reuse in (True, False):
        trained = run_on(graph, overrides, reuse=reuse)
        assert trained.path == folder.path
        torch.testing.assert_close(trained.probabilities, expected["own"])


def test_a_run_of_the_users_code_is_reused(release):
    release("a255b67")
    command = ["train", "--config-dir", "mine", *SETTINGS, "regularizer=even"]
    assert OWN_CODE in succeeds(*command, "--reuse")
    assert OWN_CODE not in succeeds(*command, "--again")
    assert OWN_CODE not in succeeds(*command)


def test_a_new_run_stores_all_that_format_1_did(stage, release):
    old = release("a255b67")(SAGE)
    places = {"output_root": str(stage.root), "cache_root": str(stage.path / "cache")}
    new = run(old.read_result()["config"] | places)
    assert {p.name for p in new.path.iterdir()} >= {p.name for p in old.path.iterdir()}
    keys = [identity.flatten(folder.read_result()) for folder in (old, new)]
    assert {key for key in keys[0] if not key.startswith(("versions.", "code."))} <= set(keys[1])
    for stream in ("metrics", "epochs"):
        assert set(old.rows(stream)[0]) <= set(new.rows(stream)[0])
    succeeds("report")
    assert SAGE in "".join(path.read_text() for path in stage.root.rglob("runs.csv"))
