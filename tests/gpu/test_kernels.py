"""Each Triton kernel against its operation's torch form."""

import json
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
import torch

from propagation.forms import Form, stand_ins, using
from propagation.masks import drop_, gate_
from propagation.products import gather, scatter
from propagation.random import below
from propagation.sparse import Csr, product
from tests.gpu.cases import CASES, KEY, comparable, noise
from tests.support.graphs import close
from tests.support.runs import CPU

KERNELS = {"_sums", "_drop", "_gate", "_draw", "_count", "_fill", "_attend", "_attend_back"}


@pytest.mark.parametrize("by", [pytest.param("kernel", marks=pytest.mark.interpreted), "shortcut"])
@pytest.mark.parametrize("name", CASES)
def test_a_kernel_equals_its_torch_form(gpu, name, by):
    with using(Form.TORCH):
        expected = comparable(CASES[name](CPU))
    with using(Form.TRITON):
        found = comparable(CASES[name](gpu))
    close(found, expected, 0.04 if "bf16" in name else 2e-5)


def test_every_triton_form_has_a_case(gpu, monkeypatch):
    called, forms = set(), stand_ins(Form.TRITON)
    for operation in forms:
        monkeypatch.setitem(
            forms, operation, lambda *_, name=operation, **__: called.add(name) or NotImplemented
        )
    with using(Form.TRITON):
        for case in CASES.values():
            case(CPU)
    assert called == set(forms)


def test_every_kernel_compiles_for_a100_and_h100_without_atomics(gpu):
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    command = [sys.executable, "-m", "tests.gpu.compile_kernels", "80", "90"]
    done = subprocess.run(
        command, env=environment, cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    built = [json.loads(line) for line in done.stdout.splitlines()]
    assert {(b["kernel"], b["gpu"]) for b in built} == {(k, g) for k in KERNELS for g in (80, 90)}
    assert all(b["bytes"] > 0 and not b["atomic"] for b in built)


WIDTH = 256
ROWS = 2**31 // WIDTH + 8
"""The last eight rows of such a matrix lie past element 2³¹."""


@pytest.fixture
def device(gpu, monkeypatch):
    """The interpreter skips all programs but the last few, so most memory is never touched.

    The tensors are then the CPU's, because the simulated GPU fills the memory that it allocates.
    """
    if torch.backends.cuda.is_built():
        yield gpu
        return
    from triton.runtime import KernelInterface, interpreter

    builder, launch = interpreter.interpreter_builder, interpreter.GridExecutor.__call__

    def shortened(executor, *arguments, **options):
        skipped = max(executor.grid[0] - 8, 0)
        executor.grid = (executor.grid[0] - skipped, *executor.grid[1:])
        with monkeypatch.context() as inner:
            inner.setattr(
                builder,
                "set_grid_idx",
                lambda x, y, z: vars(builder).update(grid_idx=(x + skipped, y, z)),
            )
            return launch(executor, *arguments, **options)

    monkeypatch.setattr(interpreter.GridExecutor, "__call__", shortened)
    with patch.object(interpreter.InterpretedFunction, "__getitem__", KernelInterface.__getitem__):
        yield CPU


def huge(device, width=WIDTH):
    x = torch.empty(ROWS, width, dtype=torch.bfloat16, device=device)
    x[-8:] = noise(device, 8, width)
    return x


def test_products_reach_past_two_billion_elements(device):
    indptr = torch.zeros(ROWS + 1, dtype=torch.int32, device=device)
    indptr[-1] = 2
    edges = Csr(indptr, indptr.new_tensor([ROWS - 3, ROWS - 2]), None, ROWS)
    x = huge(device)
    with using(Form.TRITON):
        close(product(edges, x)[-1], x[-3] + x[-2], 0.04)
        close(gather(x, edges, None, x.dtype)[-1], torch.cat([x[-1], x[-3] + x[-2]]), 0.04)
        own, sent = x.chunk(2, dim=1)
        close(scatter(x, edges, x.dtype)[-1], own[-1] + sent[-3] + sent[-2], 0.04)


def test_masks_reach_past_two_billion_elements(device):
    x, grad = huge(device), huge(device)
    # A mask's row depends on key + row · step, so a shifted key gives the last rows' masks.
    shifted = (KEY + (ROWS - 8) * 0x9E3779B97F4A7C15 + 2**63) % 2**64 - 2**63
    assert below(shifted, torch.tensor(0), 10**9) == below(KEY, torch.tensor(ROWS - 8), 10**9)
    expected = x[-8:].clone()
    with using(Form.TORCH):
        drop_(expected, 0.5, shifted, relu=True)
    with using(Form.TRITON):
        drop_(x, 0.5, KEY, relu=True)
        gate_(grad, x, 2.0)
    close(x[-8:], expected)
    close(grad[-8:], expected)
