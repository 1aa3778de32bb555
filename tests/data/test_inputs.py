"""What a table's edges add, the comparison that chooses among inputs, and the leaks it avoids."""

import json

import numpy as np
import pandas as pd
import pytest
import torch

import runner.data
from propagation.errors import InputError
from runner.data import Fit, regression
from tests.support.graphs import close, dense

N = 240
RNG = np.random.default_rng(0)
Y = RNG.integers(3, size=N)
NAMES = np.array(["ash", "elm", "oak"])
BARE = pd.DataFrame({"id": range(N), "label": NAMES[Y]})
NOISE = BARE.assign(x=RNG.normal(size=N).round(3))


def edges_of(sources, targets, **columns):
    edges = pd.DataFrame({"source": sources, "target": targets, **columns})
    return edges[edges.source != edges.target].drop_duplicates(["source", "target"])


def of_class(classes):
    return np.array([RNG.choice(np.flatnonzero(c == Y)) for c in classes])


RANDOM = edges_of(*RNG.integers(N, size=(2, 5 * N)))
ALIKE = edges_of(RANDOM.source, of_class(Y[RANDOM.source]))
# Ash only sends, oak only receives, and elm does both.
FLOW = edges_of(of_class(RNG.choice([0, 0, 1], 1200)), of_class(RNG.choice([2, 2, 1], 1200)))


def chosen(dataset):
    return set(dataset.fit.inputs["chosen"])


def stored(dataset):
    return Fit(**json.loads(dataset.fit.to_json()))


def matrix_of(edges, values=1.0):
    matrix = np.zeros((N, N))
    np.add.at(matrix, (edges.source, edges.target), values)
    return torch.from_numpy(matrix).float()


def standardised(column):
    column = np.asarray(column, float)
    return torch.from_numpy(np.nan_to_num((column - np.nanmean(column)) / np.nanstd(column)))


CODE = RNG.permutation(12)[4 * Y + RNG.integers(4, size=N)]
CASES = {
    "nothing": (BARE.assign(x=Y % 2 + RNG.normal(size=N)), RANDOM, {"columns"}),
    "direction": (NOISE, FLOW, {"columns", "directed", "profile"}),
    "codes": (NOISE.assign(job=CODE), RANDOM, {"columns", "codes:job"}),
    "tails": (BARE.assign(x=np.exp(9 * Y + 3 * NOISE.x) / 1e6), RANDOM, {"columns", "bins"}),
    "communities": (BARE, ALIKE, {"structure"}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_comparison_takes_what_helps_and_no_more(case, read):
    nodes, edges, expected = CASES[case]
    assert chosen(read(nodes, edges)) == expected


def test_names_do_not_keep_the_embedding_out_and_good_columns_do(read):
    names = [" ".join(RNG.choice([f"n{i}" for i in range(90)], 2)) for _ in range(N)]
    assert "structure" in chosen(read(BARE.assign(name=names), ALIKE))
    assert read(BARE.assign(x=Y + RNG.normal(size=N) / 2), ALIKE).fit.tied is None


def test_columns_of_the_edges_are_tried(read):
    hours = RANDOM.assign(hour=(6 * Y[RANDOM.source] + 9 * RNG.random(len(RANDOM))).round(1))
    assert "means:hour" in chosen(read(NOISE, hours))
    ties = RANDOM.assign(tie=(RANDOM.source + RANDOM.target) % 2)
    nodes = BARE.assign(label=BARE.id % 2, x=BARE.id % 2 + NOISE.x)
    assert "kinds:tie" in chosen(read(nodes, ties, structure=False))


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"directed": False, "profile": False, "structure": False}, {"columns"}),
        ({"columns": False, "structure": False, "bins": True}, {"directed", "profile"}),
        (
            {"structure": True, "bins": True, "profile": True},
            {"columns", "bins", "structure", "directed", "profile"},
        ),
    ],
)
def test_keys_overrule_the_comparison(keys, expected, read):
    dataset = read(NOISE, FLOW, **keys)
    assert chosen(dataset) == expected
    assert any(note.startswith("Inputs: ") for note in dataset.notes)


def test_relations_and_the_profile_equal_their_dense_forms(read):
    edges = pd.concat([RANDOM, RANDOM[::3]])
    edges = edges.assign(tie=RNG.choice([*"ab"], len(edges)), hour=RNG.random(len(edges)))
    edges["weight"] = RNG.lognormal(size=len(edges))
    keys = {"directed": True, "profile": True, "kind_column": "tie", "edge_columns": "hour"}
    dataset = read(NOISE, edges, columns=False, structure=False, reorder=True, **keys)
    rows, graph = dataset.rows, dataset.graph
    kinds = [edges[edges.tie == tie] for tie in "ab"]
    kinds = [matrix_of(kind, kind.weight) / dataset.fit.weight_unit for kind in kinds]
    expected = [kinds[0].T, kinds[0], kinds[1].T, kinds[1]]
    close([dense(matrix)[rows][:, rows] for matrix in graph.by_relation()], expected)

    features = graph.features[rows]
    for place, end in enumerate(("source", "target")):
        means = np.arcsinh(edges.hour).groupby(edges[end]).mean().reindex(range(N))
        close(features[:, place], standardised(means), 1e-4)
    for place, matrix in enumerate(expected):
        close(features[:, 3 + place], standardised((matrix > 0).sum(1).log1p()), 1e-4)
        close(features[:, 8 + place], standardised(matrix.sum(1).log1p()), 1e-4)


def test_repeats_are_weights_and_both_ways_are_not(read):
    pairs = RANDOM[RANDOM.source < RANDOM.target]
    counts = RNG.integers(1, 5, len(pairs))
    log = pairs.loc[pairs.index.repeat(counts)]
    both = pd.concat([log, log.rename(columns={"source": "target", "target": "source"})])
    expected = dense(read(NOISE, pairs.assign(weight=counts)).graph.adjacency)
    for edges in (log, both):
        close(dense(read(NOISE, edges).graph.adjacency), expected)
    assert not read(NOISE, both.drop_duplicates()).graph.weighted
    assert not read(NOISE, log, edge_weights=False).graph.weighted
    once = read(NOISE, pairs, fit=stored(read(NOISE, log, structure=False)))
    close(once.graph.adjacency.values.unique(), torch.tensor([1 / counts.mean()]))


SORTED = np.sort(Y)
LOW, HIGH = np.sort(RANDOM.to_numpy(), 1).T
ORDERS = {
    "number": np.arange(N) * 7 - 90,
    "number in a name": np.array([f"n{i}" for i in range(N)]),
    "text": np.array(sorted(str(i) for i in range(N))),
    "text in any case": np.array([f"{'aB'[i // 120]}{chr(0x4E00 + i)}" for i in range(N)]),
    "rows": RNG.permutation(N),
}


@pytest.mark.parametrize("falling", [False, True])
@pytest.mark.parametrize("order", ORDERS)
def test_a_list_in_the_order_of_its_ends_has_no_direction(order, falling, read):
    ids = ORDERS[order]
    nodes = NOISE.assign(id=ids, label=NAMES[SORTED])
    nodes = nodes if order == "rows" else nodes.sample(frac=1, random_state=0)
    edges = edges_of(*[ids[LOW], ids[HIGH]][:: -1 if falling else 1])
    dataset = read(nodes, edges)
    assert "directed" not in chosen(dataset)
    assert any("have no direction" in note for note in dataset.notes)
    assert read(nodes, edges, directed=True).graph.relations.num_cols == 2


def test_a_column_with_the_class_of_an_end_is_left_out(read):
    own, other = Y[RANDOM.source], Y[RANDOM.target]
    columns = {
        "ci": NAMES[own],
        "cj": other * 10,
        "either": NAMES[np.where(RNG.random(len(own)) < 0.5, own, other)],
        "pair": np.minimum(own, other) * 3 + np.maximum(own, other) + 0.5,
        "hour": RNG.random(len(own)) + own,
    }
    dataset = read(NOISE, RANDOM.assign(**columns))
    assert any("ci, cj, either, pair  unused" in note for note in dataset.notes)
    assert [fit["name"] for fit in dataset.fit.reader["edge_columns"]] == ["hour"]


def test_a_faulty_column_of_the_edges_stops_only_a_run_that_asks_for_it(read):
    edges = RANDOM.assign(cost=RNG.random(len(RANDOM)).astype(str).astype(object))
    edges.iloc[3, 2] = "free"
    assert "'free' in 'cost'" in read(NOISE, edges).warnings[0]
    for key, name, problem in (("edge_columns", "cost", "row 5"), ("kind_column", 1, "an end")):
        with pytest.raises(InputError, match=problem):
            read(NOISE, edges, **{key: name})


@pytest.mark.parametrize("case", CASES)
def test_test_labels_decide_nothing(case, read, monkeypatch):
    """A clear choice can survive a leak, so the losses behind it must be equal too."""
    losses, ridge = [], regression._ridge_losses

    def recorded(*arguments):
        losses.append(ridge(*arguments))
        return losses[-1]

    monkeypatch.setattr(regression, "_ridge_losses", recorded)
    nodes, edges, _ = CASES[case]
    before, nodes = read(nodes, edges), nodes.copy()
    first = torch.cat(losses)
    losses.clear()
    test = before.graph.test.tolist()
    nodes.loc[test, "label"] = RNG.permutation(nodes.label[test])
    after = read(nodes, edges)
    assert torch.equal(torch.cat(losses), first)
    assert after.fit.inputs == before.fit.inputs
    assert torch.equal(dense(after.graph.features), dense(before.graph.features))


def test_a_stored_choice_is_repeated_on_another_graph(read):
    nodes = NOISE.assign(job=CODE)
    edges = FLOW.assign(tie=RNG.choice([*"ab"], len(FLOW)), spare=RNG.random(len(FLOW)))
    edges = edges.rename(columns={"source": "payer", "target": "payee"})
    keys = {"bins": True, "structure": False, "directed": True, "kind_column": "tie"}
    trained = read(nodes, edges, edge_columns="tie", **keys)
    again = read(nodes.drop(columns="label"), edges[["payee", "payer", "tie"]], fit=stored(trained))
    assert torch.equal(dense(again.graph.features), dense(trained.graph.features))
    assert torch.equal(dense(again.graph.relations), dense(trained.graph.relations))
    with pytest.raises(InputError, match="has no column 'tie'"):
        read(nodes, edges[["payer", "payee"]], fit=stored(trained))


def test_a_model_of_the_profile_alone_serves_new_nodes(read):
    fit = stored(read(BARE, FLOW))
    assert fit.tied is None
    grown = pd.concat([FLOW, edges_of([N], [0])])
    assert read(BARE, grown, fit=fit).graph.features.shape[0] == N + 1
    assert "seem to have none" in read(BARE, edges_of(LOW, HIGH), fit=fit).warnings[0]


def test_other_data_has_a_direction_only_if_asked(load):
    from torch_geometric.data import Data

    ends, x = torch.tensor(FLOW.to_numpy()).T, torch.ones(N, 2)
    plain = runner.data.from_pyg(Data(x, ends, y=torch.tensor(Y)))
    assert (plain.graph.relations, plain.graph.num_features) == (None, 2)
    assert "dataset.directed=true" in plain.notes[0]
    directed = runner.data.from_pyg(Data(x, ends, y=torch.tensor(Y)), directed=True)
    close(dense(directed.graph.by_relation()[1]), matrix_of(FLOW))
    assert directed.graph.num_features > 2 and directed.content != plain.content
    transposed = Data(x, adj_t=matrix_of(FLOW).T.to_sparse())
    again = runner.data.from_pyg(transposed, fit=stored(directed))
    close(again.graph.features, directed.graph.features)
    assert load("demo").fit.inputs is None


def test_a_profile_leaves_a_published_graph_what_it_is(load, real_data):
    dataset = load("actor", real_data, directed=True)
    assert (dataset.graph.num_features > 932, dataset.differences) == (True, [])


@pytest.mark.parametrize("width", [3, 40])
def test_the_regressions_errors_are_those_of_fits_without_the_node(width, monkeypatch):
    from sklearn.linear_model import Ridge

    monkeypatch.setattr(regression, "PENALTIES", torch.tensor([2.0]))
    monkeypatch.setattr(regression, "SHARPNESS", torch.tensor([1.0]))
    x, y = RNG.normal(size=(30, width)), np.eye(3)[Y[:30]]
    x -= x[:20].mean(0)
    expected = []
    for node in range(30):
        fitted = np.setdiff1d(range(20), node)
        predicted = Ridge(2).fit(x[fitted], y[fitted]).predict(x[[node]]).clip(0, 1)
        expected.append(((predicted - y[node]) ** 2).sum())
    found = regression._ridge_losses(torch.tensor(x).float(), torch.tensor(y).float(), 20)
    close(found, torch.tensor(expected), 1e-3)
