"""One run class by class: its test scores, its confusion matrix, and ALS's label relevance."""

import csv
from collections.abc import Sequence
from typing import Any

import numpy as np

from propagation.errors import InputError
from runner.report import drawing, names
from runner.report.document import Cell, Figure, Table
from runner.report.groups import Group
from runner.report.runs import MALFORMED

MOST_ROWS = 50
COUNTS = {"nodes": "Test nodes", "predicted": "Predicted"}
SHARES = {
    "precision": "Precision (%)",
    "recall": "Recall (%)",
    "f1": "F1 (%)",
    "roc_auc": "ROC-AUC (%)",
    "average_precision": "Average precision (%)",
}
WHICH_RUN = "Seed {}, on the first split, of the setting that is best on validation."


def score_table(group: Group) -> Table:
    result = group.first
    found, classes = result.per_class or {}, result.class_names
    rows = []
    for index in np.argsort(-np.array(found["nodes"]), kind="stable")[:MOST_ROWS]:
        counts = [Cell(str(found[key][index])) for key in COUNTS]
        rows.append([Cell(classes[index]), *counts, *(_percent(found[k][index]) for k in SHARES)])
    notes = [
        f"{WHICH_RUN.format(result.seed)} A dash marks a score that is undefined, such as 0 of 0."
    ]
    if len(classes) > MOST_ROWS:
        notes.append(
            f"These are the {MOST_ROWS} largest of {len(classes):,} classes. All are under "
            f"per_class in runs/{result.id}/result.json."
        )
    title = names.titled("Test scores by class", [group])
    header = ["Class", *COUNTS.values(), *SHARES.values()]
    return Table(drawing.file_name("classes", group), title, header, rows, 1, notes, headline=False)


def _percent(share: float | None) -> Cell:
    return Cell("–") if share is None else Cell(f"{100 * share:.2f}", {"value": 100 * share})


def confusion(groups: Sequence[Group]) -> Figure | None:
    """None with several labels a node, where one class is not mistaken for another."""
    result = groups[0].first
    if not result.confusion:
        return None
    labels = [result.class_names[index] for index in result.confusion.classes]
    if len(labels) < len(result.class_names):
        labels.append("(the rest)")
    nodes = np.array(result.confusion.nodes)
    shares = 100 * nodes / np.maximum(nodes.sum(1, keepdims=True), 1)

    def draw(figure: Any) -> None:
        axis = figure.subplots(subplot_kw={"xlabel": "Predicted class", "ylabel": "True class"})
        image = drawing.heat_map(axis, shares, (0, 100), labels, labels, nodes)
        figure.colorbar(image, label="Share of the true class (%)", shrink=0.8)

    which = WHICH_RUN.format(result.seed)
    caption = f"{names.shared_words(groups)}. Confusion of the test nodes. {which}"
    side = max(3.9, 1.5 + 0.16 * len(labels))
    return Figure(drawing.file_name("confusion", groups[0]), caption, (side + 0.9, side), draw)


def relevance(groups: Sequence[Group]) -> Figure:
    """ALS's Figure 3. Each run learns its own W, so the first run's is shown."""
    result = groups[0].first
    path = result.folder.path / "softmax_w.csv"
    try:
        with path.open(encoding="utf-8", newline="") as file:
            rows = [row[1:] for row in csv.reader(file)][1:]
        # With very many classes, the file holds only the first ones.
        classes = result.class_names[: len(rows) or None]
        matrix = np.array(rows, dtype=float).reshape(len(classes), len(classes))
    except MALFORMED:
        raise InputError(f"{path} is absent or damaged. Only ALS with refinement has W.") from None

    def draw(figure: Any) -> None:
        axis, texts = figure.subplots(), np.char.mod("%.2f", matrix)
        image = drawing.heat_map(axis, matrix, (0, matrix.max()), classes, classes, texts)
        axis.set(xlabel="Propagated class", ylabel="Class of the soft label")
        figure.colorbar(image, label="softmax(W), by row", shrink=0.8)

    caption = f"{names.shared_words(groups)}, seed {result.seed}. The label relevance W."
    if len(classes) < len(result.class_names):
        caption += f" These are the first {len(classes):,} of {len(result.class_names):,} classes."
    return Figure(drawing.file_name("relevance", groups[0]), caption, (4.8, 3.9), draw)
