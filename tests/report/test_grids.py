"""The report of a hyper-parameter grid. Its test scores rank the settings the wrong way round."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from runner.report import drawing
from runner.report.groups import Group
from tests.report.test_figures import section_of

GRID = "backbone=mlp", "train.lr=0.1,0.01,0.02", "backbone.dropout=0.2,0.5", "seed=0,2"


def valid(config):
    return 0.7 - config["train"]["lr"] + config["backbone"]["dropout"] / 10 + config["seed"] / 100


def sweep(outputs, *overrides):
    scores = {"valid": valid, "test": lambda config: 1 - valid(config)}
    outputs.sweep(*overrides, "sweep.name=grid", curves=True, **scores)


def canvases(outputs):
    found = {}
    for figure in section_of(outputs).figures:
        figure.draw(canvas := Figure(figure.size, layout="constrained"))
        found[figure.name.partition("-demo")[0]] = canvas
    return found


def test_validation_leads_and_marks_the_best_and_swept_keys_are_columns(outputs, monkeypatch):
    monkeypatch.setattr("runner.report.files.pictures", lambda figure: ({"png": b""}, ""))
    sweep(outputs, *GRID)
    header, _, *rows = outputs.closing_table("grid").splitlines()[1:]
    assert header.index("Validation") < header.index("Test")
    (best,) = (row for row in rows if " best " in row)
    assert best.startswith("train.lr=0.01, backbone.dropout=0.5") and "75.00 ± 1.41" in best
    outputs.report()
    assert [row["Rank"] for row in outputs.table("overview")] == ["6", "5", "3", "best", "4", "2"]
    assert r"\textbf{75.00" in (outputs.out / "grid" / "overview.tex").read_text()
    for row in outputs.table("runs"):
        score = 70 - 100 * float(row["train.lr"]) + 10 * float(row["backbone.dropout"])
        assert 100 * float(row["valid_score"]) == pytest.approx(score + int(row["seed"]))


def test_the_figures_show_validation_scores(outputs):
    sweep(outputs, *GRID)
    found = canvases(outputs)
    rates = found["sensitivity"].axes[0]
    assert [label.get_text() for label in rates.get_xticklabels()] == ["0.01", "0.02", "0.1"]
    assert np.allclose(rates.lines[0].get_ydata(), [75, 74, 66])
    assert np.allclose(
        found["heat-map"].axes[0].images[0].get_array(), [[72, 71, 63], [75, 74, 66]]
    )
    first = found["learning-curves"].axes[0].lines[0]
    assert np.allclose(first.get_xydata(), [[1, 33], [2, 48], [3, 53]])


def test_a_wide_range_gets_a_log_scale_with_plain_numbers(outputs):
    sweep(outputs, "backbone=mlp", f"train.lr={','.join(str(n**2 / 1000) for n in range(1, 10))}")
    axis = canvases(outputs)["sensitivity"].axes[0]
    assert axis.get_xscale() == "log"
    assert "0.01" in [label.get_text() for label in axis.get_xticklabels()]


@pytest.mark.parametrize("count", [2, 30])
def test_legends_fit_and_leave_the_axes_their_size(outputs, count):
    rates = ",".join(f"0.{index:02}1234" for index in range(count))
    sweep(outputs, "backbone=mlp", f"train.lr={rates}")
    for canvas in canvases(outputs).values():
        canvas.draw_without_rendering()
        box = canvas.legends[0].get_window_extent()
        assert canvas.bbox.contains(*box.min) and canvas.bbox.contains(*box.max)
        assert min(canvas.axes[0].get_window_extent().size) > 1.6 * canvas.dpi
    labels = [text.get_text() for text in canvas.legends[0].get_texts()]
    assert len(labels) == min(count, 8) and labels[0].endswith("= 0.001234")


def test_a_method_keeps_its_colour_whatever_stands_beside_it():
    def colors(*names):
        styles = drawing.styles({name: Group({"regularizer": name}, []) for name in names})
        return {name: style["color"] for name, style in styles.items()}

    together = colors("plain", "ls", "mine", "als", "yours")
    assert len(set(together.values())) == 5
    assert colors("als", "mine").items() <= together.items()
