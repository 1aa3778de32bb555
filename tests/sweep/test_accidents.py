"""Whatever befalls a sweep, running it again ends with the results of an undisturbed one."""

import shutil
import signal
import subprocess
import sys
from unittest.mock import Mock

import psutil
import pytest

from runner.store import failure, states
from runner.sweep import local, resources
from tests.support.harness import (
    STEPS,
    TINY,
    Stage,
    ended,
    leet,
    smoothgraph,
    started,
    succeeds,
    until,
)
from tests.sweep.own.scripted import ACCIDENT_STEP

SWEEP = ("-m", *TINY, "seed=range(4)", "tracker=none", "train.checkpoint_seconds=0")
EVERY_STEP = list(range(STEPS))


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        stage = Stage(tmp_path_factory.mktemp("undisturbed"), monkeypatch)
        succeeds("train", *SWEEP)
        succeeds("train", *SWEEP)
        assert [stage.steps(seed) for seed in range(4)] == [EVERY_STEP] * 4
        return stage.results()


def test_a_job_that_raises_or_is_killed_costs_that_job_only(undisturbed, stage, monkeypatch):
    stage.order({0: "raises", 1: "is_killed", 3: "is_killed_for_memory"})
    monkeypatch.setattr("runner.sweep.resources.oom_kills", (stage.path / "oom_kill").exists)
    outcome = smoothgraph("train", *SWEEP, "tracker=wandb")

    assert outcome.status == 1
    assert [states.of_run(job) for job in stage.jobs()] == ["failed", "failed", "done", "failed"]
    raised, killed, _, exhausted = map(failure.read, stage.jobs())
    assert (raised.kind, killed.kind, exhausted.kind) == ("error", "killed", "oom")
    assert "scripted.py" in raised.traceback
    assert "SIGKILL" in killed.message
    for listing in (outcome.err, succeeds("status")):
        assert all(reason.message in listing for reason in (raised, killed, exhausted))
    mirrored = sorted(leet("runs", stage.root / "wandb")["runs"], key=lambda run: run["name"])
    assert [run["state"] for run in mirrored] == ["failed", "failed", "finished", "failed"]

    succeeds("train", *SWEEP)
    assert stage.results() == undisturbed
    assert not list(stage.root.glob("runs/*/failure.json"))
    assert stage.steps(1) == sorted([*EVERY_STEP, ACCIDENT_STEP])
    assert stage.steps(2) == EVERY_STEP


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_stopping_the_sweep_stops_its_job_at_a_checkpoint(undisturbed, stage, number, status):
    stage.order({1: "awaits_signal"})
    with started(*SWEEP, "train.checkpoint_seconds=9999") as sweep:
        job = psutil.Process(stage.waiting_job(sweep))
        assert "1 done, 1 running, 2 to do" in succeeds("status")
        sweep.send_signal(number)
        outcome = ended(sweep)
    until(lambda: _gone(job))

    assert outcome.status == status
    assert "Traceback" not in outcome.err
    assert "1 done, 1 interrupted, 2 to do" in succeeds("status")
    succeeds("train", *SWEEP)
    assert stage.results() == undisturbed
    assert [stage.steps(seed) for seed in range(4)] == [EVERY_STEP] * 4


def test_a_full_disk(undisturbed, stage):
    disk = stage.path / "disk"
    disk.mkdir()
    mount = "mount -t tmpfs -o size=1m tmpfs disk"
    private = ("unshare", "--map-root-user", "--mount", "sh", "-c")
    if shutil.which("unshare") and subprocess.run([*private, mount], check=False).returncode == 0:
        stage.order({1: "fills_disk"})
        script = f'{mount}; "$@"; status=$?; cp -r disk/outputs .; exit $status'
        launcher, root = (*private, script, "sh", sys.executable), disk / "outputs"
    else:
        stage.order({1: "exceeds_quota"})
        launcher, root = (sys.executable,), stage.root
    with started(*SWEEP, f"output_root={root}", launcher=launcher) as sweep:
        outcome = ended(sweep)

    assert outcome.status == 1
    assert "Free some space" in outcome.err
    assert "Traceback" not in outcome.err
    assert [job.finished for job in stage.jobs()] == [True, False, False, False]
    succeeds("train", *SWEEP)
    assert stage.results() == undisturbed
    assert stage.steps(1) == sorted([*EVERY_STEP, ACCIDENT_STEP])


def test_two_sweeps_at_once_train_each_run_once(undisturbed, stage):
    stage.order({0: "awaits_release", 3: "releases"})
    with started(*SWEEP) as first:
        stage.waiting_job(first)
        table = succeeds("train", *SWEEP, "sweep.workers=2")
        outcome = ended(first)

    assert (outcome.status, outcome.out) == (0, table)
    assert stage.results() == undisturbed
    assert [stage.steps(seed) for seed in range(4)] == [EVERY_STEP] * 4


def test_an_experiment_may_count_running_out_of_memory_as_a_result(stage):
    table = succeeds("train", "-m", *TINY[:2], "experiment=too_large", "tracker=none", "device=cpu")

    too_large, small = stage.jobs()
    assert "OOM" in table
    assert failure.read(too_large).kind == "oom"
    assert f"{100 * small.read_result()['metrics']['test']['accuracy']:.1f}"[:-1] in table
    assert (stage.root / "reports" / "too_large" / "report.html").exists()


def _gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_job_that_is_crowded_out_of_a_shared_gpu_gets_it_alone(undisturbed, stage, monkeypatch):
    """The GPU is only pretended: the slots name it, and the jobs run on the CPU."""
    monkeypatch.setattr(resources, "gpus", lambda runs: 1)
    monkeypatch.setattr(resources, "cores", lambda: 2)
    monkeypatch.setattr("torch.cuda.get_device_properties", lambda gpu: Mock(total_memory=80e9))
    at_once, start = [], local.Pool._start

    def counting(pool, *args):
        start(pool, *args)
        at_once.append(len(pool.busy))

    monkeypatch.setattr(local.Pool, "_start", counting)
    stage.order({0: "exhausts_memory"})
    succeeds("train", *SWEEP, "device=cpu", "threads=1", "sweep.workers=null")

    assert stage.results() == undisturbed
    assert stage.steps(0) == sorted([*EVERY_STEP, ACCIDENT_STEP])
    assert (max(at_once), at_once[-1]) == (2, 1)
