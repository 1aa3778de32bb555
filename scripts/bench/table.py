"""Time and memory of reading a generated table and of choosing its inputs.

    python -m scripts.bench.table

Each size is read into an empty cache by a process of its own. The time is CPU time without the
imports. The exit status is 1 if a target is missed.
"""

import importlib
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import runner.data
from runner.store.provenance import peak_memory_mb

SIZES = (100_000, 1_000_000)
MAX_SECONDS, MAX_GB, MAX_RATIO = 20, 1.5, 12
EDGES_PER_NODE, WORDS_PER_NODE, VOCABULARY, CATEGORIES = 5, 8, 50_000, 200
HEAVY_IMPORTS = (
    *("runner.data.loading", "runner.data.table.reading", "propagation.ordering"),
    *("sklearn.feature_extraction.text", "sklearn.preprocessing"),
)


def write(folder: Path, nodes: int) -> None:
    """Word frequencies follow Zipf's law, and the edges are uniformly random."""
    rng = np.random.default_rng(0)
    vocabulary = np.array([f"w{number}" for number in range(VOCABULARY)], object)
    words = vocabulary[(VOCABULARY ** rng.random((nodes, WORDS_PER_NODE))).astype(int)]
    table = {
        "id": np.arange(nodes),
        "label": rng.integers(10, size=nodes),
        "age": rng.integers(18, 90, nodes),
        "country": vocabulary[rng.integers(CATEGORIES, size=nodes)],
        "bio": [" ".join(row) for row in words],
    }
    pd.DataFrame(table).to_csv(folder / "nodes.csv", index=False)
    ends = rng.integers(nodes, size=(EDGES_PER_NODE * nodes, 2))
    pd.DataFrame(ends, columns=["source", "target"]).to_csv(folder / "edges.csv", index=False)


def read(folder: Path) -> tuple[float, float]:
    """CPU seconds and the process's peak memory in GB."""
    for module in HEAVY_IMPORTS:
        importlib.import_module(module)
    settings = {
        "_target_": "runner.data.table.table",
        "nodes": folder / "nodes.csv",
        "edges": folder / "edges.csv",
    }
    started = time.process_time()
    runner.data.load(settings, folder, folder / "cache")
    return time.process_time() - started, peak_memory_mb() / 1000


def main() -> int:
    seconds, spawn = [], multiprocessing.get_context("spawn")
    for nodes in SIZES:
        with TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawn) as process:
            write(Path(folder), nodes)
            spent, peak = process.submit(read, Path(folder)).result()
        seconds.append(spent)
        print(f"{nodes:>9,} synthetic nodes: {spent:.1f} s, {peak:.2f} GB", flush=True)
    ratio = seconds[-1] / seconds[0]
    print(f"Time grew {ratio:.1f} times.")
    print(f"Targets: at most {MAX_RATIO} times, under {MAX_SECONDS} s and {MAX_GB} GB.")
    return int(ratio > MAX_RATIO or seconds[-1] >= MAX_SECONDS or peak >= MAX_GB)


if __name__ == "__main__":
    raise SystemExit(main())
