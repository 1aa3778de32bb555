"""What runs store for the figures by degree and homophily and for the verdict, by brute force."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score

from propagation.graph import Graph, undirected
from runner.data.dataset import Dataset
from runner.training import breakdowns
from runner.training.evaluation import Evaluator
from runner.training.task import OneLabel, SeveralLabels

CPU = torch.device("cpu")


def random_data(nodes, classes=2, several=False):
    """A tenth of the nodes has no label."""
    rng = np.random.default_rng(0)
    labels = torch.tensor(rng.integers(classes, size=nodes))
    labels = torch.tensor(rng.random((nodes, classes)) < 0.3) if several else labels
    train, valid, test, unlabelled = torch.randperm(nodes).tensor_split(
        [nodes // 10, nodes // 2, nodes * 9 // 10]
    )
    labels[unlabelled] = False if several else -1
    adjacency = undirected(*(nodes * rng.random((2, 2 * nodes)) ** 2).astype(int), nodes)
    graph = Graph(torch.zeros(nodes, 1), adjacency, train, valid, test, labels[train], classes)
    return Dataset("random", graph, labels, list(map(str, range(classes))), np.arange(nodes))


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc", "micro_f1"])
def test_the_bins_agree_with_scikit_learn(metric, monkeypatch):
    monkeypatch.setattr(breakdowns, "ENTRIES_AT_ONCE", 100)
    several = metric == "micro_f1"
    data, logits = random_data(600, 2 + several, several), torch.randn(600, 2 + several)
    task = (SeveralLabels if several else OneLabel)(classes=2 + several, metric=metric)
    found = Evaluator(data, CPU, [], task).final(logits)

    edges, labels = data.graph.adjacency.to_dense().long().numpy(), data.labels.numpy()
    hot = labels if several else labels[:, None] == np.arange(2)
    alike, labelled = (edges * (hot @ hot.T)).sum(1), edges @ hot.any(1)
    bins = {
        "by_degree": np.array([int(degree).bit_length() for degree in edges.sum(1)]),
        "by_homophily": np.where(labelled, np.minimum(5 * alike // labelled.clip(1), 4), -1),
    }
    test = data.graph.test.numpy()
    for name, places in bins.items():
        assert found[name]["nodes"] == np.bincount(places[test] + 1)[1:].tolist()
        nodes = test[places[test] == 2]
        if several:
            predicted = logits[nodes].sigmoid() >= found["threshold"]
            expected = f1_score(labels[nodes], predicted, average="micro")
        elif metric == "roc_auc":
            expected = roc_auc_score(labels[nodes], logits[nodes].diff()[:, 0])
        else:
            expected = accuracy_score(labels[nodes], logits[nodes].argmax(1))
        assert found[name]["score"][2] == pytest.approx(expected)


@pytest.mark.parametrize("nodes", [2000, 40_000], ids=["whole", "sampled"])
def test_the_noise_is_the_standard_error_of_a_share(nodes, monkeypatch):
    monkeypatch.setattr(breakdowns, "SAMPLED_LOGITS", 0)
    data = random_data(nodes)
    evaluator = Evaluator(data, CPU, [], OneLabel(classes=2, metric="accuracy"))
    noise = [evaluator.final(torch.randn(nodes, 2))["valid_noise"] for _ in range(20)]
    assert np.square(noise).sum(1).mean() == pytest.approx(0.25 / len(data.graph.valid), rel=0.15)


def test_a_node_keeps_its_fold_when_the_graph_is_reordered():
    data, logits, order = random_data(300), torch.randn(300, 2), torch.randperm(300)
    rows = order.argsort().numpy()
    other = replace(data, graph=data.graph.subgraph(order), labels=data.labels[order], rows=rows)
    task = OneLabel(classes=2, metric="accuracy")
    first = Evaluator(data, CPU, [], task).final(logits)
    second = Evaluator(other, CPU, [], task).final(logits[order])
    assert all(first[key] == second[key] for key in ("valid_noise", "by_degree", "by_homophily"))
