"""Several files as one table of nodes, such as train.csv, val.csv and test.csv."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from propagation.errors import InputError
from runner.data.request import short_names
from runner.data.splits import PARTS
from runner.data.table import nodes, parts
from runner.data.table.column import NEXT_FILE, Column, folded, lookup, words


def read_stacked(
    paths: Sequence[Path], expected: list[str], encoding: str
) -> tuple[list[Column], dict[str, Path]]:
    """The columns, matched by name, and for those that a file lacks, that file.

    If the files are named after the parts of a split, the column `file_split` says so.
    """
    tables: list[list[Column]] = []
    names: dict[str, str] = {}
    for path in paths:
        tables.append(nodes.read_table(path, [*expected, *names.values()], encoding))
        for column in tables[-1]:
            names.setdefault(folded(column.name), column.name)
    columns, lacking = [], {}
    for name in names.values():
        pieces = [lookup(table, name) for table in tables]
        if None in pieces:
            lacking[name] = paths[pieces.index(None)]
        columns.append(_stacked(name, pieces, tables))
    if lacking and any(table[0].name == "1" for table in tables):
        file = next(iter(lacking.values()))
        raise InputError(f"{file} has other columns than the rest. Give each file a header.")
    if {"train", "test"} & {*(said := _parts_named(paths))}:
        cells = pa.array(said).take(columns[0].rows // NEXT_FILE)
        columns.append(replace(columns[0], name="file_split", cells=cells, separator=","))
    return columns, lacking


def _stacked(name: str, pieces: list[Column | None], tables: list[list[Column]]) -> Column:
    """A file that lacks the column gives empty cells. Cells of different types become text."""
    given = [piece for piece in pieces if piece is not None]
    typed = len({p.cells.type for p in given}) == 1 and all(p.separator is None for p in given)
    empty = pa.scalar(None, given[0].cells.type) if typed else pa.scalar("")
    cells = [
        pa.repeat(empty, len(table[0])) if piece is None else piece.cells if typed else piece.text
        for piece, table in zip(pieces, tables, strict=True)
    ]
    rows = [table[0].rows + place * NEXT_FILE for place, table in enumerate(tables)]
    first, *further = (table[0].path for table in tables)
    separator = None if typed else given[0].separator or ","
    return Column(
        first, name, pa.chunked_array(cells), np.concatenate(rows), separator, (*further,)
    )


def _parts_named(paths: Sequence[Path]) -> list[str]:
    """For each file, train, valid, test or nothing, by its name or else by its folder's."""
    names = short_names(paths)
    shared = set.intersection(*(set(words(name)) for name in names))
    said = []
    for folder, _, file in (name.rpartition("/") for name in names):
        own, above = ({*map(parts.part_of, {*words(n)} - shared)} - {None} for n in (file, folder))
        found = own or above
        said.append(PARTS[found.pop() or 0] if len(found) == 1 else "")
    return said
