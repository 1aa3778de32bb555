"""Preprocessing results on disk, found by their inputs and their code. Does not import torch."""

import dataclasses
import hashlib
import inspect
import json
import logging
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from filelock import FileLock

from propagation.errors import InputError
from runner.store import code

log = logging.getLogger(__name__)

Arrays = dict[str, np.ndarray]
MANIFEST = "hashes.json"


@dataclasses.dataclass(frozen=True)
class DiskCache:
    """A `propagation.graph.Cache`. An entry is a folder of .npy files and their hashes."""

    root: Path

    def __call__(self, name: str, key: Mapping[str, Any], compute: Callable[[], Arrays]) -> Arrays:
        """The arrays that `compute` gives, mapped copy-on-write: changes never reach the disk.

        An entry is found by `key`, by the code that `compute`'s module imports, and by the
        subclass that it runs for.
        """
        origin = [code.running(compute.__module__), *_subclasses(compute)]
        entry = Path(self.root, name, digest([key, *origin]))
        if found := read_entry(entry):
            return found
        try:
            entry.parent.mkdir(parents=True, exist_ok=True)
            held = FileLock(entry.with_suffix(".lock")).acquire()
        except OSError as error:
            raise self._unwritable(error) from error
        with held:
            # Another job may have written the entry while this one waited.
            if found := read_entry(entry):
                return found
            if entry.exists():
                log.warning("Rebuilding the damaged cache entry %s", entry)
            arrays = compute()
            try:
                _write(entry, arrays)
            except OSError as error:
                raise self._unwritable(error) from error
            return {field: _mapped(entry, field) for field in arrays}

    def _unwritable(self, error: OSError) -> InputError:
        return InputError(f"Cannot write to {self.root} ({error}). Set cache_root=ANOTHER_FOLDER.")


def _subclasses(compute: Callable[[], Any]) -> Iterator[Any]:
    """Describes the `self` of a method or closure, if its class is not the one that wrote it.

    A subclass may override what `compute` calls, and may have settings that the key lacks.
    """
    compute = inspect.unwrap(compute)
    owner = getattr(compute, "__self__", inspect.getclosurevars(compute).nonlocals.get("self"))
    kind = type(owner)
    writer = f"{compute.__module__}.{compute.__qualname__}"
    if dataclasses.is_dataclass(owner) and not writer.startswith(
        f"{kind.__module__}.{kind.__qualname__}."
    ):
        keys = (field.name for field in dataclasses.fields(owner) if field.name != "graph")
        yield (
            kind.__qualname__,
            code.running(kind.__module__),
            [repr(getattr(owner, key)) for key in keys],
        )


def digest(key: Any) -> str:
    """A hash of JSON values, arrays, tensors and dataclasses of them, such as `Csr`."""
    return xxhash.xxh3_128_hexdigest(json.dumps(key, sort_keys=True, default=_content).encode())


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def _content(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "detach"):
        value = value.detach().cpu().numpy()
    if not isinstance(value, np.ndarray) or value.dtype.hasobject:
        raise TypeError(f"a cache key cannot hold a {type(value).__name__}")
    flat = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
    return [value.dtype.str, value.shape, xxhash.xxh3_128_hexdigest(flat.data)]


def _mapped(entry: Path, field: str) -> np.ndarray:
    return np.asarray(np.load(entry / f"{field}.npy", mmap_mode="c"))


def read_entry(entry: Path) -> Arrays | None:
    """None if it is absent or damaged."""
    try:
        hashes = dict(json.loads((entry / MANIFEST).read_bytes()))
        if all(file_digest(entry / f"{field}.npy") == known for field, known in hashes.items()):
            return {field: _mapped(entry, field) for field in hashes}
    except (OSError, ValueError, TypeError):
        pass
    return None


def _write(entry: Path, arrays: Arrays) -> None:
    draft = entry.with_suffix(".draft")
    for leftover in (draft, entry):
        shutil.rmtree(leftover, ignore_errors=True)
    draft.mkdir()
    try:
        for field, array in arrays.items():
            np.save(draft / f"{field}.npy", array, allow_pickle=False)
        hashes = {field: file_digest(draft / f"{field}.npy") for field in arrays}
        (draft / MANIFEST).write_text(json.dumps(hashes))
        draft.rename(entry)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
