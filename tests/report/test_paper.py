"""Named methods, and the tables and figures that a paper takes from several methods."""

import re

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

from propagation.errors import InputError
from runner.report import statistics
from tests.report.outputs import fail
from tests.report.test_caveats import edit
from tests.report.test_figures import section_of

METHODS = """
    No network: backbone=label_propagation
    R&D 50%: backbone=mlp
    Narrow: {backbone: sign, backbone.hidden: 8}
    Mine: backbone=sign
"""
NAMES = ["No network", "R&D 50%", "Narrow", "Mine"]


@pytest.fixture
def named(outputs, tmp_path):
    def sweep(*overrides, methods=METHODS, key="methods", **scores):
        file = tmp_path / "mine" / "experiment" / "own.yaml"
        file.parent.mkdir(parents=True, exist_ok=True)
        grids = "[{dataset: [demo], regularizer: [plain], seed: range(2), train.epochs: [3]}]"
        head = f"# @package _global_\nexperiment:\n  name: own\n  grids: {grids}\n"
        file.write_text(f"{head}  {key}: {methods}")
        return outputs.sweep("experiment=own", *overrides, config_dir=tmp_path / "mine", **scores)

    return sweep


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    monkeypatch.setattr("runner.report.files.pictures", lambda figure: ({"png": b""}, ""))


def skill(config):
    backbone = config["backbone"]
    place = ["label_propagation", "mlp", "sign"].index(backbone["name"])
    turned = config["dataset"]["name"] == "actor" and backbone["name"] == "mlp"
    return 0.4 + place / 10 - (backbone.get("hidden") == 8) / 20 + turned / 4 + config["seed"] / 50


def test_the_main_table_has_each_data_sets_metric_and_split_and_the_ranks(outputs, named):
    jobs = named("dataset=cora,citeseer,actor,minesweeper", test=skill)
    for job in jobs[-8:]:
        scores = job.folder.read_result()["metrics"]
        edit(job, metrics={s: x | {"roc_auc": x["accuracy"] + 0.3} for s, x in scores.items()})
    outputs.report()
    rows = outputs.table("main")
    assert [row["Method"] for row in rows] == NAMES and list(rows[0])[-1] == "rank"
    assert [row["rank"] for row in rows] == ["4.00", "2.50", "2.25", "1.25"]
    assert rows[3]["minesweeper (synthetic)"] == "91.00 ± 1.41"
    assert rows[3]["minesweeper (synthetic) measure"] == "ROC-AUC, public split"
    latex = (outputs.out / "own" / "main.tex").read_text("utf-8")
    assert re.search(r"R\\&D 50\\% & 51\.00[^&]*& 51\.00[^&]*& \\textbf\{76\.00", latex)
    assert "Friedman" in latex and (outputs.out / "own" / "critical-difference.png").exists()


def test_a_method_out_of_memory_ranks_last_and_an_unfinished_column_not_at_all(outputs, named):
    jobs = named("dataset=cora,actor", test=skill)
    fail(jobs[6], "oom"), fail(jobs[7], "oom"), jobs[-1].folder.result.unlink()
    outputs.report()
    assert [row["rank"] for row in outputs.table("main")] == ["3.00", "2.00", "1.00", "4.00"]


def test_by_dataset_shows_each_data_set_in_its_own_metric(outputs):
    cell = "experiment=table1", "dataset=cora,minesweeper", "backbone=mlp", "seed=0"
    for job in outputs.sweep(*cell):
        scores = job.folder.read_result()["metrics"]
        edit(job, metrics={split: x | {"roc_auc": 0.9} for split, x in scores.items()})
    outputs.report()
    assert "minesweeper" not in str(outputs.table("accuracy") + outputs.table("accuracy-paired"))
    assert outputs.table("roc_auc")[0]["minesweeper (synthetic)"] == "90.00"


def test_the_cost_table_has_a_dash_for_what_a_run_did_not_store(outputs, named):
    for job in named()[-2:]:
        seconds = {"total": 9.0, "epoch": 0.25 + job.config["seed"], "inference": 0.00042}
        edit(job, seconds=seconds, parameters=12345, peak_memory_mb=400.2)
    outputs.report()
    columns = "Parameters", "Peak memory (MB)", "Epoch (s)", "Inference (s)", "In all (s)", "Device"
    old, *_, new = ([row[name] for name in columns] for row in outputs.table("cost"))
    assert new == ["12,345", "400", "0.750", "0.00042", "9.0", "cpu (threads: 1)"]
    assert old[:5] == ["–"] * 4 + ["10.5"]


def test_figures_overlay_the_methods_in_colours_of_their_own(outputs, named):
    for job in named(curves=True):
        low = skill(job.config)
        edit(job, by_degree={"nodes": [2, 30, 0, 50], "score": [1, low, None, 0.9]})
    drawn = {}
    for figure in section_of(outputs).figures:
        figure.draw(canvas := Figure(figure.size))
        legend = canvas.legends[0]
        colors = [handle.get_color() for handle in legend.legend_handles]
        drawn[figure.name] = canvas.axes, [text.get_text() for text in legend.get_texts()], colors
    (score, _), labels, colors = drawn["learning-curves-demo"]
    assert labels == NAMES[1:] and len(set(colors)) == len(score.lines) == 3
    (axis,), labels, _ = drawn["by-degree-demo"]
    assert labels == NAMES and [c.lines[0].get_color() for c in axis.containers[1:]] == colors
    assert [tick.get_text() for tick in axis.get_xticklabels()] == ["1\n(30)", "4–7\n(50)"]
    assert np.allclose(axis.containers[3].lines[0].get_ydata().tolist(), [61, 90])
    assert "by-homophily-demo" not in drawn


def test_what_a_run_decides_by_itself_cuts_no_row(outputs):
    jobs = outputs.sweep("dataset.split=random", "dataset.split_seed=0,1", "seed=0")
    for job, score in zip(jobs, (0.5, 0.7), strict=True):
        scores = {
            s: x | {"accuracy": score} for s, x in job.folder.read_result()["metrics"].items()
        }
        edit(job, decided={"dataset.directed": score > 0.6}, metrics=scores)
    outputs.report()
    assert [row["n"] for row in outputs.table("overview")] == ["2"]
    assert outputs.table("chosen")[1]["Overrides"] == "dataset.directed=true"


def test_a_replaced_report_keeps_only_the_users_files(outputs):
    outputs.sweep("regularizer=plain,als", "sweep.name=s")
    outputs.report()
    (outputs.out / "s" / "mine.tex").write_text("kept")
    outputs.sweep("regularizer=plain", "sweep.name=s")
    outputs.report()
    assert not [*outputs.out.glob("s/*paired*"), *outputs.out.glob("s/main*")]
    assert (outputs.out / "s" / "mine.tex").exists()


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("method=Mine,Narrow", ["Narrow", "Mine"]),
        ("backbone=mlp,sgc", ["R&D 50%", "sgc"]),
        ("backbone.hops=1", NAMES),
    ],
)
def test_the_command_line_selects_methods_and_reaches_those_that_have_a_key(
    named, override, expected
):
    assert [job.axes["method"] for job in named(override, "seed=0")] == expected


@pytest.mark.parametrize(
    ("override", "file", "message"),
    [
        ("backbone.hidden=4", {}, "Narrow and Mine have the same settings"),
        ("method=mine", {}, "Did you mean method=Mine?"),
        ("backbone.hiden=4", {}, "Unknown key backbone.hiden"),
        (
            "seed=0",
            {"methods": "{A: backbone=sgc backbone.gate=1, B: backbone=mlp}"},
            "backbone.gate",
        ),
        ("seed=0", {"methods": "[mlp, sign]"}, "experiment.methods="),
        ("seed=0", {"key": "method"}, "Did you mean experiment.methods?"),
        ("train.lr=interval(0.1,1)", {}, "has no list of values"),
    ],
)
def test_bad_methods_are_refused(named, override, file, message):
    with pytest.raises(InputError, match=re.escape(message)):
        named(override, **file)


def test_ranks_and_friedmans_test_agree_with_scipy():
    scores = np.random.default_rng(0).normal(np.arange(5) / 4, 1, (30, 5)).round(1)
    ranks = statistics.ranks(scores)
    assert np.array_equal(ranks, stats.rankdata(-scores, axis=1))
    assert statistics.friedman(ranks) == pytest.approx(
        stats.friedmanchisquare(*scores.T)[1], abs=0.01
    )
    # Demšar (2006) has q = 2.569 for four methods.
    assert statistics.critical_difference(14, 4) == pytest.approx(
        2.569 * (20 / 84) ** 0.5, rel=1e-3
    )
