"""Search any keys with Optuna, and name the best setting on validation.

smoothgraph tune dataset=cora backbone=graphsage regularizer=als tune.trials=20 seed=0,1 \\
    'train.lr=tag(log,interval(0.001,0.05))' 'backbone.dropout=choice(0.2,0.5)'

A key is searched if it has choice(a,b), a,b, range(a,b), interval(a,b), int(interval(a,b)) or
tag(log,interval(a,b)). A trial's score is the mean over its seeds. The same command continues a
stopped search, and a higher tune.trials extends a finished one.
"""

from argparse import ArgumentParser, Namespace

from runner.commands import options


def define(parser: ArgumentParser) -> None:
    options.add_training(parser, "check the keys and count the trials only")


def execute(arguments: Namespace) -> int:
    from runner.config.compose import Composer
    from runner.search.tune import Search

    search = Search(arguments.overrides, Composer(arguments.config_dir), options.wish(arguments))
    return search.dry_run() if arguments.dry_run else search.run()
