"""Upload the offline W&B runs of an output folder. Log in first with `wandb login`.

A resumed run arrives as one history. Runs that are still training, or that will resume, wait.
"""

from argparse import ArgumentParser, Namespace

from runner.commands import options
from runner.tracking import offline


def define(parser: ArgumentParser) -> None:
    options.add_output_root(parser)
    parser.add_argument("--project", help="default: each run's tracker.project")
    parser.add_argument("--entity", help="default: each run's tracker.entity, else your own")
    options.add_dry_run(parser, "list the runs and upload nothing")


def execute(arguments: Namespace) -> int:
    ready, waiting = offline.unsynced(arguments.output_root)
    if arguments.dry_run:
        for file in ready:
            print(file.parent)
    else:
        offline.upload(ready, arguments.project, arguments.entity)
    outcome = "to upload" if arguments.dry_run else "uploaded"
    print(f"{len(ready)} {outcome}" + (f", {len(waiting)} unfinished" if waiting else ""))
    return 0
