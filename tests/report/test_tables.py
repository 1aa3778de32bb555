import json
import re
import shlex

import numpy as np
import pytest
from scipy import stats

from propagation.errors import InputError
from runner.config.compose import compose
from runner.store.metrics import ACCURACY
from tests.report.outputs import by_seed, fail
from tests.support.harness import refusal
from tests.support.runs import spec_of

GAIN = {"plain": 0.0, "ls": 0.0, "als": 0.05}


def noisy(config):
    name = config["regularizer"]["name"]
    rng = np.random.default_rng([config["seed"], config["dataset"]["split_seed"], len(name)])
    return by_seed(config) + GAIN[name] + rng.normal(0, 0.003)


def percents(jobs, regularizer):
    return [100 * noisy(job.config) for job in jobs if job.axes["regularizer"] == regularizer]


def test_cells_and_comparisons_agree_with_scipy(outputs):
    jobs = outputs.sweep("experiment=table1", "dataset=flickr", "backbone=mlp", test=noisy)
    text = outputs.report("table1")
    for row, name in zip(outputs.table("accuracy"), GAIN, strict=True):
        values = percents(jobs, name)
        assert row["Flickr"] == f"{stats.tmean(values):.2f} ± {stats.tstd(values):.2f}"
        assert row["Flickr"] in text
    assert [row["Paper"][:5] for row in outputs.table("accuracy")] == ["46.36", "46.03", "46.43"]

    rows = outputs.table("accuracy-paired")
    pairs = [(row["Regularizer"].lower(), row["Against"].lower()) for row in rows]
    assert pairs == [("ls", "plain"), ("als", "plain"), ("als", "ls")]
    tests = [stats.ttest_rel(percents(jobs, ours), percents(jobs, base)) for ours, base in pairs]
    for row, test in zip(rows, tests, strict=True):
        interval = float(row["95% interval low"]), float(row["95% interval high"])
        assert interval == pytest.approx(tuple(test.confidence_interval()))
        assert float(row["p (Holm) uncorrected"]) == pytest.approx(test.pvalue, abs=0, rel=1e-6)
    lowest = min(float(row["p (Holm) value"]) for row in rows)
    assert lowest == pytest.approx(3 * min(test.pvalue for test in tests), abs=0, rel=1e-6)
    assert [row["Verdict"] for row in rows] == ["unclear", "better", "better"]
    # ALS has the lower NLL and the higher ECE here.
    verdicts = [outputs.table(f"{name}-paired")[1]["Verdict"] for name in ("nll", "ece")]
    assert verdicts == ["better", "worse"]


def test_seeds_on_one_split_count_once_when_the_split_varies(outputs):
    axes = "regularizer=plain,als", "dataset.split=random", "dataset.split_seed=0,1,2", "seed=0,1"
    jobs = outputs.sweep(*axes, test=noisy)
    outputs.report()
    assert [row["n"] for row in outputs.table("overview")] == ["6", "6"]
    ours, base = (np.reshape(percents(jobs, name), (3, 2)).mean(1) for name in ("als", "plain"))
    (row,) = outputs.table("accuracy-paired")
    assert row["n"] == "3"
    assert float(row["p (Holm) value"]) == pytest.approx(stats.ttest_rel(ours, base).pvalue)


def test_a_split_that_ignores_its_seed_adds_no_runs(outputs):
    outputs.sweep("dataset.split_seed=0,1,2", "seed=0,1")
    outputs.report()
    assert outputs.table("overview")[0]["n"] == "2"


def test_unfinished_runs_are_named_and_only_shared_seeds_pair(outputs):
    jobs = outputs.sweep(
        "experiment=table1", "dataset=demo", "backbone=mlp", "seed=range(4)", test=noisy
    )
    jobs[0].folder.result.unlink()
    for job in jobs[4:8]:
        fail(job, "error", "The loss exploded.")
    jobs[11].folder.result.write_text('{"format": 1, "metrics": []}')
    text = outputs.report()
    plain, ls, als = (row["demo (generated)"] for row in outputs.table("accuracy"))
    assert plain.endswith("(n=3, 1 to do)") and als.endswith("(n=3, 1 damaged)")
    assert ls == "failed"
    assert text.count("The loss exploded.") == 1 and "3 more like it" in text
    assert f"{jobs[11].folder.result} is damaged" in text
    (row,) = outputs.table("accuracy-paired")
    difference = np.subtract(percents(jobs, "als"), percents(jobs, "plain"))[1:3].mean()
    assert (row["n"], float(row["Difference value"])) == ("2", pytest.approx(difference))


def test_absent_data_leaves_the_papers_value_beside_its_state(outputs):
    outputs.sweep("experiment=table4", data=False)
    assert "No data for ogbn_products" in outputs.report()
    row = outputs.table("accuracy")[2]
    assert (row["ogbn-products"], row["Paper"]) == ("lacking data", "84.28 ± 0.06")


def test_grand_table3_has_running_times_and_oom_cells(outputs):
    jobs = outputs.sweep(
        "experiment=grand-table3",
        "dataset=amazon2m",
        "backbone=grand,sgc,grand_plus",
        "dataset.split_seed=0",
        "seed=0,2",
    )
    for job in jobs[:2]:
        fail(job, "oom")
    text = outputs.report()
    times = [(row["Backbone"], row["Amazon2M"], row["Paper"]) for row in outputs.table("seconds")]
    assert times == [
        ("GRAND", "OOM", "–"),
        ("SGC", "11.0 ± 1.4", "69"),
        ("GRAND+ (P)", "11.0 ± 1.4", "188"),
        ("GRAND+ (A)", "11.0 ± 1.4", "136"),
        ("GRAND+ (S)", "11.0 ± 1.4", "80"),
    ]
    assert re.search(r"GRAND +\(a\) OOM +OOM", text) and "Time (s)" in text
    assert {row["Against"] for row in outputs.table("accuracy-paired")} == {"GRAND+ (P)"}


@pytest.mark.parametrize(
    ("override", "comparable"),
    [("train.epochs=3", True), ("dataset.split=full", False), ("post=temperature", False)],
)
def test_a_fixed_override_is_stated_and_may_remove_the_papers_value(outputs, override, comparable):
    outputs.sweep("experiment=grand-table2", "dataset=cora", "backbone=gcn", "seed=0", override)
    assert f"All runs have {override}." in outputs.report()
    assert outputs.table("accuracy")[0].get("Paper") == ("81.5 ± 0.6" if comparable else None)


def test_a_sweep_without_an_experiment_compares_within_each_backbone(outputs):
    outputs.sweep("backbone=mlp,sign", "regularizer=plain,ls,als", "seed=0,1,2", test=noisy)
    assert "demo is generated data" in outputs.report()
    rows = [(row["Backbone"], row["Regularizer"], row["n"]) for row in outputs.table("overview")]
    assert rows == [(b, r, "3") for b in ("MLP", "SIGN") for r in ("Plain", "LS", "ALS")]
    backbones = [row["Backbone"] for row in outputs.table("accuracy-paired")]
    assert backbones == ["MLP"] * 3 + ["SIGN"] * 3
    assert len(outputs.table("runs")) == 18


def test_a_backbones_only_row_still_names_what_its_run_added(outputs):
    outputs.singles("backbone=sign", "recipe=strong")
    outputs.singles("backbone=graphsage", "regularizer=plain", "also=[teacher]")
    outputs.singles("backbone=mlp", "regularizer=plain")
    outputs.report()
    assert [(row["Backbone"], row["Settings"]) for row in outputs.table("overview")] == [
        ("GraphSAGE", "also=[teacher]"),
        ("MLP", ""),
        ("SIGN + masked labels", "train.average=0.98"),
    ]


def test_a_tie_has_no_minus_sign():
    assert ACCURACY.text(0.3 - (0.1 + 0.2), sign="+") == "+0.00"


def test_single_runs_with_other_settings_are_never_averaged(outputs):
    outputs.singles("regularizer=plain,als", "seed=0,1")
    outputs.singles("regularizer=als", "train.lr=0.1", test=lambda config: 0.9)
    outputs.report()
    rows = {
        (row["Regularizer"], row["Settings"]): (row["Test accuracy (%)"], row["n"])
        for row in outputs.table("overview")
    }
    assert rows == {
        ("Plain", "train.lr=0.005"): ("50.50 ± 0.71", "2"),
        ("ALS", "train.lr=0.005"): ("50.50 ± 0.71", "2"),
        ("ALS", "train.lr=0.1"): ("90.00", "1"),
    }
    assert [row["Settings"] for row in outputs.table("accuracy-paired")] == ["train.lr=0.005"]


def test_runs_on_changed_data_are_never_averaged(outputs):
    _, second = outputs.singles("seed=0,1")
    result = second.folder.read_result()
    result["data"]["content"] = "edited"
    second.folder.result.write_text(json.dumps(result))
    outputs.report()
    assert [row["n"] for row in outputs.table("overview")] == ["1", "1"]


def test_table3_chooses_propagation_on_validation_alone(outputs):
    def steps(config):
        return config["backbone"]["steps"] / 20

    narrowed = "dataset=demo", "backbone=label_propagation"
    outputs.sweep("experiment=table3", *narrowed, valid=steps, test=lambda c: 1 - steps(c) / 2)
    text = outputs.report()
    assert "backbone.steps=10" in text and "the best of 7 trial(s)" in text
    assert [row["demo (generated)"] for row in outputs.table("accuracy")] == ["75.00"]


@pytest.mark.parametrize("choose", ["[train.lr]", "[]"])
def test_methods_with_their_own_grids_are_paired_or_the_report_says_why_not(
    outputs, tmp_path, choose
):
    file = tmp_path / "mine" / "experiment" / "own.yaml"
    file.parent.mkdir(parents=True)
    file.write_text(
        "# @package _global_\nexperiment:\n  name: own\n"
        f"  report: {{baselines: [als], choose: {choose}}}\n  grids:\n"
        "  - {regularizer: [als], train.lr: [0.1, 0.2]}\n"
        "  - {regularizer: [ls], train.lr: [0.3, 0.4]}\n"
    )
    outputs.sweep("experiment=own", "seed=0,1", config_dir=tmp_path / "mine")
    text = outputs.report()
    assert ("paired differences" in text) == (choose != "[]")
    assert ("There is no paired test" in text) == (choose == "[]")


def test_the_searched_preset_gives_the_run_that_won_on_validation(outputs):
    def wins(config):
        return 0.6 + 0.1 * (config["pacing"]["rate"] == -0.2)

    narrowed = "dataset=reddit", "backbone=mlp", "seed=100", "dataset.split=random", "train.lr=0.5"
    jobs = outputs.sweep("experiment=table6", *narrowed, valid=wins, test=lambda c: 1 - wins(c))
    command = re.search("chosen preset: (.*)", outputs.report())[1]
    assert [outputs.table(name)[0]["r"] for name in ("in-force", "chosen")] == ["-0.001", "-0.2"]
    _, _, _, config_dir, *overrides = shlex.split(command)
    config = compose([*overrides, "seed=100", *outputs.places], outputs.root / config_dir)
    assert spec_of(config).folder == max(jobs, key=lambda job: wins(job.config)).folder


@pytest.mark.parametrize(
    "content", ["", "[]", '{"format": 1}', '{"format": 1, "experiment": {}, "jobs": [3]}', "\0\xff"]
)
def test_a_damaged_manifest_costs_only_its_section(outputs, content):
    outputs.singles("seed=0")
    (outputs.root / "sweeps").mkdir()
    (outputs.root / "sweeps" / "broken.json").write_text(content)
    text = outputs.report()
    assert "broken.json is damaged" in text and "50.00" in text
    with pytest.raises(InputError, match=r"broken\.json is damaged"):
        outputs.report("broken")


def test_wrong_places_and_names_get_a_remedy(outputs):
    with pytest.raises(InputError, match="holds no sweep and no finished run"):
        outputs.report()
    outputs.sweep("sweep.name=mine")
    with pytest.raises(InputError, match="Choose from: mine"):
        outputs.report("other")
    outputs.out.write_text("kept")
    with pytest.raises(InputError, match="Choose another --out"):
        outputs.report()
    assert outputs.out.read_text() == "kept"


def test_keys_are_chosen_on_each_splits_own_validation_nodes(outputs):
    def suits(config):
        return 0.5 + 0.1 * (config["backbone"]["steps"] == 2 + config["dataset"]["split_seed"])

    axes = "backbone.steps=2,3", "backbone.residual=0.1", "dataset.split_seed=0,1"
    narrowed = "experiment=table3", "dataset=demo", "backbone=label_propagation"
    outputs.sweep(*narrowed, *axes, valid=suits, test=lambda c: c["backbone"]["steps"] / 10)
    outputs.report()
    assert [row["demo (generated)"] for row in outputs.table("accuracy")] == ["25.00 ± 7.07"]
    assert [row["Overrides"][-1] for row in outputs.table("chosen")] == ["2", "3"]


def test_a_wrong_report_key_is_refused_before_any_training(outputs):
    for flags in ([], ["--dry-run"]):
        wrong = "experiment=demo", "experiment.report.metrics=[acuracy]", *outputs.places
        assert "experiment.report.metrics=" in refusal("train", *wrong, *flags)
    assert not outputs.root.exists()


def test_a_misspelt_report_key_costs_no_result(outputs):
    outputs.sweep("experiment=demo", "regularizer=als", "+experiment.report.veiw=losses")
    text = outputs.report()
    assert "Did you mean experiment.report.view?" in text and "51.00 ± 1.00" in text
