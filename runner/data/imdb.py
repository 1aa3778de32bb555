"""Movies, directors and actors, as prepared for MAGNN (Fu et al., 2020)."""

from pathlib import Path

import numpy as np

from runner.data.formats import edges_of, read_npy, read_npz, read_sparse, reading
from runner.data.raw import RawGraph
from runner.data.source import Source, reads

URL = "https://www.dropbox.com/s/g0btk9ctr1es39x/IMDB_processed.zip?dl=1"
FEATURES = {"movie": "features_0.npz", "director": "features_1.npz", "actor": "features_2.npz"}
ADJACENCY, LABELS, SPLIT = "adjM.npz", "labels.npy", "train_val_test_idx.npz"
FILES = dict.fromkeys((ADJACENCY, LABELS, SPLIT, *FEATURES.values()), URL)


@reads(Source(("IMDB/raw",), FILES, 4278, zipped=True))
def imdb(folder: Path) -> RawGraph:
    import scipy.sparse

    blocks = [read_sparse(folder / name) for name in FEATURES.values()]
    counts = {name: block.shape[0] for name, block in zip(FEATURES, blocks, strict=True)}
    _, directors, actors = np.cumsum([0, *counts.values()])[:3]
    movies = read_sparse(folder / ADJACENCY).tocsr()[:directors]
    edges = {
        ("movie", "director"): edges_of(movies[:, directors:actors]),
        ("movie", "actor"): edges_of(movies[:, actors:]),
    }
    with reading(folder):
        features = scipy.sparse.vstack(blocks, format="csr")
    split = read_npz(folder / SPLIT, "train_idx", "val_idx", "test_idx")
    return RawGraph(edges, read_npy(folder / LABELS), features, splits=[split], node_counts=counts)
