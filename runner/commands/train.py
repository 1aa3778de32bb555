"""Train one run, a sweep or an experiment. Finished runs are skipped, and stopped ones resume.

smoothgraph train dataset=cora backbone=graphsage regularizer=als seed=0
smoothgraph train -m backbone=mlp,sign regularizer=plain,ls,als 'seed=range(3)'
smoothgraph train -m experiment=table1 dataset=cora seed=0,1,2
smoothgraph train backbone=grand_plus --cfg job --resolve
"""

import os
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode

from runner.commands import hydra_flags, options
from runner.config import user_configs
from runner.config.compose import Composer, key_of, resolved
from runner.config.settings import COMPONENTS
from runner.store import failure
from runner.sweep.process import collect_young_garbage
from runner.sweep.session import Session, is_asked_for
from runner.tracking.recorder import record_failure
from runner.training.checks import settings_of
from runner.training.reuse import Wish, settle
from runner.training.run import complete, complete_and_print, spec_of
from runner.training.split_keys import refuse_unread

KEYS = """
other keys (--cfg job prints them all):
  seed  device  precision  threads  train.epochs  train.lr  dataset.split  backbone.batch_size
  data_root  cache_root  output_root  sweep.workers  hydra/launcher=slurm"""


def define(parser: ArgumentParser) -> None:
    options.add_training(parser)
    options.add_config_name(parser)
    parser.add_argument("--multirun", "-m", action="store_true", help="sweep over a,b,c values")
    hydra_flags.define(parser)
    lines = [
        textwrap.fill(
            ", ".join(user_configs.options(group)),
            width=96,
            initial_indent=f"  {group:13}",
            subsequent_indent=" " * 15,
            break_on_hyphens=False,
        )
        for group in ("dataset", *COMPONENTS, "experiment")
    ]
    parser.epilog = "\n".join(["config groups (choose with GROUP=OPTION):", *lines, KEYS])


def execute(arguments: Namespace) -> int:
    overrides, leads = arguments.overrides, os.environ.get("RANK", "0") == "0"
    if hydra_flags.given(arguments):
        if leads:
            hydra_flags.show(arguments)
        return 0
    composer = Composer(arguments.config_dir, arguments.config_name)
    wish = options.wish(arguments)
    if arguments.multirun or arguments.dry_run or _implies_sweep(overrides, composer):
        from runner.commands.sweeping import sweep

        return sweep(overrides, composer, wish, dry_run=arguments.dry_run)
    _single_run(overrides, composer, wish, leads=leads)
    return 0


def _implies_sweep(overrides: Sequence[str], composer: Composer) -> bool:
    if {"experiment", "hydra/launcher", "hydra/sweeper"} & set(map(key_of, overrides)):
        return True
    outline = composer.outline(overrides)  # A user's main config may ask for a sweep.
    return bool(outline and (outline.hydra.mode == RunMode.MULTIRUN or "experiment" in outline))


def _single_run(overrides: Sequence[str], composer: Composer, wish: Wish, *, leads: bool) -> None:
    """Under torchrun, only the rank that `leads` prints, records failures and calls callbacks."""
    settings = settings_of(resolved(composer.job(overrides)))
    (spec,) = settle([spec_of(settings)], wish)
    refuse_unread(map(key_of, overrides), [settings], may_load=spec.pending)
    collect_young_garbage()

    def train() -> float:
        try:
            return complete_and_print(spec)
        except Exception as error:
            # Settings that were refused have made no folder, and leave nothing behind.
            if spec.folder.attempt.path.exists():
                record_failure(failure.Failure.of(error), spec)
            raise

    if not leads:
        complete(spec)
    elif is_asked_for(HydraConfig.get()):
        Session(composer, overrides, spec.config, RunMode.RUN).run(train)
    else:
        train()
