"""Tiny runs for the GPU, and which of them should be captured."""

from functools import partial

from backbones.graphsaint import GraphSAINT
from runner.training.gpu.choice import choose_learner
from runner.training.ranks import Ranks
from tests.support.graphs import related, tiny, typed
from tests.support.runs import SMALL, build_model, changed, checked, small

DATASETS = {
    "dense": tiny,
    "sparse": partial(tiny, sparse=True),
    "typed": partial(typed, featured=1),
    "related": related,
}
PATHS = {
    "captured": {"device": "cuda", "placement": "device"},
    "ordinary": {"device": "cuda", "placement": "device", "train.capture": False},
    "host": {"device": "cuda", "placement": "host"},
}
NEVER_CAPTURED = {"grand", "label_propagation"}
SMALLER = {
    "gcnii": {"backbone.layers": 3},
    "gat": {"backbone.hidden": 4, "backbone.heads": 2},
    "graphsaint_few_labels": SMALL["graphsaint"],
}


def brief(backbone, regularizer="als", values=(), groups=()):
    """Two epochs, unless `values` says otherwise."""
    config = small(backbone, regularizer, SMALLER.get(backbone, ()), groups)
    config["train"]["epochs"] = min(config["train"]["epochs"], 2)
    return changed(config, dict(values))


def should_be_captured(backbone, path="captured"):
    return path == "captured" and backbone not in NEVER_CAPTURED


def chosen_learner(config, graph, device):
    """The learner that a run would train with."""
    return choose_learner(build_model(config, graph, device), checked(config).train, Ranks())


class OwnSampler(GraphSAINT):
    """Its batches differ widely in size, so that later ones outgrow the first capacities."""

    def nodes(self, epoch, index, rng):
        return rng.choice(self.graph.num_nodes, 12 + 8 * index + 20 * (epoch > 5))
