"""The table of nodes with one row for each node, and the roles that come before the features."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from propagation.errors import InputError
from runner.data.table import feature_files, id_spaces, nodes, parts, roles, stacking
from runner.data.table.column import Column, find, lookup, places_in
from runner.data.table.edges import EdgeFile
from runner.data.table.roles import KINDS, UNUSED, Role

LIST_ONCE = (
    "List it once, or set dataset.label_separator if each row gives one of its labels. "
    "If ids count within each of several graphs, set 'dataset.id_column=[GRAPH,ID]'."
)


class NodeTable:
    """`fit` holds stored decisions, or is empty. A graph for `scoring` may lack labels and split.

    `roles` has the columns that are decided so far, and `stated` those that the fit or the keys
    list as features or as unused. `features` follows the fit's order.
    `ids` is None while the rows have no ids. `lacking` has the names of the columns that one of
    several files lacks, each with that file.
    """

    def __init__(self, keys: Any, fit: Mapping[str, Any], scoring: bool) -> None:
        self.keys, self.fit, self.scoring = keys, fit, scoring
        self.stored_names = [column["name"] for column in fit.get("columns", ())]
        names = [*(keys.id_column or ()), *(keys.split_column or ()), *self.stored_names]
        names += [keys.label_column, keys.time_column, fit.get("id")]
        expected = [str(name) for name in names if name is not None]
        paths = keys.nodes if isinstance(keys.nodes, list) else [keys.nodes]
        self.path = paths[0]
        self.lacking: dict[str, Path] = {}
        if len(paths) > 1:
            self.columns, self.lacking = stacking.read_stacked(paths, expected, keys.encoding)
        else:
            bare = not fit or scoring or "bare_list" in fit
            self.columns = nodes.read_table(self.path, expected, keys.encoding, bare_list=bare)
        self.roles: dict[Column, Role] = {}
        self.stated: dict[Column, Role] = {}
        self.features: list[Column] = []
        self.ids: Any = None

    @property
    def undecided(self) -> list[Column]:
        return [column for column in self.columns if column not in self.roles]

    @property
    def id_cells(self) -> Column:
        """The column of ids, each with its graph if there are several."""
        ids, graph = self.of_kind("id")[0], self.one("graph")
        return ids if graph is None else id_spaces.in_graphs(ids, graph)

    def of_kind(self, *kinds: str) -> list[Column]:
        return [column for column, role in self.roles.items() if role.kind in kinds]

    def one(self, kind: str) -> Column | None:
        return next(iter(self.of_kind(kind)), None)

    def assign(self, column: Column, kind: str, reason: str) -> None:
        if column in self.roles:
            raise roles.named_twice(column)
        self.roles[column] = Role(kind, reason)

    def add_ids(self, more: Any) -> None:
        if len(more):
            self.ids = pa.array(self.ids.to_pylist() + more.to_pylist(), pa.string())

    def arrange(self, edge_file: EdgeFile) -> None:
        """Find the id, the label and the split. The keys come first, then names and cells."""
        keys = self.keys
        if keys.split_column and keys.time_column is not None:
            raise InputError("dataset.split_column and time_column both give a split. Set one.")
        named = [("label", keys.label_column), ("time", keys.time_column)]
        named += [("split", name) for name in keys.split_column or ()]
        for kind, name in named:
            if name is None or (self.scoring and lookup(self.columns, str(name)) is None):
                continue
            self.assign(find(self.columns, name, f"{kind}_column"), kind, f"dataset.{kind}_column")
        self._find_ids(edge_file)
        if self.one("label") is None:
            self._find_label()
        self._list_each_node_once()
        if keys.features is not None and not feature_files.is_matrix(keys.features):
            self._join(keys.features)
        self._assign_stated_features()
        self._find_split()
        for column in self.columns:
            if (file := self.lacking.get(column.name)) and column in self.undecided:
                self.assign(column, UNUSED, f"not in {file.name}")
            elif file and self.scoring and column in self.features:
                raise roles.needed(file, column.name)

    def has_no_features(self) -> bool:
        """If so, the other columns are settled as unused."""
        if self.keys.features is not None or self.of_kind(*KINDS):
            return False
        if self.fit:
            return not self.features
        if any(roles.role_of(column, self.keys).kind != UNUSED for column in self.undecided):
            return False
        self.roles |= {column: roles.role_of(column, self.keys) for column in self.undecided}
        return True

    def _stored(self, kind: str) -> Column | None:
        return lookup(self.undecided, self.fit[kind]) if self.fit.get(kind) else None

    def _unclaimed(self) -> list[Column]:
        """The columns that no key lists as a feature or as unused, and any called id or label."""
        lists = [getattr(self.keys, f"{kind}_columns") for kind in (*KINDS, "ignore")]
        listed = {name for names in lists for name in names or ()}
        claimed = (listed - {"id", "label"}) | set(self.stored_names)
        return [column for column in self.undecided if column.name not in claimed]

    def _find_ids(self, edge_file: EdgeFile) -> None:
        if self.keys.id_column is not None and len(self.keys.id_column) != 1:
            for name, kind in zip(self.keys.id_column, ("graph", "id"), strict=False):
                self.assign(find(self.columns, name, "id_column"), kind, "dataset.id_column")
            return
        repeats, wanted = bool(self.keys.label_separator), edge_file.likely_ids()
        ids, graph, reason = self._stored("id"), self._stored("graph"), "the edges name these"
        if self.keys.id_column:
            ids, reason = (
                find(self.columns, self.keys.id_column[0], "id_column"),
                "dataset.id_column",
            )
        ids = ids or nodes.id_column(self._unclaimed(), wanted, repeats)
        if graph is None and not repeats and "own" not in self.fit:
            shared = (c for c in self._unclaimed() if c is not ids and edge_file.shares(c))
            graph, ids = id_spaces.graph_and_ids(shared, self._unclaimed(), ids, wanted)
        if graph is not None:
            self.assign(graph, "graph", "the ids count within it")
        if ids is not None:
            self.assign(ids, "id", reason)

    def _find_label(self) -> None:
        stored = self._stored("label")
        if stored is not None:
            self.assign(stored, "label", "as in training")
        elif not self.fit:
            splits = parts.split_columns(self.undecided)
            others = [column for column in self._unclaimed() if column not in splits]
            label, reason = nodes.label_column(others, self.path)
            self.assign(label, "label", reason)

    def _list_each_node_once(self) -> None:
        """With a separator of labels, a node may have a row for each of its labels."""
        ids, label = self.one("id"), self.one("label")
        if ids is None:
            return
        nodes.check_rows(ids, label)
        separator = next(iter(self.keys.label_separator or ()), None)
        first = nodes.first_rows(self.id_cells, None if separator else LIST_ONCE)
        if (first != np.arange(len(first))).any():
            joining = {label: separator}
            self._replace([nodes.merged(c, first, joining.get(c)) for c in self.columns])
        self.ids = self.id_cells.text

    def _replace(self, columns: list[Column]) -> None:
        new = dict(zip(self.columns, columns, strict=True))
        self.roles = {new[column]: role for column, role in self.roles.items()}
        self.columns = columns

    def _join(self, path: Any) -> None:
        """Add the columns of a second table. Its further nodes have gaps in those of the first."""
        own = self.one("id")
        if own is None:
            raise InputError(f"{path} is joined by id, and {self.path} has no ids. Add them.")
        columns = nodes.read_table(path, [own.name], self.keys.encoding)
        ids = None if own.name.isdecimal() else lookup(columns, own.name)
        ids = ids or nodes.id_column(columns, own.sample().text.to_pylist(), repeats=False)
        if ids is None:
            raise InputError(f"{path} has no column with the nodes' ids. Add {own.name!r}.")
        nodes.check_rows(ids, None)
        graph = self.one("graph") and lookup(columns, self.of_kind("graph")[0].name)
        columns = [column for column in columns if column is not ids and column is not graph]
        own, ids = self.id_cells, id_spaces.in_graphs(ids, graph) if graph else ids
        nodes.first_rows(ids, "List it once.")
        places = places_in(own.text, ids.text)
        own.refuse(places < 0, f"node {{}} has no row in {path}. Add it there.")
        further = np.setdiff1d(np.arange(len(ids)), places)
        self._replace([column.padded(len(ids)) for column in self.columns])
        self.add_ids(ids.take(further).text)
        order = np.append(places, further)
        self.columns += [column.take(order) for column in columns]

    def _assign_stated_features(self) -> None:
        """The time column may be a feature too, and an id or a label may be listed as unused."""
        times = self.of_kind("time")
        if self.fit:
            candidates = self.undecided + times
            ignored = [lookup(self.undecided, name) for name in self.keys.ignore_columns or ()]
            if self.fit.get("own"):
                # By their places, since columns may share a name.
                had = dict(zip(self.columns, (c["role"] for c in self.fit["roles"]), strict=True))
                ignored = [column for column in self.undecided if had[column] == UNUSED]
                candidates = [c for kind in (*KINDS, "time") for c in had if had[c] == kind]
            self.features = roles.matched(candidates, self.fit["columns"], self.path)
            self.stated = dict.fromkeys(filter(None, ignored), Role(UNUSED, "as in training"))
            for column, fit in zip(self.features, self.fit["columns"], strict=True):
                self.stated[column] = Role(fit["kind"], "as in training")
        else:
            self.stated = roles.stated(self.columns, self.keys)
        for column, role in self.stated.items():
            if column not in self.roles or (role.kind != UNUSED and column not in times):
                self.assign(column, *role)

    def _find_split(self) -> None:
        forms = parts.split_columns(self.undecided)
        stated = self.keys.split_column
        if stated == [] and list(forms.values()) in ([parts.MASK], [parts.NUMBERED]):
            return  # The one column that resembles a split is a feature.
        wanted = stated is None and self.keys.time_column is None
        if self.scoring:  # The run's keys may name columns that only the training table had.
            wanted = stated != [] and not self.of_kind("split")
        for column, form in forms.items():
            if wanted:
                self.assign(column, "split", form)
            else:
                self.assign(column, *roles.OVERRULED)
