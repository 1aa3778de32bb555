"""Tables and verdicts from CSV files, against SciPy."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from runner.commands.cli import main
from runner.report import runs_csv
from runner.report.sections import of_sweep
from runner.store.spreadsheet import csv_text


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def runs(regularizer, valid, test=None, **changes):
    """`valid` and `test` are accuracies by seed."""
    cells = {"dataset": "graph", "split": "public", "data": "0a", "stage": "final"}
    cells |= {"backbone": "cluster_gcn", "regularizer": regularizer}
    rows = []
    for seed, (v, t) in enumerate(zip(valid, valid if test is None else test, strict=True)):
        scores = {"valid_accuracy": v, "accuracy": t, "nll": 1 - t, "ece": t / 10}
        scores |= {"nll_temperature": (1 - t) / 2, "ece_temperature": t / 20}
        own = {name: float(score) for name, score in scores.items()}
        rows.append(cells | own | {"seed": seed, "id": f"{regularizer}{seed}"} | changes)
    return rows


def text(rows):
    columns = list(dict.fromkeys(key for row in rows for key in row))
    return csv_text([columns, *([row.get(key) for key in columns] for row in rows)])


def section(rows):
    Path("rows.csv").write_text(text(rows))
    return of_sweep(runs_csv.read([Path("rows.csv")]), None)


def noisy(mean, seed):
    return np.random.default_rng(seed).normal(mean, 0.01, 10)


def column(found, table_name, name):
    (table,) = (t for t in section(found).tables if t.name == table_name)
    return [row[table.header.index(name)] for row in table.rows]


def rebuild(folder, *texts):
    paths = [folder / f"{index}.csv" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return main(["study", "--from", *map(str, paths), "--out", str(folder / "out")])


def test_each_row_meets_the_earlier_ones_that_differ_in_one_key():
    plain, ls, als, balanced = (noisy(0.7 + i / 50, i) for i in range(4))
    found = runs("plain", plain) + runs("ls", ls) + runs("als", als)[::-1]
    found += runs("als", balanced, variant="backbone.balanced=true")
    means = [cell.numbers["mean"] for cell in column(found, "overview", "Test NLL")]
    assert means == pytest.approx([(1 - x.mean()) / 2 for x in (plain, ls, als, balanced)])
    pairs = [(ls, plain), (als, plain), (als, ls), (balanced, als)]
    gains = [cell.numbers["value"] for cell in column(found, "accuracy-paired", "Difference")]
    assert gains == pytest.approx([100 * (ours - base).mean() for ours, base in pairs])
    p = [cell.numbers["uncorrected"] for cell in column(found, "accuracy-paired", "p (Holm)")]
    assert p == pytest.approx([stats.ttest_rel(*pair).pvalue for pair in pairs], abs=0, rel=1e-6)


def noise(error, seed):
    """The column valid_noise of a score with this standard error."""
    parts = np.random.default_rng(seed).normal(size=32)
    return " ".join(map(str, error * parts / np.linalg.norm(parts)))


@pytest.mark.parametrize(
    ("ls", "plain", "error", "verdict"),
    [
        (noisy(0.85, 0), noisy(0.8, 1), 0.005, "is real"),
        (noisy(0.85, 0), noisy(0.8, 1), 0.04, "may be luck"),
        ([0.9] * 10, [0.8] * 10, 0.01, "is real"),
        ([0.9] * 10, [0.8] * 10, 0.05, "may be luck"),
        ([0.9, 0.9], [0.6, 0.89], 0.001, "may be luck"),
        ([0.9], [0.8], 0.001, "may be luck"),
        (noisy(0.85, 0), noisy(0.8, 1), None, "may be luck"),
    ],
    ids=["clear", "few nodes", "equal runs", "equal on few", "bad seed", "one run", "old file"],
)
def test_the_verdict_follows_validation_whatever_the_test_scores(ls, plain, error, verdict):
    found = runs("plain", plain, ls, valid_noise=error and noise(error, 0), chance=0.2)
    found += runs("ls", ls, plain, valid_noise=error and noise(error, 1), chance=0.2)
    (lead,) = section(found).notes
    assert lead.startswith("graph. Best of 2 on validation: LS")
    assert f"runner-up, Plain, {verdict}" in lead
    assert "the difference is -" in lead and "only guess" not in lead


def test_the_verdict_says_when_all_methods_only_guess():
    found = runs("plain", [0.3, 0.3], valid_noise=noise(0.02, 0), chance=0.5)
    found += runs("ls", [0.51, 0.51], valid_noise=noise(0.02, 1), chance=0.5)
    (lead,) = section(found).notes
    assert "all the methods only guess" in lead and "may be luck" in lead


@pytest.mark.parametrize(("metric", "words"), [("roc_auc", "ROC-AUC"), ("micro_f1", "micro-F1")])
def test_another_metric_decides_and_is_shown(tmp_path, metric, words):
    found = runs("plain", [0.9], metric=metric, valid_score=0.5, score=0.4)
    found += runs("ls", [0.1], metric=metric, valid_score=0.7, score=0.6)
    assert rebuild(tmp_path, text(found)) == 0
    best = f"LS. Validation {words} (%) 70.00 (n=1), test {words} (%) 60.00 (n=1)."
    assert best in (tmp_path / "out" / "report.md").read_text("utf-8")


def test_a_setting_that_lacks_seeds_cannot_win():
    found = runs("ls", [0.99]) + runs("plain", [0.5, 0.6])
    assert "validation: Plain" in section(found).notes[0]
    assert [cell.text for cell in column(found, "overview", "n")] == ["1, 1 missing", "2"]


def test_files_join_into_one_page_and_names_stay_text(tmp_path):
    first, second = runs("ls", [0.5, 0.6]), runs("ls", [0.7, 0.8], dataset="=a|<b>, é")
    texts = (
        text(first),
        text(second),
        "\ufeff" + text(first).replace(",", ", ").replace("seed", "Seed"),
    )
    assert rebuild(tmp_path, *texts) == 0
    joined = runs_csv.read([tmp_path / "out" / "runs.csv"]).runs
    assert [run.record.numbers["accuracy"] for run in joined] == [0.5, 0.6, 0.7, 0.8]
    assert "\n\"'=a|" in (tmp_path / "out" / "runs.csv").read_text("utf-8")
    page = (tmp_path / "out" / "report.md").read_text("utf-8")
    assert "| graph |" in page and r"| =a\|\<b\>, é |" in page


def test_a_file_without_the_code_column_joins_a_newer_one_and_the_tables_say_so(tmp_path):
    old, new = runs("ls", [0.5, 0.6]), runs("ls", [0.5, 0.6, 0.7], code="regularizers.ls=0a")
    assert rebuild(tmp_path, text(old), text(new)) == 0
    page = (tmp_path / "out" / "report.md").read_text("utf-8")
    assert "| 3, mixed code |" in page and "the code of an earlier release" in page


GOOD = text(runs("ls", [0.5, 0.75]))


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (text(runs("plain", [0.5], data="1b")), "differ in their data or overrides"),
        (text(runs("ls", [0.5], seed=7, tuned="a=1")), "settings chosen for ls"),
        (text(runs("ls", [0.6])), "two results for one run"),
        (text(runs("ls", [0.6], stage="tuning")), "both tuning and measuring"),
        (GOOD.replace("0.75,0.75", "0.75,75"), "1.csv, line 3: accuracy cannot be '75'"),
        (GOOD.replace("0.75,0.75", "0.75,"), "1.csv, line 3: accuracy cannot be ''"),
        (GOOD[:-12], "1.csv, line 3 has another number of cells"),
        (GOOD.replace(",", ";"), "with commas between its cells"),
        (GOOD.encode("utf-16"), "1.csv is not UTF-8"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_files_that_are_damaged_or_disagree_are_refused(tmp_path, capsys, other, message):
    assert rebuild(tmp_path, GOOD, other) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
