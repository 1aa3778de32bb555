"""`simulated()`: a block in which torch has one GPU."""

from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import patch

import torch
import torch._dynamo  # It reads torch.cuda while it is imported, and must see the true one.
from torch.utils._pytree import tree_map_only

from tests.gpu.simulation import graphs, kernels, shim
from tests.gpu.simulation.ledger import ledger
from tests.gpu.simulation.tensors import CPU, Dispatching

NAME = "simulated"


@contextmanager
def simulated(interpret=False):
    """Gives the ledger. The block fails after any fault, even one that its code caught."""
    ledger.start()
    with ExitStack() as stack:
        for context in (
            # PyG reads this on import, and torch would ask the absent CUDA library for its part.
            patch.object(torch.__config__, "show", return_value=torch.__config__.show()),
            shim.switched_on(),
            _accepting_wrappers(),
            patch.multiple(torch.cuda, **_cuda_functions()),
            patch.multiple(torch, load=_loading(torch.load), tensor=_unpinned(torch.tensor)),
            patch.object(torch.Tensor, "pin_memory", _pinned),
            kernels.launching(interpret),
            torch.autograd.set_multithreading_enabled(False),
            Dispatching(),
        ):
            stack.enter_context(context)
        yield ledger
    assert not ledger.faults, "The simulated GPU refused:\n" + "\n".join(ledger.faults)


def _cuda_functions():
    def nothing(*args, **options):
        pass

    def properties(device=None):
        return SimpleNamespace(name=NAME, total_memory=ledger.memory, major=8, minor=0)

    def reset_peak(device=None):
        ledger.peak_bytes = ledger.live_bytes

    def set_sync_debug_mode(mode):
        ledger.waits_raise = mode == "error"

    stream = SimpleNamespace(wait_stream=nothing, synchronize=lambda: ledger.wait("synchronize"))
    without_effect = ("_lazy_init", "set_device", "empty_cache", "manual_seed", "manual_seed_all")
    return dict.fromkeys(without_effect, nothing) | {
        "is_available": lambda: True,
        "is_bf16_supported": lambda *args, **options: True,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "get_device_name": lambda device=None: NAME,
        "get_device_properties": properties,
        "get_arch_list": lambda: ["sm_80"],
        "mem_get_info": lambda device=None: (ledger.memory - ledger.live_bytes, ledger.memory),
        "memory_allocated": lambda device=None: ledger.live_bytes,
        "max_memory_allocated": lambda device=None: ledger.peak_bytes,
        "reset_peak_memory_stats": reset_peak,
        "synchronize": lambda device=None: stream.synchronize(),
        "set_sync_debug_mode": set_sync_debug_mode,
        "Stream": lambda: stream,
        "current_stream": lambda device=None: stream,
        "stream": nullcontext,
        "CUDAGraph": graphs.Graph,
        "graph": graphs.capture,
        "graph_pool_handle": nothing,
        "is_current_stream_capturing": lambda: ledger.tape is not None,
    }


@contextmanager
def _accepting_wrappers():
    """Makes `torch.tensor(device=...)` and `Module.to` go through operations that we can catch."""
    future = torch.__future__
    lifted = torch._C._only_lift_cpu_tensors()
    overwritten = future.get_overwrite_module_params_on_conversion()
    torch._C._set_only_lift_cpu_tensors(True)
    future.set_overwrite_module_params_on_conversion(True)
    try:
        yield
    finally:
        torch._C._set_only_lift_cpu_tensors(lifted)
        future.set_overwrite_module_params_on_conversion(overwritten)


def _loading(load):
    def load_and_move(file, map_location=None, **options):
        loaded = load(file, map_location=CPU, **options)
        return tree_map_only(torch.Tensor, lambda tensor: tensor.to(map_location or CPU), loaded)

    return load_and_move


def _unpinned(make):
    return lambda *args, pin_memory=False, **options: make(*args, **options)


def _pinned(tensor):
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype).copy_(tensor)
