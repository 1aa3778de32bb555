"""Runs jobs in worker processes on this machine. A worker's death costs its job only."""

import os
import signal
import subprocess
import sys
from collections import deque
from contextlib import suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Pipe, wait
from typing import Self

from filelock import FileLock, Timeout

from runner.store import failure
from runner.store.failure import Failure
from runner.sweep import resources
from runner.sweep.plan import Job, Plan, by_data
from runner.sweep.progress import Progress
from runner.sweep.resources import Slot
from runner.sweep.session import Session
from runner.sweep.worker import GRACE_SECONDS
from runner.tracking.recorder import record_failure

POLL_SECONDS = 0.5


class Worker:
    def __init__(self, slot: Slot) -> None:
        self.slot = slot
        self.pipe, theirs = Pipe()
        # Its own session keeps a Ctrl-C from reaching it twice, which would skip the checkpoint.
        self.process = subprocess.Popen(
            [sys.executable, "-m", "runner.sweep.worker", str(theirs.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
            env=os.environ | {"OMP_NUM_THREADS": str(slot.threads)},
        )
        theirs.close()
        self.earlier_oom_kills = 0

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def send(self, task: object) -> None:
        self.earlier_oom_kills = resources.oom_kills()
        # A dead worker is noticed when its answer is awaited.
        with suppress(ConnectionError):
            self.pipe.send(task)

    def answer(self, job: Job) -> tuple[Failure | None, list[str]]:
        """The job's failure, if any, and its warnings. The worker has answered or died."""
        with suppress(EOFError, ConnectionError):
            if self.pipe.poll():
                return self.pipe.recv()
        status, log = self.process.wait(), failure.log_in(job.folder.attempt)
        tail = failure.tail([log] if log.exists() else [])
        number = -status if status < 0 else status - 128
        if number == signal.SIGKILL and resources.oom_kills() > self.earlier_oom_kills:
            return Failure("oom", failure.OUT_OF_MEMORY, tail), []
        cause = f"ended with status {status}"
        if number in set(signal.Signals):
            cause = f"was killed by {signal.Signals(number).name}"
        message = f"The job's process {cause}. Run the sweep again to resume."
        return Failure("killed", message, tail), []

    def interrupt(self) -> None:
        """A worker stops its job when its stdin closes."""
        assert self.process.stdin is not None
        self.process.stdin.close()

    def join(self) -> None:
        try:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(GRACE_SECONDS)
        finally:
            self.process.kill()
            self.process.wait()
            self.interrupt()
            self.pipe.close()


class Pool:
    """Its workers start when first needed, and live until the `with` block ends."""

    progress: Progress
    session: Session | None

    def __init__(self) -> None:
        # Both are by the number of the slot. A job's lock keeps other sweeps from taking it.
        self.workers: dict[int, Worker] = {}
        self.busy: dict[int, tuple[Job, FileLock]] = {}
        self.crowded_out = False
        """A job failed on a shared GPU: for lack of memory, or since that takes one process."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._close()

    def run(self, plan: Plan, progress: Progress) -> None:
        """Train the jobs that `progress` awaits: small graphs side by side, then large ones."""
        self.progress, self.session = progress, plan.session
        jobs, workers = plan.runs, plan.settings.workers
        gpus = resources.gpus([job.settings for job in jobs])
        graphs = by_data(jobs)
        for is_small in (True, False):
            alike = [same for same in graphs if resources.is_small(same[0].settings) == is_small]
            ids = {job.id for same in alike for job in same}
            group = [job for job in jobs if job.id in ids]
            slots = partial(resources.slots, [job.settings for job in group], small=is_small)
            queue = deque(filter(progress.awaits, group))
            may_share = queue and workers is None and not self.crowded_out
            if may_share and resources.two_fit_each_gpu([same[0].settings for same in alike], gpus):
                self._work_through(queue, slots(2 * gpus, gpus), on_trial=len(group) > gpus)
            if queue:
                self._work_through(queue, slots(workers, gpus), on_trial=False)

    def _work_through(self, queue: deque[Job], slots: list[Slot], on_trial: bool) -> None:
        """If the slots are `on_trial`, a job that is crowded out stays in `queue` with the rest."""
        # Workers that earlier jobs have started stay, unless their threads or GPUs would change.
        wanted = dict(enumerate(slots))
        if any(worker.slot != wanted.get(index) for index, worker in self.workers.items()):
            self._close()
        while self.busy or (queue and not (on_trial and self.crowded_out)):
            for index, slot in enumerate(slots):
                is_free = index not in self.busy and not (on_trial and self.crowded_out)
                if is_free and (claimed := self._claim_next(queue)):
                    self._start(index, slot, *claimed)
            wait([self.workers[index].pipe for index in self.busy], POLL_SECONDS)
            for index in list(self.busy):
                worker = self.workers[index]
                if worker.pipe.poll() or not worker.alive:
                    queue.extendleft(self._collect(index, on_trial))
            self.progress.running([job for job, _ in self.busy.values()])

    def _claim_next(self, queue: deque[Job]) -> tuple[Job, FileLock] | None:
        """Lock the next pending job. One that another sweep has locked is tried again later."""
        for _ in range(len(queue)):
            job = queue.popleft()
            claim = job.folder.lock("claim")
            try:
                claim.acquire(blocking=False)
                failure.clear(job.folder.attempt)
            except Timeout:
                queue.append(job)
                continue
            except OSError as error:
                self.progress.ended(job, Failure.of(error))
                continue
            if job.run.pending:
                return job, claim
            claim.release()
            self.progress.ended(job, None)
        return None

    def _start(self, index: int, slot: Slot, job: Job, claim: FileLock) -> None:
        if index in self.workers and not self.workers[index].alive:
            self.workers.pop(index).join()
        if index not in self.workers:
            self.workers[index] = Worker(slot)
        self.busy[index] = job, claim
        for_hydra = self.session and self.session.next_job(job.overrides)
        self.workers[index].send(
            (replace(job.run, settings=slot.applied_to(job.settings)), for_hydra)
        )

    def _collect(self, index: int, on_trial: bool) -> list[Job]:
        """Returns the job if it should be tried again with a GPU to itself."""
        worker, (job, claim) = self.workers[index], self.busy[index]
        failed, warnings = worker.answer(job)
        if not job.run.pending:  # It has ended after its result was stored.
            failed = None
        again = False
        if failed:
            # A CUDA error outlives its job, so the next one gets a new process.
            if failed.kind != "error" or "CUDA" in failed.message:
                worker.send(None)
                self.workers.pop(index).join()
                again = on_trial
            if not again:
                record_failure(failed, job.run)
        del self.busy[index]
        claim.release()
        self.progress.warn(warnings)
        if again:
            self.crowded_out = True
            return [job]
        self.progress.ended(job, failed)
        return []

    def _close(self) -> None:
        """Busy workers save a checkpoint first. A second Ctrl-C does not wait for that."""
        for index, worker in self.workers.items():
            if index in self.busy:
                worker.interrupt()
            else:
                worker.send(None)
        try:
            for worker in self.workers.values():
                worker.join()
        finally:
            for worker in self.workers.values():
                worker.process.kill()
            for _, claim in self.busy.values():
                claim.release()
            self.workers, self.busy = {}, {}
