import json
import subprocess
import sys

import pytest

from runner.tracking import workspace
from tests.support.harness import TINY, leet, refusal, succeeds
from tests.tracking.server import assert_chosen_scores


@pytest.fixture
def resumed(stage):
    """A run that failed in its second epoch, and then finished."""
    stage.order({0: "exhausts_memory"})
    assert "Out of memory" in refusal("train", *TINY, "train.checkpoint_seconds=0")
    succeeds("train", *TINY)
    (run,) = stage.runs()
    return run


def test_an_offline_run_read_back_holds_the_whole_record(stage, resumed):
    (folder,) = stage.root.glob("wandb/offline-run-*")
    history = leet("history", folder, "--keys", "*")["rows"]
    run = leet("summary", folder)
    summary, result = run["summary"], resumed.read_result()

    scores = [f"{s}/{n}" for s in ("train", "valid", "test") for n in ("nll", "accuracy", "ece")]
    terms = [f"loss/{name}" for name in ("objective", "hard", "soft", "kl")]
    for key in (*scores, *terms, "alpha", "soft_label_entropy"):
        logged = [row[key] for row in history if "valid/nll" in row and key in row]
        stored = [row[key] for row in resumed.rows("metrics") if key in row]
        assert stored and logged == pytest.approx(stored)
    epochs = resumed.rows("epochs")
    assert [row["epoch"] for row in epochs] == [1, 2, 3]
    for key in ("p_c_mean", "p_c_std"):
        logged = [[row[f"{key}/{c}"] for c in range(3)] for row in history if f"{key}/0" in row]
        assert logged == [row[key] for row in epochs]

    bias = [row["label_bias"] for row in history if "label_bias" in row]
    assert bias == pytest.approx([sum(row["p_c_std"]) / 3 for row in epochs])
    picture = folder / "files" / summary["label_bias_by_class"]["path"]
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert summary["valid_accuracy"] == result["metrics"]["valid"]["accuracy"]

    def table(name):
        return json.loads((folder / "files" / summary[name]["path"]).read_bytes())["data"]

    assert [row[2:] for row in table("p_c")] == [p for row in epochs for p in row["p_c"]]
    assert ["chosen", "test", *result["metrics"]["test"].values()] in table("accuracy")
    assert [sum(row[1:]) for row in table("softmax_w")] == pytest.approx([1] * 3)
    assert summary["metrics"] == result["metrics"]
    assert_chosen_scores(summary, resumed)
    assert (run["exit_code"], run["config"]["backbone"]["name"]) == (0, "scripted")

    sections = workspace.build("me", "smoothgraph").sections
    for panel in (panel for section in sections for panel in section.panels):
        names = [panel.table_name] if hasattr(panel, "table_name") else getattr(panel, "y", [])
        assert set(names) <= set(summary)


def test_the_workspace_reads_only_keys_that_a_run_with_another_metric_has(stage):
    succeeds("train", *TINY, "train.metric=macro_f1", "post=temperature")
    (folder,) = stage.root.glob("wandb/offline-run-*")
    summary, (run,) = leet("summary", folder)["summary"], stage.runs()
    assert_chosen_scores(summary, run)
    assert summary["test/nll"] not in [row.get("test/nll") for row in run.rows("metrics")]

    sections = {s.name: s.panels for s in workspace.build("me", "p", metric="macro_f1").sections}
    bar, _, *curves = sections["Accuracy"]
    shown = [sections["Search"][0].columns[-1].metric.name, *(curve.y[0] for curve in curves)]
    assert shown[:3] == ["valid_macro_f1", "valid/macro_f1", "test/macro_f1"]
    assert set(shown) <= set(summary)
    assert bar.metrics == ["metrics.test.macro_f1"] and "macro_f1" in summary["metrics"]["test"]
    assert "validation macro-F1" in succeeds("workspace", "--dry-run", "--metric=macro_f1")


def test_a_failed_run_has_curves_and_no_scores_and_names_its_data(stage):
    stage.order({0: "exhausts_memory"})
    refusal("train", *TINY, "dataset.name=cora")
    (folder,) = stage.root.glob("wandb/offline-run-*")
    assert leet("history", folder, "--keys", "test/accuracy")["rows"]
    run = leet("summary", folder)
    assert run["name"] == "cora (not the published graph)/scripted/als/0"
    summary = run["summary"]
    assert "failure" in summary
    assert not [key for key in summary if key.startswith(("train/", "valid/", "test/", "p_c_"))]


def test_a_resumed_run_is_synced_once_as_one_history(stage, resumed, server):
    assert succeeds("sync") == "1 uploaded\n"

    (run,) = server.runs().values()
    assert [row["epoch"] for row in run.history if "valid/nll" in row] == [1, 2, 3]
    assert (run.exit_codes, run.fields["groupName"]) == ([0], "tiny/scripted/als")
    assert succeeds("sync") == "0 uploaded\n"


def test_sync_keeps_back_an_unfinished_run_and_reports_a_failed_upload(stage, resumed, monkeypatch):
    with monkeypatch.context() as silent:
        silent.setattr("subprocess.run", lambda *arguments, **options: None)
        assert "1 of 1 runs were not uploaded" in refusal("sync")
    resumed.result.unlink()
    assert succeeds("sync", "--dry-run") == "0 to upload, 1 unfinished\n"


def test_a_broken_tracker_does_not_stop_training(stage, monkeypatch, caplog):
    monkeypatch.setattr("wandb.sdk.wandb_run.Run.log", lambda *arguments, **options: 1 / 0)
    succeeds("train", *TINY)
    assert len(stage.runs()[0].rows("metrics")) == 3
    assert caplog.text.count("The tracker failed") == 1


def test_workspace(server, monkeypatch):
    monkeypatch.delenv("WANDB_ENTITY", raising=False)
    assert "--entity" in refusal("workspace")
    assert "Losses by regularizer" in succeeds("workspace", "--dry-run")
    assert not server.requests

    # A process of its own, since wandb reads the server's address once.
    command = "import sys; from runner.commands.cli import main; sys.exit(main())"
    shown = subprocess.run(
        [sys.executable, "-c", command, "workspace", "--entity=me"], capture_output=True, text=True
    )
    assert "/me/smoothgraph?nw=abc" in shown.stdout, shown.stderr
    (view,) = (
        body["variables"] for _, body in server.requests if "upsertView" in body.get("query", "")
    )
    assert (view["entityName"], view["projectName"]) == ("me", "smoothgraph")
    assert all(key in view["spec"] for key in ("test/nll", "label_bias_by_class", "accuracy"))
    sections = json.loads(view["spec"])["section"]["panelBankConfig"]["sections"]
    panels = [panel for section in sections for panel in section["panels"]]
    lines = [panel["config"] for panel in panels if panel["viewType"] == "Run History Line Plot"]
    assert {(line["limit"], line["groupBy"]) for line in lines} == {(100, "group")}
    (grid,) = (p["config"] for p in panels if p["viewType"] == "Parallel Coordinates Plot")
    assert [column["accessor"] for column in grid["columns"]][-2:] == [
        "config:regularizer.value.steps",
        "summary:valid_accuracy",
    ]
