"""A checked `dataset` section, and the identity of the data that it asks for."""

import inspect
import json
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from annotated_types import Interval

from propagation.bounds import Count
from propagation.errors import InputError
from runner.config.schema import bind, bind_target, refuse_unknown
from runner.data.raw import RawGraph
from runner.data.source import Source
from runner.store.cache import DiskCache, digest, file_digest

SPLIT_KINDS = ("auto", "public", "full", "random", "tenth", "per_class", "uniform")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keys that all data sets share."""

    split: str = "auto"
    split_seed: Annotated[int, Interval(ge=0, lt=2**32)] = 0
    train_per_class: Count = 20
    valid_per_class: Count = 30
    normalize: Literal["none", "rows", "rows_capped", "rows_signed", "standardize"] = "none"
    reorder: Literal["auto", True, False] = "auto"
    edge_weights: bool = True
    directed: Literal["auto", True, False] | None = None
    profile: bool | None = None

    def __post_init__(self) -> None:
        if self.split not in SPLIT_KINDS and not self.split.lower().endswith(".npz"):
            raise InputError(
                f"dataset.split={self.split} is not allowed. "
                f"It should be {', '.join(SPLIT_KINDS)} or the path of an .npz file."
            )

    @property
    def split_file(self) -> Path | None:
        return None if self.split in SPLIT_KINDS else Path(self.split).expanduser().absolute()


@dataclass(frozen=True)
class Request:
    name: str
    reader: partial[RawGraph]
    options: Options
    cache: DiskCache | None = None

    @classmethod
    def of(cls, settings: Mapping[str, Any], cache_root: Path | None = None) -> Self:
        """With a `cache_root`, a `source` that is slow to find out is remembered there."""
        shared = {field.name for field in fields(Options)}
        own = _reader_keys(settings)
        if own is not None:
            # Checked here, so that the hint for a misspelt key knows both kinds of key.
            refuse_unknown("dataset.", settings.keys() - {"_target_", "name"}, shared | own)
        reader = bind_target("dataset", {k: v for k, v in settings.items() if k not in shared})
        options = bind("dataset", Options, {k: v for k, v in settings.items() if k in shared})()
        paths = _each_path(reader.keywords, lambda path: path.expanduser().absolute())
        reader = partial(reader, **paths)
        name = str(settings.get("name", reader.func.__name__))
        return cls(name, reader, options, DiskCache(cache_root) if cache_root else None)

    @cached_property
    def source(self) -> Source | None:
        declared = getattr(self.reader.func, "source", None)
        return declared(self.cache, **self.reader.keywords) if callable(declared) else declared

    @property
    def is_named(self) -> bool:
        """Whether the reader is that of a shipped data set, and not one that takes any graph."""
        package, _, module = self.reader.func.__module__.rpartition(".")
        return package == "runner.data" and module not in ("table", "pyg_sets")

    @property
    def path_settings(self) -> dict[str, Any]:
        """The settings that name a file, a folder or a list of them, as text."""
        return _each_path({**self.reader.keywords, "split": self.options.split_file}, str)

    @property
    def paths(self) -> dict[str, Path]:
        """Each file or folder of those, under a key such as `edges` or `nodes[0]`."""
        found: dict[str, Path] = {}
        for key, value in self.path_settings.items():
            if isinstance(value, list):
                found |= {f"{key}[{place}]": Path(text) for place, text in enumerate(value)}
            else:
                found[key] = Path(value)
        return found

    def folder(self, data_root: Path) -> Path:
        """What the reader is called with."""
        return self.source.folder(data_root) if self.source else Path(data_root)

    def missing(self, data_root: Path) -> list[Path]:
        folder = self.folder(data_root)
        published = [folder / name for name in self.source.absent(folder)] if self.source else []
        return published + [path for path in self.paths.values() if not path.exists()]

    def inputs(self, data_root: Path, cache_root: Path) -> dict[str, Any]:
        """The reader, its settings and a hash of its files. Downloads what is absent."""
        for key, path in self.paths.items():
            if not path.exists():
                raise InputError(f"dataset.{key}: {path} does not exist. Correct the path.")
        folder, source, function = self.folder(data_root), self.source, self.reader.func
        if source and source.absent(folder):
            from runner.data.download import download

            download(source, folder)
        hashed = partial(_content_hash, cache=DiskCache(cache_root))
        settings = _changed(function, self.reader.keywords)
        # In a list, a file's name may say which part of the split it holds.
        lists = (settings[key] for key in self.path_settings if isinstance(settings.get(key), list))
        names = [*map(short_names, lists)]
        settings |= _each_path(settings, hashed)
        files = source.paths(folder) if source else []
        files += [path for key, path in sorted(self.paths.items()) if key != "split"]
        target = f"{function.__module__}.{function.__qualname__}"
        content = digest([*map(hashed, files), *names] or settings)
        return {**settings, "_target_": target, "content": content}

    def fingerprint(self, data_root: Path, cache_root: Path) -> dict[str, Any]:
        key = self.inputs(data_root, cache_root)
        split_file = self.options.split_file
        split = file_digest(split_file) if split_file else self.options.split
        found = {"name": self.name, **key, **_changed(Options, asdict(self.options))}
        # In the form in which result.json gives it back, with lists for tuples.
        return dict(json.loads(json.dumps(found | {"split": split})))


def short_names(paths: Sequence[Path]) -> list[str]:
    """The files' names, with their folders' if they lie in several."""
    together = len({path.parent for path in paths}) == 1
    return [path.name if together else f"{path.parent.name}/{path.name}" for path in paths]


def _each_path(settings: Mapping[str, Any], change: Callable[[Path], Any]) -> dict[str, Any]:
    """The settings that are a path or a list of paths, with each path changed."""
    found = {key: change(value) for key, value in settings.items() if isinstance(value, Path)}
    for key, value in settings.items():
        if isinstance(value, list) and value and all(isinstance(item, Path) for item in value):
            found[key] = [*map(change, value)]
    return {key: found[key] for key in settings if key in found}


def _reader_keys(settings: Mapping[str, Any]) -> set[str] | None:
    try:
        parameters = inspect.signature(pkgutil.resolve_name(settings["_target_"])).parameters
    except (KeyError, ImportError, AttributeError, ValueError):
        return None  # bind_target reports it.
    return {name for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY}


def _changed(target: Any, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Without the defaults, so that --reuse finds runs that were stored before a key existed."""
    parameters = inspect.signature(target).parameters
    return {key: value for key, value in settings.items() if value != parameters[key].default}


def _content_hash(path: Path, cache: DiskCache) -> str:
    """A file is read again only after its size or times have changed."""
    if path.is_dir():
        return digest({child.name: _content_hash(child, cache) for child in path.iterdir()})
    try:
        status = path.stat()
        times = status.st_mtime_ns, status.st_ctime_ns
        key = {"file": [str(path.resolve()), status.st_size, *times]}
        stored = cache("file_hash", key, lambda: {"hash": np.array([file_digest(path)])})
        return str(stored["hash"][0])
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}).") from error
