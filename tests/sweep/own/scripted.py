"""A user's backbone that notes its steps, and has the accident that a test asks of its seed."""

import os
import resource
import signal
import time
from contextlib import suppress
from pathlib import Path

from backbones.mlp import MLP

ACCIDENT_STEP = 4


class Scripted(MLP):
    def forward(self, batch, step):
        stage = Path(os.environ["TEST_STAGE"])
        order = stage / f"{self.seed}.order"
        with (stage / f"{self.seed}.steps").open("a") as journal:
            print(step, file=journal)
        if step == ACCIDENT_STEP and order.exists():
            accident = globals()[order.read_text()]
            order.unlink()
            accident(stage)
        return super().forward(batch, step)


def raises(stage):
    raise KeyError("a fault in the user's code")


def is_killed(stage):
    os.kill(os.getpid(), signal.SIGKILL)


def is_killed_for_memory(stage):
    (stage / "oom_kill").touch()
    is_killed(stage)


def exhausts_memory(stage):
    import torch

    torch.empty(2**60, dtype=torch.uint8)


def exceeds_quota(stage):
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))


def fills_disk(stage):
    with suppress(OSError), (stage / "disk" / "filler").open("wb", buffering=0) as file:
        for _ in range(10_000):
            file.write(bytes(4096))


def awaits_signal(stage):
    woken, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker)
    (stage / f"{os.getpid()}.waiting").touch()
    os.read(woken, 1)


def awaits_release(stage):
    (stage / f"{os.getpid()}.waiting").touch()
    while not (stage / "released").exists():
        time.sleep(0.05)


def releases(stage):
    (stage / "released").touch()
