"""Settings of tiny runs, and what a run leaves behind."""

import copy
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch

import conf
from runner.config.compose import compose
from runner.training import assembly, run
from runner.training.checks import check_code, settings_of
from runner.training.feed import tensors_in as tensors  # noqa: F401
from runner.training.learner import Learner
from runner.training.ranks import Ranks

CONF = Path(conf.__file__).parent
CPU = torch.device("cpu")
SAMPLERS = ("graphsage", "cluster_gcn", "graphsaint")
TRAINED = (*SAMPLERS, "mlp", "sign", "grand_plus")
TINY_DEMO = {"nodes": 150, "edges": 400, "features": 10, "classes": 3, "communities": 6}
SMALL = {
    "graphsage": {"backbone.batch_size": 8, "backbone.fanouts": [3, 2]},
    "cluster_gcn": {"backbone.parts": 6, "backbone.batch_size": 2},
    "graphsaint": {"backbone.batch_size": 12, "backbone.batches": 3},
    "grand_plus": {"backbone.batch_size": 8, "backbone.warmup": 2, "train.eval_steps": 2},
    "correct_smooth": {"features.width": 4},
}


def choices(group):
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))


@cache
def _composed(overrides):
    return compose(overrides)


def composed(*overrides):
    return copy.deepcopy(_composed(overrides))


def changed(config, values):
    """Sets dotted keys, which is much quicker than composing again."""
    config = copy.deepcopy(config)
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        (config[section] if section else config)[name] = value
    return config


def small(backbone, regularizer="als", values=(), groups=()):
    """A run of a few steps on a small generated graph."""
    config = composed(f"backbone={backbone}", f"regularizer={regularizer}", "tracker=none", *groups)
    config["dataset"] |= TINY_DEMO
    if "hidden" in config["backbone"]:
        config["backbone"]["hidden"] = 16
    epochs = min(config["train"]["epochs"], 3)
    usual = {"device": "cpu", "train.epochs": epochs, "train.eval_every": 1}
    return changed(config, usual | SMALL.get(backbone, {}) | dict(values))


def checked(config):
    settings = settings_of(config)
    check_code(settings)
    return settings


def spec_of(config):
    return run.spec_of(settings_of(config))


def build_model(config, graph, device):
    return assembly.build_model(settings_of(config), graph, device)


def learner_of(config, graph, ranks=None, device=CPU):
    return Learner(build_model(config, graph, device), checked(config).train, ranks or Ranks())


class Crash(Exception):
    pass


def crash():
    raise Crash


def interrupted(at, action=crash):
    """`Learner.step`, with an action before one step. Also the list of the steps taken."""
    taken, usual = [], Learner.step

    def step(self, batch, step, alpha):
        if step == at:
            action()
        taken.append(step)
        return usual(self, batch, step, alpha)

    return step, taken


def with_labels(dataset, nodes, labels):
    """The data set with other labels on held-out nodes."""
    return replace(dataset, labels=dataset.labels.index_put((nodes,), labels))


def weights(folder):
    return torch.load(folder.weights, weights_only=True)


def identical(found, expected):
    torch.testing.assert_close(found, expected, atol=0, rtol=0)
