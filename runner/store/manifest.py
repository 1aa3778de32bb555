"""OUTPUT_ROOT/sweeps/NAME.json: a sweep's jobs, for `status` and `report`."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from propagation.errors import InputError
from runner.store.folder import Row, write_text

FORMAT = 1


def write(output_root: Path, sweep: Row) -> None:
    """`sweep` holds the `name`, the `experiment` section, the `jobs` and a study's `trials`."""
    folder = output_root / "sweeps"
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / f"{sweep['name']}.json", json.dumps({"format": FORMAT, **sweep}))


def paths(output_root: Path) -> dict[str, Path]:
    """Every sweep's file by its name, the latest last."""
    found = sorted(output_root.glob("sweeps/[!.]*.json"), key=lambda path: path.stat().st_mtime)
    return {path.stem: path for path in found}


def named(output_root: Path, name: str) -> Row:
    known = paths(output_root)
    if name not in known:
        choices = f"Choose from: {', '.join(known)}." if known else "Run it first."
        raise InputError(f"{output_root} holds no sweep named {name}. {choices}")
    return read(known[name])


def read(path: Path) -> Row:
    try:
        found = json.loads(path.read_bytes())
        version = int(found["format"])
        if version <= FORMAT:
            jobs = [job | {"id": job["id"], "axes": dict(job["axes"])} for job in found["jobs"]]
            experiment, trials = dict(found["experiment"]), list(found.get("trials", []))
            layout = experiment.get("report")
            if isinstance(layout, dict) and layout.get("view") == "study" and len(experiment) == 1:
                jobs = [_with_tuned(job, layout.get("along", ())) for job in jobs]
            return {"name": path.stem, "experiment": experiment, "jobs": jobs, "trials": trials}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Run that sweep again, or delete the file.") from None
    raise InputError(f"{path} has the newer format {version}. Upgrade smoothgraph.")


def _with_tuned(job: Row, compared: Sequence[str]) -> Row:
    """An earlier release's study had the view `study`, and its tuned keys among the axes."""
    kept = {"dataset", "backbone", "regularizer", "seed", *compared}
    tuned = {k: v for k, v in by_key(job["overrides"]).items() if k in job["axes"].keys() - kept}
    axes = {key: value for key, value in job["axes"].items() if key not in tuned}
    return job | {"axes": axes, "tuned": tuned}


def by_key(overrides: Iterable[str]) -> dict[str, str]:
    """Each override's value, as it was written."""
    return {key.lstrip("+"): value for key, _, value in (o.partition("=") for o in overrides)}


def label(axes: Row) -> str:
    return " ".join(f"{key}={value}" for key, value in axes.items()) or "the default run"
