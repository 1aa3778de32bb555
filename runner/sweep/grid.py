"""From the command line's overrides and an experiment's grids to the points of a sweep."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, product
from typing import Any, Self

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import RangeSweep

from propagation.errors import InputError
from runner.config.compose import Composer, key_of, parse, parseable, quoted

MAX_JOBS = 100_000
CELL_KEYS = ("dataset", "backbone", "regularizer", "seed")
METHOD = "method"
"""The axis of an experiment's named methods. It is no key of the config."""
INTERVAL = object()
"""The value of a key that a study searches."""


@dataclass(frozen=True)
class Choice:
    value: Any
    override: str


@dataclass(frozen=True)
class Axis:
    """One key with its values. A fixed setting is an axis that is not `shown`."""

    key: str
    choices: tuple[Choice, ...]
    shown: bool = True

    @property
    def name(self) -> str:
        return self.key.lstrip("+~")

    @property
    def values(self) -> list[Any]:
        return [choice.value for choice in self.choices]


@dataclass(frozen=True)
class Point:
    """`own` are the keys that its named method sets."""

    axes: dict[str, Any]
    overrides: list[str]
    own: tuple[str, ...] = ()

    def without(self, keys: Collection[str]) -> Self:
        axes = {key: value for key, value in self.axes.items() if key not in keys}
        return replace(
            self, axes=axes, overrides=[o for o in self.overrides if key_of(o) not in keys]
        )

    def changed(self, choices: Mapping[str, Choice]) -> Self:
        rest = self.without(choices)
        axes = rest.axes | {key: choice.value for key, choice in choices.items()}
        return replace(
            self, axes=axes, overrides=rest.overrides + [c.override for c in choices.values()]
        )

    def after(self, defaults: Sequence[str]) -> Self:
        """With those of these overrides whose keys it does not set."""
        given = set(map(key_of, self.overrides))
        added = {key_of(o): o for o in defaults if key_of(o) not in given}
        return replace(self, overrides=[*self.overrides, *added.values()])


Grid = dict[str, Axis]


def requested(overrides: Sequence[str], composer: Composer) -> Grid:
    """The command line's axes. The last override of a key counts."""
    axes = (_parsed(override, composer) for override in overrides)
    return {axis.name: axis for axis in axes}


def points(grids: Any, request: Grid, composer: Composer) -> list[Point]:
    """The union of the grids' products, after the request has replaced or narrowed their axes."""
    final = merged(grids, request, composer)
    require_few(sum(map(size, final)), "The sweep has")
    unique: dict[frozenset[str], Point] = {}
    for grid in final:
        for point in product_of(grid):
            unique.setdefault(frozenset(point.overrides), point)
    return list(unique.values())


def merged(grids: Any, request: Grid, composer: Composer) -> list[Grid]:
    """The grids as an experiment writes them, with the request applied."""
    if not isinstance(grids, list) or not all(isinstance(grid, Mapping) for grid in grids):
        raise InputError("experiment.grids should be a list, like [{backbone: [mlp, sign]}].")
    own = []
    for written in grids or [{}]:
        axes = [_axis(key, values, composer) for key, values in written.items()]
        own.append({axis.name: axis for axis in axes})
    return _overridden(own, request)


def size(grid: Grid) -> int:
    return math.prod(len(axis.choices) for axis in grid.values())


def require_few(jobs: float, subject: str) -> None:
    if not jobs <= MAX_JOBS:
        raise InputError(f"{subject} more than {MAX_JOBS:,} jobs. Ask for fewer at a time.")


def _overridden(grids: list[Grid], request: Grid) -> list[Grid]:
    """The request's axes replace those of the grids. Data sets and backbones also select grids."""
    final = []
    for grid in grids:
        replacing = {k: replace(axis, shown=axis.shown or k in grid) for k, axis in request.items()}
        final.append(grid | replacing)
    for key in ("dataset", "backbone"):
        if key in request:
            shares = _shares(grids, request[key])
            for grid, share in zip(final, shares, strict=True):
                grid[key] = replace(grid[key], choices=share)
            grids, final = list(compress(grids, shares)), list(compress(final, shares))
    return final


def _shares(grids: list[Grid], wanted: Axis) -> list[tuple[Choice, ...]]:
    """The wanted values that each grid runs: a value that grids list goes to those grids only.

    Any other value goes to every grid. Beside listed backbones, a new one joins the first grid.
    """
    key = wanted.name
    listed = [grid[key].values if key in grid else [] for grid in grids]
    new = [c.value for c in wanted.choices if not any(c.value in values for values in listed)]
    first_only = key == "backbone" and len(new) < len(wanted.choices)
    for values in listed[:1] if first_only else listed:
        values += new
    return [
        tuple(c for c in wanted.choices if c.value in values or key not in grid)
        for grid, values in zip(grids, listed, strict=True)
    ]


def combinations(grid: Grid) -> Iterator[dict[str, Choice]]:
    for choices in product(*(axis.choices for axis in grid.values())):
        yield dict(zip(grid, choices, strict=True))


def product_of(grid: Grid) -> Iterator[Point]:
    for choices in combinations(grid):
        shown = {
            key: c.value for key, c in choices.items() if grid[key].shown and c.value != INTERVAL
        }
        yield Point(shown, [choice.override for choice in choices.values() if choice.override])


def _axis(key: str, values: Any, composer: Composer) -> Axis:
    if isinstance(values, str):
        return replace(_parsed(f"{key}={values}", composer), shown=True)
    values = values if isinstance(values, list) else [values]
    if not values:
        raise InputError(f"{key} has no values in experiment.grids. Give it at least one.")
    return Axis(key, tuple(Choice(value, f"{key}={_text(value)}") for value in values))


def _parsed(override: str, composer: Composer) -> Axis:
    override = parseable(override)
    parsed = parse(override)
    if "glob" in override:  # Only this parser knows the groups' options.
        (parsed,) = OverridesParser.create(composer.loader).parse_overrides([override])
    key = parsed.get_key_element()
    if not parsed.is_sweep_override():
        return Axis(key, (Choice(parsed.value(), override),), shown=key in CELL_KEYS)
    if parsed.is_interval_sweep():
        return Axis(key, (Choice(INTERVAL, override),))
    # Hydra would build the whole range in memory to shuffle it.
    if isinstance(parsed.value(), RangeSweep):
        span: Any = parsed.value()
        if not span.step:
            raise InputError(f"{override} has a step of 0. Give it another.")
        require_few((span.stop - span.start) / span.step, f"{override} makes")
    found = list(parsed.sweep_iterator())
    if not found:
        raise InputError(f"{override} gives no values. Give it at least one.")
    return _axis(key, [_plain(value) for value in found], composer)


def _plain(value: Any) -> Any:
    """Without the parser's wrappers round quoted text."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return getattr(value, "text", value)


def _text(value: Any) -> str:
    """A value in the override grammar."""
    if isinstance(value, str):
        word = re.fullmatch(r"(?!(null|true|false|inf|nan)$)[a-z][\w-]*", value, re.I | re.A)
        return value if word else quoted(value)
    if isinstance(value, list):
        return f"[{','.join(map(_text, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_text(item)}" for key, item in value.items()) + "}"
    return "null" if value is None else str(value).lower()
