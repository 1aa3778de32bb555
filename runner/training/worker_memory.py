"""What a sweep's worker keeps from one job for the next, because no seed has a part in it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from runner.data.dataset import Dataset
from runner.store import code
from runner.store.cache import digest
from runner.store.identity import RunSpec, effective


@dataclass
class WorkerMemory:
    """A worker switches it on. Any other process frees a run's graph when that run ends."""

    is_on: bool = False
    last: tuple[str, Dataset] | None = None
    checked: set[str] = field(default_factory=set)
    """The settings whose captured steps have agreed with plain torch."""

    def dataset(self, spec: RunSpec, load: Callable[[], Dataset]) -> Dataset:
        """The last job's if that was the same. Its copy on the GPU lives as long as it does."""
        # A user's code may change a graph in place, so it neither gets nor leaves a shared one.
        if not self.is_on or any(map(code.is_users, spec.code)):
            self.last = None
            return load()
        reader = code.running(spec.data["_target_"])
        key = digest([spec.data, spec.config["dataset"], spec.settings.protocol.inductive, reader])
        if self.last is None or self.last[0] != key:
            self.last = None  # So that two graphs are never held at once.
            self.last = key, load()
        return self.last[1]

    def setting_of(self, spec: RunSpec) -> str | None:
        """Equal for runs that differ only in their seed."""
        settings = effective(spec.config | {"seed": 0}, spec.data)
        return digest([settings, spec.code, spec.settings.device]) if self.is_on else None


memory = WorkerMemory()
