"""The table of nodes: its header, and which of its columns hold the ids and the labels."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from propagation.errors import InputError
from runner.data.formats import numbered
from runner.data.table import files
from runner.data.table.column import (
    NEXT_FILE,
    NO_VALUE,
    UNNAMED,
    Column,
    bare,
    folded,
    listed,
    lookup,
    pattern_of,
    places_in,
    whole,
    words,
)
from runner.data.table.files import Rows

ID_NAME = re.compile(r"(node|vertex|element)?id|node|vertex|identity|key")
ID_WORDS = {"id", "uid", "uuid", "guid", "key", "idx", "index", "no", "nr", "number", "serial"}
JOINED_ID = re.compile(r"(user|node|row|item|page|paper|account|customer|record|tx|pm|new)id")
THINGS = re.compile("1|name|user(name)?|account|person|author|paper|page|item|product|gene|protein")
QUANTITIES = {"rank", "ranking", "percentile", "position", "year", "age", "score", "count", "total"}
QUANTITIES |= {"price", "amount", "income", "salary", "revenue", "population", "views", "duration"}
LABEL_NAMES = (
    re.compile(r"labels?"),
    re.compile(
        r"(node|class|true|target|[nt])labels?|labelsn|(node|modularity)?class(es)?|targets?|groundtruth|y"
    ),
    re.compile(r"(label|class)(id|name)|categor(y|ies)|community|mltarget"),
)
USUAL_NAME = re.compile("|".join(name.pattern for name in (ID_NAME, *LABEL_NAMES)))
SUMMARIES = ("total", "totals", "grand total", "sum", "average", "mean")


def read_table(
    path: Path, names: Collection[str], encoding: str, *, bare_list: bool = False
) -> list[Column]:
    """`names` are columns that are expected. Without a header, columns are called 1, 2, ...

    With `bare_list`, a single column may be labels from its first row on.
    """
    if files.is_parquet(path):
        columns = files.read_parquet(path)
    else:
        separator, header, skip = _header(path, names, encoding)
        columns = files.read_text(path, encoding, separator, header, skip)
        if bare_list and len(header) == 1 and skip and _is_a_label(columns[0], names):
            longer = files.read_text(path, encoding, separator, ["1"], skip - 1)
            columns = longer if longer[0].top(1) == header else columns
    if not len(columns[0]):
        raise InputError(f"{path} has a header and no nodes.")
    return [column for column in columns if column.name or not column.gaps().all()]


def has_id_name(column: Column) -> bool:
    name = words(column.name)
    if name and (name[-1] in ID_WORDS or name[0] == "id"):
        return True
    return bool(JOINED_ID.fullmatch("".join(name)) or ID_NAME.fullmatch("".join(name)))


def has_quantity_name(column: Column) -> bool:
    return not QUANTITIES.isdisjoint(words(column.name))


def id_column(columns: Sequence[Column], wanted: Collection[str], repeats: bool) -> Column | None:
    """The column that holds the most of the `wanted` ids, or None if rows are known by number.

    With `repeats`, a node may have several rows.
    """
    cells = pa.array(list(wanted), pa.string())
    usual = [c for c in columns if ID_NAME.fullmatch(bare(c.name)) or ":ID" in c.name]
    hits = {}
    for column in columns:
        if column in usual or _may_be_ids(column, repeats):
            hits[column] = _hits(column, cells)
        if bare(column.name) == "id" and 2 * hits[column] > len(cells):
            return lookup(columns, column.name)
    best = [
        column
        for column, count in hits.items()
        if count >= 0.8 * max(hits.values())
        # A feature may hold a few ids by chance, so it needs many hits or a telling name.
        if has_id_name(column)
        or (count and THINGS.fullmatch(bare(column.name)))
        or 4 * count >= max(min(len(cells), len(column)), 1)
    ]
    named = [column for column in columns if not UNNAMED.fullmatch(column.name)]
    called_id = [column for column in usual if bare(column.name) == "id" or ":ID" in column.name]
    for preferred in (called_id, usual, [*filter(has_id_name, columns)], named[:1], named):
        best = [column for column in best if column in preferred] or best
    if any(not column.text.equals(best[0].text) for column in best[1:]):
        raise InputError(
            f"{best[0].path}: each of these may hold the ids: {listed(best)}. "
            "Choose one with dataset.id_column."
        )
    return best[0] if best else None


def _may_be_ids(column: Column, repeats: bool) -> bool:
    if column.is_nested or has_quantity_name(column):
        return False
    sample = column.sample()
    if len(sample.text.unique()) <= (0.1 if repeats else 0.9) * len(sample):
        return False
    has_decimals = sample.matches("^-?[0-9]*[.,][0-9]*[1-9]").any()
    return has_id_name(column) or not has_decimals


def _hits(column: Column, cells: pa.Array) -> int:
    exact = pc.is_in(column.text, cells)
    if pc.any(exact).as_py() and not pc.any(pc.ends_with(cells, ".0")).as_py():
        return len(column.text.filter(exact).unique())
    return int((places_in(cells, column.text) >= 0).sum())


def label_column(columns: Sequence[Column], path: Path) -> tuple[Column, str]:
    """The labels and the reason. `columns` leaves out the ids and the split."""
    columns = [column for column in columns if not UNNAMED.fullmatch(column.name)]
    has_x = any(re.fullmatch("x", bare(column.name)) for column in columns)
    if any(LABEL_NAMES[1].fullmatch(bare(column.name)) for column in columns):
        # In Gephi's tables, Label is the node's name.
        columns = [c for c in columns if c.name != "Label" or 2 * len(c.text.unique()) < len(c)]
    for pattern in LABEL_NAMES:
        found = [c for c in columns if pattern.fullmatch(bare(c.name))]
        # Beside x, y is a coordinate. A database may give every node the same "label".
        found = [c for c in found if not (has_x and bare(c.name) == "y")]
        found = [c for c in found if len(c.text.unique()) > 1]
        exact = lookup(found, "label")
        if exact is not None or len(found) == 1:
            return (found[0] if exact is None else exact), "by its name"
        if found:
            columns = found
            break
    if len(columns) == 1:
        return columns[0], "the only other column"
    if not columns:
        raise InputError(f"{path} has no column that could hold the labels. Add one.")
    has_header = not all(column.name.isdecimal() for column in columns)
    raise InputError(
        f"{path}: it is unclear which column holds the labels. Set dataset.label_column to one of: "
        f"{listed(columns)}{'' if has_header else ' (places, as the table has no header)'}"
    )


def check_rows(ids: Column, label: Column | None) -> None:
    """Refuse the rows that are no nodes."""
    ids.refuse(pc.equal(ids.text, ""), "the id is empty. Fill it in or remove the row.")
    again = pc.equal(ids.text, ids.name)
    if label is not None:
        again = pc.and_(again, pc.equal(label.text, label.name))
    if not ids.name.isdecimal():
        ids.refuse(again, "the header appears again. Remove this row.")
    ids.refuse(pc.starts_with(ids.text, "```"), "{} is Markdown's fence. Remove this row.")
    for last in np.flatnonzero(np.diff(ids.rows // NEXT_FILE, append=-1)):  # Of each file.
        if ids.text[last].as_py().casefold() in SUMMARIES and not (
            label and label.text[last].as_py()
        ):
            problem = "{} looks like a summary. Remove the row, or move it up if it is a node."
            ids.refuse(ids.rows == ids.rows[last], problem)


def first_rows(ids: Column, remedy: str | None) -> np.ndarray:
    """For each row, the place of its node's first row. With a `remedy`, repeats are refused."""
    first = np.asarray(pc.index_in(ids.text, ids.text))
    repeated = first != np.arange(len(first))
    if remedy and repeated.any():
        earlier = ids.where(first[repeated.argmax()])
        earlier = earlier if ids.further else earlier.rpartition(", ")[2]
        ids.refuse(repeated, f"node {{}} is already in {earlier}. {remedy}")
    return first


def merged(column: Column, first: np.ndarray, separator: str | None) -> Column:
    """One cell for each node. Labels are joined by `separator`, and other cells must agree."""
    kept = column.take(np.unique(first))
    if separator is None:
        differs = pc.not_equal(column.text, column.text.take(first))
        column.refuse(differs, f"{column.name!r} is {{}}, unlike in the node's first row.")
        return kept
    lists: dict[int, list[str]] = {}
    for place, cell in zip(first.tolist(), column.text.to_pylist(), strict=True):
        lists.setdefault(place, []).append(cell)
    return replace(kept, cells=pa.array([separator.join(cells) for cells in lists.values()]))


def _header(path: Path, names: Collection[str], encoding: str) -> tuple[str, list[str], int]:
    """The separator, the columns' names, and the number of rows above the first node.

    The header is the first full row with the most expected names. Titles are shorter.
    """
    ranked = []
    for separator, rows in files.heads(path, encoding).items():
        widths = Counter(len(row) for row in rows if any(row) and not files.is_comment(row))
        usual, times = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
        for number, row in enumerate(rows):
            row = row[1:] if row[:1] in (["#"], ["%"]) and len(row) > usual else row
            filled, below = sum(map(bool, row)), rows[number + 1 :]
            full = len(row) >= usual and filled > min(usual / 2, 1)
            known = _header_names(row, rows[:number], below, names)
            if (full and not files.is_comment(row)) or (known and (full or filled > 1)):
                fits = full and any(len(other) <= len(row) for other in below[:3])
                # Names count most, then how evenly the separator splits, then the upper row.
                evenness = usual > 1, separator in "\t;,|", times
                rank = known * (1 + fits), fits, evenness, -number
                ranked.append((rank, separator, number, row, below))
    if not ranked:
        raise InputError(f"{path} does not start like a table. Save it as CSV.")
    rank, separator, number, row, below = max(ranked, key=lambda item: item[0])
    if not rank[0] and _is_a_node(row, below, names):
        return separator, numbered(len(row) + 1)[1:], number
    # R's write.table starts each row with its name, and leaves that column out of the header.
    longer = [len(other) == len(row) + 1 and other[-1] for other in below if any(other)]
    return separator, [""] * bool(longer and all(longer)) + row, number + 1


def _is_a_label(column: Column, names: Collection[str]) -> bool:
    """Whether the only column's name is really its first cell: one like the others, or a gap."""
    cells, first = column.lowered()[0], whole(column.name).lower()
    if not first.isdecimal() and folded(first) in map(folded, names):
        return False
    # A column may be headed by a year, by its length, or by pandas' 0.
    if re.fullmatch(f"0|(19|20)[0-9][0-9]|{len(column)}", first):
        return first in cells
    alike = {pattern_of(item) for cell in (*cells, *NO_VALUE, "-1") for item in cell.split("|")}
    return alike.issuperset(map(pattern_of, first.split("|")))


def _header_names(row: list[str], above: Rows, below: Rows, names: Collection[str]) -> int:
    """How many cells are expected or usual names. A node's cell may be "id" or "target" too."""
    expected = {folded(name) for name in names if not name.isdecimal()}
    found = [
        place
        for place, cell in enumerate(row)
        if len(cell) < 100 and cell.strip("-+.,0123456789")  # Numbers are passed over quickly.
        if folded(cell) in expected or USUAL_NAME.fullmatch(bare(cell))
    ]
    if len(found) == 1:
        cell = slice(found[0], found[0] + 1)
        repeats = any(other[cell] == row[cell] for other in above + below if other != row)
        follows_rows = sum(len(other) == len(row) and all(other) for other in above)
        if repeats or follows_rows > 3 or (follows_rows and _is_a_node(row, below, names)):
            return 0
    return len(found)


def _is_a_node(row: list[str], below: Rows, names: Collection[str]) -> bool:
    """Whether the row looks like those below it."""
    alike = {(i, pattern_of(cell)) for other in below[:30] for i, cell in enumerate(other[:50])}
    filled = [cell for cell in row if cell]
    if filled == numbered(len(filled)):  # pandas calls columns 0, 1, 2.
        repeated = ["0"] in [other[:1] for other in below]
        return not (len(row) > 2 or "0" in names or repeated or (0, "0") not in alike)
    found = [(i, pattern_of(cell)) in alike for i, cell in enumerate(row[:50]) if cell]
    years = all(re.fullmatch("(19|20)[0-9]{2}", cell) for cell in filled[1:])
    return 2 * sum(found) >= len(found) and not years
