"""Each figure is checked by the numbers that reach its axes."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from runner.report import sections
from runner.report.runs import sweep_of
from runner.store import manifest
from tests.report.outputs import CLASSES


def section_of(outputs):
    (path,) = outputs.root.glob("sweeps/*.json")
    return sections.of_sweep(sweep_of(outputs.root, manifest.read(path)), outputs.out)


def drawn(outputs, *overrides, **scores):
    outputs.sweep("dataset=demo", *overrides, curves=True, **scores)
    figure = section_of(outputs).figures[-1]
    figure.draw(canvas := Figure(figure.size))
    return canvas.axes, [text.get_text() for key in canvas.legends for text in key.get_texts()]


def bars(container):
    """[points, 2]: the two ends of each error bar."""
    return np.array(container.lines[2][0].get_segments())[:, :, 1]


def test_figure1_shows_losses_and_label_bias_by_batch_size(outputs):
    (train, test, bias), legend = drawn(outputs, "experiment=figure1", "backbone.batch_size=2,8")
    assert legend == ["Plain, batch 2", "ALS, batch 2", "Plain, batch 8", "ALS, batch 8"]
    assert np.allclose(train.lines[0].get_xydata(), [[1, 1], [2, 1 / 2], [3, 1 / 3]])
    assert np.allclose(test.lines[3].get_ydata(), 1.49 / np.arange(1, 4))
    expected = [[[0.25 - 1 / size, 0.25 + 1 / size]] for size in (2, 8)]
    assert np.allclose([bars(container) for container in bias.containers], expected)


def test_sensitivity_has_a_panel_per_setting_and_the_plain_level(outputs):
    def by_steps(config):
        return 0.5 + config["regularizer"].get("steps", 0) / 100

    axes, legend = drawn(outputs, "experiment=figure2", "seed=0", test=by_steps)
    assert [axis.get_xlabel()[-1] for axis in axes] == ["r", "γ", "β", "K"]
    assert legend == ["Plain", "ALS"]
    assert np.allclose(axes[3].lines[0].get_ydata(), 50)
    assert np.allclose(axes[3].containers[0].lines[0].get_ydata().tolist(), [51, 52, 55, 60])


def test_sensitivity_draws_time_beside_accuracy(outputs):
    narrowed = "dataset.split_seed=0", "seed=0,2", "backbone.order=2,4", "backbone.matrix=ppr,avg"
    (accuracy, time), legend = drawn(outputs, "experiment=grand-figure5", *narrowed)
    assert legend == ["GRAND+ (P)", "GRAND+ (A)"]
    assert np.allclose(bars(accuracy.containers[0]), [51 - 2**0.5, 51 + 2**0.5])
    assert np.allclose(bars(time.containers[1]), [11 - 2**0.5, 11 + 2**0.5])


@pytest.mark.parametrize("key", ["label_noise", "label_rate"])
def test_a_sweep_over_a_protocol_draws_the_test_score_with_bands(outputs, key):
    def by_share(config):
        return config["protocol"][key] + config["seed"] / 100

    outputs.sweep(f"protocol.{key}=0.2,0.4", "backbone=mlp,sign", "seed=0,2", test=by_share)
    figure = section_of(outputs).figures[0]
    figure.draw(canvas := Figure(figure.size))
    (axis,) = canvas.axes
    assert axis.get_ylabel() == "Test accuracy (%)" and len(axis.containers) == 2
    assert np.allclose(axis.containers[0].lines[0].get_ydata().tolist(), [21, 41])
    heights = axis.collections[1].get_paths()[0].vertices[:, 1]
    assert np.allclose([heights.min(), heights.max()], [21 - 2**0.5, 41 + 2**0.5])


def test_grand_figure3_has_a_panel_per_setting(outputs):
    axes, legend = drawn(outputs, "experiment=grand-figure3")
    assert [axis.get_title() for axis in axes[::2]] == ["λₘₐₓ = 0", "λₘₐₓ = 1, γ = 0.6"]
    assert legend == ["Training", "Validation"]
    assert np.allclose(axes[0].lines[1].get_xydata(), [[5, 1.5], [10, 0.75], [15, 0.5]])


def test_figure3_shows_the_learned_matrix_by_class_name(outputs):
    (axis, _), _ = drawn(outputs, "experiment=figure3")
    assert axis.images[0].get_array()[1].tolist() == [0.3, 0.6, 0.1]
    assert [label.get_text() for label in axis.get_yticklabels()] == CLASSES


def test_figure3_shows_as_many_classes_as_its_file_holds(outputs):
    for job in outputs.sweep("experiment=figure3", "dataset=demo", curves=True):
        (job.folder.path / "softmax_w.csv").write_text("class,a,b\na,0.7,0.2\nb,0.3,0.6\n")
    figure = section_of(outputs).figures[-1]
    figure.draw(canvas := Figure(figure.size))
    assert canvas.axes[0].images[0].get_array().tolist() == [[0.7, 0.2], [0.3, 0.6]]
    assert figure.caption.endswith("the first 2 of 3 classes.")


def test_reliability_pools_the_test_nodes_of_all_seeds(outputs):
    axes, legend = drawn(outputs, "backbone=mlp,sign", "regularizer=plain,als", "seed=0,1")
    assert len(axes) == 1 and legend == ["MLP, Plain", "MLP, ALS", "SIGN, Plain", "SIGN, ALS"]
    pooled = (10 * 0.2 + 30 * 0.6) / 40
    assert np.allclose(axes[0].lines[2].get_xydata(), [[0.5, pooled], [0.9, 0.8]])


@pytest.mark.parametrize(
    ("experiment", "name"), [("figure3", "softmax_w.csv"), ("grand-figure3", "metrics.jsonl")]
)
def test_a_damaged_file_costs_only_its_figure(outputs, experiment, name):
    jobs = outputs.sweep(f"experiment={experiment}", "dataset=demo", curves=True)
    (jobs[0].folder.path / name).write_text("not, a\ntable\n")
    section = section_of(outputs)
    assert section.tables and not section.figures
    assert any(name in note for note in section.notes)
