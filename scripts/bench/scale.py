"""Time and peak memory of `prepare`, and of one epoch with ALS, on large generated graphs."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

from scripts.bench.timing import OUTPUT, save

SAMPLERS = ["graphsage", "cluster_gcn", "graphsaint"]
BACKBONES = {
    "products": [*SAMPLERS, "mlp", "sign", "correct_smooth", "grand_plus"],
    "mag": SAMPLERS,
    "sparse": ["grand_plus"],
    "aminer": ["grand", "fastgcn", "graphsaint_few_labels", "sgc", "gbp", "pprgo", "grand_plus"],
}
PRESETS = {"sparse": "mag_scholar_c", "aminer": "aminer_cs"}


def dataset(graph: str, scale: float, data_root: Path) -> list[str]:
    """The graph's overrides. OGB's raw files are written if they are absent."""
    if graph == "sparse":
        sizes = {"nodes": 1_000_000, "edges": 12_500_000, "features": 2_784_240}
        shape = {key: round(size * scale) for key, size in sizes.items()}
        shape |= {"words": 50, "classes": 8}
    if graph == "aminer":
        shape = {"nodes": round(593_486 * scale), "edges": round(6_217_004 * scale), "classes": 18}
    if graph in PRESETS:
        keys = [f"dataset.{key}={value}" for key, value in shape.items()]
        return ["dataset=synthetic", *keys, "dataset.split=per_class"]
    if not (data_root / f"ogbn_{graph}").exists():
        writer = [sys.executable, "-m", "scripts.write_ogb", graph, str(data_root)]
        subprocess.run([*writer, f"--scale={scale}"], check=True)
    return [f"dataset=ogbn_{graph}"]


def timed(command: str, overrides: list[str], env: dict[str, str]) -> dict[str, float]:
    """A whole process, from its start to its exit."""
    start = time.perf_counter()
    program = Path(sys.executable).with_name("smoothgraph")
    process = subprocess.Popen([program, command, *overrides], env=env, stdin=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"smoothgraph {command} {' '.join(overrides)} failed.")
    return {"seconds": time.perf_counter() - start, "peak_gb": usage.ru_maxrss * 1024 / 1e9}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", choices=BACKBONES)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--backbones", nargs="+")
    parser.add_argument("--whole", action="store_true", help="train to the end, not one epoch")
    parser.add_argument("--folder", type=Path, default=OUTPUT / "scale", help="takes up to 20 GB")
    args = parser.parse_args()
    root = args.folder.absolute() / f"{args.scale:g}"
    places = {f"SMOOTHGRAPH_{kind.upper()}_ROOT": str(root / kind) for kind in ("data", "cache")}
    env = os.environ | places | {"SMOOTHGRAPH_OUTPUT_ROOT": str(root)}
    graph = dataset(args.graph, args.scale, root / "data")
    # The MLP needs no preprocessing, so this step is the reading of the raw files.
    reading = [*graph, "backbone=mlp", "backbone.layers=1", "regularizer=plain"]
    results = {"read": {"prepare": timed("prepare", reading, env)}}
    for backbone in args.backbones or BACKBONES[args.graph]:
        cell = [*graph, f"backbone={backbone}", "regularizer=als"]
        if args.graph in PRESETS:
            cell.append(f"preset={backbone}/{PRESETS[args.graph]}")
        length = [] if args.whole else ["train.epochs=1"]
        results[backbone] = {
            "prepare": timed("prepare", cell, env),
            "train": timed("train", [*cell, *length, "tracker=none", "device=cpu"], env),
        }
        print(json.dumps({backbone: results[backbone]}), flush=True)
    print(pd.json_normalize(list(results.values())).set_axis(list(results)).round(1).to_string())
    save(f"bench-scale-{args.graph}-{args.scale:g}", {"scale": args.scale, "cases": results})


if __name__ == "__main__":
    main()
