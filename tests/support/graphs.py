"""Tiny generated graphs, and their dense forms."""

from dataclasses import replace

import numpy as np
import scipy.sparse
import torch

from propagation.graph import Graph, Types, relations_of, undirected
from propagation.sparse import Csr
from runner.data.dataset import Dataset


def as_csr(matrix):
    return Csr.from_scipy(scipy.sparse.csr_array(matrix.numpy()))


def dense(matrix):
    """By way of SciPy, so that it shares no code with what is tested."""
    return torch.from_numpy(matrix.to_scipy().toarray()) if isinstance(matrix, Csr) else matrix


def dataset_of(adjacency, features, labels, classes, rng, types=None):
    count = len(labels)
    ends = [count * 2 // 5, count * 3 // 5, count * 9 // 10]  # The last tenth is in no split.
    train, valid, test, _ = (
        torch.from_numpy(np.sort(part)) for part in np.split(rng.permutation(count), ends)
    )
    labels = torch.as_tensor(labels)
    graph = Graph(features, adjacency, train, valid, test, labels[train], classes, types)
    return Dataset("tiny", graph, labels, [*map(str, range(classes))], np.arange(count))


def features_of(labels, width, sparse, rng):
    features = rng.random((len(labels), width), np.float32)
    features[np.arange(len(labels)), labels % width] += 1.5
    features = torch.from_numpy(features)
    if not sparse:
        return features
    features[1] = 0
    return as_csr(features * (features > 0.8))


def tiny(nodes=60, width=10, classes=3, *, sparse=False, seed=0):
    """Most edges join equal labels. Node 0 is a hub, and the last four nodes are isolated."""
    rng = np.random.default_rng(seed)
    labels, linked = np.arange(nodes) % classes, nodes - 4
    sources, targets = rng.integers(linked, size=(2, nodes * 8))
    kept = (labels[sources] == labels[targets]) | (rng.random(len(sources)) < 0.1)
    sources = np.concatenate([sources[kept], np.zeros(20, int)])
    targets = np.concatenate([targets[kept], np.arange(1, 21)])
    adjacency = undirected(sources, targets, nodes)
    return dataset_of(adjacency, features_of(labels, width, sparse, rng), labels, classes, rng)


def with_weights(graph):
    """Many nodes' weights sum to less than 1."""
    edges = graph.adjacency
    weights = np.random.default_rng(0).lognormal(-3, 1.5, edges.nnz)
    adjacency = undirected(edges.row_ids(), edges.indices, graph.num_nodes, weights)
    return replace(graph, adjacency=adjacency)


def related(*, sparse=False, weighted=True):
    """`tiny` with three relations. Each entry has one or two of them, with a weight for each."""
    dataset, rng = tiny(sparse=sparse), np.random.default_rng(0)
    graph = with_weights(dataset.graph) if weighted else dataset.graph
    entries = graph.adjacency.nnz
    first, second = torch.from_numpy(rng.integers(3, size=(2, entries)))
    weights = torch.from_numpy(rng.lognormal(size=(3, entries))).float()
    matrices = [
        graph.adjacency.with_values(weights[r]).keep((first == r) | (second == r)) for r in range(3)
    ]
    graph = replace(graph, relations=relations_of(graph.adjacency, matrices))
    return replace(dataset, graph=graph)


def typed(*, featured=2, sparse=False, cites=True):
    """40 papers, 15 authors and 5 fields, of which the first `featured` types have features."""
    rng = np.random.default_rng(0)
    offsets = (0, 40, 55, 60)
    others = rng.integers(0 if cites else 40, 60, size=170)
    adjacency = undirected(rng.integers(39, size=170), others, 60)
    kind = torch.tensor([0] * 40 + [1] * 15 + [2] * 5)
    hearers, speakers = dense(adjacency).nonzero().T
    relation = torch.tensor([[0, 1, 2], [3, 0, 0], [4, 0, 0]], dtype=torch.uint8)
    types = Types(("paper", "author", "field"), offsets, relation[kind[hearers], kind[speakers]], 5)
    labels = np.arange(60) % 3
    features = features_of(labels[: offsets[featured]], 10, sparse, rng)
    return dataset_of(adjacency, features, labels[:40], 3, rng, types)


def graph_of(edges, nodes, labelled, classes):
    """A graph with no features to speak of. `labelled` maps training nodes to their class."""
    train, labels = torch.tensor([[*labelled], [*labelled.values()]])
    none = torch.empty(0, dtype=torch.int64)
    adjacency = undirected(*np.array(edges).T, nodes)
    return Graph(torch.ones(nodes, 1), adjacency, train, none, none, labels, classes)


def edge_index(adjacency):
    """PyG's layout, from sources to targets."""
    entries = adjacency.to_scipy().tocoo()
    return torch.from_numpy(np.stack([entries.col, entries.row])).long()


def mean_matrix(matrix):
    return matrix / matrix.sum(1, keepdim=True).clamp(min=1)


def symmetric_matrix(matrix):
    scale = matrix.sum(1).clamp(min=1).rsqrt()
    return scale[:, None] * matrix * scale


def propagated(graph, residual, steps):
    """Eq. 3 of ALS."""
    start = torch.zeros(graph.num_nodes, graph.num_classes)
    start[graph.train, graph.train_labels] = 1
    labels, mean = start, mean_matrix(dense(graph.adjacency))
    for _ in range(steps):
        labels = (1 - residual) * mean @ labels + residual * start
    return labels


def close(found, expected, tolerance=2e-5):
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance, check_dtype=False)


def gradients(output, parameters):
    """The gradients of one fixed random projection of the output."""
    probe = torch.randn(output.shape, generator=torch.Generator().manual_seed(1))
    return torch.autograd.grad((output * probe).sum(), list(parameters))
