"""The table of edges: two columns of node ids, with or without a header."""

import logging
import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from propagation.errors import InputError
from runner.data.table.sheet import Rows, Sheet, heads, is_parquet, read_parquet, read_text

log = logging.getLogger(__name__)

SAMPLED_IDS = 1000


def read_edges(path: Path, ids: Any, encoding: str, first_row: int | None) -> list[np.ndarray]:
    """The two ends of each edge, as places in `ids`."""
    if is_parquet(path):
        sheet, first = read_parquet(path), 0
    else:
        sheet, first = _below_titles(path, ids, encoding, first_row)
    if len(sheet.columns) < first + 2:
        raise InputError(f"{path} needs two columns of node ids.")
    ends = []
    for column in (first, first + 1):
        cells = sheet.text(column)
        sheet.refuse(pc.equal(cells, ""), column, "an end of the edge is empty. Fill it in.")
        found = pc.index_in(cells, ids)
        problem = "the id {} is not in the table of nodes. Add the node or remove the edge."
        sheet.refuse(found.is_null(), column, problem)
        ends.append(np.asarray(found))
    return ends


def _below_titles(path: Path, ids: Any, encoding: str, first_row: int | None) -> tuple[Sheet, int]:
    """The rows from the first edge on, and the column of its first end."""
    options = heads(path, encoding)
    cells = pa.array({c for rows in options.values() for row in rows for c in row}, pa.string())
    known = set(cells.filter(pc.is_in(cells, ids)).to_pylist())

    def fit(separator: str) -> tuple[int, int]:
        pairs = [pair for row in options[separator] if len(pair := _pair(row)) == 2]
        return sum(cell in known for pair in pairs for cell in pair), len(pairs)

    separator = max(options, key=fit)
    rows = options[separator]
    shapes = {_shape(name) for name in ids[:SAMPLED_IDS].to_pylist()}
    start = first_row - 1 if first_row else _first_edge(rows, known, shapes)
    if start is None or not any(map(any, rows[start:])):
        raise InputError(f"{path} has no edges: no row at its top has two columns of node ids.")
    header = next((row for row in reversed(rows[:start]) if any(row)), [])
    if header:
        log.info("%s: the edges start in row %d, below %r", path, start + 1, separator.join(header))
    # A first column without a name holds row numbers, as pandas and R write them.
    numbered = header[:1] in ([""], ["Unnamed: 0"]) and len(_pair(header[1:])) == 2
    first = max(int(numbered), min(_indent(row) for row in rows[start:] if any(row)))
    names = [""] * max(map(len, rows[start:]))
    return read_text(path, encoding, separator, names, skip=start), first


def _first_edge(rows: Rows, known: set[str], shapes: set[str]) -> int | None:
    """An edge with unknown ids must be reported, so only titles and one header are passed over."""
    header_width = None
    for number, row in enumerate(rows):
        pair = _pair(row)
        if pair and pair[0] in known:
            return number
        if len(pair) < 2 or pair[0].startswith(("#", "%")):
            header_width = None
        elif pair[1] in known or shapes.issuperset(map(_shape, pair)) or header_width == len(row):
            return number
        else:
            header_width = len(row)
    return None


def _pair(row: list[str]) -> list[str]:
    return [cell for cell in row if cell][:2]


def _indent(row: list[str]) -> int:
    return next(place for place, cell in enumerate(row) if cell)


def _shape(name: str) -> str:
    """The same for ids that differ only in their numbers, such as n7 and n12."""
    return re.sub(r"[0-9][0-9.]*", "0", name)
