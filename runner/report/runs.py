"""Reads sweeps and runs from an output folder. A damaged file costs only what it holds."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from propagation.errors import InputError
from runner.store import Row, RunFolder, failure, manifest, published, states
from runner.store.result import Result

MALFORMED = (OSError, ValueError, LookupError, TypeError)


class Entry(BaseModel, coerce_numbers_to_str=True):
    """What a sweep's manifest says of a job. `sweep/plan.py` writes it."""

    id: str | None = None
    names: dict[str, str]
    display_names: dict[str, str | None] = {}
    edition: str | None = None
    preset: str | None = None
    overrides: list[str] = []
    axes: Row = {}
    changes: Row = {}
    missing: list[str] = []
    statistics: Row = {}


@dataclass(frozen=True)
class Run:
    """`state` is one of `store/states.py`, or OOM, as the papers' tables write it."""

    entry: Entry
    state: str
    result: Result | None = None
    problem: str | None = None

    @property
    def data_name(self) -> str:
        """With Reddit's edition, which older manifests hold only as an override."""
        edition = "sparse" if "dataset.edition=sparse" in self.entry.overrides else "dense"
        name = self.entry.names["dataset"]
        return published.name_of({"name": name, "edition": self.entry.edition or edition})

    @property
    def differences(self) -> list[str] | None:
        """Of its data from the published graph, as far as it has been read. None is unknown."""
        if self.result:
            return self.result.differences
        return published.differences(self.data_name, self.entry.statistics)


@dataclass(frozen=True)
class Sweep:
    name: str
    experiment: Row
    runs: list[Run]


def read_run(folder: RunFolder, entry: Entry | None = None) -> Run:
    """A run outside a sweep has no entry in a manifest, and gets one from its result."""
    status = states.examine(folder)
    entry = entry or Entry(names={})
    if result := status.result:
        shown = {key: result.config[key].get("display_name") for key in result.names}
        known = {
            "names": entry.names or result.names,
            # The manifest's come last, since they may be newer than the run.
            "display_names": shown | entry.display_names,
            "edition": result.data.get("edition", "dense"),
            "preset": result.config["preset"]["source"],
        }
        return Run(entry.model_copy(update=known), "done", result)
    if status.out_of_memory:
        return Run(entry, "OOM")
    if status.state == "failed":
        problem = f"Failed: {status.problem} See {failure.path_in(folder)}"
        return Run(entry, "failed", problem=problem)
    return Run(entry, status.state, problem=status.problem)


def read_sweep(output_root: Path, path: Path) -> Sweep:
    found = manifest.read(path)
    try:
        runs = [_run_of(output_root, Entry(**job)) for job in found["jobs"]]
    except MALFORMED:
        raise InputError(f"{path} is damaged. Run that sweep again, or delete the file.") from None
    _share_checks([run.result for run in runs if run.result])
    return Sweep(found["name"], found["experiment"], runs)


def _share_checks(results: list[Result]) -> None:
    """Older runs did not record whether their data is the published graph.

    They take the finding of a newer run that read the same files.
    """
    checked = [result for result in results if result.data_differences is not None]
    findings = {(r.data["name"], r.data["content"]): r.data_differences for r in checked}
    for result in results:
        if result.data_differences is None:
            result.data_differences = findings.get((result.data["name"], result.data["content"]))


def _run_of(output_root: Path, entry: Entry) -> Run:
    if entry.missing:
        problem = f"No data for {entry.names['dataset']}: {entry.missing[0]} is absent."
        return Run(entry, "lacking data", problem=problem)
    if entry.id is None:
        return Run(entry, "lacking data")
    return read_run(RunFolder.under(output_root, entry.id), entry)


def outside(sweeps: Iterable[Sweep], output_root: Path) -> list[Run]:
    """The runs that have a result.json and belong to none of the sweeps."""
    known = {run.entry.id for sweep in sweeps for run in sweep.runs}
    folders = sorted(path.parent for path in output_root.glob("runs/*/result.json"))
    return [read_run(RunFolder(folder)) for folder in folders if folder.name not in known]
