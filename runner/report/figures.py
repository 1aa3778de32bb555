"""Figures of training curves and calibration.

Each reads its files at once and draws later, so that matplotlib loads only to save.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Sized
from itertools import zip_longest
from typing import Any

import numpy as np

from propagation.errors import InputError
from runner.report import drawing, names
from runner.report.document import Figure
from runner.report.drawing import file_name, legend, panels, size
from runner.report.groups import Group, bucket, heading, leading, ranked
from runner.report.runs import MALFORMED
from runner.store import Row
from runner.store.metrics import VALID
from runner.store.result import Reliability

BATCH_SIZE = "backbone.batch_size"
SPARSE_BIN, FEWEST_NODES = 0.01, 10
MOST_LINES = 8
"""In one panel. Its methods share them, and each gets at least one."""
ONLY_BEST = "Of many settings, only each method's best on validation are drawn."
Curve = tuple[np.ndarray, np.ndarray]
"""Positions [points] and values [runs, points]."""


def _curve(group: Group, key: str, clock: str, scale: int = 1) -> Curve | None:
    """Up to where the shortest run stopped. None if `key` was not logged during training."""
    runs = []
    for folder in (result.folder for result in group.results):
        try:
            rows = [row for row in folder.rows("metrics") if key in row]
            runs.append({row["step"]: (row[clock], scale * float(row[key])) for row in rows})
        except MALFORMED:
            raise InputError(f"{folder.stream('metrics')} is damaged.") from None
    steps = [step for step in runs[0] if all(step in run for run in runs)]
    points = np.array([[run[step] for step in steps] for run in runs])
    return (points[0, :, 0], points[:, :, 1]) if steps else None


def _plot(axis: Any, curves: Mapping[str, Curve | None], styles: Mapping[str, Any]) -> Row:
    """Each mean with a band of its standard deviation. Returns the legend's entries."""
    entries = {}
    for label, curve in curves.items():
        if curve:
            (places, values), style = curve, styles[label]
            mean, spread = values.mean(0), values.std(0, ddof=int(len(values) > 1))
            # Many bands on top of each other would hide the lines.
            band = {"color": style["color"], "alpha": min(0.12, 0.3 / len(curves)), "linewidth": 0}
            axis.fill_between(places, mean - spread, mean + spread, **band)
            (entries[label],) = axis.plot(places, mean, markevery=1 + len(mean) // 6, **style)
    axis.locator_params(axis="x", integer=True, nbins=5, min_n_ticks=1)
    return entries


def label_bias(groups: Sequence[Group]) -> Figure:
    """ALS's Figure 1, for groups that differ in regularizer and batch size."""
    by_size = bucket(groups, lambda group: group.value(BATCH_SIZE) or "null")
    words = names.own_words(groups, [BATCH_SIZE])
    lines = {
        f"{words[group]}, batch {batch}".lstrip(", "): group
        for batch, alike in by_size.items()
        for group in alike
    }
    training = {label: _curve(group, "train/nll", "epoch") for label, group in lines.items()}
    test = {label: _curve(group, "test/nll", "epoch") for label, group in lines.items()}
    styles = drawing.styles(lines)

    def draw(figure: Any) -> None:
        left, middle, bias_axis = panels(figure, 3)
        left.set(xlabel="Epoch", ylabel="Training loss")
        middle.set(xlabel="Epoch", ylabel="Test loss")
        entries = _plot(left, training, styles) | _plot(middle, test, styles)
        for position, alike in enumerate(by_size.values()):
            # Every regularizer sees the same batches, so one group has them all.
            if found := [result.label_bias for result in alike[0].results if result.label_bias]:
                mean, std = np.mean([(bias.mean[0], bias.std[0]) for bias in found], axis=0)
                bias_axis.errorbar(position, mean, std, fmt="s", capsize=4, color="0.2")
        drawing.ticks(bias_axis, by_size)
        bias_axis.set(xlabel="Batch size", ylabel="Share of the first class")
        bias_axis.set_xlim(-0.5, len(by_size) - 0.5)
        legend(figure, entries)

    caption = (
        f"{names.shared_words(groups)}. Left and middle: cross-entropy with the hard labels, mean "
        "± std over seeds. Right: p_c, the first class's share of a batch's training nodes, mean "
        "± std over batches."
    )
    return Figure(file_name("label-bias", groups[0]), caption, size(3), draw)


def losses(groups: Sequence[Group]) -> Figure:
    """GRAND+'s Figure 3: a panel per group."""
    keys = {"Training": "train/nll", "Validation": "valid/nll"}
    curves = {g: {label: _curve(g, key, "step") for label, key in keys.items()} for g in groups}

    def draw(figure: Any) -> None:
        entries: Row = {}
        for axis, group in zip(panels(figure, len(groups), sharey=True), groups, strict=True):
            title = drawing.wrapped(names.in_symbols(names.assignments(group.extras)))
            axis.set(xlabel="Step", ylabel="Loss", title=title)
            entries |= _plot(axis, curves[group], drawing.styles(dict.fromkeys(keys, group)))
        legend(figure, entries)

    caption = f"{names.shared_words(groups)}. Cross-entropy with the hard labels."
    return Figure(file_name("losses", groups[0]), caption, size(len(groups)), draw)


def _leading(groups: Sequence[Group]) -> tuple[dict[str, dict[str, Group]], Row]:
    """For one task, the lines by panel and label, and their styles.

    The methods share a panel, unless they are many and each backbone has several. Of a method's
    settings, the best on validation are kept.
    """
    backbones = bucket(groups, lambda group: names.parts(group)["Backbone"])
    kinds = {str(group.kind) for group in groups}
    apart = len(kinds) > MOST_LINES and len(kinds) > 1.5 * len(backbones) and "" not in backbones
    found = {}
    for title, own in backbones.items() if apart else [("", list(groups))]:
        methods = bucket(dict.fromkeys([*ranked(own), *own]), lambda g: str(g.kind)).values()
        kept = {
            group for method in methods for group in method[: max(1, MOST_LINES // len(methods))]
        }
        found[title] = {names.in_symbols(w): g for g, w in names.methods(own).items() if g in kept}
    lines = {label: group for own in found.values() for label, group in own.items()}
    return found, drawing.styles(lines, "backbone" if apart else "")


def _caption(groups: Sequence[Group], drawn: Mapping[str, Sized], text: str) -> str:
    some = sum(map(len, drawn.values())) < len(groups)
    return f"{names.task(groups[0])}. {text}{f' {ONLY_BEST}' * some}"


def learning_curves(groups: Sequence[Group]) -> Figure | None:
    """For one task: the validation score and loss. None if no method has epochs."""
    by_backbone, styles = _leading(groups)
    trained = [g for g in groups if g.results and g.first.config["train"]["epochs"]]
    by_steps = all(group.first.config["train"]["eval_steps"] for group in trained)
    clock, score_title = "step" if by_steps else "epoch", heading(VALID, groups)
    drawn: dict[tuple[str, str], dict[str, Curve]] = defaultdict(dict)
    for backbone, lines in by_backbone.items():
        for label, group in ((label, g) for label, g in lines.items() if g in trained):
            if curve := _curve(group, f"valid/{group.first.metric}", clock, 100):
                drawn[backbone, score_title][label] = curve
            if curve := _curve(group, "valid/nll", clock):
                drawn[backbone, "Validation loss"][label] = curve
    if not drawn:
        return None

    def draw(figure: Any) -> None:
        entries: Row = {}
        for axis, (backbone, title) in zip(panels(figure, len(drawn)), drawn, strict=True):
            axis.set(xlabel=clock.capitalize(), ylabel=title, title=drawing.wrapped(backbone))
            curves = drawn[backbone, title]
            entries |= _plot(axis, curves, styles)
            # The first epochs are far from the rest, and would flatten the differences.
            means = [values.mean(0) for _, values in curves.values()]
            best = np.argmax if title == score_title else np.argmin
            later = np.concatenate([mean[min(best(mean), len(mean) // 5) :] for mean in means])
            margin = 0.2 * np.ptp(later)
            if margin > 0:
                axis.set_ylim(later.min() - margin, later.max() + margin)
        legend(figure, entries)

    text = "Mean ± std over runs. The first epochs may lie outside the vertical axes."
    caption = _caption(groups, by_backbone, text)
    return Figure(file_name("learning-curves", groups[0]), caption, size(len(drawn)), draw)


def by_degree(groups: Sequence[Group]) -> Figure | None:
    ticks = ["0", "1", *(f"{2**k}–{2 ** (k + 1) - 1}" for k in range(1, 32))]
    return _by_bins(groups, "by_degree", "Degree", ticks)


def by_homophily(groups: Sequence[Group]) -> Figure | None:
    ticks = [f"{low}–{low + 20}" for low in range(0, 100, 20)]
    return _by_bins(groups, "by_homophily", "Neighbours of the same class (%)", ticks)


def _by_bins(groups: Sequence[Group], key: str, label: str, ticks: Sequence[str]) -> Figure | None:
    """For one task: the test score in the bins that the result's `key` holds."""
    by_backbone, styles = _leading(groups)
    stored = {g: [bins for r in g.results if (bins := getattr(r, key))] for g in groups}
    runs = [bins for own in stored.values() for bins in own]
    nodes = np.mean(list(zip_longest(*(bins.nodes for bins in runs), fillvalue=0)) or [[0]], 1)
    scored = {k for bins in runs for k, score in enumerate(bins.score) if score is not None}
    kept = sorted(k for k in scored if nodes[k] >= FEWEST_NODES)
    if not kept:
        return None

    def draw(figure: Any) -> None:
        entries, axes = {}, panels(figure, len(by_backbone), sharey=True)
        for axis, (title, lines) in zip(axes, by_backbone.items(), strict=True):
            for index, (name, group) in enumerate(lines.items()):
                padded = [
                    [*bins.score, *[None] * len(nodes)][: len(nodes)] for bins in stored[group]
                ]
                if padded:
                    scores = 100 * np.ma.masked_invalid(np.array(padded, float)[:, kept])
                    places = np.arange(len(kept)) + 0.4 * ((index + 0.5) / len(lines) - 0.5)
                    spread = scores.std(0, ddof=1).filled(0)
                    bars = places, scores.mean(0).filled(np.nan), spread
                    entries[name] = axis.errorbar(*bars, elinewidth=0.6, **styles[name])
            axis.set_xticks(
                range(len(kept)), [f"{ticks[k]}\n({nodes[k]:,.0f})" for k in kept], size=7
            )
            axis.set(xlabel=label, ylabel=leading(groups)[0].title, title=drawing.wrapped(title))
        legend(figure, entries)

    text = (
        "Mean ± std over runs. In brackets: a run's test nodes in the bin. Bins with fewer than "
        f"{FEWEST_NODES}, or without a defined score, are left out."
    )
    width, height = size(len(by_backbone))
    name, caption = file_name(key.replace("_", "-"), groups[0]), _caption(groups, by_backbone, text)
    return Figure(name, caption, (width * max(1, len(kept) / 7), height), draw)


def reliability(groups: Sequence[Group]) -> Figure | None:
    """For one task."""
    if not any(result.reliability for group in groups for result in group.results):
        return None
    by_backbone, styles = _leading(groups)

    def draw(figure: Any) -> None:
        entries = {}
        for axis, backbone in zip(panels(figure, len(by_backbone)), by_backbone, strict=True):
            axis.plot([0, 1], [0, 1], color="0.6", linewidth=0.8)
            axis.set(xlabel="Confidence", ylabel="Accuracy", title=drawing.wrapped(backbone))
            for label, group in by_backbone[backbone].items():
                if curve := _pooled(r.reliability for r in group.results):
                    (entries[label],) = axis.plot(*curve, markersize=3, **styles[label])
                if curve := _pooled(r.reliability_before_post for r in group.results):
                    dotted = styles[label] | {"linestyle": ":", "marker": ""}
                    axis.plot(*curve, **dotted)
        legend(figure, entries)

    text = (
        "Reliability on the test nodes of all runs. Below the diagonal a model is over-confident. "
        f"Any dotted lines are before the post step. Bins with up to {SPARSE_BIN:.0%} of the "
        "nodes are left out."
    )
    caption = _caption(groups, by_backbone, text)
    return Figure(file_name("reliability", groups[0]), caption, size(len(by_backbone)), draw)


def _pooled(runs: Iterable[Reliability | None]) -> tuple[np.ndarray, np.ndarray] | None:
    """The runs' bins as one curve of confidence and accuracy, without the sparse bins."""
    found = np.array([[bins.count, bins.confidence, bins.accuracy] for bins in runs if bins])
    if not len(found):
        return None
    total = found[:, 0].sum(0)
    counts, confidence, accuracy = found[:, :, total > SPARSE_BIN * total.sum()].swapaxes(0, 1)
    return np.average(confidence, 0, counts), np.average(accuracy, 0, counts)
