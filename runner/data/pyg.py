"""A PyG `Data` object as a `RawGraph`."""

from typing import Any

import numpy as np
import torch

from propagation.errors import InputError
from runner.data.raw import RawGraph


def raw_of(data: Any, need_labels: bool) -> RawGraph:
    from torch_geometric.data import Data

    edges, weights = _edges(data) if isinstance(data, Data) else (None, None)
    if edges is None or (need_labels and data.y is None):
        raise InputError(
            "from_pyg needs a torch_geometric.data.Data with y, and with edge_index or adj_t."
        )
    labels = np.full(data.num_nodes, -1) if data.y is None else _labels(data.y.cpu())
    unknown = data.y.cpu().isnan().all(1).numpy() if labels.ndim == 2 else None
    masks = [_masks(data, f"{part}_mask", len(labels)) for part in ("train", "val", "test")]
    # Some PyG data sets hold several splits, one in each column of a mask.
    count = max(map(len, masks))
    if any(len(columns) not in (0, 1, count) for columns in masks):
        raise InputError("The PyG graph's masks should have the same number of columns, or one.")
    splits = [[part[i % len(part)] if part else None for part in masks] for i in range(count)]
    notes = []
    if weights is None and data.edge_attr is not None:
        notes.append("edge_attr is not used. If it holds weights, give them as edge_weight.")
    features = _features(data.x)
    return RawGraph(
        edges, labels, features, splits=splits, unknown=unknown, notes=notes, weights=weights
    )


def _edges(data: Any) -> tuple[np.ndarray | None, np.ndarray | None]:
    """[2, edges] and their weights, without the edges of weight 0."""
    edges, weights = data.edge_index, getattr(data, "edge_weight", None)
    matrix: Any = next((data[name] for name in ("adj_t", "adj") if name in data), None)
    if edges is None and isinstance(matrix, torch.Tensor):
        entries = matrix.to_sparse_coo().coalesce()
        edges, weights = entries.indices(), entries.values()
    elif edges is None and hasattr(matrix, "coo"):  # torch_sparse's SparseTensor
        *ends, weights = matrix.coo()
        edges = torch.stack(ends)
    if edges is None:
        return None, None
    edges = edges.cpu().numpy()
    if weights is None:
        return edges, None
    weights = torch.as_tensor(weights).detach().cpu().double().numpy()
    if weights.size != edges.shape[-1]:  # Refused later, unless the weights are dropped.
        return edges, weights
    kept = weights.reshape(-1) != 0
    return edges[..., kept], weights.reshape(-1)[kept]


def _labels(y: torch.Tensor) -> np.ndarray:
    """A matrix of 0 and 1 means several labels a node, unless no row has more than one."""
    y = y.squeeze(-1)
    if y.ndim == 2:
        ones = y == 1
        if not (ones | (y == 0) | y.isnan()).all():
            raise InputError(
                "The PyG graph: y should hold class numbers, or be a matrix of 0 and 1."
            )
        several = ones.sum(1).max() > 1
        return (ones if several else torch.where(ones.any(1), ones.byte().argmax(1), -1)).numpy()
    if y.is_floating_point():
        y = y.nan_to_num(-1)
        y = y.long() if torch.equal(y, y.round()) else y
    return y.numpy()


def _masks(data: Any, name: str, num_nodes: int) -> list[np.ndarray]:
    """One entry for each split: a boolean mask, or node numbers."""
    if (given := getattr(data, name, None)) is None:
        return []
    values = torch.as_tensor(given).cpu().numpy()
    if values.ndim and len(values) == num_nodes and np.isin(values, (0, 1)).all():
        return list(values.astype(bool).reshape(num_nodes, -1).T)
    if values.size != len(np.atleast_1d(values)) or (values.size and values.dtype.kind not in "iu"):
        raise InputError(
            f"The PyG graph: {name} should be a boolean mask of {num_nodes} nodes, or node numbers."
        )
    return [values.reshape(-1)]


def _features(x: torch.Tensor | None) -> Any:
    if x is None:
        return None
    x = x.detach().cpu().float()
    if x.layout == torch.strided:
        return x
    import scipy.sparse

    entries = x.to_sparse_coo().coalesce()
    places = tuple(entries.indices().numpy())
    return scipy.sparse.csr_array((entries.values().numpy(), places), tuple(entries.shape))
