"""Where a run computes, where its graph lives, and in which precision."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import torch
import torch.utils.deterministic
from torch.utils.weak import WeakIdKeyDictionary

from propagation.errors import InputError
from propagation.graph import Graph
from runner.training.worker_memory import memory

# Room for exact inference: two layers of 256 floats a node, and as much again for the rest.
WORKING_BYTES_PER_NODE = 4096

_copies = WeakIdKeyDictionary()
"""Of features and edges on the GPU, for as long as those in main memory live."""


def choose_device(wanted: str) -> torch.device:
    """Under torchrun, `cuda` is the GPU of the process's local rank."""
    if wanted == "cpu" or (wanted == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index = int(wanted.partition(":")[2] or os.environ.get("LOCAL_RANK", "0"))
    count = torch.cuda.device_count()
    if index >= count:
        raise InputError(
            f"device={wanted} needs GPU {index}, but torch {torch.__version__} sees {count} GPUs. "
            "Use device=cpu, or check the driver and that torch is a CUDA build."
        )
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def place(graph: Graph, device: torch.device, placement: str) -> Graph:
    """The graph on the device if it fits there. If not, the CPU makes the batches."""
    if device.type == "cpu" or placement == "host":
        return graph
    torch.cuda.empty_cache()  # What an earlier run of this process left counts as free.
    large = {"features": graph.features, "adjacency": graph.adjacency}
    absent = sum(part.nbytes for part in large.values() if part not in _copies)
    needed = absent + graph.num_nodes * WORKING_BYTES_PER_NODE
    if needed >= torch.cuda.mem_get_info(device)[0] and placement != "device":
        return graph
    return replace(graph, **{name: _copy(part, device) for name, part in large.items()}).to(device)


def _copy(part: Any, device: torch.device) -> Any:
    if not memory.last or part.device == device:  # Only a worker's kept graph is never changed.
        return part.to(device)
    if part not in _copies or _copies[part].device != device:
        _copies[part] = part.to(device)
    return _copies[part]


def cpu_has_bf16() -> bool:
    """Without these instructions torch emulates bfloat16, many times slower than float32."""
    return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


def autocast(device: torch.device, precision: str) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, torch.bfloat16, enabled=precision == "bf16")


@contextmanager
def without_tf32() -> Iterator[None]:
    matmul = torch.backends.cuda.matmul
    allowed, matmul.allow_tf32 = matmul.allow_tf32, False
    try:
        yield
    finally:
        matmul.allow_tf32 = allowed


def repeatable(device: torch.device) -> AbstractContextManager[None]:
    """Makes plain torch code give the same bits in every run, as it already does on a CPU."""
    return deterministic(True) if device.type == "cuda" else nullcontext()


@contextmanager
def deterministic(wanted: bool) -> Iterator[None]:
    """Whether torch replaces its CUDA operations that add floats atomically."""
    # The public function would also import torch's compiler, which takes over a second.
    switch, settings = torch._C._set_deterministic_algorithms, torch.utils.deterministic
    was_on = torch.are_deterministic_algorithms_enabled()
    warned = torch.is_deterministic_algorithms_warn_only_enabled()
    filled = settings.fill_uninitialized_memory  # type: ignore[attr-defined]
    switch(wanted, warn_only=True)
    settings.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    try:
        yield
    finally:
        switch(was_on, warn_only=warned)
        settings.fill_uninitialized_memory = filled  # type: ignore[attr-defined]
