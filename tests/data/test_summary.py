from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import f1_score

from runner.data import from_pyg, summary

N = 40
PART = np.repeat(["train", "valid", "test"], [20, 10, 10])
NODES = pd.DataFrame({"id": range(N), "label": [*"aaaab"] * 8, "x": 1, "y": 2, "part": PART})
EDGES = pd.DataFrame({"source": range(N - 3), "target": range(1, N - 2)})


def test_the_summary_of_a_plausible_table(read):
    dataset = read(NODES, EDGES, split_column="part")
    assert summary.summary(dataset)[:2] == [
        "table: 40 nodes (2 isolated), 37 edges, 2 features, 2 classes",
        "Split: 20 train, 10 valid, 10 test. "
        "Always guessing 'a' gives accuracy 80.00% on valid and 80.00% on test.",
    ]
    assert summary.warnings(dataset) == []


def test_the_summary_counts_the_test_nodes_of_untrained_classes(read):
    dataset = read(NODES.assign(label=[*"ab"] * 19 + [*"cc"]), EDGES, split_column="part")
    assert "No training node has 'c'. Its 2 test labels count as errors." in summary.summary(
        dataset
    )


def test_an_outsized_feature_is_warned_of():
    from torch_geometric.data import Data

    x, edges = torch.tensor([[1.0, 2, 5000]] * N), torch.tensor(EDGES.to_numpy()).T
    [warning] = summary.warnings(from_pyg(Data(x, edges, y=torch.arange(N) % 2)))
    assert "column 2 is about 2,500 times" in warning


def test_isolated_nodes_are_warned_of_and_a_slash_in_a_name_is_not(read):
    [warning] = summary.warnings(read(NODES.assign(label=["Rap/Hip Hop", "Pop"] * 20)))
    assert warning.startswith("38 of 40 nodes have no edge")


def test_the_constant_guess_is_the_best_one_where_training_has_equal_classes(read):
    dataset = read(NODES.assign(label=[*"ab"] * 10 + [*"abbbb"] * 4), EDGES)
    assert summary.guessing(dataset, dataset.graph.valid, "accuracy") == (["b"], 0.8)


def test_the_constant_guess_of_several_labels_is_the_best_one(read):
    dataset = read(NODES.assign(label=["a|b", "a", "b", "a|c", "a|d"] * 8), label_separator="|")
    true = dataset.labels[dataset.graph.valid].numpy()
    guesses = (np.tile(guess, (len(true), 1)) for guess in product((0, 1), repeat=4))
    best = max(f1_score(true, guess, average="micro") for guess in guesses)
    assert summary.guessing(dataset, dataset.graph.valid, "micro_f1") == (
        ["a", "b"],
        pytest.approx(best),
    )


@pytest.mark.parametrize("count", [7, 10_000, 10_001, 111_000_000])
def test_the_scale_check_reads_a_few_stretches_from_end_to_end(count):
    rows = summary.sampled_rows(count).numpy()
    assert (len(set(rows)), rows[0], rows[-1]) == (min(count, 10_000), 0, count - 1)
    assert (np.diff(rows) != 1).sum() < 20
