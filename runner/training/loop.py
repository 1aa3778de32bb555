"""The loop that trains every backbone with every regularizer."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from tqdm import tqdm

from regularizers.pacing import Pacing
from runner.config.settings import Train
from runner.store import RunFolder
from runner.tracking import Recorder
from runner.training import checkpoint
from runner.training.clock import Clock
from runner.training.devices import repeatable
from runner.training.evaluation import Evaluator
from runner.training.learner import Learner
from runner.training.selection import Selection
from runner.training.totals import Diverged, EpochTotals
from runner.training.views import Whole


@dataclass
class Loop:
    """`step` counts the steps done. Every batch, mask and α is a function of it."""

    learner: Learner
    views: Whole
    pacing: Pacing
    evaluator: Evaluator
    settings: Train
    folder: RunFolder
    clock: Clock
    step: int = 0
    totals: EpochTotals = field(default_factory=EpochTotals)

    def __post_init__(self) -> None:
        self.selection = Selection(self.settings.select, self.settings.patience)
        self.total = self.settings.epochs * self.learner.steps_per_epoch

    def run(self, recorder: Recorder) -> None:
        learner, totals, leads = self.learner, self.totals, self.learner.ranks.leads

        def write() -> None:
            with self.clock.during("saving"):
                state = self.state_dict()
                if leads:
                    checkpoint.save(state, self.folder.checkpoint)

        self.clock.enter("steps")
        if self.total == 0:
            self.evaluate(recorder, {"step": 0, "epoch": 0})
        steps = range(self.step, self.step if self.selection.exhausted else self.total)
        # `disable=None` shows the bar on a terminal only.
        bar = tqdm(
            initial=self.step, total=self.total, leave=False, disable=None if leads else True
        )
        anyone = partial(learner.ranks.anyone, device=learner.model.device)
        saving = checkpoint.saving(write, self.settings.checkpoint_seconds, anyone)
        with bar, repeatable(learner.model.device), saving as between_steps:
            for batch in learner.batches(steps):
                epoch, index = divmod(self.step, learner.steps_per_epoch)
                if index == 0:
                    learner.before_epoch(epoch)
                alpha = self.pacing(epoch)
                totals.add(*learner.step(batch, self.step, alpha))
                del batch  # Its memory serves the next one.
                learner.after_step(self.step)
                self.step += 1

                now = {"step": self.step, "epoch": epoch + 1, "alpha": alpha}
                epoch_ends = index + 1 == learner.steps_per_epoch
                if self.evaluation_due(epoch + 1, epoch_ends):
                    self.evaluate(recorder, now | totals.objective(self.step))
                    bar.set_postfix(valid=f"{self.selection.score:.2%}", refresh=False)
                if epoch_ends or self.selection.exhausted:
                    self.log(
                        recorder, "epochs", now | totals.objective(self.step) | totals.label_bias()
                    )
                    totals.clear()
                    self.clock.end_epoch()
                bar.update()
                between_steps()
                if self.selection.exhausted:
                    break

    def evaluation_due(self, epoch: int, epoch_ends: bool) -> bool:
        settings = self.settings
        if self.step == self.total:
            return True
        if settings.eval_steps:
            return (self.step - 1) % settings.eval_steps == 0
        return epoch_ends and epoch >= settings.eval_from and epoch % settings.eval_every == 0

    def scores_all_splits(self, epoch: int) -> bool:
        """Under `eval_splits=auto`: at evaluations 1, 4, 9, 16 and so on, and at the last step."""
        settings = self.settings
        if settings.eval_splits != "auto" or self.step == self.total:
            return True
        number = epoch // settings.eval_every - (settings.eval_from - 1) // settings.eval_every
        if settings.eval_steps:
            number = (self.step - 1) // settings.eval_steps + 1
        return math.isqrt(number) ** 2 == number

    def log(self, recorder: Recorder, stream: str, row: dict[str, Any]) -> None:
        with self.clock.during("saving"):
            recorder.log(stream, row)

    def evaluate(self, recorder: Recorder, row: dict[str, Any]) -> None:
        model, in_full = self.learner.model, self.scores_all_splits(row["epoch"])
        with self.clock.during("evaluation"), self.learner.evaluated_weights():
            progress = partial(self.evaluator.progress, model, self.views.logits, in_full)
            scores = self.learner.ranks.from_leader(progress)
            if not all(map(math.isfinite, scores.values())):
                raise Diverged(self.step)
            score = scores[f"valid/{model.task.metric}"]
            self.selection.update(model, self.step, score, scores["valid/nll"])
        self.log(recorder, "metrics", row | scores)

    @property
    def _parts(self) -> dict[str, Any]:
        """What a checkpoint holds beside the step, by its stored name."""
        parts = {"learner": self.learner, "selection": self.selection, "tally": self.totals}
        return parts | {"clock": self.clock}

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts.items()} | {"step": self.step}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        for name, part in self._parts.items():
            part.load_state_dict(state[name])
