"""A reader's edge weights: checked, and then scaled so that their unit does not matter."""

import math
from typing import Any

import numpy as np
from torch import Tensor

from propagation.errors import DROP_WEIGHTS, InputError
from propagation.sampling.subgraphs import edges_within, membership
from propagation.sparse import Csr
from runner.data.fit import Fit

# These keep sums of weights, and their inverses, within float32.
LARGEST, LEAST_SCALED = 1e25, 1e-20
# Weights that differ by this factor, beyond two standard errors, are taken to be in another unit.
OTHER_UNIT = 1.5


def checked(weights: Any, count: int, origin: str) -> np.ndarray:
    """`RawGraph.weights` of `count` edges, as float64."""
    weights = np.asarray(weights() if callable(weights) else weights)
    if weights.shape not in ((count,), (count, 1)) or weights.dtype.kind not in "biuf":
        raise InputError(
            f"{origin}: the weights should be one number for each of the {count:,} edges, but "
            f"are {weights.dtype} of shape {weights.shape}. {DROP_WEIGHTS}"
        )
    weights = weights.reshape(count).astype(np.float64)
    bad = np.flatnonzero(~((weights >= 0) & (weights <= LARGEST)))
    if len(bad):
        raise InputError(
            f"{origin}: edge {bad[0]} has the weight {weights[bad[0]]:g}. A weight must be finite, "
            f"not negative and at most {LARGEST:g}. {DROP_WEIGHTS}"
        )
    return weights


def scale_of(
    adjacency: Csr, seen: Tensor | None, fit: Fit | None, counted: bool
) -> tuple[float | None, float | None]:
    """`Fit.weight_unit` and `typical_weight`. Counts of repeats have one unit in every graph."""
    if fit:
        return fit.weight_unit if counted else _unit_in(adjacency, fit), fit.typical_weight
    values = _varying(adjacency, seen)
    if values is None or (counted and values.max() == 1):
        return None, None
    return float(values.mean(dtype=np.float64)), float(np.exp(_logs(values).mean(dtype=np.float64)))


def unit_of(adjacency: Csr) -> float | None:
    """The mean weight, or None if all edges weigh the same."""
    return scale_of(adjacency, None, None, counted=False)[0]


def _unit_in(adjacency: Csr, fit: Fit) -> float | None:
    """What to divide another graph's weights by. They are refused if their unit is in doubt."""
    if fit.weight_unit is None or not adjacency.nnz:
        return fit.weight_unit
    if adjacency.values is None:
        raise InputError(
            "The model was trained with edge weights, and this graph has none. Add them, or name "
            "a table's column with dataset.weight_column."
        )
    logs = _logs(adjacency.values.numpy())
    mean = float(adjacency.values.numpy().mean(dtype=np.float64))
    factor = mean / fit.weight_unit
    if fit.typical_weight:
        of_means, factor = factor, math.exp(logs.mean(dtype=np.float64)) / fit.typical_weight
        if math.isclose(of_means, factor, rel_tol=1e-5):
            return mean  # These are the weights of training, in whatever unit.
    luck = 2 * logs.std(dtype=np.float64) / math.sqrt(len(logs) / 2)
    if abs(math.log(factor)) > math.log(OTHER_UNIT) + luck:
        raise InputError(
            f"The edge weights are about {factor:.3g} times those that the model was trained with. "
            "Give the weights in the same unit, or train again."
        )
    return fit.weight_unit


def in_units(adjacency: Csr, unit: float | None) -> Csr:
    """The weights divided by `unit`. With None, the adjacency has none."""
    if unit is None or adjacency.values is None:
        return adjacency.with_values(None)
    return adjacency.with_values((adjacency.values / unit).clamp_(LEAST_SCALED, LARGEST))


def _varying(adjacency: Csr, seen: Tensor | None) -> np.ndarray | None:
    values = adjacency.values
    if values is None or adjacency.nnz == 0 or values.min() == values.max():
        return None
    if seen is not None:
        among = edges_within(adjacency, membership(adjacency, seen), seen)[1]
        values = values[among] if len(among) else values
    return values.numpy()


def _logs(weights: np.ndarray) -> np.ndarray:
    return np.asarray(np.log(np.maximum(weights, np.finfo(np.float32).tiny)))
