"""What kernels need to read and write float32 and bfloat16 rows at memory speed.

NumPy has no bfloat16, so such a tensor enters a kernel as int16.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from propagation.jit import extending, types

CACHE_LINE = 64


def raw(tensor: Tensor) -> np.ndarray:
    """The tensor's memory, for a kernel."""
    tensor = tensor.detach()
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def empty(rows: int, width: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """A kernel's output. torch's aligned allocations leave splinters in glibc's heap that keep
    freed blocks apart, and the heap then grows to several times what a step needs."""
    size = rows * width * dtype.itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    stored = memory[start : start + size].view(np.int16 if dtype == torch.bfloat16 else np.float32)
    return torch.from_numpy(stored.reshape(rows, width)).view(dtype).detach()


@extending.intrinsic
def widen(context: Any, stored: Any) -> Any:
    """A stored element as float32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if stored == types.float32:
            return args[0]
        word = context.get_value_type(types.int32)
        bits = builder.shl(builder.zext(args[0], word), word(16))
        return builder.bitcast(bits, context.get_value_type(types.float32))

    return types.float32(stored), emit


@extending.intrinsic
def narrow(context: Any, value: Any, array: Any) -> Any:
    """A float32 as an element of `array`, rounded to the nearest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if array.dtype == types.float32:
            return args[0]
        word = context.get_value_type(types.int32)
        bits = builder.bitcast(args[0], word)
        odd = builder.and_(builder.lshr(bits, word(16)), word(1))
        rounded = builder.lshr(builder.add(builder.add(bits, word(0x7FFF)), odd), word(16))
        return builder.trunc(rounded, context.get_value_type(types.int16))

    return array.dtype(types.float32, array), emit


@extending.intrinsic
def prefetch(context: Any, array: Any, offset: Any) -> Any:
    """Start loading the cache line `offset` bytes into `array`. A wrong offset is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        from llvmlite import ir

        word, pointer = ir.IntType(32), ir.IntType(8).as_pointer()
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.gep(builder.bitcast(data, pointer), [args[1]])
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        call = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(call, [address, word(0), word(3), word(1)])
        return context.get_dummy_value()

    return types.void(array, types.int64), emit
