"""What reading a graph has learned, so that a trained model can be given another graph."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from propagation.errors import InputError
from runner.data.formats import read_json, reading

STRUCTURAL = "its features include a spectral embedding of the training graph"


@dataclass(frozen=True, kw_only=True)
class Fit:
    """Plain JSON, stored with each run. No test label has a part in it, but for `class_names`.

    width, sparse: the number of the reader's features, and whether they are CSR.
    reader: the reader's own part, `RawGraph.fit`. For a table, its columns and their encoders.
    inputs: the chosen groups of inputs; see `runner.data.inputs`. None is the reader's features,
        with a spectral embedding if there are none or the reader's fit has `structure`.
    moments: each feature's mean and deviation, under `dataset.normalize=standardize`.
    weight_unit: what the edge weights were divided by, or None if the graph had none.
    typical_weight: their geometric mean, by which weights in another unit are noticed.
    tied: why the features have a meaning only on the training graph, or None. It covers the data
        alone: a method such as `features=spectral` can tie a model to its nodes as well.
    content: a hash of the training data, by which a tied fit knows its graph.
    """

    class_names: list[str]
    multi_label: bool = False
    width: int | None = None
    sparse: bool | None = None
    reader: Mapping[str, Any] | None = None
    inputs: Mapping[str, Any] | None = None
    moments: list[list[float]] | None = None
    weight_unit: float | None = None
    typical_weight: float | None = None
    tied: str | None = None
    content: str | None = None

    def to_json(self) -> str:
        return json.dumps(vars(self))

    @classmethod
    def read(cls, path: Path) -> Self:
        with reading(path):
            return cls(**read_json(path))

    def renumbered(self, labels: np.ndarray, names: Sequence[str]) -> tuple[np.ndarray, list[str]]:
        """Another graph's labels as this fit's classes, and the names that it has no class for."""
        number = {name: i for i, name in enumerate(self.class_names)}
        # A file saved by pandas has 1.0 for 1 if one of its labels is missing.
        number = {name.removesuffix(".0"): i for name, i in number.items()} | number
        mapped = [number.get(name, number.get(name.removesuffix(".0"), -1)) for name in names]
        unseen = [name for name, place in zip(names, mapped, strict=True) if place < 0]
        if labels.ndim == 2 and not self.multi_label:
            raise InputError("The model takes one label a node, and this graph has several.")
        if not self.multi_label:
            return np.array([*mapped, -1])[labels], unseen
        matrix = np.zeros((len(labels), len(self.class_names)), bool)
        for old, new in enumerate(mapped):
            if new >= 0:
                matrix[:, new] |= labels[:, old] if labels.ndim == 2 else labels == old
        return matrix, unseen


def tied(reason: str) -> InputError:
    return InputError(
        f"This model can score only the graph that it was trained on: {reason}. "
        "Train again on the new graph."
    )
