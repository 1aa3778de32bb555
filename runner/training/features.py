"""What a run adds to the data set's features before the backbone sees them."""

from dataclasses import replace

import torch

from propagation.bounds import Count, Fraction, Natural, OpenFraction, ignoring_name
from propagation.diffusion import propagate_labels
from propagation.graph import Graph, join_columns
from propagation.masked_labels import num_paths, with_labels
from propagation.spectral import spectral_embedding


@ignoring_name
def raw(graph: Graph) -> Graph:
    return graph


@ignoring_name
def labels(graph: Graph, *, residual: Fraction = 0.1, steps: Natural = 2) -> Graph:
    """Table 3's Label Input. As in the paper, a training node's input holds its own label."""
    nodes = torch.arange(len(graph.features), device=graph.device)
    graph.require_memory(
        len(nodes) * (graph.num_features + 2 * graph.num_classes), "its labels", "Set features=raw."
    )
    extra = propagate_labels(graph, residual, steps, nodes)
    return replace(graph, features=join_columns(graph.features, extra))


@ignoring_name
def masked_labels(graph: Graph, *, share: OpenFraction = 0.25, steps: Natural = 2) -> Graph:
    """Training labels as input. Each epoch shows a `share` of them, and scores the others."""
    columns = sum(num_paths(graph, steps)) * graph.num_classes
    # Inference and the epoch each hold the joined features. A sparse value also has its column.
    floats = 2 * (graph.features.nbytes / 4 + 3 * graph.num_nodes * columns)
    graph.require_memory(floats, "its labels", "Lower features.steps, or set features=raw.")
    return with_labels(graph, share, steps)


@ignoring_name
def spectral(graph: Graph, *, width: Count = 128) -> Graph:
    """Correct & Smooth's embedding. A heterogeneous graph narrows to its target nodes."""
    graph = graph.among_targets()
    graph.require_memory(
        4 * graph.num_nodes * (width + 16), "the spectral embedding", "Lower features.width."
    )
    extra = graph.cached(
        "spectral", {"width": width}, lambda: spectral_embedding(graph.adjacency, width)
    )
    return replace(graph, features=join_columns(graph.features, extra))


# What the runner must know before it has a graph. A step of your own may say the same.
masked_labels.masks_labels = True  # type: ignore[attr-defined]
spectral.embeds_graph = True  # type: ignore[attr-defined]
