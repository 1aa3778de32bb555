"""GAT's attention over the entries of a `Csr`. It holds a weight for each edge, but no row."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from propagation.forms import operation
from propagation.sparse import Csr

SLOPE = 0.2
"""Of the leaky ReLU on the scores."""

Drop = Callable[[Tensor], Tensor]


@operation
def attend(
    edges: Csr, x: Tensor, sent: Tensor, asked: Tensor, drop: Drop | None
) -> Sequence[Tensor]:
    """For each head, [rows, width]: each row's mean of its columns' x, weighted by attention.

    x is [heads, columns, width], or [1, columns, width] for all heads. The attention is the
    softmax of leaky_relu(sent[head, column] + asked[head, row]), in which an entry of value w
    counts w times. `drop` acts on it, as [heads, entries]. A row without entries gives 0.
    """
    edges = edges.trimmed()
    rows, columns = edges.row_ids().long(), edges.indices.long()
    scores = F.leaky_relu(sent.index_select(1, columns) + asked.index_select(1, rows), SLOPE)
    owners = rows.expand_as(scores)
    peaks = torch.full_like(asked, -torch.inf).scatter_reduce_(1, owners, scores.detach(), "amax")
    weights = (scores - peaks.gather(1, owners)).exp() * edges.weights
    totals = torch.zeros_like(asked).scatter_add(1, owners, weights)
    # One product serves all heads: each has its own range of rows and of entries.
    heads = torch.arange(len(sent), device=x.device)[:, None]
    sums = F.embedding_bag(
        (columns + heads * (edges.num_cols if len(x) > 1 else 0)).flatten(),
        x.float().flatten(0, 1),
        (edges.indptr[:-1] + heads * edges.nnz).flatten(),
        mode="sum",
        per_sample_weights=(drop(weights) if drop else weights).view(-1),
    )
    return (sums.unflatten(0, totals.shape) / totals.where(totals > 0, 1)[..., None]).unbind()
