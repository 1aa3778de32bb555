"""The GAT layer (Veličković et al., 2018): a node attends to its neighbours and to itself."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

import propagation.kernels.cpu.attention  # noqa: F401
from backbones.networks.dropout import dropout
from backbones.networks.layer import Place, Projecting, head_width
from propagation.affine import affine
from propagation.attention import attend
from propagation.bounds import Count, DropRate
from propagation.graph import Features
from propagation.sparse import Csr

# Summing a value over an edge takes about as long as this many terms of a matrix product.
EDGE_COST = 20


def glorot(*shape: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape)))


class GATLayer(Projecting):
    """PyG's GATConv, which would hold a message for each edge. This holds a weight per head.

    The heads share the layer's width, but are averaged where it gives the logits. `dropout` acts
    on the attention. An edge of weight w counts as w edges.
    """

    name = "layer=gat"

    def __init__(
        self, place: Place, *, heads: Count = 1, dropout: DropRate = 0.0, bias: bool = True
    ) -> None:
        width = head_width(place, heads, "layer.heads")
        super().__init__(place, heads * width)
        self.rate, self.averages = dropout, place.gives_logits
        self.weight = glorot(place.width_in, heads * width)
        self.source, self.target = glorot(heads, width), glorot(heads, width)
        self.bias = nn.Parameter(torch.zeros(place.width_out)) if bias else None
        self.add_skip(place)

    def convolve(self, x: Features, edges: Csr) -> Tensor:
        (width_in, width), heads = self.weight.shape, len(self.source)
        saved = (len(x) - len(edges)) * width_in * width
        added = EDGE_COST * edges.nnz * (heads * width_in - width)
        if isinstance(x, Csr) or saved < added:
            return self.spread(affine(x, self.weight), edges)
        # Summing first leaves only the targets to transform, and a sampled block has few of them.
        weights = self.weight.unflatten(1, (heads, -1))
        scoring = torch.cat([(weights * self.source).sum(2), (weights * self.target).sum(2)], 1)
        # With the few rows first and contiguous, torch's backward product is ten times as fast.
        sums = self.attended(edges, x[None], scoring.T.contiguous() @ x.T)
        pairs = zip(sums, weights.unbind(1), strict=True)
        return self.joined([affine(rows, weight.contiguous()) for rows, weight in pairs])

    def spread(self, sent: Tensor, edges: Csr) -> Tensor:
        scoring = torch.cat([torch.block_diag(*self.source), torch.block_diag(*self.target)])
        return self.joined(self.attended(edges, self.by_head(sent), scoring @ sent.T))

    def attended(self, edges: Csr, x: Tensor, scores: Tensor) -> Sequence[Tensor]:
        """`scores` has a row for each head's sources, and then one for each head's targets."""
        sent, asked = scores.float().chunk(2)
        return attend(
            edges,
            x,
            sent,
            asked[:, : len(edges)],
            self.drop if self.training and self.rate else None,
        )

    def by_head(self, rows: Tensor) -> Tensor:
        """[heads, rows, width]"""
        return rows.float().unflatten(1, self.source.shape).transpose(0, 1)

    def drop(self, attention: Tensor) -> Tensor:
        return torch.as_tensor(dropout(attention, self.rate, self.training))

    def joined(self, heads: Sequence[Tensor]) -> Tensor:
        if len(heads) == 1:
            out = heads[0]
        else:
            out = torch.stack([*heads]).mean(0) if self.averages else torch.cat([*heads], 1)
        # The stack overwrites what it gets, which must therefore be no view.
        return out.clone() if self.bias is None else out + self.bias
