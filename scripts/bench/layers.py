"""A training step beside PyG's SAGEConv on the same CSR batches, and what ALS adds to a step."""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from itertools import cycle

import pandas as pd
import torch
from torch import Tensor, nn
from torch_geometric.nn import SAGEConv

from backbones.base import Batch
from propagation.graph import dense
from propagation.sampling.blocks import Block, relabel
from runner.allocator import reuse_freed_memory
from runner.training.learner import Learner
from scripts.bench import peer
from scripts.bench.ours import learner_for, stepper
from scripts.bench.timing import interleaved, save
from scripts.bench.workload import SAMPLERS, SCALES

BATCHES = 4


def recorded_blocks(learner: Learner) -> list[list[Block]]:
    """The blocks of the first batches, taken on their way into the network."""
    backbone, found = learner.model.backbone, []

    def record(blocks: list[Block]) -> Batch:
        found.append(blocks)
        return Batch(blocks[-1].targets, None)

    vars(backbone)["batch_of"] = record
    for index in range(BATCHES):
        backbone.batch(0, index)
    del vars(backbone)["batch_of"]
    return found


def pyg_stepper(learner: Learner) -> Callable[[], None]:
    """PyG gets our blocks ready-made: it pays for no sampling, and for no row without a loss."""
    graph = learner.model.backbone.graph
    features = dense(graph.features)
    layers = nn.ModuleList(SAGEConv(*pair) for pair in peer.widths(features, graph.train_labels))
    batches = []
    for blocks in recorded_blocks(learner):
        nodes, first = relabel(blocks[0].targets, blocks[0].edges)
        matrices = [
            torch.sparse_csr_tensor(e.indptr.long(), e.indices.long(), torch.ones(e.nnz), e.shape)
            for e in (first, *(block.edges for block in blocks[1:]))
        ]
        batches.append((nodes, matrices, graph.labels_of(blocks[-1].targets)))
    turns = cycle(batches)

    def outputs() -> tuple[Tensor, Tensor]:
        nodes, matrices, labels = next(turns)
        x = features.index_select(0, nodes)
        for depth, (layer, matrix) in enumerate(zip(layers, matrices, strict=True)):
            x = peer.activate(layer((x, x[: len(matrix)]), matrix), depth, True)
        return x, labels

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
        peers = interleaved({"ours": stepper(plain, BATCHES), "pyg": pyg_stepper(plain)}, rounds)
        # A difference of a few per cent takes more rounds to show.
        sides = {"plain": stepper(plain, 1), "als": stepper(als, 1)}
        losses = interleaved(sides, 3 * rounds)
        results[sampler] = {
            "ours_ms": 1e3 * peers["ours"],
            "pyg_ms": 1e3 * peers["pyg"],
            "speedup": peers["pyg"] / peers["ours"],
            "als_adds_percent": 100 * (losses["als"] / losses["plain"] - 1),
        }
    print(pd.DataFrame(results).T.round(2).to_string())
    save("bench-layers", {"scale": args.scale, "cases": results})


if __name__ == "__main__":
    main()
