"""The step that gives each remaining column of the table of nodes its role, and says why."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pyarrow import compute as pc

from propagation.errors import InputError
from runner.data.raw import MAX_CATEGORIES
from runner.data.table import dates, numbers
from runner.data.table.column import UNNAMED, Column, find, folded, listed
from runner.data.table.nodes import has_id_name, has_quantity_name

KINDS = ("number", "categorical", "text", "date", "vector")
UNUSED = "unused"
WHOLE_NUMBER = r"^-?[0-9]+(\.0)?$"
SAMPLED_CELLS = 20_000
FEW_VALUES = 20
# These are written without spaces between words: Chinese and Japanese; Thai, Lao, Burmese, Khmer.
IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"
SYLLABLES = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
UNSPACED = IDEOGRAPHS + SYLLABLES


class Role(NamedTuple):
    """`kind` is one of `KINDS` for a feature, or else id, graph, label, split, time or unused."""

    kind: str
    reason: str


OVERRULED = Role(UNUSED, "a split that the keys overrule")


def stated(columns: Sequence[Column], keys: Any) -> dict[Column, Role]:
    """The roles that the keys give."""
    roles: dict[Column, Role] = {}
    for kind, key in (*((kind, f"{kind}_columns") for kind in KINDS), (UNUSED, "ignore_columns")):
        for name in getattr(keys, key) or ():
            column = find(columns, name, key)
            if column in roles:
                raise named_twice(column)
            roles[column] = Role(kind, f"dataset.{key}")
    return roles


def named_twice(column: Column) -> InputError:
    return InputError(
        f"The keys give the column {column.name!r} two uses. A column has one use, and ids, labels "
        "and the split are never features."
    )


def needed(path: Path, name: str) -> InputError:
    return InputError(f"{path} has no column {name!r}, which the model was trained with. Add it.")


def role_of(column: Column, keys: Any, of_nodes: bool = True) -> Role:
    """From the column's name and cells. The keys' lists of columns are those `of_nodes`."""
    if UNNAMED.fullmatch(column.name):
        return Role(UNUSED, "row numbers, or without a name")
    sample = column.sample(1000 if column.is_nested else SAMPLED_CELLS)
    if not len(sample):
        return Role(UNUSED, "empty")
    role = _by_cells(sample, keys)
    if of_nodes and role.kind in KINDS and getattr(keys, f"{role.kind}_columns") is not None:
        return Role(UNUSED, f"not in dataset.{role.kind}_columns")
    return role


def _by_cells(sample: Column, keys: Any) -> Role:
    few = sample.sample()
    if numbers.is_vector(few):
        return Role("vector", "lists of numbers")
    numeric = numbers.is_numeric(few)
    if dates.is_date(few, numeric, keys.date_format):
        return Role("date", "dates")
    if numeric and few.matches("[.,][0-9]*[1-9]").mean() > 0.5:
        return Role("number", "numbers")
    distinct = len(sample.text.unique())
    unique = distinct > 0.9 * len(sample)
    integers = numeric and sample.matches(WHOLE_NUMBER).all()
    if unique and has_id_name(sample) and (integers or not numeric):
        return Role(UNUSED, "a second id")
    if integers and distinct == len(sample) and _is_serial(sample):
        return Role(UNUSED, "serial numbers")
    if numeric:
        if integers and sample.matches("^0[0-9]{3}").any():
            return Role(UNUSED, "a second id") if unique else Role("categorical", "codes")
        # Levels such as 1, 2 and 3+ repeat. A rare word among numbers is a slip, to be reported.
        if distinct > FEW_VALUES or (~numbers.number_like(sample)).sum() < max(3, len(sample) / 50):
            return Role("number", "numbers")
    phrases = sample.matches(rf"\S[\s|,;]+\S|[{UNSPACED}]{{3}}").mean() >= 0.2
    sentences = np.asarray(pc.count_substring(sample.text, " ")).mean() >= 3
    if phrases and (sentences or distinct > min(max(50, len(sample) / 20), len(sample) / 2)):
        return Role("text", "several words a cell")
    if distinct <= max(len(sample) / 2, 2):
        return Role("categorical", "values that repeat")
    return Role(UNUSED, "a different value for most nodes")


def may_be_codes(column: Column) -> bool:
    """Whether a column of numbers has whole ones that repeat."""
    sample = column.sample(SAMPLED_CELLS)
    few = 2 < len(sample.text.unique()) <= min(len(sample) / 2, MAX_CATEGORIES)
    return few and bool(sample.matches(WHOLE_NUMBER).all())


def _is_serial(sample: Column) -> bool:
    """For whole numbers that all differ. Measurements that lie so close together would repeat."""
    values = numbers.values(sample, "point")
    if has_quantity_name(sample) or len(values) < 5:
        return False
    if values[0] in (0, 1) and (np.diff(values) == 1).all():
        return True
    if len(values) <= FEW_VALUES:
        return False
    # A counter with gaps rises steadily. A measurement by which the table is sorted does not.
    line = np.linspace(values[0], values[-1], len(values))
    if (np.diff(values) > 0).all() and np.abs(values - line).max() < np.ptp(values) / 10:
        return True
    # Account and phone numbers are very long, or long and equally long.
    digits = {len(str(int(value))) for value in (values.min(), values.max())}
    if np.median(values) >= 1e12 or (values.min() >= 1e9 and len(digits) == 1):
        return True
    low, high = np.percentile(values, [25, 75])
    expected_repeats = len(values) ** 2 / (4 * max(high - low, 1))
    return bool(expected_repeats >= 15)


def matched(
    columns: Sequence[Column], fits: Sequence[Mapping[str, Any]], path: Path
) -> list[Column]:
    """The columns of stored fits, found by name and in the fits' order."""
    by_name: dict[str, list[Column]] = {}
    for column in columns:
        by_name.setdefault(folded(column.name), []).append(column)
    found = []
    for fit in fits:
        alike = by_name.get(folded(fit["name"]))
        if not alike:
            raise needed(path, fit["name"])
        found.append(next((column for column in alike if column.name == fit["name"]), alike[0]))
        alike.remove(found[-1])
    return found


def as_table(roles: Mapping[Column, Role], title: str = "Columns") -> list[str]:
    """One line for all the columns that have the same role for the same reason."""
    groups: dict[Role, list[Column]] = {}
    for column, role in roles.items():
        groups.setdefault(role, []).append(column)
    rows = [(title, "Role", "Reason")]
    for role, columns in groups.items():
        names = re.sub(r"\s", " ", listed(columns, 200 if role.kind == UNUSED else 40))
        rows.append((names + f" ({len(columns):,})" * names.endswith("..."), *role))
    width = min(max(len(row[0]) for row in rows), 50)
    return [f"  {names:<{width}}  {kind:<11}  {reason}" for names, kind, reason in rows]
