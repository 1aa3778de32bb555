"""Two gloo processes under torchrun give the gradients of one."""

import os
import pickle
import subprocess
import sys
from dataclasses import replace
from functools import cache

import pytest
import torch

from propagation.errors import InputError
from runner.store import RunFolder
from runner.training.ranks import Ranks, joined
from tests.support.graphs import close, tiny, typed
from tests.support.runs import (
    CONF,
    CPU,
    build_model,
    changed,
    identical,
    learner_of,
    small,
    weights,
)

ONE_PART = {"backbone.parts": 7, "backbone.batch_size": 1}
# Five batches, so that a rank is idle in an epoch's last step.
FIVE = {"backbone.batch_size": 5}


def few_labels(dataset):
    graph = dataset.graph
    return replace(graph, train=graph.train[:5], train_labels=graph.train_labels[:5])


@cache
def cases():
    graph, weighted = tiny().graph, {"backbone.normalize": True, "backbone.coverage": 2}
    chosen = {
        "graphsage": ("graphsage", FIVE | {"backbone.fanouts": [-1, -1]}, graph),
        "mlp": ("mlp", FIVE, graph),
        "sign": ("sign", FIVE, graph),
        "grand_plus": ("grand_plus", FIVE | {"backbone.threshold": 0.0}, graph),
        "weighted": ("graphsaint", weighted, graph),
        "empty": ("cluster_gcn", ONE_PART, few_labels(tiny())),
        "empty sparse": ("cluster_gcn", ONE_PART, few_labels(tiny(sparse=True))),
        "empty typed": ("cluster_gcn", ONE_PART, few_labels(typed(featured=1))),
    }
    return {
        name: (small(backbone, "als", values | {"backbone.dropout": 0.0}), graph)
        for name, (backbone, values, graph) in chosen.items()
    }


def union_of(model, batches, step):
    """The terms of one process that takes all the batches at once."""
    total = sum(len(batch.nodes) for batch in batches)
    terms = {}
    for batch in batches:
        share = len(batch.nodes) / total if batch.weights is None else 1 / len(batches)
        for name, value in model(batch, step, [0.3]).items():
            terms[name] = terms.get(name, 0) + share * value
    return terms


def check_gradients(config, graph, first, second):
    """Returns how many steps had training nodes on only one of two busy ranks."""
    identical(first, second)
    model, lopsided = build_model(config, graph, CPU), 0
    count = model.backbone.batches_per_epoch
    addresses = [(epoch, index) for epoch in range(2) for index in range(0, count, 2)]
    for step, ((epoch, index), found) in enumerate(zip(addresses, first, strict=True)):
        batches = [model.batch(epoch, i) for i in range(index, min(index + 2, count))]
        labelled = [len(batch.nodes) > 0 for batch in batches]
        if not any(labelled):
            assert found[2] == {}
            continue
        lopsided += not all(labelled)
        model.load_state_dict(found[0])
        terms = union_of(model, batches, step)
        close(found[2], terms)
        close(found[1], torch.autograd.grad(sum(terms.values()), list(model.parameters())))
        assert found[1][-1].shape == (3, 3) and found[1][-1].any()  # W
    return lopsided


# One test, because starting the processes costs more than all that they do.
def test_two_processes_give_the_gradients_of_one_and_one_run(tmp_path, cache_root):
    whole = small("cluster_gcn", "als", {"train.processes": 2, "cache_root": str(cache_root)})
    work = cases(), whole | {"also": {"own": {"_target_": "tests.training.two_ranks.Remembering"}}}
    (tmp_path / "work.pickle").write_bytes(pickle.dumps(work))
    launch = ["torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    launch += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    command = [sys.executable, "-m", *launch, "-m", "tests.training.two_ranks", tmp_path]
    subprocess.run(command, cwd=CONF.parent, env=os.environ | loopback, check=True, timeout=600)
    # A group that outlives Python keeps its threads, which abort the process now and then.
    assert [path.read_text() for path in tmp_path.glob("freed*")] == ["True", "True"]

    first, second = (torch.load(tmp_path / f"rank{rank}.pt") for rank in range(2))
    for name, case in cases().items():
        assert check_gradients(*case, first[name], second[name]) >= name.startswith("empty"), name

    for name in ("graphsage", "mlp"):
        config, graph = cases()[name]
        alone = learner_of(changed(config, {"backbone.batch_size": 10}), graph)
        for step, batch in enumerate(alone.batches(range(6))):
            alone.step(batch, step, 0.3)
            close([p.grad for p in alone.model.parameters()], first[name][step][1], 1e-4)

    (straight,), (resumed,) = (
        map(RunFolder, (tmp_path / name / "runs").iterdir()) for name in ("straight", "resumed")
    )
    assert [row["step"] for row in straight.rows("metrics")] == [2, 4, 6]
    assert resumed.rows("metrics") == straight.rows("metrics")
    identical(weights(resumed), weights(straight))


def test_a_full_batch_method_refuses_several_processes():
    with pytest.raises(InputError, match="too few for 2 processes"):
        learner_of(small("mlp"), tiny().graph, Ranks(0, 2))


def test_world_size_without_torchrun_is_one_line(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(InputError, match="or unset WORLD_SIZE"):
        joined(2, torch.device("cpu"))
