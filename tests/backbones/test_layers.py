"""Logits and gradients against PyG's layers, or against a dense form where PyG has none."""

import copy
import math

import pytest
import torch
from torch.func import functional_call
from torch_geometric import nn as pyg

from backbones import grand
from backbones.appnp import APPNP
from backbones.gat import GAT
from backbones.gbp import GBP
from backbones.gcn import GCN
from backbones.gcnii import GCNII
from backbones.linkx import LINKX
from backbones.sgc import SGC
from tests.support.graphs import close, dense, edge_index, gradients, symmetric_matrix, tiny


@pytest.fixture(params=[False, True], ids=["dense", "sparse"])
def graph(request, either_form):
    return tiny(width=40, sparse=request.param).graph


def shaken(model):
    """Biases that start at zero would hide a mistake in them."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(torch.randn_like(parameter), alpha=0.1)
    return model.eval()


def assert_computes(model, expected):
    """The whole graph, the validation field, and the training field with its gradients."""
    close(model.infer(), expected)
    close(model.predict(model.graph.valid), expected[model.graph.valid])
    batch = model.batch(0, 0)
    found, expected = model(batch, 0).logits[0], expected[batch.nodes]
    close(found, expected)
    close(gradients(found, model.parameters()), gradients(expected, model.parameters()), 2e-4)


def convolved(layer, x, graph):
    conv, weights = pyg.GCNConv(*layer.weight.shape), {"lin.weight": layer.weight.T}
    return functional_call(conv, weights | {"bias": layer.bias}, (x, edge_index(graph.adjacency)))


def test_gcn(graph):
    model = shaken(GCN(graph, hidden=8))
    first, last = model.network.layers
    hidden = convolved(first, dense(graph.features), graph).relu()
    assert_computes(model, convolved(last, hidden, graph))


def test_tuned_gcn(graph):
    model = shaken(GCN(graph, layers=3, hidden=8, norm="layer", residual=True, head="linear"))
    x = dense(graph.features)
    for layer, norm in zip(model.network.layers, model.network.norms, strict=True):
        x = norm(convolved(layer, x, graph) + layer.skip(x)).relu()
    assert_computes(model, model.network.head(x))


def test_batch_norm_has_the_statistics_of_all_nodes(graph):
    model = shaken(GCN(graph, layers=2, hidden=8, norm="batch", input_dropout=0, dropout=0)).train()
    first, last = model.network.layers
    hidden = model.network.norms[0](convolved(first, dense(graph.features), graph)).relu()
    batch = model.batch(0, 0)
    close(model(batch, 0).logits[0], convolved(last, hidden, graph)[batch.nodes])


@pytest.mark.parametrize("output_heads", [1, 3])
def test_gat(graph, output_heads):
    def attended(layer, x, concat):
        heads, width = layer.source.shape
        weights = {"lin.weight": layer.weight.T, "bias": layer.bias}
        weights |= {"att_src": layer.source[None], "att_dst": layer.target[None]}
        conv = pyg.GATConv(x.shape[1], width, heads, concat)
        return functional_call(conv, weights, (x, edge_index(graph.adjacency)))

    model = shaken(GAT(graph, hidden=4, heads=2, output_heads=output_heads))
    hidden = torch.nn.functional.elu(attended(model.network.layers[0], dense(graph.features), True))
    assert_computes(model, attended(model.network.layers[1], hidden, False))


def test_appnp(graph):
    model = shaken(APPNP(graph, steps=6, teleport=0.2))
    own = model.network(dense(graph.features))
    assert_computes(model, pyg.APPNP(6, 0.2)(own, edge_index(graph.adjacency)))


@pytest.mark.parametrize("hidden", [8, 64])
def test_gcnii(graph, hidden):
    model = shaken(GCNII(graph, layers=6, hidden=hidden, initial=0.2, strength=0.6))
    x = start = model.first(dense(graph.features)).relu()
    for depth, weight in enumerate(model.weights, 1):
        conv = pyg.GCN2Conv(hidden, 0.2, 0.6, depth)
        x = functional_call(conv, {"weight1": weight}, (x, start, edge_index(graph.adjacency)))
        x = x.relu()
    assert_computes(model, model.last(x))


def test_sgc(graph):
    model = SGC(graph, hops=3)
    weights = {"lin.weight": model.network.weight.T, "lin.bias": model.network.bias}
    inputs = dense(graph.features), edge_index(graph.adjacency)
    assert_computes(model, functional_call(pyg.SGConv(40, 3, 3), weights, inputs))


def test_linkx(graph):
    model = shaken(LINKX(graph, hidden=8))
    own, final = model.network, model.network.final
    linears = {"node_mlp.lins.0": own.features, "cat_lin1": own.after_edges}
    linears |= {"cat_lin2": own.after_features, "final_mlp.lins.0": final.first}
    linears |= {"final_mlp.lins.1": final.linears[0]}
    weights = {"edge_lin.weight": own.edges.weight, "edge_lin.bias": own.edges.bias}
    for name, linear in linears.items():
        weights |= {f"{name}.weight": linear.weight.T, f"{name}.bias": linear.bias}
    weights |= {f"final_mlp.norms.0.module.{k}": v for k, v in final.norms[0][0].named_parameters()}
    inputs = dense(graph.features), edge_index(graph.adjacency)
    assert_computes(model, functional_call(pyg.LINKX(60, 40, 8, 3, 2).eval(), weights, inputs))


def test_gbp_normalises_and_links_before_its_relu(graph):
    model = shaken(GBP(graph, layers=3, hidden=8, norm="layer", residual=True))
    network = model.network
    x = network.norms[0](network.first(model.inputs)).relu()
    x = (network.norms[1](network.linears[0](x)) + x).relu()
    assert_computes(model, network.linears[1](x))


@pytest.mark.parametrize("batch_norm", [False, True])
def test_grand(graph, batch_norm, monkeypatch):
    monkeypatch.setattr(grand, "CACHED_FLOATS", 1)  # The 40 columns then make two blocks.
    settings = {"order": 3, "views": 3, "drop_node": 0.4, "consistency": 0.7, "sharpening": 0.3}
    model = shaken(grand.Grand(graph, dropout=0, batch_norm=batch_norm, **settings)).train()
    network, x = copy.deepcopy(model.network), dense(graph.features)
    matrix = symmetric_matrix(dense(graph.adjacency) + torch.eye(60))
    mixed = sum(matrix.matrix_power(order) for order in range(4)) / 4

    torch.manual_seed(1)
    output = model(model.batch(0, 0), 0)
    torch.manual_seed(1)
    logits = torch.stack([network(mixed @ (x * kept)) for kept in torch.rand(3, 60, 1) >= 0.4])
    powers = logits.softmax(-1).mean(0).detach() ** (1 / 0.3)
    gaps = logits.softmax(-1) - powers / powers.sum(1, keepdim=True)
    expected = logits[:, graph.train] + 0.7 * gaps.square().sum(-1).mean()
    found = output.logits + output.penalties["consistency"]
    close(found, expected)
    close(gradients(found, model.parameters()), gradients(expected, network.parameters()), 2e-4)

    expected = network.eval()(0.6 * mixed @ x)
    close(model.eval().infer(), expected)
    close(model.predict(graph.valid), expected[graph.valid])


@pytest.mark.parametrize(
    ("kind", "settings", "decays"),
    [
        (GCN, {}, {"network.layers.1.weight": 0, "network.layers.1.bias": 0}),
        (GCN, {"decay": "all"}, {}),
        (GCNII, {"layer_decay": 0.3}, {"weights": 0.3}),
    ],
)
def test_weight_decay_reaches_the_right_layers(kind, settings, decays):
    model = kind(tiny().graph, **settings)
    names = {parameter: name for name, parameter in model.named_parameters()}
    groups = torch.optim.Adam(model.parameter_groups(), weight_decay=math.pi).param_groups
    found = {names[p]: group["weight_decay"] for group in groups for p in group["params"]}
    assert found == dict.fromkeys(names.values(), math.pi) | decays
