"""The numeric columns of the table of nodes, as features."""

import logging
import re
from collections.abc import Container
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from runner.data.table.sheet import Sheet, shortened

log = logging.getLogger(__name__)

SAMPLED_CELLS = 1000
SPACERS = " '’\u00a0\u202f"
NO_VALUE = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"]
TRUTH = ["false", "true"]
# Wider than what is accepted, so that "12%" is reported and its column not dropped as text.
NUMBER_LIKE = re.compile(
    rf"[(+\-−$€£\s]*[.,]?[0-9][0-9.,{SPACERS}]*(e[+-]?[0-9]+)?[)%$€£\s]*-?|[+-]?inf|true|false"
)
MARKS = {"point": (".", ","), "comma": (",", ".")}


def numeric_columns(sheet: Sheet, excluded: Container[int], decimal: str) -> np.ndarray | None:
    """The named columns in which most cells are numbers. All their cells must then be."""
    others = [i for i, name in enumerate(sheet.names) if i not in excluded and _is_named(name)]
    chosen = [column for column in others if _is_numeric(sheet, column)]
    if unused := ", ".join(sheet.names[i] for i in sorted(set(others) - set(chosen))):
        log.info("%s: not numeric, so not used: %s", sheet.path, shortened(unused, 300))
    if not chosen:
        log.info("%s has no numeric columns: the edges will supply the features", sheet.path)
        return None
    used = ", ".join(sheet.names[column] for column in chosen)
    log.info("%s: %d feature columns: %s", sheet.path, len(chosen), shortened(used, 300))
    if decimal == "auto":
        decimal = _decimal_mark(sheet, [i for i in chosen if not _is_typed(sheet.columns[i])])
    matrix = np.empty((len(sheet.rows), len(chosen)), np.float32, order="F")
    for place, column in enumerate(chosen):
        matrix[:, place] = _values(sheet, column, decimal)
    return matrix


def _is_named(name: str) -> bool:
    # pandas and R write row numbers without a name, and pandas reads them back as "Unnamed: 0".
    return not re.fullmatch(r"|Unnamed: [0-9]+", name)


def _is_typed(cells: Any) -> bool:
    """Whether a Parquet column is declared as numbers."""
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(is_kind(cells.type) for is_kind in kinds)


def _is_numeric(sheet: Sheet, column: int) -> bool:
    if sheet.separator is None:
        return _is_typed(sheet.columns[column])
    cells = sheet.text(column)
    sample = cells[:: max(1, len(cells) // SAMPLED_CELLS)]
    if not (given := [c for c in map(str.lower, sample.to_pylist()) if c not in NO_VALUE]):
        cells = pc.utf8_lower(cells)
        given = cells.filter(pc.invert(pc.is_in(cells, pa.array(NO_VALUE))))[
            :SAMPLED_CELLS
        ].to_pylist()
    return 2 * sum(bool(NUMBER_LIKE.fullmatch(cell)) for cell in given) > len(given)


def _written_as(cells: Any, decimal: str) -> np.ndarray:
    mark, group = MARKS[decimal]
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}([{group}{SPACERS}][0-9]{{3}})+)"
    pattern = rf"^[+\-−]?({whole}([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][+-]?[0-9]+)?$"
    return np.asarray(pc.match_substring_regex(cells, pattern))


def _decimal_mark(sheet: Sheet, columns: list[int]) -> str:
    """The first cell that only one mark explains decides. 1,234 could be either."""
    doubtful = None
    for column in columns:
        cells = sheet.text(column)
        # Thousands are grouped by points only where semicolons separate the cells.
        marks = "[.,]" if sheet.separator == ";" else ","
        if not (marked := np.asarray(pc.match_substring_regex(cells, "[.,]"))).any():
            continue
        point, comma = (_written_as(cells, decimal) for decimal in MARKS)
        if (telling := point != comma).any():
            return "point" if point[telling.argmax()] else "comma"
        unclear = marked & point & np.asarray(pc.match_substring_regex(cells, marks))
        if doubtful is None and unclear.any():
            doubtful = unclear, column
    if doubtful is not None:
        problem = "{} may have decimals or thousands. Set dataset.decimal=point or comma."
        sheet.refuse(*doubtful, problem)
    return "point"


def _values(sheet: Sheet, column: int, decimal: str) -> np.ndarray:
    try:
        values = _plain(sheet.columns[column], decimal)
    except pa.ArrowInvalid:
        values = _formatted(sheet.text(column), decimal)
    name = shortened(sheet.names[column])
    remedy = "Correct it, or list the column in dataset.ignore_columns."
    if (bad := ~(np.abs(values) <= np.finfo(np.float32).max)).any():
        empty = np.asarray(pc.equal(sheet.text(column), ""))
        sheet.refuse(empty, column, f"the feature {name!r} has no value. {remedy}")
        problem = f"{{}} in the feature {name!r} is not a finite number with a decimal {decimal}."
        sheet.refuse(bad, column, f"{problem} {remedy}")
    return values


def _plain(cells: Any, decimal: str) -> np.ndarray:
    """The quick way, for columns that Arrow can convert as they are."""
    if decimal == "comma" and not _is_typed(cells):
        return _formatted(cells, decimal)
    return np.asarray(cells.cast(pa.float64(), safe=False))


def _formatted(cells: Any, decimal: str) -> np.ndarray:
    """NaN where a cell is neither a number nor a truth value."""
    mark, group = MARKS[decimal]
    truth = pc.index_in(pc.utf8_lower(cells), pa.array(TRUTH)).cast(pa.float64())
    digits = pc.if_else(_written_as(cells, decimal), cells, None)
    digits = pc.replace_substring_regex(digits, f"[{group}{SPACERS}]", "")
    digits = pc.replace_substring(pc.replace_substring(digits, mark, "."), "−", "-")
    return np.asarray(pc.coalesce(digits.cast(pa.float64()), truth))
