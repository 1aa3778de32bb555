"""Finished runs, combined on validation into one more run. Test labels are only scored.

The ensemble's logits are a sum of its members' logits, each times a factor.
"""

import json
import math
import os
import shutil
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import torch
import yaml
from torch import Tensor

from propagation.errors import InputError
from runner.config.settings import Settings
from runner.data import Fit
from runner.search import stacking
from runner.store import FORMAT, Row, RunFolder, code, source_file, states, tables, write_text
from runner.store.cache import digest, file_digest
from runner.store.identity import RunSpec
from runner.store.result import Result
from runner.sweep.plan import Job
from runner.training import checkpoint
from runner.training.assembly import for_scoring, load_dataset
from runner.training.baselines import beside_baselines
from runner.training.checks import settings_of
from runner.training.devices import choose_device
from runner.training.evaluation import SPLITS, Evaluator
from runner.training.kept_features import KeptFeatures
from runner.training.post import Validation
from runner.training.protocol import seen_part, with_protocol_labels
from runner.training.run import spec_of
from runner.training.task import Task, task_of, with_tuned_offsets
from runner.training.views import views_of

NAME = "best"
CPU = torch.device("cpu")


def combine(shared: Settings, jobs: Mapping[str, Job]) -> RunSpec:
    """Store the ensemble of these finished jobs, unless it is there. `shared` has their data.

    A member that was trained again keeps its id, so the ensemble also notes each one's result.
    """
    results = {name: Result.read(job.folder) for name, job in jobs.items()}
    portfolio = {name: digest(result.settings)[:8] for name, result in results.items()}
    own = {"name": NAME, "_target_": f"{__name__}.combine", "members": portfolio}
    plain = {"name": "plain", "_target_": "regularizers.plain.Plain"}
    settings = settings_of(shared.config | {"backbone": own, "regularizer": plain})
    used: code.Code = {k: v for result in results.values() for k, v in result.code.items()}
    for module, file in ((__name__, __file__), (stacking.__name__, stacking.__file__)):
        used[module] = source_file.summary(Path(file)).hash
    ids = {name: result.id for name, result in results.items()}
    spec = RunSpec(digest([ids, used])[:16], settings, spec_of(shared).data, used)
    with spec.folder.lock():
        stored = states.examine(spec.folder).result
        held = {name: member.result for name, member in stored.members.items()} if stored else {}
        if held != {name: file_digest(job.folder.result) for name, job in jobs.items()}:
            attempt = spec.folder.attempt
            shutil.rmtree(attempt.path / "members", ignore_errors=True)
            _store(attempt, results, _fitted(spec, jobs, results))
            if attempt != spec.folder:
                spec.folder.replace_by(attempt)
    return spec


def _fitted(spec: RunSpec, jobs: Mapping[str, Job], results: Mapping[str, Result]) -> Row:
    """The keys of result.json. Each member infers twice, so that only two full tables are held."""
    started, settings, first = time.perf_counter(), spec.settings, next(iter(results.values()))
    as_read = load_dataset(settings)
    dataset = with_protocol_labels(as_read, settings.protocol, settings.seed)
    graph, labels = dataset.graph, dataset.labels[dataset.graph.valid]
    train = replace(settings.train, metric=first.decided["train.metric"])
    task = with_tuned_offsets(task_of(graph, train), as_read, graph)

    valid = [_logits(jobs[name], results[name], task)[graph.valid] for name in jobs]
    factors = dict(zip(jobs, stacking.factors(valid, labels), strict=True))
    kept = {name: factor for name, factor in factors.items() if factor}
    parts = (factor * _logits(jobs[name], results[name], task) for name, factor in kept.items())
    logits = sum(parts, torch.zeros(()))

    sees_own_labels = any(results[name].sees_own_labels for name in kept)
    scored = ("valid", "test") if sees_own_labels else SPLITS
    found = Evaluator(dataset, CPU, (), task, scored).final(logits)
    if first.decided["protocol.inductive"]:
        graph, _ = seen_part(as_read, graph, torch.cat([as_read.graph.train, graph.valid]))
    score = found["metrics"]["valid"][task.metric]
    members = {
        name: {"id": r.id, "factor": factors[name], "valid_score": r.valid_score}
        | {"seconds": r.seconds.total, "result": file_digest(r.folder.result)}
        for name, r in results.items()
    }
    seconds = time.perf_counter() - started + sum(r.seconds.total for r in results.values())
    return {
        **{"format": FORMAT, "id": spec.id, "config": spec.config, "data": spec.data},
        **{"code": spec.code, "data_differences": dataset.differences, "decided": first.decided},
        **found,
        **beside_baselines(dataset, graph, task, score, propagate=True),
        "last": found["metrics"],
        "class_names": dataset.class_names,
        "sees_own_labels": sees_own_labels,
        "members": members,
        "seconds": {"total": seconds},
    }


def _logits(job: Job, result: Result, task: Task) -> Tensor:
    """[nodes, classes], as the run was scored. If inductive, validation sees no test node."""
    settings = for_scoring(job.settings)
    fit = Fit.read(job.folder.fit) if job.folder.fit.exists() else None
    as_read, device = load_dataset(settings, own_fit=fit), choose_device(settings.device)
    dataset = with_protocol_labels(as_read, settings.protocol, settings.seed)
    graph = KeptFeatures(job.folder).graph_of(dataset)
    views = views_of(settings, as_read, graph, device, say=False)
    weights = checkpoint.load(job.folder.weights, device)
    labels = dataset.labels[dataset.graph.valid]
    valid_loss = Validation(lambda x: task.nll(x.cpu(), labels), dict(result.post_chose))
    views.model.load_state_dict(weights, strict=False)  # The regularizer's weights have no place.
    logits = views.final_logits(settings.post.bound, valid_loss)[1].float().cpu()
    stored = result.metrics["valid"]["nll"] or 0
    if not math.isclose(
        valid_loss(logits[dataset.graph.valid]), stored, rel_tol=0.01, abs_tol=1e-4
    ):
        raise InputError(
            f"{job.folder.path} no longer gives its validation loss. Delete it, and run this again."
        )
    return logits


def _store(folder: RunFolder, results: Mapping[str, Result], found: Row) -> None:
    """The folder gets its own copy of each member with a weight. result.json comes last."""
    for name, result in results.items():
        if found["members"][name]["factor"]:
            shutil.copytree(result.folder.path, folder.member(name).path, copy_function=_link)
    shutil.copyfile(result.folder.held_out, folder.held_out)
    write_text(folder.config, yaml.safe_dump(found["config"], sort_keys=False, allow_unicode=True))
    tables.write_scores(folder, found)
    write_text(folder.result, json.dumps(found, indent=1))


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # Not every file system has hard links.
        shutil.copy2(source, target)
