"""Weighted sums of feature rows, whether the features are dense or sparse."""

from typing import TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from propagation.graph import Features
from propagation.jit import compiled, serial
from propagation.sparse import Csr, offsets_of

Rows = TypeVar("Rows", bound=Features)


def row_sums(matrix: Features) -> Tensor:
    if not isinstance(matrix, Csr):
        return matrix.sum(1)
    return torch.segment_reduce(matrix.weights, "sum", offsets=matrix.indptr, unsafe=True)


def scale_rows(matrix: Rows, factors: Tensor | float) -> Rows:
    """The matrix with row i multiplied by `factors[i]`, or every row by one number."""
    if isinstance(matrix, Csr):
        each = matrix.per_entry(factors) if isinstance(factors, Tensor) else factors
        return cast(Rows, matrix.with_values(matrix.weights * each))
    return cast(Rows, matrix * (factors[:, None] if isinstance(factors, Tensor) else factors))


def mix_rows(weights: Csr, features: Features) -> Features:
    """`weights @ features`. Sparse features give a sparse result, with unsorted rows."""
    if not isinstance(features, Csr):
        return weights @ features
    if compiled(weights.indptr):
        parts = [p.numpy() for m in (weights, features) for p in (m.indptr, m.indices, m.weights)]
        indptr, indices, values = map(torch.from_numpy, _multiply(*parts, features.num_cols))
        return Csr(indptr, indices, values, features.num_cols)
    terms = features[weights.indices]
    cells = terms.per_entry(weights.row_ids()).long() * features.num_cols + terms.indices
    cells, cell_of_term = cells.unique(return_inverse=True)
    values = torch.zeros(len(cells), device=cells.device)
    values.index_add_(0, cell_of_term, terms.weights * terms.per_entry(weights.weights))
    indptr = offsets_of((cells // features.num_cols).bincount(minlength=len(weights)))
    return Csr(indptr, (cells % features.num_cols).int(), values, features.num_cols)


@serial
def _multiply(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    feature_indptr: np.ndarray,
    feature_indices: np.ndarray,
    feature_values: np.ndarray,
    width: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    room = 0
    for node in indices:
        room += feature_indptr[node + 1] - feature_indptr[node]
    room = min(room, (len(indptr) - 1) * width) + 1
    offsets = np.zeros(len(indptr), np.int32)
    columns, values = np.empty(room, np.uint32), np.empty(room, np.float32)
    sums, used = np.zeros(width, np.float32), np.zeros(width, np.uint8)
    feature_columns = feature_indices.view(np.uint32)
    end = 0
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            node, weight = indices[entry], weights[entry]
            for term in range(np.uint32(feature_indptr[node]), np.uint32(feature_indptr[node + 1])):
                column = feature_columns[term]
                columns[end] = column
                end += 1 - int(np.int64(used[column]))
                used[column] = 1
                sums[column] += weight * feature_values[term]
        for slot in range(offsets[row], end):
            values[slot] = sums[columns[slot]]
            sums[columns[slot]], used[columns[slot]] = 0, 0
        offsets[row + 1] = end
    return offsets, columns[:end].view(np.int32), values[:end]
