"""A CSV, TSV or Parquet file as columns that remember their row numbers."""

import codecs
import csv
import io
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import psutil
import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv as arrow_csv

from propagation.errors import InputError
from runner.data.formats import numbered, reading

SEPARATORS = "\t;,| "
HEAD_ROWS = 100
HEAD_CHARACTERS = 2**22
BLOCK_BYTES = 2**23
MEMORY_PER_BYTE, PACKED_RATIO = 4, 3
SPREADSHEETS = (".xls", ".xlsx", ".xlsm", ".ods")

Rows = list[list[str]]


@dataclass(frozen=True)
class Sheet:
    """`rows` counts from 1 as a spreadsheet does, with the title, header and empty rows."""

    path: Path
    names: list[str]
    columns: list[Any]
    rows: np.ndarray
    separator: str | None = None

    def text(self, column: int) -> Any:
        """The cells as text, with "" where there is none."""
        cells = self.columns[column]
        if self.separator is not None:
            return cells
        if pa.types.is_floating(cells.type):
            cells = pc.if_else(pc.is_nan(cells), None, cells)
        try:
            return pc.utf8_trim_whitespace(cells.cast(pa.string())).fill_null("")
        except pa.ArrowException:
            raise InputError(
                f"{self.path}: column {self.names[column]!r} should hold text or numbers."
            ) from None

    def find(self, name: str, key: str) -> int:
        """The column that the setting `key` names. Letter case matters only to break a tie."""
        found = [i for i, other in enumerate(self.names) if folded(other) == folded(name)]
        if len(found) > 1:
            found = [i for i in found if self.names[i] == name] or found
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns called {name!r}. Rename one.")
        if not found:
            raise InputError(
                f"{self.path} has no column {name!r}. "
                f"Set dataset.{key} to one of: {shortened(', '.join(self.names), 300)}"
            )
        return found[0]

    def refuse(self, bad: Any, column: int, problem: str) -> None:
        """Report the first row that the mask marks. `{}` in `problem` stands for its cell."""
        if (places := np.flatnonzero(np.asarray(bad))).size:
            cell = shortened(self.text(column)[int(places[0])].as_py())
            more = f" ({places.size:,} rows have this problem.)" if places.size > 1 else ""
            message = problem.replace("{}", repr(cell), 1)
            raise InputError(f"{self.path}, row {self.rows[places[0]]}: {message}{more}")

    def without_empty_rows(self) -> Self:
        filled = np.zeros(len(self.rows), bool)
        for number, cells in enumerate(self.columns):
            if filled.all():
                break
            textual = pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)
            present = pc.not_equal(self.text(number), "") if textual else cells.is_valid()
            filled |= np.asarray(present)
        if filled.all():
            return self
        columns = [cells.filter(filled) for cells in self.columns]
        return replace(self, columns=columns, rows=self.rows[filled])


def folded(name: str) -> str:
    """A header without what people vary: letter case, spaces and the encoding of accents."""
    words = unicodedata.normalize("NFC", name).casefold().replace("_", " ").replace("-", " ")
    return "".join(words.split())


def shortened(text: str, length: int = 60) -> str:
    return text if len(text) <= length else f"{text[:length]}..."


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def read_parquet(path: Path) -> Sheet:
    from pyarrow import parquet

    _refuse_if_too_large(path)
    with reading(path):
        table = parquet.ParquetFile(path).read()
    # pandas adds this column for an index that has no name.
    names = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    return Sheet(path, names, table.columns, np.arange(1, len(table) + 1)).without_empty_rows()


def heads(path: Path, encoding: str) -> dict[str, Rows]:
    """The first rows of a text file, as each separator would split them."""
    if path.suffix.lower() in SPREADSHEETS:
        raise InputError(f"{path} is a workbook. Save the sheet as CSV UTF-8.")
    _refuse_if_too_large(path)
    with _opened(path, encoding) as stream:
        head = io.TextIOWrapper(stream, encoding, newline="").read(HEAD_CHARACTERS)
    if "\0" in head:
        raise _not_text(path, encoding)
    if not (head := head.removeprefix("\ufeff")).strip():
        raise InputError(f"{path} is empty.")
    return {separator: _split(head, separator) for separator in SEPARATORS}


def read_text(path: Path, encoding: str, separator: str, names: list[str], skip: int) -> Sheet:
    """The rows after the first `skip`, with trimmed cells. Short rows end in empty cells."""
    uneven: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number] = row.text
        return "skip"

    keys = numbered(len(names))
    with _opened(path, encoding) as stream:
        table = arrow_csv.read_csv(
            stream,
            # Only without threads does Arrow know the numbers of the uneven rows.
            arrow_csv.ReadOptions(
                column_names=keys, encoding=encoding, use_threads=False, block_size=BLOCK_BYTES
            ),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
        )
    rows = np.delete(np.arange(1, len(table) + len(uneven) + 1), [row - 1 for row in uneven])
    table, rows = table.slice(np.searchsorted(rows, skip, "right")), rows[rows > skip]
    with reading(path):
        late = {
            row: _evened(path, row, t, separator, keys) for row, t in uneven.items() if row > skip
        }
    if late:
        rows = np.concatenate([rows, list(late)])
        extra = pa.Table.from_pylist(list(late.values()), table.schema)
        table, rows = pa.concat_tables([table, extra]).take(np.argsort(rows)), np.sort(rows)
    columns = table.columns
    del table
    for number, cells in enumerate(columns):
        columns[number] = pc.utf8_trim_whitespace(cells)
    sheet = Sheet(path, names, columns, rows, separator).without_empty_rows()
    if len(sheet.rows) and _ends_in_quotes(sheet):
        raise _open_quote(path, sheet.rows[-1])
    return sheet


def _split(text: str, separator: str) -> Rows:
    rows: Rows = []
    try:
        for row in islice(
            csv.reader(io.StringIO(text, newline=""), delimiter=separator), HEAD_ROWS
        ):
            rows.append([cell.strip() for cell in row])
    except csv.Error:
        pass  # A cell too long for the csv module: a wide table split by the wrong separator.
    return rows


def _evened(path: Path, row: int, text: str, separator: str, keys: list[str]) -> dict[str, str]:
    if text.count('"') % 2 and "\n" in text:
        raise _open_quote(path, row)
    cells = next(csv.reader([text], delimiter=separator), [])
    if any(cell.strip() for cell in cells[len(keys) :]):
        raise InputError(
            f"{path}, row {row}: {len(cells)} cells, but the table has {len(keys)} columns. "
            f"Put quotes around cells that contain {separator!r}."
        )
    return dict(zip(keys, cells + [""] * len(keys), strict=False))


def _ends_in_quotes(sheet: Sheet) -> bool:
    """A quote that never closes makes one last cell of the rest of the file."""
    lines = sheet.columns[-1][-1].as_py().splitlines()[1:]
    width = len(sheet.names)
    return bool(lines) and all(line.count(sheet.separator) >= width - 1 for line in lines if line)


def _open_quote(path: Path, row: int) -> InputError:
    return InputError(f'{path}, row {row}: a quote (") opens and never closes. Close or remove it.')


@contextmanager
def _opened(path: Path, encoding: str) -> Iterator[Any]:
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise InputError(f"dataset.encoding={encoding} is unknown. Try cp1252 or utf-16.") from None
    compression = "gzip" if path.suffix.lower() == ".gz" else None
    with reading(path), pa.input_stream(path, compression) as stream:
        try:
            yield stream
        except (UnicodeError, pa.ArrowInvalid) as error:
            if isinstance(error, UnicodeError) or "UTF8" in str(error):
                raise _not_text(path, encoding) from error
            raise


def _not_text(path: Path, encoding: str) -> InputError:
    return InputError(
        f"{path} is not {encoding} text. Save it as CSV UTF-8, or name its encoding, "
        "such as dataset.encoding=cp1252 or utf-16."
    )


def _refuse_if_too_large(path: Path) -> None:
    packed = is_parquet(path) or path.suffix.lower() == ".gz"
    needed = path.stat().st_size * MEMORY_PER_BYTE * (PACKED_RATIO if packed else 1)
    if needed > (total := psutil.virtual_memory().total):
        raise InputError(
            f"Reading {path} takes about {needed / 1e9:,.0f} GB, and the machine has "
            f"{total / 1e9:,.0f} GB. Drop unused columns, or give dataset.features as an .npy file."
        )
