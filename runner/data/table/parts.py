"""The split that the table of nodes holds: in words, in masks, in folds, or in times."""

import re
from collections.abc import Sequence
from string import ascii_lowercase
from typing import Any

import numpy as np

from propagation.errors import InputError
from runner.data.table import dates, numbers
from runner.data.table.column import NO_VALUE, Column, bare, listed, words

PART = "(?:(train(?:ing)?|trn)|(val(?:id(?:ation|ate)?)?|dev|eval)|(test(?:ing)?|tst|h[eo]ldout))"
FILLER = "(?:is|in|for|use|mask|set|flag|split|fold|node|idx|index|data|sample|row|[0-9])s?"
PART_NAME = re.compile(f"(?:{FILLER})*{PART}(?:{FILLER})*")
SPLIT_NAME = re.compile(
    r"(data(set)?|ml|file|traintest)?(split|partition)s?(id|name|type)?[0-9]*|traintest|fold[0-9]+"
)
FOLD_NAME = re.compile(r"(cv|k|test|val|valid)?folds?(id|idx|index|no|number)?|cv")
NO_PART = {*NO_VALUE, "unused", "unlabelled", "unlabeled", "ignore", "exclude", "excluded"}
YES, NO = {"true", "1", "yes", "y", "t", "x"}, {"false", "0", "no", "n", "f", *NO_VALUE}
MAX_VALUES = 30
ROMAN = ["i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x"]
FOLD_PREFIX = re.compile(r"^((fold|split)[ _-]?|[a-z]+[ _-]|[a-z]+(?=[0-9]))")
TIME_SHARES = (0.6, 0.8)
WORDS, MASK, NUMBERED = "says train, valid or test", "marks one part", "numbers the parts or folds"
FOLD = "marks one fold"
SHORT = {"tr": "train", "va": "valid", "te": "test"}
NOT_A_SPLIT = "If the table has no split, set dataset.split_column=[]."

Parts = list[np.ndarray | None]
"""Masks of the training, validation and test nodes. None is a part that the table lacks."""


def split_columns(columns: Sequence[Column]) -> dict[Column, str]:
    """The columns that look like a split, each with its form."""
    forms = {column: form for column in columns if (form := _form(column))}
    masks = [column for column in forms if forms[column] == MASK]
    if len({part_of(column.name) for column in masks}) == 1:
        # On its own, a column such as is_valid or training is more likely a feature.
        for column in masks:
            if re.fullmatch("(is)?(val(id(ation)?)?|dev|eval)|training|testing", bare(column.name)):
                del forms[column]
    return forms


def splits_in(columns: Sequence[Column], named: bool) -> list[Parts]:
    """The splits that these columns hold. `named` says that the user chose the columns."""
    forms = {_form(column) or (NUMBERED if _codes(column) else WORDS) for column in columns}
    stems = {re.sub("[0-9]", "", bare(column.name)) for column in columns}
    if not named and [bare(column.name) for column in columns] == ["train"] and forms == {MASK}:
        raise InputError(
            f"{columns[0].path}: {columns[0].name!r} may mark the training nodes, or be a feature. "
            f"For the first, name it in dataset.split_column. {NOT_A_SPLIT}"
        )
    if forms == {MASK}:
        return _by_masks(columns)
    if forms == {FOLD}:
        return _by_folds([_marked(column) for column in columns])
    if len(forms) > 1 or (len(stems) > 1 and not named):
        # A column of words beside masks that say the same is one split.
        found = [_by_words(column) for column in columns if _form(column) == WORDS]
        masks = [column for column in columns if _form(column) == MASK]
        comparable = found and len(found) + len(masks) == len(columns)
        if comparable and all(_agrees(found[0], other) for other in found[1:] + _by_masks(masks)):
            return found[:1]
        raise InputError(
            f"{columns[0].path} has several splits: {listed(columns)}. "
            "Choose one with dataset.split_column."
        )
    if forms == {NUMBERED}:
        return [split for column in columns for split in _by_numbers(column)]
    return [_by_words(column) for column in columns]


def by_time(column: Column, labelled: np.ndarray, keys: Any, numeric: bool | None) -> Parts:
    """Cut as near to 60/20/20 as is possible without separating nodes of the same time."""
    if numeric is None:
        numeric = dates.sorts_as_number(column.sample())
    if numeric and keys.date_format is None:
        times = numbers.values(column, numbers.decimal_mark([column], keys.decimal))
    else:
        times = dates.seconds(column, keys.date_format)[0]
    problem = "the node has a label but no time. Fill in the time, or remove the label."
    column.refuse(labelled & np.isnan(times), problem)
    moments, counts = np.unique(times[labelled], return_counts=True)
    if len(moments) < 3:
        raise InputError(
            f"dataset.time_column={keys.time_column} has {len(moments)} different times among the "
            "labelled nodes. A split by time needs 3 or more."
        )
    to_train, to_valid = (np.abs(counts.cumsum() / counts.sum() - share) for share in TIME_SHARES)
    last_train = to_train[:-2].argmin()
    last_valid = last_train + 1 + to_valid[last_train + 1 : -1].argmin()
    part = np.searchsorted(moments[[last_train, last_valid]], times)
    return [labelled & (part == number) for number in range(3)]


def _agrees(split: Any, other: Parts) -> bool:
    pairs = zip(split, other, strict=True)
    return all(mask is None or np.array_equal(own, mask) for own, mask in pairs)


def part_of(text: str) -> int | None:
    """0, 1 or 2 for a header or cell that names the training, validation or test nodes."""
    match = PART_NAME.fullmatch(bare(text))
    return match.lastindex - 1 if match and match.lastindex else None


def _form(column: Column) -> str | None:
    if column.is_nested or len(column.text[:1000].unique()) > MAX_VALUES:
        return None
    cells, places = column.lowered()
    values, name = set(cells) - NO_PART, bare(column.name)
    if part_of(column.name) is not None and set(cells) <= YES | NO:
        return MASK
    if re.fullmatch("(is|in|cv)?fold([0-9]+|[a-j])", name) and set(cells) <= YES | NO:
        return FOLD
    if not values or len(values) > MAX_VALUES:
        return None
    parts = {part_of(value) for value in values}
    called_split = SPLIT_NAME.fullmatch(name) or name in ("set", "subset", "mask", "fold")
    known = np.array([cell in NO_PART or part_of(cell) is not None for cell in cells])[places]
    # Under another name, "train" may be a vehicle and "test" a kind of server.
    sure = parts >= {0, 1, 2} or (len(parts - {None}) > 1 and known.mean() > 0.9)
    if sure or (called_split and (parts & {0, 2} or values <= SHORT.keys())):
        return WORDS
    numbered = FOLD_NAME.fullmatch(name) or SPLIT_NAME.fullmatch(name)
    if (numbered and _codes(column)) or (called_split and values == {"0", "1", "2"}):
        return NUMBERED
    return WORDS if re.fullmatch("split|fold[0-9]+", name) and len(values) in (2, 3) else None


def _codes(column: Column) -> dict[str, int]:
    """The number of each cell, if they count as in 3, fold_3, C or III. Otherwise nothing."""
    values = set(column.lowered()[0]) - NO_PART
    marks = {value: FOLD_PREFIX.sub("", value) for value in values}
    prefixes = {bare(value.removesuffix(mark)) for value, mark in marks.items()} - {""}
    if not 1 < len(values) <= MAX_VALUES or len(prefixes) > 1:
        return {}
    if all(re.fullmatch("-?[0-9]+", mark) for mark in marks.values()):
        return {value: int(mark) for value, mark in marks.items()}
    # Letters with gaps, such as a protein's folds C, E and H, count nothing.
    for series in (ROMAN, list(ascii_lowercase)):
        if set(marks.values()) == set(series[: len(set(marks.values()))]):
            return {value: series.index(mark) for value, mark in marks.items()}
    return {}


def _by_words(column: Column) -> Parts:
    cells, places = column.lowered()
    cells = [SHORT.get(cell, cell) for cell in cells]
    parts = [part_of(cell) for cell in cells]
    unknown = np.array([cell not in NO_PART and part_of(cell) is None for cell in cells])
    problem = f"the split {{}} should be train, valid, test or empty. {NOT_A_SPLIT}"
    column.refuse(unknown[places], problem)
    masks = [np.array([part == number for part in parts])[places] for number in range(3)]
    return [mask if mask.any() else None for mask in masks]


def _marked(column: Column) -> np.ndarray:
    cells, places = column.lowered()
    return np.asarray(np.array([cell in YES for cell in cells])[places])


def _by_masks(columns: Sequence[Column]) -> list[Parts]:
    """Masks with the same number in their names, such as train_mask_3, form one split."""
    splits: dict[int, Parts] = {}
    for column in columns:
        mask = _marked(column)
        number = next((int(word) for word in words(column.name) if word.isdecimal()), -1)
        split = splits.setdefault(number, [None] * 3)
        for other in split:
            if other is not None:
                problem = f"{column.name!r} and another mask both mark this node. {NOT_A_SPLIT}"
                column.refuse(mask & other, problem)
        split[part_of(column.name) or 0] = mask
    # A mask without a number, often the test's, belongs to each of the numbered splits.
    shared = splits.pop(-1) if -1 in splits and len(splits) > 1 else [None] * 3
    return [
        [common if own is None else own for own, common in zip(splits[n], shared, strict=True)]
        for n in sorted(splits)
    ]


def _by_numbers(column: Column) -> list[Parts]:
    """0, 1 and 2 are the three parts, unless the column is called like folds."""
    cells, places = column.lowered()
    known = _codes(column)
    codes = np.array([known.get(cell, np.nan) for cell in cells])
    folds = [codes[places] == code for code in np.unique(codes[~np.isnan(codes)])]
    sizes = [int(fold.sum()) for fold in folds]
    called_folds = FOLD_NAME.fullmatch(bare(column.name)) or len(folds) > 3
    in_order = all(cell[-1].isdigit() for cell in known) and sizes[0] > max(sizes[1:])
    if not called_folds and len(folds) == 3 and np.nanmin(codes) >= 0 and in_order:
        return [list(folds)]
    if not called_folds or np.nanmin(codes) < 0:
        raise InputError(
            f"{column.path}: it is unclear which value in {column.name!r} marks the test nodes. "
            f"Write train, valid and test instead. {NOT_A_SPLIT}"
        )
    return _by_folds(folds)


def _by_folds(folds: list[np.ndarray]) -> list[Parts]:
    """Each fold is the test of one split, and the next fold validates it."""
    splits: list[Parts] = []
    for number, test in enumerate(folds):
        valid = folds[(number + 1) % len(folds)] if len(folds) > 2 else None
        train = np.any([fold for fold in folds if fold is not test and fold is not valid], axis=0)
        splits.append([train if len(folds) > 1 else None, valid, test])
    return splits
