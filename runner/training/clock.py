"""Where a run's time goes."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from statistics import median
from typing import Any

import torch

PHASES = ("start", "data", "preprocessing", "capture", "steps", "evaluation", "saving")


class Clock:
    """Each moment belongs to one phase. `capture` has the self-check, and `saving` the tracking."""

    def __init__(self, device: torch.device, phases: Sequence[str] = PHASES) -> None:
        self.device, self.phase, self.since = device, phases[0], time.perf_counter()
        self.seconds = dict.fromkeys(phases, 0.0)
        self.epochs: list[float] = []
        """The seconds of all steps so far, at the end of each epoch."""

    def enter(self, phase: str) -> None:
        if self.device.type == "cuda":  # Its queued work belongs to the phase that ends.
            torch.cuda.synchronize(self.device)
        now = time.perf_counter()
        self.seconds[self.phase] += now - self.since
        self.phase, self.since = phase, now

    @contextmanager
    def during(self, phase: str) -> Iterator[None]:
        interrupted = self.phase
        self.enter(phase)
        yield
        self.enter(interrupted)

    def read(self) -> dict[str, float]:
        self.enter(self.phase)
        return dict(self.seconds)

    def end_epoch(self) -> None:
        self.epochs.append(self.read()["steps"])

    def summary(self) -> dict[str, Any]:
        """The epoch's time is a median, since a process's first steps also load its kernels."""
        seconds, lengths = self.read(), [b - a for a, b in pairwise([0, *self.epochs])]
        return seconds | {
            "prepare": sum(seconds[phase] for phase in PHASES[:4]),
            "train": seconds["steps"] + seconds["evaluation"],
            "total": sum(seconds.values()),
            "epoch": median(lengths) if lengths else None,
        }

    def state_dict(self) -> dict[str, Any]:
        return {"seconds": self.read(), "epochs": list(self.epochs)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The time of the earlier attempts is added to this one's."""
        self.epochs = state["epochs"]
        for phase, seconds in state["seconds"].items():
            self.seconds[phase] += seconds
