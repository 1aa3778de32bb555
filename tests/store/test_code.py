"""Old scores are never reported for new code."""

import json
import os
import py_compile
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import pytest

from regularizers.plain import Plain
from runner.config.settings import Settings
from runner.data import storage
from runner.store import code
from runner.store.cache import DiskCache
from runner.store.identity import RunSpec
from runner.sweep.local import Worker
from runner.training.learner import Learner
from runner.training.run import run
from tests.store.test_migration import NETWORK, SETTINGS, STORED, TABLE
from tests.support.harness import REPOSITORY, refusal, smoothgraph, succeeds
from tests.support.runs import Crash, changed, interrupted, small

DATA = {"name": "any", "content": "0123"}
COMMAND = ["train", "--config-dir", "mine", *SETTINGS, "regularizer=tilted"]
FILES = {
    "regularizer/tilted.yaml": "# @package _global_\n"
    "regularizer: {name: tilted, _target_: tilted.Tilted}",
    "tilted.py": """
import torch
from regularizers.uniform import LabelSmoothing
from tools.shares import SHARES

class Tilted(LabelSmoothing):
    def soft_labels(self, nodes):
        return torch.tensor(SHARES).expand(len(nodes), -1)
""",
    "tools/shares.py": "from .inner.values import SHARES",
    "tools/inner/values.py": "SHARES = [1.0, 0.0, 0.0]",
    "unused.py": "",
}


@pytest.fixture
def edit(stage, monkeypatch):
    """Writes the user's folder. The function changes a module that `tilted` imports indirectly."""
    for name, text in FILES.items():
        Path("mine", name).parent.mkdir(parents=True, exist_ok=True)
        Path("mine", name).write_text(text)
    monkeypatch.syspath_prepend(stage.path / "mine")
    yield lambda: Path("mine/tools/inner/values.py").write_text("SHARES = [0.0, 0.25, 0.75]")
    for name in [name for name in sys.modules if name.partition(".")[0] in ("tilted", "tools")]:
        del sys.modules[name]


def test_the_id_follows_what_decides_the_result_and_nothing_else():
    def run_id(config, data=DATA):
        return RunSpec.of(Settings.of(config), data).id

    config = small("graphsage")
    idle = {"output_root": "x", "data_root": "y", "cache_root": "z", "device": "cuda", "threads": 7}
    idle |= {"tracker.name": "other", "train.checkpoint_seconds": 1, "backbone.layers": 2.0}
    assert run_id(dict(reversed(changed(config, idle).items()))) == run_id(config)
    decisive = {"seed": 1, "precision": "bf16", "train.lr": 1, "train.processes": 2}
    decisive |= {"backbone.fanouts": [2, 3], "regularizer.steps": 9, "pacing.rate": 1}
    ids = [run_id(changed(config, {key: value})) for key, value in decisive.items()]
    ids += [run_id(config), run_id(config, DATA | {"content": "4567"})]
    assert len(set(ids)) == len(ids)


EDITS_IN_A_CLONE = """
import sys
from pathlib import Path
from runner.compose import compose
from runner.config.settings import Settings
from runner.store.identity import RunSpec

config = compose(["backbone=graphsage", "regularizer=als"])
first = RunSpec.of(Settings.of(config), {}).id
for file in map(Path, sys.argv[1:]):
    text = file.read_text()
    file.write_text(text.replace(3 * '"', 3 * '"' + "Reworded. ", 1) + "\\n# A comment.\\n")
    assert RunSpec.of(Settings.of(config), {}).id == first, file
    file.write_text(text + "EDITED = True\\n")
    if RunSpec.of(Settings.of(config), {}).id != first:
        print(file)
    file.write_text(text)
assert "torch" not in sys.modules
"""
COMPUTING = [
    "regularizers/als.py",
    "regularizers/pacing.py",
    "backbones/graphsage.py",
    "backbones/base.py",
    "propagation/diffusion.py",
    "propagation/kernels/cpu/masks.py",
    "propagation/kernels/gpu/masks.py",
    "runner/training/loop.py",
    "runner/scores.py",
    "runner/data/synthetic.py",
    "runner/data/splits.py",
]
BYSTANDING = [
    "regularizers/teacher.py",
    "regularizers/uniform.py",
    "backbones/gat.py",
    "backbones/sign.py",
    "propagation/gfpush.py",
    "propagation/correct_smooth.py",
    "runner/data/planetoid.py",
    "runner/data/table/__init__.py",
    "runner/data/download.py",
    "runner/report/tables.py",
    "runner/commands/train.py",
    "runner/tracking/recorder.py",
    "runner/sweep/plan.py",
]


def test_an_edit_in_a_clone_counts_if_it_changes_code_that_the_run_uses(tmp_path):
    for package in (*code.PACKAGES, "conf"):
        ignored = shutil.ignore_patterns("*.nb?")
        shutil.copytree(REPOSITORY / package, tmp_path / package, ignore=ignored)
    command = [sys.executable, "-c", EDITS_IN_A_CLONE, *COMPUTING, *BYSTANDING]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    shown = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (shown.stdout.split(), shown.stderr) == (COMPUTING, "")


def test_cached_preprocessing_follows_the_code_that_computes_it(stage, edit):
    Path("mine/tools/step.py").write_text(
        "import torch\nfrom tools.shares import SHARES\n"
        "def shares(graph): return graph.cached('shares', {}, lambda: torch.tensor(SHARES))"
    )
    source = (
        Path("mine/tilted.py").read_text().replace("shares import SHARES", "step import shares")
    )
    Path("mine/tilted.py").write_text(source.replace("torch.tensor(SHARES)", "shares(self.graph)"))
    succeeds(*COMMAND)
    edit()
    succeeds(*COMMAND)
    old, new = stage.runs()
    assert new.rows("metrics") != old.rows("metrics")


def test_a_file_that_is_edited_during_start_up_is_refused(stage, monkeypatch):
    shutil.copytree(STORED / "5cc1600", stage.path, dirs_exist_ok=True)
    to_arrays, original = storage.to_arrays, Path("edges.csv").read_text()

    def editing(*arguments):
        Path("edges.csv").write_text(original + "0,1\n")
        return to_arrays(*arguments)

    monkeypatch.setattr(storage, "to_arrays", editing)
    assert "changed meanwhile" in refusal("train", *TABLE, *NETWORK)
    assert not any(run.finished for run in stage.runs())
    assert not list(stage.path.glob("cache/graph/*/*"))


def test_an_edit_to_an_imported_module_trains_again(stage, edit, caplog):
    succeeds(*COMMAND)
    (old,) = stage.runs()
    Path("mine/unused.py").write_text("EDITED = True")
    assert succeeds(*COMMAND).startswith("Skipped")
    edit()
    assert not succeeds(*COMMAND).startswith("Skipped")
    (new,) = set(stage.runs()) - {old}
    assert new.rows("metrics") != old.rows("metrics")
    assert "other code: tools/inner/values.py. " in caplog.text
    assert "different code: tools/inner/values.py." in succeeds("report")

    Path("mine/tools/shares.py").write_text("SHARES = [0.5, 0.5, 0.0]")
    for flags in (["--reuse"], []):
        assert succeeds(*COMMAND, *flags).endswith(f"{new.path}\n")
    assert set(stage.runs()) == {old, new}


def test_a_sweep_trains_again_after_an_edit(stage, edit):
    succeeds(*COMMAND)
    (old,) = stage.runs()
    edit()
    succeeds(*COMMAND, "-m")
    (new,) = stage.jobs()
    assert new.finished
    assert new.rows("metrics") != old.rows("metrics")


@pytest.mark.parametrize("before_job", [1, 2])
def test_an_edit_during_a_sweep_is_not_stored_under_the_planned_id(
    stage, edit, monkeypatch, before_job
):
    """A worker that has imported the planned code goes on with it. Another one refuses."""
    send, sent = Worker.send, []

    def send_after_an_edit(worker, task):
        sent.append(task)
        if len(sent) == before_job:
            edit()
        send(worker, task)

    succeeds(*COMMAND, "seed=1", "output_root=before")
    monkeypatch.setattr(Worker, "send", send_after_an_edit)
    outcome = smoothgraph(*COMMAND, "-m", "seed=0,1", "sweep.workers=1")
    if before_job == 1:
        assert "tools/inner/values.py changed during this command" in outcome.err
        assert not any(run.finished for run in stage.runs())
    else:
        last = stage.jobs()[1]
        assert last.rows("metrics") == last.under("before", last.path.name).rows("metrics")


def test_edited_code_does_not_resume_an_old_checkpoint(stage, edit, monkeypatch):
    with monkeypatch.context() as crashing, pytest.raises(Crash):
        crashing.setattr(Learner, "step", interrupted(3)[0])
        succeeds(*COMMAND, "train.checkpoint_seconds=0")
    assert stage.runs()[0].checkpoint.exists()
    edit()
    step, taken = interrupted(None)
    monkeypatch.setattr(Learner, "step", step)
    succeeds(*COMMAND)
    assert taken[0] == 0


def test_an_edit_to_what_a_reader_imports_reads_the_data_again(stage, edit):
    Path("mine/dataset").mkdir()
    Path("mine/dataset/made.yaml").write_text(
        "defaults: [common/keys@_here_, _self_]\nname: made\n_target_: tools.made.read"
    )
    Path("mine/tools/made.py").write_text(
        "from tools.shares import SHARES\n"
        "import numpy as np\n"
        "from runner.data import RawGraph\n"
        "def read(data_root):\n"
        "    nodes = np.arange(60)\n"
        "    labels = nodes % (2 + SHARES.index(max(SHARES)))\n"
        "    return RawGraph(edges=np.stack([nodes, nodes[::-1]]), labels=labels,"
        " features=np.eye(60, dtype='f'))\n"
    )
    command = ["train", "--config-dir", "mine", "dataset=made", *SETTINGS[5:]]
    succeeds(*command)
    edit()
    succeeds(*command)
    assert {len(run.read_result()["class_names"]) for run in stage.runs()} == {2, 4}


def test_a_class_without_a_file_is_trained_anew_unless_reused(places, monkeypatch):
    notebook = ModuleType("notebook")
    notebook.Mine = type("Mine", (Plain,), {"__module__": "notebook"})
    monkeypatch.setitem(sys.modules, "notebook", notebook)
    config = small("mlp", "plain", {"regularizer._target_": "notebook.Mine"}) | places
    first, second = run(config), run(config)
    assert first.path != second.path and not second.skipped
    assert run(config, reuse=True).skipped


def on_disk_afresh(*names):
    """As a new command finds it. In this process, the user's modules may be loaded already."""
    script = f"from runner.store import code; print(code.on_disk({names}))"
    environment = os.environ | {"PYTHONPATH": f"{REPOSITORY}{os.pathsep}mine"}
    return subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)


@pytest.mark.parametrize(
    "source",
    [
        "import sys\nsys.path.insert(0, 'lib')\nimport helper",
        "import set_paths\nfrom helper import X",
        "import sys\ndef f():\n    sys.path.append('lib')\n    import helper",
        "import importlib, set_paths\nimportlib.import_module('helper')",
    ],
)
def test_a_helper_counts_however_it_is_found(stage, source):
    for folder in ("mine", "lib"):
        Path(folder).mkdir()
    Path("mine/method.py").write_text(source)
    Path("mine/set_paths.py").write_text("from site import addsitedir\naddsitedir('lib')")
    Path("lib/helper.py").write_text("X = 1")
    first = on_disk_afresh("method.Method")
    assert "def f" in source or on_disk_afresh("method.Method") == first
    Path("lib/helper.py").write_text("X = 2")
    assert on_disk_afresh("method.Method") != first


@pytest.mark.parametrize("room", ["", "report/"])
def test_a_target_counts_anywhere_under_runner(tmp_path, monkeypatch, room):
    monkeypatch.setattr(find_spec("runner"), "submodule_search_locations", [str(tmp_path)])
    (tmp_path / room).mkdir(exist_ok=True)
    (tmp_path / room / "mine.py").write_text("from . import helper")
    (tmp_path / room / "helper.py").write_text("X = 1")
    prefix = f"runner.{room.replace('/', '.')}"
    assert code.on_disk([f"{prefix}mine.Mine"]).keys() >= {f"{prefix}mine", f"{prefix}helper"}


def test_a_variant_of_equal_size_and_time_runs_its_own_bytecode(stage, edit):
    values, variant = Path("mine/tools/inner/values.py"), Path("variant.py")
    py_compile.compile(values)
    variant.write_text("SHARES = [0.0, 0.0, 1.0]")
    shutil.copystat(values, variant)
    variant.replace(values)
    succeeds(*COMMAND)
    assert sys.modules["tilted"].SHARES == [0, 0, 1]


def test_a_subclass_has_its_own_cache_entries(tmp_path):
    @dataclass
    class Base:
        def as_method(self):
            return {"value": np.array(self.number())}

        def as_closure(self):
            return lambda: {"value": np.array(self.number())}

        def number(self):
            return 1

    @dataclass
    class Heir(Base):
        factor: int

        def number(self):
            return self.factor

    cache = DiskCache(tmp_path)
    for owner, expected in ((Heir(2), 2), (Base(), 1), (Heir(3), 3)):
        for compute in (owner.as_method, owner.as_closure()):
            assert cache("numbers", {}, compute)["value"] == expected


def test_reuse_takes_the_run_whose_own_files_agree(stage, edit, caplog):
    succeeds(*COMMAND)
    (first,) = stage.runs()
    edit()
    succeeds(*COMMAND)
    Path("mine/tools/inner/values.py").write_text(FILES["tools/inner/values.py"])
    for run_folder in stage.runs():  # An upgrade gives the shared code other hashes and new ids.
        result = run_folder.read_result()
        result["code"]["runner.training.loop"] = "older"
        run_folder.result.write_text(json.dumps(result))
        os.utime(run_folder.result, (0, 1 if run_folder == first else 2))
        run_folder.path.rename(f"{run_folder.path}_old")
    assert succeeds(*COMMAND, "--reuse").endswith(f"{first.path}_old\n")
    assert "differs in: runner/training/loop.py." in caplog.text


def test_reuse_takes_a_run_that_lacks_a_new_key_at_its_default(stage, edit):
    succeeds(*COMMAND)
    (old,) = stage.runs()
    source = FILES["tilted.py"].replace("    def soft", "    power: float = 2 / 2\n    def soft")
    Path("mine/tilted.py").write_text(source)
    del sys.modules["tilted"]
    assert succeeds(*COMMAND, "+regularizer.power=1", "--reuse").endswith(f"{old.path}\n")
    assert not succeeds(*COMMAND, "+regularizer.power=2", "--reuse").startswith("Skipped")


def test_a_run_keeps_the_users_source(stage, edit):
    succeeds(*COMMAND)
    (run_folder,) = stage.runs()
    kept = {
        str(p.relative_to(run_folder.source)): p.read_text()
        for p in run_folder.source.rglob("*.py")
    }
    assert kept == {
        name: text for name, text in FILES.items() if name.startswith(("tilted", "tools"))
    }


def test_reuse_leaves_a_run_whose_table_is_read_otherwise_today(stage, monkeypatch, caplog):
    shutil.copytree(STORED / "5cc1600", stage.path, dirs_exist_ok=True)
    nodes = pd.read_csv("nodes.csv").drop(columns="train_mask")
    nodes.assign(twin=nodes["label"]).to_csv("nodes.csv", index=False)
    succeeds("train", *TABLE, *NETWORK, "dataset.number_columns=[x,y,twin]")
    (old,) = stage.runs()
    # As a release would have stored it that took the label's copy for a feature by itself.
    result = old.read_result()
    result["config"]["dataset"]["number_columns"] = None
    del result["data"]["number_columns"]
    old.result.write_text(json.dumps(result))
    succeeds("predict", old.path, "--out", "found.csv")
    assert not succeeds("train", *TABLE, *NETWORK, "--reuse").startswith("Skipped")
    assert f"--reuse leaves out {old.path.name}" in caplog.text
