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
    """A copy of nested lists, tuples and dataclasses with every tensor changed.

    A part that occurs twice is copied once, so layers that share a matrix still share it.
    """
    copies: dict[int, Any] = {}

    def copied(part: Any) -> Any:
        if id(part) not in copies:
            copies[id(part)] = made(part)
        return copies[id(part)]

    def made(part: Any) -> Any:
        if isinstance(part, Tensor):
            return change(part)
        if isinstance(part, list | tuple):
            return type(part)(map(copied, part))
        if is_dataclass(part) and not isinstance(part, type):
            return replace(
                part, **{key.name: copied(getattr(part, key.name)) for key in fields(part)}
            )
        return part

    try:
        return copied(value)
    finally:
        copies.clear()  # The two functions refer to each other, and would keep the copy alive.


def tensors_in(value: Any) -> list[Tensor]:
    found: list[Tensor] = []
    map_tensors(found.append, value)  # type: ignore[arg-type]
    return found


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
