"""The `smoothgraph` command. A command's module is imported only when it is chosen."""

import argparse
import os
import sys
import time
from collections.abc import Sequence
from importlib import import_module

from runner.store.failure import explain
from runner.sweep.process import Stopped, collect_less_garbage, raising_on_signals, show_messages

COMMANDS = {
    "train": "train one run, a sweep (-m) or an experiment",
    "best": "train a portfolio of models on a graph, and combine them",
    "tune": "search for the setting that scores best on validation",
    "paper": "run and report every table and figure of both papers",
    "study": "tune any methods equally, and compare them in paired tests",
    "prepare": "download, parse and preprocess data ahead of a sweep",
    "status": "show what is done, running, failed and to do",
    "report": "write tables and figures from finished runs",
    "predict": "write a finished run's prediction for every node",
    "sync": "upload offline runs to W&B",
    "workspace": "create a W&B workspace with the standard panels",
    "doctor": "check the installation, the device, the folders and the data",
}
LEADER_SECONDS = 10


def train() -> None:
    collect_less_garbage()
    sys.exit(main(["train", *sys.argv[1:]]))


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        collect_less_garbage()
        arguments = sys.argv[1:]
    if list(arguments[:1]) in (["-sc"], ["--shell-completion"]):  # Tab completion gives no command.
        arguments = ["train", *arguments]
    name = _parser().parse_args(arguments[:1] or ["--help"]).command
    leads = os.environ.get("RANK", "0") == "0"
    show_messages(quiet=not leads)
    try:
        with raising_on_signals():
            command = import_module(f"runner.commands.{name}")
            parser = argparse.ArgumentParser(
                f"smoothgraph {name}",
                description=command.__doc__,
                formatter_class=argparse.RawDescriptionHelpFormatter,
            )
            parser.register("action", None, import_module("runner.commands.options").Once)
            command.define(parser)
            return command.execute(parser.parse_intermixed_args(arguments[1:]))
    except Stopped as stop:
        if leads:
            print("\nStopped. Run the same command again to resume.", file=sys.stderr)
        return 128 + stop.number
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        message = explain(error)
        if message is None:
            raise
        if not leads:
            # If rank 0 has the same error, it prints it and torchrun ends this wait.
            time.sleep(LEADER_SECONDS)
        print(f"Error: {message}", file=sys.stderr)
        return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "smoothgraph",
        description="Node classification on large graphs with ALS and GRAND+.",
        epilog="`smoothgraph COMMAND --help` explains one command.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        commands.add_parser(name, help=purpose)
    return parser
