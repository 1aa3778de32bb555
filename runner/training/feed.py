"""Hands the loop its batches, on the model's device."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import fields, is_dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from backbones.base import Batch
from propagation.jit import set_threads

AHEAD = 3


def map_tensors(change: Callable[[Tensor], Tensor], value: Any) -> Any:
    """A copy of nested lists, tuples and dataclasses with every tensor changed."""
    if isinstance(value, Tensor):
        return change(value)
    if isinstance(value, list | tuple):
        return type(value)(map_tensors(change, item) for item in value)
    if is_dataclass(value) and not isinstance(value, type):
        parts = {
            part.name: map_tensors(change, getattr(value, part.name)) for part in fields(value)
        }
        return replace(value, **parts)
    return value


def sampled_ahead(
    make: Callable[[int], Batch], steps: Iterable[int], device: torch.device
) -> Iterator[Batch]:
    """Make batches on the CPU, in pinned memory, while the device trains on earlier ones."""

    def pinned(step: int) -> Batch:
        batch = make(step)
        return map_tensors(Tensor.pin_memory, batch) if device.type == "cuda" else batch

    def oldest() -> Batch:
        return map_tensors(lambda t: t.to(device, non_blocking=True), waiting.popleft().result())

    def on_start(threads: int) -> None:
        """A new thread would use every core, and open a context on GPU 0 from every rank."""
        set_threads(threads)
        if device.type == "cuda":
            torch.cuda.set_device(device)

    waiting: deque[Future[Batch]] = deque()
    with ThreadPoolExecutor(1, initializer=partial(on_start, torch.get_num_threads())) as sampler:
        for step in steps:
            waiting.append(sampler.submit(pinned, step))
            if len(waiting) > AHEAD:
                yield oldest()
        while waiting:
            yield oldest()
