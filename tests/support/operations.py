"""Every operation with a compiled and a plain torch form, as a function of a graph anywhere."""

import torch

from propagation.products import beside_neighbors, mix_rows, row_sums
from propagation.sampling.blocks import Block, add_self_loops, compact, relabel
from propagation.sampling.drop_node import drop_nodes
from propagation.sampling.neighbors import neighbor_blocks
from propagation.sampling.subgraphs import edges_within, membership, subgraph_blocks
from propagation.sampling.walks import random_walks, saint_weights
from tests.support.graphs import tiny
from tests.support.runs import tensors

KEY = 2**62 + 12345


def noise(graph, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(graph.device)


def weighted(graph, rows):
    edges = graph.adjacency[rows]
    return edges.with_values(noise(graph, edges.nnz).abs())


def beside(graph, rows, dtype, own=None, width=37):
    x = noise(graph, graph.num_nodes, width).to(dtype).requires_grad_(own is None)
    out = beside_neighbors(x, weighted(graph, rows), own)
    probe = noise(graph, *out.shape).to(dtype)
    return out, torch.autograd.grad(out, x, probe) if own is None else None


def product(graph, rows):
    x = noise(graph, graph.num_nodes, 5).requires_grad_()
    out = weighted(graph, rows) @ x
    return out, torch.autograd.grad(out, x, noise(graph, *out.shape))


def dropped(per_node, unit_sum):
    def operation(graph, rows):
        matrix = weighted(graph, slice(None))
        return drop_nodes(matrix, rows, 3, 0.4, KEY, per_node=per_node, unit_sum=unit_sum)

    return operation


def around(graph, rows):
    return membership(graph.adjacency, torch.cat([rows, graph.test]))


OPERATIONS = {
    "rows": lambda g, rows: g.features[rows],
    "row ids": lambda g, rows: g.adjacency[rows].row_ids(),
    "row sums": lambda g, rows: row_sums(g.features[rows]),
    "transpose": lambda g, rows: (g.features[rows].T, g.adjacency[rows].T),
    "loops": lambda g, rows: [
        add_self_loops(edges, rows) for edges in (g.adjacency[rows], weighted(g, rows))
    ],
    "product": product,
    "sparse product": lambda g, rows: mix_rows(weighted(g, rows), g.features),
    "aggregation": lambda g, rows: beside(g, rows, torch.float32),
    "wide aggregation": lambda g, rows: beside(g, rows, torch.float32, width=256),
    "narrow aggregation": lambda g, rows: beside(g, rows, torch.float32, width=3),
    "ragged aggregation": lambda g, rows: beside(g, rows, torch.float32, width=300),
    "aggregation in place": lambda g, rows: beside(g, rows, torch.float32, rows),
    "aggregation in bf16": lambda g, rows: beside(g, rows, torch.bfloat16),
    "relabel": lambda g, rows: relabel(rows, g.adjacency[rows]),
    "compact": lambda g, rows: compact(g.adjacency[rows]),
    "self loops": lambda g, rows: Block(rows, g.adjacency[rows]).with_loops().edges,
    "neighbours": lambda g, rows: neighbor_blocks(g.adjacency, rows, [4, 1, 7], KEY),
    "all or no neighbours": lambda g, rows: neighbor_blocks(g.adjacency, rows, [-1, 0], KEY),
    "edges within": lambda g, rows: edges_within(g.adjacency, around(g, rows), rows),
    "subgraph": lambda g, rows: subgraph_blocks(g.adjacency, around(g, rows), rows, 3),
    "walks": lambda g, rows: random_walks(g.adjacency, rows, 4, KEY),
    "walk weights": lambda g, rows: saint_weights(g.adjacency, [around(g, rows)] * 2),
    "drop pairs": dropped(False, True),
    "drop nodes": dropped(True, False),
}


def results(name, device="cpu"):
    """The operation's tensors for no row, an isolated row, the hub, and many unsorted rows."""
    graph = tiny(300, sparse=True).graph.to(device)
    many = torch.randperm(300, generator=torch.Generator().manual_seed(0))[:200]
    choices = (many[:0], torch.tensor([299]), torch.tensor([0]), many)
    return tensors([OPERATIONS[name](graph, rows.to(device)) for rows in choices])


def agree(found, expected):
    """Ids are equal, and values equal up to rounding."""
    assert expected
    for a, b in zip(found, expected, strict=True):
        tolerance = {torch.float32: 2e-5, torch.bfloat16: 0.06}.get(b.dtype, 0)
        torch.testing.assert_close(a.cpu(), b, atol=tolerance, rtol=tolerance)
