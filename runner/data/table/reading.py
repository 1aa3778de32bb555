"""From the keys of `dataset=table` to a `RawGraph`, in two stages.

`read` finds the ids, the labels, the split and the edges. Once the training nodes are known,
`_learned` gives every other column its role, and encodes it.

The decisions form `RawGraph.fit`, a JSON object. Stored ones are applied instead of made anew:

    id, label  the names of these columns, and `graph` that of the one that the ids count within
    bare_list  set if the table is one column of labels without a header
    other_nodes  the end of the edges that names another kind of node, in a list
    labels     how the label cells are read
    columns    each feature column's fit; see `encoders`
    file       the fit of a matrix of features
    ends       the names of the edges' two ends
    counted    set if, without weights, an edge weighs as much as it is listed
    edge_columns  the fits of the edges' other columns
    structure  in runs from before `Fit.inputs`: whether a spectral embedding joins the features
    roles      each column's name, role and reason
    own        not stored: says that these are the training files, whose columns `roles` lists
"""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse

from runner.data.raw import (
    BINS,
    CODES,
    COLUMNS,
    MOST_TRIED,
    STRUCTURE,
    RawGraph,
    Training,
    has_label,
)
from runner.data.table import (
    edge_columns,
    edges,
    encoders,
    feature_files,
    id_spaces,
    parts,
    probes,
    roles,
)
from runner.data.table.assembly import NodeTable
from runner.data.table.column import shortened
from runner.data.table.labels import Labels, classes_in
from runner.data.table.roles import KINDS, UNUSED, Role

# More columns of numbers than this are an embedding or counts of words, and stay as they are.
MOST_RECODED = 100


def read(keys: Any, stored: Mapping[str, Any] | None, scoring: bool) -> RawGraph:
    """A graph that is read for `scoring` needs neither labels nor a split."""
    fit: dict[str, Any] = deepcopy(dict(stored or {}))
    table = NodeTable(keys, fit, scoring)
    edge_file = edges.EdgeFile(keys)
    table.arrange(edge_file)
    label, rows = table.one("label"), len(table.columns[0])
    if label is None:
        labels = Labels(np.full(rows, -1), [], np.zeros(rows, bool), {})
    else:
        labels = classes_in(label, keys, fit.get("labels"))
    found, ends, layout = _edges(edge_file, table)
    ids, weights = table.ids.to_pylist(), found.weights

    def padded(values: np.ndarray, filler: Any) -> np.ndarray:
        """With a row of `filler` for each node that only the edges name."""
        widths = [(0, len(table.ids) - rows)] + [(0, 0)] * (values.ndim - 1)
        return np.pad(values, widths, constant_values=filler)

    raw = RawGraph(
        ends,
        padded(labels.values, -1 if labels.values.ndim == 1 else False),
        class_names=labels.names,
        splits=[
            [None if part is None else padded(part, False) for part in split]
            for split in _splits(table, labels)
        ],
        ids=[*map(id_spaces.graph_and_id, ids)] if table.one("graph") else ids,
        unknown=padded(labels.unknown, True),
        by_time=table.one("time") is not None and fit.get("inductive", True),
        other_splits=roles.OVERRULED in table.roles.values(),
        notes=found.notes,
        weights=None if weights is None else partial(edges.weights_in, weights, keys.decimal),
    )
    if not fit:
        return replace(raw, learn=partial(_learned, raw, table, labels, layout, found))
    table.roles |= dict.fromkeys(table.undecided, Role(UNUSED, "as in training"))
    if fit.get("own"):  # The checks for a column that is unlike training's do not apply.
        for column in (*fit["columns"], *fit.get("edge_columns", ())):
            column["known"] = 0
    raw = replace(
        raw, edge_columns=edge_columns.as_stored(found.others, fit.get("edge_columns", ()), keys)
    )
    done = _finished(raw, table, fit, _features(table, fit, np.arange(rows)))
    return replace(raw, learn=lambda _: done) if fit.get("own") else done


def _edges(
    file: edges.EdgeFile, table: NodeTable
) -> tuple[edges.Edges, list[np.ndarray], dict[str, Any]]:
    """The edges, their ends as node numbers, and what the fit keeps. It completes `table.ids`."""
    rows, ids, within = len(table.columns[0]), table.one("id"), table.of_kind("graph", "id")
    open_ended = ids is not None and table.has_no_features()  # An unlisted node then lacks nothing.
    written = pa.array(np.arange(rows + 1)).cast(pa.string()) if ids is None else table.ids
    if len(within) == 2:
        found = file.read(within[1].text.unique(), open_ended, within)
    else:
        found = file.read(written, open_ended)
    stated = table.keys.other_nodes_column
    if stated is None and table.fit:
        stated = table.fit.get("other_nodes", [])
    foreign = edges.foreign_end(found.ends, ids, stated)
    ends, notes = list(found.ends), found.notes

    own = [end for end in ends if end is not foreign]
    if ids is None:
        table.ids = edges.row_numbers(own, rows, table.path)
        notes.append(f"The nodes have no ids, so their rows count from {table.ids[0]}.")
    elif open_ended:
        table.add_ids(edges.unlisted(own, table.id_cells))
    if foreign is not None:
        ends[ends.index(foreign)] = renamed = id_spaces.as_other_kind(foreign)
        table.add_ids(renamed.text.unique())
        notes.append(f"{foreign.name} names another kind of node, such as {renamed.top(1)[0]!r}.")
    if len(table.ids) > rows:
        notes.append(f"{len(table.ids) - rows:,} nodes are in the edges only, without a label.")
    numbers = [edges.node_numbers(end, table.ids) for end in ends]
    end_names = [end.name for end in found.ends]
    if table.fit.get("ends") == end_names[::-1] != end_names:  # The columns have changed places.
        numbers.reverse()

    names = [column.name for column in table.columns]
    if len(names) == 1 and ids is None and not table.columns[0].further and not table.fit:
        edges.refuse_shifted(table.columns[0], numbers)
    if len(within) < 2 and not table.fit:
        id_spaces.refuse_ids_within(table.undecided, found.others, numbers)
    layout = {"other_nodes": foreign and [foreign.name], "bare_list": names == ["1"]}
    layout |= {"ends": end_names, "counted": found.weights is None}
    return found, numbers, {key: value for key, value in layout.items() if value}


def _splits(table: NodeTable, labels: Labels) -> list[parts.Parts]:
    """With several labels a node, a part keeps its empty rows, which may be negatives."""
    labelled, time = has_label(labels.values), table.one("time")
    if time is not None and not table.scoring:
        return [parts.by_time(time, labelled, table.keys, table.fit.get("time_is_number"))]
    if not table.of_kind("split"):
        return []
    usable = labelled if labels.values.ndim == 1 else ~labels.unknown
    splits = parts.splits_in(table.of_kind("split"), named=bool(table.keys.split_column))
    # A part without any label is as good as absent, and is drawn.
    return [
        [part & usable if part is not None and (part & labelled).any() else None for part in split]
        for split in splits
    ]


def _learned(
    raw: RawGraph,
    table: NodeTable,
    labels: Labels,
    layout: dict[str, Any],
    found: edges.Edges,
    training: Training,
) -> RawGraph:
    keys, train = table.keys, np.sort(training.nodes)
    seen = train if training.inductive else np.arange(len(table.columns[0]))
    unlabelled = np.flatnonzero(~has_label(labels.values))
    probe = probes.Copies(table.of_kind("label")[0], train, raw.labels[train], unlabelled)
    _decide(table, seen, probe)

    chosen = table.roles | table.stated  # The time column may be listed as a feature too.
    table.features = [c for kind in KINDS for c in table.columns if chosen[c].kind == kind]
    scale = {} if training.standardize else {"scaled": False}
    fit = layout | {table.roles[c].kind: c.name for c in table.of_kind("graph", "id", "label")}
    fit["columns"] = [{"name": c.name, "kind": chosen[c].kind} | scale for c in table.features]
    fit |= {"labels": labels.rules, "file": dict(scale)}
    features = _features(table, fit, seen, probe)
    raw = _finished(raw, table, fit, features)
    offer, numbers = ({}, {}) if features is None else _offer_of_columns(table, fit, seen)
    # An embedding of the whole graph would show inductive training the later nodes' edges.
    offer[STRUCTURE] = False if keys.structure is None and training.inductive else keys.structure
    raw = replace(raw, offer=offer, numbers=numbers)
    if found.others or any(found.stated.values()):
        raw = edge_columns.added(raw, found, table.of_kind("label")[0], training, keys)
    return raw


def _offer_of_columns(
    table: NodeTable, fit: dict[str, Any], seen: np.ndarray
) -> tuple[dict[str, bool | None], dict[str, int]]:
    """`RawGraph.offer` and `RawGraph.numbers`, for the columns and the forms of their numbers."""
    keys = table.keys
    asked_for = keys.features is not None or any(c in table.stated for c in table.features)
    offer = {COLUMNS: asked_for or None if keys.columns is None else keys.columns}
    # Numbers come first among the columns. Those without a mean are 0 or 1, or stay as written.
    places = enumerate(zip(table.features, fit["columns"], strict=True), fit["file"].get("used", 0))
    numeric = {c: place for place, (c, own) in places if own["kind"] == "number" and "mean" in own}
    if not numeric or (len(numeric) > MOST_RECODED and not keys.bins):
        return offer, {}
    unlisted = [c for c in numeric if c not in table.stated and keys.categorical_columns is None]
    codes = [column for column in unlisted if roles.may_be_codes(column.take(seen))]
    offer |= {CODES + column.name: None for column in codes[:MOST_TRIED]} | {BINS: keys.bins}
    return offer, {column.name: place for column, place in numeric.items()}


def _decide(table: NodeTable, seen: np.ndarray, probe: probes.Copies) -> None:
    """Give the undecided columns their roles, by their names and their cells in the `seen` rows."""
    for column in table.undecided:
        role = roles.role_of(column if len(seen) == len(column) else column.take(seen), table.keys)
        if role.kind in KINDS and probe.is_copy(column):
            role = Role(UNUSED, "gives the label away")
        table.assign(column, *role)


def _features(
    table: NodeTable, fit: dict[str, Any], seen: np.ndarray, probe: probes.Copies | None = None
) -> Any:
    """The file's matrix and then the columns. What `fit` lacks is learned from the `seen` rows."""
    blocks, path, file_fit = [], table.keys.features, fit["file"]
    rows = len(table.columns[0])
    if path is not None and feature_files.is_matrix(path):
        matrix = feature_files.read_matrix(path, table.ids[:rows].to_pylist(), file_fit, seen)
        if probe:
            file_fit["copies"] = probe.copies_in(matrix)
        if file_fit.get("copies"):
            matrix = matrix[:, np.setdiff1d(np.arange(matrix.shape[1]), file_fit["copies"])]
        file_fit["used"] = matrix.shape[1]
        blocks.append(encoders.tamed(matrix, file_fit, seen))
    fits = dict(zip(table.features, fit["columns"], strict=True))
    features = encoders.side_by_side(blocks + encoders.encode(fits, table.keys, seen))
    if features is None or len(table.ids) == rows:
        return features
    # Nodes of another kind have only zeros.
    blank = scipy.sparse.csr_array((len(table.ids) - rows, features.shape[1]), dtype=np.float32)
    if scipy.sparse.issparse(features):
        return scipy.sparse.vstack([features, blank], format="csr")
    return np.vstack([features, blank.toarray()])


def _finished(raw: RawGraph, table: NodeTable, fit: dict[str, Any], features: Any) -> RawGraph:
    decided = {column: table.roles[column] for column in table.columns}
    fit["roles"] = [
        {"name": column.name, "role": role.kind, "reason": role.reason}
        for column, role in decided.items()
    ]
    notes = [*roles.as_table(decided), *raw.notes]
    if copies := fit["file"].get("copies"):
        places = shortened(", ".join(map(str, copies)))
        notes.append(f"Unused in dataset.features, as they give the label away: columns {places}")
    return replace(raw, features=features, counted="counted" in fit, fit=fit, notes=notes)
