"""`smoothgraph tune`, with a stand-in for training whose scores are a formula of the settings."""

import errno
import json
import math
import shlex
from functools import cache

import pytest

from propagation.errors import EditedMeanwhile, TooLarge
from runner.commands.cli import main
from runner.config.compose import Composer, compose
from runner.search import space
from runner.store.failure import Failure
from runner.tracking.recorder import record_failure
from tests.report.outputs import Outputs, edited, finish
from tests.support.runs import spec_of

RATE, DROPOUT = "train.lr=tag(log,interval(0.001,0.05))", "backbone.dropout=choice(0.2,0.5)"
composer = cache(Composer)


def validation(config):
    """The best dropout is 0.2 on seed 0, and 0.5 on the mean of seeds 0 and 1."""
    luck = (config["backbone"]["dropout"] == 0.5) * (0.06 * config["seed"] - 0.01)
    return 0.8 - 0.05 * abs(math.log(config["train"]["lr"] / 0.01)) + luck


class Tuner(Outputs):
    def __init__(self, folder, capsys):
        super().__init__(folder)
        self.capsys, self.trained, self.accident = capsys, [], lambda config: None

    def run(self, *overrides, status=0):
        found = main(["tune", "backbone=mlp", *self.places, *overrides])
        out, self.err = self.capsys.readouterr()
        assert found == status, self.err
        return out.splitlines()

    def train(self, plan, *rest, **more):
        for job in (job for job in plan.runs if job.run.pending):
            self.trained.append(job)
            if reason := self.accident(job.config):
                job.folder.path.mkdir(parents=True, exist_ok=True)
                record_failure(reason, job.run)
            else:
                finish(job, valid=validation, test=lambda config: 1 - validation(config))
        return []


@pytest.fixture
def tuner(tmp_path, monkeypatch, capsys):
    found = Tuner(tmp_path, capsys)
    monkeypatch.setattr("runner.config.compose.Composer", composer)
    monkeypatch.setattr("runner.sweep.execute.train_missing", found.train)
    return found


def preset_command(lines):
    words = shlex.split(next(line for line in lines if "with it: " in line).split("with it: ")[1])
    return words[3], [word for word in words[4:] if word != "-m"]


def test_the_best_mean_on_validation_wins_and_a_small_space_is_tried_once(tuner):
    lines = tuner.run("train.lr=0.001,0.01", DROPOUT, "seed=0,1")
    assert lines[-1] == "Best overrides: train.lr=0.01 backbone.dropout=0.5"
    assert "82.00 ± 4.24" in lines[3] and "The best 4 of 4 trials" in lines[0]
    assert len(tuner.trained) == 8
    assert "test" not in "".join(lines[:7]).lower()
    assert "best" in tuner.report() and len(tuner.table("runs")) == 8


def test_a_search_in_parts_equals_one_in_a_piece_and_a_finished_one_trains_nothing(tuner, tmp_path):
    tuner.run(RATE, DROPOUT, "tune.trials=11")
    lines = tuner.run(DROPOUT, RATE, "tune.trials=13", "sweep.workers=1")
    in_parts, tuner.trained = [job.id for job in tuner.trained], []
    assert tuner.run(DROPOUT, RATE, "tune.trials=13", "sweep.workers=1") == lines
    assert "13 begun" in tuner.run(RATE, DROPOUT, "--dry-run")[0] and not tuner.trained
    tuner.run(RATE, DROPOUT, "tune.trials=13", f"output_root={tmp_path / 'other'}")
    assert [job.id for job in tuner.trained] == in_parts and len(set(in_parts)) == 13


@pytest.mark.parametrize(
    "overrides",
    [
        (RATE, "regularizer.steps=range(3,6)", "pacing.rate=interval(-0.2,-0.1)", "train.epochs=7"),
        ("regularizer=ls", "pacing.alpha=interval(0.2,0.4)", "post=none,temperature"),
        ("backbone=sign,graphsage", "backbone.hidden=tag(log,int(interval(8,64)))"),
        ("backbone=graphsage", "backbone.layers=2", "backbone.fanouts=[3,3],[5,2]"),
    ],
)
def test_the_saved_preset_gives_the_best_trials_run(tuner, overrides):
    lines = tuner.run(*overrides, "tune.trials=2", "seed=3")
    folder, kept = preset_command(lines)
    assert not [word for word in kept if word.startswith(("train.", "backbone.", "pacing."))]
    best = max(tuner.trained, key=lambda job: validation(job.config))
    assert spec_of(compose(kept, tuner.root / folder)).folder == best.folder


def test_the_preset_keeps_what_the_users_own_preset_set(tuner, tmp_path):
    own = tmp_path / "mine" / "preset" / "mlp" / "demo.yaml"
    own.parent.mkdir(parents=True)
    own.write_text("# @package _global_\nprecision: bf16\ndataset: {nodes: 900}\n")
    lines = tuner.run("--config-dir", str(tmp_path / "mine"), "train.lr=0.01,0.02")
    copy = own.parent / "demo" / "als.yaml"  # It replaces no preset of another regularizer.
    copy.parent.mkdir()
    assert any(line.startswith(f"Copy it to {copy},") for line in lines)
    copy.write_bytes(next(tuner.root.glob("tuning/*/conf/preset/mlp/demo.yaml")).read_bytes())
    best = max(tuner.trained, key=lambda job: validation(job.config))
    assert spec_of(compose(preset_command(lines)[1], tmp_path / "mine")).folder == best.folder


def test_without_a_sweep_the_methods_own_space_is_searched(tuner):
    best = tuner.run("regularizer=ls", "train.lr=0.01", "tune.trials=2")[-1].split()[2:]
    keys = [override.partition("=")[0] for override in best]
    assert keys == ["backbone.dropout", "train.weight_decay", "pacing.alpha"]
    tuner.run(
        "regularizer=plain", "train.lr=1", "train.weight_decay=0", "backbone.dropout=0", status=1
    )
    assert "nothing to search" in tuner.err


def raised_while_handling(cause):
    error = RuntimeError("unexpected pos 64 vs 0")
    error.__context__ = cause
    return error


def test_only_the_trials_that_the_machine_stopped_are_trained_again(tuner):
    full = OSError(errno.ENOSPC, "No space left on device")
    of_machine = [full, raised_while_handling(full), EditedMeanwhile("als.py changed.")]
    of_machine += [RuntimeError("CUDA error: unspecified launch failure")]
    reasons = [*map(Failure.of, of_machine), Failure("killed", "It ended.")]
    reasons += [Failure.of(ValueError("NaN")), Failure.of(TooLarge("Too wide.")), None]
    tuner.accident = lambda config: reasons[config["train"]["epochs"]]
    assert "2 of 8 trials failed." in tuner.run("train.epochs=range(8)", status=1)
    tuner.trained, tuner.accident = [], lambda config: None
    assert "The best 6 of 8 trials" in tuner.run("train.epochs=range(8)")[0]
    assert sorted(job.config["train"]["epochs"] for job in tuner.trained) == [0, 1, 2, 3, 4]


def test_the_sampler_learns_from_a_failed_setting_but_not_from_a_failed_machine():
    keys = space.split(["x=interval(0,1)"], composer(None))[0]
    scored = [({"x": x / 12}, x % 5 / 5) for x in range(12)]

    def after(x, outcome):
        return space.next_draw(keys, [*scored, ({"x": x}, outcome)], "tpe", 0)

    assert after(0.3, "open") == after(0.7, "open")
    assert after(0.3, "failed") != after(0.7, "failed")


def test_reuse_keeps_the_trials_of_other_code_and_says_so(tuner):
    with edited("runner.training.loop"):
        tuner.run(RATE, "tune.trials=2")
    tuner.trained = []
    lines = tuner.run(RATE, "tune.trials=3", "--reuse")
    assert "These runs come from different code: runner/training/loop.py." in lines
    assert tuner.run(RATE, "tune.trials=3") == lines and len(tuner.trained) == 1


def test_again_trains_the_drawn_trials_anew(tuner):
    lines = tuner.run(RATE, "tune.trials=2")
    first, tuner.trained = [job.id for job in tuner.trained], []
    assert tuner.run(RATE, "tune.trials=2", "--again") == lines
    assert [job.id for job in tuner.trained] == first


def test_a_search_without_a_success_tries_everything_again(tuner):
    tuner.accident = lambda config: Failure("error", "It broke.")
    tuner.run(DROPOUT, status=1)
    assert "No trial finished" in tuner.err
    tuner.accident = lambda config: None
    assert tuner.run(DROPOUT)[-1].endswith("backbone.dropout=0.2")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.lrr=interval(0.1,0.2)", "train.lr"),
        ("backbone.dropout=interval(0,2)", "backbone.dropout=1.98 is not allowed"),
        ("backbone.hidden=interval(8,64)", "backbone.hidden=8.56 is not allowed"),
        ("train.lr=interval(0.2,0.1)", "the lower one first"),
        ("train.lr=tag(log,interval(0,1))", "Start it above 0"),
        ("train.lr=tag(lg,interval(0.1,1))", "The only one is log"),
        ("dataset=cora,demo", "Run a search for each"),
        ("threads=1,2", "does not change a run's result"),
        ("experiment=demo", "takes no experiment"),
        (f"{RATE} tune.trials=1000000", "makes more than 100,000 jobs"),
        (f"{DROPOUT} tune.trials=0", "tune.trials=0 is not allowed"),
    ],
)
def test_bad_input_is_refused_before_any_trial(tuner, override, message):
    tuner.run(*override.split(), status=1)
    assert message in tuner.err and not tuner.root.exists()


@pytest.mark.parametrize("draws", [None, [{}], [{"backbone.dropout": 2}]])
def test_a_damaged_file_of_draws_is_named(tuner, draws):
    tuner.run(DROPOUT)
    (path,) = tuner.root.glob("tuning/*/*.json")
    path.write_text(json.dumps({"format": 1, "draws": draws}))
    tuner.run(DROPOUT, status=1)
    assert f"{path} is damaged" in tuner.err


def test_tpe_moves_towards_high_scores_and_stays_inside_a_narrow_interval():
    keys, history = space.split(["x=interval(0.99,0.999)"], composer(None))[0], []
    for _ in range(30):
        draw = space.next_draw(keys, history, "tpe", 0)
        history.append((draw, -abs(draw["x"] - 0.992)))
    drawn, scores = [draw["x"] for draw, _ in history], [score for _, score in history]
    assert len(set(drawn)) == 30 and min(drawn) >= 0.99 and max(drawn) <= 0.999
    assert sum(scores[20:]) > 0.7 * sum(scores[:10])
