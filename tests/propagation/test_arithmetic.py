"""The matrix product and the optimiser that stand in for torch's, against torch's."""

import copy

import pytest
import torch

from propagation import matmul
from propagation.affine import LEAST_PRODUCTS, affine, affine_beside
from propagation.jit import VECTOR_FLOATS, set_threads
from propagation.kernels.cpu import skipping
from propagation.products import row_means
from runner.training.adam import Adam, rate_factor
from runner.training.devices import autocast
from tests.support.graphs import close, gradients, tiny
from tests.support.runs import CPU, identical

LAYOUTS = {
    "rows": lambda rows, columns: torch.randn(rows, columns),
    "transposed": lambda rows, columns: torch.randn(columns, rows).T,
    "strided": lambda rows, columns: torch.randn(rows + 3, 2 * columns + 1)[3:, 1::2],
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize(
    ("rows", "depth", "columns"),
    [
        (1, 1, 1),
        (6, 16, 64),
        (7, 513, 65),
        (301, 97, 47),
        (9, 8, 94),
        (0, 5, 3),
        (5, 0, 3),
        (5, 3, 0),
    ],
)
def test_the_compiled_product_equals_torch(layout, rows, depth, columns):
    a, b, bias = layout(rows, depth), layout(depth, columns), torch.randn(columns)
    expected = a.double() @ b.double()
    close(matmul.matmul(a, b), expected, 1e-4)
    close(matmul.matmul(a, b, bias), expected + bias, 1e-4)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("bf16", 2e-2)])
@pytest.mark.parametrize("rows", [200, 512, 777])
@pytest.mark.parametrize("biased", [False, True])
def test_a_large_linear_layer_and_its_gradients(monkeypatch, precision, tolerance, rows, biased):
    monkeypatch.setattr(matmul, "BEATS_TORCH", True)
    shapes = [(rows, 150), (150, 70), (70,)][: 2 + biased]
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    assert rows * 150 * 70 >= LEAST_PRODUCTS
    with autocast(CPU, precision):
        found = affine(*inputs)
    assert found.dtype == (torch.float32 if precision == "fp32" else torch.bfloat16)
    expected = inputs[0] @ inputs[1] + sum(inputs[2:])
    ours, theirs = ([out, *gradients(out, inputs)] for out in (found, expected))
    for a, b in zip(ours, theirs, strict=True):
        close(a / b.abs().max(), b / b.abs().max(), tolerance)


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(("width", "threads"), [(100, 1), (300, 3)])
def test_inference_gathers_and_multiplies_in_one_kernel(monkeypatch, width, threads, listed):
    monkeypatch.setattr(matmul, "BEATS_TORCH", True)
    nodes = (torch.randperm if listed else torch.arange)(500)[:401]
    edges, own = row_means(tiny(500).graph.adjacency[nodes]), nodes if listed else None
    x, weight, bias = torch.randn(500, width), torch.randn(2 * width, 47), torch.randn(47)
    in_two_steps = affine_beside(x, edges, own, weight, bias)
    monkeypatch.delattr("propagation.affine.beside_neighbors")
    set_threads(threads)
    with torch.no_grad():
        found = affine_beside(x, edges, own, weight, bias)
    rows = torch.cat([x[nodes].double(), edges.to_dense().double() @ x.double()], 1)
    close(found, rows @ weight.double() + bias, 1e-4)
    identical(found, in_two_steps)


def groups_of(parameters):
    own = {"lr": 0.1, "weight_decay": 0.0, "betas": (0.5, 0.9), "eps": 1e-3}
    return [{"params": parameters[:2]}, {"params": parameters[2:], **own}, {"params": []}]


def descend(optimizer, parameters, steps):
    for step in steps:
        optimizer.zero_grad()
        # The first parameter has a gradient in every second step only.
        sum((p * (step + 1)).sin().sum() for p in parameters[step % 2 :]).backward()
        optimizer.step()


@pytest.mark.parametrize("oracle", [torch.optim.Adam, torch.optim.AdamW])
def test_adam_equals_torch_and_resumes(oracle):
    decoupled = oracle is torch.optim.AdamW
    ours = [torch.randn(shape, requires_grad=True) for shape in [(3,), (5, 37), (2, 2)]]
    theirs, adam = copy.deepcopy(ours), Adam(groups_of(ours), 0.01, 0.3, decoupled)
    descend(oracle(groups_of(theirs), 0.01, weight_decay=0.3), theirs, range(6))
    descend(adam, ours, range(3))
    later = copy.deepcopy(ours)
    resumed = Adam(groups_of(later), 0.01, 0.3, decoupled)
    resumed.load_state_dict(adam.state_dict())
    descend(adam, ours, range(3, 6))
    descend(resumed, later, range(3, 6))
    close(ours, theirs)
    identical(later, ours)


@pytest.mark.parametrize("schedule", ["constant", "linear", "cosine"])
def test_a_schedule_moves_every_group_as_torchs_schedulers_do(schedule):
    ours = [torch.randn(shape, requires_grad=True) for shape in [(3,), (5, 37), (2, 2)]]
    theirs, adam = copy.deepcopy(ours), Adam(groups_of(ours), 0.01, 0.3, decoupled=True)
    oracle = torch.optim.AdamW(groups_of(theirs), 0.01, weight_decay=0.3)
    kinds = torch.optim.lr_scheduler
    after = {
        "constant": lambda: kinds.ConstantLR(oracle, 1.0),
        "linear": lambda: kinds.LinearLR(oracle, 1.0, 0.0, 6),
        "cosine": lambda: kinds.CosineAnnealingLR(oracle, 6),
    }
    stages = [kinds.LinearLR(oracle, 1 / 4, 1.0, 3), after[schedule]()]
    scheduler = kinds.SequentialLR(oracle, stages, [4])
    for step in range(10):
        adam.scale_rates(rate_factor(step, schedule, warmup=4, total=10))
        descend(adam, ours, [step])
        descend(oracle, theirs, [step])
        scheduler.step()
    close(ours, theirs)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("rows", "count", "width"), [(1, 1, 1), (64, 64, 128), (333, 70, 200), (200, 257, 300)]
)
def test_skipping_zeros_gives_the_bits_of_the_whole_product(rows, count, width, threads):
    sparse = torch.randn(rows, count) * (torch.rand(rows, count) < 0.25)
    sparse[-1] = 1
    x, weight = torch.randn(rows, width), torch.randn(width, count)
    set_threads(threads)
    to_weight, to_x = skipping.transposed_times(x, sparse), skipping.times(sparse, weight.T)
    close(
        [to_weight, to_x],
        [x.double().T @ sparse.double(), sparse.double() @ weight.double().T],
        1e-4,
    )
    identical([to_weight, to_x], [matmul.matmul(x.T, sparse), matmul.matmul(sparse, weight.T)])


@pytest.mark.parametrize("own_product", [False, True])
def test_the_gradients_of_a_layer_before_dropout(monkeypatch, own_product):
    monkeypatch.setattr(matmul, "BEATS_TORCH", own_product)
    inputs = [torch.randn(shape, requires_grad=True) for shape in [(300, 150), (150, 70), (70,)]]
    mask = torch.rand(300, 70) < 0.25
    assert skipping.pays(mask.float(), 150) == (VECTOR_FLOATS >= 8)
    assert not skipping.pays(torch.ones(300, 70), 150)
    expected = gradients((inputs[0] @ inputs[1] + inputs[2]) * mask, inputs)
    close(gradients(affine(*inputs) * mask, inputs), expected, 1e-4)
