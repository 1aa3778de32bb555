"""The `protocol` section, applied to a data set: fewer labels, wrong labels, or unseen nodes.

Draws go by the nodes' order in the files, and by the run's seed alone. So all methods pair, and a
larger share contains a smaller one.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from propagation.graph import Graph
from propagation.ordering import locality_order
from propagation.random import key_of
from runner.config.settings import Protocol
from runner.data.dataset import Dataset
from runner.data.storage import REORDER_FROM_NODES


def with_protocol_labels(dataset: Dataset, protocol: Protocol, seed: int) -> Dataset:
    """The data set with the labels that a run trains and chooses by. Test labels never change."""
    if protocol.label_rate == 1 and protocol.label_noise == 0:
        return dataset
    graph, labels, notes = dataset.graph, dataset.labels.clone(), list(dataset.notes)
    train = graph.train

    def shuffled(nodes: Tensor, purpose: str) -> tuple[Tensor, np.random.Generator]:
        rng = np.random.default_rng(key_of(seed, purpose))
        return dataset.in_file_order(nodes)[rng.permutation(len(nodes))], rng

    if protocol.label_rate < 1:
        order, _ = shuffled(train, "label rate")
        count = max(round(protocol.label_rate * len(train)), 1)
        train, dropped = _by_turns(order, labels).tensor_split([count])
        train, labels[dropped] = train.sort().values, False if dataset.multi_label else -1
        notes.append(f"protocol.label_rate keeps {count:,} of {len(order):,} training labels.")
    if protocol.label_noise:
        for part, nodes in (("training", train), ("validation", graph.valid)):
            order, rng = shuffled(nodes, f"{part} label noise")
            count = round(protocol.label_noise * len(order))
            choices = graph.num_classes if protocol.noise_kind == "uniform" else 2
            shifts = torch.from_numpy(rng.integers(1, choices, len(order)))[:count]
            labels[order[:count]] = _shifted(labels[order[:count]], shifts, graph.num_classes)
            notes.append(f"protocol.label_noise changes {count:,} {part} labels.")
    graph = replace(graph, train=train, train_labels=labels[train])
    return replace(dataset, graph=graph, labels=labels, notes=tuple(notes))


def _by_turns(order: Tensor, labels: Tensor) -> Tensor:
    """`order`, rearranged so that any beginning has the classes in proportion, and each early."""
    if labels.ndim == 2:
        return order
    classes = labels[order]
    sizes, by_class = classes.bincount(), classes.argsort(stable=True)
    ranks = by_class.argsort() - (sizes.cumsum(0) - sizes)[classes]
    return order[(ranks.double() / sizes[classes]).argsort(stable=True)]


def _shifted(labels: Tensor, shifts: Tensor, classes: int) -> Tensor:
    """Class c becomes c + shift, in a circle. A node's several labels move together."""
    if labels.ndim == 1:
        return (labels + shifts) % classes
    return labels.gather(1, (torch.arange(classes) - shifts[:, None]) % classes)


def seen_part(dataset: Dataset, graph: Graph, targets: Tensor) -> tuple[Graph, Tensor]:
    """The subgraph of these nodes to classify, and the id in `graph` of each of them.

    Nodes of other types join it if a path leads to them that passes no other node to classify.
    """
    targets = dataset.in_file_order(targets)
    if graph.types:
        return graph.subgraph(_with_other_types(graph, targets)), targets.sort().values
    if len(targets) >= REORDER_FROM_NODES:
        targets = targets[locality_order(graph.subgraph(targets).adjacency).long()]
    return dataset.subgraph(graph, targets), targets


def _with_other_types(graph: Graph, targets: Tensor) -> Tensor:
    inside, new = torch.zeros(graph.num_nodes, dtype=torch.bool), targets
    while len(new):
        inside[new] = True
        near = graph.adjacency[new].indices.unique().long()
        new = near[(near >= graph.num_targets) & ~inside[near]]
    return inside.nonzero()[:, 0]
