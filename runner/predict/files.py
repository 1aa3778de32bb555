"""The files that `smoothgraph predict` writes, and where it must not write them."""

from __future__ import annotations

import csv
import io
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from propagation.errors import InputError
from runner.config.settings import Config
from runner.data.request import Request
from runner.store import RunFolder, replacing
from runner.store.spreadsheet import as_text

if TYPE_CHECKING:
    from runner.predict.inference import Prediction

# The folders of an output root that hold runs and sweeps.
RECORDS = ("runs", "attempts", "sweeps", "tuning", "reused", "locks", "features", "wandb")


def write_embeddings(path: Path, found: Prediction) -> None:
    matrix = found.embeddings.numpy()
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        np.save(file, matrix)


def write_table(path: Path, found: Prediction, separator: str, probabilities: bool) -> None:
    """Parquet or CSV, by the file's name. In CSV, `separator` joins a node's several labels."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        if path.suffix.lower() in (".parquet", ".pq"):
            _write_parquet(file, found, probabilities)
        else:
            text = io.TextIOWrapper(file, "utf-8", newline="")
            csv.writer(text).writerows(_rows(found, separator, probabilities))
            text.detach()


def _id_columns(found: Prediction) -> dict[str, Sequence[Any]]:
    """Where ids count within each of several graphs, each is a pair."""
    if isinstance(found.ids[0], list):
        return dict(zip(("graph", "id"), zip(*found.ids, strict=True), strict=True))
    return {"id": found.ids}


def _write_parquet(file: Any, found: Prediction, probabilities: bool) -> None:
    """Ids and labels are exactly the user's, and a node's several labels are a list."""
    import pyarrow as pa
    import pyarrow.parquet

    names, predicted = pa.array(found.class_names), found.predictions.numpy()
    if predicted.ndim == 1:
        labels = names.take(predicted)
    else:
        starts = np.append(0, predicted.sum(1).cumsum())
        labels = pa.ListArray.from_arrays(starts, names.take(predicted.nonzero()[1]))
    confidence = pa.array(found.confidence.numpy(), from_pandas=True)  # NaN becomes null.
    columns = _id_columns(found) | {"prediction": labels, "confidence": confidence}
    if probabilities:
        by_class = zip(found.class_names, found.probabilities.numpy().T, strict=True)
        columns |= {f"p_{name}": shares for name, shares in by_class}
    pyarrow.parquet.write_table(pa.table(columns), file)


def _rows(found: Prediction, separator: str, probabilities: bool) -> Iterator[list[Any]]:
    names = np.array(found.class_names, object)
    columns = [f"p_{name}" for name in names] if probabilities else []
    ids = _id_columns(found)
    yield [*ids, "prediction", "confidence", *columns]
    shares = found.probabilities.numpy()[:, : len(columns)]
    values = found.predictions.numpy(), found.confidence.tolist(), shares
    for *node, predicted, confidence, row in zip(*ids.values(), *values, strict=True):
        label = separator.join(names[predicted]) if predicted.ndim else names[predicted]
        numbers = ("" if math.isnan(x) else f"{x:.6f}" for x in (confidence, *row.tolist()))
        yield [*map(as_text, node), as_text(label), *numbers]


def inputs_of(config: Config) -> list[Path]:
    """The files and folders that a run's data is read from."""
    request = Request.of(config["dataset"])
    folder = request.folder(Path(config["data_root"]))
    published = request.source.paths(folder) if request.source else []
    return [*request.paths.values(), *published]


def require_writable(flag: str, path: Path, inputs: Sequence[Path]) -> None:
    place = path.parent.resolve() / path.name
    if path.exists() and not path.is_file():
        raise InputError(f"{flag} {path} is not a file. Add a file's name.")
    existing = [part for part in (place, *place.parents) if part.exists()]
    if any(part.samefile(other) for other in inputs if other.exists() for part in existing):
        raise InputError(f"{flag} {path} is one of the run's own files. Choose another name.")
    if _is_among_records(place) and not _may_join_a_run(place):
        raise InputError(
            f"{flag} {path} is a place for the files of a run or a sweep. Choose another folder."
        )


def _is_among_records(path: Path) -> bool:
    """Whether it lies in a run's folder, wherever that has been moved, or in one of `RECORDS`."""
    roots = [part.parent for part in (path, *path.parents) if part.name.lower() in RECORDS]
    for root in roots:
        if any(root.glob("runs/*/config.yaml")) or any(root.glob("sweeps/*.json")):
            return True
    run = RunFolder(path.parent)
    return run.config.exists() and (run.stream("metrics").exists() or run.result.exists())


def _may_join_a_run(path: Path) -> bool:
    """A finished run has all its files, and none is an .npy or Parquet file or has our columns."""
    if not RunFolder(path.parent).finished or path.suffix not in (".csv", ".npy", ".parquet"):
        return False
    if path.suffix != ".csv" or not path.exists():
        return True
    with path.open("rb") as file:
        return file.readline().removeprefix(b"graph,").startswith(b"id,prediction,confidence")
