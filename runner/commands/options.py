"""Arguments that several commands share."""

import os
from argparse import ArgumentParser
from pathlib import Path


def path(text: str) -> Path:
    return Path(text).expanduser().absolute()


def add_overrides(parser: ArgumentParser, purpose: str = "Hydra overrides") -> None:
    parser.add_argument("overrides", nargs="*", default=[], metavar="KEY=VALUE", help=purpose)
    parser.add_argument(
        "--config-dir", "-cd", type=Path, metavar="DIR", help="your own config files and code"
    )


def add_dry_run(parser: ArgumentParser, purpose: str = "check and list the jobs only") -> None:
    parser.add_argument("--dry-run", "-n", action="store_true", help=purpose)


def add_output_root(parser: ArgumentParser) -> None:
    parser.add_argument(
        "output_root",
        nargs="?",
        type=path,
        default=os.environ.get("SMOOTHGRAPH_OUTPUT_ROOT", "outputs"),
        metavar="OUTPUT_ROOT",
        help="default: $SMOOTHGRAPH_OUTPUT_ROOT, else outputs",
    )
