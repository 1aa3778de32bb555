"""Trains one run into its folder, from the start or from its checkpoint."""

import json
import logging
import shutil
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import torch
import yaml

from propagation.errors import InputError
from propagation.forms import Form, form_of
from propagation.jit import set_threads
from runner.data.dataset import Dataset
from runner.data.held_out import HeldOut
from runner.data.summary import log_summary
from runner.store import code, failure, migration, provenance, published, tables
from runner.store.folder import FORMAT, PARTIAL, Row, RunFolder, write_text
from runner.store.identity import RunSpec
from runner.tracking import Recorder
from runner.training import checkpoint
from runner.training.allocator import release_freed_memory, reuse_freed_memory
from runner.training.assembly import load_dataset
from runner.training.baselines import beside_baselines
from runner.training.checks import check_code, settings_of
from runner.training.clock import Clock
from runner.training.devices import choose_device, cpu_has_bf16
from runner.training.evaluation import SPLITS, Evaluator
from runner.training.gpu.captured import CapturedLearner
from runner.training.gpu.choice import choose_learner
from runner.training.gpu.hardware import announce
from runner.training.kept_features import KeptFeatures
from runner.training.loop import Loop
from runner.training.post import Post, Validation
from runner.training.protocol import with_protocol_labels
from runner.training.ranks import Ranks, joined
from runner.training.task import metric_for, with_tuned_offsets
from runner.training.totals import overall_label_bias
from runner.training.views import Inductive, views_of
from runner.training.worker_memory import memory

log = logging.getLogger("smoothgraph")


def train(spec: RunSpec, dataset: Dataset | None = None) -> bool:
    """Returns False if the run was finished already. Waits if another process is training it."""
    check_code(spec.settings)
    code.require_running(spec.code)
    device = choose_device(spec.settings.device)
    ranks = joined(spec.settings.train.processes, device)
    with spec.folder.lock() if ranks.leads else nullcontext():
        attempt = ranks.from_leader(lambda: _begin(spec) if spec.pending else None)
        if attempt:
            _train(spec, attempt, dataset, device, ranks)
            if ranks.leads and attempt != spec.folder:
                spec.folder.replace_by(attempt)
    ranks.from_leader(lambda: None)  # The others wait here for the result.
    return attempt is not None


def _begin(spec: RunSpec) -> RunFolder:
    """The folder to train in. A sound checkpoint is always kept, so that a requeued job ends."""
    folder = spec.folder.attempt
    if folder != spec.folder and not folder.checkpoint.exists():
        shutil.rmtree(folder.path, ignore_errors=True)  # Nothing of it can be resumed.
    folder.path.mkdir(parents=True, exist_ok=True)
    for leftover in (folder.result, *folder.path.glob(PARTIAL)):
        leftover.unlink(missing_ok=True)
    failure.clear(folder)
    if spec.replaces is not None and folder.checkpoint.exists():
        try:
            checkpoint.load(folder.checkpoint, torch.device("cpu"))
        except InputError:
            folder.checkpoint.unlink()
    write_text(folder.start, json.dumps(_description(spec)))
    write_text(folder.config, yaml.safe_dump(spec.config, sort_keys=False, allow_unicode=True))
    code.copy_users_files(spec.code, folder.source)
    return folder


def _description(spec: RunSpec) -> Row:
    known = {"id": spec.id, "config": spec.config, "data": spec.data, "code": spec.code}
    return {"format": FORMAT, **known}


def _train(
    spec: RunSpec, folder: RunFolder, dataset: Dataset | None, device: torch.device, ranks: Ranks
) -> None:
    settings, data = spec.settings, spec.data
    clock = Clock(device)
    provenance.reset_peak_memory()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    if ranks.leads:
        announce(device, settings.device)
        log.info("Preset: %s", settings.preset_source or "none, so sizes scale with the graph")
        if settings.precision == "bf16" and device.type == "cpu" and not cpu_has_bf16():
            log.warning("This processor has no bfloat16 products. precision=fp32 is far faster.")
    set_threads(settings.threads or torch.get_num_threads())
    clock.enter("data")
    if old := migration.old_dataset(folder.path, spec.config["dataset"]):
        settings = settings_of(migration.old_defaults(spec.config) | {"dataset": old})
        dataset = dataset or load_dataset(settings)
    as_read = dataset or memory.dataset(spec, partial(load_dataset, settings, data))
    dataset = with_protocol_labels(as_read, settings.protocol, settings.seed)
    # By the labels as they were read, so that a sweep over noise or rates keeps one metric.
    metric = metric_for(as_read, settings.train.metric)
    settings = replace(settings, train=replace(settings.train, metric=metric))
    if ranks.leads:
        log_summary(dataset)
        known = {"data": data, "class_names": dataset.class_names}
        if mark := published.mark(known | {published.FIELD: dataset.differences}):
            write_text(folder.data_mark, mark)
        if dataset.fit:
            write_text(folder.fit, dataset.fit.to_json())
        HeldOut.of(dataset).write(folder.held_out)
    post = settings.post.bound
    if hasattr(post.func, "require"):
        post.func.require(dataset.graph)
    if folder.resumed_from.exists():
        dataset = migration.with_old_features(dataset, spec.data, settings.cache_root)
    clock.enter("preprocessing")
    kept = KeptFeatures(folder, settings.output_root / "features" if ranks.leads else None)
    views = views_of(settings, as_read, kept.graph_of(dataset), device)
    model = views.model
    home = model.backbone.graph.device
    task = with_tuned_offsets(model.task, as_read, dataset.graph)
    # Under masking, inference shows the training nodes their own labels.
    splits = ("valid", "test") if model.backbone.graph.masking else SPLITS
    evaluator = Evaluator(dataset, home, settings.train.eval_splits, task, splits)
    clock.enter("capture")
    learner = choose_learner(model, settings.train, ranks, memory.setting_of(spec))
    loop = Loop(learner, views, settings.pacing.bound, evaluator, settings.train, folder, clock)
    clock.enter("start")
    code.require_running(spec.code)
    _resume(loop)
    release_freed_memory()

    recorder, saved = Recorder(folder if ranks.leads else None), None
    tracker = partial(settings.tracker.bound, spec.config, folder, dataset.class_names)
    recorder.start(tracker, loop.step)
    try:
        reuse_freed_memory()
        loop.run(recorder)
        if not ranks.leads:
            return
        result: Row = _description(spec) | {"data_differences": dataset.differences}
        if folder.resumed_from.exists():
            result["resumed_from"] = folder.resumed_from.read_text()
        result["decided"] = {
            "protocol.inductive": isinstance(views, Inductive),
            "train.metric": metric,
        }
        if dataset.fit and dataset.fit.inputs:
            result["decided"]["dataset.inputs"] = " ".join(dataset.fit.inputs["chosen"])
        clock.enter("evaluation")
        scores, inference = _final_scores(loop, post)
        result |= scores
        result |= _facts(loop, dataset.class_names)
        if loop.total and result["label_bias"] is None:
            raise InputError("No batch held a training node. Raise backbone.batch_size.")
        score = result["metrics"]["valid"][task.metric]
        result |= beside_baselines(dataset, views.validation_graph, task, score)
        clock.enter("saving")
        code.require_running(spec.code)
        _save(loop, result, inference)
        saved = result
    finally:
        recorder.finish(saved)


def _save(loop: Loop, result: Row, inference: float) -> None:
    """result.json comes last, since it marks the run as finished."""
    folder = loop.folder
    checkpoint.save({k: v.cpu() for k, v in loop.selection.weights.items()}, folder.weights)
    tables.write_scores(folder, result)
    for part in reversed(loop.learner.model.regularizers):
        for name, matrix in part.matrices().items():
            tables.write_matrix(folder, name, matrix, result["class_names"])
    result["seconds"] = loop.clock.summary() | {"inference": inference}
    write_text(folder.result, json.dumps(result, indent=1))
    for path in (folder.checkpoint, folder.start):
        path.unlink(missing_ok=True)


def _resume(loop: Loop) -> None:
    """Rank 0 reads for all, since the ranks on another machine may not see its files."""
    path, ranks, cpu = loop.folder.checkpoint, loop.learner.ranks, torch.device("cpu")
    state = ranks.from_leader(lambda: checkpoint.load(path, cpu) if path.exists() else None)
    if state:
        try:
            names = loop.learner.model.backbone.state_dict().keys()
            loop.load_state_dict(migration.checkpoint(state, names))
        except (KeyError, ValueError, RuntimeError) as error:
            raise InputError(
                f"{path} cannot be resumed by this code ({type(error).__name__}). "
                "Delete its folder to train that run again."
            ) from error
        if ranks.leads:
            log.info("Resuming after step %d of %d", loop.step, loop.total)


def _final_scores(loop: Loop, post: Post) -> tuple[Row, float]:
    """Exact scores of the last model and of the chosen one, and the seconds of one inference."""
    model, evaluator = loop.learner.model, loop.evaluator
    loop.learner.optimizer.zero_grad()
    release_freed_memory()
    inferences = []

    def scores() -> Row:
        valid_loss = Validation(evaluator.valid_loss)
        clock = Clock(model.device, ("inference", "post"))
        raw, logits = loop.views.final_logits(clock.during("post")(post), valid_loss)
        inferences.append(clock.read()["inference"])
        found = evaluator.final(logits)
        if logits is not raw:
            before = evaluator.final(raw)
            found["before_post"] = before["metrics"]
            found["reliability_before_post"] = before["reliability"]
            found["post_chose"] = valid_loss.chosen
        return found

    with loop.learner.evaluated_weights():
        chosen = last = scores()
    model.load_state_dict(loop.selection.weights)
    if loop.selection.step != loop.step:
        chosen = scores()
    return chosen | {"last": last["metrics"]}, min(inferences)


def _facts(loop: Loop, class_names: list[str]) -> Row:
    model, on_gpu = loop.learner.model, loop.learner.model.device.type == "cuda"
    per_epoch = max(loop.learner.steps_per_epoch, 1)
    return {
        "chosen": {"step": loop.selection.step, "epoch": -(-loop.selection.step // per_epoch)},
        "trained": {"step": loop.step, "epoch": -(-loop.step // per_epoch)},
        "label_bias": overall_label_bias(loop.folder.rows("epochs")),
        "class_names": class_names,
        "sees_own_labels": model.backbone.graph.masking is not None,
        "parameters": sum(p.numel() for p in model.backbone.parameters()),
        "peak_memory_mb": provenance.peak_memory_mb(),
        "peak_device_memory_mb": torch.cuda.max_memory_allocated() / 1e6 if on_gpu else None,
        "device": torch.cuda.get_device_name() if on_gpu else "cpu",
        "kernels": form_of(model) is Form.TRITON,
        "captured": isinstance(loop.learner, CapturedLearner),
        "threads": torch.get_num_threads(),
        "versions": provenance.versions(),
    }
