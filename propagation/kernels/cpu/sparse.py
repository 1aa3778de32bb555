"""Rows, transposes and products of `Csr` matrices."""

import numpy as np
import torch
from torch import Tensor

from propagation.forms import Form, stands_in
from propagation.jit import prange, serial, threaded
from propagation.products import sparse_product
from propagation.sparse import Csr, repeat_rows, row_positions, transpose


def arrays(matrix: Csr) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return matrix.indptr.numpy(), matrix.indices.numpy(), matrix.weights.float().numpy()


def matrix_of(parts: tuple[np.ndarray, np.ndarray, np.ndarray], num_cols: int) -> Csr:
    indptr, indices, values = map(torch.from_numpy, parts)
    return Csr(indptr, indices, values, num_cols)


@stands_in(repeat_rows, Form.NUMBA)
def _repeat_rows(matrix: Csr, per_row: Tensor) -> Tensor:
    if per_row.requires_grad:
        return NotImplemented
    return torch.from_numpy(_repeat(per_row.contiguous().numpy(), matrix.indptr.numpy()))


@stands_in(row_positions, Form.NUMBA)
def _row_positions(matrix: Csr, rows: Tensor) -> tuple[Tensor, Tensor]:
    indptr, found = _positions(matrix.indptr.numpy(), rows.long().contiguous().numpy())
    return torch.from_numpy(indptr), torch.from_numpy(found)


@stands_in(transpose, Form.NUMBA)
def _transposed(matrix: Csr) -> Csr:
    found = matrix_of(_transpose(*arrays(matrix), matrix.num_cols), len(matrix))
    return found.with_values(None) if matrix.values is None else found


@stands_in(sparse_product, Form.NUMBA)
def _sparse_product(weights: Csr, features: Csr) -> Csr:
    width = features.num_cols
    return matrix_of(_multiply(*arrays(weights), *arrays(features), width), width)


@threaded
def _repeat(per_row: np.ndarray, indptr: np.ndarray) -> np.ndarray:
    out = np.empty(indptr[-1], per_row.dtype)
    for row in prange(len(per_row)):
        out[indptr[row] : indptr[row + 1]] = per_row[row]
    return out


@serial
def _positions(indptr: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    offsets = np.zeros(len(rows) + 1, np.int32)
    for i, row in enumerate(rows):
        if not 0 <= row < len(indptr) - 1:
            raise IndexError("row out of range")
        offsets[i + 1] = offsets[i] + indptr[row + 1] - indptr[row]
    found = np.empty(offsets[-1], np.int32)
    for i, row in enumerate(rows):
        for j in range(offsets[i + 1] - offsets[i]):
            found[offsets[i] + j] = indptr[row] + j
    return offsets, found


@serial
def _transpose(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, num_cols: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # Unsigned indices spare numba its wrap-around check.
    offsets, columns = np.zeros(num_cols + 2, np.uint32), indices.view(np.uint32)
    counts, free = offsets[2:], offsets[1:]
    for col in columns:
        counts[col] += 1
    for col in range(num_cols):
        counts[col] += free[col]
    rows, moved = np.empty_like(indices), np.empty_like(values)
    for row in range(len(indptr) - 1):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            slot = free[columns[entry]]
            free[columns[entry]] = slot + 1
            rows[slot], moved[slot] = row, values[entry]
    return offsets[:-1].view(np.int32), rows, moved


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
