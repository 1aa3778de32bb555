"""Reads a table as a255b67 and 5cc1600 did, for the runs that they stored.

Those versions decided little by themselves. Today's reader does the work here too, but it is given
each decision that they implied.
"""

import re
from collections.abc import Mapping
from functools import wraps
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from runner.data import table as today
from runner.data.raw import RawGraph
from runner.data.table import edges, nodes, numbers, reading
from runner.data.table.column import UNNAMED, Column, folded, lookup, whole

WHOLE = r"^(-?[0-9]+)[.,]0+$"
WORD = "[\u3040-\u30ff\u3400-\u9fff]|[^\\W\u3040-\u30ff\u3400-\u9fff]+"
MASK = re.compile(
    r"(?:is|in|mask)?(?:(train|training)|valid|val|validation|(test|testing))(?:set|masks?[0-9]*)?"
)
NAMELESS = re.compile(r"|Unnamed: [0-9]+")
COUNTER = re.compile(r"index|row|rowid|rownumber|rownames|x\.[0-9]+")
# How these versions learned each kind of column.
LEARNED: dict[str, dict[str, Any]] = {
    "categorical": {"whole": WHOLE},
    "text": {"word": WORD, "min_rows": 1},
    "date": {},
    "vector": {"scaled": False},
}


@wraps(today.table, assigned=["__annotations__"])  # It takes the same keys.
def table(data_root: Path, fit: Mapping[str, Any] | None = None, **given: Any) -> RawGraph:
    keys = SimpleNamespace(**(today.table.__kwdefaults__ or {}) | given)
    if fit and "roles" in fit:  # Today's code went on from such a run's checkpoint, and wrote it.
        fit = None if "own" in fit else {**fit, "file_width": fit["file"].get("width")}
    is_first = "missing" not in given  # a255b67 had no such key.
    keys.missing = keys.missing or "error"
    names = [*keys.id_column, keys.label_column, *(keys.split_column or ()), keys.time_column]
    names = [str(name) for name in names if name is not None]
    columns = nodes.read_table(keys.nodes, names, keys.encoding)
    taken = [lookup(columns, name) for name in names + ([] if fit else keys.ignore_columns)]
    free = [column for column in columns if column not in taken]
    masks = [] if is_first else _masks(free)
    time = None if keys.time_column is None else lookup(columns, str(keys.time_column))

    fits = fit["columns"] if fit else _features(keys, free, masks, is_first)
    width = fit and fit["file_width"]
    separator = keys.label_separator and keys.label_separator[0]
    labels = {"brackets": False, "separator": separator, "several": bool(separator)}
    decided = {
        "labels": labels | {"whole": "^(0)$" if is_first else WHOLE},
        "columns": [LEARNED.get(column["kind"], {}) | column for column in fits],
        "file": {"scaled": False} | ({"width": width} if width else {}),
        "structure": False,
        "inductive": False,
        "time_is_number": time is not None and numbers.is_numeric(time.sample()),
    }
    if keys.split_column is None:
        keys.split_column = [column.name for column in masks if keys.time_column is None]
    keys.unlabelled, keys.weight_column = ["", *(keys.unlabelled or ())], []
    if is_first:
        keys.source_column, keys.target_column = _first_two_columns(keys)
    return reading.read(keys, decided, scoring=fit is not None)


def _masks(columns: list[Column]) -> list[Column]:
    found = {}
    for column in columns:
        match = MASK.fullmatch(folded(column.name))
        cells = column.distinct()[0] if match else []
        if match and {whole(cell).lower() for cell in cells} <= {"true", "1", "false", "0", ""}:
            found[column] = match.lastindex
    has_train_and_test = set(found.values()) >= {1, 2}
    return [column for column in found if has_train_and_test or "mask" in folded(column.name)]


def _features(
    keys: Any, free: list[Column], masks: list[Column], is_first: bool
) -> list[dict[str, Any]]:
    """The names and kinds of the feature columns."""
    kinds = {name: kind for kind in LEARNED for name in getattr(keys, f"{kind}_columns") or ()}
    scaled, declared = bool(set(kinds.values()) - {"vector"}), set(map(folded, kinds))
    fits = []
    for column in free if keys.features is None else ():
        if column in masks or folded(column.name) in declared or NAMELESS.fullmatch(column.name):
            continue
        if masks and numbers.is_vector(column.sample()):
            kinds[column.name] = "vector"
        elif _was_numeric(column, keys) and (is_first or not _counts_rows(column)):
            fits.append({"name": column.name, "kind": "number", "scaled": scaled})
    return fits + [{"name": name, "kind": kind} for name, kind in kinds.items()]


def _was_numeric(column: Column, keys: Any) -> bool:
    if column.separator is None:
        return numbers.is_typed(column)
    complete = keys.missing == "impute" or not column.gaps().any()
    return complete and numbers.is_numeric(column.sample())


def _counts_rows(column: Column) -> bool:
    if column.name != "X" and not COUNTER.fullmatch(folded(column.name)):
        return bool(UNNAMED.fullmatch(column.name))
    cells = column.text.to_pylist()
    if column.name == "index":
        return all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)
    return any(cells == [str(start + row) for row in range(len(cells))] for start in (0, 1))


def _first_two_columns(keys: Any) -> tuple[int, int]:
    """The ends of an edge in a255b67, whatever the header said, past any row numbers or indent."""
    file = edges.EdgeFile(keys)
    tops = ([row for row in top if sum(map(bool, row)) > 1] for top in file.tops.values())
    rows = max(tops, key=len)
    indent = min((next(i for i, cell in enumerate(row) if cell) for row in rows[-20:]), default=0)
    numbered = any(NAMELESS.fullmatch(row[0]) for row in rows[:20]) and not file.parquet
    first = max(indent, int(numbered))
    return first + 1, first + 2
