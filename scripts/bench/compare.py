"""Times smoothgraph, DGL and PyG in processes of their own, in interleaved rounds."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np
import pandas as pd
import torch

from propagation.affine import affine
from propagation.graph import dense
from propagation.ordering import permuted
from runner.config.compose import compose
from runner.training.assembly import load_dataset
from runner.training.checks import settings_of
from runner.training.devices import cpu_has_bf16
from scripts.bench import peer
from scripts.bench.ours import learner_for
from scripts.bench.timing import interleaved, save
from scripts.bench.workload import OTHER_LAYERS, PREPROCESSING, SAMPLERS, SCALES

CASES = [f"{work}_fp32" for work in (*SAMPLERS, "inference", *PREPROCESSING)]
CASES += [f"{work}_bf16" for work in SAMPLERS if cpu_has_bf16()]
CASES += [f"{work}_fp32_{layer}" for layer in OTHER_LAYERS for work in SAMPLERS]
LIBRARIES = ("ours", "dgl", "pyg")
REPEATS = {"neighbor": 3, "cluster": 12, "walk": 12}
# Seconds before a side's turn. After PyG's, its OpenMP threads keep a core busy for 0.2 seconds.
PAUSE = 0.3
# What keeps torch, MKL, oneDNN, FBGEMM, DGL's LIBXSMM and numba to AVX2.
WITHOUT_AVX512 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2",
    "LIBXSMM_TARGET": "hsw",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
}


def export(scale: str, folder: Path, with_parts: bool) -> None:
    """The graph for the peers: in the order it comes in, and in the order that we store it."""
    dataset = load_dataset(settings_of(compose(SCALES[scale].dataset)))
    graph, parts = dataset.graph, torch.zeros(dataset.graph.num_nodes, dtype=torch.int64)
    if with_parts:
        members: Any = learner_for(SCALES[scale].overrides("cluster")).model.backbone.members
        parts[members.indices.long()] = members.row_ids().long()
    orders = {"raw": torch.tensor(dataset.rows).long(), "ordered": torch.arange(graph.num_nodes)}
    for name, order in orders.items():
        adjacency = permuted(graph.adjacency, order)
        arrays = {
            "indptr": adjacency.indptr,
            "indices": adjacency.indices,
            "features": dense(graph.features)[order],
            "labels": dataset.labels[order],
            "train": order.argsort()[graph.train],
            "parts": parts[order],
        }
        (folder / name).mkdir()
        for key, values in arrays.items():
            np.save(folder / name / key, values.numpy())


def race(commands: dict[str, list[str]], repeats: int, rounds: int) -> dict[str, Any]:
    """Per side: the median over rounds of the mean milliseconds, and the peak memory."""
    env = os.environ | {
        "DGLBACKEND": "pytorch",
        "PYTHONWARNINGS": "ignore",
        "OMP_NUM_THREADS": str(torch.get_num_threads()),
    }
    answers: dict[str, list[Any]] = {side: [] for side in commands}
    with ExitStack() as stack:
        workers = {
            side: stack.enter_context(
                subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env
                )
            )
            for side, command in commands.items()
        }
        # The first round warms up, and ends only when every side has finished loading.
        for _ in range(1 + rounds):
            for side, worker in workers.items():
                assert worker.stdin and worker.stdout
                time.sleep(PAUSE)
                print(repeats, file=worker.stdin, flush=True)
                line = next((line for line in worker.stdout if line.startswith("RESULT")), None)
                if line is None:
                    sys.exit(f"The {side} worker ended. Its error is above.")
                answers[side].append(json.loads(line.removeprefix("RESULT")))
    return {
        side: {
            "ms": 1e3 * median(mean(answer["seconds"]) for answer in found[1:]),
            "peak_mb": found[-1]["peak_mb"],
            "torch": found[-1]["torch"],
        }
        for side, found in answers.items()
    }


def operations_of(scale: str, work: str) -> float:
    """The multiplications and additions in our dense matrix products."""
    learner = learner_for(SCALES[scale].overrides("neighbor" if work == "inference" else work))
    graph = learner.model.backbone.graph
    widths = peer.widths(dense(graph.features), graph.train_labels)
    if work == "inference":
        return sum(4 * graph.num_nodes * a * b for a, b in widths)
    batches = [learner.model.batch(0, index).inputs for index in range(2)]
    rows = np.mean([field.sizes[1:] for field in batches], axis=0)
    # Forward and weight gradient; past the first layer, the input's gradient too.
    passes = [2] + [3] * (len(widths) - 1)
    return sum(4 * p * n * a * b for p, n, (a, b) in zip(passes, rows, widths, strict=True))


@cache
def best_rate(precision: str) -> float:
    """Operations per second in the fastest of many products that fit in the cache."""
    x = torch.randn(2048, 512, dtype=torch.bfloat16 if precision == "bf16" else torch.float32)
    weight = x[:512].clone()
    products = {"torch": lambda: x @ weight, "ours": lambda: affine(x, weight)}
    return 2 * 2048 * 512 * 512 / min(min(interleaved(products, 3).values()) for _ in range(100))


def measure(case: str, args: argparse.Namespace, folder: str) -> dict[str, Any]:
    work, precision, layer = f"{case}_sage".split("_")[:3]
    sides = {"ours": (sys.executable, "ours", "raw")}
    if work not in PREPROCESSING:
        sides["dgl"] = (args.dgl, "peer_dgl", "raw")
        sides["dgl_same_order"] = (args.dgl, "peer_dgl", "ordered")
    if args.pyg and precision == "fp32":  # torch-sparse has no fast bf16 product.
        sides["pyg"] = (args.pyg, "peer_pyg", "raw")
    tail = [work, precision, layer, args.scale]
    commands = {
        side: [python, "-m", f"scripts.bench.{module}", *tail, f"{folder}/{order}"]
        for side, (python, module, order) in sides.items()
    }
    # C&S is a hundred products long, so one round is already an average.
    found = race(commands, REPEATS.get(work, 1), 1 if work == "smooth" else args.rounds)
    if work not in PREPROCESSING and layer == "sage":
        found["floor"] = {"ms": 1e3 * operations_of(args.scale, work) / best_rate(precision)}
    print(case, {side: round(values["ms"]) for side, values in found.items()}, flush=True)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dgl", required=True, help="the Python of DGL's environment")
    parser.add_argument("--pyg", help="the Python of PyG's environment")
    parser.add_argument("--scale", choices=SCALES, default="tenth")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--avx2", action="store_true", help="switch AVX-512 off on every side")
    args = parser.parse_args()
    if args.avx2 and not WITHOUT_AVX512.items() <= os.environ.items():
        # The libraries read these when they load, and this process measures the floor.
        os.execve(sys.executable, sys.orig_argv, os.environ | WITHOUT_AVX512)
    with tempfile.TemporaryDirectory() as folder:
        export(args.scale, Path(folder), any(case.startswith("cluster") for case in args.cases))
        results = {case: measure(case, args, folder) for case in args.cases}

    def ratios(side: str, key: str) -> dict[str, float]:
        having = {case: found for case, found in results.items() if side in found}
        return {case: found[side][key] / found["ours"][key] for case, found in having.items()}

    summary = {
        "speedup": ratios("dgl", "ms"),
        "speedup_same_order": ratios("dgl_same_order", "ms"),
        "speedup_pyg": ratios("pyg", "ms"),
        "memory_share": {case: 1 / ratio for case, ratio in ratios("dgl", "peak_mb").items()},
    }
    rows = {
        case: {f"{side} ms": round(values["ms"]) for side, values in found.items()}
        | {f"{side} MB": round(found[side]["peak_mb"]) for side in LIBRARIES if side in found}
        for case, found in results.items()
    }
    table = pd.DataFrame(rows).T.astype("Int64").join(pd.DataFrame(summary).round(2))
    print(table.astype(object).where(table.notna(), "").to_string())
    name = "bench" if args.scale == "tenth" else f"bench-{args.scale}"
    save(name + "-avx2" * args.avx2, {"scale": args.scale, **summary, "cases": results})


if __name__ == "__main__":
    main()
