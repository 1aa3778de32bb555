"""One optimiser step, on one process or several."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor

from backbones.base import Batch
from propagation.errors import InputError
from propagation.random import key_of
from regularizers.average import WeightAverage
from runner.config.settings import Train
from runner.training import attributes
from runner.training.adam import Adam, rate_factor
from runner.training.allocator import HeapGuard
from runner.training.feed import sampled_ahead
from runner.training.model import Model
from runner.training.ranks import Ranks


class Learner:
    keeps_addresses = False
    """Whether a resume must write into the tensors that exist."""

    def __init__(self, model: Model, settings: Train, ranks: Ranks) -> None:
        self.model, self.clip, self.ranks = model, settings.clip, ranks
        batches = model.backbone.batches_per_epoch
        if ranks.size > max(batches, 1):
            raise InputError(
                f"An epoch's {batches} batches are too few for {ranks.size} processes. "
                "Lower backbone.batch_size, or train without torchrun."
            )
        self.steps_per_epoch = -(-batches // ranks.size)
        self.wrapped = ranks.wrap(model)
        own = [value for part in model.regularizers for value in part.parameters()]
        undecayed = {"params": own, "weight_decay": 0.0}
        groups = [*model.backbone.parameter_groups(), undecayed]
        decoupled = settings.optimizer == "adamw"
        self.optimizer = Adam(groups, settings.lr, settings.weight_decay, decoupled)
        self.rate_factor = partial(
            rate_factor,
            schedule=settings.schedule,
            warmup=round(settings.warmup_epochs * self.steps_per_epoch),
            total=settings.epochs * self.steps_per_epoch,
        )
        self.parameters = list(model.parameters())
        self.guard_heap = HeapGuard()
        self.average = WeightAverage(model.backbone, settings.average) if settings.average else None

    def batches(self, steps: Iterable[int]) -> Iterator[Any]:
        model = self.model
        if model.backbone.graph.device == model.device:
            return map(self._batch, steps)
        return sampled_ahead(self._batch, steps, model.device)

    def _address(self, step: int) -> tuple[int, int]:
        epoch, turn = divmod(step, self.steps_per_epoch)
        return epoch, turn * self.ranks.size + self.ranks.rank

    def _batch(self, step: int) -> Batch:
        epoch, index = self._address(step)
        return self.model.batch(epoch, index % self.model.backbone.batches_per_epoch)

    def step(self, batch: Any, step: int, alpha: float) -> tuple[dict[str, Tensor], Tensor]:
        """Train on one of `batches`. Gives the objective's terms and the class counts.

        Both are on the device and cover all ranks. A step with no training node changes nothing.
        """
        model, ranks = self.model, self.ranks
        # An epoch's last step may have fewer batches than ranks. Ranks without one get weight 0.
        first = self._address(step)[1] - ranks.rank
        busy = min(model.backbone.batches_per_epoch - first, ranks.size)
        has_batch = ranks.rank < busy
        counts = self.class_counts(batch) * has_batch
        total = own = len(batch.nodes) * has_batch
        if ranks.size > 1:
            summed = ranks.sum(torch.cat([counts, counts.new_tensor([own])]))
            counts, total = summed[:-1], int(summed[-1])
        self.seed_masks(step)
        self.optimizer.scale_rates(self.rate_factor(step))
        if total == 0:
            return {}, counts
        # A weighted loss estimates the whole training set's, however many nodes it has.
        share = own / total if batch.weights is None else has_batch / busy
        terms = self.update(batch, step, model.alphas(alpha, step // self.steps_per_epoch), share)
        self.guard_heap()
        return terms, counts

    def update(
        self, batch: Batch, step: Any, alphas: Any, share: float = 1.0, skip: Tensor | None = None
    ) -> dict[str, Tensor]:
        """Forward, backward and Adam. `share` is this rank's part of the objective.

        This is the code that a CUDA graph records, with the step and each α as tensors. So it must
        not read a tensor's value.
        """
        terms = self.wrapped(batch, step, alphas, step // self.steps_per_epoch)
        values = torch.stack(list(terms.values())) * share
        self.optimizer.zero_grad()
        # DistributedDataParallel averages over ranks, where the shares need a sum.
        (values.sum() * self.ranks.size).backward()
        if self.clip:
            torch.nn.utils.clip_grad_norm_(self.parameters, self.clip, foreach=True)
        self.optimizer.step(skip)
        return dict(zip(terms, self.ranks.sum(values.detach()), strict=True))

    @torch.no_grad()
    def before_epoch(self, epoch: int) -> None:
        for part in self.model.regularizers:
            part.before_epoch(epoch, self.model.infer)

    @torch.no_grad()
    def after_step(self, step: int) -> None:
        """The work between steps, which no CUDA graph records."""
        epoch, turn = divmod(step, self.steps_per_epoch)
        if self.average:
            self.average.update()
        for part in self.model.regularizers:
            part.after_step(self.model.backbone, step)
            if turn + 1 == self.steps_per_epoch:
                part.after_epoch(self.model.backbone, epoch)
                self.model.backbone.train()  # In case it switched dropout off to run the network.

    def evaluated_weights(self) -> AbstractContextManager[None]:
        """In this block the model has the weights to score and keep: the average, if any."""
        return self.average.applied() if self.average else nullcontext()

    def class_counts(self, batch: Batch) -> Tensor:
        """[classes]: how many of the batch's training nodes each class has."""
        return self.model.task.class_counts(self.model.labels(batch), batch.real)

    def seed_masks(self, step: int) -> None:
        """Masks depend on the step alone: they pair across regularizers and survive a resume."""
        key = key_of(self.model.backbone.seed, "step", step, self.ranks.rank)
        torch.default_generator.manual_seed(key)
        if self.model.device.type == "cuda":
            torch.cuda.manual_seed(key)  # For a user's own layers.

    def state_dict(self) -> dict[str, Any]:
        """All ranks must call this: each sees other batches, so their attributes may differ."""
        first, *others = self.ranks.to_leader(list(map(attributes.stored, self.model.regularizers)))
        return {
            "model": self.model.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "attributes": first,
            "attributes_by_rank": dict(enumerate(others, start=1)),
            "average": self.average.state_dict() if self.average else None,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        model = self.model
        model.load_state_dict(state["model"])
        self.optimizer.load_state_dict(state["optimizer"])
        own = state["attributes_by_rank"].get(self.ranks.rank, state["attributes"])
        restorer = attributes.Restorer(model.device, self.keeps_addresses)
        for part, stored in zip(model.regularizers, own, strict=False):
            restorer.restore(part, stored)
        if self.average:
            self.average.load_state_dict(state["average"])
