"""Sharing out cores and GPUs among the jobs that run at once."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from propagation import cgroups
from propagation.memory import GB, host_limit
from runner.config.settings import Settings
from runner.data.request import Request

# Up to these sizes a job uses several cores poorly and fits in WORKER_BYTES.
SMALL_NODES = 50_000
SMALL_FILE_BYTES = 50e6
WORKER_BYTES = 3 * GB
# A generous guess at what else a job needs, both on its GPU and in main memory.
BYTES_PER_NODE = 12_000


@dataclass(frozen=True)
class Slot:
    threads: int
    gpu: int | None = None

    def applied_to(self, settings: Settings) -> Settings:
        """The settings on this slot. They keep a `threads` or `cuda:N` that the user has set."""
        on_gpu = self.gpu is not None and settings.device in ("auto", "cuda")
        device = f"cuda:{self.gpu}" if on_gpu else settings.device
        return settings.changed(threads=settings.threads or self.threads, device=device)


def cores() -> int:
    """The physical cores, within the process's affinity, its container and OMP_NUM_THREADS."""
    limits = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    # A container's quota and its period stand in one file under cgroups 2, and in two under 1.
    v1 = (cgroups.read("cpu", f"cpu.cfs_{name}_us") for name in ("quota", "period"))
    quotas = [*map(str.split, cgroups.read("cpu", "cpu.max")), *zip(*v1, strict=True)]
    limits += [int(quota) // int(period) for quota, period in quotas if quota.isdigit()]
    stated = os.environ.get("OMP_NUM_THREADS", "")
    if stated.isdigit():
        limits.append(int(stated))
    return max(min(limits), 1)


def oom_kills() -> int:
    """How many processes Linux has killed for lack of memory: in this container, else in all."""
    own = cgroups.read("memory", "memory.events") + cgroups.read("memory", "memory.oom_control")
    everyone = Path("/proc/vmstat")
    counters = "\n".join([*own, everyone.read_text() if everyone.exists() else ""])
    found = re.search(r"oom_kill (\d+)", counters)
    return int(found[1]) if found else 0


def gpus(runs: Sequence[Settings]) -> int:
    """How many GPUs the sweep shares out: none if every job names the CPU or its own GPU."""
    import torch

    free = any(run.device in ("auto", "cuda") for run in runs)
    return torch.cuda.device_count() if free else 0


def slots(runs: Sequence[Settings], workers: int | None, gpus: int, small: bool) -> list[Slot]:
    """`runs` includes the finished runs, so that a rerun gives a job the same threads."""
    if workers is None:
        threads = max(run.threads or 1 for run in runs)
        by_core = min(cores() // threads, int(host_limit() // WORKER_BYTES))
        on_cpu = all(run.device in ("auto", "cpu") for run in runs)
        workers = gpus or (by_core if small and on_cpu else 1)
    workers = max(min(workers, len(runs)), 1)
    threads = max(cores() // workers, 1)
    return [Slot(threads, index % gpus if gpus else None) for index in range(workers)]


def two_fit_each_gpu(runs: Sequence[Settings], gpus: int) -> bool:
    """Then one job keeps the GPU busy while the other starts, evaluates or saves."""
    import torch

    if not 0 < 2 * gpus <= cores():
        return False
    sizes = [torch.cuda.get_device_properties(gpu).total_memory for gpu in range(gpus)]
    needed = WORKER_BYTES + BYTES_PER_NODE * max(map(_nodes, runs))
    return 2 * needed <= min(*sizes, host_limit() / gpus)


def is_small(settings: Settings) -> bool:
    return _nodes(settings) <= SMALL_NODES


def _nodes(settings: Settings) -> float:
    """At most this many, as judged without loading the graph."""
    request = Request.of(settings.dataset.values, settings.cache_root)
    nodes = request.source.nodes if request.source else settings.dataset.values.get("nodes")
    if isinstance(nodes, int):
        return nodes
    files = [path for key, path in request.paths.items() if key != "split"]
    if not files or not all(file.is_file() for file in files):
        return math.inf
    small = sum(file.stat().st_size for file in files) <= SMALL_FILE_BYTES
    return SMALL_NODES if small else math.inf
