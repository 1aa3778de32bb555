"""Whole runs on the GPU, against the CPU's: training, resuming and predicting."""

import logging
from dataclasses import replace
from functools import reduce
from operator import getitem

import pytest
import torch

from runner.config.settings import Settings
from runner.prediction import predict
from runner.store.cache import DiskCache
from runner.store.identity import RunSpec
from runner.training import job
from runner.training.run import run
from runner.training.totals import EpochTotals
from tests.gpu.runs import DATASETS, PATHS, brief, should_be_captured
from tests.support.graphs import close, tiny
from tests.support.runs import SAMPLERS, TRAINED, Crash, changed, choices, identical, weights

BACKBONES = choices("backbone")
WITH_STEPS = [name for name in BACKBONES if name != "label_propagation"]


@pytest.fixture(autouse=True)
def without_fallback(gpu, caplog):
    """A run survives a fault of its kernels or its capture, with a warning. A test does not."""
    yield
    records = caplog.get_records("call")
    caught = [each for each in records if each.levelno >= logging.WARNING and each.exc_info]
    assert not caught, caught[0].message


def assert_same_course(found, expected, tolerance=5e-3):
    for a, b in zip(found.rows("metrics"), expected.rows("metrics"), strict=True):
        for key in ("step", "loss/objective", "valid/nll"):
            assert a.get(key) == pytest.approx(b.get(key), abs=tolerance)
    a, b = (folder.read_result() for folder in (found, expected))
    assert a["last"]["test"]["nll"] == pytest.approx(b["last"]["test"]["nll"], abs=10 * tolerance)
    assert a["label_bias"] == b["label_bias"]


@pytest.mark.parametrize("backbone", BACKBONES)
def test_every_backbone_trains_with_the_kernels_and_predicts_as_on_the_cpu(train, backbone):
    config = brief(backbone)
    on_gpu, on_cpu = train(config | {"device": "cuda"}), train(config)
    assert_same_course(on_gpu, on_cpu)
    result = on_gpu.read_result()
    assert (result["kernels"], result["captured"]) == (True, should_be_captured(backbone))
    assert result["device"] == torch.cuda.get_device_name()
    assert result["peak_device_memory_mb"] > 0
    assert all(value.is_cpu for value in weights(on_gpu).values())

    here, there = (predict(on_gpu, overrides=[f"device={name}"]) for name in ("cuda", "cpu"))
    close(here.probabilities, there.probabilities, 1e-4)


@pytest.mark.matrix
@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("kind", DATASETS)
@pytest.mark.parametrize("backbone", BACKBONES)
def test_a_run_follows_the_cpus(train, cache_root, backbone, kind, path):
    config, dataset = brief(backbone), DATASETS[kind]()
    if backbone == "correct_smooth":
        # Both runs get one spectral embedding, since each device gives eigenvectors other signs.
        dataset = replace(dataset, graph=replace(dataset.graph, cache=DiskCache(cache_root)))
    if (backbone, kind) == ("tuned_gat", "typed"):
        pytest.skip("Only layer=sage takes several node types.")
    folder = train(changed(config, PATHS[path]), dataset)
    assert_same_course(folder, train(config, dataset))
    assert folder.read_result()["kernels"]
    assert folder.read_result()["captured"] == should_be_captured(backbone, path)


@pytest.mark.matrix
@pytest.mark.parametrize("path", ["captured", "host"])
@pytest.mark.parametrize("kind", ["dense", "sparse"])
@pytest.mark.parametrize("backbone", SAMPLERS)
@pytest.mark.parametrize("layer", ["gcn", "gat", "gatv2", "gin", "transformer"])
def test_a_layer_follows_the_cpus(train, layer, backbone, kind, path):
    config, dataset = brief(backbone, groups=[f"layer={layer}"]), DATASETS[kind]()
    folder = train(changed(config, PATHS[path]), dataset)
    assert_same_course(folder, train(config, dataset))
    # PyG's GATv2Conv waits for the GPU when it adds self loops.
    assert folder.read_result()["captured"] == (path == "captured" and layer != "gatv2")


@pytest.mark.parametrize(
    ("backbone", "cls", "captured"),
    [
        ("full_batch", "GraphSAGE", True),
        ("full_batch", "SGFormer", False),
        ("graphsaint", "GraphSAGE", False),
    ],
)
def test_a_whole_model_is_captured_on_a_fixed_batch_unless_it_waits(train, backbone, cls, captured):
    groups = ["network=sgformer"] if cls == "SGFormer" else ["network=pyg", f"network.cls={cls}"]
    config = brief(backbone, groups=[*groups, "backbone.dropout=0"])
    folder = train(config | {"device": "cuda"}, tiny())
    assert_same_course(folder, train(config, tiny()))
    assert folder.read_result()["captured"] == captured


@pytest.mark.interpreted
@pytest.mark.parametrize("backbone", ["graphsage", "cluster_gcn", "grand_plus"])
def test_a_run_through_the_kernels_own_code(train, backbone):
    config = brief(backbone, values={"train.epochs": 1, "backbone.batch_size": 16})
    config["backbone"]["layers"] = 2
    if backbone == "cluster_gcn":
        config["backbone"]["batch_size"] = 3
    dataset = tiny(26, sparse=backbone == "grand_plus")
    folder = train(config | {"device": "cuda"}, dataset)
    assert folder.read_result()["captured"]
    assert_same_course(folder, train(config, dataset))


@pytest.mark.parametrize("backbone", TRAINED[:5])
def test_the_strong_recipe_is_captured(train, backbone):
    config = brief(backbone, groups=["recipe=strong"])
    folder = train(config | {"device": "cuda"}, tiny())
    assert_same_course(folder, train(config, tiny()))
    assert folder.read_result()["captured"]


OPTIONS = [
    *(("cluster_gcn", name, {}, []) for name in choices("regularizer")),
    *(("sign", "ls", {}, [f"post={name}"]) for name in choices("post")),
    ("mlp", "plain", {}, ["features=labels"]),
    *((name, "als", {}, ["recipe=strong", "also=[teacher,flag]"]) for name in TRAINED[:5]),
    ("graphsaint", "teacher", {"regularizer.refresh": 1, "regularizer.confidence": 0.3}, []),
    ("cluster_gcn", "als", {"backbone.balanced": True}, []),
    ("cluster_gcn", "als", {"backbone.norm": "batch"}, []),
    ("cluster_gcn", "als", {"backbone.partition": "random", "backbone.stem": True}, []),
    ("graphsage", "als", {"backbone.self_loops": True, "backbone.head": "concat"}, []),
    ("graphsaint", "als", {"backbone.normalize": True, "backbone.labelled_roots": 0.5}, []),
    ("grand_plus", "als", {"backbone.embed": True, "backbone.pool_size": 9}, []),
    ("grand_plus", "als", {"backbone.node_norm": True, "train.clip": 0.1}, []),
]


@pytest.mark.matrix
@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("option", OPTIONS, ids=str)
def test_an_option_follows_the_cpus(train, option, path):
    config = brief(*option)
    folder = train(changed(config, PATHS[path]), tiny())
    assert_same_course(folder, train(config, tiny()))
    assert folder.read_result()["captured"] == (path == "captured")


@pytest.mark.matrix
@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("kind", ["dense", "sparse"])
@pytest.mark.parametrize("backbone", WITH_STEPS)
def test_bf16_stays_near_fp32(train, backbone, kind, path):
    config, dataset = brief(backbone, values={"train.epochs": 1}), DATASETS[kind]()
    folder = train(changed(config, PATHS[path] | {"precision": "bf16"}), dataset)
    assert_same_course(folder, train(config, dataset), 0.1)
    assert folder.read_result()["captured"] == should_be_captured(backbone, path)


@pytest.mark.matrix
@pytest.mark.parametrize("precision", ["fp32", "tf32", "bf16"])
@pytest.mark.parametrize("backbone", [*TRAINED, "correct_smooth"])
def test_every_precision_learns_with_dropout(train, backbone, precision):
    values = {"device": "cuda", "precision": precision, "backbone.dropout": 0.1}
    values |= {"train.epochs": 15, "train.lr": 0.03, "train.eval_every": 5}
    if backbone == "grand_plus":
        values["train.eval_steps"] = 20
    result = train(brief(backbone, "als", values), tiny(120)).read_result()
    assert result["metrics"]["test"]["accuracy"] > 0.7
    assert result["captured"]
    assert torch.backends.cuda.matmul.allow_tf32 == (precision == "tf32")


def crash_in_the_second_epoch(config, monkeypatch, steps, run=run):
    """`steps` is the length of the whole run."""
    add, done = EpochTotals.add, []

    def add_or_crash(*arguments):
        if len(done) > steps // 2:
            raise Crash
        done.append(add(*arguments))

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(EpochTotals, "add", add_or_crash)
        run(config)


@pytest.mark.matrix
@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("backbone", WITH_STEPS)
def test_a_run_repeats_and_resumes_bit_for_bit(train, places, monkeypatch, caplog, backbone, path):
    values = {"train.epochs": 3, "train.checkpoint_seconds": 0, "train.average": 0.9}
    config = brief(backbone, values=values | PATHS[path]) | places
    config["dataset"] |= {"nodes": 60, "edges": 150}
    whole = train(config)
    crash_in_the_second_epoch(config, monkeypatch, whole.read_result()["trained"]["step"])
    with caplog.at_level(logging.INFO):
        resumed = run(config)
    assert "Resum" in caplog.text
    identical(weights(resumed), weights(whole))
    for name in ("metrics", "epochs"):
        assert resumed.rows(name) == whole.rows(name)


@pytest.mark.parametrize(
    ("kind", "values", "groups"),
    [
        ("typed", {}, []),
        (
            "dense",
            {"backbone._target_": "tests.gpu.runs.OwnSampler"},
            ["layer=gat", "recipe=strong"],
        ),
        ("dense", {"backbone.norm": "batch", "also.teacher.refresh": 2}, ["also=[teacher,flag]"]),
    ],
)
def test_padded_batches_resume_bit_for_bit(
    train, places, monkeypatch, caplog, kind, values, groups
):
    config = brief("graphsaint", "als", {"train.epochs": 3, "train.checkpoint_seconds": 0}, groups)
    for key, value in values.items():
        *sections, name = key.split(".")
        reduce(getitem, sections, config)[name] = value
    config, dataset = config | {"device": "cuda"} | places, DATASETS[kind]()
    whole = train(config, dataset)
    assert whole.read_result()["captured"]
    spec = RunSpec.of(Settings.of(config), {"name": dataset.name, "content": ""})
    crash_in_the_second_epoch(spec, monkeypatch, 9, lambda spec: job.train(spec, dataset))
    with caplog.at_level(logging.INFO):
        job.train(spec, dataset)
    assert "Resum" in caplog.text
    identical(weights(spec.folder), weights(whole))


@pytest.mark.parametrize(("first", "then"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_run_resumes_on_the_other_device(train, places, monkeypatch, first, then):
    config = brief("cluster_gcn", values={"train.checkpoint_seconds": 0}) | places
    whole = train(config)
    steps = whole.read_result()["trained"]["step"]
    crash_in_the_second_epoch(config | {"device": first}, monkeypatch, steps)
    assert_same_course(run(config | {"device": then}), whole)


@pytest.mark.matrix
@pytest.mark.parametrize("kind", DATASETS)
@pytest.mark.parametrize("backbone", [*SAMPLERS, "gat", "grand"])
def test_ordinary_steps_repeat_bit_for_bit(train, backbone, kind):
    config = brief(backbone, "als", PATHS["ordinary"])
    first, second = (train(config, DATASETS[kind]()) for _ in range(2))
    identical(weights(first), weights(second))
    assert first.rows("metrics") == second.rows("metrics")
