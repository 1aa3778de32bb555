"""The files of one run. Reading them needs no torch."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from filelock import FileLock

from propagation.errors import InputError
from runner.store import migration

FORMAT = 2
OF_ONE_ATTEMPT = (
    *("failure.json", "log.txt", "resumed_from", migration.OLD_CONFIG),
    *("wandb_id", "wandb_receipt.json"),
)
PARTIAL = ".*.partial"
"""The files that `replacing` has not finished."""
Row = dict[str, Any]


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write a file so that a reader, or a crash, meets the old one or the whole new one."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


@dataclass(frozen=True)
class RunFolder:
    """`skipped` is set by `run` when it found the run finished and trained nothing."""

    path: Path
    skipped: bool = field(default=False, compare=False, repr=False)

    @classmethod
    def under(cls, output_root: Path | str, run_id: str) -> "RunFolder":
        return cls(Path(output_root) / "runs" / run_id)

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def result(self) -> Path:
        return self.path / "result.json"

    @property
    def weights(self) -> Path:
        return self.path / "weights.pt"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.pt"

    @property
    def start(self) -> Path:
        """The `config`, `data` and `code` of a run that has no result yet."""
        return self.path / "started.json"

    @property
    def fit(self) -> Path:
        return self.path / "fit.json"

    @property
    def held_out(self) -> Path:
        return self.path / "held_out.npz"

    @property
    def data_mark(self) -> Path:
        """Tells W&B of data that is not the published graph, before there is a result."""
        return self.path / "data_mark"

    @property
    def resumed_from(self) -> Path:
        """The id of the run, made by other code, whose checkpoint --reuse copied here."""
        return self.path / "resumed_from"

    @property
    def source(self) -> Path:
        """Copies of the user's own modules that computed the run. It serves as a --config-dir."""
        return self.path / "source"

    def member(self, name: str) -> "RunFolder":
        """In an ensemble's folder, its copy of one of its runs."""
        return RunFolder(self.path / "members" / name)

    @property
    def finished(self) -> bool:
        """It has a result.json. `states.examine` also reads that file."""
        self._complete_replacement()
        return self.result.exists()

    @property
    def stamp(self) -> int | None:
        """Tells a result from the one that replaces it."""
        return self.result.stat().st_mtime_ns if self.finished else None

    @property
    def attempt(self) -> "RunFolder":
        """Where training writes: here, or in a place of its own if the run is finished."""
        return RunFolder(self._beside("attempts")) if self.finished else self

    def replace_by(self, attempt: "RunFolder") -> None:
        """Publish a finished attempt. Files that the user has put here stay. Hold the lock.

        It only renames, so a full disk cannot cut a file short.
        """
        self._complete_replacement()
        self.path.rename(self._beside("attempts", ".replaced"))
        self._complete_replacement()

    def _complete_replacement(self) -> None:
        """All that follows the first rename. If the writer is killed, the next reader does it."""
        replaced = self._beside("attempts", ".replaced")
        if not replaced.exists():
            return
        with suppress(FileNotFoundError):  # Another process is doing the same.
            if not self.path.exists():
                self._beside("attempts").rename(self.path)
            for old in list(replaced.iterdir()):
                new = self.path / old.name
                if not (new.exists() or old.name in OF_ONE_ATTEMPT or old.match(PARTIAL)):
                    old.rename(new)
            shutil.rmtree(replaced, ignore_errors=True)

    def lock(self, purpose: str = "training") -> FileLock:
        """The system frees it when its process dies."""
        return FileLock(self._beside("locks", f".{purpose}"))

    def _beside(self, place: str, suffix: str = "") -> Path:
        """OUTPUT_ROOT/PLACE/ID, which stays where it is when the run's folder is replaced."""
        return self.path.parent.parent / place / f"{self.path.name}{suffix}"

    def stream(self, name: str) -> Path:
        """`metrics` has a row per evaluation, and `epochs` one per epoch."""
        return self.path / f"{name}.jsonl"

    def rows(self, name: str) -> list[Row]:
        """A stream's complete rows."""
        path = self.stream(name)
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        try:
            return [json.loads(line) for line in lines]
        except ValueError:
            raise InputError(
                f"{path} is damaged. Delete its folder to train that run again."
            ) from None

    def read_start(self) -> Row:
        if self.start.exists():
            return migration.record(json.loads(self.start.read_bytes()))
        return migration.start(self.path)

    def read_result(self) -> Row:
        """result.json, in the form of today's format."""
        if not self.finished:
            raise InputError(
                f"{self.path} holds no finished run. Give a folder under OUTPUT_ROOT/runs "
                "that has a result.json."
            )
        try:
            result = json.loads(self.result.read_bytes())
            if result["format"] <= FORMAT:
                return migration.result(result)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(
                f"{self.result} is damaged. Delete it, or add --again, to train that run again."
            ) from None
        raise InputError(
            f"{self.result} has the newer format {result['format']}. Upgrade smoothgraph."
        )
