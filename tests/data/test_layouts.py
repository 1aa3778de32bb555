"""Tables in several files, ids that count within something, and bare lists of labels."""

import numpy as np
import pandas as pd
import pytest
import torch

import runner.data
from propagation.errors import InputError
from propagation.graph import dense

N, SIZE = 120, 20
RNG = np.random.default_rng(0)
Y = RNG.integers(3, size=N)
NODES = pd.DataFrame({"id": range(N), "x": (Y + RNG.normal(size=N)).round(2), "label": Y})
PART = np.repeat(["train", "valid", "test"], [60, 20, 40])
# Each edge lies within one of six graphs of 20 nodes. The last node has none.
ENDS = RNG.integers(SIZE, size=(400, 2)) + SIZE * np.arange(6).repeat(67)[:400, None]
EDGES = pd.DataFrame(ENDS[(ENDS < N - 1).all(1)], columns=["source", "target"])


def assert_same(found, expected):
    assert torch.equal(found.labels, expected.labels)
    assert torch.equal(dense(found.graph.features), dense(expected.graph.features))
    assert torch.equal(found.graph.adjacency.to_dense(), expected.graph.adjacency.to_dense())
    for part in ("train", "valid", "test"):
        assert torch.equal(getattr(found.graph, part), getattr(expected.graph, part))


@pytest.fixture
def stacked(files, tmp_path):
    """Writes tables under their names, and gives the settings that list them."""

    def stacked(tables, **keys):
        for name, table in tables.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            write = table.to_parquet if name.endswith(".parquet") else table.to_csv
            write(tmp_path / name, index=False)
        return files("", EDGES, **keys) | {"nodes": [str(tmp_path / name) for name in tables]}

    return stacked


@pytest.fixture
def loaded(tmp_path):
    return lambda settings: runner.data.load(settings, tmp_path, tmp_path / "cache")


def by_part(*names):
    return dict(zip(names, (NODES[part == PART] for part in ("train", "valid", "test"))))  # noqa: B905


@pytest.mark.parametrize(
    "names",
    [
        "train.csv val.csv test.csv",
        "dev_Training.parquet dev_validation.parquet dev_holdout.parquet",
        "train/nodes.csv dev/nodes.parquet test/nodes.csv.gz",
    ],
)
@pytest.mark.parametrize("hidden", [False, True])
def test_files_named_after_the_parts_are_one_table(names, hidden, stacked, loaded, read):
    tables, clean = by_part(*names.split()), NODES.assign(split=PART)
    train, valid, test = tables
    tables[valid] = tables[valid].iloc[:, ::-1].rename(columns=str.upper)
    tables[train] = tables[train].assign(outcome=Y[:60] + 0.5 * (np.arange(60) % 5))
    if hidden:
        tables[test], clean.label = tables[test][["id", "x"]], clean.label.mask(PART == "test")
    assert_same(loaded(stacked(tables)), read(clean, EDGES))


def test_the_names_give_the_parts_and_not_the_order(stacked, loaded, read):
    assert loaded(stacked(by_part("test.csv", "val.csv", "train.csv"))).graph.test.max() == 59
    assert_same(loaded(stacked(by_part("a.csv", "b.csv", "c.csv"))), read(NODES, EDGES))


def test_a_lists_fingerprint_has_the_files_names_and_contents(stacked, tmp_path, monkeypatch):
    def content(tables):
        return runner.data.fingerprint(stacked(tables), tmp_path, tmp_path / "cache")["content"]

    tables = by_part("train.csv", "val.csv", "test.csv")
    assert content(tables) == content({f"moved/{name}": rows for name, rows in tables.items()})
    assert content(tables) != content(by_part("train.csv", "test.csv", "val.csv"))
    assert content(tables) != content(tables | {"test.csv": NODES[81:]})
    monkeypatch.chdir(tmp_path)
    settings = runner.data.anchored(stacked(tables) | {"nodes": ["train.csv", "gone.csv"]})
    assert settings["nodes"] == [str(tmp_path / "train.csv"), str(tmp_path / "gone.csv")]
    assert runner.data.missing(settings, tmp_path) == [tmp_path / "gone.csv"]


def test_a_fault_in_a_list_names_its_file(stacked, loaded):
    with pytest.raises(InputError, match=r"test.csv, row 2: node '59' is .*train.csv, row 61"):
        loaded(stacked({"train.csv": NODES[:60], "test.csv": NODES[59:]}))
    with_total = pd.concat([NODES[:60], pd.DataFrame({"id": ["Total"]})])
    with pytest.raises(InputError, match=r"train\.csv, row 62: 'Total' looks like a summary"):
        loaded(stacked({"train.csv": with_total, "test.csv": NODES[60:]}))
    with pytest.raises(InputError, match="several splits"):
        loaded(stacked({"train.csv": NODES[:60].assign(fold=Y[60:]), "test.csv": NODES[60:]}))


def in_graphs(graph, node, graph_of_edges, ends, name=int):
    nodes = NODES.drop(columns="id").assign(**{graph: (NODES.id // SIZE).map(name)})
    edges = (EDGES % SIZE).set_axis(ends, axis=1)
    edges.insert(0, graph_of_edges, (EDGES.source // SIZE).map(name))
    return nodes.assign(**{node: NODES.id % SIZE}), edges


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize(
    "names",
    [
        ("graph_id", "node_id", "graph_id", ["source", "target"]),
        ("molecule", "atom", "Molecule ID", ["left", "right"], "m {}".format),
        ("year", "id", "year", ["src", "dst"], lambda number: 2000.0 + number),
    ],
)
def test_ids_may_count_within_each_of_several_graphs(names, suffix, read):
    nodes, edges = in_graphs(*names)
    assert_same(read(nodes, edges, suffix), read(NODES, EDGES))
    assert_same(read(nodes, edges, suffix, id_column=names[:2]), read(NODES, EDGES))


def test_several_graphs_with_a_second_table_and_with_edges_as_floats(read, tmp_path):
    nodes, edges = in_graphs("g", "id", "g", ["source", "target"])
    nodes[["x", "id", "g"]][::-1].to_csv(tmp_path / "x.csv", index=False)
    found = read(nodes.drop(columns="x"), edges * 1.0, features=str(tmp_path / "x.csv"))
    assert_same(found, read(NODES, EDGES))


def test_several_graphs_are_never_taken_for_one(read):
    nodes, edges = in_graphs("g", "id", "g", ["source", "target"])
    for table in (nodes.drop(columns="id"), nodes.assign(id=range(N))):
        with pytest.raises(InputError, match="count the nodes within each 'g'"):
            read(table, edges)
    with pytest.raises(InputError, match=r"already in row 2.*id_column=\[GRAPH,ID\]"):
        read(nodes, edges.drop(columns="g"))
    with pytest.raises(InputError, match="node '3' is already in row 5"):
        read(pd.concat([NODES.assign(g=Y), NODES[3:4].assign(g=9)]), EDGES.assign(g=1))
    one = read(NODES.assign(g=nodes.g), EDGES.assign(g=edges.g))
    assert one.ids()[0].tolist() == [*map(str, range(N))]


BOUGHT = np.column_stack([np.arange(N).repeat(4), RNG.integers(30, size=4 * N)])


def bought(id_name, header):
    return NODES.rename(columns={"id": id_name}), pd.DataFrame(BOUGHT, columns=header.split(","))


@pytest.mark.parametrize("columns", [["x", "label"], ["label"]])
@pytest.mark.parametrize(
    ("id_name", "header", "keys"),
    [
        ("user_id", "user_id,item_id", {}),
        ("userId", "customer,movieId", {}),
        ("id", "user_id,item_id", {"other_nodes_column": "item_id"}),
        ("pupil", "pupil,school", {"other_nodes_column": "school"}),
    ],
)
def test_two_kinds_of_node_keep_their_ids_apart(id_name, header, keys, columns, read):
    nodes, edges = bought(id_name, header)
    nodes, other = nodes[[id_name, *columns]], edges.columns[1]
    if keys:
        with pytest.raises(InputError, match=r"share ids.*dataset\.other_nodes_column"):
            read(nodes, edges)
    found = read(nodes, edges.iloc[:, ::-1], structure=None if len(columns) == 1 else False, **keys)
    ids = found.ids()[0]
    pairs = {(ids[a], ids[b]) for a, b in found.graph.adjacency.to_dense().triu().nonzero()}
    assert pairs == {(str(user), f"{other}:{item}") for user, item in BOUGHT}
    assert len(read(nodes, edges, other_nodes_column=[]).rows) == N
    if "x" in columns:
        again = read(nodes, edges, fit=found.fit)
        assert sorted(again.ids()[0]) == sorted(ids)
        assert not dense(again.graph.features)[N:].any()


@pytest.mark.parametrize(
    "header",
    ["follower_id,followee_id", "src_id,dst_id", "user_id,other_user_id", "sender,receiver"],
)
def test_two_roles_of_one_kind_share_their_ids(header, read):
    assert len(read(*bought("user_id", header)).rows) == N


def test_friends_and_trees_share_their_ids(read):
    nodes = NODES.rename(columns={"id": "user_id"})
    tree = pd.DataFrame({"user_id": range(1, N), "boss_id": np.arange(N - 1) // 3})
    for edges in (tree, EDGES.set_axis(["user_id", "friend_id"], axis=1)):
        assert len(read(nodes, edges).rows) == N


CLASSES = np.arange(N) // SIZE


@pytest.mark.parametrize(
    "header", ["", "label\n", "species\n", "2024\n", f"{N}\n", "# one a line\n"]
)
@pytest.mark.parametrize("names", ["1 0 2 3 4 5", "0 1 2 3 4 5", "oak elm a b c d", "y n a b c d"])
def test_a_bare_list_keeps_its_first_label_and_loses_its_header(names, header, read):
    labels = np.array(names.split())[CLASSES]
    found = read(header + "\n".join(labels), EDGES)
    assert np.array(found.class_names)[found.labels].tolist() == labels.tolist()


@pytest.mark.parametrize("first", ["77", "-1", "?", "1.0"])
def test_a_first_label_that_is_like_no_other(first, read):
    assert len(read("\n".join([first, *map(str, CLASSES[1:])]), EDGES).rows) == N


def test_a_list_whose_rows_are_miscounted_is_refused(read):
    order = np.append(np.random.default_rng(0).permutation(N - 1), N - 1)
    labels, edges = pd.Series(CLASSES[order]), EDGES.map(np.argsort(order).__getitem__)
    options = {"index": False, "float_format": "%d"}
    with_header_0 = labels.to_csv(**options)
    with_gaps = (labels.mask(NODES.id == row).to_csv(header=False, **options) for row in (0, 3))
    for text in (with_header_0, *with_gaps):
        with pytest.raises(InputError, match="if they move by a row"):
            read(text, edges)
    assert len(read("y\n" + "\n\n".join(map(str, labels)), edges).rows) == N
