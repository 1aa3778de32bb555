"""Samplers return real edges, with the right distribution."""

import itertools
import math
from dataclasses import replace

import pytest
import torch
from scipy.stats import chisquare

from backbones.cluster_gcn import ClusterGCN
from backbones.graphsage import GraphSAGE
from backbones.graphsaint import GraphSAINT, stream_keys
from propagation.sampling.clusters import Balanced, metis
from propagation.sampling.epochs import Shuffled
from propagation.sampling.neighbors import neighbor_blocks, sample_neighbors
from propagation.sampling.subgraphs import subgraph_blocks
from propagation.sampling.walks import random_walks
from tests.support.graphs import close, dense, graph_of, mean_matrix, tiny

GRAPH = tiny().graph
ADJACENCY = dense(GRAPH.adjacency)


def by_node_id(blocks):
    """Each block's targets, and its weights as [targets, all nodes]."""
    columns = torch.arange(60)
    for block in blocks:
        weights = dense(block.edges)
        yield block.targets, torch.zeros(len(weights), 60).index_add_(1, columns, weights)
        columns = block.targets


def uniform(draws, outcomes):
    counts = draws.unique(return_counts=True)[1]
    return len(counts) == outcomes and chisquare(counts).pvalue > 1e-3


def test_neighbours_are_real_distinct_and_as_many_as_the_fan_out_allows(either_form):
    seeds = torch.tensor([59, 0, 7, 31])
    blocks = neighbor_blocks(GRAPH.adjacency, seeds, [2, 5, 3], 1)
    assert torch.equal(blocks[-1].targets, seeds)
    for (targets, weights), fanout in zip(by_node_id(blocks), [3, 5, 2], strict=True):
        drawn = (weights > 0).float()
        assert (drawn <= ADJACENCY[targets]).all()
        assert torch.equal(drawn.sum(1), ADJACENCY[targets].sum(1).clamp(max=fanout))
        close(weights, mean_matrix(drawn))
    for earlier, later in itertools.pairwise(blocks):
        assert torch.equal(earlier.targets[: len(later.targets)], later.targets)


@pytest.mark.parametrize("fanout", [1, 3, 5])
def test_every_subset_of_neighbours_is_equally_likely(either_form, fanout):
    star = graph_of([(0, leaf) for leaf in range(1, 7)], 7, {0: 0}, 2)
    block = sample_neighbors(star.adjacency, torch.zeros(4000, dtype=torch.int64), fanout, 3)
    subsets = (2 ** block.edges.indices.view(4000, fanout)).sum(1)
    assert uniform(subsets, math.comb(6, fanout))


def test_a_seed_draws_afresh_at_every_hop():
    first, last = by_node_id(neighbor_blocks(GRAPH.adjacency, torch.tensor([0]), [5, 5], 0))
    assert not torch.equal(first[1][0], last[1][0])


def test_a_subgraph_has_every_edge_among_its_nodes_and_no_other(either_form):
    inside = torch.rand(60) < 0.6
    blocks = subgraph_blocks(GRAPH.adjacency, inside, inside.nonzero()[:5, 0], 3)
    for targets, weights in by_node_id(blocks):
        assert inside[targets].all()
        close(weights, mean_matrix(ADJACENCY * inside)[targets])


def test_walks_follow_the_transition_matrix():
    walks = random_walks(GRAPH.adjacency, torch.zeros(20_000, dtype=torch.int64), 2, 0)
    assert ADJACENCY[walks[:-1], walks[1:]].all()
    step = mean_matrix(ADJACENCY.double())
    law, counts = (
        (step[0, :, None] * step).flatten(),
        (walks[1] * 60 + walks[2]).bincount(None, 3600),
    )
    assert chisquare(counts[law > 0], 20_000 * law[law > 0]).pvalue > 1e-3
    assert random_walks(GRAPH.adjacency, torch.tensor([59]), 3, 0).unique().tolist() == [59]


@pytest.mark.parametrize(("labelled", "nodes"), [(0.0, [0, 1, 2, 3, 4, 5]), (1.0, [1, 4])])
def test_roots_are_uniform_over_all_nodes_or_over_training_nodes(labelled, nodes):
    edgeless = graph_of([(0, 0)], 6, {1: 0, 4: 1}, 2)
    backbone = GraphSAINT(edgeless, batch_size=1, labelled_roots=labelled)
    roots = torch.cat([backbone.visited(stream_keys(key)).nonzero()[:, 0] for key in range(300)])
    assert roots.unique().tolist() == nodes
    assert uniform(roots, len(nodes))


def test_saint_weights_make_the_loss_and_the_mean_unbiased():
    graph = graph_of([(0, 1), (0, 2), (0, 3), (2, 3), (3, 4)], 6, dict.fromkeys(range(6), 0), 2)
    graph = replace(graph, features=torch.eye(6))
    settings = {"layers": 1, "batch_size": 2, "walk_length": 1, "coverage": 700}
    backbone = GraphSAINT(graph, normalize=True, **settings)
    weight, heard, seen = torch.zeros(6), torch.zeros(6, 6), torch.zeros(6, 1)
    for epoch in range(1000):
        batch = backbone.batch(epoch, 0)
        weight[batch.nodes] += batch.weights / 1000
        # With X = I, the first layer's input ends in the weights of the aggregation.
        heard[batch.nodes] += batch.inputs.features[:, 6:]
        seen[batch.nodes] += 1
    torch.testing.assert_close(weight, torch.full((6,), 1 / 6), rtol=0.15, atol=0)
    torch.testing.assert_close(heard / seen, mean_matrix(dense(graph.adjacency)), rtol=0.15, atol=0)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (GraphSAGE, {"batch_size": 5}),
        (ClusterGCN, {"parts": 7, "batch_size": 2}),
        (ClusterGCN, {"parts": 7, "batch_size": 2, "balanced": True}),
        (ClusterGCN, {"parts": 4, "batch_size": 1, "partition": "random"}),
    ],
)
def test_an_epoch_has_every_training_node_once_in_a_new_order(kind, settings):
    backbone = kind(GRAPH, **settings)
    epochs = [
        torch.cat([backbone.batch(epoch, i).nodes for i in range(backbone.batches_per_epoch)])
        for epoch in range(3)
    ]
    assert all(torch.equal(nodes.sort().values, GRAPH.train) for nodes in epochs)
    assert not torch.equal(epochs[0], epochs[1])


@pytest.mark.parametrize("recursive", [False, True])
def test_metis_finds_a_ring_of_cliques(recursive):
    cliques = torch.randperm(40).view(4, 10).tolist()
    edges = [pair for clique in cliques for pair in itertools.combinations(clique, 2)]
    edges += [(cliques[i - 1][0], cliques[i][1]) for i in range(4)]
    parts = metis(graph_of(edges, 40, {0: 0}, 2).adjacency, 4, recursive=recursive)
    assert sorted(parts[clique].unique().tolist() for clique in cliques) == [[0], [1], [2], [3]]


def biased_counts(parts=128, classes=4):
    """Parts of 0 to 80 training nodes, most of them in one class."""
    mix = torch.distributions.Dirichlet(torch.full((classes,), 0.2)).sample((parts,))
    return (mix * torch.randint(80, (parts, 1))).round().long()


def class_shares(order, counts):
    batches = [order.batch(epoch, index) for epoch in range(5) for index in range(len(order))]
    totals = torch.stack([counts[batch].sum(0) for batch in batches])
    return totals / totals.sum(1, keepdim=True)


def test_balancing_at_least_halves_the_spread_of_p_c():
    counts = biased_counts()
    shuffled = class_shares(Shuffled(torch.arange(128), 4, 0), counts)
    assert (class_shares(Balanced(counts, 4, 0), counts).std(0) < shuffled.std(0) / 2).all()


@pytest.mark.parametrize(("parts", "size"), [(128, 4), (15_000, 32), (10, 3), (5, 1), (3, 8)])
def test_a_balanced_epoch_has_each_part_once(parts, size):
    order = Balanced(biased_counts(parts), size, 0)
    found = torch.cat([order.batch(1, index) for index in range(len(order))])
    assert torch.equal(found.sort().values, torch.arange(parts))


def test_balanced_batches_differ_by_epoch_and_seed_and_can_be_made_again():
    counts = biased_counts()

    def groups(seed, epoch):
        order = Balanced(counts, 4, seed)
        return {frozenset(order.batch(epoch, index).tolist()) for index in range(len(order))}

    assert groups(0, 0) == groups(0, 0)
    assert len(groups(0, 0) & groups(0, 1)) < 4 > len(groups(0, 0) & groups(1, 0))


def test_balancing_does_not_hide_bias_in_batches_without_labels():
    counts = biased_counts() * (torch.rand(128, 1) < 0.4)
    empty = [
        class_shares(order, counts)[:, 0].isnan().sum()
        for order in (Balanced(counts, 2, 0), Shuffled(torch.arange(128), 2, 0))
    ]
    assert 0 < empty[0] <= empty[1]
