"""Files whose first reading is the wrong one."""

import gzip
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

import runner.data
from propagation.errors import InputError, TooLarge

N = 20
NODES = pd.DataFrame({"id": range(N), "label": ["a", "b"] * 10, "x": np.arange(N) / 4})
PAIRS = [(7 * i % N, (7 * i + 3) % N) for i in range(N)]
PART = np.repeat([0, 1, 2], [10, 6, 4])
MASKS = {f"{name}_mask": part == PART for part, name in enumerate(("train", "val", "test"))}


def edges(header, row):
    return header + "".join(
        row.format(i=i, j=i + 1, a=a, b=b) + "\n" for i, (a, b) in enumerate(PAIRS)
    )


def pairs_of(dataset):
    return {frozenset(pair) for pair in dataset.graph.adjacency.to_dense().nonzero().tolist()}


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("edge_id,source,target\n", "{i},{a},{b}"),
        ("Edge,Target ID,Source ID\n", "e{i},{b},{a}"),
        ("head\trelation\ttail\n", "{a}\t3\t{b}"),
        ("id,node_1,node_2\n", "{i},{a},{b}"),
        (",Unnamed: 0,left,right\n", "{i},{i},{a},{b}"),
        ('"source" "target"\n', '"{j}" {a} {b}'),
        ("target,source,weight\n", "{a},{b},{j}"),
        ("user,friend,start,end\n", "{a},{b},{i},{j}"),
        ("# source target weight\n", "{a} {b} 1"),
        ("# edges from a to b\n", "{a} {b} {i} {i}"),
        (",left,right\n", "{i},{a},{b}"),
        ("", "{a},{b},{i}"),
    ],
)
def test_the_ends_are_found(header, row, read):
    assert pairs_of(read(NODES, edges(header, row))) == set(map(frozenset, PAIRS))


@pytest.mark.parametrize(
    ("header", "row", "source", "target"),
    [
        ("n,left,right\n", "{i},{a},{b}", "Left", "right"),
        ("left,type,right\n", "{a},1,{b}", "left", "right"),
        ("", "{i},{a},{b}", 2, 3),
    ],
)
def test_unclear_ends_are_asked_for(header, row, source, target, read):
    with pytest.raises(InputError, match=r"unclear.*dataset.source_column"):
        read(NODES, edges(header, row))
    dataset = read(NODES, edges(header, row), source_column=source, target_column=target)
    assert pairs_of(dataset) == set(map(frozenset, PAIRS))


def test_an_unknown_id_does_not_move_the_ends(read):
    with pytest.raises(InputError, match="row 22: the id '99'"):
        read(NODES, edges("edge_id,source,target\n", "{i},{a},{b}") + "3,4,99\n")


def test_parquet_edges_and_the_note_on_further_columns(read):
    frame = pd.DataFrame([(1, [0.5], *p) for p in PAIRS], columns=["weight", "z", "src", "dst"])
    dataset = read(NODES, frame, ".parquet")
    assert pairs_of(dataset) == set(map(frozenset, PAIRS))
    assert "Edges join src and dst. Their weights are in weight." in dataset.notes
    assert "  z             vector       lists of numbers" in dataset.notes


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        (pd.DataFrame(PAIRS).T.to_csv(index=False, header=False), "two long rows"),
        (pd.DataFrame(PAIRS).T.to_csv(), "two long rows"),
        (pd.DataFrame(np.eye(N, k=1, dtype=int)).to_csv(), "an adjacency matrix"),
        (pd.DataFrame(np.eye(N, k=1)).to_csv(index=False, header=False), "an adjacency matrix"),
        ("0 1 2 3\n1 4\n2 5 6\n3 7\n", "lists of neighbours"),
    ],
)
def test_other_layouts_are_named(text, layout, read):
    with pytest.raises(InputError, match=f"{layout}.*one edge per row"):
        read(NODES, text)


def test_stray_quotes(read):
    lines = edges("a\tb\tnote\n", "{a}\t{b}\tok").splitlines()
    lines[3], lines[15] = lines[3].replace("ok", '"wide'), lines[15].replace("ok", '5"')
    text = "\n".join(lines)
    assert pairs_of(read(NODES, text)) == set(map(frozenset, PAIRS))
    assert pairs_of(read(NODES, text.replace('5"', "5"))) == set(map(frozenset, PAIRS))
    assert pairs_of(read(NODES, text.replace("\tok", ""))) == set(map(frozenset, PAIRS))
    with pytest.raises(InputError, match="row 4: a quote"):
        read(NODES, text.replace("\t", ","))
    quoted = NODES.assign(bio="two\nlines").to_csv(sep="\t", index=False)
    assert len(read(quoted).rows) == N


def test_masks_give_the_split_and_lists_the_features(read):
    nodes = NODES.drop(columns="x").assign(**MASKS, feat=[f"{i % 4}.5, -1e-1" for i in range(N)])
    graph = read(nodes).graph
    assert [len(part) for part in (graph.train, graph.valid, graph.test)] == [10, 6, 4]
    assert graph.features[3].tolist() == pytest.approx([3.5, -0.1])


@pytest.mark.parametrize("name", ["Unnamed: 0.1", "level_0", "index", "X", "...1"])
def test_row_numbers_are_no_features(name, read):
    nodes = NODES.rename(columns={"x": "size"}).assign(**{name: range(N)})
    assert read(nodes).graph.num_features == 1


def test_a_measurement_called_index_stays(read):
    assert read(NODES.assign(index=[3, 5, 5, 3] * 5)).graph.num_features == 2


def test_whole_numbers_are_one_class(read):
    mixed = NODES.assign(label=["1", "1.0", "10.0", "2"] * 5)
    assert read(mixed).class_names == ["1", "2", "10"]
    assert len(read(mixed, similar_labels=True).class_names) == 4
    names = ["1.0", "1.1", "1.10", "2.0"]
    apart = NODES.assign(label=names * 5)
    assert read(apart).class_names == names


def test_nodes_without_a_header(read):
    text = NODES.to_csv(index=False, header=False)
    with pytest.raises(InputError, match=r"label_column to one of: 2, 3 .*has no header"):
        read(text)
    assert read(text, label_column=2).labels.tolist() == [0, 1] * 10
    numbered = NODES.assign(label=[0, 1] * 10).set_axis([0, 1, 2], axis=1)
    assert len(read(numbered, id_column=0, label_column=1).rows) == N


def test_a_graph_format_is_named(read):
    with pytest.raises(InputError, match=r"is GraphML.*two CSV tables"):
        read("<?xml version='1.0'?>", "", ".graphml")


def test_a_gzip_file_is_judged_by_its_unpacked_size(files, tmp_path, monkeypatch):
    section = files("", "", ".csv.gz")
    (tmp_path / "nodes.csv.gz").write_bytes(gzip.compress(b"id,label\n" + b"1,a\n" * 2**22))
    monkeypatch.setenv("SMOOTHGRAPH_MEMORY_GB", "0.05")
    with pytest.raises(TooLarge, match=r"GB with the table .*nodes.csv.gz"):
        runner.data.load(section, tmp_path, tmp_path / "cache")


def test_the_generator_keeps_to_the_stated_memory(load, monkeypatch):
    monkeypatch.setenv("SMOOTHGRAPH_MEMORY_GB", "0.1")
    with pytest.raises(TooLarge, match="the generated graph"):
        load("synthetic")


def test_a_tables_fingerprint_needs_neither_torch_nor_a_parser(files, tmp_path):
    section = files("id,label,x\n0,a,1\n1,b,2\n")
    program = (
        "import sys, runner.data\n"
        f"runner.data.fingerprint({section!r}, '.', {str(tmp_path / 'cache')!r})\n"
        "print([name for name in ('torch', 'pyarrow') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


@pytest.fixture
def data():
    from torch_geometric.data import Data

    return Data(torch.eye(N), torch.tensor(PAIRS).T, y=torch.arange(N) % 2)


def split_of(data):
    graph = runner.data.from_pyg(data).graph
    return [part.tolist() for part in (graph.train, graph.valid, graph.test)]


def test_pyg_masks_as_node_numbers(data):
    data.train_mask, data.val_mask, data.test_mask = map(torch.tensor, ([0, 1], [5, 4], [9, 8]))
    assert split_of(data) == [[0, 1], [4, 5], [8, 9]]
    data.test_mask = torch.tensor([0.5])
    with pytest.raises(InputError, match="test_mask should be a boolean mask"):
        split_of(data)


def test_pyg_with_only_a_train_mask(data):
    data.train_mask = torch.arange(N) < 10
    train, valid, test = split_of(data)
    assert (train, sorted(valid + test), len(valid)) == ([*range(10)], [*range(10, N)], 5)
    data.y[10:] = -1
    train, valid, test = split_of(data)
    assert (sorted(train + valid + test), len(valid), len(test)) == ([*range(10)], 2, 2)
