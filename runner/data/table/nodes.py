"""The table of nodes: its header, and the columns of ids, labels and the split."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from propagation.errors import InputError
from runner.data.table.sheet import Sheet, folded, heads, is_parquet, read_parquet, read_text

SUMMARIES = ("total", "totals", "grand total", "sum", "average", "mean")
PART_NAMES = (("train", "training"), ("valid", "val", "validation"), ("test", "testing"))


def read_nodes(path: Path, named: Mapping[str, str], encoding: str) -> tuple[Sheet, dict[str, int]]:
    """The table, and the place of the column that each setting in `named` names."""
    sheet = read_parquet(path) if is_parquet(path) else _below_header(path, named, encoding)
    place = {key: sheet.find(name, key) for key, name in named.items()}
    if len(set(place.values())) < len(place):
        raise InputError(f"dataset.{' and dataset.'.join(place)} should name different columns.")
    if not len(sheet.rows):
        raise InputError(f"{path} has a header and no nodes.")
    ids, labels = (sheet.text(place[key]) for key in ("id_column", "label_column"))
    again = pc.and_(
        pc.equal(ids, sheet.names[place["id_column"]]),
        pc.equal(labels, sheet.names[place["label_column"]]),
    )
    sheet.refuse(again, place["id_column"], "the header appears again. Remove this row.")
    if ids[-1].as_py().casefold() in SUMMARIES and not labels[-1].as_py():
        problem = "{} looks like a summary. Remove the row, or move it up if it is a node."
        sheet.refuse(sheet.rows == sheet.rows[-1], place["id_column"], problem)
    return sheet, place


def ids_in(sheet: Sheet, column: int) -> Any:
    ids = sheet.text(column)
    sheet.refuse(pc.equal(ids, ""), column, "the id is empty. Fill it in or remove the row.")
    first = np.asarray(pc.index_in(ids, ids))
    if (repeated := first != np.arange(len(first))).any():
        earlier = sheet.rows[first[repeated.argmax()]]
        sheet.refuse(repeated, column, f"node {{}} is already in row {earlier}. List it once.")
    return ids


def classes_in(sheet: Sheet, column: int, allow_similar: bool) -> tuple[np.ndarray, list[str]]:
    """Classes are in sorted order, so that the order of the rows does not matter."""
    cells = sheet.text(column)
    written = [text for text in cells.unique().to_pylist() if text]
    composed = [unicodedata.normalize("NFC", text) for text in written]
    spellings: dict[str, str] = {}
    for text, name in zip(written, composed, strict=True):
        other = spellings.setdefault(
            unicodedata.normalize("NFKC", name).casefold().strip("."), name
        )
        if other != name and not allow_similar:
            problem = (
                f"the label {{}} is also written {other!r}. Use one spelling, "
                "or keep both as classes with dataset.similar_labels=true."
            )
            sheet.refuse(pc.equal(cells, text), column, problem)
    number = {name: i for i, name in enumerate(sorted(set(composed), key=_natural))}
    places = pc.index_in(cells, pa.array(written, pa.string())).fill_null(-1)
    return np.array([*map(number.get, composed), -1])[np.asarray(places)], list(number)


def split_in(sheet: Sheet, column: int, labels: np.ndarray) -> list[np.ndarray]:
    cells = pc.utf8_lower(sheet.text(column))
    masks = [np.asarray(pc.is_in(cells, pa.array(names))) for names in PART_NAMES]
    assigned = np.any(masks, axis=0)
    unknown = ~assigned & np.asarray(pc.not_equal(cells, ""))
    sheet.refuse(unknown, column, "the split {} should be train, valid, test or empty.")
    problem = "the node is in {} but has no label. Give it one, or leave its split empty."
    sheet.refuse(assigned & (labels < 0), column, problem)
    return masks


def _below_header(path: Path, named: Mapping[str, str], encoding: str) -> Sheet:
    """The header is the first row that holds the most of the named columns."""
    wanted = {folded(name) for name in named.values()}
    options = heads(path, encoding)

    def fit(place: tuple[str, int]) -> tuple[int, ...]:
        separator, number = place
        cells = options[separator][number]
        found = len(wanted.intersection(map(folded, cells)))
        return found, len(cells) > 1, separator != " ", -number, len(cells)

    places = [(separator, i) for separator, rows in options.items() for i in range(len(rows))]
    if not places:
        raise InputError(f"{path} does not start like a table. Save it as CSV.")
    separator, number = max(places, key=fit)
    names = options[separator][number]
    header = Sheet(path, names, [], np.empty(0))
    for key, name in named.items():
        header.find(name, key)
    return read_text(path, encoding, separator, names, skip=number + 1)


def _natural(name: str) -> tuple[int, int, str]:
    return (0, int(name), name) if re.fullmatch(r"-?[0-9]{1,18}", name) else (1, 0, name)
