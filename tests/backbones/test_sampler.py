"""The pipeline behind a user's sampler, and whole PyG models as its network."""

from functools import partial

import pytest
import torch
from torch_geometric.nn import models

from backbones.graphsaint import GraphSAINT
from backbones.networks.pyg import PygNetwork
from backbones.sampler import Sampler
from propagation.errors import InputError
from tests.backbones.test_networks import sage_conv
from tests.support.graphs import close, dense, edge_index, tiny, with_weights

GRAPH = tiny().graph
ONE_LAYER = {"layers": 1, "head": "none"}


class Picking(Sampler):
    some_nodes: object = None
    some_edges: object = None

    def nodes(self, epoch, index, rng):
        return self.some_nodes

    def edges(self, epoch, index, rng):
        return self.some_edges


@pytest.mark.parametrize("nodes", [None, [*range(0, 60, 2), 0, 0], torch.arange(60) < 40])
@pytest.mark.parametrize("edges", [None, torch.arange(0, GRAPH.adjacency.nnz, 5).numpy()])
def test_a_batch_has_the_picked_nodes_and_edges(nodes, edges):
    sampler = Picking(GRAPH, some_nodes=nodes, some_edges=edges, **ONE_LAYER)
    matrix = dense(GRAPH.adjacency)
    if edges is not None:
        matrix = torch.zeros(60, 60).index_put_(tuple(matrix.nonzero()[edges].T), torch.tensor(1.0))
        matrix = matrix.maximum(matrix.T)
    inside = torch.ones(60, dtype=torch.bool) if edges is None else matrix.any(1)
    if nodes is not None:
        inside = torch.zeros(60, dtype=torch.bool)
        inside[nodes] = True
    pairs = (matrix * inside * inside[:, None]).nonzero().T
    batch = sampler.batch(0, 0)
    assert batch.nodes.tolist() == [node for node in GRAPH.train.tolist() if inside[node]]
    expected = sage_conv(sampler.network.layers[0], GRAPH.features, pairs)
    close(sampler(batch, 0).logits[0], expected[batch.nodes])


@pytest.mark.parametrize("nodes", [[60], [-1], [0.5], [True, False]])
def test_a_pick_that_names_no_nodes_is_refused(nodes):
    with pytest.raises(InputError, match=r"Picking\.nodes must return whole numbers from 0 to 59"):
        Picking(GRAPH, some_nodes=nodes).batch(0, 0)


def test_only_a_class_that_leaves_the_pipeline_alone_keeps_its_flags():
    class OwnBatches(Sampler):
        def batch(self, epoch, index):
            return super().batch(0, 0)

    class Heir(OwnBatches):
        pass

    assert Picking(with_weights(GRAPH)).graph.weighted
    for kind in (OwnBatches, Heir):
        with pytest.raises(InputError, match="takes_weights = True"):
            kind(with_weights(GRAPH))


def whole_model(kind, cls, graph=GRAPH, **args):
    network = partial(PygNetwork, cls=cls, args=args)
    return kind(graph, hidden=8, dropout=0.0, make_network=network)


@pytest.mark.parametrize("cls", ["GCN", "GAT", "PNA", "MLP", "LINKX", "SGFormer"])
def test_a_whole_model_computes_what_it_does_in_pyg(cls):
    args = {"aggregators": ["mean"], "scalers": ["identity"]} if cls == "PNA" else {}
    sampler = whole_model(Sampler, cls, **args).eval()
    model, inputs = sampler.network.model, [GRAPH.features, edge_index(GRAPH.adjacency)]
    inputs = {"MLP": inputs[:1], "SGFormer": [*inputs, torch.zeros(60).long()]}.get(cls, inputs)
    assert isinstance(model, getattr(models, cls))
    close(sampler.infer(), model(*inputs))
    close(sampler(sampler.batch(0, 0), 0).logits[0], model(*inputs)[GRAPH.train])


def test_a_whole_model_gets_a_samplers_subgraph_with_its_weights():
    graph = with_weights(GRAPH)
    sampler = whole_model(GraphSAINT, "GCN", graph)
    nodes, batch = sampler.nodes(0, 0, None).nonzero()[:, 0], sampler.batch(0, 0)
    matrix = dense(graph.adjacency)[nodes][:, nodes]
    expected = sampler.network.model(graph.features[nodes], matrix.nonzero().T, matrix[matrix > 0])
    close(sampler(batch, 0).logits[0], expected[torch.searchsorted(nodes, batch.nodes)])


@pytest.mark.parametrize(
    ("cls", "args", "graph", "words"),
    [
        ("sgformer", {}, GRAPH, "Did you mean SGFormer"),
        ("GCN", {"cached": True}, GRAPH, "network.args.cached=false"),
        ("GCN", {"out_channels": 5}, GRAPH, "a row of logits for each node"),
        ("Node2Vec", {}, GRAPH, "failed on a small graph"),
        ("GraphSAGE", {}, with_weights(GRAPH), "cannot use this graph's edge weights"),
        ("LINKX", {}, GRAPH, "weights for each node. Use backbone=full_batch"),
    ],
)
def test_a_whole_model_that_cannot_work_says_why(cls, args, graph, words):
    with pytest.raises(InputError, match=words):
        whole_model(GraphSAINT, cls, graph, **args).batch(0, 0)
