"""What a report is made of, apart from any format. All strings are plain text."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any


@dataclass(frozen=True)
class Cell:
    """`numbers` are the unrounded values behind the text, which get columns in a CSV file.

    `remarks` become footnotes, and in a CSV file a column.
    """

    text: str
    numbers: Mapping[str, float | None] = field(default_factory=dict)
    strong: bool = False
    remarks: tuple[str, ...] = ()


@dataclass
class Table:
    """The first `labels` columns name a row. The terminal shows only `headline` tables.

    `details`, if there are any, are a second line of the header.
    """

    name: str
    title: str
    header: list[str]
    rows: list[list[Cell]]
    labels: int = 1
    notes: list[str] = field(default_factory=list)
    headline: bool = True
    details: list[str] = field(default_factory=list)

    @cached_property
    def footnotes(self) -> dict[str, str]:
        """A letter for each remark on a cell. Ask for it only once all rows are there."""
        remarks = dict.fromkeys(text for row in self.rows for cell in row for text in cell.remarks)
        return {text: chr(ord("a") + i % 26) * (1 + i // 26) for i, text in enumerate(remarks)}

    def marks(self, cell: Cell) -> str:
        return ",".join(sorted(self.footnotes[text] for text in cell.remarks))

    @property
    def beneath(self) -> list[str]:
        """The footnotes, and then the notes."""
        return [f"({mark}) {text}" for text, mark in self.footnotes.items()] + self.notes


@dataclass
class Figure:
    """`draw` fills an empty matplotlib figure of `size` inches. A `title` is drawn above it."""

    name: str
    caption: str
    size: tuple[float, float]
    draw: Callable[[Any], None]
    title: str = ""


@dataclass
class Section:
    """`name` is its folder in the report, and `files` holds further texts by path within it."""

    name: str
    title: str
    tables: list[Table] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)


def slug(text: str) -> str:
    """A name in any script that is safe in a path, a link and LaTeX's \\input."""
    words = re.sub(r"[^\w-]+", "-", text).strip("-")
    # A file name is limited in bytes, and a Chinese character takes three.
    return words.encode()[:120].decode(errors="ignore") or "unnamed"


def distinct(name: str, taken: set[str]) -> str:
    """A slug that is not in `taken`, to which it is added."""
    chosen, count = slug(name), 1
    while chosen.lower() in taken:
        count += 1
        chosen = f"{slug(name)}-{count}"
    taken.add(chosen.lower())
    return chosen
