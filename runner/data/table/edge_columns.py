"""The columns of the table of edges beside the ends and the weights, as numbers for each edge."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from propagation.errors import InputError
from runner.data.raw import KINDS, MEANS, MOST_TRIED, RawGraph, Training
from runner.data.table import encoders, probes, roles
from runner.data.table.column import Column
from runner.data.table.edges import Edges
from runner.data.table.roles import UNUSED, Role

# A node's profile gets a share for each category. With the second number or fewer, they are tried
# as kinds of edge, and whole numbers count as categories.
MAX_EDGE_CATEGORIES, MAX_KINDS = 32, 12


def added(raw: RawGraph, edges: Edges, label: Column, training: Training, keys: Any) -> RawGraph:
    """`raw` with the columns that can be used, and with their fits, roles and groups of inputs."""
    copies = probes.EdgeCopies(label, training.nodes, raw.labels, raw.edges)
    seen = np.arange(len(raw.edges[0]))
    if training.inductive:
        seen = np.flatnonzero(np.isin(raw.edges, training.nodes).all(0))
    kinds = edges.stated["kind_column"]
    stated = kinds + edges.stated["edge_columns"]
    matrices: dict[str, Any] = {}
    decided, fits, faults = {}, [], []
    for column in edges.others:
        if column.name in kinds:
            role = Role("categorical", "dataset.kind_column")
        elif column.name not in stated and len(matrices) >= MOST_TRIED:
            role = Role(UNUSED, f"only {MOST_TRIED} are tried")
        else:
            role = _role_of(column.take(seen) if training.inductive else column, keys)
        if column.name not in stated and role.kind != UNUSED and copies.is_copy(column):
            role = Role(UNUSED, "gives the label away")
        if role.kind != UNUSED and column.name not in matrices:
            fit = {
                "name": column.name,
                "kind": role.kind,
                "scaled": False,
                "most": MAX_EDGE_CATEGORIES,
            }
            try:
                matrices[column.name] = _encoded(column, fit, keys, seen)
                fits.append(fit)
            except InputError as error:  # Nobody asked for this column, so it stops no run.
                if column.name in stated:
                    raise
                role = Role(UNUSED, "has a fault")
                faults.append(f"The edges' column {column.name!r} is not used. {error}")
        decided[column] = role
    if unusable := sorted(set(stated) - matrices.keys()):
        raise InputError(
            f"{keys.edges}: {unusable[0]!r} should hold numbers, dates or categories that vary, "
            "and be neither an end nor the weight. Correct dataset.kind_column or edge_columns."
        )
    return replace(
        raw,
        edge_columns=matrices,
        fit={**(raw.fit or {}), "edge_columns": fits},
        offer={**(raw.offer or {}), **_offer(edges, matrices, keys)},
        notes=[*raw.notes, *roles.as_table(decided, "Of the edges")],
        warnings=[*raw.warnings, *faults],
    )


def _offer(edges: Edges, matrices: Mapping[str, Any], keys: Any) -> dict[str, bool | None]:
    """The groups of inputs that these columns give; see `RawGraph.offer`."""
    means = [*matrices]
    kinds = [name for name in matrices if scipy.sparse.issparse(matrices[name])]
    kinds = [name for name in kinds if matrices[name].shape[1] <= MAX_KINDS]
    offer: dict[str, bool | None] = {}
    for prefix, key, tried in ((MEANS, "edge_columns", means), (KINDS, "kind_column", kinds)):
        names, use = (tried, None) if getattr(keys, key) is None else (edges.stated[key], True)
        offer |= {prefix + name: use for name in names}
    return offer


def as_stored(columns: Sequence[Column], fits: Sequence[encoders.Fit], keys: Any) -> dict[str, Any]:
    """The matrices of the columns that a run used."""
    pairs = zip(roles.matched(columns, fits, keys.edges), fits, strict=True)
    return {fit["name"]: _encoded(column, fit, keys, np.arange(0)) for column, fit in pairs}


def _role_of(column: Column, keys: Any) -> Role:
    role = roles.role_of(column, keys, of_nodes=False)
    if role.kind == "text":
        return Role(UNUSED, "text")
    sample = column.sample(roles.SAMPLED_CELLS)
    values = len(sample.text.unique()) if role.kind in ("number", "categorical") else np.inf
    if values == 1 and not column.gaps().any():
        return Role(UNUSED, "the same for all")
    if values <= MAX_KINDS and sample.matches(roles.WHOLE_NUMBER).all():
        return Role("categorical", "few whole numbers")
    return role


def _encoded(column: Column, fit: encoders.Fit, keys: Any, seen: np.ndarray) -> Any:
    """Sparse for categories. Numbers get a logarithmic scale, so that no edge swamps a mean."""
    matrix = encoders.side_by_side(encoders.encode({column: fit}, keys, seen))
    return matrix if scipy.sparse.issparse(matrix) else np.arcsinh(matrix)
