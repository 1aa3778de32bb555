"""An attempt never touches a finished run."""

from pathlib import Path

import pytest

from runner.compose import compose
from runner.run import run
from runner.store import failure
from runner.training.learner import Learner
from tests.store.test_migration import SETTINGS
from tests.support.harness import smoothgraph, succeeds
from tests.support.runs import Crash, interrupted


def files(folder):
    return {path.name: path.read_bytes() for path in folder.path.iterdir()}


def kill():
    raise SystemExit


def test_the_result_outlasts_a_killed_and_then_a_failed_attempt(stage, monkeypatch, caplog):
    config = compose([*SETTINGS, "train.checkpoint_seconds=0"])
    folder = run(config)
    succeeds("predict", folder.path, "--out", folder.path / "mine.csv")
    before = files(folder)
    with monkeypatch.context() as patched:
        patched.setattr(Learner, "step", interrupted(3, kill)[0])
        with pytest.raises(SystemExit):
            run(config, again=True)
    succeeds("predict", folder.path, "--out", "p.csv")
    with monkeypatch.context() as patched, pytest.raises(Crash):
        patched.setattr(Learner, "step", interrupted(5)[0])
        smoothgraph("train", *SETTINGS, "train.checkpoint_seconds=0", "--again")
    assert "Crash" in failure.read(folder.attempt).message
    assert files(folder) == before
    assert run(config).skipped

    assert not run(config, again=True).skipped
    assert "Resuming after step 5" in caplog.text
    changed = {name for name, content in files(folder).items() if before.pop(name) != content}
    assert (changed, before) == ({"result.json"}, {})
    assert not list(stage.root.glob("attempts/*"))


def test_a_refused_sweep_leaves_its_runs_done(stage, monkeypatch):
    folder = run(compose(SETTINGS))
    before = files(folder)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    assert smoothgraph("train", "-m", *SETTINGS, "--again", "device=cuda").status == 1
    assert "(1 done)" in succeeds("status")
    assert files(folder) == before


@pytest.mark.parametrize("renames_done", [0, 1, 2])
def test_a_kill_during_the_replacement_leaves_a_whole_run(stage, monkeypatch, renames_done):
    config = compose(SETTINGS)
    folder, rename, done = run(config), Path.rename, []
    (folder.path / "emb.npy").write_text("whole")

    def dying(path, target):
        if len(done) == renames_done:
            kill()
        done.append(rename(path, target))

    with monkeypatch.context() as patched, pytest.raises(SystemExit):
        patched.setattr(Path, "rename", dying)
        run(config, again=True)
    succeeds("predict", folder.path, "--out", "p.csv")
    assert (folder.path / "emb.npy").read_text() == "whole"
    assert not run(config, again=True).skipped


def test_a_users_files_are_moved_and_never_copied(stage, monkeypatch):
    """A copy could be cut short by a full disk, as that in the leftover attempt was."""
    config = compose(SETTINGS)
    folder = run(config)
    for name in ("emb.npy", "notes.partial", "figures/loss.pdf"):
        (folder.path / name).parent.mkdir(exist_ok=True)
        (folder.path / name).write_text("whole")
    (folder.path / "data").symlink_to("moved elsewhere")
    inode = (folder.path / "emb.npy").stat().st_ino
    folder.attempt.path.mkdir(parents=True)
    (folder.attempt.path / "emb.npy").write_text("who")
    run(config, again=True)
    for name in ("emb.npy", "notes.partial", "figures/loss.pdf"):
        assert (folder.path / name).read_text() == "whole"
    assert (folder.path / "emb.npy").stat().st_ino == inode
    assert (folder.path / "data").is_symlink()
