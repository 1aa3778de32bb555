"""Run and report every table and figure of both papers, going on after a failure.

smoothgraph paper --dry-run
smoothgraph paper dataset=cora seed=0,1,2
"""

from argparse import ArgumentParser, Namespace

from runner.commands import options
from runner.commands.sweeping import sweep
from runner.config import user_configs
from runner.config.compose import Composer

PREFIXES = ("table", "figure", "grand-")


def define(parser: ArgumentParser) -> None:
    options.add_training(parser)
    options.add_config_name(parser)


def experiments() -> list[str]:
    shipped = user_configs.options("experiment")
    return [name for prefix in PREFIXES for name in shipped if name.startswith(prefix)]


def execute(arguments: Namespace) -> int:
    overrides = [f"experiment={','.join(experiments())}", *arguments.overrides]
    composer = Composer(arguments.config_dir, arguments.config_name)
    return sweep(overrides, composer, options.wish(arguments), dry_run=arguments.dry_run)
