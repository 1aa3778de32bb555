"""A graph together with what the model must not see: held-out labels and the user's names."""

import sys
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from propagation.graph import Graph
from propagation.sparse import Csr
from runner.data.fit import STRUCTURAL, Fit
from runner.data.inputs import Profile
from runner.data.raw import has_label
from runner.data.storage import unpacked
from runner.store.cache import digest

ROWS_AT_ONCE = 100_000


@dataclass(frozen=True, eq=False)
class Dataset:
    """`labels` [targets] follows the graph's order, with -1 for no label.

    With several labels a node, `labels` is a boolean [targets, classes] matrix, in which a node
    without labels has a row of False. In a part of the split, such a node is a negative.
    `graph.train_labels` is then [train, classes].

    `rows[i]` is where the graph keeps the i-th node of the raw files. `fit` is what a run stores
    in order to read another graph the same way. `notes` and `warnings` come from the reading.
    `differences` are those from the published graph of that name, or None if nobody has looked.
    `by_time` says that the split puts the later nodes after the training nodes.
    `inductive` says that the features were fitted on the training nodes alone.
    """

    name: str
    graph: Graph
    labels: Tensor
    class_names: list[str]
    rows: np.ndarray
    packed_ids: np.ndarray | None = None
    evaluator: str | None = None
    fit: Fit | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    has_split: bool = True
    """False for a graph that is only scored, if nothing says which labels a model may read."""
    differences: list[str] | None = None
    by_time: bool = False
    inductive: bool = False
    reads_split_seed: bool = True
    split_varies: bool = False
    """False if the run uses the data's own split, and the data has only that one."""
    named: bool = False
    """Whether it is one of the shipped data sets, whose scores stand beside published ones."""
    profile: Profile | None = None
    """Set if the features say something about the edges, so that a subgraph needs its own."""

    @property
    def multi_label(self) -> bool:
        return self.labels.ndim == 2

    @property
    def from_table(self) -> bool:
        return self.fit is not None and "roles" in (self.fit.reader or {})

    @property
    def structural(self) -> bool:
        """Whether the features include a spectral embedding of the edges."""
        return self.fit is not None and self.fit.tied == STRUCTURAL

    @property
    def content(self) -> str:
        """A hash of all that a run reads. A graph in memory enters a run's id by it."""
        parts = ("features", "adjacency", "train", "valid", "test", "types")
        read = [self.labels, self.class_names, *(getattr(self.graph, part) for part in parts)]
        return digest(read if self.graph.relations is None else [*read, self.graph.relations])

    @property
    def negatives(self) -> int:
        """How many nodes of the split are known to have no class."""
        parts = self.graph.train, self.graph.valid, self.graph.test
        return sum(int((~has_label(self.labels[p.to(self.labels.device)])).sum()) for p in parts)

    def ids(self) -> tuple[np.ndarray, np.ndarray]:
        """The user's ids of the target nodes in their original order, and the row of each."""
        if self.packed_ids is None:
            return np.arange(len(self.rows)), self.rows
        return np.array(unpacked(self.packed_ids), dtype=object), self.rows

    def in_file_order(self, nodes: Tensor) -> Tensor:
        """The stored order of a large graph follows its edges, those of held-out nodes included."""
        rows = torch.tensor(self.rows)
        return rows[torch.isin(rows, nodes)]

    def subgraph(self, graph: Graph, nodes: Tensor) -> Graph:
        """That of `graph`, which has this data's nodes. Its features count only its own edges."""
        part = graph.subgraph(nodes)
        return replace(part, features=self.profile.among(nodes)) if self.profile else part

    def accuracy(self, predicted: Tensor, nodes: Tensor) -> float:
        """The share of `nodes` whose class is `predicted[i]`, given in the same order."""
        true, predicted = self.labels[nodes.to(self.labels.device)].cpu(), predicted.cpu()
        if self.evaluator is None:
            return int((predicted == true).sum()) / len(nodes)
        columns = {"y_true": true[:, None], "y_pred": predicted[:, None]}
        return float(_ogb_evaluator(self.evaluator).eval(columns)["acc"])

    def sizes(self) -> dict[str, int]:
        """Edges count once."""
        return {
            "nodes": self.graph.num_nodes,
            "edges": self.graph.adjacency.nnz // 2,
            "features": self.graph.num_features,
            "classes": self.graph.num_classes,
        }

    def statistics(self) -> dict[str, Any]:
        """The sizes and more.

        Homophily is the share of edges between labelled nodes whose ends have a label in common,
        or None if there is no such edge.
        """
        graph = self.graph
        found: dict[str, Any] = {
            **self.sizes(),
            "sparse_features": isinstance(graph.features, Csr),
            "train": len(graph.train),
            "valid": len(graph.valid),
            "test": len(graph.test),
            "unlabelled": int((~has_label(self.labels)).sum()) - self.negatives,
            "isolated": int((graph.adjacency.degrees == 0).sum()),
            "homophily": self._homophily(),
        }
        if self.multi_label:
            labelled = max(len(self.labels) - found["unlabelled"], 1)
            found["labels_per_node"] = int(self.labels.count_nonzero()) / labelled
        if graph.types is None:
            return found
        sizes = dict(zip(graph.types.names, np.diff(graph.types.offsets).tolist(), strict=True))
        return found | {"node_types": sizes, "relations": graph.types.num_relations}

    def _homophily(self) -> float | None:
        labels, targets = self.labels.cpu().numpy(), len(self.labels)
        known = np.pad(has_label(labels), (0, self.graph.num_nodes - targets))
        codes = np.packbits(labels, axis=1) if self.multi_label else labels.astype(np.int16)
        step = max(1, ROWS_AT_ONCE // codes[0].nbytes)
        alike = labelled = 0
        for start in range(0, targets, step):
            block = self.graph.adjacency[start : start + step].to("cpu")
            rows, columns = block.row_ids().numpy() + start, block.indices.numpy()
            both = known[rows] & known[columns]
            own, other = codes[rows[both]], codes[columns[both]]
            alike += int(np.count_nonzero((own & other).any(1) if own.ndim == 2 else own == other))
            labelled += len(own)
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
