"""The GIN layer (Xu et al., 2019): a perceptron of two layers on (A + I) H."""

from torch import Tensor

from backbones.networks.layer import Place, Projecting
from backbones.networks.linear import Linear, uniform
from propagation.affine import affine
from propagation.graph import Features
from propagation.sparse import Csr


class GINLayer(Projecting):
    name = "layer=gin"

    def __init__(self, place: Place) -> None:
        # A layer that gives the logits would otherwise have one hidden unit for each class.
        width = place.hidden
        super().__init__(place, width)
        self.weight = uniform(place.width_in, place.width_in, width)
        self.bias = uniform(place.width_in, width)
        self.second = Linear(width, place.width_out)
        self.add_skip(place)

    def convolve(self, x: Features, edges: Csr) -> Tensor:
        if self.narrows or isinstance(x, Csr):
            return self.spread(affine(x, self.weight), edges)
        return self.second(affine(edges @ x, self.weight, self.bias).relu_())

    def spread(self, sent: Tensor, edges: Csr) -> Tensor:
        return self.second((edges @ sent + self.bias).relu_())
