"""Compiled kernels against their plain torch forms, or against what they promise."""

import shutil
import subprocess
import sys

import pytest
import torch

from backbones.networks.dropout import dropout, relu_dropout
from propagation.forms import plain_torch
from propagation.gfpush import gfpush
from propagation.jit import set_threads
from propagation.ordering import communities, locality_order, permuted
from propagation.products import beside_neighbors
from propagation.random import below, below_one
from tests.support.graphs import as_csr, close, dense, gradients, mean_matrix, tiny
from tests.support.harness import REPOSITORY
from tests.support.operations import KEY, OPERATIONS, agree, results
from tests.support.runs import identical, tensors


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_kernel_equals_its_plain_form(name):
    with plain_torch():
        expected = results(name)
    agree(results(name), expected)


def test_results_do_not_depend_on_the_number_of_threads():
    def everything():
        torch.manual_seed(0)
        graph = tiny(300).graph
        pushed = gfpush(graph, graph.train, [0.5, 0.3, 0.2], 1e-3, 8)
        masked = relu_dropout(torch.randn(300, 40), 0.5, True)
        return [results(name) for name in OPERATIONS], tensors(pushed), masked

    alone = everything()
    set_threads(3)
    try:
        identical(everything(), alone)
    finally:
        set_threads(1)


def test_the_generator_is_the_same_inside_a_kernel():
    counters = torch.tensor([0, 1, 2, 2**31, 2**45 + 7])
    for bound in (1, 7, 2**31 - 1):
        expected = [below_one(KEY, counter, bound) for counter in counters.tolist()]
        assert below(KEY, counters, bound).tolist() == expected


def test_aggregation_fills_every_column_of_any_width():
    means = mean_matrix(dense(tiny().graph.adjacency))
    edges = as_csr(means)
    for width in (*range(1, 140), 255, 256, 257, 272, 273, 385, 602):
        x = torch.randn(60, width, requires_grad=True)
        found, expected = beside_neighbors(x, edges), torch.cat([x, means.float() @ x], 1)
        close([found, *gradients(found, [x])], [expected, *gradients(expected, [x])])


def test_bf16_is_rounded_as_torch_rounds_it():
    edges = as_csr(mean_matrix(dense(tiny().graph.adjacency)))
    x = torch.randn(60, 33)
    identical(
        beside_neighbors(x, edges, dtype=torch.bfloat16), beside_neighbors(x, edges).bfloat16()
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("fused", [False, True])
def test_dropout_keeps_the_mean_and_its_gradient_has_the_same_mask(either_form, fused, dtype):
    x = torch.randn(400, 101).to(dtype).requires_grad_()
    out = (relu_dropout if fused else dropout)(x.clone(), 0.3, True)
    before, kept = x.relu() if fused else x, out != 0
    tolerance = 1e-5 if dtype == torch.float32 else 1e-2
    close(out, before * kept / 0.7, tolerance)
    assert kept[before != 0].float().mean() == pytest.approx(0.7, abs=0.015)
    probe = torch.randn_like(out)
    close(torch.autograd.grad(out, x, probe)[0], probe * kept / 0.7, tolerance)


def test_dropout_masks_follow_the_seed_and_are_independent(either_form):
    def mask():
        return relu_dropout(torch.ones(300, 300), 0.5, True) > 0

    first, second = mask(), mask()
    torch.manual_seed(0)
    assert torch.equal(mask(), first)
    for a, b in [(first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1])]:
        assert (a == b).float().mean() == pytest.approx(0.5, abs=0.01)


def test_sparse_dropout_drops_stored_values(either_form):
    x = torch.rand(200, 100) * (torch.rand(200, 100) < 0.5)
    out = dense(dropout(as_csr(x), 0.2, True))
    close(out, x * (out > 0) / 0.8)
    assert (out > 0).sum() / (x > 0).sum() == pytest.approx(0.8, abs=0.02)
    assert dropout(x, 0.2, False) is x


def test_reordering_renames_the_nodes_and_keeps_rows_sorted():
    adjacency = tiny(300).graph.adjacency
    order = locality_order(adjacency)
    assert sorted(order.tolist()) == list(range(300))
    moved = permuted(adjacency, order)
    identical(dense(moved), dense(adjacency)[order][:, order])
    assert moved.to_scipy().has_sorted_indices
    assert 1 < communities(adjacency, 10).bincount().max() <= 10


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_both_forms_draw_the_same_masks(dtype):
    def masked():
        torch.manual_seed(0)
        x = torch.randn(50, 70).to(dtype)
        sparse = dense(dropout(as_csr(x.float().relu()), 0.4, True))
        return dropout(x, 0.3, True), relu_dropout(x.clone(), 0.9, True), sparse

    with plain_torch():
        expected = masked()
    identical(masked(), expected)


RUNS_AROUND_AN_EDIT = """
import sys
from pathlib import Path
for edit in ("", "", "CACHE_LINE = 128"):
    with Path("propagation/lanes.py").open("a") as file:
        file.write(edit)
    for name in ("kernel", "propagation.jit", "propagation.lanes"):
        sys.modules.pop(name, None)
    from kernel import line
    print(line(), line.stats.cache_hits.total())
"""


def test_a_kernel_is_compiled_again_after_an_edit_to_a_helper(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(REPOSITORY / "propagation", tmp_path / "propagation", ignore=ignored)
    kernel = "from propagation.jit import serial\nfrom propagation.lanes import CACHE_LINE\n"
    (tmp_path / "kernel.py").write_text(kernel + "@serial\ndef line(): return CACHE_LINE\n")
    command = [sys.executable, "-c", RUNS_AROUND_AN_EDIT]
    shown = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert shown.stdout.split() == ["64", "0", "64", "1", "128", "0"], shown.stderr
