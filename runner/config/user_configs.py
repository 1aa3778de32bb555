"""A user's --config-dir. Hydra passes over a misnamed file in silence, so it is refused here."""

import codecs
import difflib
import logging
import re
import sys
from functools import cache
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from propagation.errors import InputError
from runner.config.defaults import ROOT
from runner.config.schema import nearest

MAIN = "config"
SHIPPED = ROOT / "conf"
GLOBAL_HEADER = re.compile(rb"^\s*#\s*@package\s+_global_\s*$", re.MULTILINE)
# Hydra stops reading the header at the first line that is neither empty nor starts with "# @".
HEADER_LINE = re.compile(rb"\s*(#\s*@.*)?")
log = logging.getLogger("smoothgraph")


def adopt(folder: Path) -> Path:
    """Check the folder, and make its modules importable for `_target_`."""
    folder = folder.expanduser().resolve()
    if not folder.is_dir():
        raise InputError(f"--config-dir {folder} is not a folder. Check the path.")
    if (folder / "config.yaml").exists():
        raise InputError(
            f"{folder / 'config.yaml'} would replace the main config. "
            "Rename it, and choose it with --config-name."
        )
    for child in sorted(folder.iterdir()):
        if child.name in groups():
            for file in sorted(child.rglob("[!.]*.[yY]*[lL]")):
                _check(folder, file)
            continue
        close = difflib.get_close_matches(child.name.lower(), groups(), n=1, cutoff=0.85)
        if close and any(child.rglob("*.yaml")):
            raise InputError(f"{child} is no config group. Rename it to {close[0]}.")
    # Last, so that a user's file cannot hide a library.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    return folder


@cache
def groups() -> list[str]:
    return sorted(path.name for path in SHIPPED.iterdir() if any(path.rglob("*.yaml")))


def options(group: str, folder: Path | None = None) -> list[str]:
    """The names that `group=` takes."""
    roots = [SHIPPED, folder] if folder else [SHIPPED]
    names = {file.stem for root in roots for file in (root / group).glob("*.yaml")}
    return sorted(names, key=by_number)


def by_number(text: str) -> str:
    """Sorts figure2 before figure10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), text)


def default(file: str, key: str) -> Any:
    """A key's value in a shipped file such as "tracker/wandb", with the environment applied."""
    return OmegaConf.select(OmegaConf.load(SHIPPED / f"{file}.yaml"), key)


def _check(folder: Path, file: Path) -> None:
    relative = file.relative_to(folder)
    if any(part.startswith(".") for part in relative.parts):
        return
    if file.suffix != ".yaml":
        raise InputError(f"{file} would not be read. Rename it to {file.stem}.yaml.")
    if relative.parts[0] == "preset":
        _check_preset_name(folder, file)
    content = file.read_bytes()
    # After a byte-order mark, Hydra would not see a `# @package` line.
    if content.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{file} starts with a byte-order mark. Save it as plain UTF-8.")
    header = GLOBAL_HEADER.search(content)
    if header and not all(map(HEADER_LINE.fullmatch, content[: header.start()].splitlines())):
        raise InputError(f"{file}: '# @package _global_' counts only at the top. Move it there.")
    if relative.parts[0] in ("preset", "experiment") and not header:
        raise InputError(f"{file} lacks its first line. Add: # @package _global_")
    if (SHIPPED / relative).exists():
        log.info("Using %s instead of the shipped file", file)


def _check_preset_name(folder: Path, file: Path) -> None:
    names = file.relative_to(folder / "preset").with_suffix("").parts
    if len(names) not in (2, 3):  # One regularizer's preset is chosen by name.
        raise InputError(f"{file} would not be read. Move it to preset/BACKBONE/DATASET.yaml.")
    for group, name in zip(("backbone", "dataset", "regularizer"), names, strict=False):
        known = options(group, folder)
        if name not in known:
            hint = nearest(name, known)
            raise InputError(f"{file} would not be read: there is no {group}={name}. {hint}")
