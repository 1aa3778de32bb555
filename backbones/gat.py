"""GAT (Veličković et al., 2018): the stack with GAT layers and ELU, on the whole graph at once."""

from dataclasses import replace
from typing import Literal

from backbones.gcn import GCN
from backbones.layers.gat import GATLayer
from backbones.networks.base import Activation, Shape
from backbones.networks.layer import Place
from propagation.bounds import Count, DropRate


class GAT(GCN):
    hidden: Count = 8
    """The width of one head."""
    heads: Count = 8
    output_heads: Count = 1
    """These are averaged."""
    dropout: DropRate = 0.6
    """On each layer's inputs and attention weights."""
    activation: Activation = "elu"
    decay: Literal["first", "all"] = "all"

    def shape(self) -> Shape:
        def attention(place: Place) -> GATLayer:
            heads = self.output_heads if place.gives_logits else self.heads
            return GATLayer(place, heads=heads, dropout=self.dropout)

        width, layer = self.heads * self.hidden, self.layer or attention
        return replace(super().shape(), hidden=width, input_dropout=self.dropout, layer=layer)
