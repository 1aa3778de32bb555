"""Write tables and figures from the runs in an output folder. It trains nothing.

smoothgraph report outputs --out report
smoothgraph report outputs --sweep table1
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from runner.commands import options
from runner.store import manifest


def define(parser: ArgumentParser) -> None:
    options.add_output_root(parser)
    parser.add_argument(
        "--out",
        type=options.path,
        metavar="DIR",
        help="default: OUTPUT_ROOT/reports/all, or OUTPUT_ROOT/reports/NAME with --sweep",
    )
    parser.add_argument("--sweep", metavar="NAME", help="only this sweep or experiment")
    parser.add_argument(
        "--wandb",
        choices=("offline", "online", "none"),
        help="log the report as a W&B run; default: offline if the runs used W&B",
    )


def execute(arguments: Namespace) -> int:
    from runner.report import report

    root: Path = arguments.output_root
    out = arguments.out or root / "reports" / (arguments.sweep or "all")
    mode = arguments.wandb or ("offline" if (root / "wandb").is_dir() else "none")
    sweep = manifest.named(root, arguments.sweep) if arguments.sweep else None
    print(report(root, out, sweep, mode))
    return 0
