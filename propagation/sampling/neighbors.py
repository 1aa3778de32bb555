"""GraphSAGE's sampler: uniform without replacement, drawn afresh at every hop."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from propagation.jit import compiled, prange, threaded
from propagation.random import below, below_one, key_of
from propagation.sampling.blocks import Block, relabel
from propagation.sparse import Csr, offsets_of


def neighbor_blocks(adjacency: Csr, seeds: Tensor, fanouts: Sequence[int], key: int) -> list[Block]:
    """One block per layer, first layer first. Fan-outs run from the seeds outwards; -1 is all."""
    blocks: list[Block] = []
    nodes = seeds
    for hop, fanout in enumerate(fanouts):
        block = sample_neighbors(adjacency, nodes, fanout, key_of(key, hop))
        if hop < len(fanouts) - 1:
            nodes, edges = relabel(nodes, block.edges)
            block = block.with_edges(edges)
        blocks.append(block)
    return blocks[::-1]


def sample_neighbors(adjacency: Csr, nodes: Tensor, fanout: int, key: int) -> Block:
    """Up to `fanout` neighbours of each node, by Floyd's algorithm: one draw per neighbour."""
    if fanout < 0:
        indptr, positions = adjacency.positions(nodes)
        return Block.mean(nodes, adjacency.take(indptr, positions), positions)
    starts = adjacency.indptr.index_select(0, nodes)
    degrees = adjacency.indptr.index_select(0, nodes + 1) - starts
    indptr = offsets_of(degrees.clamp(max=fanout))
    if compiled(nodes):
        parts = (starts, degrees, indptr)
        positions = torch.from_numpy(_draw(*(p.numpy() for p in parts), fanout, key))
    else:
        slots = torch.arange(fanout, device=nodes.device)
        tops = degrees[:, None] - fanout + slots
        counters = torch.arange(len(nodes), device=nodes.device)[:, None] * fanout + slots
        picks = below(key, counters, tops + 1)
        for slot in range(1, fanout):
            taken = (picks[:, :slot] == picks[:, slot, None]).any(1)
            picks[:, slot] = torch.where(taken, tops[:, slot], picks[:, slot])
        picks = torch.where(degrees[:, None] > fanout, picks, slots)
        positions = (starts[:, None] + picks).int()[slots < degrees[:, None]]
    return Block.mean(nodes, adjacency.take(indptr, positions), positions)


@threaded
def _draw(
    starts: np.ndarray, degrees: np.ndarray, indptr: np.ndarray, fanout: int, key: int
) -> np.ndarray:
    positions = np.empty(indptr[-1], np.int32)
    for row in prange(len(starts)):
        first, start, degree = indptr[row], starts[row], degrees[row]
        if degree <= fanout:
            for slot in range(degree):
                positions[first + slot] = start + slot
            continue
        for slot in range(fanout):
            top = degree - fanout + slot
            pick = start + below_one(key, np.int64(row) * fanout + slot, top + 1)
            for earlier in range(first, first + slot):
                if positions[earlier] == pick:
                    pick = start + top
                    break
            positions[first + slot] = pick
    return positions
