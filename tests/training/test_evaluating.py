"""Evaluating less, and sharing a worker's set-up, must change no choice and no score."""

import pytest
import torch

from backbones.graphsage import GraphSAGE
from backbones.layers.gat import GATLayer
from backbones.layers.gcn import GCNLayer
from propagation.forms import plain_torch
from regularizers import refined
from runner.training import job, worker_memory
from runner.training.clock import PHASES
from runner.training.run import run
from tests.support.graphs import close, gradients, tiny, typed
from tests.support.runs import SAMPLERS, changed, identical, small, weights

ALL = {"train.eval_splits": ["train", "valid", "test"]}


@pytest.mark.parametrize("backbone", [*SAMPLERS, "mlp", "sign"])
def test_auto_keeps_the_chosen_epoch_and_the_scores_of_a_full_list(train, backbone):
    config = small(backbone, values={"train.epochs": 13, "train.eval_from": 3})
    auto, listed = train(config), train(changed(config, ALL))
    assert [row["epoch"] for row in auto.rows("metrics") if "test/nll" in row] == [3, 6, 11, 13]
    assert all("test/nll" in row for row in listed.rows("metrics"))
    for ours, theirs in zip(auto.rows("metrics"), listed.rows("metrics"), strict=True):
        assert ours == pytest.approx({key: theirs[key] for key in ours}, abs=1e-6)
    for key in ("chosen", "metrics", "last"):
        assert auto.read_result()[key] == listed.read_result()[key]


def test_only_a_run_with_every_point_serves_in_place_of_auto(places):
    config = small("mlp") | places
    run(changed(config, {"train.eval_splits": ["valid"]}))
    listed = run(changed(config, ALL))
    assert run(config, reuse=True).path == listed.path


@pytest.mark.parametrize("kept_floats", [0, 2**27])
@pytest.mark.parametrize("head", ["none", "concat"])
@pytest.mark.parametrize(
    ("graph", "layer"),
    [
        (tiny(900).graph, None),
        (tiny(900, sparse=True).graph, GCNLayer),
        (tiny(900).graph, GATLayer),
        (typed().graph, None),
    ],
)
def test_a_few_nodes_get_the_logits_of_exact_inference(
    monkeypatch, graph, layer, head, kept_floats
):
    monkeypatch.setattr("backbones.sampler.KEPT_FLOATS", kept_floats)
    sampler = GraphSAGE(graph, layers=3, hidden=8, head=head, layer=layer).eval()
    nodes = graph.valid[[5, 1, 3]]
    with torch.no_grad():
        close(sampler.predict(nodes), sampler.infer()[nodes])


def test_the_phases_add_up_to_the_total(train):
    seconds = train(small("sign")).read_result()["seconds"]
    assert sum(seconds[phase] for phase in PHASES) == pytest.approx(seconds["total"])
    assert 0 < seconds["epoch"] < seconds["steps"]
    assert 0 < seconds["inference"] < seconds["evaluation"]


def test_a_worker_reads_a_graph_once_and_trains_as_a_new_process_does(train, monkeypatch):
    configs = [
        small(name, values={"seed": seed}) for name in ("sign", "graphsaint") for seed in (0, 1)
    ]
    configs.append(changed(configs[0], {"dataset.normalize": "standardize"}))
    expected, loads, load = [weights(train(config)) for config in configs], [], job.load_dataset
    monkeypatch.setattr(job, "load_dataset", lambda *given: loads.append(1) or load(*given))
    for name, value in vars(worker_memory.WorkerMemory(is_on=True)).items():
        monkeypatch.setattr(worker_memory.memory, name, value)
    identical([weights(train(config)) for config in configs], expected)
    assert len(loads) == 2


def test_the_fused_sums_of_als_equal_torchs(monkeypatch):
    monkeypatch.setattr(refined, "LEAST_VALUES", 0)
    scale = torch.tensor([1, 1, 1, 1, 200])[:, None]  # In the last row, most shares round to 0.
    inputs = [(scale * torch.randn(shape)).requires_grad_() for shape in ((1, 5, 37), (5, 37))]

    def results():
        sums = torch.cat([*map(torch.flatten, refined.refined_sums(*inputs, torch.arange(5)))])
        return sums, gradients(sums, inputs)

    with plain_torch():
        expected = results()
    close(results(), expected, 1e-4)
