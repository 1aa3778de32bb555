"""OUTPUT_ROOT/sweeps/NAME.json: a sweep's jobs, for `status` and `report`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

from propagation.errors import InputError
from runner.store import Row, write_text

if TYPE_CHECKING:
    from runner.sweep.plan import Job, Plan

FORMAT = 1


def of(plan: Plan) -> Row:
    jobs = [_entry(job) for job in plan.jobs]
    return {"format": FORMAT, "name": plan.name, "experiment": plan.experiment, "jobs": jobs}


def write(plan: Plan) -> None:
    folder = plan.output_root / "sweeps"
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / f"{plan.name}.json", json.dumps(of(plan)))


def paths(output_root: Path) -> dict[str, Path]:
    """Every sweep's file by its name, the latest last."""
    found = sorted(output_root.glob("sweeps/[!.]*.json"), key=lambda path: path.stat().st_mtime)
    return {path.stem: path for path in found}


def read(path: Path) -> Row:
    try:
        found = json.loads(path.read_bytes())
        if (version := int(found["format"])) <= FORMAT:
            jobs = [job | {"id": job["id"], "axes": dict(job["axes"])} for job in found["jobs"]]
            return {"name": path.stem, "experiment": dict(found["experiment"]), "jobs": jobs}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Run that sweep again, or delete the file.") from None
    raise InputError(f"{path} has the newer format {version}. Upgrade smoothgraph.")


def label(axes: Row) -> str:
    return " ".join(f"{key}={value}" for key, value in axes.items()) or "the default run"


def _entry(job: Job) -> Row:
    entry = {
        "axes": job.axes,
        "overrides": job.overrides,
        "names": {key: job.config[key]["name"] for key in ("dataset", "backbone", "regularizer")},
        "seed": job.config["seed"],
        "id": job.id,
        "missing": job.missing,
    }
    return entry if job.statistics is None else entry | {"statistics": job.statistics}
