"""The user's own graph, from a table of nodes and a table of edges.

This file holds the keys. `reading` does the work, and is imported late because it needs pandas,
which a cached run should not wait for.
"""

from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any, Literal

from annotated_types import Interval, MaxLen, MinLen
from pydantic import BeforeValidator

from runner.data.raw import RawGraph


def _as_texts(value: Any) -> list[str]:
    """A list or a single value, of which the command line may have made numbers or null."""
    values = value if isinstance(value, list | tuple) else [value]
    return ["null" if item is None else str(item) for item in values]


# For each of these, None leaves the choice to the reader, and an empty list means none.
Texts = Annotated[list[str], BeforeValidator(_as_texts)] | None
Text = Annotated[list[Annotated[str, MinLen(1)]], MaxLen(1), BeforeValidator(_as_texts)] | None
# The command line turns a column called 2024 into a number.
Name = str | int | None


def table(
    data_root: Path,
    fit: Mapping[str, Any] | None = None,
    *,
    nodes: Path | Annotated[list[Path], MinLen(1)],
    edges: Path,
    id_column: Annotated[list[str], MaxLen(2), BeforeValidator(_as_texts)] | None = None,
    label_column: Name = None,
    label_separator: Text = None,
    unlabelled: Texts = None,
    similar_labels: bool = False,
    many_classes: bool = False,
    split_column: Texts = None,
    time_column: Name = None,
    features: Path | None = None,
    ignore_columns: Texts = None,
    number_columns: Texts = None,
    categorical_columns: Texts = None,
    text_columns: Texts = None,
    date_columns: Texts = None,
    vector_columns: Texts = None,
    columns: bool | None = None,
    bins: bool | None = None,
    structure: bool | None = None,
    missing: Literal["error", "impute"] | None = None,
    max_words: Annotated[int, Interval(ge=1, le=1_000_000)] = 4096,
    date_format: str | None = None,
    source_column: Name = None,
    target_column: Name = None,
    weight_column: Text = None,
    kind_column: Text = None,
    edge_columns: Texts = None,
    other_nodes_column: Text = None,
    first_edge_row: Annotated[int, Interval(ge=1, le=50)] | None = None,
    decimal: Literal["auto", "point", "comma"] = "auto",
    encoding: str = "utf-8",
) -> RawGraph:
    """With `fit`, the `RawGraph.fit` of an earlier call, labels and split are optional."""
    keys = SimpleNamespace(**locals())
    from runner.data.table.reading import read

    return read(keys, fit, scoring=fit is not None and "own" not in fit)


# The features depend on the training nodes; see `RawGraph.learn`.
table.learns = True  # type: ignore[attr-defined]
# These say how files are laid out and not what is learned, so `predict` lets them change.
table.layout_keys = (  # type: ignore[attr-defined]
    *("id_column", "label_column", "split_column", "unlabelled", "source_column", "target_column"),
    *(
        "weight_column",
        "other_nodes_column",
        "first_edge_row",
        "decimal",
        "date_format",
        "encoding",
    ),
)
