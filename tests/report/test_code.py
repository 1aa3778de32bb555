"""A report never counts a seed twice, or hides that its runs come from different code."""

import json
import os

from runner.store import manifest
from runner.training.reuse import Wish
from tests.report.outputs import edited, finish
from tests.report.test_caveats import edit

BOTH = "regularizer=plain,als"


def verdicts(outputs):
    return [(row["Settings"], row["Verdict"]) for row in outputs.table("accuracy-paired")]


def test_different_methods_are_not_different_code(outputs):
    outputs.sweep("backbone=mlp,graphsage", BOTH, "seed=0,1")
    assert "code" not in outputs.report().replace(str(outputs.out), "")


def test_a_cell_of_reused_and_new_seeds_is_one_marked_row(outputs):
    with edited("regularizers.als"):
        outputs.singles("backbone=mlp", BOTH, "seed=0,1")
    plan = outputs.plan(
        "experiment=table1",
        "dataset=demo",
        "backbone=mlp",
        BOTH,
        "seed=0,1,2",
        wish=Wish(reuse=True),
    )
    manifest.write(outputs.root, plan.manifest)
    new = [job for job in plan.runs if not job.folder.finished]
    assert [job.config["seed"] for job in new] == [2, 2]
    for job in new:
        finish(job)
    note = "These runs come from different code: regularizers/als.py."
    assert note in outputs.report() and note in outputs.closing_table("table1")
    assert note in (outputs.out / "table1" / "nll.tex").read_text()
    cells = [row["demo (generated)"] for row in outputs.table("accuracy")]
    assert cells == ["51.00 ± 1.00", "51.00 ± 1.00 (n=3, mixed code)"]
    assert len({row["code_hash"] for row in outputs.table("runs")[3:]}) == 2
    assert outputs.table("accuracy-paired")[0]["Verdict"].endswith("(different code)")


def test_single_runs_of_other_code_are_rows_of_their_own_and_pair_within_their_code(outputs):
    with edited("runner.training.loop"):
        for job in outputs.singles(BOTH, "seed=0", test=lambda config: 0.9):
            os.utime(job.folder.result, (1, 1))
    outputs.singles("regularizer=als", "seed=0")
    assert "different code: runner/training/loop.py." in outputs.report()
    rows = [(r["Settings"], r["Test accuracy (%)"], r["n"]) for r in outputs.table("overview")]
    assert rows == [
        ("", "90.00", "1"),
        ("code=v1", "90.00", "1"),
        ("code=v2 (newest)", "50.00", "1"),
    ]
    assert verdicts(outputs) == [
        ("code=v1", "no test: one pair"),
        ("code=v2 (newest)", "no test: one pair (different code)"),
    ]
    outputs.singles("regularizer=plain", "seed=0")
    outputs.report()
    assert [verdict for _, verdict in verdicts(outputs)] == ["no test: one pair"] * 2
    assert [row["Difference"] for row in outputs.table("accuracy-paired")] == ["+0.00"] * 2


def test_a_seed_on_a_fixed_split_counts_once_although_its_copies_score_differently(outputs):
    def by_split(config):
        return 0.5 + config["dataset"]["split_seed"] / 10

    jobs = outputs.sweep("dataset.split_seed=0,1,2", "sweep.name=s", test=by_split)
    for job, nodes in zip(jobs, [b"fixed", b"fixed", b"other"], strict=True):
        job.folder.held_out.write_bytes(nodes)
        edit(job, per_class={"nodes": [1, 2, 3]})
    assert "60.00 ± 14.14" in outputs.closing_table("s")


def test_a_run_that_went_on_from_other_codes_checkpoint_is_marked(outputs):
    edit(outputs.sweep("seed=0,1")[0], resumed_from="0123456789abcdef")
    assert "a run which --reuse resumed" in outputs.report()
    assert outputs.table("overview")[0]["n"] == "2, mixed code"


def test_an_earlier_releases_own_method_is_no_other_code_than_its_baseline(outputs):
    for job, source in zip(outputs.singles(BOTH, "seed=0"), [{}, {"mine": "0a"}], strict=True):
        stored = {"format": 1, "code": {"source": source}, "versions": {"code": "1b"}}
        job.folder.result.write_text(json.dumps(job.folder.read_result() | stored))
    assert "different code" not in outputs.report()
    outputs.singles("regularizer=als", "seed=0")
    assert "different code: the code of an earlier release." in outputs.report()
