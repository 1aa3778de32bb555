"""The samplers' batches at a fixed capacity, which is what a CUDA graph needs.

A list of nodes is padded with the number of nodes, and a matrix is `Padded`. The real rows come
first, in the order of the ordinary samplers, so dropout gives them the same masks. Nothing here
waits for the device, except the torch forms of the two operations, which only tests run.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from propagation.forms import operation
from propagation.products import row_means
from propagation.random import Key
from propagation.sampling.blocks import Block, add_self_loops, slots_of
from propagation.sampling.neighbors import sample_neighbors
from propagation.sampling.subgraphs import edges_within, membership
from propagation.sparse import Csr, Padded, listed

MAX_FANOUT = 1024
"""The kernel holds one node's draws in registers."""

EdgeWeights = tuple[Tensor, Tensor]
"""For each entry (i, j) of the adjacency: its weight, and that of (j, i)."""


def neighbor_blocks(
    adjacency: Csr, seeds: Tensor, fanouts: Sequence[int], keys: Tensor, loops: bool
) -> list[Block]:
    """`neighbors.neighbor_blocks`, with a key for each hop."""
    nodes: Any = seeds
    blocks = []
    for hop, fanout in enumerate(fanouts):
        edges = draw_neighbors(adjacency, nodes, fanout, keys[hop], loops)
        block = Block(nodes, edges, looped=loops)
        blocks.append(block.relabelled() if hop < len(fanouts) - 1 else block)
        nodes = blocks[-1].sources
    return blocks[::-1]


def subgraph_nodes(
    adjacency: Csr, inside: Tensor, seed_slot: Tensor, hops: int, room: int, entries: int
) -> Tensor:
    """[room]: the nodes that `inside` marks, in the order in which `subgraph_blocks` meets them.

    That is the seeds first, by their `seed_slot`, and then the others, whose slot is -1, by their
    distance from those.
    """
    size, nodes = len(adjacency), listed(inside, room)
    edges = induced(adjacency, nodes, entries, False, None).with_values(None)
    slots = torch.where(nodes < size, seed_slot[nodes.clamp(max=size - 1)], -1)
    reached = slots >= 0
    distance = (~reached).long()
    for _ in range(hops):
        reached = reached | ((edges @ reached[:, None].float())[:, 0] > 0)
        distance += ~reached
    return nodes[(distance * (size + 1) + torch.where(slots >= 0, slots, nodes)).argsort()]


def first_rows(edges: Padded, count: int) -> Padded:
    back = edges.T
    transposed = Padded(back.indptr, back.indices, back.values, count)
    return Padded(edges.indptr[: count + 1], edges.indices, edges.values, len(back), transposed)


@operation
def draw_neighbors(adjacency: Csr, nodes: Tensor, fanout: int, key: Key, loops: bool) -> Padded:
    """The mean over `sample_neighbors`' draws, and with `loops` over the node itself too."""
    real = nodes[nodes < len(adjacency)]
    block = sample_neighbors(adjacency, real, fanout, int(key))
    edges = (block.with_loops() if loops else block).edges
    return edges.padded(len(nodes), len(adjacency), max(len(nodes) * (fanout + loops), 1))


@operation
def induced(
    adjacency: Csr, nodes: Tensor, entries: int, loops: bool, weights: EdgeWeights | None
) -> Padded:
    """The subgraph among the nodes, in their order, as a mean or with the given weights.

    It has room for `entries`. Its structure is symmetric, so its transpose needs no sort.
    """
    size = len(adjacency)
    real = nodes[nodes < size]
    indptr, positions = edges_within(adjacency, membership(adjacency, real), real)
    columns = slots_of(nodes, size)[adjacency.indices[positions]]
    edges = replace(adjacency.take(indptr, positions), indices=columns, num_cols=len(nodes))
    if loops:
        edges = add_self_loops(edges, torch.arange(len(real), device=nodes.device))
    if weights:
        edges, back = (edges.with_values(values[positions]) for values in weights)
    else:
        back = edges.with_values(edges.weights / edges.totals[edges.indices])
        edges = row_means(edges)
    room = len(nodes), len(nodes), entries
    return replace(edges.padded(*room), transposed=back.padded(*room))
