"""The numba set-up."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

# torch comes first, so that numba joins its OpenMP pool instead of starting a second one.
import torch  # isort: skip
import numba
import numba.extending
import xxhash
from numba.core.codegen import get_host_cpu_features

# numba's cache goes by the size and time of a kernel's own file. Kernels also inline these.
INLINED = ("jit.py", "lanes.py", "matmul.py", "random.py", "sampling/drop_node.py")
_sources = b"".join((Path(__file__).parent / name).read_bytes() for name in INLINED)


def serial(function: Callable[..., Any], **options: Any) -> Any:
    """Compiles a kernel. Its name in the cache ends in a hash of its file and the inlined ones."""
    own = Path(function.__code__.co_filename).read_bytes()
    function.__qualname__ += f"_{xxhash.xxh32_hexdigest(_sources + own)}"
    return numba.njit(function, cache=True, nogil=True, error_model="numpy", **options)


threaded = partial(serial, parallel=True)
prange, extending, types = numba.prange, numba.extending, numba.types

_features = (numba.config.CPU_FEATURES or get_host_cpu_features()).split(",")
VECTOR_FLOATS = 16 if "+avx512f" in _features else 8 if "+avx2" in _features else 4
"""The float32 values in a vector register of the processor that numba compiles for."""


def set_threads(count: int) -> None:
    """Give torch and numba the same number of threads."""
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))
    torch.set_num_threads(count)


# Starting numba's pool would otherwise give torch every core, whatever OMP_NUM_THREADS says.
set_threads(torch.get_num_threads())
