"""How far a job has come. `status`, sweeps and reports all use these words."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from filelock import Timeout

from propagation.errors import InputError
from runner.store import failure
from runner.store.folder import Row, RunFolder
from runner.store.result import Result

State = Literal["done", "running", "interrupted", "failed", "damaged", "to do", "lacking data"]
STATES = get_args(State)


@dataclass(frozen=True)
class Status:
    """A run that is done has a `result`. One that is failed or damaged has a `problem`."""

    state: State
    result: Result | None = None
    problem: str | None = None
    out_of_memory: bool = False


def examine(folder: RunFolder) -> Status:
    if folder.finished:
        try:
            return Status("done", Result.read(folder))
        except (InputError, OSError) as error:
            return Status("damaged", problem=failure.explain(error) or str(error))
    if is_locked(folder):
        return Status("running")
    if reason := failure.read(folder):
        return Status("failed", problem=reason.message, out_of_memory=reason.kind == "oom")
    if failure.path_in(folder).exists():
        return Status("failed", problem=f"{failure.path_in(folder)} is damaged.")
    return Status("interrupted" if folder.config.exists() else "to do")


def of_run(folder: RunFolder) -> State:
    return examine(folder).state


def of_jobs(manifest: Row, output_root: Path) -> list[State]:
    def state(job: Row) -> State:
        if job["id"] is None:
            return "to do" if job.get("waits") and not job["missing"] else "lacking data"
        if not manifest["experiment"].get("train", True):
            return "done" if "statistics" in job else "to do"
        return of_run(RunFolder.under(output_root, job["id"]))

    return [state(job) for job in manifest["jobs"]]


def headline(name: str, states: Sequence[str]) -> str:
    counts = Counter(states)
    listed = ", ".join(f"{counts[state]} {state}" for state in STATES if counts[state])
    return f"{name}: {len(states)} job{'s' * (len(states) != 1)} ({listed})"


def is_locked(folder: RunFolder) -> bool:
    lock = folder.lock()
    if not Path(lock.lock_file).exists():
        return False
    # A folder that cannot be written cannot be probed.
    with suppress(OSError):
        try:
            with lock.acquire(blocking=False):
                return False
        except Timeout:
            return True
    return False
