"""runs.csv: a row per finished run, from which the tables can be made again without the runs.

docs/reports.md explains each column.
"""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, FiniteFloat, ValidationError, create_model

from propagation.bounds import Fraction, Natural
from propagation.errors import InputError
from runner.config.settings import Score
from runner.report.groups import RESUMED, Group, bucket, changed_code
from runner.report.runs import INPUTS, Entry, Record, Run, Sweep, sets_task, shown
from runner.store import Row, code
from runner.store.cache import digest
from runner.store.manifest import by_key
from runner.store.metrics import COSTS, METRICS
from runner.store.result import NAMES, Noise
from runner.store.spreadsheet import as_text, csv_text
from runner.sweep.grid import METHOD
from runner.sweep.methods import BASELINE


class _Columns(BaseModel):
    dataset: str
    split: str
    data: str
    overrides: str = ""
    stage: Literal["tuning", "final"]
    backbone: str
    regularizer: str
    variant: str = ""
    tuned: str = ""
    seed: Natural
    id: str
    valid_accuracy: Fraction
    accuracy: Fraction | None = None
    nll: FiniteFloat | None = None
    ece: Fraction | None = None
    nll_temperature: FiniteFloat | None = None
    ece_temperature: Fraction | None = None
    label_bias: Fraction | None = None
    metric: Score = "accuracy"
    valid_score: Fraction | None = None
    score: Fraction | None = None
    code: str = ""
    method: str = ""
    split_seed: Natural = 0
    inputs: str = ""
    device: str = ""
    parameters: Natural | None = None
    evaluations: Natural = 0
    chance: Fraction | None = None
    valid_noise: Noise | None = None


ON_TEST = [name for name in METRICS if name not in ("valid", "seconds")]
NUMBERS = [*ON_TEST, *(cost.name for cost in COSTS), "valid_accuracy"]
_FURTHER: Row = {n: (FiniteFloat | None, None) for n in NUMBERS if n not in _Columns.model_fields}
_ROW = create_model("RunRow", __base__=_Columns, **_FURTHER)
COLUMNS = list(_ROW.model_fields)
"""The keys that a sweep varies follow them."""


def text(groups: Sequence[Group]) -> str:
    keys = list(dict.fromkeys(key for g in groups for key in g.extras if key not in COLUMNS))
    keys += ["code_hash"] * bool(changed_code(groups))
    rows = {}
    for stage in ("tuning", "final"):
        for group in groups:
            for run in group.trials if stage == "tuning" else group.runs:
                if record := run.record:
                    cells = {key: group.labels.get(key, group.value(key)) for key in keys}
                    cells |= (
                        {"stage": stage} | _settings(group, run, record) | _numbers(record, stage)
                    )
                    rows[record.id, id(group)] = [cells.get(name) for name in (*COLUMNS, *keys)]
    return csv_text([[*COLUMNS, *keys], *rows.values()])


def _settings(group: Group, run: Run, record: Record) -> Row:
    entry, (split_seed, seed) = run.entry, record.replicate
    given = {
        k: v for k, v in group.overrides.items() if k in entry.own or k not in (*NAMES, METHOD)
    }
    compared = {*group.labels, *entry.own, "recipe"}
    variant = {key: value for key, value in given.items() if key in compared}
    variant |= {key: value for key, value in group.extras.items() if key != "code"}
    rest = {key: value for key, value in given.items() if key not in compared}
    inputs = {key: value for key, value in record.settings.items() if key in INPUTS}
    texts = {"variant": variant, "overrides": rest, "tuned": entry.tuned or {}}
    mark = f" ({group.mark})" if group.mark else ""
    return {
        **entry.names,
        **{name: _joined(keys) for name, keys in texts.items()},
        **{"dataset": run.data_name + mark, METHOD: group.labels.get(METHOD), "data": record.data},
        **{"id": record.id, "split": record.split, "split_seed": split_seed, "seed": seed},
        **{"inputs": _joined(inputs | record.choices), "device": record.device},
        **{"code": _code(run, record), "code_hash": digest([record.code, record.resumed_from])[:6]},
    }


def _joined(settings: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={shown(value)}" for key, value in settings.items())


def _numbers(record: Record, stage: str) -> Row:
    """A tuning run has no test scores."""
    cells: Row = record.numbers | {"score": record.numbers.get(record.metric)}
    if stage == "tuning":
        cells |= dict.fromkeys([*ON_TEST, "score"])
    elif record.settings.get("post.name") == "temperature" and "nll_before_post" in cells:
        for name in ("nll", "ece"):
            cells |= {f"{name}_temperature": cells[name], name: cells[f"{name}_before_post"]}
    cells |= {
        "metric": record.metric,
        "valid_score": record.numbers["valid"],
        "chance": record.chance,
    }
    noise = " ".join(map(str, record.noise or ()))
    return cells | {"evaluations": record.evaluations, "valid_noise": noise}


def _code(run: Run, record: Record) -> str:
    """A cell has no room for every file's hash, so the files that all runs share get one."""
    hashes = dict(record.code)
    if run.result:
        shared = {name: hashes.pop(name) for name in code.running(code.TRAINER) if name in hashes}
        hashes = {code.TRAINER: digest(shared)} | hashes if shared else hashes
    hashes |= {RESUMED: record.resumed_from} if record.resumed_from else {}
    return "; ".join(f"{name}={found[:6]}" for name, found in hashes.items())


def read(paths: Sequence[Path]) -> Sweep:
    """The files joined as a study. A row that several of them hold counts once."""
    files = [list(_read(path)) for path in paths]
    same = (*NAMES, METHOD, "variant", "stage", "id", "data", "seed", "valid_accuracy", "accuracy")
    rows = [own[0] for own in bucket(chain(*files), lambda row: tuple(map(row.get, same))).values()]
    runs: list[Run] = []
    for task, own in bucket(rows, _task).items():
        if conflict := _conflict(
            own, [[row for row in file if _task(row) == task] for file in files]
        ):
            raise InputError(
                f"The rows of {' '.join(task)} in {', '.join(map(str, paths))} {conflict}. "
                "Join studies of other graphs only, or give each its own dataset.name."
            )
        methods = bucket((row for row in own if row["stage"] == "final"), _method).values()
        for found in methods:  # A method that lacks a run is incomplete, and gets no rank.
            runs += map(_run, found)
            runs += [Run(runs[-1].entry, "missing")] * (max(map(len, methods)) - len(found))
    if not runs:
        raise InputError("These files hold no final run. Finish the study first.")
    trials = [_run(row) for row in rows if row["stage"] == "tuning"]
    return Sweep("study-final", {"report": {"title": "Study"}}, runs, trials)


def _task(row: Row) -> tuple[str, ...]:
    return row["dataset"], *(f"{k}={v}" for k, v in _by_key(row["variant"]).items() if sets_task(k))


def _method(row: Row) -> tuple[str, ...]:
    return row[METHOD], row["backbone"], row["regularizer"], row["variant"]


def _conflict(task: Sequence[Row], by_file: Sequence[Sequence[Row]]) -> str | None:
    """The methods of one study may differ in their data, as a preset may normalise it."""
    trained = ([row for row in file if row["backbone"] != BASELINE] for file in by_file)
    setups = [{(r["data"], r["overrides"], r["metric"]) for r in file} for file in trained if file]
    if setups and not set.intersection(*setups):
        return "differ in their data or overrides"
    final = [row for row in task if row["stage"] == "final"]
    for seeds in bucket(final, lambda row: (_method(row), row["split_seed"])).values():
        if len({row["tuned"] for row in seeds}) > 1:
            return (
                f"differ in the settings chosen for {seeds[0][METHOD] or seeds[0]['regularizer']}"
            )
        if len({row["seed"] for row in seeds}) < len(seeds):
            return "have two results for one run"
    if {row["seed"] for row in final} & {row["seed"] for row in task if row["stage"] == "tuning"}:
        return "use a seed for both tuning and measuring"
    return None


def _run(row: Row) -> Run:
    numbers = {name: row[name] for name in NUMBERS}
    numbers["valid"] = row["valid_accuracy"] if row["valid_score"] is None else row["valid_score"]
    numbers |= {} if row["score"] is None else {row["metric"]: row["score"]}
    settings = inputs = _by_key(row["inputs"])
    if row["nll_temperature"] is not None:
        settings = inputs | {"post.name": "temperature"}
        for name in ("nll", "ece"):
            numbers |= {name: row[f"{name}_temperature"], f"{name}_before_post": row[name]}
    hashes = dict(part.partition("=")[::2] for part in (row["code"] or code.UNRECORDED).split("; "))
    record = Record(
        **{name: row[name] for name in ("id", "split", "data", "metric", "evaluations", "chance")},
        replicate=(row["split_seed"], row["seed"]),
        numbers={name: value for name, value in numbers.items() if value is not None},
        settings=settings,
        choices={key: value for key, value in inputs.items() if key not in INPUTS},
        resumed_from=hashes.pop(RESUMED, None),
        code=hashes,
        device=row["device"] or None,
        noise=row["valid_noise"],
    )
    names, variant = {key: row[key] for key in NAMES}, _by_key(row["variant"])
    axes = names | ({METHOD: row[METHOD]} if row[METHOD] else {}) | variant
    if "recipe" in variant and not row[METHOD]:  # It chose the regularizer.
        del axes["regularizer"]
    entry = Entry(
        names=names,
        axes=axes,
        overrides=_apart(row["overrides"]),
        own=list(variant) if row[METHOD] else [],
        tuned=_by_key(row["tuned"]),
    )
    return Run(entry, "done", record)


def _read(path: Path) -> Iterator[Row]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.DictReader(file, strict=True, skipinitialspace=True)
            rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or ()]
            for line, cells in enumerate(rows, 2):
                if any(cells.values()):
                    yield _parsed(cells, f"{path}, line {line}")
    except (UnicodeError, csv.Error):
        raise InputError(f"{path} is not UTF-8 CSV. Give it as the study wrote it.") from None


def _parsed(cells: dict[Any, Any], place: str) -> Row:
    remedy = "Give the file as the study wrote it, with commas between its cells."
    if None in cells or None in cells.values():
        raise InputError(f"{place} has another number of cells than the header. {remedy}")
    # Empty cells take their defaults, unless the tables need them.
    given: Row = {name: _unmarked(cell.strip()) for name, cell in cells.items() if cell}
    given = _upgraded(given) if METHOD not in cells else given
    needed = ["valid_score"] * (given.get("metric", "accuracy") != "accuracy")
    if given.get("stage") == "final":
        needed += ["accuracy", "nll", "ece", *["score"] * len(needed)]
    given["valid_noise"] = given.get("valid_noise", "").split() or None
    try:
        return _ROW.model_validate(dict.fromkeys(needed, "") | given).model_dump()
    except ValidationError as error:
        name = error.errors()[0]["loc"][0]
        raise InputError(f"{place}: {name} cannot be '{cells.get(name, '')}'. {remedy}") from None


def _upgraded(cells: Row) -> Row:
    """Earlier releases had a column `balanced` and further stages, and named a split only once."""
    if cells.get("balanced", "").lower() == "true":
        cells["variant"] = "backbone.balanced=true"
    if cells.get("stage") == "recipe":
        cells |= {"regularizer": cells.pop("tuned", "")}
    if cells.get("stage") in ("ablation", "recipe"):
        cells["stage"] = "final"
    if cells.get("split") == "full":
        cells["overrides"] = f"dataset.split=full {cells.get('overrides', '')}".strip()
    return cells


def _apart(overrides: str) -> list[str]:
    """A value may hold spaces, so the text is cut only before a key."""
    return list(filter(None, re.split(r"\s+(?=[+~]*[\w.@/]+=)", overrides.strip())))


def _by_key(overrides: str) -> dict[str, str]:
    return by_key(_apart(overrides))


def _unmarked(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if cell and as_text(cell[1:]) == cell else cell
