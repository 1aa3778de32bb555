"""Every backbone, restored on a graph other than its own."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from propagation.errors import InputError
from propagation.graph import Graph, undirected
from runner.data.dataset import Dataset
from runner.predict.inference import Prediction
from runner.predict.scored_graph import ScoredGraph
from runner.predict.settings import settings_here
from runner.store.result import Result
from tests.support.graphs import close, tiny, typed
from tests.support.runs import choices, small, weights

DENSE, SPARSE = tiny(), tiny(sparse=True)
ON_FEATURES = sorted(set(choices("backbone")) - {"correct_smooth", "label_propagation", "linkx"})


def restored(folder, dataset, own=False):
    result = Result.read(folder)
    settings = settings_here(result.config, ["device=cpu"], "")
    return Prediction(folder, result, settings, ScoredGraph(dataset, own))


def without_labels(features, adjacency):
    none, nodes = torch.empty(0, dtype=torch.int64), len(adjacency)
    graph = Graph(features, adjacency, none, none, none, none, 3)
    return Dataset("new", graph, torch.full((nodes,), -1), [*"012"], np.arange(nodes))


@pytest.mark.parametrize("backbone", ON_FEATURES)
def test_a_backbone_scores_a_graph_without_labels_however_small(train, backbone):
    folder, graph = train(small(backbone, "als", {"train.epochs": 1}), DENSE), DENSE.graph
    found = restored(folder, without_labels(graph.features, graph.adjacency))
    nll = -found.probabilities[graph.test, DENSE.labels[graph.test]].log().mean()
    assert nll == pytest.approx(folder.read_result()["metrics"]["test"]["nll"], abs=1e-5)

    # The last node is isolated, so it gets the same scores in a graph of its own.
    alone = restored(folder, without_labels(graph.features[-1:], undirected([0], [0], 1)))
    close(alone.probabilities, found.probabilities[-1:], 1e-3)
    if backbone != "sgc":
        close(alone.embeddings, found.embeddings[-1:], 1e-2)


@pytest.mark.parametrize(
    ("backbone", "values", "dataset", "head"),
    [
        ("graphsage", {}, DENSE, "network.head"),
        ("graphsaint", {"backbone.head": "concat"}, SPARSE, "network.head"),
        ("cluster_gcn", {"backbone.head": "concat"}, typed(), "network.head"),
        ("sign", {}, DENSE, "network.head"),
        ("sign", {}, SPARSE, "network.head"),
        ("mlp", {"backbone.norm": "batch"}, DENSE, "network.linears.1"),
        ("grand_plus", {}, DENSE, "network.linears.0"),
        ("grand", {}, SPARSE, "network.linears.0"),
        ("gcn", {"backbone.head": "linear"}, DENSE, "network.head"),
        ("gcnii", {}, DENSE, "last"),
    ],
)
def test_embeddings_are_what_the_head_reads(train, monkeypatch, backbone, values, dataset, head):
    folder = train(small(backbone, "plain", values), dataset)
    for module in ("perceptron", "stack"):
        monkeypatch.setattr(f"backbones.networks.{module}.chunks", small_chunks)
    found = restored(folder, dataset, own=True)
    weight, bias = (weights(folder)[f"backbone.{head}.{name}"] for name in ("weight", "bias"))
    close((found.embeddings @ weight + bias).softmax(1), found.probabilities)


def small_chunks(count, device, only=None, cpu_rows=None):
    return (slice(start, min(start + 16, count)) for start in range(0, count, 16))


def test_a_backbone_may_give_its_own_embeddings(train, monkeypatch):
    folder = train(small("sgc", "plain"), DENSE)
    monkeypatch.setattr("backbones.sgc.SGC.embeddings", lambda self: self.inputs, raising=False)
    assert restored(folder, DENSE, own=True).embeddings.shape == (60, 10)


def test_weights_for_each_node_fit_no_other_graph(train):
    dataset = typed()
    folder, graph = train(small("graphsage", "plain"), dataset), dataset.graph
    fewer = replace(graph, features=graph.features[:40])
    with pytest.raises(InputError, match="weights for each node of the training graph"):
        restored(folder, replace(dataset, graph=fewer))


def test_a_post_step_that_stored_no_choice_cannot_ask_another_graph(train):
    folder = train(small("mlp", "plain", groups=["post=temperature"]), DENSE)
    result = folder.read_result()
    chosen = result.pop("post_chose")
    folder.result.write_text(json.dumps(result))
    assert restored(folder, DENSE, own=True).chosen == chosen
    with pytest.raises(InputError, match="stored nothing for another graph"):
        restored(folder, DENSE)
