"""What a sweep shows while it runs: a line per job and, on a terminal only, a bar."""

import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from tqdm import tqdm

from runner.scores import words_for
from runner.store import states
from runner.store.failure import Failure
from runner.store.manifest import label
from runner.store.metrics import SECONDS, VALID
from runner.store.result import Result
from runner.sweep.plan import Job, common_keys


class Times:
    """The seconds of a sweep's finished runs, which predict those of the others."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self.seconds: dict[tuple[str, ...], list[float]] = defaultdict(list)
        for job in jobs:
            if result := states.examine(job.folder).result:
                self.add(job, result)

    def add(self, job: Job, result: Result) -> float:
        seconds = result.seconds.total
        for kind in _kinds(job):
            self.seconds[kind].append(seconds)
        return seconds

    def of(self, jobs: Iterable[Job]) -> tuple[float, int]:
        """Their seconds together, and how many have no run of their data set and backbone."""
        means = {kind: fmean(values) for kind, values in self.seconds.items()}
        total, guessed = 0.0, 0
        for job in jobs:
            total += next(means[kind] for kind in _kinds(job) if kind in means)
            guessed += (job.settings.dataset.name, job.settings.backbone.name) not in means
        return total, guessed


def _kinds(job: Job) -> list[tuple[str, ...]]:
    """Ever wider sets of runs that resemble the job, from its cell to the whole sweep."""
    dataset, backbone = job.settings.dataset.name, job.settings.backbone.name
    return [("cell", *job.cell), (dataset, backbone), (dataset,), ()]


def duration(seconds: float, guessed: int) -> str:
    word = "perhaps" if guessed else "about"
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{word} {seconds / length:.0f} {unit}"
    return f"{word} {seconds:.0f} s"


class Progress:
    def __init__(self, jobs: Sequence[Job], times: Times) -> None:
        self.total, self.waiting = len(jobs), {job.id: job for job in jobs}
        self.times, self.started, self.worked = times, time.monotonic(), 0.0
        self.common = common_keys(jobs)  # A line names a job by its other keys.
        self.failures: list[tuple[Job, Failure]] = []
        self.warned: set[str] = set()
        self.bar = tqdm(total=self.total, unit="job", leave=False, disable=None, smoothing=0)

    def awaits(self, job: Job) -> bool:
        return job.id in self.waiting

    def running(self, jobs: Sequence[Job]) -> None:
        self.bar.set_postfix_str(f"{len(jobs)} running" if jobs else "waiting")

    def ended(self, job: Job, failure: Failure | None) -> None:
        del self.waiting[job.id]
        if failure:
            self.failures.append((job, failure))
            outcome = f"failed ({failure.kind})"
        else:
            result = Result.read(job.folder)
            score, seconds = (
                VALID.text(100 * result.valid_score),
                SECONDS.text(result.seconds.total),
            )
            words = words_for([result.metric])
            outcome = f"validation {words} {score}%, {seconds} s"
            self.worked += self.times.add(job, result)
        own = {key: value for key, value in job.axes.items() if key not in self.common}
        count = f"{self.total - len(self.waiting)}/{self.total}"
        self.bar.update()
        tqdm.write(f"[{count}] {label(own or job.axes)}: {outcome}{self._left()}", sys.stderr)

    def warn(self, messages: Sequence[str]) -> None:
        for message in messages:
            if message not in self.warned:
                self.warned.add(message)
                tqdm.write(message, sys.stderr)

    def close(self) -> None:
        self.bar.close()

    def _left(self) -> str:
        """The pace so far allows for jobs that run at once, and for time spent in a queue."""
        if not (self.waiting and self.worked):
            return ""
        pace = (time.monotonic() - self.started) / self.worked
        seconds, guessed = self.times.of(self.waiting.values())
        return f"; {duration(seconds * pace, guessed)} left"
