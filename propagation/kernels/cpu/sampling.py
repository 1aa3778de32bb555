"""Drawing neighbours, cutting out subgraphs, relabelling, and DropNode."""

import numpy as np
import torch
from torch import Tensor

from propagation.forms import Form, stands_in
from propagation.jit import prange, serial, threaded
from propagation.kernels.cpu.sparse import arrays, matrix_of
from propagation.random import below_one
from propagation.sampling.blocks import add_self_loops, relabel
from propagation.sampling.drop_node import RESOLUTION, drop_nodes
from propagation.sampling.neighbors import draw_positions
from propagation.sampling.subgraphs import edges_within
from propagation.sparse import Csr, Padded


@stands_in(relabel, Form.NUMBA)
def _relabelled(known: Tensor, edges: Csr) -> tuple[Tensor, Csr]:
    found = _relabel(known.contiguous().numpy(), edges.indices.numpy(), edges.num_cols)
    nodes, columns = map(torch.from_numpy, found)
    return nodes, Csr(edges.indptr, columns, edges.values, len(nodes))


@stands_in(add_self_loops, Form.NUMBA)
def _with_loops(edges: Csr, own: Tensor) -> Csr:
    if isinstance(edges, Padded):
        return NotImplemented
    indptr = edges.indptr + torch.arange(len(edges) + 1, dtype=edges.indptr.dtype)

    def with_last(entries: Tensor, last: Tensor) -> Tensor:
        return torch.from_numpy(_append(edges.indptr.numpy(), entries.numpy(), last.numpy()))

    values = None if edges.values is None else with_last(edges.values, torch.ones(len(edges)))
    return Csr(indptr, with_last(edges.indices, own.int().contiguous()), values, edges.num_cols)


@stands_in(draw_positions, Form.NUMBA)
def _drawn(starts: Tensor, degrees: Tensor, indptr: Tensor, fanout: int, key: int) -> Tensor:
    return torch.from_numpy(_draw(starts.numpy(), degrees.numpy(), indptr.numpy(), fanout, key))


@stands_in(edges_within, Form.NUMBA)
def _edges_within(adjacency: Csr, inside: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    parts = (adjacency.indptr, adjacency.indices, inside, rows.contiguous())
    offsets, found = _within(*(part.numpy() for part in parts))
    return torch.from_numpy(offsets), torch.from_numpy(found)


@stands_in(drop_nodes, Form.NUMBA)
def _dropped(
    matrix: Csr, rows: Tensor, views: int, rate: float, key: int, *, per_node: bool, unit_sum: bool
) -> Csr:
    settings = views, round(rate * RESOLUTION), key, matrix.num_cols * per_node, unit_sum
    return matrix_of(_drop(*arrays(matrix), rows.numpy(), *settings), matrix.num_cols)


@serial
def _relabel(known: np.ndarray, columns: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    slots = np.zeros(size, np.int32)
    for column in columns:
        slots[column] = -1
    nodes = np.empty(min(size, len(known) + len(columns)) + len(known), np.int64)
    for count, node in enumerate(known):
        slots[node], nodes[count] = count, node
    count = len(known)
    for node in range(size):
        if slots[node] < 0:
            slots[node], nodes[count] = count, node
            count += 1
    renamed = np.empty_like(columns)
    for entry, column in enumerate(columns):
        renamed[entry] = slots[column]
    return nodes[:count], renamed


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


@serial
def _drop(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    views: int,
    least: int,
    key: int,
    view_stride: int,
    unit_sum: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    room = 0
    for row in rows:
        room += views * (indptr[row + 1] - indptr[row])
    offsets = np.zeros(views * len(rows) + 1, np.int32)
    columns, values = np.empty(room, np.int32), np.empty(room, np.float32)
    seen = end = 0
    for place in range(views * len(rows)):
        view, row = place // len(rows), rows[place % len(rows)]
        for entry in range(indptr[row], indptr[row + 1]):
            counter = view * view_stride + indices[entry] if view_stride else seen
            columns[end], values[end] = indices[entry], weights[entry]
            end += below_one(key, counter, RESOLUTION) >= least
            seen += 1
        offsets[place + 1] = end
        if unit_sum:
            kept = values[offsets[place] : end]
            kept /= kept.sum() + np.float32(1e-12)
    return offsets, columns[:end], values[:end]


@serial
def _append(indptr: np.ndarray, entries: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The entries, with `last[row]` after those of each row."""
    out = np.empty(len(entries) + len(last), entries.dtype)
    for row in range(len(last)):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            out[entry + np.uint64(row)] = entries[entry]
        out[indptr[row + 1] + row] = last[row]
    return out
