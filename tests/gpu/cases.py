"""Calls of every operation that has a Triton form, as functions of the device."""

from functools import cache, partial

import numpy as np
import torch
from torch.nn import functional as F

from backbones.networks.dropout import dropout
from propagation.affine import LEAST_GPU_ROWS, affine
from propagation.attention import attend
from propagation.graph import undirected
from propagation.masks import drop_, gate_
from propagation.products import gather, scatter
from propagation.random import keys_from
from propagation.sampling.padded import draw_neighbors, first_rows, induced
from propagation.sparse import Csr, Padded, offsets_of, product

NODES, HUB, ISOLATED = 320, 0, 319
KEY = 2**62 + 12345


@cache
def adjacency(device, weighted=False):
    """The hub has more neighbours than any kernel reads at once."""
    sources, targets = np.random.default_rng(0).integers(ISOLATED, size=(2, 900))
    sources[:300], targets[:300] = HUB, np.arange(1, 301)
    weights = np.random.default_rng(1).lognormal(size=900) if weighted else None
    return undirected(sources, targets, NODES, weights).to(device)


def noise(device, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(device)


def nodes(device, count=21, padding=3):
    """Unsorted, with the hub and an isolated node among them."""
    others = 1 + torch.randperm(ISOLATED - 1, generator=torch.Generator().manual_seed(0))
    chosen = torch.cat([others[:2], torch.tensor([HUB, ISOLATED]), others[2:]])[:count]
    return F.pad(chosen, (0, padding), value=NODES).to(device)


def weighted(device, count):
    """With 4 rows the hub makes the mean row long, and with 60 it does not."""
    edges = adjacency(device)[nodes(device, count, 0)]
    return edges.with_values(noise(device, edges.nnz).abs() / 8)


def multiplied(device, count, width, values=True):
    edges = weighted(device, count)
    return product(edges if values else edges.with_values(None), noise(device, NODES, width))


def gathered(device, count, own, dtype=torch.float32):
    rows = nodes(device, count, 0) if own else None
    return gather(noise(device, NODES, 37), weighted(device, count), rows, dtype)


def scattered(device, dtype=torch.float32):
    return scatter(noise(device, 9, 2 * 20).to(dtype), weighted(device, 9).T, dtype)


def scattered_from_first_rows(device):
    edges = first_rows(induced(adjacency(device), nodes(device), 400, True, None), 5)
    return scatter(noise(device, 5, 2 * 20), edges.T, torch.float32)


def among_hubs(device, operation, rows):
    """Rows on both sides of either limit for a hub, and in two programs of the hubs' launch."""
    lengths = torch.ones(rows, dtype=torch.int32)
    lengths[[0, 1, 2, 3, -1]] = lengths.new_tensor([64, 65, 512, 513, 600])
    entries = int(lengths.sum())
    columns = (torch.arange(entries) * 7 % NODES).int()
    edges = Csr(offsets_of(lengths), columns, noise("cpu", entries) / 32, NODES).to(device)
    x = noise(device, NODES, 6)
    if operation is gather:
        return gather(x, edges, nodes(device, rows, 0), x.dtype)
    return scatter(x, edges, x.dtype) if operation is scatter else product(edges, x)


def tall_affine(device):
    """The result and all gradients."""
    x = noise(device, LEAST_GPU_ROWS, 3)
    inputs = [part.requires_grad_() for part in (x, noise(device, 3, 5), noise(device, 5))]
    out = affine(*inputs)
    return out.detach(), *torch.autograd.grad(out.square().mean(), inputs)


def dropped(device, shape, rate, relu, dtype=torch.float32):
    x = noise(device, *shape).to(dtype)
    drop_(x, rate, torch.tensor(KEY, device=device), relu=relu)
    return x


def gated(device, dtype=torch.float32):
    grad = noise(device, 70, 37).to(dtype)
    gate_(grad, grad.flip(0).relu(), 1.25)
    return grad


def drawn(device, fanout, loops=False, count=21, weighted=False):
    key = torch.tensor(KEY, device=device)
    edges = draw_neighbors(adjacency(device, weighted), nodes(device, count), fanout, key, loops)
    return edges, edges.T


def subgraph(device, loops=False, weights=False, count=21, weighted=False):
    graph = adjacency(device, weighted)
    given = noise(device, 2, graph.nnz).unbind() if weights else None
    edges = induced(graph, nodes(device, count), 2200, loops, given)
    return edges, edges.T


def attended(device, heads, x_heads, width, rate=0.0, padded=False, dtype=torch.float32):
    """The result and all gradients, on 12 columns. Row 2 is longer than a program's turn."""
    lengths = torch.tensor([1, 3, 41, 0, 9])
    columns = (torch.arange(54) * 5 % 12).int()
    edges = Csr(offsets_of(lengths), columns, noise("cpu", 54).exp(), 12)
    edges = edges.to(device).padded(7, 12, 200) if padded else edges.to(device)
    x = noise(device, x_heads, 12, width).to(dtype)
    scores = 3 * noise(device, heads, 12), noise(device, len(edges), heads).T
    inputs = [part.requires_grad_() for part in (x, *scores)]

    def drop(attention):
        with keys_from(lambda: KEY):
            return dropout(attention, rate, True)

    out = torch.stack(attend(edges, *inputs, drop if rate else None))
    return out.detach(), *torch.autograd.grad(
        (out * noise(device, *out.shape)).mean(2).sum(), inputs
    )


CASES = {
    "attention": partial(attended, heads=2, x_heads=2, width=5),
    "attention of three heads to one x": partial(attended, heads=3, x_heads=1, width=4, rate=0.4),
    "attention, two tiles wide": partial(attended, heads=1, x_heads=1, width=300),
    "attention on spare entries": partial(
        attended, heads=1, x_heads=1, width=3, rate=0.4, padded=True
    ),
    "attention in bf16": partial(attended, heads=1, x_heads=1, width=8, dtype=torch.bfloat16),
    "product, long rows": partial(multiplied, count=4, width=37),
    "product, short rows": partial(multiplied, count=60, width=5),
    "product, two tiles wide": partial(multiplied, count=4, width=300),
    "product of ones": partial(multiplied, count=4, width=1, values=False),
    "gather, long rows": partial(gathered, count=4, own=False),
    "gather in place": partial(gathered, count=60, own=True),
    "gather to bf16": partial(gathered, count=4, own=True, dtype=torch.bfloat16),
    "scatter": scattered,
    "scatter in bf16": partial(scattered, dtype=torch.bfloat16),
    "scatter from the first rows": scattered_from_first_rows,
    "product with hubs among long rows": partial(among_hubs, operation=product, rows=5),
    "gather with hubs among short rows": partial(among_hubs, operation=gather, rows=130),
    "scatter with hubs among short rows": partial(among_hubs, operation=scatter, rows=NODES),
    "affine map of many rows": tall_affine,
    "dropout": partial(dropped, shape=(70, 37), rate=0.3, relu=False),
    "dropout after ReLU": partial(dropped, shape=(70, 37), rate=0.7, relu=True),
    "dropout on a long row": partial(dropped, shape=(2, 5000), rate=0.5, relu=False),
    "dropout in bf16": partial(dropped, shape=(9, 64), rate=0.5, relu=True, dtype=torch.bfloat16),
    "gate": gated,
    "gate in bf16": partial(gated, dtype=torch.bfloat16),
    "draws": partial(drawn, fanout=5),
    "draws and self loops": partial(drawn, fanout=4, loops=True),
    "draws over several programs": partial(drawn, fanout=15, count=70),
    "no draws": partial(drawn, fanout=0),
    "draws for padding alone": partial(drawn, fanout=5, count=0),
    "draws of weighted edges": partial(drawn, fanout=4, loops=True, weighted=True),
    "subgraph of weighted edges": partial(subgraph, loops=True, weighted=True),
    "subgraph": subgraph,
    "subgraph with a hub's edges": partial(subgraph, count=290),
    "subgraph with self loops": partial(subgraph, loops=True),
    "subgraph with weights": partial(subgraph, weights=True),
    "subgraph of padding alone": partial(subgraph, count=0),
}


def comparable(value):
    """What a result means, without the spare entries, which hold anything."""
    if isinstance(value, tuple):
        return [comparable(part) for part in value]
    if isinstance(value, Padded):
        real = value.trimmed()
        return [real.indptr.cpu(), real.indices.cpu(), real.values.cpu()]
    return value.cpu()
