"""Tables and sections as text in each format. Whatever a name holds, it stays text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from string import ascii_letters
from typing import Any

from pylatexenc.latexencode import (
    RULE_REGEX,
    UnicodeToLatexConversionRule,
    UnicodeToLatexEncoder,
    unicode_to_latex,
)

from runner.report import fonts
from runner.report.document import Cell, Section, Table

GREEK = re.compile("[Α-Ωα-ω]")
BEYOND_PDFLATEX = re.compile("[^ -~À-ĥĨ-ķĹ-ľŁ-ňŊ-ťŨ-ž±–…]+")
"""What pdfLaTeX cannot set as text without further packages."""


def one_line(text: str) -> str:
    """Line breaks and control characters, such as a terminal's escapes, become spaces."""
    return "".join(character if character.isprintable() else " " for character in text)


def _foreign(found: re.Match[str]) -> str:
    """Other scripts are kept for LuaLaTeX and XeLaTeX. pdfLaTeX gets a stand-in that compiles."""
    if GREEK.fullmatch(found[0]):
        return str(unicode_to_latex(found[0]))
    bare = (c for c in unicodedata.normalize("NFD", found[0]) if not unicodedata.combining(c))
    letters = (c if c in ascii_letters or GREEK.match(c) else f"(U+{ord(c):04X})" for c in bare)
    stand_in = unicode_to_latex("".join(letters))
    return f"\\ifdefined\\Umathcode{{}}{found[0]}\\else{{}}{stand_in}\\fi{{}}"


LATEX_RULES = [
    (BEYOND_PDFLATEX, _foreign),
    # Braces keep [ and * from being a line break's arguments, and -- and `` from fusing.
    # They also keep accented letters, for some of which pylatexenc has the wrong accent.
    (re.compile(r"""[\[\]*`'"À-ž]|-(?=-)"""), r"{\g<0>}"),
    (re.compile(r"(?<![\w-])-(?=\d)"), "$-$"),
    (re.compile(r"\|"), r"\\textbar{}"),
]
LATEX = UnicodeToLatexEncoder(
    conversion_rules=[UnicodeToLatexConversionRule(RULE_REGEX, LATEX_RULES), "defaults"]
)


@lru_cache(maxsize=4096)
def latex_text(text: str) -> str:
    return str(LATEX.unicode_to_latex(one_line(text)))


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#$~])", r"\\\1", one_line(text))


def grouped(table: Table, page: int = 0) -> list[list[Cell]]:
    """The rows as a reader wants them: a label that repeats the row above is left out.

    The first row of each `page` of so many rows keeps its labels.
    """
    rows, above = [], [Cell("")] * len(table.header)
    for index, row in enumerate(table.rows):
        same, most = 0, 0 if page and index % page == 0 else table.labels - 1
        while same < most and row[same].text == above[same].text:
            same += 1
        rows.append([Cell("")] * same + row[same:])
        above = row
    return rows


def _aligned(rows: Sequence[Sequence[str]], labels: int) -> list[list[str]]:
    widths = [max(3, *map(_width, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, text: str) -> str:
        space = " " * (widths[column] - _width(text))
        return text + space if column < labels else space + text

    return [[padded(column, text) for column, text in enumerate(row)] for row in rows]


def _width(text: str) -> int:
    """In a terminal's cells, of which a Chinese character takes two."""
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def _marked(table: Table, cell: Cell) -> str:
    """The marks come first, so that the digits of a column stay aligned."""
    return f"({table.marks(cell)}) {cell.text}" if cell.remarks else cell.text


def terminal_table(table: Table) -> str:
    head = [table.header, *filter(None, [table.details])]
    texts = [*head, *([_marked(table, cell) for cell in row] for row in grouped(table))]
    rows = _aligned([list(map(one_line, row)) for row in texts], table.labels)
    rows.insert(len(head), ["-" * _width(text) for text in rows[0]])
    lines = ["  ".join(row).rstrip() for row in rows]
    return "\n".join([one_line(table.title), *lines, *map(one_line, table.beneath)])


def terminal(sections: Sequence[Section]) -> str:
    blocks = []
    for section in sections:
        blocks.append(f"{one_line(section.title)}\n{'=' * _width(section.title)}")
        said: list[str] = []
        for table in (table for table in section.tables if table.headline):
            notes = [note for note in table.notes if note not in said]
            blocks.append(terminal_table(replace(table, notes=notes)))
            said += notes
        blocks.append("\n".join(map(one_line, section.notes)))
    return "\n\n".join(filter(None, blocks))


def markdown_table(table: Table) -> str:
    def text(cell: Cell) -> str:
        escaped = markdown_text(_marked(table, cell))
        return f"**{escaped}**" if cell.strong else escaped

    header = list(map(markdown_text, table.header))
    rule = ["---" if i < table.labels else "---:" for i in range(len(header))]
    details = filter(None, [list(map(markdown_text, table.details))])
    rows = [header, rule, *details, *(list(map(text, row)) for row in grouped(table))]
    body = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join([body, *map(markdown_text, table.beneath)])


def markdown(sections: Sequence[Section]) -> str:
    def titled(tables: Iterable[Table]) -> list[str]:
        return [f"### {markdown_text(table.title)}\n\n{markdown_table(table)}" for table in tables]

    blocks = ["# smoothgraph report"]
    for section in sections:
        blocks += [f"## {markdown_text(section.title)}", *map(markdown_text, section.notes)]
        blocks += titled(table for table in section.tables if table.headline)
        for figure in section.figures:
            image = f"![{figure.name}]({section.name}/{figure.name}.png)"
            blocks += [image, markdown_text(figure.caption)]
        blocks += titled(table for table in section.tables if not table.headline)
    return "\n\n".join(blocks) + "\n"


def flat(table: Table) -> tuple[list[str], list[list[Any]]]:
    """Distinct column names, and rows in which each text is followed by its numbers and remarks.

    The first row also has the table's notes.
    """
    header: list[str] = []
    rows: list[list[Any]] = [[] for _ in table.rows]
    for index, title in enumerate(table.header):
        name = f"{table.header[index - 1]} {title}" if table.header.count(title) > 1 else title
        keys = list(dict.fromkeys(key for row in table.rows for key in row[index].numbers))
        remarked = any(row[index].remarks for row in table.rows)
        header += [name, *(f"{name} {key}" for key in keys), *[f"{name} note"] * remarked]
        for values, row in zip(rows, table.rows, strict=True):
            values += [row[index].text, *map(row[index].numbers.get, keys)]
            values += [" ".join(row[index].remarks)] * remarked
        if table.details and table.details[index]:
            header.append(f"{name} measure")
            rows = [[*values, table.details[index]] for values in rows]
    if table.notes and rows:
        place = len(header) - (header[-1] == "rank")  # The main table ends with that column.
        header.insert(place, "Notes")
        for index, values in enumerate(rows):
            values.insert(place, "" if index else " ".join(table.notes))
    return header, rows


@cache
def _templates(language: str) -> Any:
    import jinja2

    options: dict[str, Any] = {"autoescape": True}
    if language == "latex":
        options = {"variable_start_string": "<<", "variable_end_string": ">>"}
        options |= {"block_start_string": "<%", "block_end_string": "%>"}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("runner.report"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **options,
    )
    environment.filters |= {"tex": latex_text, "grouped": grouped}
    return environment


def filled(template: str, **values: Any) -> str:
    """One of the files in templates/, such as "table.tex"."""
    environment = _templates("html" if template.endswith(".html") else "latex")
    return str(environment.get_template(f"{template}.jinja").render(**values))


def latex_fonts(sections: Sequence[Section]) -> list[str]:
    """The font families that LuaLaTeX needs for the names in other scripts."""
    foreign = BEYOND_PDFLATEX.findall(one_line(markdown(sections)))
    words = [word for word in foreign if not GREEK.fullmatch(word)]
    return fonts.covering(frozenset("".join(words)))[0] if words else []
