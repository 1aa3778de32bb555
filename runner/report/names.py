"""The words for a group in a row, a legend or a title."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from importlib.resources import files
from pathlib import PurePath

import yaml

from runner.report.groups import Group
from runner.store.result import NAMES
from runner.sweep.grid import METHOD
from runner.sweep.methods import BASELINE

WORDS: dict[str, dict[str, str]] = yaml.safe_load((files(__package__) / "names.yaml").read_bytes())


def spelled(kind: str, name: str) -> str:
    return WORDS[kind].get(name, name)


def assignments(settings: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())


def in_symbols(text: str) -> str:
    """The assignments in a figure's label, with the papers' symbols for their keys."""
    return re.sub(r"([\w.]+)=", lambda key: f"{spelled('symbol', key[1])} = ", text)


def _shown(group: Group, key: str, name: str) -> str:
    return str(group.entry.display_names.get(key) or spelled(key, name))


def dataset(group: Group) -> str:
    name = _shown(group, "dataset", group.sample.data_name)
    return f"{name} ({group.mark})" if group.mark else name


def task(group: Group, *, split: bool = True) -> str:
    """The data set, with a split that is not its own and whatever else tells the tasks apart."""
    own = {key: value for key, value in group.task if key not in ("dataset", "dataset.split")}
    other = splits([group], count=False) if split and "dataset.split" in group.axes else ""
    return ", ".join(filter(None, [dataset(group), other, assignments(own)]))


def splits(groups: Sequence[Group], *, count: bool = True) -> str:
    """Such as "public split" or "3 random splits"."""
    records = [record for group in groups for record in group.records]
    name = groups[0].axes.get("dataset.split") or (records[0].split if records else "auto")
    name = {"auto": "default"}.get(name, PurePath(name).name)
    seeds = sorted({record.replicate[0] for record in records}) if count else []
    if len(seeds) > 1:
        return f"{len(seeds)} {name} splits"
    return f"{name} split {seeds[0]}" if any(seeds) else f"{name} split"


def parts(group: Group, skip: Collection[str] = ()) -> dict[str, str]:
    """The texts of the columns Data set, Method, Backbone, Regularizer and Settings."""
    own = group.method
    backbone, regularizer = (_shown(group, k, own[k]) if k in own else "" for k in NAMES[1:])
    rest = {}
    for key, value in group.extras.items():
        if key in skip:
            continue
        if suffix := WORDS["suffix"].get(f"{key}={value}"):
            backbone = f"{backbone} {suffix}".strip()
        else:
            rest[key] = value
    found = {"Data set": dataset(group), "Method": own.get(METHOD, ""), "Backbone": backbone}
    return found | {"Regularizer": regularizer, "Settings": assignments(rest)}


def methods(groups: Sequence[Group]) -> dict[Group, str]:
    """The words for each group's row or line, whatever its task."""
    skip = {key for group in groups for key, _ in group.task}
    columns = [name for name in varying(groups, skip) if name != "Data set"]

    if len({g.labels["regularizer"] for g in groups if g.labels["backbone"] != BASELINE}) < 2:
        columns = [name for name in columns if name != "Regularizer"]

    def words(group: Group) -> str:
        texts = parts(group, skip)
        if group.labels["backbone"] == BASELINE:
            texts["Regularizer"] = ""
        return (
            ", ".join(filter(None, map(texts.get, columns))) or texts["Method"] or texts["Backbone"]
        )

    # Two backbones may have one display_name.
    counts = Counter((group.task, words(group)) for group in groups)
    twice = {text for (_, text), count in counts.items() if count > 1}
    return {g: assignments(g.method) if words(g) in twice else words(g) for g in groups}


def varying(groups: Sequence[Group], skip: Collection[str] = ()) -> list[str]:
    """The columns of `parts` that tell these groups apart."""
    texts = [parts(group, skip) for group in groups]
    return [name for name in texts[0] if len({text[name] for text in texts}) > 1] if texts else []


def own_words(groups: Sequence[Group], skip: Collection[str] = ()) -> dict[Group, str]:
    """What sets each group apart from the others."""
    columns = varying(groups, skip)
    return {g: ", ".join(filter(None, map(parts(g, skip).get, columns))) for g in groups}


def common(groups: Sequence[Group], skip: Collection[str] = ()) -> dict[str, str]:
    """Those of `parts` that all the groups have."""
    differing = varying(groups, skip)
    texts = parts(groups[0], skip) if groups else {}
    return {name: text for name, text in texts.items() if text and name not in differing}


def shared_words(groups: Sequence[Group], skip: Collection[str] = ()) -> str:
    return ", ".join(common(groups, skip).values())


def titled(title: str, groups: Sequence[Group]) -> str:
    shared = shared_words(groups)
    return f"{title}: {shared}" if shared else title
