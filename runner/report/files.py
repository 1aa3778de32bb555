"""Writes sections into a folder, in every format."""

import io
import re
import warnings
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from propagation.errors import InputError
from runner.report import fonts, render
from runner.report.document import Figure, Section, distinct
from runner.store import replacing
from runner.store.spreadsheet import csv_text

WRITTEN = ".written"
STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "0.92",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "figure.constrained_layout.wspace": 0.06,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "figure.dpi": 200,
    "savefig.dpi": "figure",
    # Otherwise every drawing measures each panel to place its title.
    "axes.titley": 1.0,
    # Publishers refuse the default Type 3 fonts.
    "pdf.fonttype": 42,
    # A name with dollar signs is no formula.
    "text.parse_math": False,
    "text.usetex": False,
}


def pictures(figure: Figure) -> tuple[dict[str, bytes], str]:
    """The figure as `png` and `pdf`, and its characters that no installed font has."""
    import matplotlib
    import matplotlib.figure
    import matplotlib.text
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    def drawn() -> matplotlib.figure.Figure:
        figure.draw(canvas := matplotlib.figure.Figure(figure.size, layout="constrained"))
        if figure.title:
            canvas.suptitle(figure.title, fontsize=9)
        return canvas

    found = {}
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas = drawn()
        text = "".join(label.get_text() for label in canvas.findobj(matplotlib.text.Text))
        families, lacking = fonts.covering(fonts.beyond_default(text))
        if families:
            matplotlib.rcParams["font.family"] = ["DejaVu Sans", *families]
            canvas = drawn()
        # With a layout engine, each format would be drawn twice.
        ConstrainedLayoutEngine().execute(canvas)
        canvas.set_layout_engine(None)
        for kind, metadata in {"png": {}, "pdf": {"CreationDate": None}}.items():
            canvas.savefig(buffer := io.BytesIO(), format=kind, metadata=metadata)
            found[kind] = buffer.getvalue()
    return found, lacking


def write(sections: Sequence[Section], out: Path) -> None:
    """report.html, .md and .tex, and a folder per section. Repeated names get a number."""
    folders: set[str] = set()
    images = {}
    for section in sections:
        section.name = distinct(section.name, folders)
        folder, taken, contents = out / section.name, set[str](), dict[str, str | bytes]()
        for table in section.tables:
            table.name = distinct(table.name, taken)
            header, rows = render.flat(table)
            contents[f"{table.name}.csv"] = csv_text([header, *rows])
            label = f"tab:{section.name}:{table.name}"
            contents[f"{table.name}.tex"] = render.filled("table.tex", table=table, label=label)
            bare = render.filled("tabular.tex", table=table, rows=render.grouped(table))
            contents[f"{table.name}.tabular.tex"] = bare
        for figure in section.figures:
            figure.name = distinct(figure.name, taken)
            drawn, lacking = pictures(figure)
            note = f"No installed font has {lacking}. For the figures, install one, such as Noto."
            if lacking and note not in section.notes:
                section.notes.append(note)
            images[f"{section.name}/{figure.name}"] = b64encode(drawn["png"]).decode()
            contents |= {f"{figure.name}.{kind}": content for kind, content in drawn.items()}
        stale = _written_before(folder) - contents.keys()
        for name, content in (contents | section.files | {WRITTEN: "\n".join(contents)}).items():
            save(folder / name, content)
        for name in stale:
            (folder / name).unlink(missing_ok=True)
    save(out / "report.md", render.markdown(sections))
    families = render.latex_fonts(sections)
    save(out / "report.tex", render.filled("report.tex", sections=sections, fonts=families))
    save(out / "report.html", render.filled("report.html", sections=sections, images=images))


def _written_before(folder: Path) -> set[str]:
    """The tables and figures of the report that is being replaced. Other files are the user's."""
    if (folder / WRITTEN).is_file():
        return {Path(name).name for name in (folder / WRITTEN).read_text("utf-8").split()}
    # Without that list, the files are those that the old page shows.
    page = folder.parent / "report.tex"
    text = page.read_text("utf-8", "replace") if page.is_file() else ""
    shown = re.findall(rf"\{{{re.escape(folder.name)}/([\w-]+)\.(?:tex|pdf)\}}", text)
    ours = [n for n in shown if any((folder / f"{n}.{e}").exists() for e in ("tabular.tex", "png"))]
    return {f"{name}.{end}" for name in ours for end in ("tex", "tabular.tex", "csv", "pdf", "png")}


def save(path: Path, content: str | bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(content.encode() if isinstance(content, str) else content)
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}). Choose another --out.") from None
