"""The graph that a finished run scores: its own, or another one that is read with its fit."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from propagation.errors import InputError
from runner import data
from runner.config.settings import Settings
from runner.data.fit import tied
from runner.data.request import Options, Request
from runner.store import RunFolder, migration
from runner.store.identity import IN_MEMORY
from runner.store.result import Result

if TYPE_CHECKING:
    from runner.data.dataset import Dataset

log = logging.getLogger("smoothgraph")


@dataclass(frozen=True)
class ScoredGraph:
    """`own` says whether this is the data that the run was trained on, with the same split."""

    dataset: Dataset
    own: bool


def from_files(
    folder: RunFolder, result: Result, settings: Settings, overrides: Sequence[str]
) -> ScoredGraph:
    """Unless the overrides name a `dataset` key, the files must hold the run's own data."""
    section, places = dict(settings.dataset.values), (settings.data_root, settings.cache_root)
    if section["_target_"] == IN_MEMORY:
        raise InputError(
            "This run's graph was given to run_on, and is in no file. "
            "Score a graph from Python, with runner.prediction.predict(run, data)."
        )
    keys = [override.partition("=")[0] for override in overrides]
    named = {key.removeprefix("dataset.") for key in keys if key.startswith("dataset.")}
    paths = Request.of(section).path_settings
    # A split's file numbers the nodes of the training table, so it says nothing about another.
    other = section | {"split": "random"} if "split" in paths.keys() - named else section

    if Request.of(other).inputs(*places)["content"] == result.data["content"]:
        stored = result.config["dataset"]
        reread = [key for key in named - paths.keys() if section[key] != stored.get(key)]
        if not reread and data.fingerprint(section, *places)["split"] == result.data["split"]:
            fit = data.Fit.read(folder.fit) if folder.fit.exists() else None
            inductive = settings.protocol.given_inductive
            return ScoredGraph(data.load(section, *places, None, inductive, fit), own=True)
        if reread and not folder.held_out.exists():
            raise InputError(
                f"These are the files that {folder.path} was trained on. "
                f"Read them as it did, without dataset.{min(reread)}."
            )
    if not named:
        file = next(iter(Request.of(other).path_settings), None)
        hint = f" To score it as it is now, name its file with dataset.{file}=." if file else ""
        raise InputError(
            f"The data of dataset={section['name']} has changed since {folder.path} was trained. "
            f"Train again, or give the original files with data_root= or dataset.KEY=.{hint}"
        )
    return _other(folder, data.load(other, *places, _fit(folder, settings)))


def own_if_at_hand(folder: RunFolder, result: Result, settings: Settings) -> ScoredGraph | None:
    """The run's own graph, if its files are still in their place and unchanged."""
    with suppress(InputError):
        if not data.missing(settings.dataset.values, settings.data_root):
            return from_files(folder, result, settings, ())
    return None


def from_memory(folder: RunFolder, result: Result, settings: Settings, graph: Any) -> ScoredGraph:
    """`graph` is a PyG `Data` object, or a `Dataset`, which is used as it is."""
    from runner.data.dataset import Dataset

    old = migration.old_dataset(folder.path, result.config["dataset"])
    if isinstance(graph, Dataset):
        graph = migration.without_weights(graph) if old else graph
        own = graph.content == result.data["content"]
        if not own:
            _require_untied(settings, graph.fit)
        if graph.class_names != result.class_names:
            raise InputError(
                "This Dataset has other classes than the run. Make it with "
                "from_pyg(data, fit=Fit.read(folder.fit)) and the options used in training."
            )
        return ScoredGraph(graph, own=True) if own else _other(folder, graph)

    section, cache_root = settings.dataset.values, settings.cache_root
    if "normalize" not in section:
        raise InputError(
            "This run was trained on a Dataset, so it does not know how to prepare a Data object. "
            "Pass from_pyg(data, fit=dataset.fit), with the options used in training."
        )
    options = {
        field.name: section[field.name] for field in fields(Options) if field.name in section
    }
    if old:
        graph = migration.old_pyg(graph, options)
    if section["_target_"] == IN_MEMORY:
        with suppress(InputError):  # What training would refuse is not the training graph.
            inductive = settings.protocol.given_inductive
            dataset = data.from_pyg(graph, cache_root=cache_root, inductive=inductive, **options)
            if dataset.content == result.data["content"]:
                return ScoredGraph(dataset, own=True)
    if Options(**options).split_file:
        options["split"] = "random"
    fit = _fit(folder, settings)
    return _other(folder, data.from_pyg(graph, cache_root=cache_root, fit=fit, **options))


def _other(folder: RunFolder, dataset: Dataset) -> ScoredGraph:
    from runner.data.held_out import HeldOut
    from runner.data.summary import size_line, warnings_for_scoring

    # Other files may still hold the run's graph, saved or sorted anew.
    if folder.held_out.exists():
        dataset = HeldOut.read(folder.held_out).hide_in(dataset)
    log.info("Not the training graph. %s", size_line(dataset))
    if known := len(dataset.graph.train):
        log.info(
            "%s nodes have a known label. Of the shipped methods, only label propagation, Correct "
            "& Smooth and label features (as in recipe=strong) read them.",
            f"{known:,}",
        )
    for line in warnings_for_scoring(dataset):
        log.warning("Warning: %s", line)
    return ScoredGraph(dataset, own=False)


def _fit(folder: RunFolder, settings: Settings) -> data.Fit:
    _require_untied(settings, None)
    if not folder.fit.exists():
        raise InputError(
            f"{folder.path} has no fit.json, which says how to read another graph for its model. "
            "Train it again."
        )
    return data.Fit.read(folder.fit)


def _require_untied(settings: Settings, fit: data.Fit | None) -> None:
    if getattr(settings.features.bound.func, "embeds_graph", False):
        raise tied(f"features={settings.features.name} gives it an embedding of that graph's edges")
    if fit and fit.tied:
        raise tied(fit.tied)
