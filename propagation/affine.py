"""x @ weight + bias for dense or sparse rows, by the quickest product for these sizes."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from propagation import matmul
from propagation.forms import Form, operation, stands_in
from propagation.graph import Features
from propagation.kernels.cpu import aggregation, skipping
from propagation.lanes import empty
from propagation.products import beside_neighbors
from propagation.sparse import Csr

# Below these sizes, torch's smaller overhead counts for more than the rate.
LEAST_PRODUCTS, LEAST_COLUMNS = 2_000_000, 24
BF16_ROWS = 256
# From here on, a GPU's quicker gradient of the bias is worth a launch of its own.
LEAST_GPU_ROWS = 16_384


def compute_dtype(device: torch.device) -> torch.dtype:
    """The type in which matrix products run: autocast's, where that is on."""
    active = torch.is_autocast_enabled(device.type)
    return torch.get_autocast_dtype(device.type) if active else torch.float32


def affine(x: Features, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x @ weight + bias, with `weight` as [in, out] so that sparse rows read whole rows of it."""
    if isinstance(x, Csr):
        return x @ weight if bias is None else x @ weight + bias
    return _dense_affine(x, weight, bias)


def _plain_affine(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return x @ weight if bias is None else torch.addmm(bias, x, weight)


_dense_affine = operation(_plain_affine)


def _quickest_product(x: Tensor, rows: int, weight: Tensor) -> Any:
    """The CPU's product for so many rows of x's type. None leaves it to the plain form."""
    if rows * weight.numel() < LEAST_PRODUCTS:
        return None
    if compute_dtype(x.device) == torch.bfloat16:
        return _few_shapes
    if x.dtype != torch.float32 or weight.shape[1] < LEAST_COLUMNS:
        return None
    return matmul.matmul if matmul.BEATS_TORCH else _torch_product


@stands_in(_dense_affine, Form.NUMBA)
def _tuned_affine(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product = _quickest_product(x, len(x), weight)
    if product is _few_shapes:
        x, weight, bias = x.bfloat16(), weight.bfloat16(), None if bias is None else bias.bfloat16()
    return _Affine.apply(x, weight, bias, product) if product else NotImplemented


@operation
def affine_beside(
    x: Tensor, edges: Csr, own: Tensor | None, weight: Tensor, bias: Tensor
) -> Tensor:
    """`affine` of `beside_neighbors`, which is a SAGE layer's output."""
    return affine(beside_neighbors(x, edges, own, compute_dtype(x.device)), weight, bias)


@stands_in(affine_beside, Form.NUMBA)
def _fused_beside(
    x: Tensor, edges: Csr, own: Tensor | None, weight: Tensor, bias: Tensor
) -> Tensor:
    if torch.is_grad_enabled() or _quickest_product(x, len(edges), weight) is not matmul.matmul:
        return NotImplemented
    own = torch.arange(len(edges)) if own is None else own
    return aggregation.gathered_product(x, edges, own, weight, bias)


@stands_in(_dense_affine, Form.TRITON)
def _tall_affine(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if bias is None or len(x) < LEAST_GPU_ROWS or compute_dtype(x.device) != torch.float32:
        return NotImplemented
    return _Affine.apply(x, weight, bias, _plain_affine)


def _torch_product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    out = empty(len(a), b.shape[1])
    return torch.mm(a, b, out=out) if bias is None else torch.addmm(bias, a, b, out=out)


def _few_shapes(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """oneDNN compiles a bfloat16 kernel per shape, so batches' row counts are rounded for it."""
    if a.stride(1) != 1:
        whole = len(b) - len(b) % BF16_ROWS
        return torch.addmm(_padded(a.T[whole:]).T @ _padded(b[whole:]), a[:, :whole], b[:whole])
    whole, out = len(a) - len(a) % BF16_ROWS, empty(len(a), b.shape[1], a.dtype)
    torch.mm(a[:whole], b, out=out[:whole])
    out[whole:] = (_padded(a[whole:]) @ b)[: len(a) - whole]
    return out if bias is None else out.add_(bias)


def _padded(rows: Tensor) -> Tensor:
    return F.pad(rows, (0, 0, 0, BF16_ROWS - len(rows)))


class _Affine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, product: Any) -> Tensor:
        ctx.product, x = product, x.contiguous()
        ctx.save_for_backward(x, weight)
        return product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), wanted, grad = ctx.saved_tensors, ctx.needs_input_grad, grad.contiguous()
        to_x = to_weight = None
        skips = grad.is_cpu and skipping.pays(grad, x.shape[1])
        if wanted[0]:
            to_x = skipping.times(grad, weight.T) if skips else ctx.product(grad, weight.T)
        if wanted[1]:
            to_weight = skipping.transposed_times(x, grad) if skips else ctx.product(x.T, grad)
        return to_x, to_weight, _column_sums(grad) if wanted[2] else None, None


def _column_sums(matrix: Tensor) -> Tensor:
    """On an H100, the product takes about half the time of `sum`."""
    return matrix.sum(0) if matrix.is_cpu else matrix.new_ones(len(matrix)) @ matrix
