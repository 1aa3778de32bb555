"""Runs the code blocks of docs/extending.md as they are printed."""

import re
import runpy
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from runner.commands.cli import main
from runner.config.compose import compose
from runner.config.settings import Settings
from runner.store import RunFolder
from runner.store.identity import RunSpec
from runner.training import job
from runner.training.learner import Learner
from runner.training.run import run
from tests.support.graphs import tiny, with_weights
from tests.support.runs import Crash, changed, identical, interrupted, weights

PAGE = (Path(__file__).parents[1] / "docs" / "extending.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"```(?:python|yaml)\n(.*?)```", PAGE, re.DOTALL)
FILES = {re.search(r"^# (\S+)$", block, re.MULTILINE)[1]: block for block in BLOCKS}
COMMANDS = re.findall(r"```sh\nsmoothgraph (.*)\n```", PAGE)
LAYER, NETWORK, SAMPLER, BACKBONE, REGULARIZER, STUDY, TEACHER, DATASET = COMMANDS


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for place in ("DATA", "CACHE", "OUTPUT"):
        monkeypatch.delenv(f"SMOOTHGRAPH_{place}_ROOT", raising=False)
    yield
    for name in FILES:
        sys.modules.pop(Path(name).stem, None)


def trained(command):
    assert main([*shlex.split(command), "tracker=none"]) == 0
    (path,) = Path("outputs/runs").iterdir()
    return RunFolder(path)


def test_every_example_names_its_file():
    assert len(FILES) == len(re.findall("```(python|yaml)", PAGE))


def test_a_users_layer_learns_and_enters_the_id():
    assert FILES["mine/gated.py"].count("\n") < 15
    result = trained(LAYER).read_result()
    assert "gated" in result["code"]
    assert result["metrics"]["valid"]["accuracy"] > 0.5


def test_a_users_network_learns_and_enters_the_id():
    result = trained(NETWORK).read_result()
    assert "two_hops" in result["code"]
    assert result["metrics"]["valid"]["accuracy"] > 0.5


def test_a_users_sampler_takes_attention_the_recipe_flag_and_edge_weights():
    assert len(FILES["mine/by_degree.py"].split("\n\n\n")[1].splitlines()) <= 10
    config = compose([*SAMPLER.split()[3:], "tracker=none", "train.epochs=15"], Path("mine"))
    dataset = tiny(200)
    dataset = replace(dataset, graph=with_weights(dataset.graph))
    spec = RunSpec.of(
        Settings.of(changed(config, {"backbone.draws": 100})), {"name": "tiny", "content": ""}
    )
    job.train(spec, dataset)
    result = spec.folder.read_result()
    assert result["sees_own_labels"] and result["trained"]["step"] == 75
    assert result["metrics"]["valid"]["accuracy"] > 0.7


def test_a_users_backbone_learns_with_als():
    result = trained(BACKBONE).read_result()
    assert result["config"]["backbone"]["_target_"] == "tagcn.TAGCN"
    assert result["metrics"]["valid"]["accuracy"] > 0.5


def test_a_users_regularizer_joins_the_loss():
    last = trained(REGULARIZER).rows("metrics")[-1]
    assert last["alpha"] == 0.1
    assert last["loss/soft"] > 0
    assert last["valid/accuracy"] > 0.5


def test_a_users_regularizer_meets_tuned_als_in_a_latex_table(monkeypatch):
    monkeypatch.setattr("runner.report.sections._add_figures", lambda *unused: None)
    Path("mine/study.yaml").write_text("label_propagation: backbone.steps=2")
    brief = ["tune.trials=2", "seed=0,1", "train.epochs=2", "sweep.workers=1", "tracker=none"]
    assert main([*shlex.split(STUDY), *brief]) == 0
    assert "regularizer.power=" in Path("outputs/reports/study/runs.csv").read_text("utf-8")
    table = Path("outputs/reports/study/study-final/accuracy-paired.tex").read_text("utf-8")
    assert re.search(r"prior *& Plain *& 2 .*\n.*& ALS *& 2 ", table)


@pytest.mark.parametrize("sampler", ["cluster_gcn", "graphsaint"])
def test_a_users_mean_teacher_trains_with_the_other_samplers(sampler):
    command = TEACHER.replace("graphsage", sampler) + " train.epochs=2"
    assert trained(command).rows("metrics")[-1]["loss/teacher"] > 0


def test_a_users_mean_teacher_trains_and_resumes_bit_for_bit(monkeypatch):
    assert FILES["mine/mean_teacher.py"].count("\n") < 60
    command = f"{TEACHER} train.checkpoint_seconds=0"
    expected = RunFolder(trained(command).path.rename("undisturbed"))
    assert expected.rows("metrics")[-1]["loss/teacher"] > 0
    with monkeypatch.context() as patched, pytest.raises(Crash):
        patched.setattr(Learner, "step", interrupted(19)[0])
        run(compose([*command.split()[3:], "tracker=none"], Path("mine")))
    step, taken = interrupted(None)
    monkeypatch.setattr(Learner, "step", step)
    identical(weights(trained(command)), weights(expected))
    assert taken[0] == 19


def test_a_users_regularizer_joins_another():
    (command,) = re.findall(r"^smoothgraph (.*\+also.*)$", PAGE, re.MULTILINE)
    last = trained(f"{command} train.epochs=2").rows("metrics")[-1]
    assert last["loss/teacher"] > 0 and last["loss/soft"] > 0


def test_a_users_data_set_finds_its_preset():
    result = trained(DATASET).read_result()
    assert result["config"]["backbone"]["hidden"] == 8
    assert len(result["class_names"]) == 4
    assert result["last"]["train"]["accuracy"] > 0.7


def test_a_users_setting_is_checked(capsys):
    assert main([*shlex.split(BACKBONE), "backbone.hops=0", "tracker=none"]) == 1
    assert "backbone.hops=0 is not allowed" in capsys.readouterr().err


def test_als_trains_in_a_pyg_loop():
    names = runpy.run_path("loop.py")
    assert names["accuracy"] >= 0.7
    assert names["als"].relevance.grad.abs().sum() > 0
