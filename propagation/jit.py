"""The numba set-up, and the choice between a compiled kernel and its plain torch form."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# torch comes first, so that numba joins its OpenMP pool instead of starting a second one.
import torch  # isort: skip
import numba
import numba.extending

Kernel = Callable[[Callable[..., Any]], Any]

serial: Kernel = numba.njit(cache=True, nogil=True, error_model="numpy")
threaded: Kernel = numba.njit(cache=True, nogil=True, error_model="numpy", parallel=True)
prange, extending, types = numba.prange, numba.extending, numba.types

_enabled = True


def compiled(tensor: torch.Tensor) -> bool:
    """Whether a kernel should stand in for the torch form on this tensor."""
    return _enabled and tensor.is_cpu


@contextmanager
def plain_torch() -> Iterator[None]:
    """Run on the CPU the very code that a GPU runs."""
    global _enabled
    previous, _enabled = _enabled, False
    try:
        yield
    finally:
        _enabled = previous


def set_threads(count: int) -> None:
    """Give torch and numba the same number of threads."""
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))
    torch.set_num_threads(count)


# Starting numba's pool would otherwise give torch every core, whatever OMP_NUM_THREADS says.
set_threads(torch.get_num_threads())
