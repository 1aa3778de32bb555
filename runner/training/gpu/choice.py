"""Chooses how a GPU takes its steps: replayed as a CUDA graph, or one operation at a time.

A faster path is taken only if it agrees with plain torch on the run's own model and graph.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from backbones.base import Uncapturable
from backbones.networks.base import Network
from propagation.errors import TooLarge
from propagation.forms import Form, form_of, plain_torch
from runner.config.settings import Train
from runner.store.code import PACKAGES
from runner.training.devices import without_tf32
from runner.training.gpu.captured import BrokenAllocator, CapturedLearner, undoing_steps
from runner.training.gpu.feeds import feed_of
from runner.training.gpu.hardware import cause_of
from runner.training.gpu.kernels import Disagreement, give_up_kernels, require_close
from runner.training.learner import Learner
from runner.training.model import Model
from runner.training.ranks import Ranks
from runner.training.worker_memory import memory

log = logging.getLogger("smoothgraph")

NO_KERNELS = "that needs Triton's kernels"
CHECKED_ALPHA = 0.3
# How many of an epoch's batches are tried, to find one with a training node.
MOST_TRIED = 20

Outcome = tuple[Tensor, dict[str, Tensor]]
"""What one step did, in main memory: its class counts, and its other values by name."""


def choose_learner(
    model: Model, settings: Train, ranks: Ranks, setting: str | None = None
) -> Learner:
    """On a GPU, a learner that replays its steps if that works. One log line says which.

    A `setting` that has passed the checks in this process is not checked again.
    """
    plain = Learner(model, settings, ranks)
    if model.device.type != "cuda" or not settings.epochs or not plain.steps_per_epoch:
        return plain
    try:
        captured = _captured(plain, settings, check=setting not in memory.checked)
    except BrokenAllocator:
        raise
    except (Uncapturable, TooLarge) as reason:
        log.info("Steps are not captured: %s", str(reason).strip())
    except Exception as error:  # Another GPU or torch may fail in any way.
        message = "Capturing the steps failed (%s), so they are slower. %s"
        log.warning(message, cause_of(error), "train.capture=false skips it.", exc_info=error)
    else:
        memory.checked |= {setting} if setting else set()
        log.info("Steps are replayed as a CUDA graph, which agreed with plain torch")
        return captured
    return plain


def _captured(plain: Learner, settings: Train, check: bool) -> CapturedLearner:
    """Checks the kernels on this model, and then records the steps and checks those."""
    model = plain.model
    if form_of(model) is not Form.TRITON:
        raise Uncapturable(NO_KERNELS)
    if model.backbone.graph.device != model.device:
        raise Uncapturable("the graph stays in main memory")
    may_wait = any(map(_is_foreign, model.modules()))
    if not check:
        _require_capturable(model, settings, plain.ranks)
        return CapturedLearner(model, settings, feed_of(model), may_wait)
    # tf32's rounding alone can fail the checks.
    with without_tf32():
        # Some backbones would otherwise first run exact inference when training is over.
        with plain_torch():
            expected = model.logits()
        with _trying_kernels():
            require_close("logits", model.logits(), expected, model.precision)
        _require_capturable(model, settings, plain.ranks)
        feed = feed_of(model)
        # All ordinary steps come before the recording, since a graph keeps its memory to itself.
        reference = _reference_steps(plain)
        with _trying_kernels():
            _check_steps(plain, reference)
        captured = CapturedLearner(model, settings, feed, may_wait)
        _check_steps(captured, reference)
    if model.precision == "tf32":  # A graph keeps the precision that it was recorded in.
        del captured
        captured = CapturedLearner(model, settings, feed, may_wait)
    return captured


@contextmanager
def _trying_kernels() -> Iterator[None]:
    """For work that plain torch has just done. If it fails now, the kernels are at fault."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except Exception as error:
        give_up_kernels(error)
        raise Uncapturable(NO_KERNELS) from error


def _require_capturable(model: Model, settings: Train, ranks: Ranks) -> None:
    if not settings.capture:
        raise Uncapturable("train.capture=false")
    if ranks.size > 1:
        raise Uncapturable("torchrun shares them among processes")
    network = getattr(model.backbone, "network", None)
    chosen = _outermost_foreign(network) if isinstance(network, Network) else []
    users = [part for part in chosen if not type(part).__module__.startswith("torch_geometric.")]
    for part in (model.backbone, *model.regularizers, *users):
        if not vars(type(part)).get("capturable"):
            raise Uncapturable(f"{type(part).__name__} does not declare that it can be captured")


def _is_foreign(module: nn.Module) -> bool:
    return type(module).__module__.partition(".")[0] not in (*PACKAGES, "torch")


def _outermost_foreign(module: nn.Module) -> list[nn.Module]:
    """A network's or a layer's class speaks for the modules inside it."""
    if _is_foreign(module):
        return [module]
    return [part for child in module.children() for part in _outermost_foreign(child)]


def _reference_steps(plain: Learner) -> dict[int, Outcome]:
    """By step, in plain torch: an epoch's last batch, and those up to one with a training node.

    It is the second epoch. Graphs are recorded on the first, so a value frozen into one shows.
    """
    first, last = plain.steps_per_epoch, 2 * plain.steps_per_epoch - 1
    with plain_torch():
        outcomes = {last: _outcome(plain, last)}
        for step in range(first, last)[:MOST_TRIED]:
            outcomes[step] = _outcome(plain, step)
            if outcomes[step][0].any():
                break
    return outcomes


def _check_steps(learner: Learner, reference: dict[int, Outcome]) -> None:
    for step, (expected_counts, expected) in reference.items():
        counts, found = _outcome(learner, step)
        if not torch.equal(counts, expected_counts):
            raise Disagreement("the batch holds other nodes than plain torch's")
        for name, values in expected.items():
            require_close(name, found[name], values, learner.model.precision)


def _outcome(learner: Learner, step: int) -> Outcome:
    """Takes the step, and undoes it."""
    with undoing_steps(learner):
        moments = learner.optimizer.moments
        before = [parameter.detach().clone() for parameter in moments]
        terms, counts = learner.step(next(learner.batches([step])), step, CHECKED_ALPHA)
        # After a first step, Adam's means are the gradients times a constant. Its updates have one
        # size however small the gradient, so they are weighed by it: rounding may flip a tiny one.
        means = [parts[0] for parts in moments.values()]
        moves = zip(moments, before, means, strict=True)
        values = {
            "gradients": torch.cat([mean.flatten() for mean in means]),
            "updates": torch.cat([((new.detach() - old) * m).flatten() for new, old, m in moves]),
            "losses": torch.stack([*terms.values(), counts.new_zeros(())]).sum(),
        }
    return counts.cpu(), {name: value.cpu() for name, value in values.items()}
