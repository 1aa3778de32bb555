"""A process that trains one job after another, so that torch is imported once."""

import faulthandler
import gc
import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from logging.handlers import BufferingHandler
from multiprocessing.connection import Connection
from pathlib import Path

from omegaconf import DictConfig

from runner.store.failure import Failure, log_in
from runner.store.identity import RunSpec
from runner.sweep.process import (
    Stopped,
    collect_less_garbage,
    collect_young_garbage,
    raising_on_signals,
    show_messages,
)
from runner.sweep.session import run_in_worker
from runner.training.run import complete_and_print

GRACE_SECONDS = 60


def train(spec: RunSpec) -> float:
    """A sweep's job, under any launcher. Returns its validation score."""
    import torch

    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    return complete_and_print(spec)


def attempt(spec: RunSpec, for_hydra: DictConfig | None) -> Failure | None:
    try:
        if for_hydra is None:
            train(spec)
        else:
            run_in_worker(for_hydra, lambda: train(spec))
    except Exception as error:
        return Failure.of(error)
    return None


def serve(sweep: Connection) -> None:
    # The sweep shows a job's warnings, since nobody watches its log.
    warnings = BufferingHandler(capacity=sys.maxsize)
    warnings.setLevel(logging.WARNING)
    show_messages(warnings)
    import runner.training.job  # noqa: F401
    from runner.training.worker_memory import memory

    gc.freeze()
    collect_young_garbage()
    memory.is_on = True
    for spec, for_hydra in iter(sweep.recv, None):
        _write_output_to(log_in(spec.folder.attempt))
        failed = attempt(spec, for_hydra)
        sweep.send((failed, [record.getMessage() for record in warnings.buffer]))
        warnings.flush()
        gc.collect()
        gc.freeze()  # What is left are libraries and the graph. The next collection skips them.


def _write_output_to(path: Path) -> None:
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            os.dup2(file.fileno(), sys.stdout.fileno())
            os.dup2(file.fileno(), sys.stderr.fileno())


def _stop_with_the_sweep() -> None:
    """The sweep holds this process's stdin open. It closes when the sweep stops or is killed."""
    os.read(sys.stdin.fileno(), 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os.killpg(0, signal.SIGKILL)


def main() -> int:
    faulthandler.enable()
    collect_less_garbage()
    threading.Thread(target=_stop_with_the_sweep, daemon=True).start()
    try:
        with raising_on_signals(), suppress(EOFError, ConnectionError):
            serve(Connection(int(sys.argv[1])))
    except Stopped as stop:
        return 128 + stop.number
    return 0


if __name__ == "__main__":
    sys.exit(main())
