"""The members of `smoothgraph best`, and which of them suit a graph."""

import logging
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

from propagation.errors import InputError
from propagation.graph import Graph
from runner.config.compose import key_of
from runner.config.schema import bind
from runner.config.settings import Settings
from runner.prediction import predict
from runner.report.document import slug
from runner.report.groups import beneath
from runner.search import own_file
from runner.sweep.plan import Job
from runner.training.assembly import load_dataset

FILE = "best.yaml"
LARGE_NODES, LARGE_EDGES = 50_000, 1_000_000
SMALL_NODES, FEW_LABELS = 5_000, 100
TRIAL_NODES = 20_000
# All members must see the same nodes and labels, and be chosen by the same score.
COMMON_KEYS = ("dataset", "protocol", "seed", "train.metric")
OWN_INPUTS = ("dataset.normalize", "dataset.directed")

Need = Literal["one_label", "one_type", "small", "not_large", "few_labels"]
UNMET: dict[Need, str] = {
    "one_label": "it needs one label a node",
    "one_type": "it needs one type of node",
    "small": f"it is for graphs of under {SMALL_NODES:,} nodes",
    "not_large": "it is not worth its time on a large graph",
    "few_labels": f"it is for graphs with under {FEW_LABELS} training labels a class",
}


@dataclass(frozen=True, kw_only=True)
class Member:
    """conf/best.yaml explains each key."""

    settings: str
    if_large: str = ""
    needs: Sequence[Need] = ()

    def __post_init__(self) -> None:
        for key in map(key_of, shlex.split(f"{self.settings} {self.if_large}")):
            if beneath(key, COMMON_KEYS) and key not in OWN_INPUTS:
                raise InputError(f"All members share {key}. Set it on the command line.")

    def overrides(self, graph: Graph) -> list[str]:
        return shlex.split(f"{self.settings} {self.if_large if _is_large(graph) else ''}")

    def obstacle(self, graph: Graph) -> str | None:
        """Why it does not suit the graph, if it does not."""
        holds = {
            "one_label": not graph.multi_label,
            "one_type": not graph.types,
            "small": graph.num_nodes < SMALL_NODES,
            "not_large": not _is_large(graph),
            "few_labels": len(graph.train) < FEW_LABELS * graph.num_classes,
        }
        return next((UNMET[need] for need in self.needs if not holds[need]), None)


def _is_large(graph: Graph) -> bool:
    return graph.num_nodes > LARGE_NODES or graph.adjacency.nnz // 2 > LARGE_EDGES


def load(config_dir: Path | None) -> dict[str, Member]:
    """A user's file replaces the shipped one."""
    with own_file.content(FILE, config_dir) as written:
        if not (written and isinstance(written, dict)):
            raise InputError("It should list members, such as sign: {settings: backbone=sign}.")
        return {name: _member(name, keys) for name, keys in written.items()}


def _member(name: Any, keys: Any) -> Member:
    if name != slug(str(name)) or name == "best":
        raise InputError(f"'{name}' cannot name a member. Choose a word other than best.")
    if not isinstance(keys, dict):
        raise InputError(f"{name} should hold keys, such as settings: backbone=sign.")
    return bind(name, Member, keys)()


def tie_to_graph(settings: Settings) -> str | None:
    """Why the model will not score new nodes, as far as that is known before it trains."""
    plain_input = settings.features.name == "raw" and settings.backbone.name != "label_propagation"
    if not (plain_input and settings.post.name in ("none", "temperature")):
        return "it reads known labels, or an embedding of this graph"
    if settings.backbone.name == "linkx":
        return "it learns a vector for each node"
    fit = load_dataset(settings).fit  # With its own dataset.normalize, a member reads on its own.
    return fit.tied if fit else None


def score_other_nodes(job: Job) -> None:
    """Raises what `predict` would, by scoring a sample of the graph without any label."""
    dataset = load_dataset(job.settings)
    count = dataset.graph.num_nodes
    nodes = torch.arange(1, count, 1 + count // TRIAL_NODES)
    graph = dataset.graph.subgraph(nodes)
    graph = replace(graph, train=graph.train[:0], train_labels=graph.train_labels[:0])
    labels, rows = dataset.labels[nodes[: graph.num_targets]], np.arange(graph.num_targets)
    sample = replace(dataset, graph=graph, labels=labels, rows=rows, packed_ids=None)
    logging.disable(logging.WARNING)  # Its remarks on this sample would only puzzle the user.
    try:
        predict(job.folder, sample, ["device=cpu"])
    finally:
        logging.disable(logging.NOTSET)
