"""The papers' own figures: Zhou et al. (2021) as `als`, and Feng et al. (2022) as `grand`."""

import csv
import re
from functools import cache
from importlib.resources import files

from runner.report.groups import Group

SOURCES = {"als": "Zhou et al. (2021)", "grand": "Feng et al. (2022)"}
SAME_DATA = ("split", "split_seed", "normalize", "reorder", "edition")
"""The `dataset` keys that leave a cell the paper's. The split is checked by its value."""
OUR_GUESS = re.compile("inferred|untuned|no published setting")
"""A preset's `source` has these words if no publication gives its values."""


def note(paper: str) -> str:
    return f"Paper: as published by {SOURCES[paper]}, not measured here."


@cache
def _rows(name: str) -> list[dict[str, str]]:
    text = (files(__package__) / f"{name}.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))


def lookup(name: str, paper: str | None, group: Group) -> dict[str, str]:
    """The row of scores, settings or datasets for this very cell. Empty if the paper has none."""
    own = {key: group.labels[key] for key in ("dataset", "backbone", "regularizer")}
    own |= {"paper": paper or "", "variant": _variant(group)}
    for row in _rows(name):
        if all(row.get(key, value) == value for key, value in own.items()):
            return row if _same_task(row, group) else {}
    return {}


def remarks_on(paper: str | None, dataset: str, backbone: str = "") -> tuple[str, ...]:
    rows = (row for row in _rows("remarks") if (row["paper"], row["dataset"]) == (paper, dataset))
    return tuple(row["remark"] for row in rows if row["backbone"] in ("", backbone))


def remarks(paper: str | None, group: Group) -> tuple[str, ...]:
    """What a reader must know before comparing this cell with the paper's."""
    found = remarks_on(paper, group.labels["dataset"], group.labels["backbone"])
    source = group.entry.preset or ""
    if paper and OUR_GUESS.search(source):
        found += (f"These settings are in part our guess. The preset's source: {source}.",)
    return found


def _variant(group: Group) -> str:
    labels_as_input = group.value("features") == "labels"
    return "labels" if labels_as_input else group.value("backbone.matrix") or ""


def _same_task(row: dict[str, str], group: Group) -> bool:
    """Other hyperparameters leave a cell the paper's. Other data or another method do not."""
    if group.value("layer") not in (None, "sage") or group.value("network") not in (None, "stack"):
        return False
    if group.mark:
        return False
    split = group.value("dataset.split")
    if row["split"] and split and {"auto": "public"}.get(split, split) != row["split"]:
        return False
    data_keys = [key.partition(".")[2] for key in group.axes if key.startswith("dataset.")]
    other_method = {"post", "pacing"} & group.axes.keys()
    other_input = group.axes.get("features", "labels") != "labels"
    in_files = {"post.name", "pacing.name", "features.name"} & group.entry.changes.keys()
    return not (in_files or other_method or other_input) and all(
        key in SAME_DATA for key in data_keys
    )
