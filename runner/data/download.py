"""Fetches absent files. A file gets its name only once it is whole and checked."""

import hashlib
import os
import shutil
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import requests
from filelock import FileLock
from tqdm import tqdm

from propagation.errors import InputError
from runner.data.formats import DAMAGE, read_json, read_npy, read_pickle
from runner.data.source import Source

OFFLINE = "SMOOTHGRAPH_OFFLINE"
TIMEOUT_SECONDS = 30
CHUNK_BYTES = 2**20


def download(source: Source, folder: Path) -> None:
    """Add the absent files to `folder`. Files that are there stay as they are."""
    if os.environ.get(OFFLINE, "0") not in ("", "0"):
        raise InputError(_by_hand(source, folder, f"{OFFLINE} is set"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".download.lock"):
            for url in dict.fromkeys(source.files[name] for name in source.absent(folder)):
                _install(url, source, folder)
    except requests.RequestException as error:
        answer = error.response
        reason = type(error).__name__ if answer is None else f"HTTP status {answer.status_code}"
        raise InputError(_by_hand(source, folder, reason)) from error
    except DAMAGE as error:
        reason = str(error.__cause__ or error)[:200]
        raise InputError(_by_hand(source, folder, reason)) from error


def _install(url: str, source: Source, folder: Path) -> None:
    names = [name for name in source.absent(folder) if source.files[name] == url]
    # One fixed name, so that the next attempt clears what a killed one left.
    scratch = folder / ".download"
    try:
        drafts = {name: Path(scratch, name) for name in names}
        for draft in drafts.values():
            draft.parent.mkdir(parents=True, exist_ok=True)
        fetched = Path(scratch, "download.zip") if source.zipped else drafts[names[0]]
        _fetch(url, fetched)
        if source.zipped:
            _extract(fetched, drafts)
        for name, draft in drafts.items():
            _verify(draft, source.sha256.get(name), source.lines.get(name))
        for name, draft in drafts.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            draft.rename(folder / name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _fetch(url: str, path: Path) -> None:
    # urllib3 raises if fewer bytes arrive than the server announced.
    with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        size = int(response.headers.get("Content-Length", 0)) or None
        bar = tqdm(desc=path.name, total=size, unit="B", unit_scale=True, disable=None)
        with bar, path.open("wb") as file:
            for chunk in response.iter_content(CHUNK_BYTES):
                bar.update(file.write(chunk))
    with path.open("rb") as file:
        if file.read(1024).lstrip().startswith(b"<"):
            raise ValueError("the server sent a web page instead of the file")


def _extract(path: Path, drafts: dict[str, Path]) -> None:
    """Only the wanted members, with or without a top folder. Reading checks their CRCs."""
    with ZipFile(path) as archive:
        for name, draft in drafts.items():
            found = [member for member in archive.namelist() if f"/{member}".endswith(f"/{name}")]
            if not found:
                raise ValueError(f"the archive has no {name}")
            with archive.open(min(found, key=len)) as packed, draft.open("wb") as file:
                shutil.copyfileobj(packed, file, CHUNK_BYTES)


def _verify(path: Path, sha256: str | None, lines: int | None) -> None:
    if sha256 is not None:
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != sha256:
                raise ValueError(f"{path.name} does not have the known SHA-256 hash")
    elif lines is not None:
        if (found := path.read_bytes().count(b"\n")) != lines:
            raise ValueError(f"{path.name} has {found:,} lines instead of {lines:,}")
    elif path.suffix == ".npz":
        with ZipFile(path) as archive:
            if member := archive.testzip():
                raise BadZipFile(f"{member} in {path.name} is damaged")
    elif read := {".npy": read_npy, ".json": read_json, ".pkl": read_pickle}.get(path.suffix):
        read(path)


def _by_hand(source: Source, folder: Path, reason: str) -> str:
    absent = source.absent(folder)
    if source.zipped:
        places = [*(f"  {name}" for name in absent), f"They are in {source.files[absent[0]]}"]
    else:
        places = [f"  {name} from {source.files[name]}" for name in absent]
    head = f"Cannot download ({reason}). Try again, change data_root, or put these in {folder}:"
    return "\n".join([head, *places])
