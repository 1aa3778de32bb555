"""Flickr and Reddit (Zeng et al., 2020; Hamilton, Ying and Leskovec, 2017)."""

from pathlib import Path
from typing import Literal

import numpy as np

from propagation.errors import InputError
from runner.data.formats import edges_of, read_json, read_npy, read_npz, read_sparse, reading
from runner.data.raw import RawGraph
from runner.data.source import Source, drive, reads

Edition = Literal["dense", "sparse"]
FILES = ("adj_full.npz", "feats.npy", "class_map.json", "role.json")
DENSE_FILES = ("reddit_data.npz", "reddit_graph.npz")


def _source(name: str, nodes: int, *drive_ids: str) -> Source:
    return Source((f"{name}/raw",), dict(zip(FILES, map(drive, drive_ids), strict=True)), nodes)


FLICKR = _source(
    "Flickr",
    89_250,
    "1crmsTbd1-2sEXsGwa2IKnIB7Zd3TmUsy",
    "1join-XdvX3anJU_MLVtick7MgeAQiWIZ",
    "1uxIkbtg5drHTsKt-PAsZZ4_yJmgFmle9",
    "1htXCtuktuCW8TR8KiKfrFDAxUgekQoV7",
)
REDDIT = {
    "dense": Source(
        ("Reddit/raw",),
        dict.fromkeys(DENSE_FILES, "https://data.dgl.ai/dataset/reddit.zip"),
        232_965,
        zipped=True,
    ),
    "sparse": _source(
        "Reddit2",
        232_965,
        "1sncK996BM5lpuDf75lDFqCiDZyErc1c2",
        "1ZsHaJ0ussP1W722krmEIp_8pwKAoi5b3",
        "1JF3Pjv9OboMNYs2aXRQGbJbc4t_nDd5u",
        "1nJIKd77lcAGU4j-kVNx_AIGEkveIKz3A",
    ),
}


@reads(FLICKR)
def flickr(folder: Path) -> RawGraph:
    return _read(folder)


@reads(lambda cache, edition="dense": REDDIT[edition])
def reddit(folder: Path, *, edition: Edition = "dense") -> RawGraph:
    """The editions are PyG's Reddit and Reddit2. They differ in their edges and splits."""
    if edition == "sparse":
        return _read(folder)
    nodes, edges = (folder / name for name in DENSE_FILES)
    features, labels, roles = read_npz(nodes, "feature", "label", "node_types")
    split = [roles == role for role in (1, 2, 3)]
    return RawGraph(edges_of(read_sparse(edges)), labels, features, splits=[split])


def normalization_of(edition: Edition) -> str:
    """The sparse edition's first two features are raw counts. GraphSAINT standardises it too."""
    return "standardize" if edition == "sparse" else "none"


def _read(folder: Path) -> RawGraph:
    edges, features, classes, roles = (folder / name for name in FILES)
    matrix = read_npy(features)
    with reading(classes):
        class_of = read_json(classes)
        if len(class_of) != len(matrix):
            raise InputError(
                f"{classes} has {len(class_of):,} nodes and {features.name} {len(matrix):,}. "
                "Replace them with good copies."
            )
        labels = np.array([class_of[str(node)] for node in range(len(matrix))])
    with reading(roles):
        members = read_json(roles)
        split = [members[role] for role in ("tr", "va", "te")]
    return RawGraph(edges_of(read_sparse(edges)), labels, matrix, splits=[split])
