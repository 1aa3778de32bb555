"""The keys that a search varies, read from Hydra's sweep grammar, and Optuna's draws of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import optuna
from hydra.core.override_parser.types import IntervalSweep, RangeSweep
from optuna import distributions
from optuna.samplers import RandomSampler, TPESampler
from optuna.trial import TrialState, create_trial
from scipy.stats import qmc

from propagation.errors import InputError
from runner.config.compose import Composer, as_dict, is_sweep, key_of, parse, take_search_space
from runner.store.cache import digest
from runner.store.identity import NO_EFFECT, REPLICATE_KEYS
from runner.sweep import grid
from runner.sweep.grid import Axis, Choice

SIGNIFICANT_DIGITS = 3
SAMPLERS = {"tpe": TPESampler, "random": RandomSampler}
ATTEMPTS = 10_000
MOST_KEYS, POINTS_AT_ONCE = 256, 512


@dataclass(frozen=True)
class Dimension:
    """Optuna draws a number from `low` to `high`: the value itself, or a position in `listed`."""

    key: str
    low: float
    high: float
    log: bool = False
    listed: Sequence[Choice] = ()
    ordered: bool = True

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int)

    @property
    def size(self) -> float:
        return self.high - self.low + 1 if self.whole else math.inf

    @property
    def distribution(self) -> distributions.BaseDistribution:
        if not self.ordered:
            return distributions.CategoricalDistribution(range(len(self.listed)))
        if self.whole:
            return distributions.IntDistribution(int(self.low), int(self.high), log=self.log)
        return distributions.FloatDistribution(self.low, self.high, log=self.log)

    @property
    def extremes(self) -> Sequence[float]:
        """Just inside the ends, so that interval(0,1) suits a key that must stay below 1."""
        if not self.ordered:
            return range(len(self.listed))
        margin = 0 if self.whole else (self.high - self.low) / 100
        return self.rounded(self.low + margin), self.rounded(self.high - margin)

    def rounded(self, drawn: float) -> float:
        """Short enough to type. A narrow interval, such as 0.99 to 0.999, gets more digits."""
        if self.whole:
            return drawn
        narrowness = max(abs(self.low), abs(self.high)) / (self.high - self.low)
        digits = SIGNIFICANT_DIGITS + max(0, int(math.log10(narrowness)))
        return min(max(float(f"{drawn:.{digits}g}"), self.low), self.high)

    def at(self, share: float) -> float:
        """The value that this share of random draws stays below."""
        low, high = self.low, self.high + self.whole
        value = low * (high / low) ** share if self.log else low + (high - low) * share
        return int(min(value // 1, self.high)) if self.whole else self.rounded(value)

    def axis(self, drawn: float) -> Axis:
        choice = self.listed[int(drawn)] if self.listed else Choice(drawn, f"{self.key}={drawn}")
        return Axis(self.key, (choice,))


Space = dict[str, Dimension]
Draw = dict[str, float]
"""Optuna's number for each searched key."""
Outcome = float | Literal["failed", "open"]
"""A trial's score. An open trial was stopped by the machine, and says nothing of its setting."""


def next_draw(
    space: Space, history: Sequence[tuple[Draw, Outcome]], sampler: str, seed: int
) -> Draw | None:
    """A setting that `history` lacks, or None if there is none.

    It depends on the arguments alone, so a resumed search goes on as an undisturbed one would.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    ranges = {name: dimension.distribution for name, dimension in space.items()}
    seed = int(digest([seed, len(history)])[:8], 16)
    study = optuna.create_study(direction="maximize", sampler=SAMPLERS[sampler](seed=seed))
    for draw, outcome in history:
        if outcome == "failed":
            # TPE ranks a pruned trial last, and would ignore one that is marked as failed.
            study.add_trial(
                create_trial(params=draw, distributions=ranges, state=TrialState.PRUNED)
            )
        elif outcome != "open":
            study.add_trial(create_trial(params=draw, distributions=ranges, value=outcome))
    tried, at_random = [draw for draw, _ in history], RandomSampler(seed)
    for _ in range(ATTEMPTS):
        drawn = study.ask(ranges).params
        draw = {name: space[name].rounded(drawn[name]) for name in space}
        if draw not in tried:
            return draw
        study.sampler = at_random  # TPE would keep proposing its favourite.
    return None


def spread(space: Mapping[str, Dimension | None], count: int, seed: int) -> list[dict[str, Choice]]:
    """`count` different points that cover the space evenly, or of all it has.

    They are a Sobol sequence, so a higher count keeps the earlier points. A key's values depend
    only on its position, so the first keys, which all methods share, take the same in each.
    """
    count, sequence = int(min(count, size(space))), qmc.Sobol(MOST_KEYS, seed=seed)
    found: dict[str, dict[str, Choice]] = {}
    while len(found) < count and any(space.values()):
        known = len(found)
        for shares in sequence.random(POINTS_AT_ONCE):
            pairs = zip(space.items(), map(float, shares), strict=False)
            point = {
                name: key.axis(key.at(share)).choices[0] for (name, key), share in pairs if key
            }
            found[repr(point)] = point
            if len(found) == count:
                break
        if len(found) == known:  # Rounding leaves an interval only so many values.
            break
    return list(found.values())


def size(space: Mapping[str, Dimension | None]) -> float:
    """How many settings it has. With an interval of fractions, that is infinite."""
    return math.prod(key.size for key in space.values() if key)


def declared(overrides: Sequence[str], composer: Composer) -> dict[str, Dimension | None]:
    """The `search_space` of the files that the overrides choose, with the overrides' intervals.

    A key is None if it is not searched: the overrides fix it, or a file has set it to null.
    """
    fixed = [override for override in overrides if not is_interval(override)]
    config = as_dict(composer.variant([o for o in fixed if not o.startswith("hydra")]))
    written, given = take_search_space(config), set(map(key_of, fixed))
    if "dropout" not in config["backbone"]:
        given.add("backbone.dropout")
    if "pacing" in given:  # Another pacing has other keys.
        given |= {key for key in written if key.startswith("pacing.")}
    space: dict[str, Dimension | None] = dict.fromkeys(map(key_of, written))
    searched = [f"{k}={v}" for k, v in written.items() if v is not None and key_of(k) not in given]
    for override in (*searched, *filter(is_interval, overrides)):
        _refuse_unsearchable(key_of(override))
        space[key_of(override)] = _dimension(override, composer)
    return space


def is_interval(override: str) -> bool:
    return bool(parse(override).is_interval_sweep())


def split(overrides: Sequence[str], composer: Composer) -> tuple[Space, list[str]]:
    """The searched keys, and the overrides that all trials share. A key's last override counts.

    If no key has several values, the method's own space is searched.
    Seeds are shared: a trial runs all their values, and its score is the mean.
    """
    space: Space = {}
    shared = []
    for name, override in {key_of(o): o for o in overrides}.items():
        if name.partition(".")[0] == "experiment":
            raise InputError("tune takes no experiment. Give its settings as overrides.")
        if name in REPLICATE_KEYS or not is_sweep(override):
            shared.append(override)
        else:
            _refuse_unsearchable(name)
            space[name] = _dimension(override, composer)
    if not space:
        fixed = [override for override in shared if not is_sweep(override)]
        space = {name: key for name, key in declared(fixed, composer).items() if key}
    if not space:
        raise InputError(
            "There is nothing to search. Give a key several values, such as "
            "'backbone.dropout=choice(0.2,0.5)' or 'train.lr=tag(log,interval(0.001,0.05))'."
        )
    return space, shared


def changes_results(override: str) -> bool:
    key = key_of(override)
    # A preset is outside a run's id, yet it sets keys that are inside.
    idle = NO_EFFECT - {"preset"}
    return not (key.startswith("hydra") or key in idle or key.partition(".")[0] in idle)


def _refuse_unsearchable(name: str) -> None:
    if name in ("dataset", "dataset.split"):
        raise InputError(
            f"Scores with another {name} are of other nodes, and cannot be compared. "
            "Run a search for each value."
        )
    if name == "train.metric":
        raise InputError("train.metric is what a search maximises. Give it one value.")
    if not changes_results(name):
        raise InputError(f"{name} does not change a run's result. Give it one value.")


def _dimension(override: str, composer: Composer) -> Dimension:
    parsed = parse(override)
    sweep = parsed.value()
    tags: set[str] = getattr(sweep, "tags", set())
    if tags - ({"log"} if isinstance(sweep, IntervalSweep) else set()):
        raise InputError(
            f"{override} has a tag that tune cannot use. The only one is log, on an interval: "
            "tag(log,interval(0.001,0.05)), or tag(log,int(interval(16,512))) for whole numbers."
        )
    if not isinstance(sweep, IntervalSweep):
        if getattr(sweep, "shuffle", False):
            raise InputError(f"{override} has another order each time. Leave out shuffle().")
        (axis,) = grid.requested([override], composer).values()
        ordered = isinstance(sweep, RangeSweep)
        return Dimension(axis.key, 0, len(axis.choices) - 1, listed=axis.choices, ordered=ordered)
    assert sweep.start is not None and sweep.end is not None
    if not -math.inf < sweep.start < sweep.end < math.inf:
        raise InputError(f"{override} is no interval. Give two finite ends, the lower one first.")
    if tags and sweep.start <= 0:
        raise InputError(f"{override} is on a log scale. Start it above 0.")
    return Dimension(parsed.get_key_element(), sweep.start, sweep.end, log=bool(tags))
