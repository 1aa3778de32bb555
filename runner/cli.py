"""The `smoothgraph` command."""

import logging
import sys

from propagation.errors import InputError


def train() -> None:
    from runner.compose import compose
    from runner.run import run, summary

    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        print(summary(run(compose(sys.argv[1:]))))
    except InputError as error:
        sys.exit(f"Error: {error}")
