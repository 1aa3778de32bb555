"""From a table, PyG or a reader to the weights of the graph."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from propagation.errors import InputError
from runner import data
from runner.data import storage
from runner.data.request import Options
from tests.support.graphs import close, dense

NODES = 30
# Each way, one way twice, a self loop, no edge, and one way.
ROWS = [(0, 1, 1.5), (1, 0, 4.0), (2, 3, 0.5), (2, 3, 1.0), (4, 4, 9.0), (5, 6, 0.0), (8, 7, 0.5)]
EXPECTED = torch.zeros(NODES, NODES)
EXPECTED[[0, 2, 7], [1, 3, 8]] = EXPECTED[[1, 3, 8], [0, 2, 7]] = torch.tensor([4, 1.5, 0.5]) / 2


def pyg(rows=ROWS, factor=1):
    columns = torch.tensor(rows, dtype=torch.float64).T
    x, y = torch.arange(NODES).sin()[:, None], torch.arange(NODES) % 2
    return Data(x, columns[:2].long(), y=y, edge_weight=columns[2] * factor)


@pytest.fixture
def table(tmp_path):
    nodes, edges = tmp_path / "nodes.csv", tmp_path / "edges.csv"
    nodes.write_text("id,label,x\n" + "".join(f"{i},{i % 2},{np.sin(i)}\n" for i in range(NODES)))

    def load(rows=ROWS, header="source,target,weight\n", line="{},{},{}\n", fit=None, **keys):
        text = header + "".join(line.format(*row) for row in rows)
        edges.write_text(text.replace(".", ",") if ";" in line else text)
        keys |= {"_target_": "runner.data.table.table", "nodes": nodes, "edges": edges}
        return data.load(keys | {"structure": False}, tmp_path, tmp_path / "cache", fit)

    return load


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("source,target,weight\n", "{},{},{}\n"),
        ("Weight;From;To\n", "{2};{0};{1}\n"),
        ("", "{} {} {}\n"),
        ("", "{} {} {{'weight': {}}}\n"),
        ("", "{},{},{{'weight': {}}}\n"),
    ],
)
def test_a_tables_weights(table, header, line):
    close(dense(table(ROWS, header, line).graph.adjacency), EXPECTED)


def test_whole_numbers_without_a_header_may_be_weights_or_types(table):
    rows = [(0, 1, 4), (2, 3, 1), (7, 8, 1)]
    with pytest.raises(InputError, match=r"'4' may be a weight or a type.*dataset\.weight_column"):
        table(rows, header="")
    assert dense(table(rows, header="", weight_column=3).graph.adjacency)[0, 1] == 2
    assert not table([(a, b, 2020 + year) for a, b, year in rows], header="").graph.weighted


@pytest.mark.parametrize("factor", [1, 1e-30, 1e20])
def test_pygs_weights_in_any_unit_and_order(factor):
    dataset = data.from_pyg(pyg(factor=factor), reorder=True)
    close(dense(dataset.graph.adjacency)[dataset.rows][:, dataset.rows], EXPECTED)


def test_dropped_or_equal_weights_give_the_unweighted_graph(table):
    equal = [(0, 1, 3), (1, 0, 3), (2, 3, 3), (7, 8, 3)]
    table()  # The cache must tell the two apart.
    for dataset in (table(edge_weights=False), table(equal)):
        assert not dataset.graph.weighted
        assert torch.equal(dense(dataset.graph.adjacency), EXPECTED.sign())


def test_weights_enter_the_id_of_a_graph_in_memory():
    graphs = pyg(), pyg([*ROWS, (0, 1, 7.0)])
    assert len({data.from_pyg(graph).content for graph in graphs}) == 2
    assert len({data.from_pyg(graph, edge_weights=False).content for graph in graphs}) == 1


@pytest.mark.parametrize("weight", [-1.0, np.nan, np.inf])
def test_a_bad_weight_is_refused_unless_dropped(table, weight):
    rows = [*ROWS, (9, 10, weight)]
    with pytest.raises(InputError, match=r"row 9: the weight .*dataset\.edge_weights=false"):
        table(rows)
    with pytest.raises(InputError, match=r"has the weight .*dataset\.edge_weights=false"):
        data.from_pyg(pyg(rows))
    assert table(rows, edge_weights=False).sizes()["edges"] == 4
    assert data.from_pyg(pyg(rows), edge_weights=False).sizes()["edges"] == 4


def test_a_readers_weights_must_fit_its_graph():
    raw = data.RawGraph([[0, 1], [1, 2]], [0, 1, 0], np.eye(3), weights=[1, 2, 3])
    with pytest.raises(InputError, match="each of the 2 edges"):
        storage.to_arrays(raw, "mine", Options())
    with pytest.raises(InputError, match="one node type"):
        storage.to_arrays(replace(raw, node_counts={"a": 3}), "mine", Options())


def test_new_files_are_read_as_the_run_read_its_own(table):
    fit, unweighted = table().fit, table(edge_weights=False).fit
    grown = dense(table([*ROWS, (9, 10, 50)], fit=fit).graph.adjacency)
    close(grown[:9, :9], EXPECTED[:9, :9])
    assert grown[9, 10] == 25
    assert not table(fit=unweighted).graph.weighted
    with pytest.raises(InputError, match="trained with edge weights"):
        table(header="source,target\n", line="{},{}\n", fit=fit)


@pytest.mark.parametrize("factor", [0.1, 1.1, 2, 10])
def test_weights_in_another_unit_give_the_same_graph_or_are_refused(table, factor):
    rng = np.random.default_rng(0)
    rows = [(a, b, rng.lognormal()) for a in range(NODES) for b in range(a)]
    trained, scaled = table(rows[:350]), [(a, b, factor * weight) for a, b, weight in rows]
    close(
        dense(table(scaled[:350], fit=trained.fit).graph.adjacency), dense(trained.graph.adjacency)
    )
    for fit in (trained.fit, replace(trained.fit, typical_weight=None)):  # As 8da40b2 stored it.
        assert table(rows, fit=fit).graph.weighted
        if factor != 1.1:
            with pytest.raises(InputError, match="in the same unit"):
                table(scaled, fit=fit)
