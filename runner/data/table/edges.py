"""The table of edges: where its rows start, which columns hold the ends, and what they name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from propagation.errors import DROP_WEIGHTS, InputError
from runner.data.table import files, numbers
from runner.data.table.column import (
    NO_VALUE,
    UNNAMED,
    Column,
    as_whole,
    bare,
    find,
    folded,
    listed,
    lookup,
    pattern_of,
    places_in,
    shortened,
)
from runner.data.table.files import Rows
from runner.data.table.id_spaces import in_graphs, other_end, spelt_as, stem

SAMPLED_IDS, TITLE_ROWS = 1000, 10
END_NAMES = [
    re.compile(
        rf"(node|id)?({words})(node|vertex)?(id|idx|index|name)?"
        rf"|{end}(node|id|nodeid)|(node|vertex|id|nodeid)[{marks}](id)?"
    )
    for words, end, marks in (
        ("source|src|from|head|subject|u", "start", "1a"),
        ("target|tgt|dst|dest|destination|to|tail|object|v", "end", "2b"),
    )
]
PROPERTY_NAMES = re.compile(
    r"(edge|link)(id|index|number)?|eid|(edge)?(weight|type|label)|rel(ation)?(type|id)?"
    r"|time(stamp)?|date|year"
)
WEIGHT_NAMES = re.compile(r"(edge|link)?(weights?|w|wt|strength|count|value|similarity)")
ZERO = r"(?i)^([-+]?0*[.,]?0+\.?(e[-+]?[0-9]+)?|false)[,}]?$"
NUMBER = r"^-?[0-9]+(\.0+)?$"
ASK = "Name the ends with dataset.source_column and dataset.target_column."
ANOTHER_KIND = "If one end names another kind of node, set dataset.other_nodes_column to it."


@dataclass(frozen=True)
class Edges:
    """The columns of the table of edges, without the rows of weight 0, and lines for the summary.

    `others` are the columns beside the ends, the weights and the graph. `stated` has the names
    that `dataset.kind_column` and `edge_columns` stand for, under those keys.
    """

    ends: list[Column]
    weights: Column | None
    others: list[Column]
    stated: dict[str, list[str]]
    notes: list[str]


class EdgeFile:
    """The top of the file is read first, since its cells show which column of nodes has the ids.

    `tops` has the first rows as each separator would split them, with any titles and header.
    """

    def __init__(self, keys: Any) -> None:
        self.keys, self.path = keys, keys.edges
        self.named = [str(n) for n in (keys.source_column, keys.target_column) if n is not None]
        if len(set(self.named)) == 1:
            raise InputError(f"An edge has two different columns. {ASK}")
        self.parquet = files.read_parquet(self.path) if files.is_parquet(self.path) else []
        if self.parquet:
            cells = [[column.name, *column.top(files.HEAD_ROWS)] for column in self.parquet]
            self.tops = {"": [list(row) for row in zip(*cells, strict=True)]}
        else:
            self.tops = files.heads(self.path, keys.encoding)

    def likely_ids(self) -> set[str]:
        """The cells at the top of the columns that are named as ends, or else of all columns."""
        for rows in self.tops.values():
            for number, header in enumerate(rows):
                if ends := _named_ends(header):
                    return {row[i] for row in rows[number + 1 :] for i in ends if i < len(row)}
        return {cell for rows in self.tops.values() for row in rows if len(row) > 1 for cell in row}

    def shares(self, column: Column) -> bool:
        """Whether the header has a column that is called like this one of the nodes, and no end."""
        rows = [row for top in self.tops.values() for row in top[:TITLE_ROWS]]
        stems = {stem(cell) for row in rows for cell in row[:100] if not _is_end_name(cell)}
        return stem(column.name) in stems - {""}

    def read(self, ids: Any, open_ended: bool, within: Sequence[Column] = ()) -> Edges:
        """`open_ended` allows further nodes. `within` has the nodes' graphs and ids, if several."""
        cells = list({cell for rows in self.tops.values() for row in rows for cell in row})
        known = set(compress(cells, places_in(pa.array(cells), ids) >= 0))
        columns = self.parquet or self._read_text(ids, known, open_ended)
        graph = _graph_column(columns, within[0]) if within else None
        rest = [column for column in columns if column is not graph]
        ends = self._ends(columns if self.named else rest, known, len(ids))
        for column in ends:
            column.refuse(pc.equal(column.text, ""), "an end of the edge is empty. Fill it in.")
        others = [column for column in rest if column not in ends and len(column.sample())]
        notes = [f"Edges join {shortened(ends[0].name)} and {shortened(ends[1].name)}."]
        stated = {
            key: [find(columns, name, key).name for name in getattr(self.keys, key) or ()]
            for key in ("kind_column", "edge_columns")
        }
        free = [c for c in others if not any(c.name in names for names in stated.values())]
        weights = _weights(columns, free, self.keys.weight_column)
        if weights is not None:
            notes[0] += f" Their weights are in {shortened(weights.name)}."
        others = [column for column in others if column is not weights]
        if graph is not None:
            graph = spelt_as(graph, within[0])
            ends = [in_graphs(spelt_as(end, within[1]), graph) for end in ends]
        if weights is not None and weights.matches(ZERO).any():
            zero = weights.matches(ZERO)
            kept = [column.take(np.flatnonzero(~zero)) for column in (*ends, weights, *others)]
            ends, weights, others = kept[:2], kept[2], kept[3:]
            notes.append(f"{zero.sum():,} rows have 0 in {weights.name}, and so are no edges.")
        return Edges(ends, weights, others, stated, notes)

    def _read_text(self, ids: Any, known: set[str], open_ended: bool) -> list[Column]:
        separator = max(self.tops, key=lambda mark: _rank(self.tops[mark], known, self.named))
        top, stated = self.tops[separator], self.keys.first_edge_row
        if not self.named and not any(_named_ends(row) for row in top):
            _refuse_other_layouts(self.path, top, known, len(ids))
        start = stated - 1 if stated else _start(top, known, ids, self.named)
        if start is None or not any(map(any, top[start:])):
            raise InputError(f"{self.path} has no edges: no row at its top has two columns of ids.")
        header = _header(top[:start], [row for row in top[start:] if any(row)], known)
        places = [f"column {i + 1}" for i in range(max(map(len, top[start:])))]
        read = partial(files.read_text, self.path, self.keys.encoding, separator)
        columns = read([*header, *places[len(header) :]][: len(places)], start)
        if open_ended and not stated and len(header) == len(places) and header in top:
            # An edge between two nodes that the table does not list may pass for the header.
            cells = pa.chunked_array([column.text.unique() for column in columns[:2]])
            if pc.any(pc.is_in(cells, pa.array(header[:2]))).as_py():
                return read(places, top.index(header))
        return columns

    def _ends(self, columns: list[Column], known: set[str], num_nodes: int) -> list[Column]:
        """The columns that the keys name, else those that the header names, else the first two."""
        if self.named:
            return [find(columns, name, "source_column and target_column") for name in self.named]
        top = {column: column.top(files.HEAD_ROWS) for column in columns}
        with_ids = [c for c in columns if 2 * sum(cell in known for cell in top[c]) > len(top[c])]
        if places := _named_ends([column.name for column in with_ids]):
            return [with_ids[place] for place in places]
        filled = [column for column in columns if any(top[column])]
        with_names = [column for column in filled if not UNNAMED.fullmatch(column.name)]
        ends = (with_names if len(with_names) > 1 else filled)[:2]
        places = _named_ends([column.name for column in columns])
        if places and not (len(ends) == 2 and set(ends) <= set(with_ids)):
            return [columns[place] for place in places]
        if len(ends) < 2:
            raise InputError(f"{self.path} needs two columns of node ids.")
        later = columns[columns.index(ends[1]) + 1 :]
        rivals = [column for column in later if column in with_ids and not _is_property(column)]
        varied = any(2 * len(set(top[c])) > min(len(top[c]), num_nodes) for c in rivals)
        if rivals and (any(map(_is_property, ends)) or (varied and _counts_rows(top[ends[0]]))):
            raise InputError(
                f"{self.path}: it is unclear which two columns are the ends of an edge. {ASK} "
                f"The columns are: {listed(columns)}"
            )
        return ends


def node_numbers(end: Column, ids: Any) -> np.ndarray:
    places = places_in(end.text, ids)
    remedy = "Add the node or remove the edge."
    if 2 * (places < 0).sum() > len(places):
        remedy = f"Check dataset.id_column. {ASK} {ANOTHER_KIND}"
    end.refuse(places < 0, f"the id {{}} is not in the table of nodes. {remedy}")
    return places


def foreign_end(ends: list[Column], ids: Column | None, stated: list[str] | None) -> Column | None:
    """The end that names another kind of node than the table's, if one does."""
    if stated is not None:
        return find(ends, stated[0], "other_nodes_column") if stated else None
    return None if _named_ends([end.name for end in ends]) else other_end(ends, ids)


def unlisted(ends: list[Column], ids: Column) -> Any:
    """The ids that only the edges have, without those that seem misspelt or from another table."""
    cells = pa.chunked_array([column.text.unique() for column in ends]).unique()
    found = places_in(cells, ids.text)
    linked = np.isin(np.arange(len(ids)), found)
    others = as_whole(cells.filter(found < 0)).unique()
    if not len(others) or linked.mean() < 0.5:
        return others[:0]

    def loosely(texts: Any) -> Any:
        return pc.utf8_ltrim(pc.utf8_lower(texts), "0'")

    wrong = np.asarray(pc.is_in(loosely(others), loosely(ids.text)))
    wrong = wrong | np.asarray(pc.is_in(pc.utf8_lower(others), pa.array(NO_VALUE)))
    # Among ids that are numbers, anything else is a slip, and would hide as one more node.
    numbers = ids.matches(NUMBER)
    if numbers.mean() > 0.9 and numbers[linked].all():
        ids.refuse(~numbers, "the id {} is unlike the others, and in no edge. Correct it.")
        wrong |= ~np.asarray(pc.match_substring_regex(others, NUMBER))
    return others.filter(~wrong)


def row_numbers(ends: list[Column], count: int, nodes: Path) -> Any:
    """The ids of a table without any: its rows, counted from 0 or from 1 as the edges count."""
    cells = pa.chunked_array([column.text.unique() for column in ends])
    every = pa.array(np.arange(count + 1)).cast(pa.string())
    found = places_in(cells, every)
    starts = [start for start in (0, 1) if ((found >= start) & (found < start + count)).all()]
    if len(starts) == 1:
        return every[starts[0] :][:count]
    cause = "may count its rows from 0 or from 1" if starts else "do not give its row numbers"
    raise InputError(
        f"{nodes} has no column with the ids that the edges use, and the edges {cause}. "
        "Add a column id, or name it with dataset.id_column."
    )


def refuse_shifted(label: Column, numbers: list[np.ndarray]) -> None:
    """Refuse a list of labels without ids, if the edges clearly suit another count of its rows.

    A header such as pandas' 0 may pass for a label or the reverse, and an empty row may be a node.
    """
    codes = label.distinct()[1]
    with_gaps = np.full(label.rows[-1] - label.rows[0] + 1, -1)
    with_gaps[label.rows - label.rows[0]] = codes
    chance = ((np.bincount(codes) / len(codes)) ** 2).sum()
    own, *others = (
        abs((rows[numbers[0]] == rows[numbers[1]]).mean() - chance)
        for rows in (codes, np.roll(codes, 1), np.roll(codes, -1), with_gaps)
    )
    if max(others) > own + 1.5 / np.sqrt(min(len(codes), len(numbers[0]))):  # 3 standard errors
        raise InputError(
            f"{label.path}: the labels fit the edges far better if they move by a row. Check its "
            "first row, and write ? for a node without a label. Or add a column of ids."
        )


def weights_in(column: Column, decimal: str) -> np.ndarray:
    """The numbers in the column of weights."""
    if not numbers.is_typed(column):  # networkx writes {'weight': 0.5}.
        cells = pc.replace_substring_regex(column.text, r"^\{'weight': |[,}]$", "")
        column = replace(column, cells=cells)
    weights = numbers.parsed(column, numbers.decimal_mark([column], decimal))
    column.refuse(
        ~((weights >= 0) & (weights < np.inf)),
        f"the weight {{}} should be a finite number that is not negative. {DROP_WEIGHTS}",
    )
    return weights


def _weights(
    columns: list[Column], others: list[Column], stated: list[str] | None
) -> Column | None:
    """The column of weights. `others` are the columns beside the ends."""
    if stated is not None:
        return find(columns, stated[0], "weight_column") if stated else None
    if not others or columns[0].name != "column 1":
        named = (c for c in others if WEIGHT_NAMES.fullmatch(bare(c.name)))
        return next((c for c in named if numbers.is_numeric(c.sample())), None)
    third = others[0]
    if len(others) > 1 and third.top(1) == ["{'weight':"]:  # networkx's write_edgelist
        return others[1]
    if third.matches("[0-9][.,]").any():
        return third
    if 1 < len(third.text.unique()) < len(third):  # Equal cells say nothing, nor do edge numbers.
        problem = "{} may be a weight or a type. Set dataset.weight_column to its place, or to []."
        third.refuse(third.matches("^-?[0-9]{1,3}$"), problem)  # Longer numbers are times.
    return None


def _graph_column(columns: list[Column], of_nodes: Column) -> Column:
    if of_nodes.name.isdecimal():
        return find(columns, of_nodes.name, "id_column")
    alike = (column for column in columns if stem(column.name) == stem(of_nodes.name))
    if (found := lookup(columns, of_nodes.name) or next(alike, None)) is None:
        raise InputError(f"{columns[0].path} needs a column {of_nodes.name!r}, as the nodes have.")
    return found


def _is_end_name(name: str) -> bool:
    return any(end.fullmatch(bare(name)) for end in END_NAMES)


def _is_property(column: Column) -> bool:
    return bool(PROPERTY_NAMES.fullmatch(bare(column.name)))


def _named_ends(header: list[str]) -> list[int]:
    """The places of the first source and the first target, or nothing unless both are there."""
    if {"_start", "_end"} <= set(header):  # Neo4j's export. Plain start and end are often times.
        return [header.index("_start"), header.index("_end")]
    names = [bare(name) for name in header]
    found = [[i for i, name in enumerate(names) if end.fullmatch(name)] for end in END_NAMES]
    return [places[0] for places in found] if all(found) else []


def _refuse_other_layouts(path: Path, top: Rows, known: set[str], num_nodes: int) -> None:
    """Graphs are saved in other ways too, whose first two columns can pass for edges."""
    rows = [cells for row in top if (cells := [cell for cell in row if cell]) and row[0][:1] != "#"]
    widths = [len(row) for row in rows]
    if max(widths, default=0) < 4:
        return
    only_ids = [set(row[1:]) <= known for row in rows]
    numeric = all(re.fullmatch(r"[-+.0-9eE]+", cell) for row in rows[1:] for cell in row[1:])
    if widths[-1] > 4 and len(rows) <= 3 and (all(only_ids[-2:]) or widths[0] > 1000):
        layout, remedy = "two long rows", "Transpose it"
    elif numeric and max(widths) - num_nodes in (0, 1) and len(rows) <= num_nodes + 1:
        layout, remedy = "an adjacency matrix", "Save the places of its non-zero entries"
    elif len(set(widths)) > 2 and all(only_ids[1:]):
        layout, remedy = "lists of neighbours", "Give each neighbour a row of its own"
    else:
        return
    raise InputError(
        f"{path} looks like {layout}. {remedy}, to get one edge per row. "
        "If it has one edge per row already, add a header with source and target."
    )


def _rank(rows: Rows, known: set[str], named: list[str]) -> tuple[bool, int, int]:
    """How well a separator splits the file."""
    pairs = [pair for row in rows if len(pair := _pair(row)) == 2]
    ids = sum(cell in known for pair in pairs for cell in pair)
    return _header_row(rows, named) is not None, ids, len(pairs)


def _header_row(rows: Rows, named: list[str]) -> int | None:
    if all(name.isdecimal() and name != "0" for name in named):
        return None
    wanted = set(map(folded, named))
    return next((i for i, row in enumerate(rows) if wanted <= set(map(folded, row))), None)


def _start(rows: Rows, known: set[str], ids: Any, named: list[str]) -> int | None:
    """The first edge's row. Only titles and one header are skipped, so unknown ids get reported."""
    if (header := _header_row(rows, named)) is not None:
        return header + 1
    patterns = {pattern_of(name) for name in ids[:SAMPLED_IDS].to_pylist()}
    header_width = None
    for number, row in enumerate(rows):
        pair = _pair(row)
        if pair and pair[0] in known:
            return number
        if len(pair) < 2 or pair[0].startswith(("#", "%")):
            header_width = None
        elif (
            pair[1] in known
            or patterns.issuperset(map(pattern_of, pair))
            or header_width == len(row)
            or (named and sum(cell in known for cell in row) >= 2)
        ):
            return number
        else:
            header_width = len(row)
    return None


def _header(above: Rows, edges: Rows, known: set[str]) -> list[str]:
    """The names of the columns, if a row `above` the `edges` gives them."""
    above = [row for row in reversed(above) if any(row)]
    # A row of units may stand between the header and the edges.
    header = next(iter([*filter(_named_ends, above), *above]), [])
    width = max(map(len, edges))
    if header[:1] in (["#"], ["%"]) and len(header) > width:
        header = header[1:]
    # R's write.table starts each row with its number, and leaves that column out of the header.
    numbered = _counts_rows([row[0] for row in edges]) and all(row[-1] in known for row in edges)
    if numbered and len(header) == width - 1 > 1 and edges[0][0] == "1":
        return ["", *header]
    return [] if any(header[width:]) else header


def _counts_rows(cells: Sequence[str]) -> bool:
    counters = ([str(start + i) for i in range(len(cells))] for start in (0, 1))
    return len(cells) >= 5 and list(cells) in counters


def _pair(row: list[str]) -> list[str]:
    return [cell for cell in row if cell][:2]
