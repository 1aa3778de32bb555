"""A report says where its data or its settings are not the paper's."""

import json
import re

import pytest
from matplotlib.figure import Figure

from runner.store import manifest

CELL = "experiment=table1", "backbone=mlp", "regularizer=als"
MARKED = "ogbn-products (not the published graph)"


def edit(job, **fields):
    """A field that is None is left out, as in the results of earlier releases."""
    result = job.folder.read_result() | fields
    job.folder.result.write_text(json.dumps({k: v for k, v in result.items() if v is not None}))


def test_other_data_is_named_in_every_format_and_has_no_paper_column(outputs, monkeypatch):
    titles = []
    monkeypatch.setattr(Figure, "suptitle", lambda self, text, **_: titles.append(text))
    axes = "dataset=ogbn_products", "regularizer=plain,als", "seed=0"
    unfinished, job = outputs.sweep(*CELL, *axes, curves=True)
    unfinished.folder.result.unlink()
    edit(job, data_differences=["9 nodes instead of 2,449,029"])
    assert f"{MARKED} has 9 nodes instead of 2,449,029." in outputs.report()
    assert MARKED in outputs.table("accuracy")[0] and "Paper" not in outputs.table("accuracy")[0]
    for name in ("report.md", "report.html", "table1/nll.tabular.tex"):
        text = (outputs.out / name).read_text()
        assert MARKED in text and "61.0" not in text.partition("base64")[0]
    assert outputs.table("runs")[0]["dataset"] == "ogbn_products (not the published graph)"
    assert titles == [MARKED]


def test_an_earlier_releases_runs_are_unverified_until_one_checks_their_files(outputs):
    old, new = outputs.sweep(*CELL, "dataset=flickr", "seed=0,1")
    edit(old, data_differences=None, class_names=list("abcdefg"))
    outputs.report()
    assert {"Flickr", "Paper"} <= outputs.table("accuracy")[0].keys()
    new.folder.result.unlink()
    assert "did not record whether" in outputs.report()
    row = outputs.table("accuracy")[0]
    assert "Flickr (unverified)" in row and "Paper" not in row


@pytest.mark.parametrize("data", [True, False])
@pytest.mark.parametrize("edition", ["sparse", "dense"])
def test_both_editions_of_reddit_have_the_als_papers_column_and_a_note(outputs, edition, data):
    axes = "dataset=reddit", "seed=0", f"experiment.reddit_edition={edition}"
    outputs.sweep(*CELL, *axes, data=data)
    outputs.report()
    row = outputs.table("accuracy")[0]
    assert row["Paper"] == "71.91 ± 0.06"
    assert "read the dense one in 2021" in row[f"Reddit ({edition}) note"]


def test_inferred_presets_and_doubtful_cells_are_marked_in_every_format(outputs):
    outputs.sweep("experiment=table1", "regularizer=plain", "seed=0", data=False)
    text = outputs.report()

    def cells_with(words):
        rows = outputs.table("accuracy")
        return {f"{r['Backbone']}, {key[:-5]}" for r in rows for key in r if words in r[key]}

    assert cells_with("Will probably") == {"Cluster-GCN, ogbn-products", "SIGN, ogbn-mag"}
    assert cells_with("our guess") == {
        *(f"{name}, Flickr" for name in ("GraphSAGE", "Cluster-GCN", "MLP")),
        *(f"{name}, Reddit (sparse)" for name in ("GraphSAINT", "MLP", "SIGN")),
        "SIGN, ogbn-mag",
    }
    mark = re.search(r"\((\w)\) Will probably be lower", text)[1]
    assert f"({mark}) lacking data" in text
    for name, marked in {
        "report.md": f"| ({mark}) lacking data | 80.16",
        "report.html": f">{mark}</sup> lacking data",
        "table1/accuracy.tex": rf"\textsuperscript{{{mark}}}\,lacking data & 80.16",
        "table1/accuracy.tabular.tex": rf"\textsuperscript{{{mark}}}\,lacking data & 80.16",
    }.items():
        page = (outputs.out / name).read_text("utf-8")
        assert marked in page and f"({mark}) Will probably be lower" in page


def test_the_table_of_sizes_names_other_data(outputs):
    plan = outputs.plan("experiment=table5", "dataset=ogbn_products")
    counts = ["nodes", "edges", "classes", "features", "train", "valid", "test", "homophily"]
    plan.jobs[0].statistics = dict.fromkeys(counts, 1)
    manifest.write(outputs.root, plan.manifest)
    outputs.report()
    assert [row["Data set"] for row in outputs.table("statistics")] == [MARKED]


def test_settings_that_came_through_table6s_preset_stand_beside_the_table(outputs):
    def wins(config):
        return 0.6 + 0.1 * (config["regularizer"]["steps"] == 10)

    cell = "dataset=flickr", "backbone=mlp"
    outputs.sweep("experiment=table6", *cell, "seed=100", "train.epochs=1", valid=wins)
    outputs.report("table6")
    outputs.sweep(*CELL, *cell, "seed=0", config_dir=outputs.out / "table6/conf")
    note = "MLP on Flickr differs from the shipped settings: train.epochs=1, regularizer.steps=10."
    assert note in outputs.report("table1")
    assert note in (outputs.out / "table1/accuracy.tex").read_text()

    earlier = manifest.read(outputs.root / "sweeps/table1.json")
    del earlier["jobs"][0]["changes"], earlier["jobs"][0]["edition"]
    manifest.write(outputs.root, earlier)
    assert "has a preset that was chosen on validation" in outputs.report("table1")
