"""The command, mostly with a stand-in for training that writes dictated scores."""

import csv
import json
import shlex
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest

from runner.commands.cli import main
from runner.config.compose import Composer, compose
from runner.config.user_configs import SHIPPED
from runner.search.study import Study as Planner
from runner.store import RunFolder, manifest
from runner.store.failure import Failure
from runner.tracking import naming
from runner.tracking.recorder import record_failure
from runner.training.checks import check_code
from tests.report.outputs import Outputs, edited, finish

OWN = Path(__file__).parent / "own"
WITH_SPACES = [
    f for f in sorted(SHIPPED.glob("*/*.yaml")) if "search_space" in f.read_text("utf-8")
]
SPLITS = "dataset.split=random", "dataset.split_seed=0,1"
composer = cache(Composer)


def is_favoured(config):
    """True of the second trial's learning rate alone."""
    return config["train"]["lr"] > 0.01


def validation(config):
    if config["backbone"]["name"] == "label_propagation":
        return config["backbone"]["steps"] / 100
    return 0.5 + 0.1 * is_favoured(config) + 0.1 * (config["regularizer"]["name"] == "ls")


class Study(Outputs):
    def __init__(self, folder):
        super().__init__(folder)
        self.out, self.trained = self.root / "reports" / "study", []
        self.test = self.valid = validation
        self.fails, self.recorded = lambda config: False, False

    def run(self, *overrides):
        return main(["study", "--config-dir", str(OWN), *self.places, *overrides])

    def train(self, plan, *rest, **more):
        manifest.write(plan.output_root, plan.manifest)
        pending = [job for job in plan.runs if job.run.pending]
        for job in (job for job in pending if not self.fails(job.config)):
            finish(job, test=self.test, valid=self.valid)
            result = job.folder.read_result()
            job.folder.result.write_text(json.dumps(result | {"before_post": result["metrics"]}))
            self.trained.append(job.config)
        failed = [(job, Failure("error", "It broke.")) for job in pending if self.fails(job.config)]
        for job, reason in failed if self.recorded else []:
            job.folder.path.mkdir(parents=True, exist_ok=True)
            record_failure(reason, job.run)
        return failed

    def rows(self, stage, backbone="cluster_gcn"):
        with (self.out / "runs.csv").open(encoding="utf-8") as file:
            rows = [SimpleNamespace(**row) for row in csv.DictReader(file)]
        return [row for row in rows if (row.stage, row.backbone) == (stage, backbone)]

    @property
    def page(self):
        return (self.out / "report.md").read_text("utf-8")


@pytest.fixture
def study(tmp_path, monkeypatch):
    found = Study(tmp_path)
    monkeypatch.setattr("runner.config.compose.Composer", composer)
    monkeypatch.setattr("runner.sweep.execute.train_missing", found.train)
    monkeypatch.setattr("runner.report.sections._add_figures", lambda *unused: None)
    return found


def searched(rows):
    return [dict(override.split("=") for override in row.tuned.split()) for row in rows]


def test_methods_get_equal_tuning_and_their_winners_fresh_seeds(study):
    assert study.run() == 0
    tuning = study.rows("tuning")
    assert {(row.seed, row.accuracy) for row in tuning} == {("100", "")}
    plain, ls, als = (
        searched(row for row in tuning if row.regularizer == name)
        for name in ("plain", "ls", "als")
    )
    assert plain[0] == ls[0] == als[0] == {} and len(plain) == len(ls) == len(als) == 3
    for shared, smoothed, adaptive in zip(plain[1:], ls[1:], als[1:], strict=True):
        assert list(shared) == ["train.lr", "backbone.dropout", "train.weight_decay"]
        assert shared.items() < smoothed.items() and shared.items() < adaptive.items()
        assert "pacing.alpha" in smoothed and "regularizer.kl_weight" in adaptive
    final = study.rows("final")
    assert [row.seed for row in final] == ["0", "1", "2"] * 3
    assert searched(final[::3]) == [plain[1], ls[1], als[1]]
    assert {row.tuned for row in study.rows("final", "label_propagation")} == {"backbone.steps=5"}
    pairs = [(row["Regularizer"], row["Against"]) for row in study.table("accuracy-paired")]
    assert pairs[:3] == [("LS", "Plain"), ("ALS", "Plain"), ("ALS", "LS")]
    assert len(pairs) == 4 and pairs[3][1].startswith("Label propagation")


def test_recipes_layers_and_protocols_are_axes(study):
    axes = ["layer=sage,gat", "recipe=strong", "protocol.label_noise=0,0.2"]
    assert study.run("regularizer=als", *axes, "tune.trials=2", "seed=0") == 0
    assert len(study.rows("final")) == 2 * 2 * 2
    assert len(study.rows("final", "label_propagation")) == 2
    for row in study.rows("final"):
        assert ("layer.heads" in row.tuned) == ("layer=gat" in row.variant)
        assert ("features.share" in row.tuned) == ("recipe=strong" in row.variant)
    for name in ("accuracy-paired", "accuracy-paired-2"):  # One for each share of noise.
        assert [(r["Regularizer"], r["Settings"], r["Against"]) for r in study.table(name)][:4] == [
            ("recipe=strong", "layer=sage", "ALS"),
            ("ALS", "layer=gat", "layer=sage"),
            ("recipe=strong", "layer=gat", "layer=sage"),
            ("recipe=strong", "layer=gat", "ALS"),
        ]
    overview = study.table("overview")
    assert main(["study", "--from", str(study.out / "runs.csv"), "--out", str(study.out)]) == 0
    assert study.table("overview") == overview


def tuning_jobs(*overrides):
    planner = Planner(overrides, composer(None))
    return planner.tuning("tuning", [c for c in planner.cells if not c.is_baseline][-1:]).jobs


def test_a_given_value_is_fixed_and_a_given_interval_is_searched():
    given = ["dataset=demo", "backbone=mlp", "regularizer=ls", "train.lr=0.1"]
    default, *drawn = (j.config for j in tuning_jobs(*given, "backbone.dropout=interval(0.1,0.2)"))
    assert {config["train"]["lr"] for config in (default, *drawn)} == {0.1}
    dropouts = {config["backbone"]["dropout"] for config in drawn}
    assert len(dropouts) == 5 and all(0.1 <= dropout <= 0.2 for dropout in dropouts)


def test_a_search_space_is_no_part_of_a_run(tmp_path):
    (tmp_path / "regularizer").mkdir()
    (tmp_path / "regularizer" / "wider.yaml").write_text(
        "# @package _global_\ndefaults: [ls, _self_]\nsearch_space: {train.lr: '0.1,0.2'}"
    )
    shipped, wider = (compose([f"regularizer={name}"], tmp_path) for name in ("ls", "wider"))
    assert shipped == wider and "search_space" not in json.dumps(wider)


@pytest.mark.parametrize("file", WITH_SPACES, ids=lambda file: file.stem)
def test_every_shipped_space_gives_different_runs(file):
    given = ["dataset=cora", "backbone=graphsaint", "regularizer=plain", "tune.trials=3"]
    jobs = tuning_jobs(*given, f"{file.parent.name}={file.stem}")
    for job in jobs:
        check_code(job.settings)
    assert len({json.dumps(job.config) for job in jobs}) == 3
    assert {job.config["dataset"]["split"] for job in jobs} == {"full"}


def test_changing_test_scores_changes_no_choice(study, capsys):
    def choices():
        assert study.run("regularizer=plain,ls") == 0
        lines = capsys.readouterr().out.splitlines()
        named = [line.split(", test accuracy")[0] for line in lines if "Best of" in line]
        return named, lines[-1], [row.id for row in study.rows("final")]

    before, scores = choices(), [float(row.accuracy) for row in study.rows("final")]
    for path in study.root.glob("runs/*/result.json"):
        path.unlink()
    study.test = lambda config: 1 - validation(config)
    assert choices() == before
    assert [1 - float(row.accuracy) for row in study.rows("final")] == pytest.approx(scores)
    assert "Cluster-GCN, LS" in before[0][0]


def test_a_stopped_trial_holds_up_only_its_method_until_the_next_attempt(study, capsys):
    study.fails = lambda config: is_favoured(config) and config["regularizer"]["name"] == "ls"
    assert study.run("regularizer=plain,ls") == 1
    assert "The study is incomplete" in capsys.readouterr().err
    assert {row.regularizer for row in study.rows("final")} == {"plain"}
    study.fails, study.trained = lambda config: False, []
    assert study.run("regularizer=plain,ls") == 0
    assert [config["regularizer"]["name"] for config in study.trained] == ["ls"] * 4


def test_a_trial_that_fails_by_its_settings_ranks_last(study, capsys):
    study.fails, study.recorded = is_favoured, True
    assert study.run("regularizer=ls", "seed=0") == 0
    assert "1 trial(s) failed" in capsys.readouterr().err
    assert [row.tuned for row in study.rows("final")] == [""]  # A tie goes to the defaults.


def test_reuse_keeps_runs_of_other_code_and_the_files_say_so(study, tmp_path):
    with edited("regularizers.als"):
        assert study.run("regularizer=plain,als", "seed=0") == 0
    assert "different code" not in study.page
    study.trained = []
    assert study.run("regularizer=plain,als", "seed=0,1", "--reuse") == 0
    assert {config["seed"] for config in study.trained} == {1}
    assert main(["study", "--from", str(study.out / "runs.csv"), "--out", str(tmp_path)]) == 0
    for page in (study.page, (tmp_path / "report.md").read_text("utf-8")):
        assert "different code: regularizers/als.py." in page
        assert "| 2, mixed code |" in page and "(different code) |" in page


def test_again_tunes_and_measures_anew(study):
    assert study.run("regularizer=ls", "seed=0") == 0
    first, study.trained = study.trained, []
    assert study.run("regularizer=ls", "seed=0", "--again") == 0
    assert study.trained == first


def test_a_dry_run_counts_the_sweeps_before_and_after_the_tuning(study, capsys):
    given = "regularizer=ls", "sweep.name=mine"
    assert study.run(*given, "seed=0,1", "--dry-run") == 0
    assert capsys.readouterr().out.splitlines()[-3:] == [
        "mine-tuning: 3 jobs (3 to do)",
        "mine-baseline: 2 jobs (2 to do)",
        "mine-final: 4 jobs wait for the tuning",
    ]
    assert not study.root.exists()
    assert study.run(*given, "seed=0") == 0 == study.run(*given, "seed=0,1", "--dry-run")
    assert capsys.readouterr().out.splitlines()[-1] == "mine-final: 4 jobs (2 done, 2 to do)"


def test_each_split_is_tuned_on_its_own_nodes_and_the_splits_make_one_row(study):
    study.valid = lambda c: 0.5 + 0.1 * (is_favoured(c) == c["dataset"]["split_seed"])
    assert study.run("regularizer=plain", *SPLITS, "seed=0,1") == 0
    chosen = {(row.split_seed, "train.lr=0.018" in row.tuned) for row in study.rows("final")}
    assert chosen == {("0", False), ("1", True)}
    assert [row["Splits"] for row in study.table("chosen")] == ["0", "1", "all"]
    assert len(study.table("main")) == 2
    groups = {naming.group(c, c["sweep"]["varied"]) for c in study.trained if c["seed"] < 100}
    assert groups == {"demo/cluster_gcn/plain", "demo/label_propagation/plain"}


def test_a_method_that_lacks_a_split_is_not_ranked(study):
    study.fails = lambda c: c["dataset"]["split_seed"] == 1 and c["regularizer"]["name"] == "ls"
    assert study.run("regularizer=plain,ls", *SPLITS, "seed=0") == 1
    assert study.table("overview")[1].items() >= {"Rank": "–", "n": "1, 1 to do"}.items()


def test_a_key_varies_only_the_methods_that_have_it(study):
    axes = "backbone=mlp,cluster_gcn", "backbone.balanced=false,true"
    assert study.run("regularizer=plain", *axes, "tune.trials=1", "seed=0") == 0
    assert [row["Method"] for row in study.table("main")] == [
        "MLP",
        "Cluster-GCN, backbone.balanced=false",
        "Cluster-GCN (balanced)",
        "Label propagation",
    ]
    assert len(study.table("accuracy-paired")) == 3 + 1


def test_an_experiment_is_tuned_as_it_is_written(study):
    study.out = study.root / "reports" / "study-named"
    assert study.run("experiment=named", "seed=0") == 0
    rows = [row["Method"] for row in study.table("main")]
    assert rows == ["Spread", "Perceptron", "Mine, no dropout", "Mine"]
    tuning = [config for config in study.trained if config["seed"] == 100]
    assert len(tuning) == 2 + 3 * 2 and {config["post"]["name"] for config in tuning} == {"none"}
    ablated = [c for c in tuning if c["sweep"]["varied"]["method"] == "Mine, no dropout"]
    assert [config["backbone"]["dropout"] for config in ablated] == [0, 0]
    assert tuning[1]["backbone"]["hidden"] in range(8, 17)
    assert naming.group(study.trained[-1], study.trained[-1]["sweep"]["varied"]) == "demo/Mine"
    tables = [study.table(name) for name in ("main", "cost", "chosen")]
    assert main(["study", "--from", str(study.out / "runs.csv"), "--out", str(study.out)]) == 0
    assert [study.table(f"study-final/{name}") for name in ("main", "cost", "chosen")] == tables


def test_table1_is_tuned_and_keeps_its_view(study):
    cell = "dataset=demo", "backbone=mlp", "regularizer=plain,ls", "tune.trials=2", "seed=0,1"
    assert study.run("experiment=table1", *cell, "--out", str(study.out)) == 0
    assert [row["demo (generated)"][:5] for row in study.table("accuracy")] == ["60.00", "70.00"]
    assert [row["Against"] for row in study.table("accuracy-paired")] == ["Plain"]


def test_every_table_states_a_split_that_the_design_chose_and_other_inputs(study, real_data):
    axes = "dataset=cora,demo", "backbone=mlp,gcn", "regularizer=plain", "tune.trials=1", "seed=0"
    assert main(["study", *study.places, *axes, f"data_root={real_data}"]) == 0
    again = study.root / "again"
    assert main(["study", "--from", str(study.out / "runs.csv"), "--out", str(again)]) == 0
    for path in (*study.out.glob("*/*.csv"), *again.glob("*/main.tex")):
        if path.name != "runs.csv":
            assert "On Cora, all runs have dataset.split=full." in path.read_text("utf-8")
            assert "On Cora, GCN has dataset.normalize=rows" in path.read_text("utf-8")
    assert study.table("main")[0]["Cora measure"] == "accuracy, full split"


def test_two_studies_at_once_keep_their_own_tables(study, monkeypatch, tmp_path):
    def train_beside_another(plan, *rest):
        failures = study.train(plan)
        if plan.name == "study-final":
            monkeypatch.setattr("runner.sweep.execute.train_missing", study.train)
            assert study.run("regularizer=als", "seed=0", "--out", str(tmp_path / "other")) == 0
        return failures

    monkeypatch.setattr("runner.sweep.execute.train_missing", train_beside_another)
    assert study.run("regularizer=ls", "seed=0") == 0
    assert study.table("overview")[0]["Regularizer"] == "LS"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("seed=range(99,102)", "seed=100 is a tuning seed"),
        ("tune.trials=1000000", "tune.trials=1000000 makes more than 100,000 jobs"),
        ("train.metric=accuracy,roc_auc", "one value of train.metric"),
        ("threads=1,2", "one value of threads"),
        ("backbone.gate=true,false", "Unknown key backbone.gate"),
        ("experiment=table5", "trains nothing"),
        ("experiment=demo +experiment.report.choose=3", "experiment.report.choose=3 is not"),
        ("seed=0,-1", "seed=-1 is not allowed"),
        ("--from=runs.csv", "--from takes CSV files and --out"),
    ],
)
def test_bad_input_is_refused_before_any_training(study, capsys, override, message):
    assert study.run("regularizer=ls", *override.split()) == 1
    assert message in capsys.readouterr().err
    assert not study.trained


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("candidates: {plain: ['']}", "candidates"),
        ("tuning_seed: [1]", "Did you mean tuning_seeds?"),
        ("tuning_seeds: []", "tuning_seeds=[] is not allowed"),
        ("[", "study.yaml"),
        ("", "It should hold keys"),
    ],
)
def test_a_bad_design_is_refused(study, tmp_path, capsys, text, message):
    (tmp_path / "study.yaml").write_text(text)
    assert main(["study", "--config-dir", str(tmp_path)]) == 1
    assert message in capsys.readouterr().err


def test_data_that_only_bears_a_published_name_is_marked(study, monkeypatch):
    monkeypatch.setattr("runner.store.result.Result.differences", ["9 nodes"])
    assert study.run("regularizer=plain", "seed=0", "dataset.name=cora") == 0
    assert {row.dataset for row in study.rows("final")} == {"cora (not the published graph)"}


def test_a_users_graph_from_files_to_verdict(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("runner.report.sections._add_figures", lambda *unused: None)
    nodes, edges = tmp_path / "my nodes.csv", tmp_path / "edges.csv"
    nodes.write_text("id,label,x\n" + "".join(f"{i},{'ab'[i % 2]},{i % 3}\n" for i in range(60)))
    edges.write_text("from,to\n" + "".join(f"{i},{(i + 2) % 60}\n" for i in range(60)))
    study = Study(tmp_path)
    graph = ["dataset=table", "dataset.name=shop", f"dataset.nodes={nodes}"]
    graph += [f"dataset.edges={edges}"]
    quick = "train.epochs=2", "sweep.workers=1", "threads=1"
    assert study.run(*graph, "regularizer=ls", "seed=0,1", *quick) == 0
    printed = capsys.readouterr().out.splitlines()
    assert any(line.startswith("shop. Best of 2 on validation") for line in printed)

    for row in study.rows("final"):
        result = RunFolder.under(study.root, row.id).read_result()
        assert float(row.nll) == pytest.approx(result["before_post"]["test"]["nll"], abs=1e-6)
        assert float(row.nll_temperature) == pytest.approx(
            result["metrics"]["test"]["nll"], abs=1e-6
        )
    assert str(tmp_path) not in (study.out / "runs.csv").read_text()

    again = tmp_path / "again"
    assert main(["study", "--from", str(study.out / "runs.csv"), "--out", str(again)]) == 0
    for name in ("runs.csv", "study-final/accuracy-paired.tex", "study-final/main.tabular.tex"):
        assert (again / name).read_text("utf-8") == (study.out / name).read_text("utf-8")

    (verdict,) = (line for line in printed if line.startswith("shop. Best"))
    assert "standard error" in verdict and verdict in capsys.readouterr().out

    command = shlex.split(printed[-1].partition(": smoothgraph")[2])
    assert f"output_root={study.root}" in command
    assert main([*command, "--dry-run"]) == 0
    assert "1 job (1 done)" in capsys.readouterr().out
