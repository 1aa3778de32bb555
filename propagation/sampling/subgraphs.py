"""Blocks of an induced subgraph, cut down to the rows that lead to a loss."""

import numpy as np
import torch
from torch import Tensor

from propagation.jit import compiled, prange, threaded
from propagation.sampling.blocks import Block, relabel
from propagation.sparse import Csr, offsets_of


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
            nodes, edges = relabel(nodes, block.edges)
            block = block.with_edges(edges)
        blocks.append(block)
    return blocks[::-1]


def edges_within(adjacency: Csr, inside: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Like `Csr.positions`, for the entries whose column is marked."""
    if compiled(rows):
        parts = (adjacency.indptr, adjacency.indices, inside, rows.contiguous())
        offsets, found = _within(*(p.numpy() for p in parts))
        return torch.from_numpy(offsets), torch.from_numpy(found)
    offsets, positions = adjacency.positions(rows)
    kept = inside[adjacency.indices[positions]]
    return offsets_of(kept)[offsets], positions[kept]


@threaded
def _within(
    indptr: np.ndarray, indices: np.ndarray, inside: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    room = np.empty(len(rows) + 1, np.int64)
    room[0] = 0
    for i in range(len(rows)):
        room[i + 1] = room[i] + indptr[rows[i] + 1] - indptr[rows[i]]
    spread = np.empty(room[-1], np.int32)
    offsets = np.empty(len(rows) + 1, np.int32)
    for i in prange(len(rows)):
        end = room[i]
        for entry in range(indptr[rows[i]], indptr[rows[i] + 1]):
            spread[end] = entry  # Written always and kept by advancing: no branch to mispredict.
            end += inside[indices[entry]]
        offsets[i + 1] = end - room[i]
    offsets[0] = 0
    for i in range(len(rows)):
        offsets[i + 1] += offsets[i]
    found = np.empty(offsets[-1], np.int32)
    for i in prange(len(rows)):
        for j in range(offsets[i + 1] - offsets[i]):
            found[offsets[i] + j] = spread[room[i] + j]
    return offsets, found
