"""An experiment's named methods, and the settings that only some of its methods have."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from propagation.errors import InputError
from runner.config.compose import Composer, key_of
from runner.config.schema import checked, refuse_unknown
from runner.config.settings import COMPONENTS
from runner.store.identity import separates
from runner.sweep import grid
from runner.sweep.grid import METHOD, Axis, Choice, Grid, Point

BASELINE = "label_propagation"
"""The backbone that trains nothing."""


def points(written: Any, grids: Any, request: Grid, composer: Composer) -> list[Point]:
    """Each method on all the grids. Its own keys win over those, and the request over both."""
    methods = checked("experiment.methods", written, dict[Any, str | dict[str, Any]])
    named = {str(name): _axes(keys, composer) for name, keys in methods.items()}
    wanted = request["backbone"].values if "backbone" in request else []
    if all("backbone" in own for own in named.values()):
        listed = [value for own in named.values() for value in own["backbone"].values]
        named |= {b: _axes({"backbone": b}, composer) for b in wanted if b not in listed}
    found: dict[frozenset[str], Point] = {}
    for name, own in named.items():
        given = request
        if wanted and "backbone" in own:  # As with grids, a backbone selects.
            if not set(wanted) & set(own["backbone"].values):
                continue
            given = {key: axis for key, axis in request.items() if key != "backbone"}
        own = {key: axis for key, axis in own.items() if key not in given}
        for axes in grid.merged(grids, given, composer):
            chosen = list(map(str, axes.pop(METHOD).values)) if METHOD in axes else [name]
            refuse_unknown(f"{METHOD}=", chosen, named)
            axes = {METHOD: Axis(METHOD, (Choice(name, ""),))} | axes | own
            grid.require_few(len(found) + grid.size(axes), "The sweep has")
            for point in grid.product_of(axes) if name in chosen else ():
                twin = found.setdefault(frozenset(point.overrides), replace(point, own=tuple(own)))
                if twin.axes[METHOD] != name:
                    raise InputError(
                        f"The methods {twin.axes[METHOD]} and {name} have the same settings. "
                        "Do not set what tells them apart on the command line."
                    )
    if not found:
        raise InputError("No method has this name and backbone. Leave out one of the two keys.")
    datasets = list(dict.fromkeys(point.axes.get("dataset") for point in found.values()))
    return sorted(found.values(), key=lambda point: datasets.index(point.axes.get("dataset")))


def _axes(keys: str | Mapping[str, Any], composer: Composer) -> Grid:
    """A method is written like a grid, or as on the command line."""
    if isinstance(keys, str):
        try:
            axes = grid.requested(shlex.split(keys), composer)
        except ValueError as error:
            raise InputError(f"experiment.methods: {keys}: {error}") from None
    else:
        (axes,) = grid.merged([keys], {}, composer)
    return {name: replace(axis, shown=len(axis.choices) > 1) for name, axis in axes.items()}


def suited(points: Sequence[Point], composer: Composer) -> list[Point]:
    """Without the keys that a point's method lacks. A key that all lack stays, and is refused."""

    def lacking(point: Point) -> set[str]:
        config, _ = composer.of_files(point.overrides)
        given = (key_of(o).split(".") for o in point.overrides if not o.startswith("+"))
        keys = (key for key in given if len(key) > 1 and key[0] in COMPONENTS)
        return {".".join(key) for key in keys if key[1] not in set(config[key[0]])}

    absent = list(map(lacking, points))
    known = {
        key
        for point, lacks in zip(points, absent, strict=True)
        for key in {*map(key_of, point.overrides)} - lacks
    }
    found: dict[frozenset[str], Point] = {}
    for point, lacks in zip(points, absent, strict=True):
        point = point.without((lacks & known) - set(point.own))
        point = as_baseline(point) if f"backbone={BASELINE}" in point.overrides else point
        found.setdefault(frozenset(point.overrides), point)
    return list(found.values())


def as_baseline(point: Point) -> Point:
    """Label propagation takes the task and the keys that were meant for it, and no others."""

    def suits(override: str) -> bool:
        key = key_of(override)
        section = key.partition(".")[0]
        meant = key in (*point.own, "backbone") or (section == "backbone" and key in point.axes)
        of_task = section in ("dataset", "protocol") or key == "train.metric"
        return meant or of_task or override == "post=temperature" or not separates(key)

    point = point.without({key_of(o) for o in point.overrides if not suits(o)})
    return point.changed({"regularizer": Choice("plain", "regularizer=plain")})
