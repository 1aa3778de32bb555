"""Tune methods equally, measure them on fresh seeds, and write a paper's tables.

smoothgraph study --config-dir mine experiment=paper
smoothgraph study experiment=table1 dataset=cora
smoothgraph study --dry-run
smoothgraph study dataset=cora backbone=cluster_gcn seed=0,1,2
smoothgraph study --config-dir mine dataset=cora backbone=graphsage regularizer=plain,als,mine
smoothgraph study dataset=cora backbone=graphsage layer=sage,gat protocol.label_noise=0,0.2
smoothgraph study dataset=table dataset.name=mine dataset.nodes=nodes.csv dataset.edges=edges.csv
smoothgraph study --from first/runs.csv second/runs.csv --out joined
"""

from argparse import ArgumentParser, Namespace

from propagation.errors import InputError
from runner.commands import options


def define(parser: ArgumentParser) -> None:
    options.add_training(parser)
    parser.add_argument(
        "--from",
        dest="sources",
        nargs="+",
        action="extend",
        type=options.path,
        metavar="CSV",
        help="train nothing: join these runs.csv files and rebuild their tables in --out",
    )
    parser.add_argument(
        "--out",
        type=options.path,
        metavar="DIR",
        help="for runs.csv and the report; default: OUTPUT_ROOT/reports/study, or study-EXPERIMENT",
    )


def execute(arguments: Namespace) -> int:
    from runner.config.compose import Composer
    from runner.report import report_study, runs_csv

    if not arguments.sources:
        from runner.search.study import Study

        study = Study(arguments.overrides, Composer(arguments.config_dir))
        return study.run(arguments.out, options.wish(arguments), arguments.dry_run)
    others = "overrides", "config_dir", "dry_run", "again", "reuse"
    if not arguments.out or any(getattr(arguments, name) for name in others):
        raise InputError("--from takes CSV files and --out DIR, and nothing else.")
    print(report_study(runs_csv.read(arguments.sources), arguments.out))
    return 0
