"""Data sets. Only `load` and `from_pyg` import torch, so that skipping a finished run is quick."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runner.data.raw import RawGraph
from runner.data.request import Request

if TYPE_CHECKING:
    from runner.data.dataset import Dataset

__all__ = ["RawGraph", "anchored", "check", "fingerprint", "from_pyg", "load", "missing"]


def check(settings: Mapping[str, Any]) -> None:
    """Refuse unknown keys and values out of range in the `dataset` section."""
    Request.of(settings)


def anchored(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The same settings with absolute paths, so that they work from any folder."""
    paths = Request.of(settings).paths
    return {**settings, **{key: str(path) for key, path in paths.items()}}


def missing(settings: Mapping[str, Any], data_root: Path) -> list[Path]:
    """The files that are needed and absent. Never downloads."""
    return Request.of(settings).missing(data_root)


def fingerprint(settings: Mapping[str, Any], data_root: Path, cache_root: Path) -> dict[str, Any]:
    """All that decides the data, with hashes for files. Downloads what is absent."""
    return Request.of(settings).fingerprint(data_root, cache_root)


def load(settings: Mapping[str, Any], data_root: Path, cache_root: Path) -> Dataset:
    """Download, parse and preprocess, as far as that has not been done before."""
    from runner.data import loading

    return loading.load(Request.of(settings), data_root, cache_root)


def from_pyg(
    data: Any, *, name: str = "pyg", cache_root: Path | None = None, **options: Any
) -> Dataset:
    """A PyG `Data` object. The options are the keys that all data sets share, such as `split`."""
    from runner.data import loading

    return loading.from_pyg(data, name, cache_root, options)
