"""From the keys of `dataset=table` to a `RawGraph`, in two stages.

`read` finds the ids, the labels, the split and the edges. Once the training nodes are known,
`_learned` gives every other column its role, and encodes it.

The decisions form `RawGraph.fit`, a JSON object. Stored ones are applied instead of made anew:

    id, label  the names of these columns
    labels     how the label cells are read
    columns    each feature column's fit; see `encoders`
    file       the fit of a matrix of features
    structure  whether a spectral embedding joins the features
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

from propagation.errors import InputError
from runner.data.raw import RawGraph, Training, has_label, one_way_notes
from runner.data.table import edges, encoders, feature_files, parts, probes, roles
from runner.data.table.assembly import NodeTable
from runner.data.table.column import Column, shortened
from runner.data.table.labels import Labels, classes_in
from runner.data.table.roles import KINDS, UNUSED, Role


def read(keys: Any, stored: Mapping[str, Any] | None, scoring: bool) -> RawGraph:
    """A graph that is read for `scoring` needs neither labels nor a split."""
    fit: dict[str, Any] = deepcopy(dict(stored or {}))
    table = NodeTable(keys, fit, scoring)
    edge_file = edges.EdgeFile(keys)
    table.arrange(edge_file.likely_ids())
    label, rows = table.one("label"), len(table.columns[0])
    if label is None:
        labels = Labels(np.full(rows, -1), [], np.zeros(rows, bool), {})
    else:
        labels = classes_in(label, keys, fit.get("labels"))
    ends, weights, notes = _edges(edge_file, table)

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
        ids=table.ids.to_pylist(),
        unknown=padded(labels.unknown, True),
        by_time=table.one("time") is not None and fit.get("inductive", True),
        other_splits=roles.OVERRULED in table.roles.values(),
        notes=notes,
        weights=None if weights is None else partial(edges.weights_in, weights, keys.decimal),
    )
    if not fit:
        return replace(raw, learn=partial(_learned, raw, table, labels))
    table.roles |= dict.fromkeys(table.undecided, Role(UNUSED, "as in training"))
    if fit.get("own"):  # The checks for a column that is unlike training's do not apply.
        fit["columns"] = [column | {"known": 0} for column in fit["columns"]]
    done = _finished(raw, table, fit, _features(table, fit, np.arange(rows)))
    return replace(raw, learn=lambda _: done) if fit.get("own") else done


def _edges(
    file: edges.EdgeFile, table: NodeTable
) -> tuple[list[np.ndarray], Column | None, list[str]]:
    """The ends as node numbers, the weights and lines for the summary. It completes `table.ids`."""
    rows = len(table.columns[0])
    if table.ids is None:
        ends, weights, notes = file.read(
            pa.array(np.arange(rows + 1)).cast(pa.string()), open_ended=False
        )
        table.ids = edges.row_numbers(ends, rows, table.keys.nodes)
        notes.append(f"The nodes have no ids, so their rows count from {table.ids[0]}.")
    elif table.has_no_features():  # Then a node that the table does not list lacks nothing.
        ends, weights, notes = file.read(table.ids, open_ended=True)
        table.add_ids(edges.unlisted(ends, table.of_kind("id")[0]))
        if len(table.ids) > rows:
            notes.append(f"{len(table.ids) - rows:,} nodes are in the edges only, without a label.")
    else:
        ends, weights, notes = file.read(table.ids, open_ended=False)
    numbers = [edges.node_numbers(end, table.ids) for end in ends]
    return numbers, weights, notes + one_way_notes(*numbers)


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


def _learned(raw: RawGraph, table: NodeTable, labels: Labels, training: Training) -> RawGraph:
    keys, train = table.keys, np.sort(training.nodes)
    seen = train if training.inductive else np.arange(len(table.columns[0]))
    unlabelled = np.flatnonzero(~has_label(labels.values))
    probe = probes.Copies(table.of_kind("label")[0], train, raw.labels[train], unlabelled)
    _decide(table, seen, probe)

    chosen = table.roles | table.stated  # The time column may be listed as a feature too.
    table.features = [c for kind in KINDS for c in table.columns if chosen[c].kind == kind]
    scale = {} if training.standardize else {"scaled": False}
    fit: dict[str, Any] = {table.roles[c].kind: c.name for c in table.of_kind("id", "label")}
    fit["columns"] = [{"name": c.name, "kind": chosen[c].kind} | scale for c in table.features]
    fit |= {"labels": labels.rules, "file": dict(scale)}
    features = _features(table, fit, seen, probe)

    if features is None and keys.structure is False:
        raise InputError(f"{keys.nodes} has no features. Add some, or unset dataset.structure.")
    fit["structure"] = bool(keys.structure)
    # An embedding of the whole graph would show inductive training the later nodes' edges.
    if keys.structure is None and features is not None and not training.inductive:
        fit["structure"] = probes.edges_say_far_more(features, raw.edges, train, raw.labels[train])
    return _finished(raw, table, fit, features)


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
    if path is not None and feature_files.is_matrix(path):
        matrix = feature_files.read_matrix(path, table.ids.to_pylist(), file_fit, seen)
        if probe:
            file_fit["copies"] = probe.copies_in(matrix)
        if file_fit.get("copies"):
            matrix = matrix[:, np.setdiff1d(np.arange(matrix.shape[1]), file_fit["copies"])]
        blocks.append(encoders.tamed(matrix, file_fit, seen))
    fits = dict(zip(table.features, fit["columns"], strict=True))
    return encoders.side_by_side(blocks + encoders.encode(fits, table.keys, seen))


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
    pa.default_memory_pool().release_unused()
    return replace(raw, features=features, add_structure=fit["structure"], fit=fit, notes=notes)
