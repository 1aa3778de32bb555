"""The Python entry points. A finished run is found without importing torch."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from propagation.errors import InputError
from runner import data
from runner.config.schema import refuse_unknown
from runner.config.settings import Config, Settings
from runner.store import RunFolder, code, migration
from runner.store.identity import IN_MEMORY, RunSpec, layer_choice
from runner.store.metrics import score_lines
from runner.store.result import Result
from runner.tracking.recorder import replay
from runner.tracking.wandb_tracker import under_agent
from runner.training.checks import settings_of
from runner.training.reuse import Wish, settle

if TYPE_CHECKING:
    from runner.data.dataset import Dataset
    from runner.prediction import Trained


def spec_of(settings: Settings) -> RunSpec:
    """The run that today's code and data give. Downloads the data if it is absent."""
    found = data.fingerprint(settings.dataset.values, settings.data_root, settings.cache_root)
    return RunSpec.of(settings, found)


def run(config: Config, again: bool = False, reuse: bool = False) -> RunFolder:
    """Train, resume or skip the run that `runner.compose.compose` describes.

    `again` and `reuse` are the command's flags --again and --reuse.
    """
    (spec,) = settle([spec_of(settings_of(config))], Wish(again, reuse))
    return complete(spec)


def run_on(
    graph: Any,
    overrides: Sequence[str] = (),
    *,
    name: str = "pyg",
    again: bool = False,
    reuse: bool = False,
) -> Trained:
    """Like `run`, on a PyG `Data` object or a `Dataset`, with command-line overrides.

    The folder that it returns also has the scores, predictions and embeddings.
    """
    import torch

    from propagation.jit import set_threads
    from runner.config.compose import compose, key_of
    from runner.data.dataset import Dataset
    from runner.data.request import Options
    from runner.predict.settings import MACHINE
    from runner.prediction import Trained

    ready = isinstance(graph, Dataset)
    shared = [] if ready else [field.name for field in fields(Options)]
    for key in map(key_of, overrides):
        if key.startswith("dataset."):
            refuse_unknown("dataset.", [key.removeprefix("dataset.")], shared)
    # The table data set has no presets, and holds the keys that all data sets share.
    config = compose(["dataset=table", *overrides])
    options = {key: config["dataset"][key] for key in shared}
    section = {"name": graph.name if ready else name, "_target_": IN_MEMORY}
    settings = settings_of(config | {"dataset": section | options})
    cache_root = settings.cache_root
    set_threads(settings.threads or torch.get_num_threads())
    make, make_as_of_old = lambda: graph, lambda: migration.without_weights(graph)
    if not ready:
        inductive = settings.protocol.given_inductive
        read = partial(data.from_pyg, name=name, cache_root=cache_root, inductive=inductive)
        # The shallow copy keeps today's masks and features if the caller assigns others.
        make = partial(read, copy(graph), **options)
        old_graph, old_options = migration.old_pyg(graph, options), migration.old_options(options)
        make_as_of_old = partial(read, old_graph, **old_options)

    def fingerprint(dataset: Dataset) -> dict[str, str]:
        return {"name": dataset.name, "content": dataset.content}

    old_data = fingerprint(make_as_of_old()) if reuse else None
    dataset = make()
    wish = Wish(again, reuse, old_data, dataset)
    (spec,) = settle([RunSpec.of(settings, fingerprint(dataset))], wish)
    if not again and migration.old_dataset(spec.folder.path, spec.config["dataset"]):
        make, dataset = make_as_of_old, make_as_of_old()
    folder = complete(spec, dataset)
    graph = graph if ready else make
    machine = [f"{key}={config[key]}" for key in MACHINE if config[key] is not None]
    return Trained(folder.path, folder.skipped, graph, (*machine, f"cache_root={cache_root}"))


def in_memory(data_root: Path) -> data.RawGraph:
    """The reader that the stored settings of `run_on` name."""
    raise InputError("This run's graph was given to run_on, and is in no file. Pass it again.")


def complete(spec: RunSpec, dataset: Dataset | None = None) -> RunFolder:
    """Train the run if it is pending. Its data is read from its files, unless it is given."""
    settings, folder = spec.settings, spec.folder
    # Under torchrun every rank must join the others, whatever it finds.
    trained = spec.pending or settings.train.processes > 1
    if trained:
        code.unload_edited(spec.code)
        from runner.training.job import train

        trained = train(spec, dataset)
    if not trained and under_agent():
        # The sweep waits for this run's score, although there was nothing to train.
        replay(folder, partial(settings.tracker.bound, spec.config))
    return replace(folder, skipped=not trained)


def complete_and_print(spec: RunSpec) -> float:
    """A run as a command does it. Returns its validation score."""
    folder = complete(spec)
    print(summary(folder), flush=True)
    return Result.read(folder).valid_score


def summary(folder: RunFolder) -> str:
    """A few lines on a finished run."""
    result = Result.read(folder)
    cell = " + ".join([" / ".join(result.names.values()), *result.config.get("also", ())])
    choices = layer_choice(result.config)
    if recipe := result.config.get("recipe", {}).get("name"):
        choices["recipe"] = recipe
    if choices:
        cell += f" ({', '.join(f'{key}={value}' for key, value in choices.items())})"
    lines = [
        f"{cell}, seed {result.seed}: epoch {result.chosen.epoch} of {result.trained.epoch} "
        f"chosen on validation, {result.seconds.total:.1f} s",
        *score_lines(result),
    ]
    if result.sees_own_labels:
        lines.append("The training nodes' labels are inputs, so their scores would say nothing.")
    if folder.skipped:
        lines.insert(0, "Skipped: these are the stored scores and time. --again trains it anew.")
    return "\n".join([*lines, str(folder.path)])
