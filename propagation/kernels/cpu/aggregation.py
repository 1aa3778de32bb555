"""A SAGE layer's aggregation and its backward pass. A row's sums stay in vector registers."""

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils
from torch import Tensor

from propagation.forms import Form, stands_in
from propagation.jit import VECTOR_FLOATS, extending, prange, serial, threaded, types
from propagation.kernels.cpu.sparse import arrays
from propagation.lanes import (
    CACHE_LINE,
    LONG,
    call,
    empty,
    load,
    loop_while,
    narrow,
    prefetch,
    prefetch_at,
    raw,
    spread,
    store,
    widen,
)
from propagation.matmul import BLOCK_DEPTH, BLOCK_ROWS, multiply_block
from propagation.products import gather, scatter
from propagation.sparse import Csr

# The columns that one pass over a row's entries sums, as (vectors, floats in each): the first that
# the remaining columns fill by more than half. The largest takes half of the registers.
_COUNTS = (16, 8, 4, 2, 1) if VECTOR_FLOATS == 16 else (8, 4, 1)
SPANS = (*((count, VECTOR_FLOATS) for count in _COUNTS), (1, 1))
# A matrix of up to this size is in the processor's last cache, and prefetching only costs time.
CACHED_BYTES = 2**24
# The kernels prefetch about this many floats ahead, and their threads take turns by these rows.
LOOKAHEAD, ROWS_PER_TASK = 3072, 64


@stands_in(gather, Form.NUMBA)
def _gathered(x: Tensor, edges: Csr, own: Tensor | None, dtype: torch.dtype) -> Tensor:
    own = torch.arange(len(edges)) if own is None else own.contiguous()
    out = empty(len(edges), 2 * x.shape[1], dtype)
    _gather(*arrays(edges.trimmed()), own.numpy(), raw(x), raw(out), torch.get_num_threads())
    return out


def gathered_product(x: Tensor, edges: Csr, own: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`matmul` of `gather`, with the same rounding. The gathered rows never leave the cache."""
    threads, out = torch.get_num_threads(), empty(len(edges), weight.shape[1])
    blocks = empty(threads * BLOCK_ROWS, len(weight)).view(threads, BLOCK_ROWS, -1)
    dense = (raw(part.contiguous()) for part in (own, x, weight, bias, out, blocks))
    _gather_and_multiply(*arrays(edges.trimmed()), *dense)
    return out


@stands_in(scatter, Form.NUMBA)
def _scattered(grad: Tensor, transposed: Csr, dtype: torch.dtype) -> Tensor:
    out = empty(len(transposed), grad.shape[1] // 2, dtype)
    _scatter(*arrays(transposed.trimmed()), raw(grad), raw(out), torch.get_num_threads())
    return out


@threaded
def _gather(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    own: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
    threads: int,
) -> None:
    for thread in prange(threads):
        # Threads take turns along the rows, since the long rows of a block come first.
        for start in range(np.int64(thread) * ROWS_PER_TASK, len(own), threads * ROWS_PER_TASK):
            end = start + ROWS_PER_TASK
            _gather_block(indptr[start:], indices, weights, own[start:end], x, out[start:end])


@threaded
def _gather_and_multiply(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    own: np.ndarray,
    x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    out: np.ndarray,
    blocks: np.ndarray,
) -> None:
    """Each thread gathers into its own one of `blocks`."""
    for thread in prange(len(blocks)):
        block = blocks[thread]
        rows = np.int64(block.ctypes.data), block.shape[1], 1
        for start in range(np.int64(thread) * BLOCK_ROWS, len(own), len(blocks) * BLOCK_ROWS):
            end = start + BLOCK_ROWS
            _gather_block(indptr[start:], indices, weights, own[start:end], x, block)
            multiply_block(rows, weight, bias, out[start:end], BLOCK_DEPTH)


@serial
def _gather_block(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    own: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
) -> None:
    width, row_bytes = x.shape[1], x.strides[0]
    for row, source in enumerate(own):
        for byte in range(0, row_bytes, CACHE_LINE):
            prefetch(x, source * row_bytes + byte)
        entries = np.int64(indptr[row]), np.int64(indptr[row + 1])
        _sum_forward(indices, weights, entries, x, out, row)
        for j in range(width):
            out[row, j] = narrow(widen(x[source, j]), out)


@threaded
def _scatter(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    grad: np.ndarray,
    out: np.ndarray,
    threads: int,
) -> None:
    for thread in prange(threads):
        for start in range(np.int64(thread) * ROWS_PER_TASK, len(out), threads * ROWS_PER_TASK):
            for row in range(start, min(start + ROWS_PER_TASK, len(out))):
                entries = np.int64(indptr[row]), np.int64(indptr[row + 1])
                _sum_backward(indices, weights, entries, grad, out, np.int64(row))


@extending.intrinsic
def _sum_forward(
    context: Any, indices: Any, weights: Any, entries: Any, x: Any, out: Any, row: Any
) -> Any:
    """The right half of out[row] = Σ weight · x[column] over a range of entries."""
    return types.void(indices, weights, entries, x, out, row), _RowSum(backward=False).emit


@extending.intrinsic
def _sum_backward(
    context: Any, indices: Any, weights: Any, entries: Any, x: Any, out: Any, row: Any
) -> Any:
    """out[row] = x[row]'s left half, if x has that row, + Σ weight · x[column]'s right half."""
    return types.void(indices, weights, entries, x, out, row), _RowSum(backward=True).emit


class _RowSum:
    """Writes the machine code of the two functions above.

    The order of the additions is part of a stored run's result: forward, four entries are summed
    in pairs before they join the total, and backward each joins it in turn.
    """

    def __init__(self, backward: bool) -> None:
        self.backward = backward

    def emit(self, context: Any, builder: Any, signature: Any, args: Any) -> Any:
        self.builder, self.row = builder, args[5]
        self.indices, self.weights, self.x, self.out = (
            context.make_array(signature.args[i])(context, builder, args[i]) for i in (0, 1, 3, 4)
        )
        self.first, self.end = cgutils.unpack_tuple(builder, args[2])
        self.x_rows, self.x_step = cgutils.unpack_tuple(builder, self.x.shape)
        self.out_step = cgutils.unpack_tuple(builder, self.out.shape)[1]
        self.width = self.out_step if self.backward else self.x_step
        self.itemsize = signature.args[3].dtype.bitwidth // 8
        self.uncached = builder.icmp_signed(">", self.x.nitems, LONG(CACHED_BYTES // self.itemsize))
        done = cgutils.alloca_once_value(builder, LONG(0))
        for count, lanes in SPANS:
            half = count // 2 * lanes

            def fits(half: int = half, lanes: int = lanes) -> Any:
                left = builder.sub(self.width, builder.load(done))
                wide_enough = builder.icmp_signed(">=", self.width, LONG(lanes))
                return builder.and_(wide_enough, builder.icmp_signed(">", left, LONG(half)))

            with loop_while(builder, fits):
                start = builder.load(done)
                end = builder.add(start, LONG(count * lanes))
                # A second half that would pass the last column moves back, and overlaps the first.
                shift = call(builder, "llvm.smin.i64", LONG, builder.sub(self.width, end), LONG(0))
                offsets = [
                    builder.add(LONG(offset), shift) if offset >= half else LONG(offset)
                    for offset in range(0, count * lanes, lanes)
                ]
                self._span(start, offsets, lanes)
                builder.store(end, done)
        return context.get_dummy_value()

    def _span(self, start: Any, offsets: list[Any], lanes: int) -> None:
        builder = self.builder
        zero = ir.VectorType(ir.FloatType(), lanes)(None)
        totals = [cgutils.alloca_once_value(builder, zero) for _ in offsets]
        right = builder.add(start, self.width)
        if self.backward:
            with builder.if_then(builder.icmp_signed("<", self.row, self.x_rows)):
                own = self._at(self.x, self.x_step, self.row, start)
                for offset, total in zip(offsets, totals, strict=True):
                    builder.store(load(builder, builder.gep(own, [offset]), lanes), total)

        group, column = (1, right) if self.backward else (4, start)
        with cgutils.for_range_slice(builder, self.first, self.end, LONG(group)) as (entry, _):
            terms = [
                self._term(builder.add(entry, LONG(k)), column, offsets, lanes)
                for k in range(group)
            ]
            for offset, total in zip(offsets, totals, strict=True):
                parts = [
                    builder.fmul(weight, load(builder, builder.gep(at, [offset]), lanes))
                    for at, weight in terms
                ]
                while len(parts) > 1:
                    parts = [
                        builder.fadd(a, b) for a, b in zip(parts[::2], parts[1::2], strict=True)
                    ]
                builder.store(builder.fadd(builder.load(total), parts[0]), total)

        target = self._at(self.out, self.out_step, self.row, start if self.backward else right)
        for offset, total in zip(offsets, totals, strict=True):
            store(builder, builder.load(total), builder.gep(target, [offset]))

    def _term(self, entry: Any, column: Any, offsets: list[Any], lanes: int) -> tuple[Any, Any]:
        """An entry's address in x, and its weight. An entry past the row's end gets weight 0."""
        builder = self.builder

        def row_of(place: Any, end: Any) -> tuple[Any, Any, Any]:
            exists = builder.icmp_signed("<", place, end)
            place = builder.select(exists, place, builder.sub(end, LONG(1)))
            index = builder.sext(builder.load(builder.gep(self.indices.data, [place])), LONG)
            return exists, place, self._at(self.x, self.x_step, index, column)

        with builder.if_then(self.uncached):
            # Narrow spans look no more entries ahead than one of 64 floats does.
            distance = LONG(LOOKAHEAD // max(len(offsets) * lanes, 64))
            ahead = row_of(builder.add(entry, distance), self.indices.nitems)[2]
            # A span that starts within a cache line ends in one more.
            last = builder.add(offsets[-1], LONG(lanes - 1))
            for offset in (*offsets[:: CACHE_LINE // (lanes * self.itemsize)], last):
                prefetch_at(builder, builder.gep(ahead, [offset]))
        exists, place, address = row_of(entry, self.end)
        weight = builder.load(builder.gep(self.weights.data, [place]))
        return address, spread(builder, builder.select(exists, weight, weight.type(0)), lanes)

    def _at(self, matrix: Any, step: Any, row: Any, column: Any) -> Any:
        return self.builder.gep(
            matrix.data, [self.builder.add(self.builder.mul(row, step), column)]
        )
