import json
import os
import subprocess

import pytest

from runner.commands.paper import experiments
from runner.config.compose import Composer, compose
from runner.config.settings import Settings
from runner.config.user_configs import options
from runner.store.identity import RunSpec
from runner.sweep import resources
from runner.sweep.configs import Configs
from runner.sweep.plan import make, requests
from runner.sweep.resources import Slot
from tests.support.harness import REPOSITORY, TINY, refusal, smoothgraph, succeeds
from tests.support.runs import composed


@pytest.fixture(scope="module")
def composer():
    return Composer()


@pytest.fixture
def plan(composer):
    return lambda *overrides: make(requests(overrides, composer)[0], composer)


def test_a_job_has_the_config_of_the_same_single_run(plan):
    axes = ("dataset=flickr", "backbone=mlp", "++preset.als.steps=3,4", "seed=0,1")
    for extra in ([], ["dataset.split_seed=${seed}"]):
        jobs = plan(*axes, *extra).jobs
        assert [job.config["regularizer"]["steps"] for job in jobs] == [3, 3, 4, 4]
        assert jobs[-1].config == compose(jobs[-1].overrides)
    assert [job.config["dataset"]["split_seed"] for job in jobs] == [0, 1, 0, 1]


def test_a_job_can_borrow_another_cells_preset(plan):
    (job,) = plan("backbone=grand_plus", "preset=grand_plus/mag_scholar_c").jobs
    assert job.config["backbone"]["embed"]
    assert job.config == compose(job.overrides)


def test_the_command_line_narrows_and_redirects_an_experiment(plan):
    jobs = plan("experiment=table1", "dataset=cora", "backbone=mlp", "seed=4,5").jobs
    assert [job.axes for job in jobs] == [
        {"dataset": "cora", "backbone": "mlp", "regularizer": regularizer, "seed": seed}
        for regularizer in ("plain", "ls", "als")
        for seed in (4, 5)
    ]


def test_a_data_set_runs_only_its_own_grids(plan):
    def pairs(datasets):
        jobs = plan("experiment=table3", f"dataset={datasets}", "backbone=label_propagation").jobs
        keys = ("dataset", "backbone.residual", "backbone.steps")
        return {tuple(job.axes[key] for key in keys) for job in jobs}

    own = {("flickr", 0.1, 2), ("flickr", 0.5, 2)}
    assert pairs("flickr") == own
    assert pairs("flickr,reddit") == own | {("reddit", 0.0, 5)}
    with_new = pairs("flickr,cora") - own
    assert len(with_new) == 7 and {dataset for dataset, *_ in with_new} == {"cora"}


def test_a_job_knows_its_sweep_and_what_that_varies(plan):
    sweep = plan("backbone=mlp", "++preset.als.steps=3,4", "train.lr=0.1", "seed=0,1")
    for number, job in enumerate(sweep.jobs):
        job.spec = RunSpec(str(number), job.settings, {}, {})
    section = sweep.runs[-1].config["sweep"]
    assert (section["name"], section["varied"]) == (sweep.name, {"preset.als.steps": 4, "seed": 1})


def test_a_sweeps_name_ignores_where_and_how_it_runs(plan):
    name = plan("seed=0,1").name
    assert plan("seed=0,1", "output_root=x", "sweep.workers=3").name == name
    assert plan("seed=0,2").name != name
    assert plan("seed=0,1", "sweep.name=mine").name == "mine"


def test_a_dry_run_lists_every_state_and_trains_nothing(stage):
    succeeds("train", *TINY, "tracker=none", "seed=1")
    listing = succeeds("train", "--dry-run", *TINY, "dataset=tiny,cora", "seed=0,1")
    assert "to do: seed 0; done: seed 1" in listing
    assert "4 jobs (1 done, 1 to do, 2 lacking data)" in listing
    assert "ind.cora.graph" in listing and "1 MB to download" in listing
    assert "2 of the 3 jobs have none with their data set" in listing
    assert {path.name for path in stage.root.iterdir()} == {"runs", "locks"}
    assert len(stage.runs()) == 1


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("backbone.dropout=0.5,1.5", "backbone.dropout=1.5"),
        ("seed=0,-1", "seed=-1"),
        ("seed=0,true", "seed=true"),
        ("train.epoch=1,2", "Did you mean train.epochs?"),
        ("seed=range(0)", "gives no values"),
        ("seed=range(200000)", "more than 100,000 jobs"),
        ("train.lr=interval(0,1)", "no list of values"),
        ("sweep.workers=0", "sweep.workers=0"),
        ("sweep.workers=1,2", "one value of sweep.workers"),
        ("sweep.name=../up", "cannot name a sweep"),
        ("seed=shuffle(range(1000000000))", "range(1000000000)) makes more than 100,000 jobs"),
        ("train.lr=shuffle(range(0.1,1,0.0))", "step of 0"),
        ("hydra.sweep.dri=x", "Did you mean hydra.sweep.dir?"),
        ("hydra/launcher=jobilb", "Did you mean hydra/launcher=joblib?"),
        ("hydra/launchr=joblib", "Did you mean hydra/launcher?"),
        ("+hydra.callbacks.mine._target_=absent.Mine", "Correct hydra.callbacks"),
    ],
)
def test_one_bad_job_refuses_the_sweep_before_any_trains(stage, override, expected):
    assert expected in refusal("train", "-m", override)
    assert not stage.root.exists()


def test_an_experiment_that_trains_nothing_stores_statistics(stage):
    succeeds("train", *TINY[:3], "experiment=table5", "tracker=none")
    (job,) = json.loads((stage.root / "sweeps" / "table5.json").read_bytes())["jobs"]
    assert job["statistics"]["nodes"] == 150
    assert succeeds("status") == "table5: 1 job (1 done)\n"


def test_paper_goes_on_after_an_experiment_fails(stage, monkeypatch):
    assert set(options("experiment", None)) - set(experiments()) == {"demo"}
    monkeypatch.setattr("runner.commands.paper.experiments", lambda: ["table0", "table5"])
    outcome = smoothgraph("paper", "--dry-run", "dataset=demo")
    assert outcome.status == 1
    assert "table5: 1 job (1 to do)" in outcome.out
    assert "Experiments with failures: table0" in outcome.err


@pytest.mark.parametrize(
    ("workers", "gpus", "small", "memory_gb", "expected"),
    [
        (None, 0, True, 64, [Slot(1)] * 8),
        (None, 0, True, 7, [Slot(4)] * 2),
        (None, 0, False, 64, [Slot(8)]),
        (2, 0, False, 64, [Slot(4)] * 2),
        (None, 2, False, 64, [Slot(4, 0), Slot(4, 1)]),
        (4, 2, True, 64, [Slot(2, 0), Slot(2, 1)] * 2),
    ],
)
def test_jobs_share_out_cores_and_gpus(monkeypatch, workers, gpus, small, memory_gb, expected):
    monkeypatch.setattr(resources, "cores", lambda: 8)
    monkeypatch.setenv("SMOOTHGRAPH_MEMORY_GB", str(memory_gb))
    configs = [Settings.of(composed())] * 20
    assert resources.slots(configs, workers, gpus, small) == expected


def test_a_users_own_device_and_threads_stand():
    free, fixed = Settings.of(composed()), Settings.of(composed("threads=3", "device=cuda:0"))
    assert Slot(2, 1).applied_to(free) == Settings.of(composed("threads=2", "device=cuda:1"))
    assert Slot(2, 1).applied_to(fixed) == fixed


def test_only_graphs_known_to_be_small_run_side_by_side(plan):
    jobs = plan("dataset=demo,pubmed,synthetic,ogbn_products").jobs
    assert [resources.is_small(job.settings) for job in jobs] == [True, True, False, False]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], ["train", "-m", "experiment=demo"]),
        (["paper", "DRY=1"], ["paper", "--dry-run"]),
        (
            ["table1", "DATASETS=cora pubmed", "SEEDS=range(3)"],
            ["train", "-m", "experiment=table1", "dataset=cora,pubmed", "seed=range(3)"],
        ),
        (
            ["study", "ARGS=seed=range(3) a=$x b=R&D.csv c=${oc.env:X} d=#*"],
            ["study", "seed=range(3)", "a=$x", "b=R&D.csv", "c=${oc.env:X}", "d=#*"],
        ),
        (["study", "ARGS='a=two  words' b=\"it's\""], ["study", "a=two  words", "b=it's"]),
    ],
)
def test_make_passes_words_on_as_they_were_typed(tmp_path, words, expected):
    stand_in = tmp_path / "smoothgraph"
    stand_in.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    stand_in.chmod(0o755)
    command = ["make", "--silent", "-C", REPOSITORY, f"BIN={tmp_path}", "READY=", *words]
    environment = {"PATH": os.environ["PATH"]}
    shown = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    assert shown.stdout.splitlines() == expected


@pytest.mark.parametrize(
    "overrides",
    [
        "train.lr=1e-3 backbone.hidden=8 seed=3 dataset.split_seed=2 regularizer.steps=4",
        "dataset=flickr backbone=mlp preset.als.steps=7",
        "backbone.hidden=${train.epochs} train.epochs=7",
        "backbone.hidden=${.layers} backbone.layers=4",
        "backbone.hidden=${train[epochs]} train.epochs=7",
    ],
)
def test_numbers_that_are_written_into_a_config_give_what_hydra_gives(overrides):
    assert Configs(Composer()).of(overrides.split()) == compose(overrides.split())
