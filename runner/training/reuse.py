"""Stored runs that have a command's settings and data, but were made by other code."""

import json
import logging
import shutil
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import yaml

from runner.store import code, migration
from runner.store.folder import Row, RunFolder, replacing, write_text
from runner.store.identity import RunSpec, effective, flatten

log = logging.getLogger("smoothgraph")

SPLITS_KEY, ALL_SPLITS = "train.eval_splits", ["train", "valid", "test"]


@dataclass(frozen=True)
class Wish:
    """What to do about stored runs: the flags --again and --reuse.

    `dataset` is a graph in memory, and `old_data` the fingerprint that format 1 gave it.
    """

    again: bool = False
    reuse: bool = False
    old_data: Row | None = None
    dataset: Any = None
    stamps: dict[str, int] = field(default_factory=dict, compare=False)
    """By id, the results that --again replaces. A run that two sweeps share is trained once."""


USUAL = Wish()


def settle(specs: Sequence[RunSpec], wish: Wish, *, dry_run: bool = False) -> list[RunSpec]:
    """The runs that serve these, which may be stored ones that were adopted now or earlier."""
    if wish.again:
        for spec in specs:
            wish.stamps.setdefault(spec.id, spec.folder.stamp or 0)
        return [replace(spec, replaces=wish.stamps[spec.id]) for spec in specs]
    specs = [_adopted(spec) for spec in specs]
    pending = list({spec.id: spec for spec in specs if spec.pending}.values())
    earlier = _earlier_runs(pending, wish) if pending else {}
    if not wish.reuse:
        _announce([(spec, earlier[spec.id]) for spec in pending if spec.id in earlier])
        return specs
    for spec in pending:
        if spec.id in earlier and not dry_run:
            _adopt(spec, earlier[spec.id])
    if adopted := [(spec, earlier[spec.id]) for spec in pending if spec.id in earlier]:
        log.info(
            "--reuse takes %d stored runs. Their code differs in: %s.",
            len(adopted),
            _differing(adopted),
        )
    finished = {id_: run.folder.path.name for id_, run in earlier.items() if run.folder.finished}
    return [replace(spec, id=finished.get(spec.id, spec.id)) for spec in specs]


@dataclass(frozen=True)
class _Stored:
    """`record` has the `config`, `data` and `code`. `time` is that of the result or checkpoint."""

    folder: RunFolder
    record: Row
    time: float


def _pointer(spec: RunSpec) -> Path:
    """Holds the id of the run that --reuse adopted in place of this one."""
    return spec.settings.output_root / "reused" / spec.id


def _adopted(spec: RunSpec) -> RunSpec:
    if spec.folder.finished or not _pointer(spec).exists():
        return spec
    adopted = replace(spec, id=_pointer(spec).read_text())
    return adopted if adopted.folder.finished else spec


def _adopt(spec: RunSpec, run: _Stored) -> None:
    """A finished run is used where it is. An unfinished one is copied, and today's code goes on."""
    if run.folder.finished:
        _pointer(spec).parent.mkdir(exist_ok=True)
        write_text(_pointer(spec), run.folder.path.name)
        return
    with spec.folder.lock():
        if spec.folder.finished or spec.folder.checkpoint.exists():
            return
        spec.folder.path.mkdir(exist_ok=True)
        write_text(spec.folder.resumed_from, run.folder.path.name)
        if migration.is_old(run.record["code"]):
            shutil.copyfile(run.folder.config, spec.folder.path / migration.OLD_CONFIG)
        # Rows and features come before the checkpoint, which counts on them.
        patterns = ("*.jsonl", "s*.pt", migration.OLD_CONFIG)
        files = [file for pattern in patterns for file in run.folder.path.glob(pattern)]
        for file in [*files, run.folder.checkpoint]:
            with file.open("rb") as source, replacing(spec.folder.path / file.name) as copy:
                shutil.copyfileobj(source, copy)


def _announce(pairs: Sequence[tuple[RunSpec, _Stored]]) -> None:
    pairs = [(spec, run) for spec, run in pairs if not spec.folder.checkpoint.exists()]
    if not pairs:
        return
    finished = sum(run.folder.finished for _, run in pairs)
    log.warning(
        "Stored runs (%d finished, %d interrupted) have these settings and data, but other code: "
        "%s. They stay as they are, and training starts anew. To use them instead, add --reuse.",
        *(finished, len(pairs) - finished, _differing(pairs)),
    )


def _differing(pairs: Sequence[tuple[RunSpec, _Stored]]) -> str:
    """The user's own files come first, since the list may be cut short."""
    files = {
        file for spec, run in pairs for file in code.differences(run.record["code"], spec.code)
    }
    ordered = sorted(files, key=lambda file: (file.partition("/")[0] in code.PACKAGES, file))
    return textwrap.shorten(", ".join(ordered), 200, placeholder=" and more") or "no shared file"


def _earlier_runs(specs: Sequence[RunSpec], wish: Wish) -> dict[str, _Stored]:
    """For each id that has one, the closest run with its settings and data."""
    # By whether they have format 1 and by their keys, and then by their values of those keys.
    stored: dict[tuple[bool, frozenset[str]], dict[str, list[_Stored]]] = {}
    for run in _stored_runs(specs[0].settings.output_root):
        keys = effective(run.record["config"], {})
        kind = migration.is_old(run.record["code"]), frozenset(keys)
        # A run that has every point of its curves serves a command that wants only some.
        fewer = [keys | {SPLITS_KEY: "auto"}] if keys.get(SPLITS_KEY) == ALL_SPLITS else []
        for values in (keys, *fewer):
            stored.setdefault(kind, {}).setdefault(_text(values), []).append(run)
    found = {}
    for spec in specs:
        alike = []
        wanted = {False: effective(spec.config, {})}
        wanted[True] = effective(migration.old_defaults(spec.config), {})
        for (is_old, names), by_values in stored.items():
            keys = wanted[is_old]
            runs = by_values.get(_text({name: keys[name] for name in names & keys.keys()}), [])
            if runs and all(_is_default(name, keys) for name in keys.keys() - names):
                alike += runs
        alike = [run for run in alike if run.folder != spec.folder and _has_data(run, spec, wish)]
        for run in sorted(alike, key=partial(_distance, spec)):
            if not wish.reuse or _reads_alike(spec, run, wish):
                found[spec.id] = run
                break
    return found


def _reads_alike(spec: RunSpec, run: _Stored, wish: Wish) -> bool:
    from runner.training.rereading import reads_alike

    if not (alike := reads_alike(spec, run.folder, run.record, wish.dataset)):
        message = "--reuse leaves out %s: its data gets other inputs or another metric today."
        log.info(message, run.folder.path.name)
    return alike


def _is_default(key: str, settings: Row) -> bool:
    """Whether a key has its class's default, as a run had before the class gained the key."""
    section, _, name = key.rpartition(".")
    try:
        default = signature(resolve_name(settings[f"{section}._target_"])).parameters[name].default
        return _text(flatten({name: default})) == _text({name: settings[key]})
    except (KeyError, ImportError, AttributeError, TypeError):
        return False


def _distance(spec: RunSpec, run: _Stored) -> tuple[float, ...]:
    """First the user's own files must agree, and then the method's. A tie goes to the latest."""
    stored, shared = run.record["code"], code.running(code.TRAINER)
    changed = [name for name, hash_ in spec.code.items() if stored.get(name) != hash_]
    own = sum(map(code.is_users, changed)), sum(name not in shared for name in changed)
    return *own, not run.folder.finished, len(changed), -run.time


def _stored_runs(output_root: Path) -> Iterator[_Stored]:
    for folder in map(RunFolder, output_root.glob("runs/*")):
        # A damaged run cannot be adopted. `status` names it.
        with suppress(OSError, ValueError, KeyError, TypeError, yaml.YAMLError):
            if folder.finished:
                yield _Stored(folder, folder.read_result(), folder.result.stat().st_mtime)
            elif folder.checkpoint.exists():
                yield _Stored(folder, folder.read_start(), folder.checkpoint.stat().st_mtime)


def _has_data(run: _Stored, spec: RunSpec, wish: Wish) -> bool:
    data = spec.data
    if migration.is_old(run.record["code"]):
        data = wish.old_data or migration.old_fingerprint(data)
    if run.record["data"] is None:
        return migration.was_started_on(run.folder.path, data)
    return _text(flatten(run.record["data"], "dataset.")) == _text(flatten(data, "dataset."))


def _text(settings: Row) -> str:
    return json.dumps(settings, sort_keys=True)
