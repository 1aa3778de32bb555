"""What a command and each of its workers set up first: log messages, signals and the collector."""

import atexit
import gc
import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

LOGGERS = ("smoothgraph", "runner", "propagation", "backbones", "regularizers")


def show_messages(*further: logging.Handler, quiet: bool = False) -> None:
    """Print our messages and the libraries' warnings on stderr. If `quiet`, print only errors."""
    logging.basicConfig(
        format="%(message)s",
        level=logging.ERROR if quiet else logging.WARNING,
        handlers=[logging.StreamHandler(), *further],
    )
    for name in LOGGERS:
        logging.getLogger(name).setLevel(logging.ERROR if quiet else logging.INFO)


def collect_less_garbage() -> None:
    """torch, W&B, Hydra and matplotlib make very many objects, and most live to the process's end.

    Searching them for cycles, and taking them apart at the end, costs a quarter of a short run.
    """
    gc.set_threshold(50_000, 10, 1000)
    atexit.register(gc.freeze)
    atexit.register(gc.collect)  # This runs first, and closes what a run has left open.


def collect_young_garbage() -> None:
    """Python's usual pace, for training, where a cycle may hold a large tensor."""
    gc.set_threshold(700)


class Stopped(KeyboardInterrupt):
    """Ctrl-C and SIGTERM as one exception, so that locks, trackers and workers are closed."""

    def __init__(self, number: int = signal.SIGINT) -> None:
        self.number = number


@contextmanager
def raising_on_signals() -> Iterator[None]:
    def stop(number: int, frame: Any) -> None:
        raise Stopped(number)

    usual = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
