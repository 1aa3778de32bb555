"""GRAND+'s DropNode, applied to rows of its propagation matrix."""

import numpy as np
import torch
from torch import Tensor

from propagation.jit import compiled, serial
from propagation.products import row_sums, scale_rows
from propagation.random import below, below_one
from propagation.sparse import Csr

RESOLUTION = 2**24


def drop_nodes(
    matrix: Csr, rows: Tensor, views: int, rate: float, key: int, *, per_node: bool, unit_sum: bool
) -> Csr:
    """The chosen rows, once per view, each entry dropped with probability `rate`.

    With `per_node`, a view drops a column in all rows or in none. With `unit_sum`, each row is
    divided by the weight that survives in it.
    """
    least = round(rate * RESOLUTION)
    if compiled(rows):
        parts = (p.numpy() for p in (matrix.indptr, matrix.indices, matrix.weights, rows))
        found = _drop(*parts, views, least, key, matrix.num_cols * per_node, unit_sum)
        indptr, indices, values = map(torch.from_numpy, found)
        return Csr(indptr, indices, values, matrix.num_cols)
    chosen = matrix[rows.repeat(views)]
    counters = torch.arange(chosen.nnz, device=rows.device)
    if per_node:
        counters = counters // max(chosen.nnz // views, 1) * matrix.num_cols + chosen.indices
    kept = chosen.keep(below(key, counters, RESOLUTION) >= least)
    return scale_rows(kept, 1 / (row_sums(kept) + 1e-12)) if unit_sum else kept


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
