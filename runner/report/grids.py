"""Figures of how the scores depend on the keys that a sweep varies."""

from collections.abc import Sequence
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np

from runner.report import drawing, names
from runner.report.document import Figure
from runner.report.groups import Group, bucket, heading, is_number, split_by
from runner.report.statistics import summarize
from runner.store.metrics import VALID, Metric
from runner.store.result import NAMES
from runner.sweep.grid import METHOD

MOST_TICKS = 8
"""A numeric key with more values than this gets a true scale."""
MOST_MAPS, LONGEST_SIDE = 6, 12


def swept_keys(groups: Sequence[Group]) -> list[str]:
    """The keys that take several values for one data set, backbone and regularizer.

    The `protocol` sets the task, so its keys are left out: validation does not choose them.
    """
    methods = split_by(groups, *NAMES, METHOD)
    keys = dict.fromkeys(key for group in groups for key in group.extras if key != "code")
    keys = {key: None for key in keys if not key.startswith("protocol.")}
    return [key for key in keys if any(len(_values(method, key)) > 1 for method in methods)]


def _values(groups: Sequence[Group], key: str) -> list[str]:
    """In numeric order if all are numbers, and otherwise as the sweep has them."""
    found = list(dict.fromkeys(group.labels[key] for group in groups if key in group.labels))
    return sorted(found, key=float) if _numeric(found) else found


def _numeric(values: Sequence[str]) -> bool:
    return all(map(is_number, values))


def _mean(group: Group, metric: Metric = VALID) -> float:
    return fmean(group.values(metric).values())


def sensitivity(
    groups: Sequence[Group], metrics: Sequence[Metric], along: Sequence[str] = ()
) -> Figure | None:
    """A panel per metric and key, by default the swept keys, and a line per method."""
    keys = [key for key in along or swept_keys(groups) if _values(groups, key)]
    if not keys:
        return None
    metrics = [m for m in metrics if all(group.values(m) for group in groups)] or [VALID]
    shown = [(key, metric) for metric in metrics for key in keys]
    words = names.own_words(groups, keys)
    lines = bucket(groups, lambda group: words[group] or names.parts(group)["Regularizer"])
    styles = drawing.styles({label: line[0] for label, line in lines.items()})

    def draw(figure: Any) -> None:
        entries = {}
        axes = drawing.panels(figure, len(shown), sharey=len(metrics) == 1)
        for axis, (key, metric) in zip(axes, shown, strict=True):
            places = _place_values(axis, _values(groups, key))
            # A small shift keeps the error bars of several lines apart.
            shift = 0.2 / len(lines) if len(places) <= MOST_TICKS else 0
            for index, (label, line) in enumerate(lines.items()):
                own = {v: x + shift * (index - (len(lines) - 1) / 2) for v, x in places.items()}
                drawn = _line(axis, line, key, own, metric, styles[label])
                entries[names.in_symbols(label)] = drawn
            axis.set(xlabel=_axis_label(key), ylabel=heading(metric, groups))
        drawing.legend(figure, entries)

    caption = (
        f"{names.shared_words(groups, keys)}. Mean ± std over runs. Where several settings share "
        "a value, the best on validation has the bar, and the others are faint."
    )
    name = drawing.file_name("sensitivity", groups[0], *(() if along else ["backbone"]))
    return Figure(name, caption, drawing.size(len(shown)), draw)


def along_protocol(groups: Sequence[Group], metrics: Sequence[Metric]) -> Figure | None:
    """The scores by the share of wrong or of kept labels, if a sweep varies one of them."""
    shares = "protocol.label_noise", "protocol.label_rate"
    keys = [key for key in shares if len(split_by(groups, key)) > 1]
    figure = sensitivity(groups, metrics, keys) if keys else None
    if figure:
        figure.name = drawing.file_name("protocol", groups[0])
    return figure


def _place_values(axis: Any, values: Sequence[str]) -> dict[str, float]:
    """Set up the horizontal axis, and return each value's place on it."""
    if len(values) <= MOST_TICKS or not _numeric(values):
        drawing.ticks(axis, values)
        axis.set_xlim(-0.4, len(values) - 0.6)
        return {value: place for place, value in enumerate(values)}
    low, high = float(values[0]), float(values[-1])
    if 0 < 10 * low <= high:
        axis.set_xscale("log")
        axis.xaxis.get_major_locator().set_params(subs=(1, 3) if high < 1000 * low else (1,))
        # The default labels are formulas, which these figures would show as their source.
        axis.xaxis.set_major_formatter("{x:g}")
        axis.tick_params(axis="x", which="minor", labelbottom=False)
    return {value: float(value) for value in values}


def _line(
    axis: Any, line: Sequence[Group], key: str, places: dict[str, float], metric: Metric, style: Any
) -> Any:
    """A method that does not set the key is a dashed level."""
    color, points = style["color"], [group for group in line if key in group.labels]
    if not points:
        return axis.axhline(_mean(max(line, key=_mean), metric), color=color, linestyle="--")
    x = {group: places[group.labels[key]] for group in points}
    axis.scatter(list(x.values()), [_mean(g, metric) for g in x], 10, color=color, alpha=0.4, lw=0)
    best = sorted((max(rivals, key=_mean) for rivals in split_by(points, key)), key=x.__getitem__)
    found = [summarize(list(group.values(metric).values())) for group in best]
    means, spreads = [each.mean for each in found], [each.std or 0 for each in found]
    if len(places) > MOST_TICKS or not _numeric(list(places)):
        # A line would suggest a trend between names, or between a search's scattered trials.
        style = style | {"linestyle": ""}
    if key.startswith("protocol."):
        band = np.subtract(means, spreads), np.add(means, spreads)
        axis.fill_between([x[group] for group in best], *band, color=color, alpha=0.12, lw=0)
    return axis.errorbar([x[group] for group in best], means, spreads, capsize=2, **style)


def _matrix(groups: Sequence[Group], across: str, down: str) -> np.ndarray:
    """[values of `down`, values of `across`]: the best score, or NaN where nothing ran."""
    cells = bucket(groups, lambda group: (group.labels.get(across), group.labels.get(down)))
    best = {cell: max(map(_mean, own)) for cell, own in cells.items()}
    columns, rows = _values(groups, across), _values(groups, down)
    return np.array([[best.get((x, y), np.nan) for x in columns] for y in rows])


def heat_maps(groups: Sequence[Group]) -> Figure | None:
    """For one method: a map for each pair of keys whose runs fill half of it."""
    keys = [key for key in swept_keys(groups) if len(_values(groups, key)) <= LONGEST_SIDE]
    pairs = combinations(keys, 2)
    filled = [pair for pair in pairs if np.isfinite(_matrix(groups, *pair)).mean() > 0.5]
    maps = {pair: _matrix(groups, *pair) for pair in filled[:MOST_MAPS]}
    if not maps:
        return None
    limits = min(map(np.nanmin, maps.values())), max(map(np.nanmax, maps.values()))

    def draw(figure: Any) -> None:
        axes = drawing.panels(figure, len(maps))
        for axis, ((across, down), matrix) in zip(axes, maps.items(), strict=True):
            labels = _values(groups, across), _values(groups, down)
            image = drawing.heat_map(axis, matrix, limits, *labels, np.char.mod("%.1f", matrix))
            axis.set(xlabel=_axis_label(across), ylabel=_axis_label(down), aspect="auto")
            axis.invert_yaxis()
        figure.colorbar(image, ax=axes, label=heading(VALID, groups), shrink=0.9, aspect=25)

    shared = names.shared_words(groups)
    caption = f"{shared}. A cell is the best validation score over the other keys."
    width, height = drawing.size(len(maps))
    stretch = max(1, max(matrix.shape[1] for matrix in maps.values()) / 6)
    name = drawing.file_name("heat-map", groups[0], "backbone", "regularizer")
    return Figure(name, caption, (stretch * width + 0.8, height), draw)


def _axis_label(key: str) -> str:
    return drawing.wrapped(names.spelled("axis", key))
