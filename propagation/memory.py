"""Refusing a job that cannot fit, before it starts to allocate."""

import os
from pathlib import Path

import psutil

from propagation.errors import InputError, TooLarge

GB = 1e9


def host_limit() -> float:
    """Bytes that a job may use: SMOOTHGRAPH_MEMORY_GB, else the machine's or container's size."""
    if stated := os.environ.get("SMOOTHGRAPH_MEMORY_GB"):
        try:
            return float(stated) * GB
        except ValueError:
            raise InputError(f"SMOOTHGRAPH_MEMORY_GB={stated} is not a number, like 16.") from None
    container = Path("/sys/fs/cgroup/memory.max")
    limit = container.read_text().strip() if container.exists() else "max"
    return min(psutil.virtual_memory().total, float("inf") if limit == "max" else int(limit))


def require(size: float, limit: float, purpose: str, remedy: str) -> None:
    if size > limit:
        raise TooLarge(
            f"This job needs about {size / GB:.3g} GB with {purpose}, and there are "
            f"{limit / GB:.3g} GB. {remedy}"
        )
