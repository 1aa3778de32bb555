"""Drawing neighbours and cutting out subgraphs, at a fixed capacity."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from propagation.forms import Form, stands_in
from propagation.kernels.gpu.common import OPTIONS, below, key_pointer
from propagation.random import Key
from propagation.sampling.blocks import slots_of
from propagation.sampling.padded import EdgeWeights, draw_neighbors, induced
from propagation.sparse import Csr, Padded, offsets_of

DRAWS_PER_PROGRAM = 512
PER_ROW = {"BLOCK": 256, "num_warps": 1, **OPTIONS}
"""A program of one warp reads a row, this many entries at a time."""


@stands_in(draw_neighbors, Form.TRITON)
def _drawn(adjacency: Csr, nodes: Tensor, fanout: int, key: Key, loops: bool) -> Padded:
    size, rows, nodes = len(adjacency), len(nodes), nodes.contiguous()
    starts = adjacency.indptr[nodes]
    degrees = adjacency.indptr[(nodes + 1).clamp_(max=size)] - starts
    counts = degrees.clamp(max=fanout)
    indptr = offsets_of(counts + (nodes < size) if loops else counts)
    columns = indptr.new_full((max(rows * (fanout + loops), 1),), size)
    values = torch.zeros_like(columns, dtype=torch.float32)
    slots = triton.next_power_of_2(max(fanout + loops, 1))
    block = max(DRAWS_PER_PROGRAM // slots, 1)
    stream = key_pointer(key, nodes.device)
    inputs = adjacency.indices, adjacency.values, nodes, starts, degrees, stream
    _draw[(triton.cdiv(rows, block),)](
        *inputs, indptr, columns, values, rows, fanout, slots, block, **OPTIONS
    )
    return Padded(indptr, columns, values, size)


@stands_in(induced, Form.TRITON)
def _induced(
    adjacency: Csr, nodes: Tensor, entries: int, loops: bool, weights: EdgeWeights | None
) -> Padded:
    size, rows = len(adjacency), len(nodes)
    parts = adjacency.indptr, adjacency.indices, adjacency.values
    counts = adjacency.indptr.new_empty(rows)
    totals = None if adjacency.values is None else adjacency.values.new_empty(rows)
    inputs = *parts, nodes.contiguous(), slots_of(nodes, size), totals
    _count[(rows,)](*inputs, counts, size, rows, loops, **PER_ROW)
    # The spare entries are never written or read, so a generous capacity costs no time.
    indptr, columns = offsets_of(counts), counts.new_empty(entries)
    values, back = (torch.empty_like(columns, dtype=torch.float32) for _ in range(2))
    given, outputs = weights or (None, None), (indptr, columns, values, back)
    _fill[(rows,)](*inputs, *given, *outputs, size, rows, loops, **PER_ROW)
    return Padded(indptr, columns, values, rows, Padded(indptr, columns, back, rows))


@triton.jit(do_not_specialize=["rows"])
def _draw(
    indices: tl.tensor,
    edge_weights: tl.tensor,
    nodes: tl.tensor,
    starts: tl.tensor,
    degrees: tl.tensor,
    key: tl.tensor,
    offsets: tl.tensor,
    columns: tl.tensor,
    values: tl.tensor,
    rows: tl.tensor,
    FANOUT: tl.constexpr,
    SLOTS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Floyd's algorithm, as in `draw_positions`. A slot after a row's draws is its self loop."""
    row = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    slots = tl.arange(0, SLOTS)[None, :]
    degree, stream = tl.load(degrees + row, row < rows, 0), tl.load(key)
    picks = tl.full((BLOCK, SLOTS), -1, tl.int32)
    for slot in range(FANOUT):
        top = tl.maximum(degree - FANOUT + slot, 0)
        pick = below(stream, row * FANOUT + slot, top + 1)
        taken = tl.max((picks == pick[:, None]).to(tl.int32), 1) > 0
        picks = tl.where(slots == slot, tl.where(taken, top, pick)[:, None], picks)
    picks = tl.where(degree[:, None] > FANOUT, picks, slots)

    drawn = slots < tl.minimum(degree, FANOUT)[:, None]
    start = tl.load(starts + row, row < rows, 0).to(tl.int64)
    node = tl.load(nodes + row, row < rows, 0).to(tl.int32)
    column = tl.where(drawn, tl.load(indices + start[:, None] + picks, drawn, 0), node[:, None])
    first = tl.load(offsets + row, row < rows, 0)
    count = tl.load(offsets + row + 1, row < rows, 0) - first
    entry, used = first.to(tl.int64)[:, None] + slots, slots < count[:, None]
    tl.store(columns + entry, column, used)
    if edge_weights is None:
        tl.store(values + entry, 1.0 / tl.maximum(count, 1).to(tl.float32)[:, None], used)
    else:
        weight = tl.load(edge_weights + start[:, None] + picks, drawn, 1)
        total = tl.where(count > 0, tl.sum(tl.where(used, weight, 0), 1), 1)
        tl.store(values + entry, weight / total[:, None], used)


@triton.jit
def _span(indptr: tl.tensor, nodes: tl.tensor, size: tl.tensor) -> tuple:
    """Whether this program's row is a real node, and the range of its entries."""
    node = tl.load(nodes + tl.program_id(0))
    start = tl.load(indptr + node).to(tl.int64)
    return node < size, start, tl.load(indptr + tl.minimum(node + 1, size)).to(tl.int64)


@triton.jit(do_not_specialize=["size", "rows"])
def _count(
    indptr: tl.tensor,
    indices: tl.tensor,
    edge_weights: tl.tensor,
    nodes: tl.tensor,
    slots: tl.tensor,
    totals: tl.tensor,
    counts: tl.tensor,
    size: tl.tensor,
    rows: tl.tensor,
    LOOPS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Writes the number of a row's entries and, if the edges have weights, their total."""
    real, start, end = _span(indptr, nodes, size)
    count = real.to(tl.int32) * (1 if LOOPS else 0)
    total = count.to(tl.float32)
    while start < end:
        entry = start + tl.arange(0, BLOCK)
        slot = tl.load(slots + tl.load(indices + entry, entry < end, size))
        count += tl.sum((slot < rows).to(tl.int32), 0)
        if edge_weights is not None:
            total += tl.sum(tl.load(edge_weights + entry, slot < rows, 0), 0)
        start += BLOCK
    tl.store(counts + tl.program_id(0), count)
    if edge_weights is not None:
        tl.store(totals + tl.program_id(0), tl.where(count > 0, total, 1))


@triton.jit(do_not_specialize=["size", "rows"])
def _fill(
    indptr: tl.tensor,
    indices: tl.tensor,
    edge_weights: tl.tensor,
    nodes: tl.tensor,
    slots: tl.tensor,
    totals: tl.tensor,
    weights: tl.tensor,
    back_weights: tl.tensor,
    offsets: tl.tensor,
    columns: tl.tensor,
    values: tl.tensor,
    back_values: tl.tensor,
    size: tl.tensor,
    rows: tl.tensor,
    LOOPS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Writes a row's columns, its values, and those of the same row of the transpose."""
    real, start, end = _span(indptr, nodes, size)
    row = tl.program_id(0)
    free = tl.load(offsets + row)
    if edge_weights is None:
        share = 1.0 / tl.maximum(tl.load(offsets + row + 1) - free, 1).to(tl.float32)
    else:
        share = 1.0 / tl.load(totals + row)
    while start < end:
        entry = start + tl.arange(0, BLOCK)
        slot = tl.load(slots + tl.load(indices + entry, entry < end, size))
        kept = slot < rows
        place = free + tl.cumsum(kept.to(tl.int32), 0) - 1
        tl.store(columns + place, slot, kept)
        if weights is not None:
            tl.store(values + place, tl.load(weights + entry, kept, 0), kept)
            tl.store(back_values + place, tl.load(back_weights + entry, kept, 0), kept)
        elif edge_weights is not None:
            weight = tl.load(edge_weights + entry, kept, 0)
            tl.store(values + place, weight * share, kept)
            tl.store(back_values + place, weight / tl.load(totals + slot, kept, 1), kept)
        else:
            degree = tl.load(offsets + slot + 1, kept, 1) - tl.load(offsets + slot, kept, 0)
            tl.store(values + place, share, kept)
            tl.store(back_values + place, 1.0 / degree.to(tl.float32), kept)
        free += tl.sum(kept.to(tl.int32), 0)
        start += BLOCK
    if LOOPS:
        tl.store(columns + free, row, real)
        tl.store(values + free, share, real)
        tl.store(back_values + free, share, real)
