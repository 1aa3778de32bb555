"""SAGE, R-GCN, MLP and SIGN against PyG's layers or dense forms, in batches and at inference."""

import pytest
import torch
from torch.nn import functional as F

from backbones.cluster_gcn import ClusterGCN
from backbones.graphsage import GraphSAGE
from backbones.graphsaint import GraphSAINT, stream_keys
from backbones.mlp import MLP
from backbones.networks.perceptron import chunks
from backbones.sign import SIGN
from propagation.masked_labels import with_labels
from tests.support.graphs import (
    close,
    dense,
    edge_index,
    gradients,
    mean_matrix,
    related,
    symmetric_matrix,
    tiny,
    typed,
)

SHAPES = [
    {"head": "none", "norm": "none", "layers": 3},
    {"head": "none", "norm": "none", "layers": 1},
    {"head": "linear", "norm": "layer", "layers": 2, "hidden": 6},
    {"head": "concat", "norm": "none", "layers": 3},
    {"head": "linear", "norm": "layer", "layers": 2, "stem": True},
    {"head": "none", "norm": "layer", "layers": 2, "residual": True},
    {"head": "concat", "norm": "layer", "layers": 2, "self_loops": True},
    {"head": "none", "layers": 2, "stem": True, "residual": True, "self_loops": True},
]
TYPED_SHAPES = [SHAPES[0], SHAPES[3], SHAPES[5], SHAPES[4]]


def built(kind, graph, shape, **settings):
    backbone = kind(graph, **{"hidden": 12, "dropout": 0.0} | shape | settings)
    with torch.no_grad():  # Norms start as the identity, which would hide a mix-up.
        for parameter in backbone.parameters():
            parameter.add_(torch.randn_like(parameter), alpha=0.1)
    return backbone


def sage_conv(layer, x, edges):
    from torch_geometric.nn import SAGEConv

    own, neighbors = layer.weight
    values = {"lin_r.weight": own.T, "lin_l.weight": neighbors.T, "lin_l.bias": layer.bias}
    out = torch.func.functional_call(SAGEConv(*own.shape), values, (x, edges))
    return out if layer.skip is None else out + x @ layer.skip


def relational_conv(layer, x, edges, relations, types):
    from torch_geometric.nn import RGCNConv

    count = len(types.names)
    kind = torch.arange(count).repeat_interleave(torch.tensor(types.offsets).diff())
    conv = RGCNConv(*layer.weight.shape[1:], types.num_relations, root_weight=False, bias=False)
    heard = torch.func.functional_call(
        conv, {"weight": layer.weight[count:]}, (x, edges, relations)
    )
    heard = heard if layer.skip is None else heard + x @ layer.skip
    return heard + torch.einsum("ni,nio->no", x, layer.weight[kind]) + layer.bias[kind]


def dense_relations(layer, x, graph, inside):
    out = x @ (layer.weight[0] + (0 if layer.skip is None else layer.skip)) + layer.bias
    for weight, matrix in zip(layer.weight[1:], map(dense, graph.by_relation()), strict=True):
        matrix = matrix if inside is None else matrix * inside
        matrix = matrix + matrix.any(1).diag() * layer.with_loops
        out = out + matrix / matrix.sum(1, keepdim=True).clamp(min=1e-20) @ x @ weight
    return out


def reference(backbone, inside=None):
    """Every node's logits, in the subgraph that `inside` marks."""
    graph, network = backbone.graph, backbone.network
    x, edges = dense(graph.features), edge_index(graph.adjacency)
    kept = torch.ones(edges.shape[1], dtype=torch.bool) if inside is None else inside[edges].all(0)
    edges = edges[:, kept]
    if backbone.self_loops:
        edges = torch.cat([edges, torch.arange(graph.num_nodes).expand(2, -1)], 1)
    if len(x) < graph.num_nodes:
        x = torch.cat([x, network.embedding])
    if backbone.stem:
        x = network.stem_norm(x @ network.stem.weight + network.stem.bias).relu()
    outputs = []
    for depth, layer in enumerate(network.layers):
        if graph.types:
            x = relational_conv(layer, x, edges, graph.types.relations[kept].long(), graph.types)
        elif graph.relations is not None:
            x = dense_relations(layer, x, graph, inside)
        else:
            x = sage_conv(layer, x, edges)
        if backbone.head == "none" and depth == backbone.layers - 1:
            return x
        outputs.append(x := network.norms[depth](x).relu())
    x = torch.cat(outputs, 1) if backbone.head == "concat" else x
    return x @ network.head.weight + network.head.bias


def check_batch(backbone, expected):
    batch = backbone.batch(0, 0)
    found, expected = backbone(batch, 0).logits[0], expected[batch.nodes]
    assert len(found) > 1
    close(found, expected)
    parameters = list(backbone.parameters())
    close(gradients(found, parameters), gradients(expected, parameters), 1e-4)
    return batch


def check_inference(backbone, expected):
    with torch.no_grad():
        close(backbone.eval().infer(), expected[: backbone.graph.num_targets])
        close(backbone.predict(backbone.graph.valid), expected[backbone.graph.valid])


def subgraph_sampler(kind, graph, shape):
    """A backbone, and the nodes of its first batch."""
    if kind is GraphSAINT:
        backbone = built(kind, graph, shape, batch_size=14)
        return backbone, backbone.visited(stream_keys(0, "walks", 0, 0))
    backbone = built(kind, graph, shape, parts=6, batch_size=3)
    return backbone, dense(backbone.members)[backbone.shuffled.batch(0, 0)].sum(0) > 0


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_sage_equals_pyg(either_form, shape, sparse):
    graph = tiny(sparse=sparse).graph
    backbone = built(GraphSAGE, graph, shape, fanouts=[-1] * shape["layers"], batch_size=99)
    check_batch(backbone, reference(backbone))
    check_inference(backbone, reference(backbone))


@pytest.mark.parametrize("kind", [ClusterGCN, GraphSAINT])
@pytest.mark.parametrize("shape", [SHAPES[0], SHAPES[6], SHAPES[7]], ids=str)
def test_pruned_blocks_equal_the_whole_subgraph(either_form, kind, shape):
    graph = tiny().graph
    backbone, inside = subgraph_sampler(kind, graph, shape)
    assert 10 < inside.sum() < 50
    batch = check_batch(backbone, reference(backbone, inside))
    assert sorted(batch.nodes.tolist()) == [n for n in graph.train.tolist() if inside[n]]


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("shape", [SHAPES[0], SHAPES[3], SHAPES[7]], ids=str)
def test_inference_spans_several_chunks(shape, sparse, monkeypatch):
    monkeypatch.setattr("backbones.networks.stack.CHUNK_FLOATS", 0)
    graph = tiny(9000, sparse=sparse).graph
    backbone = built(GraphSAGE, graph, shape)
    assert len(list(chunks(graph.num_nodes, graph.device))) > 2
    with torch.no_grad():
        check_inference(backbone, reference(backbone))


@pytest.mark.parametrize(("featured", "sparse"), [(3, False), (3, True), (1, False), (2, True)])
@pytest.mark.parametrize("shape", TYPED_SHAPES, ids=str)
def test_rgcn_equals_pyg(either_form, shape, featured, sparse):
    graph = typed(featured=featured, sparse=sparse).graph
    backbone = built(GraphSAGE, graph, shape, fanouts=[-1] * shape["layers"])
    check_batch(backbone, reference(backbone))
    check_inference(backbone, reference(backbone))


@pytest.mark.parametrize("kind", [ClusterGCN, GraphSAINT])
def test_rgcn_on_subgraphs(either_form, kind):
    backbone, inside = subgraph_sampler(kind, typed(featured=1).graph, SHAPES[0])
    check_batch(backbone, reference(backbone, inside))


@pytest.mark.parametrize(("sparse", "weighted"), [(False, True), (True, False)])
@pytest.mark.parametrize("shape", [SHAPES[0], SHAPES[7]], ids=str)
def test_rgcn_on_weighted_relations_equals_its_dense_form(either_form, shape, sparse, weighted):
    graph = related(sparse=sparse, weighted=weighted).graph
    backbone, inside = subgraph_sampler(ClusterGCN, graph, shape)
    check_batch(backbone, reference(backbone, inside))
    backbone = built(GraphSAGE, graph, shape, fanouts=[-1] * shape["layers"])
    check_batch(backbone, reference(backbone))
    check_inference(backbone, reference(backbone))


@pytest.mark.parametrize("steps", [1, 2])
def test_masked_labels_follow_each_relation(steps):
    graph = related(weighted=False).graph
    labels = torch.zeros(graph.num_nodes, 3).index_copy(0, graph.train, graph.one_hot())
    first = [mean_matrix(dense(matrix)) @ labels for matrix in graph.by_relation()]
    second = [mean_matrix(dense(graph.adjacency)) @ x for x in first]  # Nine would be too many.
    expected = torch.cat([graph.features, labels, *first, *second * (steps - 1)], 1)
    close(with_labels(graph, 0.5, steps).features, expected)


def test_each_featureless_type_starts_xavier_uniform():
    table = GraphSAGE(typed(featured=1).graph).network.embedding
    for rows in table.split([15, 5]):
        bound = (6 / (len(rows) + 10)) ** 0.5
        assert 0.85 * bound < rows.abs().max() <= bound


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("batch_size", [None, 7])
def test_sign_equals_its_dense_form(either_form, sparse, batch_size):
    graph = tiny(sparse=sparse).graph
    backbone = built(SIGN, graph, {"hops": 3}, batch_size=batch_size)
    network, step = backbone.network, symmetric_matrix(dense(graph.adjacency))
    hidden = [
        (step.matrix_power(hop) @ dense(graph.features) @ branch.weight + branch.bias).relu()
        for hop, branch in enumerate(network.branches)
    ]
    assert len(hidden) == 4
    expected = torch.cat(hidden, 1) @ network.head.weight + network.head.bias
    check_batch(backbone, expected)
    check_inference(backbone, expected)


@pytest.mark.parametrize("sparse", [False, True])
def test_mlp_applies_batch_norm_after_relu(sparse):
    graph = tiny(sparse=sparse).graph
    backbone = built(MLP, graph, {"layers": 3, "norm": "batch"})
    network = backbone.network

    def expected(nodes, training):
        x = dense(graph.features)[nodes] @ network.first.weight + network.first.bias
        for (norm,), linear in zip(network.norms, network.linears, strict=True):
            statistics = (None, None) if training else (norm.running_mean, norm.running_var)
            x = F.batch_norm(x.relu(), *statistics, norm.weight, norm.bias, training)
            x = x @ linear.weight + linear.bias
        return torch.zeros(60, 3).index_put((nodes,), x)

    check_batch(backbone, expected(graph.train, True))
    check_inference(backbone, expected(torch.arange(60), False))


def test_weights_start_uniform_within_the_root_of_the_fan_in():
    backbone = GraphSAGE(tiny(width=100).graph, hidden=400, layers=2, norm="none", head="linear")
    for layer, fan_in in zip(backbone.network.layers, (100, 400), strict=True):
        for parameter in layer.parameters():
            assert 0.95 < parameter.abs().max() * fan_in**0.5 <= 1
