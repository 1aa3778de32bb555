"""The processes that share one run under torchrun. Alone, every method here does nothing."""

import atexit
import gc
import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn

from propagation.errors import InputError

T = TypeVar("T")
# The others wait while rank 0 partitions or evaluates a large graph.
PATIENCE = timedelta(hours=6)
TORCHRUN_SETS = ("RANK", "MASTER_ADDR", "MASTER_PORT")


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Rank 0 alone evaluates and writes."""
        return self.rank == 0

    def wrap(self, model: nn.Module) -> nn.Module:
        return model if self.size == 1 else nn.parallel.DistributedDataParallel(model)

    def sum(self, values: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(values)
        return values

    def anyone(self, flag: bool, device: torch.device) -> bool:
        """Whether `flag` holds on some rank."""
        return flag if self.size == 1 else bool(self.sum(torch.tensor(int(flag), device=device)))

    def to_leader(self, value: T) -> list[T]:
        """Rank 0 gets every rank's value, in order. The others get their own."""
        if self.size == 1:
            return [value]
        box: list[Any] | None = [None] * self.size if self.leads else None
        distributed.gather_object(value, box)
        return box or [value]

    def from_leader(self, compute: Callable[[], T]) -> T:
        """Rank 0 computes a value, and every rank gets it."""
        box: list[Any] = [compute() if self.leads else None]
        if self.size > 1:
            distributed.broadcast_object_list(box)
        return box[0]


def joined(processes: int, device: torch.device) -> Ranks:
    if processes != int(os.environ.get("WORLD_SIZE", 1)) and processes > 1:
        raise InputError(
            f"train.processes={processes} needs that many processes. Start them with "
            f"torchrun --nproc-per-node {processes}, which also sets this key."
        )
    if processes == 1:
        return Ranks()
    if absent := [name for name in TORCHRUN_SETS if name not in os.environ]:
        raise InputError(
            f"WORLD_SIZE={processes} asks for several processes, but {absent[0]} is not set. "
            f"Use torchrun --nproc-per-node {processes}, or unset WORLD_SIZE."
        )
    # One group serves all the runs of a process: a second would read the first one's addresses.
    if not distributed.is_initialized():
        _open_group("nccl" if device.type == "cuda" else "gloo")
    return Ranks(distributed.get_rank(), processes)


def _open_group(backend: str) -> None:
    """Start the process group, such that nothing holds it any more when Python ends.

    Its threads stop only when it is freed. One that runs during Python's shutdown can abort
    the process, and torchrun then reports a finished run as failed.
    """
    # DistributedDataParallel would import this later, and its default arguments keep the group.
    importlib.import_module("torch.distributed.nn")
    distributed.init_process_group(backend, timeout=PATIENCE)
    atexit.register(distributed.destroy_process_group)
    atexit.register(gc.collect)  # This runs first, and frees wrapped models, which hold the group.
