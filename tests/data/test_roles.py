"""What the reader decides by itself: the roles of columns, the labels, the split and the layout."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch

import runner.data
from propagation.errors import InputError
from propagation.graph import dense
from runner.data import Fit, summary

N = 240
RNG = np.random.default_rng(0)
Y = RNG.integers(3, size=N)
NAMES = np.array(["ash", "elm", "oak"])
NODES = pd.DataFrame({"id": range(N), "label": NAMES[Y], "x": (Y + RNG.normal(size=N)).round(2)})
BARE = NODES[["id", "label"]]
PAIRS = RNG.integers(N, size=(6 * N, 2))
EDGES = pd.DataFrame([*PAIRS[:N], (0, N - 1)], columns=["source", "target"])
ALIKE = pd.DataFrame(
    [(node, RNG.choice(np.flatnonzero(Y[node] == Y))) for node in [*range(N)] * 3],
    columns=EDGES.columns,
)
PART = np.array([0, 0, 1, 2])[np.arange(N) % 4]
WORDS = np.array(["train", "valid", "test"])[PART]
DAYS = pd.Series(pd.date_range("2021-01-20", periods=N, freq="3D")[RNG.permutation(N)])


def roles(dataset):
    return {entry["name"]: entry["role"] for entry in dataset.fit.reader["roles"]}


def parts(dataset):
    return [
        part.tolist() for part in (dataset.graph.train, dataset.graph.valid, dataset.graph.test)
    ]


def features(dataset):
    return dense(dataset.graph.features).numpy()


def pairs(dataset):
    ids = dataset.ids()[0]
    return {(ids[a], ids[b]) for a, b in dataset.graph.adjacency.to_dense().nonzero().tolist()}


def stored(dataset):
    return Fit(**json.loads(dataset.fit.to_json()))


def some(*values):
    return RNG.choice(values, N)


def with_gaps(values, gap=""):
    return np.where(np.arange(N) % 5 == 1, gap, np.asarray(values).astype(str))


COLUMNS = {
    "unused": {
        "label_id": Y,
        "tree": np.char.upper(NAMES[Y]),
        "encoded": with_gaps(Y * 0.5),
        "is_oak": Y == 2,
        "one_hot": [str(row) for row in np.eye(3, dtype=int)[Y].tolist()],
        "old_label": NAMES[np.where(np.arange(N) % 30, Y, 0)],
        "checked": np.where(np.arange(N) % 120, Y, (Y + 1) % 3),
        "guess": NAMES[np.where(np.arange(N) % 12, Y, (Y + 1) % 3)],
        "jittered": Y + np.random.default_rng(1).normal(size=N) / 1000,
        "acorns": np.where(Y == 2, RNG.normal(size=N), np.nan),
        "caption": [f"{name} number {i}" for i, name in enumerate(NAMES[Y])],
        "ticket": np.cumsum(RNG.integers(1, 500, N)),
        "serial": np.arange(N) + 5000,
        "n": RNG.permutation(N),
        "accountId": RNG.integers(10**12, size=N),
        "phone": RNG.integers(10**9, 9 * 10**9, size=N),
        "email": [f"u{i}@example.org" for i in range(N)],
        "blank": "",
    },
    "number": {
        "income": RNG.choice(10**6, N, replace=False),
        "rank": RNG.permutation(N),
        "paid": RNG.normal(size=N),
        "price_index": RNG.normal(size=N),
        "strong": np.where(np.arange(N) % 15, Y, (Y + 1) % 3),
        "apart": Y * 9 + RNG.normal(size=N),
        "test_score": some(0, 1, 2, 3),
        "is_valid": some(0, 1),
        "fold_change": RNG.normal(size=N),
        "store_id": some(3, 17, 40),
        "rare": np.arange(N) == 4,
        "gappy": with_gaps(RNG.normal(size=N), "N/A"),
        "share": [f"{value}%" for value in RNG.integers(100, size=N)],
        "cost": [f"${value:,.2f}" for value in RNG.integers(10**5, size=N)],
    },
    "categorical": {
        "country": some("DE", "FR", "NA"),
        "city": some("New York", "San Jose", "Rome"),
        "vehicle": some("train", "bus", "car"),
        "server": some("dev", "test", "prod"),
        "zip": some("01234", "90210"),
        "children": some("0", "1", "2", "3+"),
        "version": some("1.2.3", "1.10.0"),
        "size": some("10-20", "20-30", "100-200"),
        "fold": np.resize([*"CEH"], N),
        "grade": np.resize([*"ABCDE"], N),
    },
    "text": {
        "bio": [" ".join(RNG.choice([*"abcdefghijk"], 5)) for _ in range(N)],
        "title": ["".join(RNG.choice([*"图神经网络学习"], 6)) for _ in range(N)],
    },
    "date": {
        "a": DAYS,
        "b": DAYS.dt.strftime("%d.%m.%Y"),
        "c": DAYS.dt.strftime("%m.%Y"),
        "d": DAYS.dt.strftime("%b %d, %Y"),
        "signup_date": (DAYS - pd.Timestamp("1899-12-30")).dt.days,
        "created_at": (DAYS - pd.Timestamp(0)).dt.days * 86_400,
    },
    "vector": {
        "v": with_gaps([str(row) for row in RNG.normal(size=(N, 3)).round(2).tolist()]),
        "t": [f"tensor([{i % 5}.5, 1.])" for i in range(N)],
        "w": [str(row) for row in RNG.normal(size=(N, 3)).round(2)],
    },
}


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_each_column_gets_its_role(suffix, read):
    expected = {name: role for role, columns in COLUMNS.items() for name in columns}
    cells = {name: column for columns in COLUMNS.values() for name, column in columns.items()}
    dataset = read(NODES.assign(**cells), EDGES, suffix)
    assert roles(dataset) == {"id": "id", "label": "label", "x": "number"} | expected
    assert np.abs(features(dataset)).max() < 6
    shown = "\n".join(summary.summary(dataset))
    assert re.search(r"label_id, tree.* unused +gives the label away", shown)


def test_keys_overrule_the_roles(read):
    nodes = NODES.assign(a=some("p", "q"), b=some("p", "q"), copy=Y)
    assert [roles(read(nodes, categorical_columns=c))["b"] for c in ([], "a", "b")] == [
        *("unused", "unused", "categorical")
    ]
    assert roles(read(nodes, number_columns=["x", "copy"]))["copy"] == "number"


@pytest.mark.parametrize("several", [False, True])
def test_a_copy_of_a_rare_label_is_found_in_a_large_table(several, read, tmp_path):
    rows, rng = np.arange(20_000), np.random.default_rng(0)
    rare = rows % 1000 == 7
    label = np.where(rare, "fraud", "fine")
    if several:
        label = [
            f"{name}|t{a}|u{b}" for name, a, b in zip(label, rows % 13, rows % 17, strict=True)
        ]
    nodes = pd.DataFrame({"id": rows, "label": label, "flag": rare * 1, "x": rng.random(len(rows))})
    nodes["alarm"] = (rare | (rows % 2500 == 3)) * 1
    np.save(tmp_path / "x.npy", nodes[["x", "flag"]].to_numpy())
    dataset = read(nodes, features=str(tmp_path / "x.npy"), structure=False)
    assert (roles(dataset)["flag"], roles(dataset)["alarm"]) == ("unused", "number")
    assert several or dataset.fit.reader["file"]["copies"] == [1]


def test_what_fixes_the_label_is_left_out_if_it_is_empty_where_the_label_is(read):
    rng, known = np.random.default_rng(1), np.arange(N) % 6 > 0
    finer = pd.Series(3 * Y + rng.integers(3, size=N))
    columns = {
        "variety": finer.map("v{}".format),
        "code": finer * 7 % 9,
        "girth": Y + rng.random(N),
    }
    columns["strong"] = columns["variety"].mask(np.arange(N) % 7 == 0, "v0")
    nodes = NODES.assign(**columns)
    nodes.loc[~known, "label"] = None
    assert "unused" not in roles(read(nodes)).values()
    nodes.loc[~known, [*columns]] = None
    unused = [name for name, role in roles(read(nodes)).items() if role == "unused"]
    assert unused == ["variety", "code", "girth"]


def test_words_of_any_script_stay_whole(read):
    words = ["दिल", "दाल", "தமிழ்", "كَتَبَ", "ข้าว", "straße"]
    [_, fit] = read(NODES.assign(bio=some(*words)), text_columns="bio").fit.reader["columns"]
    assert set(fit["words"]) == {word.casefold() for word in words}


@pytest.mark.parametrize(
    "columns",
    [
        {"split": WORDS},
        {"usage": np.array(["Training", "dev", "Hold-out"])[PART]},
        {"split": PART},
        {"split": np.array(["tr", "va", "te"])[PART]},
        {"isTrain": PART == 0, "isVal": PART == 1, "isTest": PART == 2},
        {f"{w} flag": np.where(w == WORDS, "yes", "no") for w in ("train", "valid", "test")},
        {"in_train": np.where(PART == 0, "x", ""), "test_idx": PART == 2, "dev_set": PART == 1},
        {"split_0": WORDS, "split_1": WORDS[::-1]},
        {"set": WORDS, "train_mask": PART == 0, "test_mask": PART == 2},
    ],
)
def test_a_split_in_the_table_is_used(columns, read):
    dataset = read(NODES.assign(**columns))
    assert parts(dataset) == [np.flatnonzero(part == PART).tolist() for part in range(3)]
    assert dataset.fit.width == 1


@pytest.mark.parametrize(
    "columns",
    [{"is_test": PART == 2}, {"test": (PART == 2) * 1}, {"split": np.where(PART == 2, "test", "")}],
)
def test_a_lone_test_flag_is_the_test(columns, read):
    train, valid, test = parts(read(NODES.assign(**columns)))
    assert (len(train), len(valid), test) == (144, 36, [*range(3, N, 4)])


@pytest.mark.parametrize(
    "columns",
    [
        {"fold": np.arange(N) % 5 + 1},
        {"fold": np.resize([*"ABCDE"], N)},
        {"CV fold": np.resize([f"Fold {letter}" for letter in "abcde"], N)},
        {"kfold": np.resize(["I", "II", "III", "IV", "V"], N)},
        {"cv": np.resize([f"cv-{number}" for number in range(8, 13)], N)},
        {f"fold_{i}": np.arange(N) % 5 == i for i in range(5)},
        {f"fold_{letter}": np.arange(N) % 5 == i for i, letter in enumerate("ABCDE")},
    ],
)
def test_each_fold_is_the_test_of_one_split(columns, read):
    train, valid, test = parts(read(NODES.assign(**columns), split_seed=4))
    assert (len(train), valid, test) == (144, [*range(0, N, 5)], [*range(4, N, 5)])


@pytest.mark.parametrize(
    "columns",
    [{"split": PART % 2}, {"split": WORDS, "other": WORDS[::-1]}, {"train": PART == 0}],
)
def test_an_unclear_split_is_refused(columns, read):
    with pytest.raises(InputError, match=r"dataset\.split_column"):
        read(NODES.assign(**columns))
    assert len(read(NODES.assign(**columns), split_column=[]).graph.train) == 144


@pytest.mark.parametrize(
    "form", ["%m.%Y", "%m/%Y", "%b %Y", "%d.%m.%y", "%d%m%Y", "float", "serial"]
)
def test_times_are_ordered_as_dates(form, read):
    serial = (DAYS - pd.Timestamp("1899-12-30")).dt.days.astype(str)
    if form == "serial":
        times = serial.mask(PART == 0, DAYS.dt.strftime("%F"))
    else:
        times = (
            DAYS.dt.strftime("%m.%Y").astype(float) if form == "float" else DAYS.dt.strftime(form)
        )
    dataset = read(NODES.assign(when=times), time_column="when")
    train, valid, test = (DAYS[part] for part in parts(dataset))
    assert train.max() < valid.min() <= valid.max() < test.min()
    assert dataset.by_time


@pytest.mark.parametrize("keys", [{"time_column": "when"}, {"split": "random"}])
def test_inductive_reading_learns_nothing_from_later_nodes(keys, files, tmp_path):
    def load(nodes, edges):
        settings = files(nodes, edges, normalize="standardize", **keys)
        settings |= {"bins": True, "directed": True, "profile": False}
        inductive = None if "time_column" in keys else True
        return runner.data.load(settings, tmp_path, tmp_path / "cache", inductive=inductive)

    cells = {"city": some("Rome", "Lima"), "bio": COLUMNS["text"]["bio"], "day": DAYS}
    nodes = NODES.assign(when=range(N), v=COLUMNS["vector"]["v"], **cells)
    before = load(nodes, ALIKE)
    train, valid, test = parts(before)
    nodes.loc[valid + test, ["x", "city", "bio", "v"]] = [np.nan, "Oslo", "new words", "[9, 9, 99]"]
    nodes.loc[test, "day"] = pd.Timestamp("2030-01-01 12:30")
    earlier = ALIKE[ALIKE.isin(train).all(axis=1)]
    after = load(nodes, pd.concat([earlier, *[EDGES[EDGES.source.isin(valid + test)]] * 2]))
    assert vars(after.fit) | {"content": None} == vars(before.fit) | {"content": None}
    assert np.array_equal(features(after)[train], features(before)[train])


def test_held_out_labels_decide_nothing(read):
    nodes = BARE.assign(copy=Y, noise=some(0, 1))
    before = read(nodes, ALIKE)
    _, valid, test = parts(before)
    nodes.loc[valid + test, "label"] = RNG.permutation(nodes.label[valid + test])
    after = read(nodes, ALIKE)
    assert after.fit.reader == before.fit.reader
    assert (roles(after)["copy"], after.structural) == ("unused", True)
    assert np.array_equal(features(after), features(before))


def test_features_that_only_the_neighbours_reveal_are_useful(read):
    value = RNG.normal(size=N)
    links = scipy.sparse.csr_array((np.ones(len(PAIRS)), tuple(PAIRS.T)), (N, N))
    nodes = BARE.assign(label=(links + links.T) @ value > 0, value=value)
    assert read(nodes, pd.DataFrame(PAIRS, columns=EDGES.columns)).fit.tied is None


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["a", "b", "Unknown", "N/A", "?", "NA", "None", "-1"], ["a", "b"]),
        (["0", "1", "2", "-1"], ["0", "1", "2"]),
        (["0.0", "1.0", "2.0", "-1.0"], ["0.0", "1.0", "2.0"]),
        (["-1", "1"], ["-1", "1"]),
        (["-2", "-1", "0", "1"], ["-2", "-1", "0", "1"]),
        (["+", "-"], ["+", "-"]),
        (["1", "1,000", "10"], ["1", "10", "1,000"]),
        (["(0, 5]", "[0, 0]", "(5, 9]"], ["(0, 5]", "(5, 9]", "[0, 0]"]),
        (["Rap/Hip Hop", "Rap", "Paris, Texas"], ["Paris, Texas", "Rap", "Rap/Hip Hop"]),
        (["['a']", "['b']"], ["a", "b"]),
        (["[1, 0]", "[0, 1]"], ["0", "1"]),
        ([str(code) for code in range(100, 400, 10)], [str(code) for code in range(100, 400, 10)]),
    ],
)
def test_one_label_a_node(cells, classes, read):
    dataset = read(NODES.assign(label=np.resize(cells, N)))
    assert (dataset.class_names, dataset.multi_label) == (classes, False)


@pytest.mark.parametrize(
    ("cells", "key"),
    [
        ([-1, 0, 1], "unlabelled"),
        (["EU", "NA", "AS"], "unlabelled"),
        (["none", "mild", "severe"], "unlabelled"),
        (["a", "b", "a;b"], "label_separator"),
        (["a, c", "b, c", "a, b"], "label_separator"),
        (np.round(RNG.normal(size=40), 2), "many_classes"),
        (np.arange(18, 60), "many_classes"),
        (RNG.geometric(0.05, N), "many_classes"),
        ([f"name{i}" for i in range(N)], "many_classes"),
    ],
)
def test_unclear_labels_are_refused_until_a_key_decides(cells, key, read):
    nodes = NODES.assign(label=np.resize(cells, N))
    with pytest.raises(InputError, match=f"dataset.{key}"):
        read(nodes)
    assert len(read(nodes, **{key: key == "many_classes" or []}).class_names) == len(set(cells))


LISTS = [["a b", "c,d"], ["é"], ["é", "a b"], ["c,d"]] * (N // 4)


@pytest.mark.parametrize("spell", [str, json.dumps, "|".join, lambda x: str(np.array(x)), list])
def test_lists_are_several_labels(spell, read):
    suffix = ".parquet" if spell is list else ".csv"
    dataset = read(NODES.assign(label=[*map(spell, LISTS)]), EDGES, suffix)
    assert dataset.class_names == ["a b", "c,d", "é"]
    assert dataset.labels[:2].tolist() == [[True, True, False], [False, False, True]]


def test_a_copy_of_many_labels_is_no_feature(read):
    lists = [[f"t{i}" for i in np.flatnonzero(row)] for row in RNG.random((N, 30)) < 0.3]
    nodes = NODES.assign(label=[*map("|".join, lists)], tags=[*map(" ".join, lists)])
    assert roles(read(nodes))["tags"] == "unused"


def test_a_count_with_few_values_is_known_by_its_name(read):
    with pytest.raises(InputError, match="look like measurements"):
        read(NODES.assign(num_visits=np.arange(N) % 12), label_column="num_visits")


def test_a_row_for_each_label(read):
    rows = NODES.assign(label=LISTS).explode("label").sort_values("label", kind="stable")
    dataset = read(rows, label_separator="|")
    assert dataset.labels[dataset.ids()[0].tolist().index("2")].tolist() == [True, False, True]
    with pytest.raises(InputError, match=r"already in row.*label_separator"):
        read(rows)
    with pytest.raises(InputError, match="unlike in the node's first row"):
        read(rows.assign(x=range(len(rows))), label_separator="|")


def test_rows_without_a_class_are_negatives(read):
    from torch_geometric.data import Data

    nodes = NODES.assign(label=np.resize(["a|b", "", "b", "", "unknown"], N), split=WORDS)
    for dataset in (read(nodes), read(nodes.assign(split=np.where(PART == 2, "test", "")))):
        assert (sum(map(len, parts(dataset))), dataset.statistics()["unlabelled"]) == (192, 48)
        assert "96 nodes of the split have no class" in summary.summary(dataset)[2]
    hidden = read(nodes.assign(label=nodes.label.mask(PART == 2, "")))
    assert all(node % 4 != 3 for part in parts(hidden) for node in part)

    masks = {f"{w}_mask": torch.tensor(i == PART) for i, w in enumerate(("train", "val", "test"))}
    data = Data(torch.eye(N), torch.tensor(PAIRS).T, y=dataset.labels.long(), **masks)
    assert [*map(len, parts(runner.data.from_pyg(data)))] == [120, 60, 60]


def csv(frame, names, **options):
    return frame.set_axis(names, axis=1).to_csv(index=False, **options)


WEIGHTED = pd.concat([EDGES.assign(weight=0.5), ALIKE.assign(weight=0)])
TYPED_EDGES = EDGES.assign(kind="KNOWS")
LAYOUTS = {
    "neo4j": (
        csv(NODES, ["treeId:ID(Tree)", ":LABEL", "x:float"]),
        csv(TYPED_EDGES, [":START_ID(Tree)", ":END_ID(Tree)", ":TYPE"]),
    ),
    "neptune": (
        csv(NODES.assign(kind="tree"), ["~id", "class:String", "x:Double", "~label"]),
        csv(TYPED_EDGES.reset_index(), ["~id", "~from", "~to", "~label"]),
    ),
    "second id": (NODES.rename(columns={"id": "new_id"}).assign(id=np.arange(N) + 10**6), EDGES),
    "other names": ("Trees, as counted\n\n" + csv(NODES, ["tree", "Target", "x"], sep=";"), EDGES),
    "gephi": (csv(NODES.assign(name=NODES.id), ["Id", "class", "x", "Label"]), EDGES),
    "units": (NODES, WEIGHTED.to_csv(index=False).replace("\n", "\n,,kg\n", 1)),
    "float ids": (NODES, EDGES.astype(float)),
    "float nodes": (NODES.astype({"id": float}), EDGES.to_csv(index=False, header=False)),
    "ids last": (NODES[["label", "x"]].assign(member=NODES.id + 7), EDGES + 7),
    "rows from 0": (NODES.drop(columns="id"), EDGES),
    "aligned": (NODES.to_string(index=False), EDGES.to_string(index=False)),
    "zero weights": (NODES, WEIGHTED),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_read_like_the_clean_files(layout, read):
    clean, dataset = read(NODES, EDGES), read(*LAYOUTS[layout])
    assert torch.equal(dataset.labels, clean.labels)
    assert torch.equal(dataset.graph.adjacency.indices, clean.graph.adjacency.indices)
    assert np.array_equal(features(dataset)[:, 0], features(clean)[:, 0])


def test_row_numbers_as_ids(read):
    nodes = NODES.drop(columns="id")
    assert ("1", str(N)) in pairs(read(nodes, EDGES + 1))
    with pytest.raises(InputError, match="from 0 or from 1"):
        read(nodes, EDGES.clip(1))


@pytest.mark.parametrize("name", [str, lambda node: "".join(chr(97 + int(d)) for d in str(node))])
def test_lists_without_a_header_and_with_only_the_labelled_nodes(name, read):
    nodes, edges = BARE.assign(id=BARE.id.map(name)), ALIKE.map(name)
    listed = nodes[~nodes.id.isin(edges.iloc[0])][::2]
    options = {"index": False, "header": False, "sep": " "}
    dataset = read(listed.to_csv(**options), edges.to_csv(**options))
    assert dataset.statistics()["unlabelled"] == N - len(listed)
    assert pairs(dataset) == pairs(read(nodes, edges))


def test_unlisted_nodes_are_refused_if_they_lack_features_or_seem_misspelt(read):
    slips = [(BARE, ALIKE.to_csv(index=False) + f"{cell},1\n") for cell in ("007", "NA", "#REF!")]
    for nodes, edges in ((NODES[::2], ALIKE), *slips):
        with pytest.raises(InputError, match="is not in the table of nodes"):
            read(nodes, edges)


def test_a_folder_of_parquet_parts(read, load, tmp_path):
    NODES.assign(split=WORDS).to_parquet(tmp_path / "parts", partition_cols=["split"], index=False)
    (tmp_path / "parts" / "_SUCCESS").touch()
    clean = read(NODES, EDGES)
    dataset = load("table", nodes=str(tmp_path / "parts"), edges=str(tmp_path / "edges.csv"))
    assert (pairs(dataset), [*map(len, parts(dataset))]) == (pairs(clean), [120, 60, 60])


def test_files_of_features_add_to_the_columns(read, tmp_path):
    z = RNG.normal(size=N)
    np.save(tmp_path / "z.npy", z[:, None] + 5000)
    BARE.assign(z=z)[::-1].to_csv(tmp_path / "z.csv", index=False)
    clean = features(read(NODES.assign(z=z)))
    assert np.array_equal(features(read(NODES, features=str(tmp_path / "z.csv"))), clean)
    matrix = features(read(NODES, features=str(tmp_path / "z.npy")))
    np.testing.assert_allclose(matrix[:, ::-1], clean, atol=1e-3)
    assert len(read(BARE[:100], EDGES, features=str(tmp_path / "z.csv")).rows) == N
    with pytest.raises(InputError, match="node '240' has no row in"):
        read(NODES.assign(id=NODES.id + 1), "1,2\n", features=str(tmp_path / "z.csv"))


@pytest.mark.parametrize("suffix", [".npy", ".npz"])
def test_a_matrix_loses_its_copies_of_the_label_and_needs_the_same_order(suffix, read, tmp_path):
    path = tmp_path / f"x{suffix}"
    matrix = np.eye(4)[PART]
    with_copies = np.column_stack([Y + 1, matrix, np.eye(3)[Y]])
    if suffix == ".npy":
        np.save(path, with_copies)
    else:
        scipy.sparse.save_npz(path, scipy.sparse.csr_array(with_copies))
    fit = stored(read(BARE, features=str(path)))
    assert np.array_equal(features(read(BARE[["id"]], EDGES, features=str(path), fit=fit)), matrix)
    with pytest.raises(InputError, match="another order"):
        read(BARE[::-1], features=str(path), fit=fit)


def test_a_sparse_column_of_large_numbers_is_scaled(read, tmp_path):
    path, matrix = tmp_path / "x.npz", np.eye(4)[PART] * [1, 7, 1, 5000]
    scipy.sparse.save_npz(path, scipy.sparse.coo_array(matrix))
    trained = read(BARE, features=str(path))
    np.testing.assert_allclose(features(trained), matrix / [1, 1, 1, 5000], rtol=1e-6)
    again = read(BARE, EDGES, features=str(path), fit=stored(trained))
    assert np.array_equal(features(again), features(trained))


@pytest.mark.parametrize(
    "change", [{"country": "Germany"}, {"bio": "unheard words"}, {"x": ""}, {"x": NODES.x + 100}]
)
def test_a_column_unlike_that_of_training_is_refused(change, read):
    nodes = NODES.assign(country=some("DE", "FR"), bio=COLUMNS["text"]["bio"])
    with pytest.raises(InputError, match=f"cannot use the column '{next(iter(change))}'"):
        read(nodes.assign(**change), fit=stored(read(nodes)))


def test_rows_keep_their_signs(read):
    nodes = NODES.assign(z=-NODES.x - 0.125)
    values = nodes[["x", "z"]].to_numpy()
    expected = values / np.abs(values).sum(1, keepdims=True)
    np.testing.assert_allclose(features(read(nodes, normalize="rows")), expected, atol=1e-6)


def test_pyg_with_adj_t_and_weights():
    from torch_geometric.data import Data

    edges, weights = torch.tensor([[0, 2], [1, 3]]), torch.tensor([1.0, 0])
    matrix = torch.sparse_coo_tensor(edges, weights, (N, N), check_invariants=True)
    for given in ({"adj_t": matrix}, {"edge_index": edges, "edge_weight": weights}):
        data = Data(torch.eye(N), y=torch.tensor(Y), **given)
        assert pairs(runner.data.from_pyg(data)) == {(0, 1), (1, 0)}
