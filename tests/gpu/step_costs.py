"""Print docs/gpu.md's table of operations and waits per step: python -m tests.gpu.step_costs

Each row is a shipped preset with ALS on a small generated graph, on the simulated GPU.
"""

import sys

from tests.gpu.simulation import shim

if obstacle := shim.obstacle():  # This loads the shim, which must precede torch.
    sys.exit(f"No GPU can be simulated: {obstacle}.")

from runner.training.gpu.captured import CapturedLearner
from tests.gpu.runs import chosen_learner
from tests.gpu.simulation.device import simulated
from tests.gpu.simulation.tensors import GPU
from tests.support.graphs import tiny, typed
from tests.support.runs import changed, composed

BACKBONES = (
    *("graphsage", "cluster_gcn", "graphsaint", "mlp", "sign", "sgc", "gbp", "grand_plus"),
    *("gcn", "gat", "appnp", "gcnii", "grand", "fastgcn", "pprgo"),
)
SIZES = {"batch_size": 4, "parts": 12, "batches": 3}  # So that an epoch has several full batches.
ROWS = {
    **{f"`{name}`": (tiny, f"backbone={name}") for name in BACKBONES},
    "`graphsage`, `recipe=strong`": (tiny, "backbone=graphsage", "recipe=strong"),
    **{
        f"`{name}`, `layer={layer}`": (tiny, f"backbone={name}", f"layer={layer}")
        for name, layer in (("graphsage", "gat"), ("graphsaint", "gcn"))
    },
    "`graphsage`, `also=[teacher,flag]`": (tiny, "backbone=graphsage", "also=[teacher,flag]"),
    "`graphsage`, R-GCN": (typed, "backbone=graphsage"),
}


def costs(config, graph):
    """Launches from Python, operations in a replay, and waits, of a run's second step."""
    with simulated() as ledger:
        learner = chosen_learner(config, graph, GPU)
        batches = learner.batches(range(2))
        for step in range(2):
            ledger.reset_counts()
            learner.step(next(batches), step, 0.1)
    replayed = ledger.replayed if isinstance(learner, CapturedLearner) else None
    return ledger.operations.total(), replayed, ledger.waits.total()


def row(dataset, *overrides):
    config = composed("regularizer=als", "tracker=none", *overrides)
    config["backbone"] |= {key: size for key, size in SIZES.items() if key in config["backbone"]}
    graph = dataset().graph
    launches, _, waits = costs(changed(config, {"train.capture": False}), graph)
    captured = costs(config, graph)
    cells = [launches, waits, *(captured if captured[1] else ["–"] * 3)]
    return " | ".join(map(str, cells))


if __name__ == "__main__":
    print("| Backbone | Ordinary: launches | waits | Captured: launches | in the graph | waits |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, case in ROWS.items():
        print(f"| {name} | {row(*case)} |", flush=True)
