"""Where a run appears in W&B, and under which name."""

from pathlib import Path

import yaml

from runner.config.compose import compose
from runner.tracking import naming
from tests.support.harness import REPOSITORY, TINY, ended, started, succeeds
from tests.tracking.server import assert_chosen_scores

CONFIG = {key: {"name": key[0]} for key in naming.NAMES}


def test_the_group_holds_what_varies_apart_from_the_seed():
    assert naming.group(CONFIG, {"backbone": "b", "seed": 3}) == "d/b/r"
    varied = {"regularizer.steps": 2, "seed": 1, "pacing": "linear"}
    assert naming.group(CONFIG, varied) == "d/b/r/pacing=linear,regularizer.steps=2"
    long = {naming.group(CONFIG, {"dataset.nodes": "x" * 200 + end}) for end in "ab"}
    assert [len(name) for name in long] == [117, 117]


def test_runs_that_the_report_averages_share_a_group_and_keep_their_names():
    splits = [{"dataset.split_seed": seed, "train.lr": 0.1} for seed in (0, 1)]
    assert {naming.group(CONFIG, varied) for varied in splits} == {"d/b/r/train.lr=0.1"}
    name = naming.name(CONFIG | {"seed": 3}, splits[1])
    assert name == "d/b/r/dataset.split_seed=1,train.lr=0.1/3"
    assert naming.group(CONFIG, {"+tracker.project": "p", "recipe": "x"}) == "d/b/r/recipe=x"


def test_the_editions_of_reddit_have_a_group_each():
    sparse = CONFIG | {"dataset": {"name": "reddit", "edition": "sparse"}}
    assert naming.group(sparse, {}) == "reddit (sparse)/b/r"


def test_tags_are_the_users_and_the_sweeps():
    assert naming.tags(None, naming.sweep(CONFIG)) == []
    assert naming.tags("a, b,", naming.sweep({"sweep": {"name": "s"}})) == ["a", "b", "s"]
    assert naming.tags(["x" * 70], naming.sweep({"experiment": {"name": "e"}})) == ["x" * 64, "e"]


def test_variables_apply_unless_the_command_line_says_otherwise(monkeypatch):
    variables = {"mode": "disabled", "project": "x", "entity": "team", "tags": "a,b"}
    for key, value in variables.items():
        monkeypatch.setenv(f"WANDB_{key.upper()}", value)
    assert compose([])["tracker"].items() >= variables.items()
    given = {"mode": "offline", "project": "y", "entity": "me", "tags": ["c"]}
    tracker = compose([f"tracker.{key}={value}" for key, value in given.items()])["tracker"]
    assert tracker.items() >= given.items()


def test_a_finished_run_reports_to_the_agents_sweep(stage, server, monkeypatch):
    succeeds("train", *TINY, "tracker=none", "regularizer.steps=5")
    chosen = {"wandb_version": 1, "regularizer.steps": {"value": 5}}
    Path("chosen.yaml").write_text(yaml.safe_dump(chosen))
    agent = {"SWEEP_ID": "s1", "RUN_ID": "r1", "SWEEP_PARAM_PATH": "chosen.yaml", "PROJECT": "p"}
    for key, value in agent.items():
        monkeypatch.setenv(f"WANDB_{key}", value)
    monkeypatch.delenv("WANDB_MODE")
    with started(*TINY, "regularizer.steps=5") as process:
        outcome = ended(process)
    assert outcome.out.startswith("Skipped"), outcome.err

    assert "failed" not in outcome.err, outcome.err
    run, (folder,) = server.runs()["r1"], stage.runs()
    assert (run.fields["sweep"], run.fields["project"]) == ("s1", "p")
    assert run.fields["displayName"] == "tiny/scripted/als/regularizer.steps=5/0"
    example = yaml.safe_load((REPOSITORY / "scripts" / "wandb_sweep.yaml").read_text())
    score = folder.read_result()["metrics"]["valid"]["accuracy"]
    assert (run.summary[example["metric"]["name"]], run.exit_codes) == (score, [0])
    assert_chosen_scores(run.summary, folder)
