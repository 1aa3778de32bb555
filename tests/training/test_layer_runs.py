"""Whole runs with each choice of the config group `layer`."""

import pytest

from propagation.errors import InputError
from runner.config.compose import compose
from runner.prediction import predict
from runner.store.identity import code_of
from runner.sweep import preset
from runner.tracking import naming
from runner.training.learner import Learner
from runner.training.run import run, summary
from tests.support.graphs import close
from tests.support.runs import Crash, checked, composed, identical, interrupted, small, weights

CASES = {
    "gcn": ("graphsaint", "backbone.normalize=true backbone.norm=batch also=[teacher,flag]"),
    "gat": ("graphsage", "layer.heads=2 layer.dropout=0.3 also=flag precision=bf16"),
    "gin": ("cluster_gcn", "recipe=strong backbone.norm=batch backbone.stem=true"),
    "gatv2": ("graphsage", "+layer.args.dropout=0.3 recipe=strong also=teacher"),
    "transformer": ("graphsaint", "+layer.args.heads=2 backbone.norm=none precision=bf16"),
    "pyg": ("cluster_gcn", "layer.conv=TAGConv also=[teacher,flag]"),
}


@pytest.mark.parametrize("layer", CASES)
def test_a_layer_resumes_bit_for_bit_and_predicts(train, places, monkeypatch, layer):
    backbone, overrides = CASES[layer]
    values = {"train.checkpoint_seconds": 0, "train.epochs": 2}
    config = small(backbone, "als", values, [f"layer={layer}", *overrides.split()]) | places
    whole = train(config)
    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(Learner, "step", interrupted(4)[0])
        run(config)
    resumed = run(config)
    identical(weights(resumed), weights(whole))
    assert f"(layer={layer}" in summary(resumed).splitlines()[0]

    found = predict(resumed)
    weight, bias = (weights(resumed)[f"backbone.network.head.{key}"] for key in ("weight", "bias"))
    close((found.embeddings @ weight + bias).softmax(1), found.probabilities, 0.02)


def test_only_a_backbone_with_a_choice_takes_a_layer():
    with pytest.raises(InputError, match="backbone=mlp has no choice of layer"):
        checked(composed("backbone=mlp", "layer=gat"))


def test_a_run_depends_on_no_other_layers_file():
    def files(layer):
        return code_of(composed(f"layer={layer}")).keys()

    own = {"backbones.layers.gat", "propagation.kernels.cpu.attention"}
    assert files("gat") - files("sage") == own
    assert files("gatv2") - files("sage") == {
        "backbones.layers.pyg",
        "backbones.layers.pyg_sums",
        "backbones.networks.pyg",
    }


def test_wandb_tells_layers_apart():
    assert naming.group(composed(), {}) == "demo/cluster_gcn/als"
    assert naming.name(composed("layer=gat"), {}) == "demo/cluster_gcn/als/layer=gat/0"
    config = composed("layer=pyg", "layer.conv=LEConv")
    assert naming.group(config, {}) == "demo/cluster_gcn/als/layer=pyg,layer.conv=LEConv"


def test_a_searchs_preset_and_command_give_its_layer(tmp_path):
    overrides, searched = ["layer=gatv2", "+layer.args.heads=2"], ["layer.args.heads"]
    config = composed(*overrides)
    text, command = preset.written(config, "", tmp_path, overrides, searched)
    (tmp_path / "preset/cluster_gcn").mkdir(parents=True)
    (tmp_path / "preset/cluster_gcn/demo.yaml").write_text(text)
    assert compose(command.split()[4:], tmp_path)["layer"] == config["layer"]
