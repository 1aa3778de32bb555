"""What each of two processes does for test_ranks.py. torchrun starts this with a folder."""

import atexit
import copy
import gc
import pickle
import signal
import sys
import weakref
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import torch

from regularizers.plain import Plain
from runner.training.learner import Learner
from runner.training.ranks import joined
from runner.training.run import run
from tests.support.runs import CPU, Crash, changed, interrupted, learner_of


class Remembering(Plain):
    """Weighs the loss by the batches so far, which differ between the ranks."""

    def attach_network(self, network):
        self.seen = 1

    def step_objective(self, step):
        self.seen += int(step.batch.nodes.sum())
        return {name: value * (1 + self.seen % 7) for name, value in step.loss().items()}


def signalled_on_second(ranks, when):
    """`Learner.after_step`, but rank 1 alone gets a signal."""
    original = Learner.after_step

    def after_step(self, step):
        if (step, ranks.rank) == (when, 1):
            signal.raise_signal(signal.SIGUSR2)
        original(self, step)

    return after_step


def steps_of(config, graph, ranks):
    """Before each step of two epochs, the weights. After it, the gradients and the terms."""
    learner, steps = learner_of(config, graph, ranks), []
    for step, batch in enumerate(learner.batches(range(2 * learner.steps_per_epoch))):
        before = copy.deepcopy(learner.model.state_dict())
        terms = learner.step(batch, step, 0.3)[0]
        gradients = [parameter.grad for parameter in learner.model.parameters()]
        steps.append((before, copy.deepcopy(gradients), terms))
    return steps


if __name__ == "__main__":
    # Registered before joining, so it runs after the group is closed.
    atexit.register(lambda: (folder / f"freed{ranks.rank}").write_text(str(group() is None)))
    folder, ranks = Path(sys.argv[1]), joined(2, CPU)
    group = weakref.ref(torch.distributed.group.WORLD)
    gc.disable()  # So that no chance collection frees the models, which hold the group.
    cases, whole = pickle.loads((folder / "work.pickle").read_bytes())
    found = {name: steps_of(*case, ranks) for name, case in cases.items()}
    torch.save(found, folder / f"rank{ranks.rank}.pt")
    run(changed(whole, {"output_root": str(folder / "straight"), "train.checkpoint_seconds": 0}))
    signal.signal(signal.SIGUSR2, lambda *_: None)
    with (
        patch.object(Learner, "after_step", signalled_on_second(ranks, 2)),
        patch.object(Learner, "step", interrupted(3)[0]),
        suppress(Crash),
    ):
        run(whole | {"output_root": str(folder / "resumed")})
    assert not ranks.leads or list(folder.glob("resumed/runs/*/checkpoint.pt"))
    run(whole | {"output_root": str(folder / "resumed")})
