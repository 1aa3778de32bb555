"""What a sampler asks of its network. The config group `network` chooses one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from torch import Tensor, nn

from backbones.networks.layer import Layer, Place
from backbones.networks.perceptron import Norm
from propagation.fields import Field
from propagation.graph import Graph
from propagation.sampling.blocks import Block

Head = Literal["none", "linear", "concat"]
Activation = Literal["relu", "elu"]
MakeLayer = Callable[[Place], Layer]


@dataclass(frozen=True, kw_only=True)
class Shape:
    """The `backbone.` keys that shape a network. `backbones.sampler.Sampler` explains them."""

    layers: int
    hidden: int
    dropout: float
    input_dropout: float
    activation: Activation
    norm: Norm
    head: Head
    stem: bool
    residual: bool
    self_loops: bool
    layer: MakeLayer


class Network(nn.Module):
    """Its class takes the graph and a `Shape`, and then its own settings."""

    name: str
    """Its words on the command line, for messages."""

    local = False
    """Whether each layer reads only a row's own edges, so that a batch may leave out the others."""

    reads_means = False
    """Whether it follows a block's values, by which GraphSAINT corrects for its sampling."""

    takes_padding = False
    """Whether spare rows leave the real ones as they are. If not, it needs a fixed batch."""

    takes_padded_blocks = False
    """Whether `inputs` also takes the blocks that a sampler draws inside a CUDA graph."""

    self_loops = False
    """Whether those blocks should come with self loops."""

    def inputs(self, graph: Graph, blocks: list[Block], presum: bool = True) -> Field:
        """What `forward` takes. With `presum`, it may sum the features over the first block."""
        raise NotImplementedError

    def forward(self, field: Field) -> Tensor:
        """[targets of the last block, classes]"""
        raise NotImplementedError

    def infer(self, graph: Graph) -> Tensor:
        """[target nodes, classes]: exact logits."""
        raise NotImplementedError
