"""A perceptron on each node's own features."""

from backbones.networks.perceptron import Norm, Perceptron
from backbones.rowwise import Rowwise
from propagation.bounds import Count, DropRate


class MLP(Rowwise):
    layers: Count = 3
    hidden: Count = 256
    dropout: DropRate = 0.5
    norm: Norm = "none"

    capturable = True
    masks_labels = True
    takes_weights = True

    def build(self) -> None:
        self.graph = graph = self.graph.among_targets(need_edges=False)
        widths = [graph.num_features, *[self.hidden] * (self.layers - 1), graph.num_classes]
        graph.require_memory(
            (self.batch_rows * 2 + 4 * self.hidden) * sum(widths[1:]) + 4 * widths[0] * widths[1],
            "its weights and one batch",
            "Set or lower backbone.batch_size, or lower backbone.hidden.",
        )
        self.network = Perceptron(widths, self.dropout, norm=self.norm)
