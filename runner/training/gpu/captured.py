"""The learner whose step is replayed as one CUDA graph.

A CUDA graph repeats the same kernels on the same addresses, and runs no Python. So all that differs
between steps stands in a few tensors, the `Inputs`. A step overwrites them and replays the graph.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.torch_version import TorchVersion

from backbones.base import Feed, Uncapturable
from propagation.errors import InputError
from propagation.random import generator_keys, keys_from
from runner.config.settings import Train
from runner.training import attributes
from runner.training.devices import autocast, deterministic
from runner.training.feed import map_tensors, tensors_in
from runner.training.gpu.feeds import layout
from runner.training.gpu.hardware import cause_of
from runner.training.learner import Learner
from runner.training.model import Model
from runner.training.ranks import Ranks

Draw = tuple[list[int], Any]
"""What a `Feed` draws for one batch."""


class BrokenAllocator(InputError):
    """The process cannot go on with this GPU. A sweep replaces it, as after any CUDA error."""


class Inputs:
    """The tensors that a graph reads. `masks` is the number of dropout masks in a step."""

    def __init__(self, draw: Draw, masks: int, model: Model) -> None:
        numbers, drawn = draw
        self.drawn = map_tensors(Tensor.clone, drawn)
        self._tensors = tensors_in(self.drawn)
        self.alphas = [torch.zeros((), device=model.device) for _ in model.regularizers]
        # The next three are views of one tensor, so that one copy from the host fills them all.
        self._integers = torch.tensor([0, *numbers, *[0] * masks], device=model.device)
        self.step = self._integers[0]
        self.numbers, self.mask_keys = self._integers[1:].split([len(numbers), masks])

    def write(self, draw: Draw, step: int, alphas: list[float]) -> None:
        numbers, drawn = draw
        integers = [step, *numbers, *generator_keys(len(self.mask_keys))]
        # From pinned memory, the copy does not wait for the steps before it.
        self._integers.copy_(torch.tensor(integers, pin_memory=True), non_blocking=True)
        if self._tensors:
            torch._foreach_copy_(self._tensors, tensors_in(drawn))
        for held, alpha in zip(self.alphas, alphas, strict=True):
            held.fill_(alpha)


class CapturedLearner(Learner):
    """It runs `Learner.update` on the batches of a `Feed`, with one graph for each size of draw.

    With `may_wait`, the step holds others' code, which is first tried for waits.
    """

    keeps_addresses = True

    def __init__(self, model: Model, settings: Train, feed: Feed, may_wait: bool = False) -> None:
        super().__init__(model, settings, Ranks())
        for group in self.optimizer.groups:
            group["lr"] = torch.tensor(group["lr"], dtype=torch.float32, device=model.device)
        self.feed, self.may_wait = feed, may_wait
        self.term_names: list[str] = []
        # By the sizes of a draw: a graph, the inputs that it reads and the report that it writes.
        self.recordings: dict[str, tuple[torch.cuda.CUDAGraph, Inputs, Tensor]] = {}
        # The graphs share one pool of memory, since only one runs at a time.
        self.stream, self.pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        # An epoch's last batch may be shorter than the others.
        self._record(self.batches([0, self.steps_per_epoch - 1]))

    def batches(self, steps: Iterable[int]) -> Iterator[Draw]:
        return (self.feed.draw(*self._address(step)) for step in steps)

    def step(self, batch: Draw, step: int, alpha: float) -> tuple[dict[str, Tensor], Tensor]:
        """A batch with no training node gives terms and counts of 0."""
        sizes = _sizes(batch)
        if sizes not in self.recordings:
            self._record([batch])
        graph, inputs, report = self.recordings[sizes]
        self.seed_masks(step)
        self.optimizer.scale_rates(self.rate_factor(step))
        inputs.write(batch, step, self.model.alphas(alpha, step // self.steps_per_epoch))
        graph.replay()
        report, terms = report.clone(), len(self.term_names)
        return dict(zip(self.term_names, report[:terms], strict=True)), report[terms:]

    def _record(self, draws: Iterable[Draw]) -> None:
        """Records a graph for each size among the draws. The weights end as they were."""
        by_sizes = {_sizes(draw): draw for draw in draws}
        with undoing_steps(self), _on_stream(self.stream):
            # All rehearsals come first, since they cannot use the memory that a graph holds.
            rehearsed = {sizes: self._rehearse(draw) for sizes, draw in by_sizes.items()}
            for sizes, inputs in rehearsed.items():
                graph, keys = torch.cuda.CUDAGraph(), iter(inputs.mask_keys.unbind())
                capturing = torch.cuda.graph(graph, pool=self.pool, stream=self.stream)
                with _old_torch_guard(), capturing:
                    report = self._padded_step(inputs, next_key=keys.__next__)
                self.recordings[sizes] = graph, inputs, report

    def _rehearse(self, draw: Draw) -> Inputs:
        """A step that is not recorded. It compiles kernels, fills caches and counts the masks."""
        inputs, masks = Inputs(draw, 0, self.model), 0

        def counted_key() -> Tensor:
            nonlocal masks
            masks += 1
            return inputs.step  # Any integer will do.

        self._padded_step(inputs, counted_key)
        if self.may_wait:
            with _refusing_waits():
                self._padded_step(inputs, lambda: inputs.step)
        return Inputs(draw, masks, self.model)

    def _padded_step(self, inputs: Inputs, next_key: Callable[[], Tensor]) -> Tensor:
        """[terms + classes]: the objective's terms, then the class counts."""
        model = self.model
        # Our own code adds no floats atomically, and torch's substitutes may wait for the GPU.
        with deterministic(False), keys_from(next_key):
            with torch.no_grad(), autocast(model.device, model.precision):
                batch = self.feed.batch(inputs.numbers, inputs.drawn)
            counts = self.class_counts(batch)
            if batch.real is None:
                terms = self.update(batch, inputs.step, inputs.alphas)
            else:
                # Without a training node, neither Adam nor the batch norms' statistics may move.
                empty, before = ~batch.real.any(), [(b, b.clone()) for b in model.buffers()]
                terms = self.update(batch, inputs.step, inputs.alphas, skip=empty.float())
                for buffer, value in before:
                    buffer.copy_(value.where(empty, buffer))
        self.term_names = list(terms)
        return torch.cat([torch.stack(list(terms.values())), counts])


def _sizes(draw: Draw) -> str:
    numbers, drawn = draw
    return f"{len(numbers)} {layout(drawn)}"


@contextmanager
def _refusing_waits() -> Iterator[None]:
    """A wait would spoil a capture, and with an old torch the whole process."""
    with warnings.catch_warnings(action="ignore"):  # torch calls this mode a prototype.
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    except RuntimeError as error:
        if "synchroniz" not in str(error):
            raise
        raise Uncapturable("the model waits for the GPU in the middle of a step") from error
    finally:
        torch.cuda.set_sync_debug_mode("default")


@contextmanager
def _old_torch_guard() -> Iterator[None]:
    """Before 2.13, a capture that CUDA has rejected breaks the allocator (pytorch#180395)."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, torch.OutOfMemoryError) or TorchVersion(torch.__version__) >= "2.13":
            raise
        raise BrokenAllocator(
            f"Capturing a CUDA graph failed ({cause_of(error)}), and torch {torch.__version__} "
            "cannot go on after that. Set train.capture=false, or install torch 2.13 or later."
        ) from error


@contextmanager
def _on_stream(stream: torch.cuda.Stream) -> Iterator[None]:
    """The block's work runs on `stream`: after all earlier work, and before all later work."""
    usual = torch.cuda.current_stream()
    stream.wait_stream(usual)
    try:
        with torch.cuda.stream(stream):
            yield
    finally:
        usual.wait_stream(stream)


@contextmanager
def undoing_steps(learner: Learner) -> Iterator[None]:
    """Restores the weights and Adam's state in place, since a graph holds their addresses."""
    moments = (part for parts in learner.optimizer.moments.values() for part in parts)
    own = [value for part in learner.model.regularizers for value in attributes.tensors(part)]
    state = [*learner.model.state_dict().values(), *moments, *(value.detach() for value in own)]
    before = [tensor.clone() for tensor in state]
    try:
        yield
    finally:
        for tensor, value in zip(state, before, strict=True):
            tensor.copy_(value)
        learner.optimizer.zero_grad()
