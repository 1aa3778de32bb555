"""Chooses among the groups of inputs, by how well a regression does with and without each."""

from collections.abc import Callable, Collection, Mapping
from functools import cache

from torch import Tensor

from runner.data.inputs import named
from runner.data.raw import BINS, CODES, COLUMNS, DIRECTED, KINDS, MEANS, PROFILE, STRUCTURE
from runner.data.regression import Trial

Choice = frozenset[str]
# The portable groups get the first try.
ORDER = (CODES, BINS, PROFILE, MEANS, KINDS, DIRECTED, STRUCTURE, COLUMNS)
# With fewer labelled nodes than this, nothing is compared.
FEWEST_LABELS = 20
# "Clearly better" is by this share of the loss. It takes more to drop a user's columns.
GAIN, GAIN_WITHOUT_COLUMNS = 0.02, 0.1
# The embedding ties a model to its graph. So it must add this share to what the other inputs tell,
# in a table with columns and in one without.
WORTH_TYING = {True: 0.25, False: 0.1}
NEXT_TO_NOTHING, NEARLY_ALL = 0.05, 0.9


def compared(offer: Mapping[str, bool | None], trial: Trial) -> Choice:
    """`offer` is True for a group that is used in any case, and None for one to try."""
    tried = [name for kind in ORDER for name in offer if name.startswith(kind) and not offer[name]]
    chosen = frozenset(name for name in offer if offer[name] or name == COLUMNS)
    last_resort = {next((name for name in (COLUMNS, STRUCTURE) if name in offer), PROFILE)}
    if len(trial.targets) >= FEWEST_LABELS:
        losses = cache(trial.losses)
        for name in tried:
            chosen = _decided(name, chosen, offer, losses, errors=2)
        # A group may be of no use once a later one is there.
        for name in [name for name in tried if name in chosen]:
            chosen = _decided(name, chosen, offer, losses, errors=2 if name == COLUMNS else 1)
    if COLUMNS not in chosen:
        chosen = frozenset(n for n in chosen if n != BINS and not n.startswith(CODES))
    gives_features = {COLUMNS, PROFILE, STRUCTURE} & chosen or named(chosen, MEANS)
    return chosen if gives_features else chosen | last_resort


def describe(offer: Collection[str], chosen: Choice) -> str:
    line = f"Inputs: {', '.join(name for name in offer if name in chosen)}."
    unused = ", ".join(name for name in offer if name not in chosen)
    return f"{line} Left out after a comparison on validation: {unused}." if unused else line


def _decided(
    name: str, chosen: Choice, offer: Collection[str], losses: Callable[..., Tensor], errors: int
) -> Choice:
    """With or without this group. The less simple choice must win by so many standard `errors`."""
    simple, other, share = chosen - {name}, chosen | {name}, GAIN
    if name.startswith(KINDS):  # Only one column gives the kinds.
        other = frozenset(n for n in other if n == name or not n.startswith(KINDS))
    if name not in chosen and (name == DIRECTED or name.startswith(KINDS)):
        other |= {PROFILE} & {*offer}
    if name == COLUMNS:
        simple, other, share = other, simple, GAIN_WITHOUT_COLUMNS
    guessing = losses(frozenset())
    # A share of a tiny loss would be no gain to speak of.
    least = share * max(losses(simple).mean(), guessing.mean() / 4)
    if name == STRUCTURE:
        alone = losses(other - {COLUMNS})
        own = guessing.mean() - losses(simple, own_rows=True).mean()
        embedded, told = (guessing - alone).mean(), (guessing - losses(simple)).mean()
        least = max(least, WORTH_TYING[COLUMNS in offer] * told)
        # Columns such as names say nothing of a node, yet the neighbours' names show where it lies.
        are_names = own < NEXT_TO_NOTHING * embedded and embedded > NEARLY_ALL * told
        if are_names and _wins(alone, guessing, 0, errors + 1):
            return other
    return other if _wins(losses(other), losses(simple), least, errors) else simple


def _wins(losses: Tensor, rivals: Tensor, least: Tensor | float, errors: int) -> bool:
    gains = rivals - losses
    return bool(gains.mean() > max(least, errors * gains.std() / len(gains) ** 0.5))
