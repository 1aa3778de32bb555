"""Times one seed of Table 1's 20 cells with ALS, on generated graphs of the four shapes.

It goes through `smoothgraph prepare` and the ordinary sweep, with the presets' epochs and offline
W&B. Scale 1 is the real size. The default on a CPU ends in about ten minutes on two cores.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
import torch
import yaml

from runner.config.user_configs import SHIPPED
from runner.data.synthetic import synthetic
from runner.training.clock import PHASES
from scripts import write_ogb
from scripts.bench.timing import OUTPUT, save

CPU_SCALE = 0.02
RUNS_A_CELL = 30  # Three regularizers, and ten seeds.
# Nodes, edges, features, classes, and the shares of training and validation nodes.
SHAPES = {
    "Flickr": (89_250, 449_878, 500, 7, 0.5, 0.25),
    "Reddit2": (232_965, 11_606_919, 602, 41, 0.659, 0.102),
}
CELLS = ["experiment=table1", "regularizer=als", "seed=0"]


def write_graphs(root: Path, scale: float) -> None:
    for name, (nodes, edges, features, classes, train, valid) in SHAPES.items():
        sizes: dict[str, Any] = {"nodes": round(nodes * scale), "edges": round(edges * scale)}
        # Reddit's edges would not fit into the usual small and tight communities.
        sizes |= {"features": features, "classes": classes, "communities": classes}
        shares: dict[str, Any] = {
            "train_fraction": train,
            "valid_fraction": valid,
            "homophily": 0.3,
        }
        graph = synthetic(root, **sizes, **shares)
        folder = root / name / "raw"
        folder.mkdir(parents=True)
        ends = tuple(np.hstack([graph.edges, graph.edges[::-1]]))
        matrix = scipy.sparse.csr_array((np.ones(len(ends[0]), bool), ends), (sizes["nodes"],) * 2)
        scipy.sparse.save_npz(folder / "adj_full.npz", matrix)
        np.save(folder / "feats.npy", graph.features)
        (folder / "class_map.json").write_text(json.dumps(dict(enumerate(graph.labels.tolist()))))
        roles = zip(("tr", "va", "te"), (part.tolist() for part in graph.splits[0]), strict=True)
        (folder / "role.json").write_text(json.dumps(dict(roles)))
    write_ogb.write_products(root / "ogbn_products", scale, seed=0)
    write_ogb.write_mag(root / "ogbn_mag", scale, seed=0)


def write_presets(config_dir: Path, scale: float) -> None:
    """A part keeps its size, and the walks keep their share of the graph."""
    for file in [*SHIPPED.glob("preset/cluster_gcn/*"), *SHIPPED.glob("preset/graphsaint/*")]:
        preset = yaml.safe_load(file.read_bytes())
        sizes = preset.get("backbone", {})
        if "parts" in sizes:
            sizes["parts"] = max(round(sizes["parts"] * scale), 10)
            sizes["batch_size"] = min(sizes["batch_size"], sizes["parts"] // 10)
        elif sizes.get("batch_size"):
            sizes["batch_size"] = max(round(sizes["batch_size"] * scale), 1)
        copy = config_dir / file.relative_to(SHIPPED)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(f"# @package _global_\n{yaml.safe_dump(preset)}")


def timed(arguments: list[str], code: Path) -> float:
    offline = {"PYTHONPATH": str(code), "WANDB_MODE": "offline", "SMOOTHGRAPH_OFFLINE": "1"}
    command, start = (
        [str(Path(sys.executable).with_name("smoothgraph")), *arguments],
        time.monotonic(),
    )
    done = subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"smoothgraph {arguments[0]} failed:\n{done.stderr[-3000:]}")
    return time.monotonic() - start


def by_cell(outputs: Path) -> pd.DataFrame:
    rows = {}
    for file in outputs.glob("runs/*/result.json"):
        result = json.loads(file.read_bytes())
        cell = (result["config"][key]["name"] for key in ("dataset", "backbone"))
        seconds = result["seconds"]
        rows[" ".join(cell)] = {key: seconds.get(key) for key in (*PHASES, "total")} | {
            "chosen": result["chosen"]["epoch"],
            "accuracy": result["metrics"]["test"]["accuracy"],
        }
    return pd.DataFrame.from_dict(rows, orient="index", dtype=float).sort_index()


def main() -> None:
    parser = argparse.ArgumentParser("make bench-table1", description=__doc__)
    parser.add_argument("overrides", nargs="*", help="such as dataset=flickr or sweep.workers=2")
    parser.add_argument(
        "--scale", type=float, default=1 if torch.cuda.is_available() else CPU_SCALE
    )
    parser.add_argument("--folder", type=Path, default=OUTPUT / "table1", help="keeps the graphs")
    parser.add_argument(
        "--code", type=Path, default=SHIPPED.parent, help="another checkout to time"
    )
    args = parser.parse_intermixed_args()
    if not CPU_SCALE <= args.scale <= 1:
        parser.error(f"--scale should lie between {CPU_SCALE} and 1")
    data = args.folder.absolute() / f"{args.scale:g}"
    data.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=data.parent) as name:
        scratch = Path(name)
        if not data.exists():
            write_graphs(scratch / "data", args.scale)
            (scratch / "data").rename(data)
        places = [f"data_root={data}", f"output_root={scratch}", f"cache_root={scratch}/cache"]
        settings = [*CELLS, *places, *args.overrides]
        if args.scale < 1:
            write_presets(scratch / "conf", args.scale)
            settings += ["--config-dir", str(scratch / "conf")]
        once = timed(["prepare", *settings], args.code)
        sweep = timed(["train", "-m", *settings], args.code)
        cells = by_cell(scratch)
    seconds = cells.drop(columns=["chosen", "accuracy"])
    print(pd.concat([seconds, seconds.sum().to_frame("all").T]).round(1).to_string())
    minutes = (once + RUNS_A_CELL * sweep) / 60
    print(f"Reading the files and preprocessing, once for all runs: {once:.0f} s")
    print(f"The sweep, with its workers' start and its report: {sweep:.0f} s")
    print(f"So the whole table takes {minutes:.0f} minutes (synthetic, at scale {args.scale:g}).")
    found = {"scale": args.scale, "once": once, "sweep": sweep, "projected_minutes": minutes}
    save("bench-table1", found | {"cells": json.loads(cells.to_json(orient="index"))})


if __name__ == "__main__":
    main()
