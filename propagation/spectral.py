"""The regularised spectral embedding that Correct & Smooth adds to the features."""

import torch
from torch import Tensor
from torch.nn import functional as F

from propagation.sparse import Csr

FILTER_DEGREE = 6
# Enough rounds to converge on a small graph, and few enough to finish on a large one.
WORK_BUDGET, MIN_ROUNDS, MAX_ROUNDS = 100_000_000, 6, 100
QR_ROWS = 8192


def spectral_embedding(
    adjacency: Csr, width: int, tolerance: float = 1e-5, *, rounds: int = 0, spare: int = 16
) -> Tensor:
    """[nodes, width]: the leading unit eigenvectors of D_τ^-½ (A + τ/n · 11ᵀ) D_τ^-½.

    τ is the mean degree and D_τ = D + τI. Chebyshev-filtered subspace iteration needs only
    products with a block of vectors, so time and memory are linear in the graph. Columns past
    the number of nodes are 0. Few `rounds` and `spare` vectors give a rough embedding quickly.
    """
    count = len(adjacency)
    degrees = adjacency.totals
    tau = (float(degrees.double().sum()) or 1) / count
    scale = (degrees + tau).rsqrt()[:, None]

    def apply(block: Tensor) -> Tensor:
        scaled = block * scale
        return (adjacency @ scaled).add_(scaled.sum(0), alpha=tau / count).mul_(scale)

    start = torch.Generator().manual_seed(0)
    basis = torch.randn(count, min(count, width + spare), generator=start).to(adjacency.device)
    rounds = rounds or min(max(WORK_BUDGET // max(adjacency.nnz, 1), MIN_ROUNDS), MAX_ROUNDS)
    for done in range(rounds + 1):
        basis = _orthonormal(basis)
        image = apply(basis)
        values, rotation = torch.linalg.eigh((basis.T @ image).double())
        values, rotation = values.flip(0).float(), rotation.flip(1).float()
        basis = basis @ rotation
        image = image @ rotation
        residual = image.addcmul(basis, -values).norm(dim=0)[:width].max()
        if done == rounds or residual < tolerance:
            break
        # The polynomial stays small from -1 up to the lowest value found, and grows above it.
        cut = max(float(values[-1]), -0.2)
        centre, radius = (cut - 1) / 2, (cut + 1) / 2
        previous, basis = basis, image.sub_(basis, alpha=centre).div_(radius)
        del image
        for _ in range(FILTER_DEGREE - 1):
            following = apply(basis).sub_(basis, alpha=centre).mul_(2 / radius).sub_(previous)
            previous, basis = basis, following
        del previous, following
    return F.pad(basis[:, :width], (0, max(width - count, 0))).contiguous()


def _orthonormal(basis: Tensor) -> Tensor:
    """Q of a tall matrix, from the QR of blocks that fit in the cache (Demmel et al., 2012)."""
    if len(basis) <= QR_ROWS:
        return torch.linalg.qr(basis).Q.contiguous()
    blocks = [torch.linalg.qr(rows) for rows in basis.split(QR_ROWS)]
    joined = torch.linalg.qr(torch.cat([block.R for block in blocks])).Q
    turns = joined.split([len(block.R) for block in blocks])
    for rows, block, turn in zip(basis.split(QR_ROWS), blocks, turns, strict=True):
        rows.copy_(block.Q @ turn)
    return basis
