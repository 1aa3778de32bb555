"""The local files are the record: `sync` brings every run to the server whole."""

import json
import shutil

import pytest

from runner.store.failure import Failure
from runner.tracking.recorder import record_failure
from runner.tracking.wandb_tracker import WandbTracker
from tests.support.harness import TINY, smoothgraph, succeeds
from tests.support.runs import spec_of
from tests.tracking.server import assert_chosen_scores


def assert_whole(received, folder):
    run = received[(folder.path / "wandb_id").read_text()]
    losses = [row["valid/nll"] for row in run.history if "valid/nll" in row]
    assert losses == [row["valid/nll"] for row in folder.rows("metrics")]
    assert run.summary["metrics"] == folder.read_result()["metrics"]
    assert_chosen_scores(run.summary, folder)
    assert any("p_c_std/2" in row for row in run.history)
    rows = {name: run.summary[name]["nrows"] for name in ("accuracy", "softmax_w", "p_c")}
    assert rows == {"accuracy": 6, "softmax_w": 3, "p_c": 9}
    assert run.exit_codes == [0]


def offline_files(stage):
    return sorted(stage.root.glob("wandb/offline-run-*/*.wandb"))


def test_untracked_runs_are_uploaded_on_request(stage, server, monkeypatch):
    succeeds("train", *TINY, "tracker=none", "dataset.name=cora")
    with monkeypatch.context() as disabled:
        disabled.setenv("WANDB_MODE", "disabled")
        succeeds("train", *TINY, "seed=1")
    assert succeeds("sync") == "0 uploaded, 2 untracked (add --untracked)\n"
    assert succeeds("sync", "--untracked", "--dry-run").count("to rebuild") == 2
    assert not (stage.root / "wandb").exists()

    monkeypatch.setenv("WANDB_PROJECT", "later")
    assert succeeds("sync", "--untracked") == "2 uploaded\n"
    for folder in stage.runs():
        assert_whole(server.runs(), folder)
    assert {run.fields["project"] for run in server.runs().values()} == {"later"}
    groups = {run.fields["groupName"]: run.fields.get("tags", []) for run in server.runs().values()}
    assert groups == {
        "cora (not the published graph)/scripted/als": ["not the published graph"],
        "tiny/scripted/als": [],
    }
    shutil.rmtree(stage.root / "wandb")
    assert succeeds("sync", "--untracked") == "0 uploaded\n"


def test_incomplete_and_damaged_copies_are_rebuilt(stage, server, monkeypatch):
    succeeds("train", *TINY)
    (file,) = offline_files(stage)
    assert "to rebuild" not in succeeds("sync", "--dry-run")
    file.write_bytes(file.read_bytes()[:-500])

    def stopped(tracker, *table):
        tracker.run.finish()
        raise KeyboardInterrupt

    with monkeypatch.context() as killed, pytest.raises(KeyboardInterrupt):
        killed.setattr(WandbTracker, "table", stopped)
        smoothgraph("train", *TINY, "seed=1")
    assert [folder.finished for folder in stage.runs()] == [True, True]

    assert succeeds("sync") == "2 uploaded\n"
    for folder in stage.runs():
        assert_whole(server.runs(), folder)


def test_a_damaged_file_does_not_stop_the_others(stage, server):
    succeeds("train", *TINY)
    damaged = stage.root / "wandb" / "offline-run-20200101_000000-report" / "run-report.wandb"
    damaged.parent.mkdir()
    damaged.write_bytes(bytes(100))
    outcome = smoothgraph("sync")
    assert outcome.status == 1
    assert f"1 of 2 runs were not uploaded, among them {damaged.parent}" in outcome.err
    assert_whole(server.runs(), *stage.runs())


def test_a_copy_from_the_last_release_is_rebuilt_unless_it_was_uploaded(stage):
    succeeds("train", *TINY)
    (folder,), (file,) = stage.runs(), offline_files(stage)
    folder.result.write_text(json.dumps(folder.read_result() | {"format": 1, "code": {}}))
    assert "to rebuild" in succeeds("sync", "--dry-run")
    file.with_suffix(".wandb.synced").touch()
    assert succeeds("sync", "--dry-run") == "0 to upload\n"
    (folder.path / "wandb_receipt.json").unlink()  # a255b67 wrote none.
    assert succeeds("sync", "--dry-run") == "0 to upload\n"
    file.with_suffix(".wandb.synced").unlink()
    assert "to rebuild" in succeeds("sync", "--dry-run")


def test_a_repeated_report_replaces_its_run_and_has_the_sweeps_tag(stage, server):
    succeeds("train", *TINY, "tracker=none")  # So the sweep need not start a worker.
    succeeds("train", "-m", *TINY, "tracker=none", "sweep.name=mine")
    succeeds("report", "--wandb=offline")
    (first,) = offline_files(stage)
    first.with_suffix(".wandb.synced").touch()
    succeeds("report", "--wandb=offline")
    assert [file.name for file in offline_files(stage)] == [first.name]
    assert succeeds("sync").startswith("1 uploaded")
    (run,) = server.runs().values()
    assert (run.fields["displayName"], run.fields["tags"]) == ("report/mine", ["mine"])
    assert run.fields["notes"]
    assert any(key.startswith("mine/") for key in run.summary)
    # W&B asks where the run stands on the server, and so logs the new tables after the old ones.
    assert any("RunResumeStatus" in body.get("query", "") for _, body in server.requests)


def test_a_late_failure_leaves_a_finished_run_alone(stage):
    succeeds("train", *TINY)
    (folder,), before = stage.runs(), offline_files(stage)
    record_failure(Failure("killed", "gone"), spec_of(folder.read_result()["config"]))
    assert not (folder.path / "failure.json").exists()
    assert offline_files(stage) == before
    assert "to rebuild" not in succeeds("sync", "--dry-run")


def test_what_is_logged_is_bounded(stage):
    classes = ("dataset.classes=600", "dataset.communities=600", "dataset.nodes=6000")
    succeeds("train", *TINY, *classes, "backbone.batch_size=8", "train.epochs=1")
    (folder,) = stage.runs()
    assert len(folder.read_result()["class_names"]) == 600
    assert len((folder.path / "softmax_w.csv").read_text().splitlines()) == 1 + 500
    tables = list(stage.root.glob("wandb/offline-run-*/files/media/table/*"))
    assert len(tables) == 3
    for table in tables:
        assert 0 < sum(map(len, json.loads(table.read_bytes())["data"])) <= 20_000
