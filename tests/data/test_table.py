import gzip
import io
import json
import re
import unicodedata

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.preprocessing import scale

from propagation.errors import InputError
from propagation.graph import dense

NODES = """\
id,name,label,age,score,part
007,Zoë,chèvre,31,0.5,train
NA,"Smith| J",NA,42,-1.25,train
é12,Ann,chèvre,27,1200.75,valid
7,Bob,NA,55,10.125,test
n5,Eve,,38,7,
"""
EDGES = "source,target\n007,NA\nNA,é12\né12,NA\n7,7\nn5,007\n"
IDS = ["007", "NA", "é12", "7", "n5"]
FEATURES = scale([[31, 0.5], [42, -1.25], [27, 1200.75], [55, 10.125], [38, 7]])


def in_header(change):
    return lambda text: change(text.split("\n", 1)[0]) + "\n" + text.split("\n", 1)[1]


def with_row_numbers(text):
    return "".join(f"{i or ''},{line}\n" for i, line in enumerate(text.splitlines()))


VARIANTS = {
    "clean": lambda text: text,
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons": lambda text: text.replace(",", ";"),
    "bars": lambda text: text.replace(",", "|"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', text),
    "thousands": lambda text: text.replace("1200.75", '"1,200.75"'),
    "byte-order mark": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "no last newline": str.rstrip,
    "header case": in_header(str.upper),
    "header spaces": in_header(lambda header: " " + header.replace(",", " , ")),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,\n  \n"),
    "title": lambda text: "Our graph, as exported\n\n" + text,
    "padded title": lambda text: "Our graph,,,,,\n" + text,
    "comments": lambda text: "# Nodes: 5, Edges: 7\n# more\n" + text,
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "short rows": lambda text: text.replace(",\n", "\n"),
    "empty first column": lambda text: "," + text.replace("\n", "\n,"),
    "row numbers": with_row_numbers,
    "line break in a cell": lambda text: text.replace("Bob", '"Bob\nby"'),
    "decomposed accents": lambda text: text.replace("è", unicodedata.normalize("NFD", "è"), 1),
    "split spellings": lambda text: text.replace("train", "Train").replace("valid", "val"),
}


@pytest.fixture
def table(load, tmp_path):
    def table(nodes=NODES, edges=EDGES, suffix=".csv", **changes):
        paths = {"nodes": tmp_path / f"nodes{suffix}", "edges": tmp_path / f"edges{suffix}"}
        for path, content in zip(paths.values(), (nodes, edges), strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        keys = {key: str(path) for key, path in paths.items()} | {"unlabelled": []}
        return load("table", **keys | changes)

    return table


def assert_clean(dataset):
    graph = dataset.graph
    assert dataset.ids()[0].tolist() == IDS
    assert (dataset.class_names, dataset.labels.tolist()) == (["NA", "chèvre"], [1, 0, 1, 0, -1])
    np.testing.assert_allclose(graph.features, FEATURES, rtol=1e-6)
    assert graph.adjacency.to_dense().triu().nonzero().tolist() == [[0, 1], [0, 4], [1, 2]]
    assert [part.tolist() for part in (graph.train, graph.valid, graph.test)] == [[0, 1], [2], [3]]


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_read_like_the_clean_files(variant, table):
    assert_clean(table(VARIANTS[variant](NODES), VARIANTS[variant](EDGES)))


@pytest.mark.parametrize("variant", ["clean", "byte-order mark", "tabs", "comments", "empty rows"])
def test_edges_without_a_header(variant, table):
    assert_clean(table(edges=VARIANTS[variant](EDGES.split("\n", 1)[1])))


def test_edges_with_spaces_and_weights(table):
    assert_clean(table(edges=EDGES.replace(",", " ").replace("\n", " 0.5\n")))


def test_a_header_that_looks_like_an_edge_can_be_passed_over(table):
    assert_clean(table(edges=EDGES.replace("source,target", "7,n5"), first_edge_row=2))


def test_gzip(table):
    assert_clean(table(gzip.compress(NODES.encode()), gzip.compress(EDGES.encode()), ".CSV.GZ"))


def test_parquet(table):
    types = {"id": str, "source": str, "target": str, "label": "category"}
    options = {"keep_default_na": False, "na_values": [""], "dtype": types}
    nodes, edges = (pd.read_csv(io.StringIO(text), **options) for text in (NODES, EDGES))
    nodes.index = [9, 3, 4, 1, 0]
    assert_clean(table(nodes.to_parquet(), edges.to_parquet(), ".parquet"))
    nodes.loc[4, "score"] = np.nan
    with pytest.raises(InputError, match="row 3: 'score' has no value"):
        table(nodes.to_parquet(), edges.to_parquet(), ".parquet", missing="error")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_then_read(encoding, table):
    files = NODES.encode(encoding), EDGES.encode(encoding)
    with pytest.raises(InputError, match=r"nodes.csv is not utf-8 text.*dataset.encoding"):
        table(*files)
    assert_clean(table(*files, encoding=encoding))


def test_an_ambiguous_number_needs_the_decimal_mark(table):
    nodes = "id;label;part;x\n007;a;train;1,250\nNA;b;valid;2\né12;a;test;3\n7;;;4\nn5;;;5\n"
    with pytest.raises(InputError, match=r"row 2: '1,250' may have.*dataset.decimal"):
        table(nodes)
    for decimal, mean in (("comma", 15.25 / 5), ("point", 1264 / 5)):
        assert table(nodes, decimal=decimal).fit.reader["columns"][0]["mean"] == pytest.approx(mean)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("n5,Eve", "\n\n007,Eve", "row 8: node '007' is already in row 2"),
        ("n5,Eve", ",Eve", "row 6: the id is empty"),
        (",27,", ",,", "row 4: 'age' has no value"),
        (",27,", ",NA,", "row 4: 'age' has no value"),
        (",27,", ",27%,", "row 4: '27%' in 'age'"),
        (",27,", ",1e99,", "row 4: '1e99' in 'age'"),
        ("10.125", '"10,5"', "row 5: '10,5' in 'score'"),
        ("Ann", "Ann, B", "row 4: too many cells"),
        ("Ann", '"Ann', "row 4: a quote"),
        ("valid", '"valid', "row 4: a quote"),
        ("valid", "vaild", "row 4: the split 'vaild'"),
        ("Bob,NA", "Bob,na", "row 5: the label 'na' is also written 'NA'"),
        ("38,7,\n", "38,7,\nTotal,,,193,1217,\n", "row 7: 'Total' looks like a summary"),
        ("38,7,\n", "38,7,\n```\n", "row 7: '```' is Markdown's fence"),
        ("n5,", "id,name,label,age,score,part\nn5,", "row 6: the header appears again"),
        ("label", "kind", "Set dataset.label_column to one of: name, kind"),
        ("name", "id", "2 columns called 'id'"),
        (NODES, "", "is empty"),
    ],
)
def test_faults_among_the_nodes(old, new, message, table):
    with pytest.raises(InputError, match=f"nodes.csv.*{re.escape(message)}"):
        table(NODES.replace(old, new), missing="error", split_column="part")


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ("a,b\n\n007,NA\n \nNA,07\n", "row 5: the id '07' is not in the table of nodes"),
        ("8,9\n007,NA\n", "row 1: the id '8'"),
        ("x,NA\n007,NA\n", "row 1: the id 'x'"),
        ("a,b\nx,y\n007,NA\n", "row 2: the id 'x'"),
        ("a,b\n007,NA\n7\n", "row 3: an end of the edge is empty"),
        ("a\n007\n", "two columns"),
        ("a,b\n", "no edges"),
    ],
)
def test_faults_among_the_edges(edges, message, table):
    with pytest.raises(InputError, match=f"edges.csv.*{re.escape(message)}"):
        table(edges=edges)


def test_row_numbers_hold_across_blocks(table, monkeypatch):
    monkeypatch.setattr("runner.data.table.files.CELLS_AT_ONCE", 1)
    with pytest.raises(InputError, match="row 1802: the id 'x'"):
        table(edges="a,b\n" + "007,NA\n\n7,n5,\n" * 600 + "x,7\n")


def test_columns_and_labels_can_be_overruled(table):
    dataset = table(NODES.replace("Bob,NA", "Bob,na"), ignore_columns=["Age"], similar_labels=True)
    assert dataset.class_names == ["NA", "chèvre", "na"]
    np.testing.assert_allclose(dataset.graph.features, FEATURES[:, 1:], rtol=1e-6)


def test_truth_values_are_features(table):
    nodes = re.sub(r",\d\d,", ",FALSE,", NODES.replace(",31,", ",True,"))
    assert table(nodes).graph.features[:, 0].tolist() == [1, 0, 0, 0, 0]


def test_without_features_the_edges_tell_communities_apart(table):
    nodes = "id,label\n" + "".join(f"{i},{10 if i % 2 else 9}\n" for i in range(40))
    edges = "".join(f"{i},{j}\n" for i in range(40) for j in range(i % 2, i, 2)) + "0,1\n"
    dataset = table(nodes, edges)
    assert dataset.class_names == ["9", "10"]
    assert [dataset.statistics()[part] for part in ("train", "valid", "test")] == [24, 8, 8]
    side = dataset.graph.features[:, 1] > 0
    assert (side == dataset.labels).all() or (side != dataset.labels).all()


def test_feature_files(table, tmp_path):
    matrix = np.eye(5, 30, 25)
    np.save(tmp_path / "x.npy", matrix)
    sp.save_npz(tmp_path / "x.npz", sp.coo_matrix(matrix))
    lists = {node: [25 + i] for i, node in reversed(list(enumerate(IDS)))} | {"7": [28, 28]}
    (tmp_path / "x.json").write_text(json.dumps(lists), "utf-8-sig")
    for name in ("x.npy", "x.npz", "x.json"):
        found = dense(table(features=str(tmp_path / name)).graph.features)
        np.testing.assert_allclose(found, np.hstack([matrix, FEATURES]), rtol=1e-6)
    np.save(tmp_path / "x.npy", matrix[:4])
    with pytest.raises(InputError, match="one row for each of the 5 nodes"):
        table(features=str(tmp_path / "x.npy"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"n5"', '"7"', "node '7' is listed twice"),
        ('"n5"', '"n6"', "node 'n6' is not in the table"),
        (', "n5": [1]', "", "node 'n5' has no entry"),
        ("[1]", "[0.5]", "node '007' needs a list of whole numbers"),
        ("[1]", "[0, 1, 0, 0, 1]", "seems to hold feature values"),
        ("}", "", "is damaged"),
    ],
)
def test_faults_in_feature_ids(old, new, message, table, tmp_path):
    (tmp_path / "x.json").write_text(json.dumps({node: [1] for node in IDS}).replace(old, new))
    with pytest.raises(InputError, match=f"x.json.*{message}"):
        table(features=str(tmp_path / "x.json"))


def test_a_table_too_large_for_memory_is_refused(table, monkeypatch):
    monkeypatch.setenv("SMOOTHGRAPH_MEMORY_GB", "1e-7")
    with pytest.raises(InputError, match=r"needs about .* GB with the table .*nodes.csv"):
        table()


def test_facebook_loads_as_published(real_data, load):
    files = {"nodes": "target.csv", "edges": "edges.csv", "features": "features.json"}
    paths = {key: str(real_data / f"facebook/facebook_{name}") for key, name in files.items()}
    dataset = load("table", **paths, label_column="page_type")
    found = dataset.statistics()
    assert (found["nodes"], found["edges"], dataset.fit.width) == (22_470, 170_823, 4714 + 4096)
    assert dataset.class_names == ["company", "government", "politician", "tvshow"]
