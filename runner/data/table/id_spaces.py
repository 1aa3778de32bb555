"""Tables in which one id names several nodes.

Several graphs may each count their nodes from 0, and so may the users and the items at the two
ends of the edges. Such an id is made unique by adding what it counts within.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from propagation.errors import InputError
from runner.data.table import nodes
from runner.data.table.column import Column, as_whole, places_in, words

OF_GRAPH = " of graph "
# Words of one entry may name the same things, so `user,author` can be one kind of node.
THINGS = [
    "user|customer|client|member|person|account|author|actor|student|patient|reviewer|buyer",
    "item|product|movie|film|book|song|track|video|game|app",
    "paper|article|page|doc|document|post|tweet",
    "shop|store|merchant|business|restaurant|company",
    *("gene|protein", "drug|compound", "disease", "tag|keyword|word", "group|club", "course"),
]


def stem(name: str) -> str:
    """What a header names: user for userId, user_2 and users."""
    kept = (word for word in words(name) if word not in nodes.ID_WORDS and not word.isdecimal())
    return re.sub("(?<=...)id$|s$", "", "".join(kept))


def graph_and_ids(
    shared: Iterable[Column], columns: Sequence[Column], ids: Column | None, wanted: Collection[str]
) -> tuple[Column | None, Column | None]:
    """The one of the `shared` columns within which the ids are unique, if they need one.

    `ids` is None if no column passed for ids in the whole table. One may do so within a graph.
    """
    if ids is not None and len(ids.text.unique()) == len(ids):
        return None, ids
    for graph in shared:
        places = graph.distinct()[1]
        largest = np.flatnonzero(places == np.bincount(places).argmax())
        within = {column.take(largest): column for column in columns if column is not graph}
        found = ids or nodes.id_column([*within], wanted, repeats=False)
        if found is None:
            continue
        found = within.get(found, found)
        gained = len(in_graphs(found, graph).text.unique()) - len(found.text.unique())
        if gained > places.max():  # A few nodes that are listed twice do not make several graphs.
            return graph, found
    return None, ids


def in_graphs(ids: Column, graphs: Column) -> Column:
    """Ids such as "7 of graph 2"."""
    return replace(ids, cells=pc.binary_join_element_wise(ids.text, graphs.text, OF_GRAPH))


def spelt_as(column: Column, model: Column) -> Column:
    """With 7 for 7.0 or the reverse, where that is how `model` writes it."""
    known = model.text.unique()
    places = places_in(column.text, known)
    cells = pc.coalesce(known.take(pa.array(places, mask=places < 0)), column.text)
    return replace(column, cells=cells)


def graph_and_id(name: str) -> tuple[str, str]:
    """The reverse of `in_graphs`."""
    node, _, graph = name.partition(OF_GRAPH)
    return graph, node


def refuse_ids_within(
    columns: Sequence[Column], of_edges: Sequence[Column], numbers: Sequence[np.ndarray]
) -> None:
    """Refuse edges that are in all of a column's graphs, yet reach only one graph's rows."""
    reach = max(end.max(initial=0) for end in numbers)
    named = {stem(column.name): column for column in of_edges}
    for graph in (column for column in columns if stem(column.name) in named.keys() - {""}):
        sizes, other = np.bincount(graph.distinct()[1]), named[stem(graph.name)]
        found = places_in(other.text.unique(), graph.text.unique())
        if 2 * (found >= 0).sum() > len(sizes) > 1 and reach <= sizes.max() < 0.75 * len(graph):
            raise InputError(
                f"{other.path} seems to count the nodes within each {graph.name!r}. Give the nodes "
                f"a column with those ids, and set 'dataset.id_column=[{graph.name},THAT_COLUMN]'."
            )


def as_other_kind(end: Column) -> Column:
    """Ids such as item_id:7."""
    return replace(end, cells=pc.binary_join_element_wise(end.name, as_whole(end.text), ":"))


def other_end(ends: Sequence[Column], ids: Column | None) -> Column | None:
    """The end whose ids name other things than the table's nodes, though some ids are the same.

    Only the headers can tell. If the ids suggest it and the headers leave it open, this asks.
    """
    stems = [stem(end.name) for end in ends]
    things, own = [*map(_thing, stems)], stem(ids.name) if ids else ""
    differ = all(things) and things[0] != things[1]
    # Such as follower and followee, from_user and to_user, or sender and receiver beside users.
    shared = set.intersection(*(set(words(end.name)) for end in ends)) - nodes.ID_WORDS
    related = stems[0][:3] == stems[1][:3] or shared
    are_roles = own not in ("", "node", *stems) and not any(things)
    if not differ and (related or are_roles or not _count_apart(ends)):
        return None
    if not pc.any(pc.is_in(*(as_whole(end.text.unique()) for end in ends))).as_py():
        return None
    if differ and _thing(own) in things:
        return ends[1 - things.index(_thing(own))]
    raise InputError(
        f"{ends[0].path}: {ends[0].name!r} and {ends[1].name!r} share ids, but may name different "
        "things. Set dataset.other_nodes_column to the one whose ids are not those of the table of "
        "nodes, or to [] if an id is the same node in both."
    )


def _thing(name: str) -> str | None:
    return next((entry for entry in THINGS if re.fullmatch(entry, name)), None)


def _count_apart(ends: Sequence[Column]) -> bool:
    """Whether one end uses just the first ids, and the other goes far beyond them."""
    if not all(len(end) and end.matches(r"^[0-9]{1,15}(\.0)?$").all() for end in ends):
        return False
    low, high = sorted((np.asarray(end.text.cast(pa.float64())) for end in ends), key=np.max)
    if len(np.unique(low)) < low.max() / 2 or low.max() > 0.8 * high.max():
        return False
    # Unrelated ids meet by chance, about once for each edge that a node has. A tree's never do.
    return bool((low == high).any() or ((low > high).any() and len(low) < 3 * high.max()))
