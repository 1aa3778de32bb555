"""GAT's attention, fused with its sum. Nothing is stored for each entry, except dropout's mask.

A program takes one row, one head and one tile of the width. The backward pass computes the
attention again from each row's log-total: once by rows, and once by columns over the transpose.
"""

from collections.abc import Sequence
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from propagation.attention import SLOPE, Drop, attend
from propagation.forms import Form, stands_in
from propagation.kernels.gpu.common import OPTIONS, suits_kernels
from propagation.sparse import Csr

MAX_LANES, SHORT_ROW = 256, 16


@stands_in(attend, Form.TRITON)
def _attended(
    edges: Csr, x: Tensor, sent: Tensor, asked: Tensor, drop: Drop | None
) -> Sequence[Tensor]:
    if not (suits_kernels(x) and len(edges)):
        return NotImplemented
    mask = drop(sent.new_ones(len(sent), edges.nnz)) if drop else None
    # A node's heads lie together, as a layer stores them.
    rows = x.transpose(0, 1).contiguous()
    return _Attention.apply(rows, sent.contiguous(), asked.contiguous(), edges, mask).unbind()


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, sent: Tensor, asked: Tensor, edges: Csr, mask: Tensor | None
    ) -> Tensor:
        out, log_totals = asked.new_empty(*asked.shape, x.shape[2]), torch.empty_like(asked)
        _launch(_attend, edges, mask, x, sent, asked, log_totals, out)
        ctx.edges, ctx.mask = edges, mask
        ctx.save_for_backward(x, sent, asked, log_totals, out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, sent, asked, log_totals, out), edges, mask = ctx.saved_tensors, ctx.edges, ctx.mask
        grad = grad.contiguous()
        shared = x, sent, asked, log_totals, grad, (grad * out).sum(2)
        tiles = triton.cdiv(x.shape[2], MAX_LANES)
        to_sent, to_asked = sent.new_empty(tiles, *sent.shape), asked.new_empty(tiles, *asked.shape)
        to_x = grad.new_empty(len(x), len(sent), x.shape[2]) if ctx.needs_input_grad[0] else None
        _launch(_attend_back, edges, mask, *shared, to_asked, None, BY_COLUMNS=False)
        back, back_mask = (edges.T, None) if mask is None else _transposed(edges, mask)
        _launch(_attend_back, back, back_mask, *shared, to_sent, to_x, BY_COLUMNS=True)
        if to_x is not None and x.shape[1] == 1 < len(sent):
            to_x = to_x.sum(1, keepdim=True)
        return (
            None if to_x is None else to_x.to(x.dtype),
            to_sent.sum(0),
            to_asked.sum(0),
            None,
            None,
        )


def _transposed(edges: Csr, mask: Tensor) -> tuple[Csr, Tensor]:
    """The transpose, and the mask in the order of its entries."""
    back = edges.with_values(torch.arange(edges.nnz, device=edges.device)).T
    return back.with_values(edges.weights[back.weights]), mask[:, back.weights].contiguous()


def _launch(
    kernel: Any,
    matrix: Csr,
    mask: Tensor | None,
    x: Tensor,
    sent: Tensor,
    asked: Tensor,
    *others: Tensor | None,
    **mode: bool,
) -> None:
    (columns, x_heads, width), (heads, rows) = x.shape, asked.shape
    lanes = min(triton.next_power_of_2(width), MAX_LANES)
    depth = 32 if matrix.nnz > SHORT_ROW * len(matrix) else 8
    values = None if matrix.values is None else matrix.values.contiguous()
    parts = matrix.indptr.contiguous(), matrix.indices.contiguous(), values, mask
    kernel[(len(matrix), heads, triton.cdiv(width, lanes))](
        *(*parts, x, sent, asked, *others, rows, columns, matrix.nnz),
        **{"SLOPE": SLOPE, "X_HEADS": x_heads, "WIDTH": width, "LANES": lanes, "DEPTH": depth},
        **{"num_warps": min(max(depth * lanes // 1024, 1), 8), **mode, **OPTIONS},
    )


@triton.jit(do_not_specialize=["rows", "columns", "entries"])
def _attend(
    indptr: tl.tensor,
    indices: tl.tensor,
    values: tl.tensor,
    mask: tl.tensor,
    x: tl.tensor,
    sent: tl.tensor,
    asked: tl.tensor,
    log_totals: tl.tensor,
    out: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    entries: tl.tensor,
    SLOPE: tl.constexpr,
    X_HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    """One pass over the row. The sums so far are scaled down whenever a higher score turns up."""
    row, head = tl.program_id(0).to(tl.int64), tl.program_id(1).to(tl.int64)
    lane = tl.program_id(2) * LANES + tl.arange(0, LANES)
    start, end = tl.load(indptr + row).to(tl.int64), tl.load(indptr + row + 1)
    own = tl.load(asked + head * rows + row)
    peak, total = tl.full((), -1e30, tl.float32), tl.zeros((), tl.float32)
    sums = tl.zeros((LANES,), tl.float32)
    while start < end:
        entry = start + tl.arange(0, DEPTH)
        column = tl.load(indices + entry, entry < end, columns).to(tl.int64)
        used = column < columns
        score = tl.load(sent + head * columns + column, used, 0) + own
        score = tl.where(used, tl.maximum(score, SLOPE * score), -1e30)
        higher = tl.maximum(peak, tl.max(score, 0))
        weight, shrink = tl.where(used, tl.exp(score - higher), 0), tl.exp(peak - higher)
        if values is not None:
            weight *= tl.load(values + entry, used, 0)
        total = total * shrink + tl.sum(weight, 0)
        if mask is not None:
            weight *= tl.load(mask + head * entries + entry, used, 0)
        places = (column * X_HEADS + head % X_HEADS)[:, None] * WIDTH + lane[None, :]
        terms = tl.load(x + places, used[:, None] & (lane < WIDTH)[None, :], 0).to(tl.float32)
        sums = sums * shrink + tl.sum(weight[:, None] * terms, 0)
        peak = higher
        start += DEPTH
    total = tl.where(total > 0, total, 1)
    tl.store(out + (head * rows + row) * WIDTH + lane, sums / total, lane < WIDTH)
    tl.store(log_totals + head * rows + row, peak + tl.log(total), tl.program_id(2) == 0)


@triton.jit(do_not_specialize=["rows", "columns", "entries"])
def _attend_back(
    indptr: tl.tensor,
    indices: tl.tensor,
    values: tl.tensor,
    mask: tl.tensor,
    x: tl.tensor,
    sent: tl.tensor,
    asked: tl.tensor,
    log_totals: tl.tensor,
    grad: tl.tensor,
    means: tl.tensor,
    to_scores: tl.tensor,
    to_x: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    entries: tl.tensor,
    SLOPE: tl.constexpr,
    X_HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    DEPTH: tl.constexpr,
    BY_COLUMNS: tl.constexpr,
) -> None:
    """Sums the scores' gradients over a row or, with the transpose, over a column.

    A score's gradient is attention · (grad[row] · x[column] − means[row]). Each tile gives its part
    of the product, and the first one subtracts the mean.
    """
    own, head, tile = tl.program_id(0).to(tl.int64), tl.program_id(1).to(tl.int64), tl.program_id(2)
    lane = tile * LANES + tl.arange(0, LANES)
    start, end = tl.load(indptr + own).to(tl.int64), tl.load(indptr + own + 1)
    if BY_COLUMNS:
        mine, limit = x + (own * X_HEADS + head % X_HEADS) * WIDTH, rows
    else:
        mine, limit = grad + (head * rows + own) * WIDTH, columns
    held = tl.load(mine + lane, lane < WIDTH, 0).to(tl.float32)
    changes, sums = tl.zeros((DEPTH,), tl.float32), tl.zeros((LANES,), tl.float32)
    while start < end:
        entry = start + tl.arange(0, DEPTH)
        other = tl.load(indices + entry, entry < end, limit).to(tl.int64)
        used = other < limit
        if BY_COLUMNS:
            row, column = head * rows + other, own + 0 * other
            others = grad + row[:, None] * WIDTH
        else:
            row, column = head * rows + own + 0 * other, other
            others = x + (column * X_HEADS + head % X_HEADS)[:, None] * WIDTH
        terms = tl.load(others + lane[None, :], used[:, None] & (lane < WIDTH)[None, :], 0)
        terms = terms.to(tl.float32)
        score = tl.load(sent + head * columns + column, used, 0) + tl.load(asked + row, used, 0)
        share = tl.exp(tl.maximum(score, SLOPE * score) - tl.load(log_totals + row, used, 1e30))
        if values is not None:
            share *= tl.load(values + entry, used, 0)
        kept = share
        if mask is not None:
            kept = share * tl.load(mask + head * entries + entry, used, 0)
        change = kept * tl.sum(terms * held[None, :], 1)
        change -= share * tl.load(means + row, used & (tile == 0), 0)
        changes += tl.where(score > 0, change, SLOPE * change)
        if to_x is not None:
            sums += tl.sum(kept[:, None] * terms, 0)
        start += DEPTH
    heads = tl.num_programs(1)
    tl.store(to_scores + (tile * heads + head) * tl.num_programs(0) + own, tl.sum(changes, 0))
    if to_x is not None:
        tl.store(to_x + (own * heads + head) * WIDTH + lane, sums, lane < WIDTH)
