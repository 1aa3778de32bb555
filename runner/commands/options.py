"""Arguments that several commands share."""

from argparse import Action, ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from runner.config.user_configs import MAIN, default
from runner.training.reuse import Wish


class Once(Action):
    """Stores an option's value. argparse would let a second one replace the first in silence."""

    def __call__(
        self, parser: ArgumentParser, found: Namespace, value: Any, flag: Any = None
    ) -> None:
        if flag and getattr(found, self.dest) not in (self.default, value):
            parser.error(f"{flag} is given twice, and only one can count. Give it once.")
        setattr(found, self.dest, value)


def path(text: str) -> Path:
    return Path(text).expanduser().absolute()


def add_overrides(parser: ArgumentParser, purpose: str = "Hydra overrides") -> None:
    parser.add_argument("overrides", nargs="*", default=[], metavar="KEY=VALUE", help=purpose)
    parser.add_argument(
        "--config-dir", "-cd", type=Path, metavar="DIR", help="your own config files and code"
    )


def add_config_name(parser: ArgumentParser) -> None:
    purpose = "your own main config, in --config-dir"
    parser.add_argument("--config-name", "-cn", default=MAIN, metavar="NAME", help=purpose)


def add_training(parser: ArgumentParser, dry_run: str = "check and list the jobs only") -> None:
    """What every command that trains takes."""
    add_overrides(parser)
    add_dry_run(parser, dry_run)
    either = parser.add_mutually_exclusive_group()
    purpose = "use stored runs with the same settings and data, whatever code made them"
    either.add_argument("--reuse", action="store_true", help=purpose)
    either.add_argument("--again", action="store_true", help="train finished runs anew")


def wish(arguments: Namespace) -> Wish:
    return Wish(again=arguments.again, reuse=arguments.reuse)


def add_dry_run(parser: ArgumentParser, purpose: str) -> None:
    parser.add_argument("--dry-run", "-n", action="store_true", help=purpose)


def add_output_root(parser: ArgumentParser) -> None:
    parser.add_argument(
        "output_root",
        nargs="?",
        type=path,
        default=default(MAIN, "output_root"),
        metavar="OUTPUT_ROOT",
        help="default: that of train, which $SMOOTHGRAPH_OUTPUT_ROOT sets",
    )
