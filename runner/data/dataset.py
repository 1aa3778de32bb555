"""A graph together with what the model must not see: held-out labels and the user's names."""

import sys
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from propagation.graph import Graph
from propagation.sparse import Csr
from runner.data.storage import unpacked

ROWS_AT_ONCE = 100_000


@dataclass(frozen=True, eq=False)
class Dataset:
    """`labels` [targets] follows the graph's order, with -1 for no label.

    `rows[i]` is where the graph keeps the i-th node of the raw files.
    """

    name: str
    graph: Graph
    labels: Tensor
    class_names: list[str]
    rows: np.ndarray
    packed_ids: np.ndarray | None = None
    evaluator: str | None = None

    def ids(self) -> tuple[np.ndarray, np.ndarray]:
        """The user's ids of the target nodes in their original order, and the row of each."""
        if self.packed_ids is None:
            return np.arange(len(self.rows)), self.rows
        return np.array(unpacked(self.packed_ids), dtype=object), self.rows

    def accuracy(self, predicted: Tensor, nodes: Tensor) -> float:
        """The share of `nodes` whose class is `predicted[i]`, given in the same order."""
        true, predicted = self.labels[nodes.to(self.labels.device)].cpu(), predicted.cpu()
        if self.evaluator is None:
            return int((predicted == true).sum()) / len(nodes)
        columns = {"y_true": true[:, None], "y_pred": predicted[:, None]}
        return float(_ogb_evaluator(self.evaluator).eval(columns)["acc"])

    def statistics(self) -> dict[str, Any]:
        """Edges count once. Homophily is None if no edge joins two labelled nodes."""
        graph = self.graph
        found = {
            "nodes": graph.num_nodes,
            "edges": graph.adjacency.nnz // 2,
            "features": graph.num_features,
            "sparse_features": isinstance(graph.features, Csr),
            "classes": graph.num_classes,
            "train": len(graph.train),
            "valid": len(graph.valid),
            "test": len(graph.test),
            "unlabelled": int((self.labels < 0).sum()),
            "isolated": int((graph.adjacency.degrees == 0).sum()),
            "homophily": self._homophily(),
        }
        if graph.types is None:
            return found
        sizes = dict(zip(graph.types.names, np.diff(graph.types.offsets).tolist(), strict=True))
        return found | {"node_types": sizes, "relations": graph.types.num_relations}

    def _homophily(self) -> float | None:
        labels = torch.full((self.graph.num_nodes,), -1, dtype=torch.int16)
        labels[: len(self.labels)] = self.labels
        alike = labelled = 0
        for start in range(0, len(self.labels), ROWS_AT_ONCE):
            block = self.graph.adjacency[start : start + ROWS_AT_ONCE].to("cpu")
            own = np.repeat(labels[start : start + len(block)].numpy(), block.degrees.numpy())
            other = labels.numpy()[block.indices.numpy()]
            alike += int(np.count_nonzero((own == other) & (own >= 0)))
            labelled += int(np.count_nonzero((own >= 0) & (other >= 0)))
        return alike / labelled if labelled else None


@cache
def _ogb_evaluator(name: str) -> Any:
    # Where it can import `outdated`, ogb starts a thread that asks the network for new versions.
    # Its data set classes, which are not used, would import PyG or DGL for seconds.
    optional = ("outdated", "ogb.nodeproppred.dataset_pyg", "ogb.nodeproppred.dataset_dgl")
    hidden = [module for module in optional if module not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        from ogb.nodeproppred import Evaluator
    finally:
        for module in hidden:
            del sys.modules[module]
    return Evaluator(name)
