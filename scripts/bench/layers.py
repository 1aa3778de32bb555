"""A training step beside PyG's SAGEConv on the same CSR batches, and what ALS adds to a step."""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from statistics import median
from typing import Any, cast
from unittest.mock import patch

import pandas as pd
import torch
from torch import Tensor, nn
from torch_geometric.nn import SAGEConv

from backbones.sampler import Sample, Sampler
from propagation.graph import dense
from propagation.sampling.blocks import relabel
from propagation.sampling.subgraphs import subgraph_blocks
from propagation.sparse import Csr
from runner.training.allocator import reuse_freed_memory
from runner.training.learner import Learner
from scripts.bench import peer
from scripts.bench.ours import learner_for, stepper
from scripts.bench.timing import by_round, interleaved, save
from scripts.bench.workload import LAYERS, SAMPLERS, SCALES

BATCHES = 4
# The input nodes, each layer's edges, and the output rows that have a loss.
PygBatch = tuple[Tensor, list[Tensor], Tensor]


def samples(learner: Learner) -> list[Sample]:
    """What the first steps train on."""
    sampler: Any = learner.model.backbone
    return [sampler.sample(*divmod(step, sampler.batches_per_epoch)) for step in range(BATCHES)]


def as_torch(edges: Csr) -> Tensor:
    indptr, indices = edges.indptr.long(), edges.indices.long()
    return torch.sparse_csr_tensor(
        indptr, indices, torch.ones(edges.nnz, device=edges.device), edges.shape
    )


def pruned_batches(learner: Learner) -> Iterator[PygBatch]:
    """Our own blocks, which hold no row that does not lead to a loss."""
    for _, blocks, _ in samples(learner):
        nodes, first = relabel(blocks[0].targets, blocks[0].edges)
        matrices = [as_torch(e) for e in (first, *(block.edges for block in blocks[1:]))]
        yield nodes, matrices, torch.arange(len(blocks[-1].targets), device=nodes.device)


def subgraph_batches(learner: Learner) -> Iterator[PygBatch]:
    """The induced subgraphs, as PyG's cluster and walk loaders give them."""
    sampler = cast(Sampler, learner.model.backbone)
    graph = sampler.graph
    with patch.object(sampler, "blocks_within", wraps=sampler.blocks_within) as spy:
        samples(learner)
    for inside in (call.args[0] for call in spy.call_args_list):
        (block,) = subgraph_blocks(graph.adjacency, inside, inside.nonzero()[:, 0], 1)
        nodes, edges = relabel(block.targets, block.edges)
        yield nodes, [as_torch(edges)] * LAYERS, (graph.train_slot[nodes] >= 0).nonzero()[:, 0]


def pyg_stepper(learner: Learner, batches: Iterator[PygBatch]) -> Callable[[], None]:
    """PyG gets its batches ready-made, so it pays for no sampling."""
    graph = learner.model.backbone.graph
    features = dense(graph.features)
    layers = nn.ModuleList(SAGEConv(*pair) for pair in peer.widths(features, graph.train_labels))
    layers.to(graph.device)
    turns = cycle(list(batches))

    def outputs() -> tuple[Tensor, Tensor]:
        nodes, matrices, rows = next(turns)
        x = features.index_select(0, nodes)
        for depth, (layer, matrix) in enumerate(zip(layers, matrices, strict=True)):
            x = peer.activate(layer((x, x[: len(matrix)]), matrix), depth, True)
        return x[rows], graph.train_labels[graph.train_slot[nodes[rows]]]

    return peer.trainer(layers, outputs, "fp32")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", choices=SCALES, default="tenth")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "Sparse ")
    reuse_freed_memory()
    results = {}
    for sampler in SAMPLERS:
        build = partial(SCALES[args.scale].overrides, sampler)
        plain, als = learner_for(build()), learner_for([*build(), "regularizer=als"])
        rounds = BATCHES * (3 if sampler == "neighbor" else 15)
        sides = {"ours": stepper(plain, BATCHES)}
        sides["pyg_pruned"] = pyg_stepper(plain, pruned_batches(plain))
        if sampler != "neighbor":
            sides["pyg_subgraph"] = pyg_stepper(plain, subgraph_batches(plain))
        seconds = interleaved(sides, rounds)
        # A difference of a few per cent shows only in many rounds, taken as pairs.
        sides = {"plain": stepper(plain, 1), "als": stepper(als, 1)}
        pairs = zip(*by_round(sides, 3 * rounds).values(), strict=True)
        results[sampler] = {
            **{f"{side}_ms": 1e3 * value for side, value in seconds.items()},
            **{f"speedup_{side}": seconds[side] / seconds["ours"] for side in list(seconds)[1:]},
            "als_adds_percent": 100 * median(als / plain - 1 for plain, als in pairs),
        }
    print(pd.DataFrame(results).T.round(2).to_string(na_rep=""))
    save("bench-layers", {"scale": args.scale, "cases": results})


if __name__ == "__main__":
    main()
