"""Blocks of an induced subgraph, cut down to the rows that lead to a loss."""

from typing import cast

import torch
from torch import Tensor

from propagation.forms import operation
from propagation.sampling.blocks import Block
from propagation.sparse import Csr, offsets_of, row_positions

MOST = 0.8
"""From this share of the rows on, picking them out costs more than computing all."""


def membership(adjacency: Csr, nodes: Tensor) -> Tensor:
    inside = torch.zeros(len(adjacency), dtype=torch.bool, device=adjacency.device)
    return inside.index_fill_(0, nodes, True)


def subgraph_blocks(adjacency: Csr, inside: Tensor, seeds: Tensor, layers: int) -> list[Block]:
    """Blocks that give the seeds the outputs they have in the subgraph that `inside` marks."""
    blocks: list[Block] = []
    nodes = seeds
    indptr = adjacency.indptr.new_zeros(1)
    positions = adjacency.indices.new_empty(0)
    for hop in range(layers):
        # Each hop's targets begin with those of the hop before, whose edges are known already.
        offsets, found = edges_within(adjacency, inside, nodes[len(indptr) - 1 :])
        indptr = torch.cat([indptr, offsets[1:] + len(positions)])
        positions = torch.cat([positions, found])
        block = Block.mean(nodes, adjacency.take(indptr, positions), positions)
        if hop < layers - 1:
            block = block.relabelled()
            if len(cast(Tensor, block.sources)) == len(nodes):
                # No hop adds a node any more, so the layers up to the first share one block.
                first = Block.mean(nodes, adjacency.take(indptr, positions), positions)
                return [first, *[block] * (layers - 1 - hop), *blocks[::-1]]
            nodes = cast(Tensor, block.sources)
        blocks.append(block)
    return blocks[::-1]


def rows_behind(adjacency: Csr, nodes: Tensor, layers: int) -> list[Tensor | None]:
    """For each layer, the rows that these nodes' outputs depend on. None is most rows, or all."""
    rows: list[Tensor | None] = []
    reached = membership(adjacency, nodes)
    while len(rows) < layers and reached.sum() < MOST * len(adjacency):
        rows.append(reached.nonzero()[:, 0])
        reached = reached | ((adjacency @ reached[:, None].float())[:, 0] > 0)
    return [*[None] * (layers - len(rows)), *rows[::-1]]


@operation
def edges_within(adjacency: Csr, inside: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Like `row_positions`, for the entries whose column is marked."""
    offsets, positions = row_positions(adjacency, rows)
    kept = inside[adjacency.indices[positions]]
    return offsets_of(kept)[offsets], positions[kept]
