"""GCN (Kipf and Welling, 2017): the stack with GCN layers, on the whole graph at once."""

from dataclasses import replace
from typing import Literal

from backbones.layers.gcn import GCNLayer
from backbones.networks.base import Head, Shape
from backbones.networks.perceptron import Norm
from backbones.sampler import Sampler
from propagation.bounds import Count, DropRate
from propagation.fields import thinned


class GCN(Sampler):
    hidden: Count = 64
    input_dropout: DropRate = 0.5
    norm: Norm = "none"
    head: Head = "none"
    decay: Literal["first", "all"] = "first"

    capturable = True
    masks_labels = True
    takes_weights = True

    def build(self) -> None:
        graph = self.graph.among_targets()
        self.graph = replace(graph, features=thinned(graph.features))
        super().build()

    def shape(self) -> Shape:
        return replace(super().shape(), layer=self.layer or GCNLayer)
