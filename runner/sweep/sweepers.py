"""Lets one of Hydra's sweeper plug-ins choose the jobs, while `carry_out` still runs them."""

import copy
import hashlib
import logging
import math
import sys
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.launcher import Launcher
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, flag_override

from propagation.errors import InputError
from runner.config.compose import Composer, is_hydras, is_sweep, key_of, parseable, resolved
from runner.store import manifest
from runner.store.result import Result
from runner.sweep import grid
from runner.sweep.execute import Failures, carry_out
from runner.sweep.local import Pool
from runner.sweep.plan import Job, Plan, make
from runner.sweep.session import Session
from runner.training.reuse import Wish

# How Optuna's, Nevergrad's and Ax's sweepers are told to maximize. None does so by default.
MAXIMIZE = {
    "direction": "maximize",
    "optim.maximize": "true",
    "ax_config.experiment.minimize": "false",
}


def is_chosen(overrides: Sequence[str], composer: Composer) -> bool:
    outline = composer.outline(overrides)
    return outline is not None and outline.hydra.runtime.choices["hydra/sweeper"] != "basic"


class Relay(Launcher):
    """The launcher that the sweeper is given. It passes each batch on to a `PluginSweep`."""

    # Hydra 1.3 accepts a launcher only from this package, and imports it by that name.
    __module__ = "hydra_plugins.smoothgraph"

    def setup(self, *, hydra_context: Any, task_function: Any, config: Any) -> None:
        self.sweep: PluginSweep = task_function

    def launch(
        self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int
    ) -> Sequence[JobReturn]:
        return self.sweep(job_overrides)


sys.modules[Relay.__module__] = sys.modules[__name__]


class PluginSweep:
    """One command's sweep. `plan` holds the jobs of all batches so far."""

    def __init__(self, overrides: Sequence[str], composer: Composer, wish: Wish) -> None:
        self.overrides, self.composer, self.wish = list(map(parseable, overrides)), composer, wish
        fixed = [override for override in self.overrides if not is_sweep(override)]
        self.fixed_keys = set(map(key_of, fixed))
        config = resolved(composer.job(fixed))
        self.session = Session(composer, fixed, config, RunMode.MULTIRUN)
        digest = hashlib.sha256(repr(sorted(overrides)).encode()).hexdigest()[:6]
        self.default_name = f"{self.session.chosen('sweeper')}-{digest}"
        self.plan: Plan | None = None
        self.failures: Failures = []
        self.pool = Pool()

    def run(self) -> tuple[Plan, Failures]:
        # The sweeper reports its best trial through its logger.
        logging.getLogger("hydra_plugins").setLevel(logging.INFO)
        Plugins.instance().register(Relay)
        config = copy.deepcopy(self.session.config)
        _refuse_minimizing(config.hydra.sweeper)
        with flag_override(config.hydra, "readonly", False):
            config.hydra.launcher = {"_target_": f"{Relay.__module__}.{Relay.__name__}"}
        with self.pool, self.session.multirun():
            sweeper = Plugins.instance().instantiate_sweeper(
                hydra_context=self.session.context, task_function=self, config=config
            )
            sweeper.sweep([override for override in self.overrides if not is_hydras(override)])
        if self.plan is None:
            raise InputError("The sweeper chose no job. Check hydra.sweeper.*.")
        return self.plan, self.failures

    def __call__(self, batch: Sequence[Sequence[str]]) -> list[JobReturn]:
        trials = [self._planned(overrides) for overrides in batch]
        plan = replace(trials[0], jobs=[job for trial in trials for job in trial.jobs])
        self.failures += carry_out(plan, self.composer, self.wish, pool=self.pool)
        self.plan = replace(plan, jobs=[*(self.plan.jobs if self.plan else []), *plan.jobs])
        manifest.write(plan.output_root, self.plan.manifest)
        returns = [JobReturn(overrides, status=JobStatus.COMPLETED) for overrides in batch]
        for returned, trial in zip(returns, trials, strict=True):
            returned.return_value = fmean(map(_score, trial.jobs))
        return returns

    def _planned(self, overrides: Sequence[str]) -> Plan:
        """One job, unless an experiment's grids add axes such as the seed."""
        request = grid.requested(overrides, self.composer)
        searched = tuple(key for key in request if key not in self.fixed_keys)
        request |= {key: replace(request[key], shown=True) for key in searched}
        plan = make(request, self.composer)
        name = plan.name if plan.settings.name or plan.experiment else self.default_name
        return replace(plan, name=name, searched=searched, session=self.session)


def _refuse_minimizing(sweeper: DictConfig) -> None:
    for key, right in MAXIMIZE.items():
        if not str(OmegaConf.select(sweeper, key, default=right)).lower().endswith(right):
            raise InputError(
                f"This sweeper would seek the worst score. Set hydra.sweeper.{key}={right}."
            )


def _score(job: Job) -> float:
    """NaN for a failed job, since an error would end the sweep."""
    finished = job.id and job.folder.finished
    return Result.read(job.folder).valid_score if finished else math.nan
