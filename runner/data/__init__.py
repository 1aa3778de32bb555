"""Data sets. Only loading one imports torch, so that skipping a finished run is quick."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runner.data.fit import Fit
from runner.data.raw import RawGraph
from runner.data.request import Request

if TYPE_CHECKING:
    from runner.data.dataset import Dataset

__all__ = ["Fit", "RawGraph", "anchored", "fingerprint", "from_pyg", "load", "missing"]


def anchored(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The same settings with absolute paths, so that they work from any folder."""
    return {**settings, **Request.of(settings).path_settings}


def missing(
    settings: Mapping[str, Any], data_root: Path, cache_root: Path | None = None
) -> list[Path]:
    """The files that are needed and absent. Never downloads."""
    return Request.of(settings, cache_root).missing(data_root)


def fingerprint(settings: Mapping[str, Any], data_root: Path, cache_root: Path) -> dict[str, Any]:
    """All that decides the data, with hashes for files. Downloads what is absent."""
    return Request.of(settings, cache_root).fingerprint(data_root, cache_root)


def load(
    settings: Mapping[str, Any],
    data_root: Path,
    cache_root: Path,
    fit: Fit | None = None,
    inductive: bool | None = None,
    own_fit: Fit | None = None,
) -> Dataset:
    """Download, parse and preprocess, as far as that has not been done before.

    If `inductive`, a table's roles and encoders and any standardisation come from the training
    nodes alone. By default that holds for a split by time, which `Dataset.by_time` tells.

    With a run's `fit`, this reads a grown or different graph for that run's model.
    `settings` are then the run's own, with other files. Nothing is learned from the new graph:

    - Columns match by name. An unseen category, word or feature id is no error.
    - The classes are the fit's. Labels may be absent, and an unseen label counts as absent.
    - `graph.train` holds the nodes whose labels the model may read; see `splits.for_scoring`.
    - On the training files, features and labels are those of training, to the bit.
    - If `fit.tied` gives a reason, any files but the training files are refused with it.

    With `own_fit` instead, the files are the run's own, and are read with its split. A table keeps
    the decisions in that fit, even where today's reader would decide otherwise.
    """
    from runner.data import loading

    request = Request.of(settings, cache_root)
    return loading.load(request, data_root, cache_root, fit, inductive=inductive, own_fit=own_fit)


def from_pyg(
    data: Any,
    *,
    name: str = "pyg",
    cache_root: Path | None = None,
    fit: Fit | None = None,
    inductive: bool | None = None,
    **options: Any,
) -> Dataset:
    """A PyG `Data` object. The options are the keys that all data sets share, such as `split`.

    `fit` and `inductive` work as in `load`. A `fit` makes `data.y` optional.
    """
    from runner.data import loading

    return loading.from_pyg(data, name, cache_root, options, fit, inductive)
