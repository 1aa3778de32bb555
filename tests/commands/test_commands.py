"""prepare, status and report."""

import csv
import json
import re

import pytest

from tests.support.harness import OWN, TINY, refusal, smoothgraph, succeeds

QUIET = (*TINY, "tracker=none")


def test_prepare_leaves_training_nothing_to_cache(stage):
    graph = (*OWN, "dataset=tiny", "device=cpu", "tracker=none", "train.epochs=1")
    shown = succeeds("prepare", *graph, "backbone=cluster_gcn,sign", "seed=0,1")
    assert re.search(r"nodes: 150\n +edges: 400\n", shown)
    assert "Ready for cluster_gcn with als\nReady for sign with als" in shown
    assert not stage.root.exists()

    cached = set(stage.path.glob("cache/*/*"))
    for backbone in ("cluster_gcn", "sign"):
        succeeds("train", *graph, f"backbone={backbone}", "seed=1")
    assert set(stage.path.glob("cache/*/*")) == cached


def test_prepare_goes_on_after_absent_data_and_a_method_too_large(stage):
    outcome = smoothgraph("prepare", *TINY, "dataset=cora,tiny", "backbone.hidden=100000000,8")
    assert outcome.status == 1
    assert "scripted with als" in outcome.out
    assert "ind.cora" in outcome.err
    assert "tiny, scripted with als: This job needs about" in outcome.err


@pytest.fixture
def swept(stage):
    """The sweep `mine`, of seeds 0 and 1, and a run outside it."""
    for seed in range(3):
        succeeds("train", *QUIET, f"seed={seed}")
    succeeds("train", "-m", *QUIET, "seed=0,1", "sweep.name=mine")
    return stage


def test_status(swept):
    first, second = swept.jobs()
    second.result.unlink()
    assert succeeds("status").splitlines() == [
        "mine: 2 jobs (1 done, 1 interrupted)",
        "outside sweeps: 1 job (1 done)",
    ]
    assert re.search(f"done +{first.path.name} .* seed=0", succeeds("status", "--sweep", "mine"))
    assert "Choose from: mine" in refusal("status", "--sweep", "other")

    for text, expected in [("{", "is damaged"), (json.dumps({"format": 99}), "Upgrade")]:
        (swept.root / "sweeps" / "other.json").write_text(text)
        outcome = smoothgraph("status")
        assert outcome.status == 1
        assert "mine: 2 jobs" in outcome.out
        assert re.search(f"other.json .*{expected}", outcome.err)


def test_report(swept):
    shown = succeeds("report", swept.root, "--sweep", "mine", "--out", "page")
    assert str(swept.path / "page" / "report.html") in shown
    (table,) = swept.path.glob("page/**/runs.csv")
    listed = {row["id"] for row in csv.DictReader(table.read_text().splitlines())}
    assert listed == {job.path.name for job in swept.jobs()}
    assert not (swept.root / "wandb").exists()


@pytest.mark.parametrize("command", ["status", "report", "sync"])
def test_a_wrong_output_root_is_named(stage, command):
    assert str(stage.path / "absent") in refusal(command, "absent")
    assert not (stage.path / "absent").exists()


@pytest.mark.parametrize(
    "words",
    [
        "train --config-dir a -cd b",
        "best --config-dir a --config-dir b",
        "paper --config-name a --config-name b",
        "report --sweep a --sweep b",
    ],
)
def test_a_second_value_of_an_option_is_refused(words):
    outcome = smoothgraph(*words.split())
    assert outcome.status == 2 and "is given twice" in outcome.err
