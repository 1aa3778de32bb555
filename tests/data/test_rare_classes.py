"""Which data has a rare class, and so is scored by macro-F1 with tuned offsets."""

import numpy as np
import pandas as pd
import pytest
import torch

import runner.data
from runner.training.task import OneLabel, metric_for, with_tuned_offsets
from scripts import layouts

N = 200
PART = np.resize(["train", "train", "valid", "test"], N)
EDGES = np.array([range(N - 1), range(1, N)])


def table(small):
    """The first `small` nodes have the smaller of two classes. Under 50 of them, it is rare."""
    return pd.DataFrame({"id": range(N), "label": np.arange(N) < small, "x": np.sin(range(N))})


def rule(dataset):
    task = with_tuned_offsets(OneLabel(classes=2, metric="roc_auc"), dataset, dataset.graph)
    return metric_for(dataset, "auto"), task.log_shares is not None


RARE, USUAL = ("macro_f1", True), ("accuracy", False)


@pytest.mark.parametrize(("small", "expected"), [(49, RARE), (51, USUAL)])
def test_all_splits_of_a_table_get_one_rule(small, expected, read, tmp_path):
    nodes, rng = table(small), np.random.default_rng(0)
    splits = {f"split_{number}": rng.permutation(PART) for number in range(4)}
    for seed, (name, words) in enumerate(splits.items()):
        np.savez(tmp_path / "s.npz", **{part: words == part for part in set(words)})
        assert rule(read(nodes, split_seed=seed)) == expected
        assert rule(read(nodes, split=str(tmp_path / "s.npz"))) == expected
        assert rule(read(nodes.assign(**splits), split_seed=seed)) == expected
        assert rule(read(nodes.assign(**splits), split_column=name)) == expected


def test_held_out_labels_have_no_say_under_the_datas_only_split(read):
    nodes = table(80).assign(split=PART)
    assert rule(read(nodes.assign(label=nodes.label & (PART == "train")))) == USUAL


def skewed(data_root):
    return runner.data.RawGraph(EDGES, np.arange(N) < 9, np.eye(N))


def test_the_rule_holds_for_any_graph_but_the_named_ones(load, tmp_path):
    from torch_geometric.data import Data

    data = Data(torch.eye(N), torch.tensor(EDGES), y=(torch.arange(N) < 9).long())
    assert rule(runner.data.from_pyg(data)) == RARE
    assert rule(runner.data.load({"_target_": f"{__name__}.skewed"}, tmp_path, tmp_path)) == RARE

    folder = tmp_path / "Amazon/Computers/raw"
    folder.mkdir(parents=True)
    keys = layouts.csr_keys("adj_", layouts.ADJACENCY) | layouts.csr_keys("attr_", layouts.WORDS)
    labels = (np.arange(len(layouts.LABELS)) < 5).astype(int)
    np.savez(folder / "amazon_electronics_computers.npz", **keys, labels=labels)
    assert rule(load("pyg", cls="Amazon", args={"name": "Computers"})) == RARE
    assert rule(load("amazon_computers")) == USUAL
