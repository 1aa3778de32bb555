"""A float32 matrix product for AMD processors with AVX-512, where torch's MKL runs at half rate."""

from typing import Any

import numpy as np
import torch
from llvmlite import binding, ir
from numba.core import cgutils
from torch import Tensor

from propagation.jit import extending, prange, serial, threaded, types
from propagation.lanes import LONG, REAL, WORD, call, empty, spread

BEATS_TORCH = binding.get_host_cpu_name().startswith("znver") and (
    torch.backends.cpu.get_cpu_capability() == "AVX512"
)
# A tile's 24 sums and the 4 vectors of one row of b fill the 32 registers.
TILE_ROWS, TILE_VECTORS, LANES = 6, 4, 16
TILE_COLUMNS = TILE_VECTORS * LANES
# A block of a, and its rows of b, fit the second-level cache.
BLOCK_ROWS, BLOCK_DEPTH = 96, 512


def matmul(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """a @ b + bias, with no gradient. Either matrix may be a transposed view."""
    out = empty(len(a), b.shape[1])
    start = torch.zeros(b.shape[1]) if bias is None else bias.detach().contiguous()
    # A transposed `a` is a long, flat matrix.
    rows, depth = (BLOCK_ROWS, BLOCK_DEPTH) if a.stride(1) == 1 else (288, 96)
    tasks = torch.get_num_threads() * -(-len(a) // (rows * torch.get_num_threads()))
    rows = TILE_ROWS * max(-(-len(a) // max(tasks * TILE_ROWS, 1)), 1)
    memory = a.detach().as_strided((min(a.numel(), 1),), (1,)).numpy()
    columns = b.detach().contiguous().numpy()
    _multiply(memory, *a.stride(), columns, start.numpy(), out.numpy(), rows, depth)
    return out


@threaded
def _multiply(
    a: np.ndarray,
    row_step: int,
    depth_step: int,
    b: np.ndarray,
    bias: np.ndarray,
    out: np.ndarray,
    block_rows: int,
    block_depth: int,
) -> None:
    for block in prange((len(out) + block_rows - 1) // block_rows):
        first = np.int64(block) * block_rows
        rows = np.int64(a.ctypes.data) + 4 * first * row_step, row_step, depth_step
        multiply_block(rows, b, bias, out[first : first + block_rows], block_depth)


@serial
def multiply_block(
    a: tuple[int, int, int], b: np.ndarray, bias: np.ndarray, out: np.ndarray, block_depth: int
) -> None:
    """out = a @ b + bias on one thread. `a` is an address, and its steps by row and by column."""
    (count, width), depth, (a_at, row_step, depth_step) = out.shape, len(b), a
    b_at, bias_at, out_at = b.ctypes.data, bias.ctypes.data, out.ctypes.data
    for k in range(0, max(depth, 1), block_depth):
        for j in range(0, width, TILE_COLUMNS):
            for i in range(0, count, TILE_ROWS):
                tile = np.int64(out_at) + 4 * (i * width + j)
                _tile(
                    (a_at + 4 * (i * row_step + k * depth_step), row_step),
                    (np.int64(b_at) + 4 * (k * width + j), width),
                    (tile, width) if k else (np.int64(bias_at) + 4 * j, 0),
                    (tile, width),
                    (count - i, width - j, min(block_depth, depth - k), depth_step),
                )


@extending.intrinsic
def _tile(context: Any, a: Any, b: Any, start: Any, out: Any, sizes: Any) -> Any:
    """out = start + a @ b on one tile. Each matrix is an address and the step between its rows.

    `sizes` holds the rows and columns that remain, the depth, and the step along a row of a.
    Rows past the end repeat the last one, and columns past it are masked.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b, start, out, sizes = (cgutils.unpack_tuple(builder, arg) for arg in args)
        rows, columns, depth, depth_step = sizes
        vector = ir.VectorType(REAL, LANES)

        def at(matrix: Any, row: Any, column: Any) -> Any:
            offset = builder.add(builder.mul(row, matrix[1]), column)
            return builder.gep(builder.inttoptr(matrix[0], REAL.as_pointer()), [offset])

        lanes, last = ir.VectorType(LONG, LANES)(list(range(LANES))), builder.sub(rows, LONG(1))
        clamped = [call(builder, "llvm.smin.i64", LONG, LONG(i), last) for i in range(TILE_ROWS)]

        def multiply(offsets: list[Any]) -> None:
            masks = [
                builder.icmp_signed("<", lanes, spread(builder, builder.sub(columns, v), LANES))
                for v in offsets
            ]

            def load(matrix: Any, row: Any) -> list[Any]:
                name = f"llvm.masked.load.v{LANES}f32.p0"
                return [
                    call(builder, name, vector, at(matrix, row, v), WORD(4), mask, vector(None))
                    for v, mask in zip(offsets, masks, strict=True)
                ]

            sums = [
                [cgutils.alloca_once_value(builder, v) for v in load(start, i)] for i in clamped
            ]
            with cgutils.for_range(builder, depth) as loop:
                right = load(b, loop.index)
                for i, slots in zip(clamped, sums, strict=True):
                    left = builder.load(at(a, i, builder.mul(loop.index, depth_step)))
                    left = spread(builder, left, LANES)
                    for value, slot in zip(right, slots, strict=True):
                        name = f"llvm.fmuladd.v{LANES}f32"
                        total = call(builder, name, vector, left, value, builder.load(slot))
                        builder.store(total, slot)
            for i, slots in zip(clamped, sums, strict=True):
                for v, mask, slot in zip(offsets, masks, slots, strict=True):
                    name = f"llvm.masked.store.v{LANES}f32.p0"
                    total, place = builder.load(slot), at(out, i, v)
                    call(builder, name, ir.VoidType(), total, place, WORD(4), mask)

        # The last tile of a row of tiles may need fewer vectors.
        needed = builder.sdiv(builder.add(columns, LONG(LANES - 1)), LONG(LANES))
        needed = call(builder, "llvm.smin.i64", LONG, needed, LONG(TILE_VECTORS))
        for vectors in range(1, TILE_VECTORS + 1):
            with builder.if_then(builder.icmp_signed("==", needed, LONG(vectors))):
                multiply([LONG(v * LANES) for v in range(vectors)])
        return context.get_dummy_value()

    return types.void(a, b, start, out, sizes), emit
