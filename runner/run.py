"""The Python entry points. A finished run is found without importing torch."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runner import data
from runner.identity import run_id
from runner.settings import Config, check_plain_keys
from runner.store import Row, RunFolder

if TYPE_CHECKING:
    from runner.data.dataset import Dataset


def fingerprint(config: Config) -> Row:
    places = Path(config["data_root"]), Path(config["cache_root"])
    return data.fingerprint(config["dataset"], *places)


def folder_of(config: Config) -> RunFolder:
    """Where the run lives or will live. Downloads the data if it is absent."""
    return RunFolder.under(config["output_root"], run_id(config, fingerprint(config)))


def run(config: Config) -> RunFolder:
    """Train, resume or skip the run that `runner.compose.compose` describes."""
    check_plain_keys(config)
    config = config | {"dataset": data.anchored(config["dataset"])}
    return _run(config, fingerprint(config), None)


def run_on(graph: Any, overrides: Sequence[str] = (), *, name: str = "pyg") -> RunFolder:
    """Like `run`, on a PyG `Data` object or a `Dataset`, with command-line overrides."""
    from runner.cache import digest
    from runner.compose import compose
    from runner.data.dataset import Dataset

    # The table data set has no presets, and holds the keys that all data sets share.
    config = compose(["dataset=table", *overrides])
    shared = {
        key: config["dataset"][key] for key in ("split", "split_seed", "normalize", "reorder")
    }
    dataset = graph
    if not isinstance(graph, Dataset):
        dataset = data.from_pyg(graph, name=name, cache_root=Path(config["cache_root"]), **shared)
    parts = ("features", "adjacency", "train", "valid", "test")
    content = {part: getattr(dataset.graph, part) for part in parts} | {"labels": dataset.labels}
    found = {"name": dataset.name, "content": digest(content)}
    return _run(config | {"dataset": {"name": dataset.name}}, found, dataset)


def _run(config: Config, found: Row, dataset: Dataset | None) -> RunFolder:
    folder = RunFolder.under(config["output_root"], run_id(config, found))
    # Under torchrun every rank must join the others, whatever it finds.
    if not folder.finished or config["train"]["processes"] > 1:
        from runner.job import train

        train(config, found, folder, dataset)
    return folder


def summary(folder: RunFolder) -> str:
    """A few lines on a finished run."""
    result = folder.read_result()
    config = result["config"]
    cell = " / ".join(config[key]["name"] for key in ("dataset", "backbone", "regularizer"))
    lines = [
        f"{cell}, seed {config['seed']}: epoch {result['chosen']['epoch']} of "
        f"{result['trained']['epoch']} chosen on validation, {result['seconds']['total']:.1f} s",
        f"{'':12}{'accuracy':>9}{'NLL':>8}{'ECE':>8}",
    ]
    rows = dict(result["metrics"])
    if "before_post" in result:
        rows["before post"] = result["before_post"]["test"]
    for name, row in rows.items():
        lines.append(f"{name:12}{row['accuracy']:9.2%}{row['nll']:8.3f}{row['ece']:8.3f}")
    return "\n".join([*lines, str(folder.path)])
