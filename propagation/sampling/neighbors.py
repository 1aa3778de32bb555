"""GraphSAGE's sampler: uniform without replacement, drawn afresh at every hop."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor

from propagation.forms import operation
from propagation.random import below, key_of
from propagation.sampling.blocks import Block
from propagation.sparse import Csr, offsets_of


def neighbor_blocks(adjacency: Csr, seeds: Tensor, fanouts: Sequence[int], key: int) -> list[Block]:
    """One block per layer, first layer first. Fan-outs run from the seeds outwards; -1 is all."""
    blocks: list[Block] = []
    nodes, keys = seeds, hop_keys(key, len(fanouts))
    for hop, fanout in enumerate(fanouts):
        block = sample_neighbors(adjacency, nodes, fanout, keys[hop])
        if hop < len(fanouts) - 1:
            block = block.relabelled()
            nodes = cast(Tensor, block.sources)
        blocks.append(block)
    return blocks[::-1]


def hop_keys(key: int, hops: int) -> list[int]:
    return [key_of(key, hop) for hop in range(hops)]


def sample_neighbors(adjacency: Csr, nodes: Tensor, fanout: int, key: int) -> Block:
    """Up to `fanout` neighbours of each node, by Floyd's algorithm: one draw per neighbour."""
    if fanout < 0:
        return Block.whole(adjacency, nodes)
    starts = adjacency.indptr.index_select(0, nodes)
    degrees = adjacency.indptr.index_select(0, nodes + 1) - starts
    indptr = offsets_of(degrees.clamp(max=fanout))
    positions = draw_positions(starts, degrees, indptr, fanout, key)
    return Block.mean(nodes, adjacency.take(indptr, positions), positions)


@operation
def draw_positions(
    starts: Tensor, degrees: Tensor, indptr: Tensor, fanout: int, key: int
) -> Tensor:
    """Where in the adjacency the drawn neighbours lie. `indptr` is that of the result."""
    slots = torch.arange(fanout, device=starts.device)
    tops = degrees[:, None] - fanout + slots
    counters = torch.arange(len(starts), device=starts.device)[:, None] * fanout + slots
    picks = below(key, counters, tops + 1)
    for slot in range(1, fanout):
        taken = (picks[:, :slot] == picks[:, slot, None]).any(1)
        picks[:, slot] = torch.where(taken, tops[:, slot], picks[:, slot])
    picks = torch.where(degrees[:, None] > fanout, picks, slots)
    return (starts[:, None] + picks).int()[slots < degrees[:, None]]
