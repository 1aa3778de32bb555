"""Triton's forms. Importing a module registers them.

No function here waits for the device, and none adds floats atomically: every sum has one writer
and one order. Offsets into a matrix are int64, since rows × width may pass 2³¹.
"""

from propagation.kernels.gpu import attention, masks, products, sampling

__all__ = ["attention", "masks", "products", "sampling"]
