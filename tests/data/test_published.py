"""Data that only bears a published graph's name is told from that graph."""

import shutil

import pytest
import torch

import runner.data
from runner.config.compose import compose
from runner.store import published
from scripts import layouts

REAL = ["cora", "citeseer", "pubmed", "actor", "coauthor_cs", "amazon_computers", "imdb"]
REAL += ["minesweeper", "squirrel_filtered", "chameleon_filtered"]


@pytest.mark.parametrize("name", REAL)
def test_a_real_graph_passes(name, real_data, load):
    assert load(name, real_data, split="random").differences == []


def test_other_files_with_the_same_sizes_do_not_pass_for_cora(real_data, load, tmp_path):
    raw = shutil.copytree(real_data / "Cora", tmp_path / "Cora", copy_function=shutil.copyfile)
    index = raw / "raw" / "ind.cora.test.index"
    index.write_text("\n".join(sorted(index.read_text().split())))
    assert load("cora").differences == ["files with other hashes"]


def test_a_stand_in_in_the_published_folder_is_named(load, tmp_path, caplog):
    (tmp_path / "Reddit2/raw").mkdir(parents=True)
    layouts.graphsaint(tmp_path / "Reddit2/raw")
    found = load("reddit", edition="sparse").differences
    assert found[1].endswith("edges instead of 11,606,919")
    assert found[-1].endswith("instead of 153,932 / 23,699 / 55,334")
    assert "is not the published reddit" in caplog.text


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", "none"),
        ("dataset.edition=sparse backbone=sign", "standardize"),
        ("dataset.edition=sparse dataset.normalize=none", "none"),
        ("experiment=table1 backbone=mlp", "standardize"),
        ("experiment=table1 backbone=mlp experiment.reddit_edition=dense", "none"),
    ],
)
def test_only_the_sparse_reddit_is_standardised_unasked(words, expected, tmp_path):
    section = compose(["dataset=reddit", *words.split()])["dataset"]
    assert section["normalize"] == expected
    if expected == "standardize":
        (tmp_path / "Reddit2/raw").mkdir(parents=True)
        layouts.graphsaint(tmp_path / "Reddit2/raw")
        deviation, mean = torch.std_mean(
            runner.data.load(section, tmp_path, tmp_path).graph.features, 0, correction=0
        )
        assert max(mean.abs().max(), (deviation - 1).abs().max()) < 1e-5


def test_a_generated_graph_with_all_the_advertised_sizes_does_not_pass():
    sizes = {"nodes": 2_449_029, "edges": 61_859_140, "features": 100, "classes": 47}
    found = published.differences("ogbn_products", sizes, [196_615, 39_323, 2_213_091])
    assert found == ["61,859,140 edges instead of 61,859,012"]


@pytest.mark.parametrize(
    ("name", "content", "classes", "expected"),
    [
        ("cora", published.GRAPHS["cora"]["content"], 7, ""),
        ("flickr", "any", 7, "unverified"),
        ("flickr", "any", 3, "not the published graph"),
        ("mine", "any", 3, ""),
    ],
)
def test_an_earlier_releases_run_is_judged_by_what_it_stored(name, content, classes, expected):
    result = {"data": {"name": name, "content": content}, "class_names": ["c"] * classes}
    assert published.mark(result) == expected
