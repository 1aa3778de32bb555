"""A column that remembers its file and its row numbers, so that a fault can be located."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from propagation.errors import InputError
from runner.data.raw import spread

# The row numbers of pandas and R: without a name, or as they are called once read and saved again.
UNNAMED = re.compile(r"|Unnamed: [0-9]+(\.[0-9]+|_[xy])*|level_0|\.\.\.[0-9]+")
# A whole number with decimals, such as 7.0. Three zeros are left alone, as they may be thousands.
WHOLE = r"^(-?[0-9]+)[.,](?:0|00|00000*)$"
NO_VALUE = ["", "na", "n/a", "#n/a", "n.a.", "nan", "<na>", "null", "\\n", "none", "nat"]
NO_VALUE += ["-", "--", "?", "unknown", "missing"]
NEXT_FILE = np.int64(2**32)


@dataclass(frozen=True, eq=False)
class Column:
    """`rows` counts from 1 as a spreadsheet does. `separator` is None for a Parquet file.

    A column may go on in the `further` files. Each of them adds `NEXT_FILE` to its rows' numbers.
    """

    path: Path
    name: str
    cells: Any
    rows: np.ndarray
    separator: str | None = None
    further: tuple[Path, ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def is_nested(self) -> bool:
        return bool(pa.types.is_nested(self.cells.type))

    @cached_property
    def text(self) -> Any:
        """The cells as text, with "" where there is none."""
        cells = self.cells
        if self.separator is not None:
            return cells
        if self.is_nested:
            texts = ["" if cell is None else str(cell) for cell in cells.to_pylist()]
            return pa.array(texts, pa.string())
        if pa.types.is_floating(cells.type):
            cells = pc.if_else(pc.is_nan(cells), None, cells)
            with suppress(pa.ArrowInvalid):  # Long whole numbers would get an exponent.
                cells = cells.cast(pa.int64())
        try:
            return pc.utf8_trim_whitespace(cells.cast(pa.string())).fill_null("")
        except pa.ArrowException:
            raise InputError(f"{self.path}: {self.name!r} should hold text or numbers.") from None

    def gaps(self) -> np.ndarray:
        """The rows that are empty, or say that they have no value."""
        return np.asarray(pc.is_in(pc.utf8_lower(self.text), pa.array(NO_VALUE)))

    def matches(self, pattern: str) -> np.ndarray:
        return np.asarray(pc.match_substring_regex(self.text, pattern))

    def lowered(self) -> tuple[list[str], np.ndarray]:
        """Like `distinct`, in lower case and with 7 for 7.0."""
        cells, places = self.distinct()
        return [whole(cell).lower() for cell in cells], places

    def distinct(self) -> tuple[list[str], np.ndarray]:
        """The different cells in the order of their first rows, and each row's place among them."""
        different = self.text.unique()
        return different.to_pylist(), np.asarray(pc.index_in(self.text, different))

    def top(self, count: int) -> list[str]:
        return list(self.take(np.arange(min(count, len(self)))).text.to_pylist())

    def take(self, places: Any) -> Self:
        return replace(self, cells=self.cells.take(places), rows=self.rows[places])

    def padded(self, count: int) -> Self:
        """With empty cells up to `count`."""
        places = np.arange(count)
        cells = self.cells.take(pa.array(places, mask=places >= len(self)))
        cells = cells if self.separator is None else cells.fill_null("")
        return replace(self, cells=cells, rows=np.pad(self.rows, (0, count - len(self)), "edge"))

    def sample(self, size: int = 1000) -> Self:
        """Up to `size` cells that have a value."""
        picked = self.take(spread(np.arange(len(self)), size))
        if picked.gaps().sum() > 0.9 * len(picked):
            return self.take(spread(np.flatnonzero(~self.gaps()), size))
        return picked.take(np.flatnonzero(~picked.gaps()))

    def refuse(self, bad: Any, problem: str) -> None:
        """Report the first row that the mask marks. `{}` in `problem` stands for its cell."""
        places = np.flatnonzero(np.asarray(bad))
        if places.size:
            cell = shortened(self.take(places[:1]).text[0].as_py())
            more = f" ({places.size:,} rows have this problem.)" if places.size > 1 else ""
            message = problem.replace("{}", repr(cell), 1)
            raise InputError(f"{self.where(places[0])}: {message}{more}")

    def where(self, place: int) -> str:
        file, row = divmod(int(self.rows[place]), NEXT_FILE)
        return f"{(self.path, *self.further)[file]}, row {row}"


def lookup(columns: Sequence[Column], name: str) -> Column | None:
    """The column of this name. Letter case matters only to break a tie."""
    found = [column for column in columns if folded(column.name) == folded(name)]
    found = [column for column in found if column.name == name] or found
    if len(found) > 1 and found[0].path == found[1].path:
        raise InputError(f"{found[0].path} has {len(found)} columns called {name!r}. Rename one.")
    return found[0] if found else None


def find(columns: Sequence[Column], name: Any, key: str) -> Column:
    """The column that the setting `key` gives, by its name or by its place counted from 1."""
    found = lookup(columns, str(name))
    if found is not None:
        return found
    if str(name).isdecimal() and 1 <= int(name) <= len(columns):
        return columns[int(name) - 1]
    raise InputError(
        f"{columns[0].path} has no column {str(name)!r}. "
        f"Set dataset.{key} to one of: {listed(columns)}"
    )


def listed(columns: Iterable[Column], length: int = 300) -> str:
    return shortened(", ".join(column.name or "(no name)" for column in columns), length)


def folded(name: str) -> str:
    """A header without what people vary: letter case, spaces and the encoding of accents."""
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFC", name).casefold())


def words(name: str) -> list[str]:
    """The words and numbers of a header, without the type or group that a graph database adds."""
    name = re.sub(r"(?i):(int|long|float|double|boolean|string)(\[\])?$|(?<=:ID)\(.*\)$", "", name)
    name = re.sub(r"(?<=_ID)\(.*\)$|(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W\d_]+|[0-9]+", name.casefold())


def bare(name: str) -> str:
    """The same for Node ID, nodeId, node_id and ~node.id."""
    return "".join(words(name))


def plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def shortened(text: str, length: int = 60) -> str:
    return text if len(text) <= length else f"{text[:length]}..."


def pattern_of(name: str) -> str:
    """The same for texts that differ only in their numbers, such as n7 and n12."""
    return re.sub(r"[0-9][0-9.]*", "0", name)


def whole(text: str, pattern: str = WHOLE) -> str:
    """7 for 7.0. Any other text stays as it is."""
    return re.sub(pattern, r"\1", text) if text.endswith("0") else text


def places_in(cells: Any, ids: Any) -> np.ndarray:
    """Each cell's place among the ids, or -1. Where nothing else matches, 7.0 matches 7."""
    found = pc.index_in(cells, ids)
    if found.null_count:
        found = pc.coalesce(found, pc.index_in(as_whole(cells), as_whole(ids)))
    return np.asarray(found.fill_null(-1))


def as_whole(cells: Any) -> Any:
    return pc.replace_substring_regex(cells, WHOLE, r"\1")
