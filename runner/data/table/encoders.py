"""Turns the feature columns into numbers.

Each column has a fit: a JSON object with its name, its kind and what was learned from its cells,
without any label. Features are always computed from that object, so a stored fit gives the
training features again to the bit. What a fit lacks is learned from the `seen` rows.
"""

import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np
import scipy.sparse
from pyarrow import compute as pc

from propagation.errors import InputError
from runner.data.raw import MAX_CATEGORIES, spread
from runner.data.table import dates, numbers
from runner.data.table.column import WHOLE, Column, plain, whole
from runner.data.table.roles import SYLLABLES, UNSPACED

FITTED_TEXTS, TEXTS_AT_ONCE = 100_000, 200_000
PERIODS = (365.2425 * dates.DAY, 7 * dates.DAY, dates.DAY)
MOSTLY_ZERO = 0.8
USUAL_SIZES = (0.001, 10)
OUTSIZED = 100
FAR_OFF = 10

Fit = dict[str, Any]


def encode(fits: Mapping[Column, Fit], keys: Any, seen: np.ndarray) -> list[Any]:
    """Blocks of features, with the numbers first."""
    numeric = {column: fit for column, fit in fits.items() if fit["kind"] == "number"}
    blocks = _numbers(numeric, keys, seen) if numeric else []
    others = {"categorical": _categories, "text": _words, "date": _dates, "vector": _vectors}
    for column, fit in fits.items():
        if column not in numeric:
            blocks.append(others[fit["kind"]](column, fit, keys, seen))
    return blocks


def side_by_side(blocks: Sequence[Any]) -> Any:
    blocks = [block for block in blocks if block.shape[1]]
    if len(blocks) <= 1:
        return blocks[0] if blocks else None
    if not any(map(scipy.sparse.issparse, blocks)):
        return np.hstack(blocks, dtype=np.float32)
    sparse = [scipy.sparse.csr_array(block, dtype=np.float32) for block in blocks]
    return scipy.sparse.hstack(sparse, format="csr")


def tamed(matrix: Any, fit: Fit, seen: np.ndarray) -> Any:
    """An embedding keeps its geometry. Only a matrix far from order one is standardised."""
    if matrix.dtype.kind not in "iuf":
        return matrix
    if scipy.sparse.issparse(matrix):
        return _without_outsized_columns(scipy.sparse.csr_array(matrix), fit, seen)
    if "moments" not in fit:
        sample = np.asarray(matrix[spread(seen, FITTED_TEXTS // 10)], float)
        mean, deviation = sample.mean(0), sample.std(0)
        usual = USUAL_SIZES[0] <= np.hypot(mean, deviation).max(initial=0) <= USUAL_SIZES[1]
        keep = usual or fit.get("scaled") is False or not np.isfinite(sample).all()
        fit["moments"] = None if keep else [mean.tolist(), (deviation + (deviation == 0)).tolist()]
    if fit["moments"] is None or len(fit["moments"][0]) != matrix.shape[1]:
        return matrix
    mean, deviation = np.array(fit["moments"], np.float32)
    return (matrix - mean) / deviation


def _without_outsized_columns(matrix: Any, fit: Fit, seen: np.ndarray) -> Any:
    """Zeros must stay zeros, so a column of large numbers is only divided by their mean size."""
    if "sizes" not in fit and fit.get("scaled") is not False:
        large = np.unique(matrix.indices[np.abs(matrix.data) > OUTSIZED])
        cells = abs(matrix[:, large][seen])
        sizes = cells.sum(0) / np.maximum((cells > 0).sum(0), 1)
        outsized = (sizes > OUTSIZED) & np.isfinite(sizes)
        fit["sizes"] = [large[outsized].tolist(), sizes[outsized].tolist()]
    places, sizes = fit.get("sizes", ([], []))
    if not places or max(places) >= matrix.shape[1]:
        return matrix
    factors = np.ones(matrix.shape[1], np.float32)
    factors[places] = 1 / np.array(sizes)
    return matrix @ scipy.sparse.diags_array(factors)


def _numbers(fits: Mapping[Column, Fit], keys: Any, seen: np.ndarray) -> list[np.ndarray]:
    """The values, and a 0/1 column for each column that had gaps when it was fitted."""
    earlier = next(iter(fits.values())).get("decimal")
    mark = numbers.decimal_mark(list(fits), keys.decimal, earlier)
    matrix, gaps = np.empty((len(next(iter(fits))), len(fits)), np.float32, order="F"), []
    for place, (column, fit) in enumerate(fits.items()):
        values = numbers.values(column, mark)
        is_new = "decimal" not in fit
        if is_new:
            fit |= {"decimal": mark} | _fit_scalar(column, values[seen], keys, fit.get("scaled"))
        matrix[:, place] = _scalar(column, values, fit)
        if fit.get("had_gaps"):
            gaps.append(np.isnan(values)[:, None])
        filled = ~np.isnan(values)
        _compare_with_training(column, fit, filled, filled[seen].mean() if is_new else None)
        comparable = not is_new and fit.get("known") and "mean" in fit and filled.sum() >= 10
        if comparable and abs(np.median(matrix[filled, place])) > FAR_OFF:
            raise _unlike_training(column, "its numbers are far from those")
    return [matrix, *gaps]


def _fit_scalar(column: Column, values: np.ndarray, keys: Any, scaled: bool | None) -> Fit:
    """Unless `scaled` decides, 0/1 columns stay as they are, and mostly zero ones keep their 0."""
    from sklearn.preprocessing import StandardScaler

    fit: Fit = {}
    given = values[~np.isnan(values)]
    if not len(given):
        raise InputError(f"{column.path}: the column {column.name!r} is empty. Leave it out.")
    if keys.missing != "error":
        fit |= {"median": float(np.median(given)), "had_gaps": len(given) < len(values)}
    if scaled is False or (scaled is None and np.isin(given, (0, 1)).all()):
        return fit
    if scaled is None and (given == 0).mean() > MOSTLY_ZERO:
        return fit | {"mean": 0.0, "deviation": float(np.sqrt(np.mean(given[given != 0] ** 2)))}
    scaler = StandardScaler().fit(values[:, None])
    return fit | {"mean": float(scaler.mean_[0]), "deviation": float(scaler.scale_[0])}


def _scalar(column: Column, values: np.ndarray, fit: Fit) -> np.ndarray:
    if "median" in fit:
        values = np.where(np.isnan(values), fit["median"], values)
    problem = f"{column.name!r} has no value. Fill it in, or train with dataset.missing=impute."
    column.refuse(np.isnan(values), problem)
    return (values - fit["mean"]) / fit["deviation"] if "mean" in fit else values


def _compare_with_training(column: Column, fit: Fit, known: Any, expected: float | None) -> None:
    """A new fit stores the share of `known` cells to expect. Another file needs half of that."""
    if expected is not None:
        fit["known"] = float(expected)
    elif known.mean() < fit.get("known", 0) / 2 and fit["known"] * len(known) >= 3:
        raise _unlike_training(column, f"only {known.mean():.0%} of its cells are like those")


def _unlike_training(column: Column, cause: str) -> InputError:
    return InputError(
        f"{column.path}: the model cannot use the column {column.name!r}, as {cause} that it was "
        "trained on. Use the same spellings and units, or train again."
    )


def _categories(column: Column, fit: Fit, keys: Any, seen: np.ndarray) -> Any:
    """One 0/1 column for each of the most frequent values. Any other value gives only zeros."""
    cells, places = column.distinct()
    pattern = fit.setdefault("whole", WHOLE)
    names = np.array([plain(whole(cell, pattern)).rstrip(".") for cell in cells], object)
    different, merged = np.unique(names, return_inverse=True)
    values, filled, expected = merged[places], different != "", None
    if "categories" not in fit:
        counts = np.bincount(values[seen])
        most = min(fit.get("most", MAX_CATEGORIES), (counts > 0).sum())
        frequent = np.argsort(-counts, kind="stable")[:most]
        fit["categories"] = different[np.sort(frequent)].tolist()
        # New nodes have unseen values about as often as old nodes have a value of their own.
        expected = counts[frequent][(counts[frequent] > 1) & filled[frequent]].sum() / len(seen)
    number = {name: place for place, name in enumerate(fit["categories"])}
    codes = np.array([number.get(name, -1) for name in different], np.int32)[values]
    _compare_with_training(column, fit, (codes >= 0) & filled[values], expected)
    starts = np.append(0, np.cumsum(codes >= 0)).astype(np.int32)
    entries = np.ones(starts[-1], np.float32), codes[codes >= 0], starts
    return scipy.sparse.csr_array(entries, (len(codes), len(number)))


def _words(column: Column, fit: Fit, keys: Any, seen: np.ndarray) -> Any:
    """TF-IDF of the most frequent words that two nodes share, with rows of length 1."""
    from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer

    options = {"token_pattern": fit.get("word") or _word(), "preprocessor": plain}
    is_new = "words" not in fit
    if is_new:
        sample = column.text.take(seen[:: -(-len(seen) // FITTED_TEXTS)]).to_pylist()
        limits = {"max_features": keys.max_words, "min_df": fit.get("min_rows", 2)}
        try:
            fitted = TfidfVectorizer(**limits, **options).fit(sample)
            fit |= {"words": fitted.get_feature_names_out().tolist(), "idf": fitted.idf_.tolist()}
        except ValueError:  # No word is left.
            fit |= {"words": [], "idf": []}
    if not fit["words"]:
        return np.empty((len(column), 0), np.float32)
    counter = CountVectorizer(vocabulary=fit["words"], dtype=np.float32, **options)
    weigher = TfidfTransformer(sublinear_tf=True)
    weigher.idf_ = np.array(fit["idf"], np.float32)
    blocks = []
    for start in range(0, len(column), TEXTS_AT_ONCE):
        # Python is slow, so it gets each different piece between spaces only once.
        pieces = pc.split_pattern(column.text[start : start + TEXTS_AT_ONCE], " ")
        flat = pc.list_flatten(pieces)
        different = flat.unique()
        ends = np.append(0, np.cumsum(pc.list_value_length(pieces))).astype(np.int32)
        entries = np.ones(len(flat), np.float32), np.asarray(pc.index_in(flat, different)), ends
        counts = scipy.sparse.csr_array(entries) @ counter.transform(different.to_pylist())
        blocks.append(weigher.transform(counts.sorted_indices()))
    matrix = scipy.sparse.vstack(blocks, format="csr")
    known = np.diff(matrix.indptr) > 0
    _compare_with_training(column, fit, known, known[seen].mean() / 2 if is_new else None)
    return matrix


@cache
def _word() -> str:
    """Python's \\w lacks the marks by which many scripts write vowels.

    In a script without spaces, each character counts as a word. Only a short run of Thai or
    the like is taken for one word.
    """
    codes = range(0x20000)
    runs = groupby(map(chr, codes), lambda sign: unicodedata.category(sign)[0] == "M")
    spans = ["".join(run) for is_mark, run in runs if is_mark]
    marks = "".join(f"{span[0]}-{span[-1]}" for span in spans) + "\u200c\u200d"
    short_run = f"(?<![{SYLLABLES}])[{SYLLABLES}]{{1,12}}(?![{SYLLABLES}])"
    return rf"{short_run}|[{UNSPACED}][{marks}]*|[^\W{UNSPACED}]+(?:[{marks}]+[^\W{UNSPACED}]*)*"


def _dates(column: Column, fit: Fit, keys: Any, seen: np.ndarray) -> np.ndarray:
    """The standardised time, and the sine and cosine of its place in the year, week and day."""
    times, form = dates.seconds(column, keys.date_format, fit.get("format", dates.ISO))
    absent, is_new = np.isnan(times), "format" not in fit
    if is_new:
        fit |= {"format": form} | _fit_scalar(column, times[seen], keys, scaled=True)
        fit["periods"] = list(PERIODS if np.nansum(times[seen] % dates.DAY) else PERIODS[:2])
    _compare_with_training(column, fit, ~absent, (~absent[seen]).mean() if is_new else None)
    angles = 2 * np.pi * (times[:, None] / fit["periods"] % 1)
    cycles = np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)]))
    gaps = [absent] if fit.get("had_gaps") else []
    return np.column_stack([_scalar(column, times, fit), cycles, *gaps]).astype(np.float32)


def _vectors(column: Column, fit: Fit, keys: Any, seen: np.ndarray) -> np.ndarray:
    """A gap gets the mean vector."""
    matrix = numbers.vectors(column, fit.get("width"))
    absent, is_new = np.isnan(matrix).any(1), "width" not in fit
    if is_new:
        fit["width"] = matrix.shape[1]
        if keys.missing != "error" and not absent[seen].all():
            fit["fill"] = matrix[seen[~absent[seen]]].mean(0).tolist()
            fit["had_gaps"] = bool(absent[seen].any())
    if "fill" not in fit:
        column.refuse(absent, f"{column.name!r} lacks numbers. Fill them in.")
    _compare_with_training(column, fit, ~absent, (~absent[seen]).mean() if is_new else None)
    matrix = tamed(np.where(np.isnan(matrix), np.float32(fit.get("fill", 0)), matrix), fit, seen)
    return np.column_stack([matrix, absent]) if fit.get("had_gaps") else matrix
