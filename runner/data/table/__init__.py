"""The user's own graph, from a table of nodes and a table of edges."""

from pathlib import Path
from typing import Annotated, Literal

from annotated_types import Interval

from runner.data.raw import RawGraph

# The command line turns a column called 2024 into a number.
Column = str | int


def table(
    data_root: Path,
    *,
    nodes: Path,
    edges: Path,
    id_column: Column = "id",
    label_column: Column = "label",
    split_column: Column | None = None,
    features: Path | None = None,
    ignore_columns: tuple[Column, ...] = (),
    similar_labels: bool = False,
    first_edge_row: Annotated[int, Interval(ge=1, le=50)] | None = None,
    decimal: Literal["auto", "point", "comma"] = "auto",
    encoding: str = "utf-8",
) -> RawGraph:
    # These import pyarrow, which a cached run should not wait for.
    from runner.data.table.edges import read_edges
    from runner.data.table.feature_files import read_features
    from runner.data.table.nodes import classes_in, ids_in, read_nodes, split_in
    from runner.data.table.numbers import numeric_columns

    roles = {"id_column": id_column, "label_column": label_column, "split_column": split_column}
    named = {key: str(name) for key, name in roles.items() if name is not None}
    sheet, place = read_nodes(nodes, named, encoding)
    ignored = [sheet.find(str(name), "ignore_columns") for name in ignore_columns]
    ids = ids_in(sheet, place["id_column"])
    labels, class_names = classes_in(sheet, place["label_column"], similar_labels)
    splits = [split_in(sheet, place["split_column"], labels)] if "split_column" in place else []
    names = ids.to_pylist()
    if features is None:
        matrix = numeric_columns(sheet, {*place.values(), *ignored}, decimal)
    else:
        matrix = read_features(features, names)
    ends = read_edges(edges, ids, encoding, first_edge_row)
    return RawGraph(ends, labels, matrix, class_names, splits, names)
