"""Train a fixed portfolio of models on your graph, and combine them on validation.

smoothgraph best dataset=cora
smoothgraph best dataset=table dataset.nodes=nodes.csv dataset.edges=edges.csv

The last line is a run's folder, which `predict` takes. The same command resumes.
"""

from argparse import ArgumentParser, Namespace

from runner.commands import options


def define(parser: ArgumentParser) -> None:
    options.add_training(parser, "read the graph, and list the members only")
    parser.add_argument(
        "--new-nodes",
        action="store_true",
        help="keep only the members that can score a graph without any known label",
    )


def execute(arguments: Namespace) -> int:
    from runner.config.compose import Composer
    from runner.search.best import Best

    best = Best(arguments.overrides, Composer(arguments.config_dir), options.wish(arguments))
    return best.run(new_nodes=arguments.new_nodes, dry_run=arguments.dry_run)
