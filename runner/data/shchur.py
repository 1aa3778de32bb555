"""Coauthor CS and Amazon Computers (Shchur et al., 2018)."""

from pathlib import Path

from runner.data.formats import edges_of, read_csr, read_npz
from runner.data.raw import RawGraph
from runner.data.source import Source, reads

URL = "https://github.com/shchur/gnn-benchmark/raw/master/data/npz"
CS = "ms_academic_cs.npz"
COMPUTERS = "amazon_electronics_computers.npz"


@reads(Source(("CS/raw", "Coauthor/CS/raw"), {CS: f"{URL}/{CS}"}, 18_333))
def coauthor_cs(folder: Path) -> RawGraph:
    return _read(folder / CS)


@reads(Source(("Computers/raw", "Amazon/Computers/raw"), {COMPUTERS: f"{URL}/{COMPUTERS}"}, 13_752))
def amazon_computers(folder: Path) -> RawGraph:
    return _read(folder / COMPUTERS)


def _read(path: Path) -> RawGraph:
    [labels] = read_npz(path, "labels")
    # Word counts become 0 or 1, as in PyG, whose form the published accuracies use.
    return RawGraph(edges_of(read_csr(path, "adj_")), labels, read_csr(path, "attr_") > 0)
