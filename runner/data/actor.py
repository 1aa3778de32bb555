"""Actor, with the ten splits of Pei et al. (2020)."""

from pathlib import Path

import numpy as np

from runner.data.formats import indicator_rows, read_npz, reading
from runner.data.raw import RawGraph
from runner.data.source import Source, reads

URL = "https://raw.githubusercontent.com/graphdml-uiuc-jlu/geom-gcn/master"
NODES = "out1_node_feature_label.txt"
EDGES = "out1_graph_edges.txt"
SPLITS = [f"film_split_0.6_0.2_{number}.npz" for number in range(10)]
FILES = {name: f"{URL}/new_data/film/{name}" for name in (NODES, EDGES)} | {
    name: f"{URL}/splits/{name}" for name in SPLITS
}


@reads(Source(("Actor/raw",), FILES, 7600, lines={NODES: 7601, EDGES: 33_392}))
def actor(folder: Path) -> RawGraph:
    with reading(folder / NODES):
        lines = [line.split("\t") for line in (folder / NODES).read_text().splitlines()[1:]]
        labels = np.full(len(lines), -1)
        labels[[int(node) for node, _, _ in lines]] = [int(label) for _, _, label in lines]
        words = [(int(node), int(word)) for node, text, _ in lines for word in text.split(",")]
        rows, columns = np.array(words).T
        features = indicator_rows(rows, columns, len(lines))
    with reading(folder / EDGES):
        edges = np.loadtxt(folder / EDGES, np.int64, skiprows=1, ndmin=2).T
    masks = [read_npz(folder / name, "train_mask", "val_mask", "test_mask") for name in SPLITS]
    return RawGraph(edges, labels, features, splits=[[m != 0 for m in split] for split in masks])
