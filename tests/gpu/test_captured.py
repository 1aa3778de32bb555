"""The captured step against the CPU's ordinary one."""

from dataclasses import replace

import pytest
import torch

from propagation.random import generator_keys
from runner.training.gpu import feeds
from runner.training.gpu.captured import CapturedLearner
from runner.training.gpu.feeds import feed_of
from runner.training.totals import EpochTotals
from tests.gpu.runs import chosen_learner
from tests.gpu.simulation.ledger import ledger
from tests.support.graphs import close, tiny, typed, with_weights
from tests.support.runs import SAMPLERS, build_model, checked, choices, learner_of, small

SHORT_LAST = {"cluster_gcn": {"backbone.batch_size": 4}, "graphsaint": {"backbone.batches": 2}}
ATOMIC = ("index_add", "scatter_add", "index_put")
DENSE, SPARSE, TYPED, WEIGHTED = "dense", "sparse", "typed", "weighted"
OPTIONS = [
    ("graphsage", SPARSE, {"stem": True, "head": "concat", "layers": 3, "fanouts": None}),
    ("graphsage", WEIGHTED, {"self_loops": True, "residual": True, "norm": "none"}),
    ("graphsage", DENSE, {"fanouts": [-1, 0], "head": "none"}),
    ("cluster_gcn", SPARSE, {"stem": True, "head": "concat", "layers": 3, "balanced": True}),
    ("cluster_gcn", DENSE, {"self_loops": True, "residual": True, "partition": "random"}),
    ("graphsaint", SPARSE, {"normalize": True, "labelled_roots": 0.5}),
    ("cluster_gcn", WEIGHTED, {}),
    ("graphsaint", WEIGHTED, {"normalize": True}),
    ("mlp", SPARSE, {}),
    ("mlp", SPARSE, {"batch_size": None}),
    ("sign", SPARSE, {}),
    ("sign", WEIGHTED, {"batch_size": None}),
    ("sgc", SPARSE, {}),
    ("gbp", SPARSE, {}),
    ("grand_plus", SPARSE, {"input_dropout": 0.5, "top_k": 5}),
    ("grand_plus", SPARSE, {"input_dropout": 0.5, "embed": True, "drop_per": "node"}),
    ("grand_plus", DENSE, {"input_dropout": 0.5, "batch_norm": True, "renormalize": False}),
    ("gcn", WEIGHTED, {}),
    ("tuned_gcn", SPARSE, {}),
    ("gat", SPARSE, {"hidden": 4, "heads": 2}),
    ("appnp", SPARSE, {"steps": 2}),
    ("gcnii", DENSE, {"layers": 2}),
    ("graphsage", TYPED, {"batch_size": 9, "stem": True, "norm": "batch"}),
    ("cluster_gcn", TYPED, {}),
    ("graphsaint", SPARSE, {"input_dropout": 0.3, "activation": "elu"}),
    ("fastgcn", SPARSE, {"samples": 9}),
    ("pprgo", SPARSE, {"top_k": 3}),
    ("linkx", SPARSE, {}),
    ("tuned_sage", SPARSE, {"batch_size": 1}),
]
MASKED = [
    ("graphsage", DENSE, {}),
    ("graphsage", SPARSE, {"stem": True, "self_loops": True}),
    ("cluster_gcn", DENSE, {"batch_size": 6}),
    ("graphsaint", SPARSE, {"normalize": True}),
    ("mlp", DENSE, {"batch_size": None}),
    ("mlp", TYPED, {"batch_size": 2}),
    ("sign", DENSE, {}),
    ("sign", SPARSE, {"batch_size": None}),
    ("mlp", DENSE, {"norm": "batch"}),
    ("tuned_gcn", SPARSE, {"norm": "batch"}),
]


def graph_of(kind):
    if kind == WEIGHTED:
        return with_weights(graph_of(DENSE))
    return (typed() if kind == TYPED else tiny(26, sparse=kind == SPARSE)).graph


def config_of(backbone, options=(), regularizer="als", values=(), groups=()):
    """An epoch has two batches, and the last is short."""
    config = small(backbone, regularizer, SHORT_LAST.get(backbone, ()), groups)
    if "batch_size" in config["backbone"] and backbone not in SHORT_LAST:
        config["backbone"]["batch_size"] = len(graph_of(DENSE).train) // 2 + 1
    config["backbone"] |= dict(options)
    if config["backbone"].get("norm") == "batch" or backbone == "linkx":
        # A bias before a batch norm has no gradient, so Adam would move it by rounding alone.
        config["train"]["lr"] = 1e-7
    config["train"] |= dict(values)
    return config


def trained(learner, epochs=2):
    """Adam's means and step counts, and the logged rows."""
    totals, steps = EpochTotals(), range(epochs * learner.steps_per_epoch)
    for step, batch in zip(steps, learner.batches(steps), strict=True):
        totals.add(*learner.step(batch, step, 0.1 * (step // learner.steps_per_epoch + 1)))
    means = [parts[0].cpu() for parts in learner.optimizer.moments.values()]
    counts = [parts[2].cpu() for parts in learner.optimizer.moments.values()]
    means += [buffer.float().cpu() for buffer in learner.model.buffers()]
    return means, counts, totals.objective(0), totals.label_bias()["p_c"]


def assert_same_training(config, graph, gpu, epochs=2):
    """Without the self-check, which would take the same steps twice more. Gives both models."""
    model, on_cpu = build_model(config, graph, gpu), learner_of(config, graph)
    captured = CapturedLearner(model, checked(config).train, feed_of(model))
    close(trained(captured, epochs), trained(on_cpu, epochs), 2e-4)
    return model, on_cpu.model


@pytest.mark.parametrize(("backbone", "kind", "options"), OPTIONS, ids=str)
def test_it_trains_as_the_cpu_does_with_the_same_masks(gpu, backbone, kind, options):
    assert_same_training(config_of(backbone, options), graph_of(kind), gpu)


@pytest.mark.parametrize(("backbone", "kind", "options"), MASKED, ids=str)
def test_each_epoch_shows_its_own_labels_and_inference_all(gpu, backbone, kind, options):
    config = config_of(backbone, options, "plain", groups=["recipe=strong"])
    model, on_cpu = assert_same_training(config, graph_of(kind), gpu)
    if kind != SPARSE:
        close(model.backbone.graph.features.cpu(), on_cpu.backbone.graph.features)


VARIANTS = {
    "plain": ({}, []),
    "batch norm": ({"norm": "batch", "stem": True, "residual": True}, []),
    "teacher": (
        {},
        [
            "recipe=strong",
            "also=teacher",
            "also.teacher.confidence=0.3",
            "pacing@also.teacher.pacing=full",
        ],
    ),
    "flag": ({"self_loops": True}, ["also=flag", "also.flag.step_size=0.3", "also.flag.steps=2"]),
}


@pytest.mark.matrix
@pytest.mark.parametrize("kind", [DENSE, SPARSE, WEIGHTED])
@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("layer", ["sage", "gcn", "gat", "gin"])
@pytest.mark.parametrize("backbone", SAMPLERS)
def test_a_sampler_draws_inside_the_graph_for_every_layer(gpu, backbone, layer, variant, kind):
    options, groups = VARIANTS[variant]
    groups = [f"layer={layer}", *groups, *["layer.heads=2", "layer.dropout=0.3"] * (layer == "gat")]
    config = config_of(backbone, options, groups=groups)
    assert_same_training(config, graph_of(kind), gpu, 1)
    if torch.cuda.get_device_name() == "simulated":
        learner = chosen_learner(config, graph_of(kind), gpu)
        batches = learner.batches(range(2))
        for step in range(2):
            ledger.reset_counts()
            learner.step(next(batches), step, 0.1)
            learner.after_step(step)
        assert (ledger.replays, ledger.waits.total()) == (1, 0)
        assert ledger.operations.total() <= 10


@pytest.mark.parametrize("layer", ["sage", "gat", "pyg"])
def test_a_users_sampler_is_padded_to_a_few_sizes(gpu, monkeypatch, layer):
    monkeypatch.setattr(feeds, "MEASURED_BATCHES", 1)
    monkeypatch.setattr(feeds, "SPARE", 1)
    options = {"_target_": "tests.gpu.runs.OwnSampler", "batches": 4, "norm": "batch"}
    groups = [
        f"layer={layer}",
        *VARIANTS["teacher"][1],
        *["layer.conv=GraphConv"] * (layer == "pyg"),
    ]
    assert_same_training(config_of("graphsaint", options, groups=groups), tiny().graph, gpu, 1)


@pytest.mark.parametrize("regularizer", sorted({*choices("regularizer")} - {"teacher", "flag"}))
def test_every_smoothing_regularizer_is_captured(gpu, regularizer):
    options = {"layers": 1, "dropout": 0.0}
    config = config_of("cluster_gcn", options, regularizer, {"clip": 0.1, "weight_decay": 0.01})
    assert_same_training(config, graph_of(DENSE), gpu)


def test_each_replay_takes_its_own_learning_rate(gpu):
    values = {"optimizer": "adamw", "weight_decay": 2.0, "lr": 0.05, "epochs": 2}
    values |= {"schedule": "linear", "warmup_epochs": 1}
    config = config_of("mlp", values=values)
    model, on_cpu = assert_same_training(config, graph_of(DENSE), gpu)
    close([p.cpu() for p in model.backbone.parameters()], list(on_cpu.backbone.parameters()), 2e-3)


def test_a_batch_without_training_nodes_changes_nothing(gpu):
    graph = graph_of(DENSE)
    graph = replace(graph, train=graph.train[:1], train_labels=graph.train_labels[:1])
    config = config_of("cluster_gcn", {"layers": 1, "norm": "batch"}, values={"weight_decay": 0.1})
    plain = learner_of(config, graph)
    assert 0 < len(trained(plain)[-1]) < 2 * plain.steps_per_epoch
    assert_same_training(config, graph, gpu)


def test_captured_gat_adds_no_floats_atomically(gpu, simulation):
    config = config_of("gat", {"hidden": 4, "heads": 2})
    gat = build_model(config, graph_of(DENSE), gpu).backbone
    batch = gat.batch(0, 0)
    simulation.reset_counts()
    gat(batch, 0).logits.sum().backward()
    assert all(parameter.grad is not None for parameter in gat.parameters())
    assert not [name for name in simulation.operations if name.startswith(ATOMIC)]


def test_keys_drawn_together_are_those_drawn_in_turn():
    in_turn = [generator_keys(1)[0] for _ in range(40)]
    torch.manual_seed(0)
    assert generator_keys(40) == in_turn
