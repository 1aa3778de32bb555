"""The base of backbones and regularizers: a module whose annotated attributes are its settings."""

from dataclasses import dataclass, field
from typing import dataclass_transform

from torch import nn

from propagation.graph import Graph


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
class _Declared(nn.Module):
    def __init_subclass__(cls) -> None:
        dataclass(cls, eq=False, repr=False, kw_only=True)


class Component(_Declared):
    """`Kind(graph, seed, setting=...)`. A subclass declares settings and overrides `build`."""

    graph: Graph = field(kw_only=False)
    seed: int = field(default=0, kw_only=False)

    def __post_init__(self) -> None:
        nn.Module.__init__(self)
        self.build()

    def build(self) -> None:
        """Preprocess the graph and create the parameters."""
