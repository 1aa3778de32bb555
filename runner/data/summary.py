"""What a run prints first: what it read, and warnings where the data is implausible."""

import logging
from collections.abc import Iterator

import numpy as np
import torch

from propagation.sparse import Csr
from runner.data.dataset import Dataset
from runner.data.raw import has_label
from runner.scores import ACCURACY, MICRO_F1, SCORES, Predictions

log = logging.getLogger(__name__)

MOSTLY_ISOLATED = 0.9
SAMPLED_ROWS, SAMPLED_BLOCKS = 10_000, 20
OUTSIZED = 1000


def log_summary(dataset: Dataset) -> None:
    for line in summary(dataset):
        log.info("%s", line)
    log_warnings(dataset)


def log_warnings(dataset: Dataset) -> None:
    for line in warnings(dataset):
        log.warning("Warning: %s", line)


def summary(dataset: Dataset) -> list[str]:
    graph = dataset.graph
    metric = MICRO_F1 if dataset.multi_label else ACCURACY
    guess, score = guessing(dataset, graph.valid, metric)
    return [
        size_line(dataset),
        f"Split: {len(graph.train):,} train, {len(graph.valid):,} valid, {len(graph.test):,} test. "
        f"Always guessing {_listed(guess)} gives {SCORES[metric].words} {score:.2%} on valid "
        f"and {guessing(dataset, graph.test, metric)[1]:.2%} on test.",
        *_about_missing_classes(dataset),
        *dataset.notes,
    ]


def _about_missing_classes(dataset: Dataset) -> Iterator[str]:
    negatives = dataset.negatives
    if negatives:
        yield f"{negatives:,} nodes of the split have no class, and count as negatives."
    unlabelled = int((~has_label(dataset.labels)).sum()) - negatives
    if unlabelled:
        yield f"{unlabelled:,} nodes are unlabelled."
    graph = dataset.graph
    untrained = np.where(_counts(dataset, graph.train) == 0, _counts(dataset, graph.test), 0)
    if untrained.any():
        names = _listed([dataset.class_names[index] for index in np.flatnonzero(untrained)])
        yield f"No training node has {names}. Its {untrained.sum():,} test labels count as errors."


def size_line(dataset: Dataset) -> str:
    graph = dataset.graph
    return (
        f"{dataset.name}: {graph.num_nodes:,} nodes ({_isolated(dataset):,} isolated), "
        f"{graph.adjacency.nnz // 2:,} {'weighted ' if graph.weighted else ''}edges, "
        f"{graph.num_features:,} features, "
        f"{graph.num_classes:,} classes{', several a node' if dataset.multi_label else ''}"
    )


def guessing(dataset: Dataset, nodes: torch.Tensor, metric: str) -> tuple[list[str], float]:
    """The constant guess with the best micro-F1 on validation, and its `metric` on `nodes`."""
    graph, labels = dataset.graph, dataset.labels.cpu()[nodes.cpu()].numpy()
    sizes = _counts(dataset, graph.valid)
    order = np.argsort(-sizes, kind="stable")
    guess, predicted = order[:1], order[0]
    if dataset.multi_label:
        guessed = len(graph.valid) * np.arange(1, len(order) + 1)
        guess = order[: 1 + np.argmax(sizes[order].cumsum() / np.maximum(guessed + sizes.sum(), 1))]
        predicted = np.isin(range(len(order)), guess)
    constant = Predictions(
        labels=labels,
        predicted=np.broadcast_to(predicted, labels.shape),
        evidence=lambda block: np.zeros((len(order[block]), len(nodes)), np.float32),
        classes=len(order),
        positive=graph.positive_class,
    )
    return [dataset.class_names[index] for index in guess], SCORES[metric].of(constant) or 0.0


def warnings(dataset: Dataset) -> list[str]:
    """Each names the key that helps. They never change what is read."""
    about = _about_scales, _about_edges
    return [*dataset.warnings, *(line for lines in about for line in lines(dataset))]


def warnings_for_scoring(dataset: Dataset) -> list[str]:
    """Those that still apply when a trained model is given another graph."""
    return [*dataset.warnings, *_about_edges(dataset)]


def _about_edges(dataset: Dataset) -> Iterator[str]:
    if (isolated := _isolated(dataset)) >= MOSTLY_ISOLATED * dataset.graph.num_nodes:
        yield (
            f"{isolated:,} of {dataset.graph.num_nodes:,} nodes have no edge. Check the edges: "
            "a table needs one edge per row, with the ends in dataset.source_column and "
            "dataset.target_column."
        )


def sampled_rows(count: int) -> torch.Tensor:
    """Blocks of consecutive rows. Single ones would page in all of a memory-mapped matrix."""
    if count <= SAMPLED_ROWS:
        return torch.arange(count)
    length = SAMPLED_ROWS // SAMPLED_BLOCKS
    starts = torch.arange(SAMPLED_BLOCKS) * (count - length) // (SAMPLED_BLOCKS - 1)
    return (starts[:, None] + torch.arange(length)).flatten()


def _about_scales(dataset: Dataset) -> Iterator[str]:
    """Compares the columns' mean absolute values, over their non-zero cells in a sample of rows."""
    features = dataset.graph.features
    sample = features[sampled_rows(len(features)).to(features.device)].to("cpu")
    if isinstance(sample, Csr):
        used, places = np.unique(sample.indices.numpy(), return_inverse=True)
        sizes = np.bincount(places, sample.weights.abs().numpy()) / np.bincount(places)
    else:
        filled = np.count_nonzero(sample.numpy(), axis=0)
        used = np.flatnonzero(filled)
        sizes = np.abs(sample.numpy()).sum(0, dtype=float)[used] / filled[used]
    # A feature on its own is compared with 1, the size of input that a network expects.
    usual = np.sort(sizes)[(len(sizes) - 1) // 2] if len(sizes) > 1 else 1
    if sizes.max(initial=0) > OUTSIZED * usual:
        yield (
            f"The feature in column {used[sizes.argmax()]} is "
            f"about {sizes.max() / usual:,.0f} times as large as a typical one. "
            "Set dataset.normalize=standardize."
        )


def _counts(dataset: Dataset, nodes: torch.Tensor) -> np.ndarray:
    """How many of the nodes have each class."""
    labels = dataset.labels.cpu()[nodes.cpu()].numpy()
    if dataset.multi_label:
        return np.asarray(labels.sum(0))
    return np.bincount(labels[labels >= 0], minlength=len(dataset.class_names))


def _isolated(dataset: Dataset) -> int:
    return int((dataset.graph.adjacency.degrees == 0).sum())


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return ", ".join(repr(name[:60]) for name in names[:5]) + more
