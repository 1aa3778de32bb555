"""What figures share: a method's colour, the grid of panels, a heat map, a legend that fits."""

import math
import textwrap
import zlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle, islice
from typing import Any

import numpy as np

from runner.report.groups import Group, bucket

# Okabe and Ito's palette, and then Tol's. Colour-blind readers can tell their colours apart.
COLORS = {
    "plain": "#0072B2",
    "ls": "#009E73",
    "als": "#D55E00",
    "posterior": "#CC79A7",
    "als_no_propagation": "#E69F00",
    "als_no_refinement": "#56B4E9",
    "als_no_pacing": "#444444",
}
OTHER_COLORS = ("#882255", "#999933", "#332288", "#44AA99", "#AA4499", "#117733", "#888888")
DASHES = ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)))
MARKERS = "osD^vP*X"
WIDTH, HEIGHT = 2.7, 2.4
"""Of one panel, in inches."""
MOST_NAMED, MOST_WITH_NUMBERS = 31, 12
"""The rows and columns up to which a heat map names them, and writes numbers in its cells."""


def styles(lines: Mapping[str, Group], ignored: str = "") -> dict[str, dict[str, Any]]:
    """By label. The colour says the method, apart from one key; the dash says the setting."""
    kinds = {label: group.kind | {ignored: ""} for label, group in lines.items()}
    by_method = bucket(lines, lambda label: lines[label].labels["regularizer"])
    colors = dict(COLORS)
    if len({frozenset((kind | {"regularizer": ""}).items()) for kind in kinds.values()}) > 1:
        by_method = bucket(lines, lambda label: str(kinds[label]))
        colors = dict(zip(by_method, cycle([*COLORS.values(), *OTHER_COLORS])))
    for name in sorted(by_method.keys() - colors.keys()):
        # The name picks the colour, so it is the same in every report unless two names collide.
        start = zlib.crc32(name.encode()) % len(OTHER_COLORS)
        order = OTHER_COLORS[start:] + OTHER_COLORS[:start]
        colors[name] = next((c for c in order if c not in colors.values()), order[0])
    return {
        label: {"color": colors[name], "linestyle": dash, "marker": marker}
        for place, (name, labels) in enumerate(by_method.items())
        for label, dash, marker in zip(labels, cycle(DASHES), islice(cycle(MARKERS), place, None))
    }


def file_name(kind: str, group: Group, *labels: str) -> str:
    """With the data set's, so that a paper's \\includegraphics survives a wider sweep."""
    return "-".join([kind, *(group.labels[key] for key in ("dataset", *labels))])


def _grid(count: int) -> tuple[int, int]:
    rows = math.ceil(count / 4)
    return rows, math.ceil(count / rows)


def size(count: int) -> tuple[float, float]:
    """Of a figure with this many panels, before its legend."""
    rows, columns = _grid(count)
    return (columns * WIDTH, rows * HEIGHT + 0.2) if count > 1 else (4.2, 3.2)


def panels(figure: Any, count: int, **options: Any) -> list[Any]:
    axes = list(figure.subplots(*_grid(count), squeeze=False, **options).flat)
    for unused in axes[count:]:
        unused.remove()
    return axes[:count]


def short(text: str) -> str:
    return text if len(text) <= 20 else f"{text[:9]}…{text[-10:]}"


def ticks(axis: Any, values: Iterable[str], most: int = 15) -> None:
    """Label the places 0, 1, ... across. Crowded labels slant, and very many are thinned."""
    labels = list(map(short, values))
    crowded = len(labels) * (1 + max(map(len, labels), default=0)) > 35
    style = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    step = 1 + len(labels) // (most + 1)
    axis.set_xticks(range(0, len(labels), step), labels[::step], fontsize=7.5, **style)


def heat_map(
    axis: Any,
    matrix: np.ndarray,
    limits: tuple[float, float],
    columns: Sequence[str],
    rows: Sequence[str],
    texts: np.ndarray,
) -> Any:
    """Returns the image, for a colour bar. `texts` are written in the cells that are not NaN."""
    low, high = limits
    axis.grid(False)
    if max(matrix.shape) <= MOST_NAMED:
        ticks(axis, columns, most=MOST_NAMED)
        axis.set_yticks(range(len(rows)), map(short, rows), fontsize=7.5)
    if max(matrix.shape) <= MOST_WITH_NUMBERS:
        for row, column in np.argwhere(np.isfinite(matrix)):
            ink = "white" if matrix[row, column] > low + 0.6 * (high - low) else "black"
            axis.text(column, row, texts[row, column], ha="center", va="center", c=ink, size=7)
    return axis.imshow(matrix, cmap="Blues", vmin=low, vmax=high)


def wrapped(text: str, inches: float = WIDTH) -> str:
    return textwrap.fill(text, int(13 * inches), break_on_hyphens=False)


def legend(figure: Any, entries: Mapping[str, Any]) -> None:
    """Below the panels, in as many columns as fit. The figure grows by the legend's height."""
    width, height = figure.get_size_inches()
    labels = [wrapped(label, width) for label in entries]
    # A letter takes about a 16th of an inch, and a line's sample as much as ten letters.
    fitting = int(16 * width / (10 + max(map(len, labels), default=0)))
    options = {"loc": "outside lower center", "ncols": max(1, fitting), "handlelength": 3}
    key = figure.legend(entries.values(), labels, **options)
    across, down = key.get_window_extent().size / figure.dpi
    figure.set_size_inches(max(width, across + 0.1), height + down)
