"""Interleaved timing inside one process, and the files that results go to."""

import json
import os
import platform
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median
from typing import Any

import torch

OUTPUT = Path(os.environ.get("SMOOTHGRAPH_OUTPUT_ROOT", "outputs"))
Sides = Mapping[str, Callable[[], Any]]


def by_round(sides: Sides, rounds: int, warmup: int = 1) -> dict[str, list[float]]:
    """Each side's seconds. Sides take turns, so that a drifting machine slows them alike."""
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(warmup + rounds):
        for name, work in sides.items():
            start = time.perf_counter()
            work()
            seconds[name].append(time.perf_counter() - start)
    return {name: values[warmup:] for name, values in seconds.items()}


def interleaved(sides: Sides, rounds: int, warmup: int = 1) -> dict[str, float]:
    return {name: median(values) for name, values in by_round(sides, rounds, warmup).items()}


def hardware() -> dict[str, Any]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    cpu = names[0] if names else platform.machine()
    return {"cpu": cpu, "threads": torch.get_num_threads(), "torch": torch.__version__}


def save(name: str, results: Mapping[str, Any]) -> None:
    OUTPUT.mkdir(parents=True, exist_ok=True)
    path = OUTPUT / f"{name}.json"
    path.write_text(json.dumps({"hardware": hardware(), **results}, indent=1))
    print(path)
