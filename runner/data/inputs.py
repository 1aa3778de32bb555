"""The groups of inputs that a graph can have, and the numbers that each one becomes.

A choice is a set of their names. A plan is a choice with what was learned for it, without any
label. It is JSON, and stored as `Fit.inputs`:

    chosen   the names
    codes    for each column of `codes:NAME`, its place among the features and its values
    bins     for each column of numbers, its place and the bounds of its bins
    moments  the mean and deviation of each column of the profile
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from propagation.errors import InputError
from propagation.graph import Cache, Features, dense, join_columns
from propagation.sparse import Csr, offsets_of
from propagation.spectral import spectral_embedding
from runner.data import edge_weights
from runner.data.edge_list import EdgeList
from runner.data.raw import BINS, CODES, COLUMNS, DIRECTED, KINDS, MAX_CATEGORIES, MEANS, PROFILE

Plan = dict[str, Any]
NUM_BINS, STRUCTURE_WIDTH = 8, 64
# A column with more codes makes the features sparse.
DENSE_CODES = 64


def named(chosen: Collection[str], prefix: str) -> list[str]:
    """The columns of the chosen groups such as `codes:NAME`."""
    return sorted(name.removeprefix(prefix) for name in chosen if name.startswith(prefix))


def plan_for(chosen: Collection[str], numbers: Mapping[str, int], seen: Features) -> Plan:
    """`numbers` has the places of the columns of numbers, and `seen` the rows to learn from."""
    plan: Plan = {"chosen": sorted(chosen), "codes": [], "bins": []}
    names = [name for name in numbers if BINS in chosen or CODES + name in chosen]
    for name, column in zip(names, _columns(seen, [numbers[n] for n in names]), strict=True):
        if CODES + name in chosen:
            values, counts = column.unique(return_counts=True)
            frequent = counts.argsort(descending=True, stable=True)[:MAX_CATEGORIES]
            plan["codes"].append([numbers[name], values[frequent].sort().values.tolist()])
        elif len(above := column[column > column.min()]):  # Many nodes may have the least value.
            bounds = np.quantile(above, np.arange(1, NUM_BINS + 1) / NUM_BINS).astype(np.float32)
            plan["bins"].append([numbers[name], np.unique([column.min(), *bounds]).tolist()])
    return plan


def recoded(features: Features, plan: Plan) -> list[Features]:
    """The further forms of the columns of numbers: a 0/1 column for each code, and then bins.

    A bin is 0 below its bounds and 1 above, and rises between them (Gorishniy et al., 2022).
    """
    columns = iter(_columns(features, [place for place, _ in plan["codes"] + plan["bins"]]))
    blocks: list[Features] = []
    for (_, values), column in zip(plan["codes"], columns, strict=False):
        known = torch.tensor(values)
        codes = torch.searchsorted(known, column, out_int32=True).clamp(max=len(known) - 1)
        found = known[codes] == column
        blocks.append(Csr(offsets_of(found), codes[found], None, len(known)))
    ramps = []
    for (_, values), column in zip(plan["bins"], columns, strict=True):
        bounds = torch.tensor(values)
        ramps.append(((column[:, None] - bounds[:-1]) / bounds.diff()).clamp_(0, 1))
    return [*blocks, torch.cat(ramps, 1)] if ramps else blocks


def columns_of(features: Features, plan: Plan) -> Features:
    """What the plan makes of the reader's features."""
    if COLUMNS not in plan["chosen"]:
        return torch.empty(len(features), 0)
    for block in recoded(features, plan):
        features = join_columns(features, block if block.shape[1] > DENSE_CODES else dense(block))
    return features


def _columns(features: Features, places: list[int]) -> Tensor:
    """[places, nodes]"""
    if isinstance(features, Tensor):
        return features[:, places].T.contiguous()
    if not places:
        return torch.empty(0, len(features))
    return torch.from_numpy(features.to_scipy()[:, places].T.toarray(order="C"))


def relations_in(chosen: Collection[str]) -> tuple[bool, str | None]:
    """The arguments of `EdgeList.relations`."""
    return DIRECTED in chosen, next(iter(named(chosen, KINDS)), None)


def degrees(adjacency: Csr, relations: list[Csr]) -> Tensor:
    """[nodes, width]: the logarithms of the degree and the strength, in all and by relation.

    The neighbours' mean of the first three follows for each relation, since a sampler cuts edges.
    """
    matrices = dict.fromkeys([adjacency, *relations])
    counts = [matrix.degrees.float() for matrix in matrices]
    strengths = [matrix.totals for matrix in matrices if matrix.values is not None]
    own = torch.stack(counts + strengths, 1).log1p()
    sent = own[:, : min(len(counts), 3)].contiguous()
    return torch.cat([own, *((matrix @ sent) / matrix.totals[:, None] for matrix in relations)], 1)


def moments_of(rows: Tensor) -> Tensor:
    """[2, width]: the mean and deviation, without the NaNs. A constant column has deviation 1."""
    mean = rows.double().nanmean(0).nan_to_num()
    deviation = (rows - mean).square().nanmean(0).nan_to_num().sqrt()
    return torch.stack([mean, deviation.where(deviation > 1e-6 * mean.abs(), 1)]).float()


@dataclass(frozen=True, eq=False)
class Profile:
    """Joins what each node's edges say to its other `features`."""

    features: Features
    edges: EdgeList
    plan: Plan

    def among(self, nodes: Tensor | None) -> Features:
        """The features of these nodes, as if the graph had no others. None is all nodes."""
        edges, chosen = self.edges.among(nodes), self.plan["chosen"]
        blocks = [edges.means(name, DIRECTED in chosen) for name in named(chosen, MEANS)]
        if PROFILE in chosen:
            blocks.append(degrees(edges.adjacency, edges.relations(*relations_in(chosen))))
        features, rows = self.features, torch.cat(blocks, 1)
        if nodes is not None:
            features, rows = features[nodes], rows[nodes]
        if "moments" not in self.plan:
            self.plan["moments"] = moments_of(rows).tolist()
        mean, deviation = torch.tensor(self.plan["moments"])
        return join_columns(features, ((rows - mean) / deviation).nan_to_num_(0))


def structure_width(num_nodes: int) -> int:
    return max(1, min(STRUCTURE_WIDTH, num_nodes // 4))


def structure(adjacency: Csr, name: str, cache: Cache) -> Tensor:
    """The spectral embedding. `adjacency` has the weights as they were read."""
    if adjacency.nnz == 0:
        raise InputError(f"{name} has neither features nor edges, so there is nothing to learn.")
    adjacency = edge_weights.in_units(adjacency, edge_weights.unit_of(adjacency))
    width = structure_width(len(adjacency))
    key = {"adjacency": adjacency, "width": width}
    unit = cache("structure", key, lambda: {"value": spectral_embedding(adjacency, width).numpy()})
    # Unit eigenvectors shrink as the graph grows; a network wants inputs of order one.
    return torch.from_numpy(unit["value"]).float() * len(adjacency) ** 0.5
