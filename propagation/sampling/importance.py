"""FastGCN's sampler: a layer reads a fixed number of nodes, drawn by importance."""

import torch
from torch import Tensor

from propagation.random import below
from propagation.sampling.blocks import compact
from propagation.sparse import Csr

RESOLUTION = 2**30


def sample_columns(rows: Csr, importance: Tensor, draws: int, key: int) -> Csr:
    """An unbiased estimate of `rows` that has at most `draws` columns in use.

    They are drawn with replacement among the columns in use, from q ∝ `importance`, and each
    draw of column u adds that column divided by draws · q(u).
    """
    columns, local = compact(rows)
    law = importance[columns].double()
    law /= law.sum()
    points = (below(key, torch.arange(draws, device=rows.device), RESOLUTION) + 0.5) / RESOLUTION
    drawn = torch.searchsorted(law.cumsum(0)[:-1], points.double())
    factors = (drawn.bincount(minlength=len(law)) / (draws * law)).float()[local.indices]
    return rows.with_values(rows.weights * factors).keep(factors > 0)
