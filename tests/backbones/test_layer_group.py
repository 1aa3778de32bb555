"""The config group `layer` against PyG's layers, in each sampler's batches and at inference."""

from dataclasses import replace
from functools import partial

import pytest
import torch
from torch.func import functional_call
from torch.nn import functional as F
from torch_geometric import nn as pyg

from backbones.cluster_gcn import ClusterGCN
from backbones.graphsage import GraphSAGE
from backbones.graphsaint import GraphSAINT
from backbones.layers.gat import GATLayer
from backbones.layers.gcn import GCNLayer
from backbones.layers.gin import GINLayer
from backbones.layers.pyg import PygLayer
from backbones.layers.sage import SageLayer
from backbones.networks import perceptron, stack
from propagation.errors import InputError
from tests.backbones.test_networks import (
    SHAPES,
    built,
    check_batch,
    check_inference,
    sage_conv,
    subgraph_sampler,
)
from tests.support.graphs import close, dense, tiny, typed

LAYERS = {
    "gcn": GCNLayer,
    "gat": partial(GATLayer, bias=False),
    "gat_heads": partial(GATLayer, heads=3),
    "gin": GINLayer,
    "gatv2": partial(PygLayer, conv="GATv2Conv", args={"heads": 2}),
    "transformer": partial(PygLayer, conv="TransformerConv"),
}
ON_SUBGRAPHS_ONLY = {
    "GCNConv": {},
    "ChebConv": {"K": 3},
    "APPNP": {"K": 2, "alpha": 0.1},
    "MixHopConv": {},
    "GatedGraphConv": {"num_layers": 2},
    "GPSConv": {"conv": None, "norm": None},
}
UNDER_ANY_SAMPLER = {
    "GraphConv": {"aggr": "max"},
    "GINConv": {},
    "EdgeConv": {},
    "AGNNConv": {},
    "ClusterGCNConv": {},
    "GENConv": {"norm": None},
    "PNAConv": {"aggregators": ["mean", "max"], "scalers": ["amplification"]},
}


class Sequenced(torch.nn.Module):
    """A PyG convolution between the linear maps that the adapter gave it."""

    def __init__(self, layer):
        super().__init__()
        self.parts = layer.before or (lambda x: x), layer.conv, layer.after or (lambda x: x)

    def forward(self, x, edges, **weights):
        before, conv, after = self.parts
        return after(conv(before(x), edges, **weights))


def in_pyg(layer, x, edges, edge_weight):
    """What PyG's own layer gives with this one's weights."""
    if isinstance(layer, SageLayer):
        return sage_conv(layer, x, edges)
    if isinstance(layer, GCNLayer):
        conv = pyg.GCNConv(*layer.weight.shape)
        weights = {"lin.weight": layer.weight.T, "bias": layer.bias}
    elif isinstance(layer, GATLayer):
        heads, width = layer.source.shape
        conv = pyg.GATConv(x.shape[1], width, heads, concat=not layer.averages)
        weights = {"lin.weight": layer.weight.T, "bias": layer.bias}
        weights |= {"att_src": layer.source[None], "att_dst": layer.target[None]}
    elif isinstance(layer, GINLayer):
        conv = pyg.GINConv(pyg.MLP([x.shape[1], *layer.second.weight.shape], norm=None))
        weights = {"nn.lins.0.weight": layer.weight.T, "nn.lins.0.bias": layer.bias}
        weights |= {"nn.lins.1.weight": layer.second.weight.T, "nn.lins.1.bias": layer.second.bias}
    else:
        conv, weights = Sequenced(layer), {}
    weighted = {} if edge_weight is None else {"edge_weight": edge_weight}
    out = functional_call(conv, weights, (x, edges), weighted)
    return out if layer.skip is None else out + layer.skip(x)


def reference(backbone, inside=None):
    """Every node's logits, from one pass over the subgraph that `inside` marks."""
    graph, network = backbone.graph, backbone.network
    nodes = torch.arange(graph.num_nodes) if inside is None else inside.nonzero()[:, 0]
    x, matrix = dense(graph.features)[nodes], dense(graph.adjacency)[nodes][:, nodes]
    edges, weights = matrix.nonzero().T, matrix[matrix > 0] if graph.weighted else None
    if weights is not None and isinstance(network.layers[0], GATLayer | GINLayer):
        edges, weights = edges.repeat_interleave(weights.long(), 1), None

    def activated(norm, x):
        if backbone.norm == "batch" and backbone.training:
            return F.batch_norm(x, None, None, norm[0].weight, norm[0].bias, True).relu()
        return norm(x).relu()

    if backbone.stem:
        x = activated(network.stem_norm, network.stem(x))
    outputs = []
    for depth, layer in enumerate(network.layers):
        x = in_pyg(layer, x, edges, weights)
        if depth < len(network.norms):
            outputs.append(x := activated(network.norms[depth], x))
    if network.head:
        x = network.head(torch.cat(outputs, 1) if backbone.head == "concat" else x)
    return x.new_zeros(graph.num_nodes, x.shape[1]).index_put((nodes,), x)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    def chunks(count, device, only=None, cpu_rows=None):
        if only is not None:
            return only.split(25)
        return (slice(start, min(start + 25, count)) for start in range(0, count, 25))

    for module in (perceptron, stack):
        monkeypatch.setattr(module, "chunks", chunks)


@pytest.mark.parametrize(
    ("shape", "sparse"),
    [*((SHAPES[n], False) for n in (0, 2, 4, 5)), (SHAPES[3], True), (SHAPES[5], True)],
    ids=str,
)
@pytest.mark.parametrize("name", LAYERS)
def test_a_shipped_layer_equals_pygs(name, shape, sparse, monkeypatch):
    monkeypatch.setattr("backbones.layers.pyg.MESSAGE_VALUES", 1000)
    graph, settings = tiny(sparse=sparse).graph, {"layer": LAYERS[name], "batch_size": 99}
    backbone = built(GraphSAGE, graph, shape, fanouts=[-1] * shape["layers"], **settings)
    check_batch(backbone, reference(backbone))
    check_inference(backbone, reference(backbone))


@pytest.mark.parametrize("heads", [1, 3])
def test_gat_that_sums_before_it_transforms_equals_pygs(either_form, heads, monkeypatch):
    monkeypatch.setattr("backbones.layers.gat.EDGE_COST", 0)
    layer = partial(GATLayer, heads=heads)
    backbone = built(GraphSAGE, tiny().graph, SHAPES[0], fanouts=[-1] * 3, layer=layer)
    backbone.shuffled.batch_size = 5
    check_batch(backbone, reference(backbone))


@pytest.mark.parametrize("kind", [ClusterGCN, GraphSAINT])
@pytest.mark.parametrize("shape", [SHAPES[1], SHAPES[3], SHAPES[4]], ids=str)
def test_batch_norm_sees_the_whole_subgraph(kind, shape):
    backbone, inside = subgraph_sampler(kind, tiny().graph, shape | {"norm": "batch"})
    check_batch(backbone, reference(backbone, inside))
    check_inference(backbone, reference(backbone.eval()))


@pytest.mark.parametrize("name", ["gcn", "gat"])
def test_the_tuned_full_batch_network_equals_pygs(name):
    shape = {"layers": 3, "norm": "batch", "residual": True, "partition": "random"}
    backbone = built(ClusterGCN, tiny().graph, shape, parts=1, batch_size=1, layer=LAYERS[name])
    check_batch(backbone, reference(backbone))
    check_inference(backbone, reference(backbone.eval()))


def weighted(graph):
    """Whole numbers, so that a layer without `edge_weight` can be given each edge so often."""
    adjacency = graph.adjacency
    values = (adjacency.indices + adjacency.row_ids()) % 3 + 1.0
    return replace(graph, adjacency=adjacency.with_values(values))


@pytest.mark.parametrize(
    "layer", [GCNLayer, LAYERS["gat_heads"], GINLayer, partial(PygLayer, conv="GraphConv")]
)
def test_layers_use_edge_weights(either_form, layer):
    backbone = built(GraphSAGE, weighted(tiny().graph), SHAPES[5], fanouts=[-1, -1], layer=layer)
    check_batch(backbone, reference(backbone))
    check_inference(backbone, reference(backbone))


@pytest.mark.parametrize("normalize", [False, True])
def test_a_sampled_gcn_layer_estimates_the_whole_graphs(normalize):
    graph, shape = weighted(tiny().graph), {"layers": 1, "head": "none", "layer": GCNLayer}
    if normalize:
        backbone = built(GraphSAINT, graph, shape, batch_size=20, normalize=True, coverage=300)
    else:
        backbone = built(GraphSAGE, tiny().graph, shape, fanouts=[3], batch_size=99)
    sums, counts = torch.zeros(60, 3), torch.zeros(60, 1)
    with torch.no_grad():
        for epoch in range(300):
            batch = backbone.batch(epoch, 0)
            sums[batch.nodes] += backbone(batch, 0).logits[0]
            counts[batch.nodes] += 1
        close((sums / counts)[graph.train], backbone.infer()[graph.train], 0.08)


def through_adapter(conv):
    args = (ON_SUBGRAPHS_ONLY | UNDER_ANY_SAMPLER)[conv]
    return SHAPES[0] | {"layers": 2, "layer": partial(PygLayer, conv=conv, args=args)}


@pytest.mark.parametrize("conv", [*ON_SUBGRAPHS_ONLY, *UNDER_ANY_SAMPLER])
def test_a_convolution_of_pyg_is_right_or_refused_under_each_sampler(conv):
    graph, shape = tiny().graph, through_adapter(conv)
    backbone, inside = subgraph_sampler(ClusterGCN, graph, shape)
    assert bool(backbone.network.layers[0].sums) == (conv in ("GINConv", "GatedGraphConv"))
    if not backbone.network.layers[0].sums:
        check_batch(backbone, reference(backbone, inside))
    check_inference(backbone, reference(backbone))
    if conv in ON_SUBGRAPHS_ONLY:
        with pytest.raises(InputError, match=f"layer.conv={conv} reads more"):
            GraphSAGE(graph, **shape)
    else:
        backbone = built(GraphSAGE, graph, shape, fanouts=[-1, -1], batch_size=5)
        check_batch(backbone, reference(backbone))


class ByHand(torch.nn.Module):
    def __init__(self, width_in, width_out):
        super().__init__()
        self.linear = torch.nn.Linear(width_in, width_out)

    def forward(self, x, edge_index):
        return self.linear(x.index_add(0, edge_index[1], x[edge_index[0]]))


@pytest.mark.parametrize("kind", [GraphSAGE, ClusterGCN])
@pytest.mark.parametrize(
    ("conv", "args", "weights"),
    [
        ("GraphConv", {}, False),
        ("GraphConv", {}, True),
        ("GINConv", {}, False),
        ("ResGatedGraphConv", {}, False),
        ("SAGEConv", {"aggr": ["sum", "mean", "max"]}, False),
        ("TransformerConv", {}, False),
        (f"{__name__}.ByHand", {}, False),
    ],
    ids=str,
)
def test_a_layer_that_sums_sees_the_scale_of_inference(kind, conv, args, weights):
    """Where all nodes are alike, any of a node's edges stand in for the others exactly."""
    graph = tiny().graph
    graph = replace(weighted(graph) if weights else graph, features=torch.ones(60, 10))
    shape = {"layers": 1, "head": "none", "layer": partial(PygLayer, conv=conv, args=args)}
    sizes = (
        {"fanouts": [2], "batch_size": 99} if kind is GraphSAGE else {"parts": 2, "batch_size": 1}
    )
    backbone = built(kind, graph, shape, **sizes)
    batch = backbone.batch(0, 0)
    degrees = batch.inputs.edges[0].degrees
    assert (degrees < graph.adjacency.degrees[batch.nodes]).any()
    close(
        backbone(batch, 0).logits[0][degrees > 0], backbone.infer()[batch.nodes][degrees > 0], 1e-4
    )


def test_batch_statistics_inside_a_convolution_see_the_whole_subgraph():
    shape = SHAPES[0] | {"layer": partial(PygLayer, conv="GENConv", args={"norm": "batch"})}
    backbone, inside = subgraph_sampler(GraphSAINT, tiny().graph, shape)
    batch = backbone.batch(0, 0)
    close(backbone(batch, 0).logits[0], reference(backbone, inside)[batch.nodes], 1e-4)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "names no class"),
        ({"conv": "gcnconv"}, "Did you mean GCNConv"),
        ({"conv": "absent.Conv"}, "cannot be imported"),
        ({"conv": "math.sin"}, "no torch.nn.Module"),
        ({"conv": "ChebConv"}, "'K'.*layer.args"),
        ({"conv": "GCN2Conv"}, "needs x, x_0, edge_index"),
        ({"conv": "GCNConv", "args": {"cached": True}}, "cached=false"),
        ({"conv": "GATConv", "args": {"heads": 5}}, "multiple of layer.args.heads=5"),
    ],
)
def test_the_adapter_says_what_it_cannot_run(settings, words):
    with pytest.raises(InputError, match=words):
        ClusterGCN(tiny().graph, layer=partial(PygLayer, **settings))


def test_a_layer_refuses_what_it_would_ignore():
    with pytest.raises(InputError, match=r"GATv2Conv cannot.*dataset\.edge_weights=false"):
        GraphSAGE(weighted(tiny().graph), layer=LAYERS["gatv2"])
    with pytest.raises(InputError, match=r"GATv2Conv cannot.*backbone\.normalize=false"):
        GraphSAINT(tiny().graph, layer=LAYERS["gatv2"], normalize=True)
    with pytest.raises(InputError, match="layer=sage"):
        GraphSAGE(typed().graph, layer=GCNLayer)
