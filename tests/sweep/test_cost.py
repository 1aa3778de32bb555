"""What a sweep says that it will take. A finished run here took 10 seconds, plus its seed."""

import pytest

from runner.sweep import listing, progress
from runner.sweep.progress import Times
from tests.report.outputs import Outputs, finish

CELL = "experiment=table1", "backbone=mlp", "regularizer=plain"


@pytest.fixture
def outputs(tmp_path):
    return Outputs(tmp_path)


def test_a_dry_run_gives_editions_and_sizes(outputs):
    text = listing.dry_run(outputs.plan(*CELL, "seed=0", data=False))
    assert "reddit (sparse)   0.7 GB to download (a guess from its counts)" in text
    assert "ogbn_products     1.5 GB to download; 3.0 GB on disk" in text
    assert "Time: unknown" in text


def test_a_dry_run_times_each_job_by_the_runs_most_like_it(outputs):
    plan = outputs.plan(*CELL, "dataset=flickr,reddit", "seed=0,1,20")
    finish(plan.jobs[0])
    assert "perhaps 50 s" in listing.dry_run(plan) and "3 of the 5 jobs" in listing.dry_run(plan)
    finish(plan.jobs[-1])
    assert "about 80 s" in listing.dry_run(plan) and "guess" not in listing.dry_run(plan)


def test_the_time_left_follows_the_pace_of_parallel_jobs(outputs, monkeypatch, capsys):
    jobs = outputs.plan(*CELL, "dataset=flickr", "seed=range(5)").jobs
    monkeypatch.setattr(progress.time, "monotonic", lambda: 0)
    shown = progress.Progress(jobs, Times(jobs))
    monkeypatch.setattr(progress.time, "monotonic", lambda: 14)
    for job in jobs[:2]:
        finish(job)
        shown.ended(job, None)
    # Two jobs took 14 seconds together, so three more take 21.
    assert capsys.readouterr().err.endswith("11.0 s; about 21 s left\n")
