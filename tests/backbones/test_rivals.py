"""Every backbone in the one loop."""

from pathlib import Path

import pytest
import torch

from propagation.errors import InputError, TooLarge
from propagation.forms import plain_torch
from tests.support.graphs import tiny, typed
from tests.support.runs import CPU, build_model, changed, choices, composed

RIVALS = ("gcn", "gat", "appnp", "gcnii", "grand", "fastgcn", "sgc", "gbp", "pprgo")
DATASET = tiny(nodes=150)


def manuals_table():
    """By backbone and choice, whether docs/methods.md says that they combine."""
    page = (Path(__file__).parents[2] / "docs" / "methods.md").read_text(encoding="utf-8")
    section = page.partition("## What combines with what")[2].partition("\n## ")[0]
    header, _, *rows = (line.split("|")[1:-1] for line in section.splitlines() if line[:1] == "|")
    return {
        (name.strip(" `"), choice.strip(" `")): cell.strip() == "yes"
        for names, *cells in rows
        for name in names.split(",")
        for choice, cell in zip(header[1:], cells, strict=True)
    }


COMBINES = manuals_table()


def short(backbone, regularizer="als", groups=()):
    config = composed(f"backbone={backbone}", f"regularizer={regularizer}", "tracker=none", *groups)
    for section, key in (("backbone", "hidden"), ("features", "width")):
        if key in config[section]:
            config[section][key] = min(config[section][key], 32 if key == "hidden" else 4)
    epochs = min(config["train"]["epochs"], 20)
    return changed(config, {"train.epochs": epochs, "train.lr": 0.03, "train.eval_every": 10})


def assert_beats_the_majority_class(folder):
    labels = DATASET.labels[DATASET.graph.test]
    majority = labels.bincount().max().item() / len(labels)
    assert folder.read_result()["metrics"]["test"]["accuracy"] > majority + 0.2


@pytest.mark.parametrize("regularizer", sorted({*choices("regularizer")} - {"teacher", "flag"}))
@pytest.mark.parametrize("backbone", choices("backbone"))
def test_every_backbone_learns_with_every_smoothing(backbone, regularizer, train):
    assert_beats_the_majority_class(train(short(backbone, regularizer), DATASET))


@pytest.mark.parametrize(("backbone", "choice"), COMBINES)
def test_a_combination_learns_or_is_refused_as_the_manual_says(backbone, choice, train):
    config = short(backbone, "plain", [choice])
    if backbone == "pprgo":
        config["backbone"]["batch_size"] = 32  # A single batch could hold the unlabelled nodes.
    if COMBINES[backbone, choice]:
        # A full-batch epoch is one step, and an average needs a few dozen.
        config["train"]["epochs"] *= 2
        assert_beats_the_majority_class(train(config, DATASET))
    else:
        with pytest.raises(InputError, match=r"Use .*(backbone|layer)="):
            train(config, DATASET)


def test_the_manual_lists_every_backbone_that_trains():
    assert {name for name, _ in COMBINES} == {*choices("backbone")} - {"label_propagation"}


@pytest.mark.parametrize("backbone", RIVALS)
def test_the_code_that_a_gpu_runs_learns_in_bf16(backbone, train):
    with plain_torch():
        folder = train(short(backbone) | {"precision": "bf16"}, tiny(nodes=150, sparse=True))
    assert_beats_the_majority_class(folder)


@pytest.mark.parametrize("backbone", RIVALS)
def test_a_typed_graph_is_narrowed_to_its_targets(backbone):
    model = build_model(short(backbone), typed().graph, CPU)
    assert model.logits().shape == (40, 3)
    assert all(map(torch.isfinite, model(model.batch(0, 0), 0, [0.1]).values()))


@pytest.mark.parametrize("backbone", RIVALS)
def test_a_graph_that_cannot_fit_is_refused(backbone, monkeypatch):
    monkeypatch.setenv("SMOOTHGRAPH_MEMORY_GB", str(1.1 * DATASET.graph.nbytes / 1e9))
    with pytest.raises(TooLarge, match="This job needs about"):
        build_model(short(backbone), DATASET.graph, CPU)


@pytest.mark.parametrize("backbone", ["gcn", "sgc"])
def test_the_cora_preset_reaches_its_usual_accuracy(backbone, real_data, train):
    config = composed(f"backbone={backbone}", "dataset=cora", "regularizer=plain", "tracker=none")
    result = train(config | {"data_root": str(real_data)}).read_result()
    assert result["metrics"]["valid"]["accuracy"] > 0.77
