"""The table of nodes: its header, and the columns of ids, labels and the split."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from propagation.errors import InputError
from runner.data.table.sheet import Sheet, folded, heads, is_parquet, read_parquet, read_text

log = logging.getLogger(__name__)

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
    return sheet, place


def ids_in(sheet: Sheet, column: int) -> Any:
    ids = sheet.text(column)
    sheet.refuse(pc.equal(ids, ""), column, "the id is empty. Fill it in or remove the row.")
    first = np.asarray(pc.index_in(ids, ids))
    if (repeated := first != np.arange(len(first))).any():
        earlier = sheet.rows[first[repeated.argmax()]]
        sheet.refuse(repeated, column, f"node {{}} is already in row {earlier}. List it once.")
    return ids


def classes_in(sheet: Sheet, column: int) -> tuple[np.ndarray, list[str]]:
    """Classes are in sorted order, so that the order of the rows does not matter."""
    cells = sheet.text(column)
    names = sorted(set(cells.unique().to_pylist()) - {""}, key=_natural)
    spellings: dict[str, str] = {}
    for name in names:
        if (other := spellings.setdefault(folded(name), name)) != name and name[0] != "-":
            log.warning("%s: the labels %r and %r count as two classes", sheet.path, other, name)
    return np.asarray(pc.index_in(cells, pa.array(names, pa.string())).fill_null(-1)), names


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
    candidates = [
        (len(wanted & set(map(folded, cells))), len(cells) > 1, -number, separator != " ")
        + (len(cells), separator, cells)
        for separator, rows in heads(path, encoding).items()
        for number, cells in enumerate(rows)
    ]
    if not candidates:
        raise InputError(f"{path} does not start like a table. Save it as CSV.")
    _, _, above, _, _, separator, names = max(candidates)
    header = Sheet(path, names, [], np.empty(0))
    for key, name in named.items():
        header.find(name, key)
    return read_text(path, encoding, separator, names, skip=1 - above)


def _natural(name: str) -> tuple[int, int, str]:
    return (0, int(name), name) if re.fullmatch(r"-?[0-9]{1,18}", name) else (1, 0, name)
