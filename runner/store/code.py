"""The code that computes a result: a hash of each file that its `_target_`s import.

Files are found and parsed but not imported, so that skipping a finished run needs no torch. The
exception is a file that adds to `sys.path`, since only running it shows where its imports lead.
"""

import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from itertools import chain
from pathlib import Path
from uuid import uuid4

import propagation
from propagation.errors import EditedMeanwhile
from runner.store.source_file import summary

Code = dict[str, str]
"""A hash for each module, by its dotted name."""

PACKAGES = ("backbones", "propagation", "regularizers", "runner")
TRAINER = "runner.training.job"
"""It imports the code that all runs share."""
# These parts of `runner` count only for a `_target_` that lies in them. Any other file counts.
OTHER_ROOMS = (
    *("commands", "compose", "config", "predict", "prediction", "report", "run", "search"),
    *("store", "sweep", "tracking"),
)
# These fetch, log or look up, and have no part in a result.
BYSTANDERS = (
    "runner.data.download.",
    "runner.data.summary.",
    "runner.training.gpu.hardware.",
    "runner.training.run.",
)
UNRECORDED = "the code of an earlier release"
"""The one key of a stored run that did not record its modules."""


def on_disk(names: Iterable[str]) -> Code:
    """The code that these modules, classes or functions import, as its files are now.

    A name without a file, such as a class in a notebook, may have been edited at any time. So it
    gets a new hash each time, and nothing stored is taken for its work. So does a module that is
    found only once a function has added to `sys.path`.
    """
    names = list(names)
    summaries = {module: summary(path) for module, path in sorted(_files(names).items())}
    if any(found.extends_path == "when called" for found in summaries.values()):
        own = (found.imports for module, found in summaries.items() if is_users(module))
        names += [top for top in map(_top, chain(*own)) if top and not _spec(top)]
    unreadable = {name: uuid4().hex for name in names if not any(_found(name))}
    return {module: found.hash for module, found in summaries.items()} | unreadable


def imported(*names: str) -> Code:
    """The same, but as this process imported it, if a file has been edited since."""
    code = on_disk(names)
    for module in _loaded(code):
        # An unknown version gets a name that no other process, and no reload, shares.
        unknown = f"{code[module]} {propagation.IMPORTED_AT} {id(sys.modules[module].__spec__)}"
        code[module] = _version_held(module) or unknown
    return code


_remembered = cache(imported)


def running(name: str) -> Code:
    """`imported`, for callers that ask often. `unload_edited` has it look again."""
    return _remembered(name) if _files_exist(name) else on_disk([name])


@cache
def _files_exist(name: str) -> bool:
    return any(_found(name))


def differences(one: Code, other: Code) -> list[str]:
    """The files that both hold in different versions."""
    if (UNRECORDED in one) != (UNRECORDED in other):
        return [UNRECORDED]
    modules = [module for module in one if other.get(module, one[module]) != one[module]]
    return [module if module == UNRECORDED else _file_name(module) for module in modules]


def is_users(module: str) -> bool:
    return _top(module) not in PACKAGES


def copy_users_files(code: Code, folder: Path) -> None:
    """Those that are no part of smoothgraph or of a library, laid out so that they import."""
    for module, path in chain(*map(_found, filter(is_users, code))):
        if module != "__main__" and not _is_library(_top(module)):
            stem = module.replace(".", "/") + "/__init__" * (path.stem == "__init__")
            (folder / stem).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / f"{stem}.py")


def unload_edited(wanted: Code) -> None:
    """Have a method imported anew if this process holds another version, as a notebook may."""
    loaded = _loaded(wanted)
    stale = {module for module in loaded if _version_held(module) != wanted[module]}
    if not stale:
        return
    if shared := stale & _files([TRAINER]).keys():
        raise EditedMeanwhile(
            f"{_file_name(min(shared))} was edited after its import. Restart Python."
        )
    for module in loaded:
        if stale & _files([module]).keys():
            del sys.modules[module]
    invalidate_caches()
    _remembered.cache_clear()


def require_running(wanted: Code) -> None:
    """Call this after importing. It refuses a file that was edited since the id was made."""
    for module in _loaded(wanted):
        if _noted(module):
            continue
        if summary(_path_of(module)).hash != wanted[module]:
            raise EditedMeanwhile(
                f"{_file_name(module)} changed during this command. Run it again."
            )
        vars(sys.modules[module].__spec__)["code_hash"] = wanted[module]


def _noted(module: str) -> str | None:
    """The hash that a module had on import. It stands on its spec, which a reload replaces."""
    return getattr(getattr(sys.modules.get(module), "__spec__", None), "code_hash", None)


def _loaded(code: Code) -> set[str]:
    return (code.keys() & sys.modules.keys()) - {"__main__"}


def _path_of(module: str) -> Path:
    return Path(str(sys.modules[module].__file__))


def _version_held(module: str) -> str | None:
    """None if that is unknown, because the file has changed while this process ran."""
    if noted := _noted(module):
        return noted
    # A file that is moved into place keeps its mtime, but not its ctime.
    if propagation.IMPORTED_AT < _path_of(module).stat().st_ctime <= time.time():
        return None
    return summary(_path_of(module)).hash


def _file_name(module: str) -> str:
    return module.replace(".", "/") + ".py"


def _files(names: list[str]) -> dict[str, Path]:
    """The files that the names lead to, by module. Libraries are left out, unless one is named."""
    files = _reached(names)
    for module in filter(is_users, files):
        if summary(files[module]).extends_path != "no" and module not in sys.modules:
            with suppress(Exception):  # Training imports it again, and reports the error.
                import_module(module)
            return _files(names) if module in sys.modules else files
    return files


def _reached(names: list[str]) -> dict[str, Path]:
    queue, seen, files = list(names), set(names), {}
    followed = dict.fromkeys([*PACKAGES, *map(_top, names)], True)
    skipped = tuple(f"runner.{room}." for room in OTHER_ROOMS)
    skipped = (
        *(room for room in skipped if not any(n.startswith(room) for n in names)),
        *BYSTANDERS,
    )
    while queue:
        for module, path in _found(queue.pop()):
            if module in files or f"{module}.".startswith(skipped):
                continue
            files[module] = path
            package = module if path.stem == "__init__" else module.rpartition(".")[0]
            for name in _imports(path, package):
                if _top(name) not in followed:
                    followed[_top(name)] = not _is_library(_top(name))
                if followed[_top(name)] and name not in seen:
                    seen.add(name)
                    queue.append(name)
    return files


def _is_library(package: str) -> bool:
    spec = None if package in sys.stdlib_module_names else _spec(package)
    if spec is None:
        return True
    place = spec.origin or next(iter(spec.submodule_search_locations or ()), "")
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(place).parts)


def _spec(package: str) -> ModuleSpec | None:
    with suppress(ImportError, ValueError):
        return find_spec(package)
    return None


def _top(name: str) -> str:
    return _prefixes(name)[0]


def _prefixes(name: str) -> list[str]:
    parts = name.replace(":", ".").split(".")
    return [".".join(parts[: count + 1]) for count in range(len(parts))]


def _found(name: str) -> Iterator[tuple[str, Path]]:
    """The files that importing a dotted name would run: its packages', and then its module's."""
    module, *inner = _prefixes(name)
    if module == "__main__":
        script = Path(getattr(sys.modules[module], "__file__", None) or "")
        if script.is_file():
            yield module, script
        return
    with suppress(ImportError, ValueError):
        spec = find_spec(module)
        while spec:
            if spec.origin and spec.origin.endswith(".py"):
                yield module, Path(spec.origin)
            if not (inner and spec.submodule_search_locations):
                return
            module, places = inner.pop(0), list(spec.submodule_search_locations)
            spec = PathFinder.find_spec(module.rpartition(".")[2], places)


def _imports(path: Path, package: str) -> Iterator[str]:
    for name in summary(path).imports:
        with suppress(ImportError):
            yield resolve_name(name, package)
