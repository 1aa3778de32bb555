"""What each Triton kernel computes, in torch on the CPU, far quicker than the interpreter.

A shortcut has its kernel's name and arguments. test_kernels.py holds both to the same results.
An operation's `__wrapped__` is its torch form.
"""

import torch

from propagation.masks import drop_, gate_
from propagation.sampling.neighbors import draw_positions


def _sums(indptr, indices, values, x, own, out, rows, WIDTH, GATHER=False, SCATTER=False, **others):
    if others["HUBS"]:  # The first of the two launches has done every row.
        return
    row, entry = _entries(indptr, torch.arange(rows))
    used = indices[entry] < len(x)
    row, entry = row[used], entry[used]
    weights = torch.ones(len(entry)) if values is None else values[entry].float()
    places = torch.stack([row, indices[entry]])
    matrix = torch.sparse_coo_tensor(places, weights, (rows, len(x)), check_invariants=True)
    total = matrix @ x[:, -WIDTH:].float()
    if GATHER or SCATTER:
        source = torch.arange(rows) if own is None else own[:rows]
        exists = source < len(x)
        mine = torch.zeros_like(total)
        mine[exists] = x[source[exists], :WIDTH].float()
        total = torch.cat([mine, total], dim=1) if GATHER else mine + total
    out.copy_(total)


def _drop(x, key, THRESHOLD, RELU, **_):
    wide = x.float()
    drop_.__wrapped__(wide, THRESHOLD / 2**32, int(key), relu=RELU)
    x.copy_(wide)


def _gate(grad, output, scale, **_):
    gate_.__wrapped__(grad, output, scale)


def _draw(indices, nodes, starts, degrees, key, offsets, columns, values, FANOUT, **others):
    drawn = draw_positions.__wrapped__(starts, degrees, offsets, FANOUT, int(key))
    row, entry = _entries(offsets, torch.arange(len(nodes)))
    is_loop = entry - offsets[row] >= degrees[row].clamp(max=FANOUT)
    columns[entry[~is_loop]] = indices[drawn]
    columns[entry[is_loop]] = nodes[row[is_loop]].to(columns.dtype)
    weights = torch.ones(len(entry))
    weights[~is_loop] = _weights(others["edge_weights"], drawn)
    values[entry] = weights / row.bincount(weights)[row]


def _count(indptr, indices, nodes, slots, counts, size, LOOPS, edge_weights, totals, **_):
    row, entry, _ = _inside(indptr, indices, nodes, slots)
    counts.copy_(torch.bincount(row, minlength=len(nodes)) + (nodes < size) * LOOPS)
    if edge_weights is not None:
        totals.copy_(row.bincount(edge_weights[entry], len(nodes)) + (nodes < size) * LOOPS)


def _fill(indptr, indices, nodes, slots, offsets, columns, values, back_values, size, **others):
    row, entry, slot = _inside(indptr, indices, nodes, slots)
    place = offsets[row] + _rank_in_row(row)
    share = 1 / (offsets.diff() if others["totals"] is None else others["totals"])
    columns[place] = slot.to(columns.dtype)
    if others["weights"] is None:
        weights = _weights(others["edge_weights"], entry)
        values[place], back_values[place] = weights * share[row], weights * share[slot]
    else:
        values[place], back_values[place] = others["weights"][entry], others["back_weights"][entry]
    if others["LOOPS"]:
        (real,) = torch.where(nodes < size)
        last = offsets[real + 1] - 1
        columns[last] = real.to(columns.dtype)
        values[last] = back_values[last] = share[real]


def _attend(x, sent, asked, log_totals, out, **others):
    row, column, scores, weights, kept = _scored(x, sent, asked, **others)
    totals = torch.zeros_like(asked, dtype=torch.float64).index_add_(1, row, scores.exp() * weights)
    log_totals.copy_(totals.where(totals > 0, 1).log())
    shares = (scores - log_totals[:, row]).exp() * weights * kept
    out.zero_().index_add_(1, row, (shares[..., None] * x.transpose(0, 1)[:, column]).float())


def _attend_back(x, sent, asked, log_totals, grad, means, to_scores, to_x, **others):
    row, column, scores, weights, kept = _scored(x, sent, asked, **others)
    shares = (scores - log_totals[:, row]).exp() * weights
    products = (grad[:, row] * x.transpose(0, 1)[:, column]).sum(2)
    changes = (
        shares * (kept * products - means[:, row]) * torch.where(scores > 0, 1, others["SLOPE"])
    )
    to_scores.zero_()[0].index_add_(1, column if others["BY_COLUMNS"] else row, changes.float())
    if to_x is not None:
        terms = ((shares * kept)[..., None] * grad[:, row]).float()
        to_x.zero_().index_add_(0, column, terms.transpose(0, 1))


def _scored(x, sent, asked, indptr, indices, values, mask, SLOPE, BY_COLUMNS=False, **_):
    """Each entry's row, column, score, value and dropout factor."""
    own, entry = _entries(indptr, torch.arange(len(indptr) - 1))
    used = indices[entry] < (asked.shape[1] if BY_COLUMNS else len(x))
    own, entry = own[used], entry[used]
    row, column = (indices[entry].long(), own) if BY_COLUMNS else (own, indices[entry].long())
    scores = torch.nn.functional.leaky_relu(sent[:, column] + asked[:, row], SLOPE).double()
    return row, column, scores, _weights(values, entry), 1 if mask is None else mask[:, entry]


SHORTCUTS = {
    each.__name__: each
    for each in (_sums, _drop, _gate, _draw, _count, _fill, _attend, _attend_back)
}


def _entries(indptr, nodes):
    """For each entry of the nodes' rows: its node's place in `nodes`, and its own in the matrix."""
    ends = indptr[(nodes + 1).clamp(max=len(indptr) - 1)]
    row = torch.repeat_interleave((ends - indptr[nodes]).long())
    return row, indptr[nodes][row] + _rank_in_row(row)


def _weights(values, entries):
    return 1 if values is None else values[entries]


def _rank_in_row(row):
    return torch.arange(len(row)) - torch.searchsorted(row, row)


def _inside(indptr, indices, nodes, slots):
    """The edges among the nodes: their row, their entry in the graph, and their column."""
    row, entry = _entries(indptr, nodes)
    slot = slots[indices[entry]]
    kept = slot < len(nodes)
    return row[kept], entry[kept], slot[kept]
