"""From the arrays of a parsed graph to a `Dataset`: the split, the inputs and their scale."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from propagation.errors import InputError
from propagation.graph import Arrays, Cache, Features, Graph, Types, join_columns, relations_of
from propagation.sparse import Csr
from runner.data import comparison, edge_weights, inputs, learning, splits, storage
from runner.data.dataset import Dataset
from runner.data.edge_list import EdgeList, has_direction
from runner.data.features import column_moments, normalized
from runner.data.fit import STRUCTURAL, Fit
from runner.data.raw import COLUMNS, DIRECTED, KINDS, MEANS, PROFILE, STRUCTURE
from runner.data.regression import Trial
from runner.data.request import Options
from runner.store.cache import digest

FEATURELESS_TYPES = "some node types have no features, so the model learned a vector for each node"
ONE_WAY = "Edges that are listed one way were made two-way. dataset.directed=true keeps that way."
NO_DIRECTION = (
    "The edges have no direction: they are listed both ways, or in the order of their ends. "
    "dataset.directed=true overrules this."
)
EMBEDDED = "A spectral embedding of the edges is an input, so the model scores no other graph."


@dataclass(frozen=True)
class Parsed:
    """What `storage.to_arrays` gave. `key` finds that in the cache, and `content` is the data's."""

    name: str
    arrays: Arrays
    options: Options
    cache: Cache
    key: Mapping[str, Any]
    content: str
    named: bool

    @cached_property
    def about(self) -> dict[str, Any]:
        return dict(storage.unpacked(self.arrays["about"]))

    @property
    def facts(self) -> dict[str, Any]:
        return dict(self.about["reader"])

    def dataset(
        self,
        fit: Fit | None,
        inductive: bool | None,
        own_fit: Fit | None,
        protocol: Callable[[Dataset], Dataset] | None,
    ) -> Dataset:
        """The arguments are those of `loading.load`."""
        read = self._with_split(fit, inductive)
        graph, notes = read.graph, list(read.notes)
        # In the files' order, since the stored one follows the edges of all nodes.
        seen = read.in_file_order(graph.train) if read.inductive and not fit else None
        counts = graph.counted and "weights" not in self.arrays
        unit, typical = edge_weights.scale_of(graph.adjacency, seen, fit, counts)
        adjacency = edge_weights.in_units(graph.adjacency, unit)
        edges: Any = None
        if "ends" in self.arrays:
            edges = storage.edge_list_from(self.arrays, self.facts["edge_columns"], adjacency, unit)
        elif self.about.get("one_way") and not (self.named or self.facts["fit"]):
            notes.append(ONE_WAY)
        if counts and adjacency.values is not None:
            notes.append("An edge weighs as much as it is repeated.")

        stored = fit or own_fit
        if stored and stored.inputs:
            plan = deepcopy(dict(stored.inputs))
        elif edges and not stored:
            plan = self._plan(read, protocol(read) if protocol else read, edges, seen, notes)
        else:
            embeds = not graph.num_features or (stored and (stored.reader or {}).get(STRUCTURE))
            plan = inputs.plan_for([COLUMNS, *[STRUCTURE] * bool(embeds)], {}, graph.features)
        chosen = plan["chosen"]
        if fit:
            _require_match(fit, graph.features, chosen)
        if fit and DIRECTED in chosen and not self._has_direction(read, edges):
            warning = "The model reads the edges' direction, and these seem to have none."
            read = replace(read, warnings=(*read.warnings, warning))

        features = inputs.columns_of(graph.features, plan)
        if STRUCTURE in chosen:
            embedding = inputs.structure(graph.adjacency, f"dataset={self.name}", self.cache)
            features = join_columns(features, embedding)
            notes.append(EMBEDDED)
        features, moments = self._normalized(features, plan, fit, seen)
        profile = relations = None
        if PROFILE in chosen or inputs.named(chosen, MEANS):
            profile = inputs.Profile(features, edges, plan)
            if seen is not None:
                profile.among(seen)  # It takes its moments from the first nodes that it is given.
            features = profile.among(None)
        if any(inputs.relations_in(chosen)):
            relations = relations_of(adjacency, edges.relations(*inputs.relations_in(chosen)))

        tied = FEATURELESS_TYPES if len(features) < len(adjacency) else None
        fit = fit or Fit(
            class_names=read.class_names,
            multi_label=read.multi_label,
            width=graph.num_features,
            sparse=isinstance(graph.features, Csr),
            reader=_reader_fit(self.facts["fit"], chosen),
            inputs=plan if edges else None,
            moments=None if moments is None else moments.tolist(),
            weight_unit=unit,
            typical_weight=typical,
            tied=STRUCTURAL if STRUCTURE in chosen else tied,
            content=self.content,
        )
        graph = replace(graph, features=features, adjacency=adjacency, relations=relations)
        return replace(read, graph=graph, fit=fit, profile=profile, notes=tuple(notes))

    def _with_split(self, fit: Fit | None, inductive: bool | None) -> Dataset:
        """The data set with the features and the weights as they were read."""
        arrays, about, facts, options = self.arrays, self.about, self.facts, self.options
        rows, classes, unknown = arrays["rows"], about["class_names"], arrays.get("unknown")
        own = [[arrays.get(f"{p}{i}") for p in splits.PARTS] for i in range(about["splits"])]
        if fit:
            split = splits.for_scoring(options, arrays["labels"], own, unknown)
        else:
            split = splits.choose(options, arrays["labels"], classes, own, unknown)
        train, valid, test = (torch.from_numpy(np.sort(rows[part])) for part in split)
        labels = torch.from_numpy(np.empty_like(arrays["labels"]))
        labels.numpy()[rows] = arrays["labels"]

        features, adjacency = (storage.matrix_from(p, arrays) for p in ("features", "adjacency"))
        types = None
        if kinds := about.get("types"):
            names, offsets = tuple(kinds["names"]), tuple(kinds["offsets"])
            relations = torch.from_numpy(arrays["relations"])
            types = Types(names, offsets, relations, kinds["num_relations"])
        graph = Graph(features, adjacency, train, valid, test, labels[train], len(classes), types)

        notes = list(facts["notes"])
        if own and options.split in ("auto", "public", "full") and not fit:
            parts = zip(splits.PARTS, own[0], strict=True)
            if drawn := " and ".join(part for part, nodes in parts if nodes is None):
                notes.append(f"The data's own split has no {drawn} nodes, so they were drawn.")
        by_time = learning.is_by_time(options, facts["by_time"])
        reads_seed = splits.reads_seed(options, arrays["labels"], own)
        return Dataset(
            self.name,
            replace(graph, cache=self.cache, counted=facts["counted"]),
            labels,
            classes,
            rows,
            packed_ids=arrays.get("ids"),
            notes=tuple(notes),
            warnings=tuple(facts["warnings"]),
            has_split=fit is None or bool(options.split_file or own),
            by_time=by_time,
            inductive=by_time if inductive is None else inductive,
            reads_split_seed=reads_seed,
            split_varies=reads_seed or bool(options.split_file) or facts["other_splits"],
            named=self.named,
        )

    def _plan(
        self,
        read: Dataset,
        labelled: Dataset,
        edges: EdgeList,
        seen: Tensor | None,
        notes: list[str],
    ) -> inputs.Plan:
        """The inputs that the keys ask for, and those that the comparison picks. It adds notes."""
        graph, numbers = labelled.graph, self.facts["numbers"]

        def choose() -> Arrays:
            offer, lines = self._offer(read, edges.among(seen))
            chosen = comparison.compared(offer, Trial(read, labelled, edges, numbers))
            rows = graph.features if seen is None else graph.features[seen]
            plan = inputs.plan_for(chosen, numbers, rows)
            return {"value": storage.packed([plan, [*lines, comparison.describe(offer, chosen)]])}

        labels = [graph.train, graph.train_labels, graph.valid, labelled.labels[graph.valid]]
        keys = [self.options.directed, self.options.profile, seen]
        key = {"graph": self.key, "labels": labels, "keys": keys}
        plan, lines = storage.unpacked(self.cache("inputs", key, choose)["value"])
        notes += lines
        return dict(plan)

    def _offer(self, read: Dataset, edges: EdgeList) -> tuple[dict[str, bool | None], list[str]]:
        """`RawGraph.offer` for any reader, with the shared keys and without what they rule out."""
        directed, profile, offer = self.options.directed, self.options.profile, self.facts["offer"]
        lines = []
        if offer is None:  # Such data keeps its features, and gets a profile with its direction.
            offer = {COLUMNS if read.graph.num_features else STRUCTURE: True}
            directed = directed or False
            profile = True if profile is None and directed is True else profile
        if directed in (None, "auto"):
            directed = None if self._has_direction(read, edges) else False
            lines = [NO_DIRECTION] if directed is False else []
        offer = offer | {PROFILE: profile, DIRECTED: directed}
        if profile is False:  # The means of the edges' columns are part of it.
            offer = {name: use for name, use in offer.items() if use or not name.startswith(MEANS)}
        offer = {name: use for name, use in offer.items() if use is not False}
        if not offer.keys() & {COLUMNS, PROFILE, STRUCTURE}:
            raise InputError(
                f"dataset={self.name} is left without features. Add some, or unset dataset.profile."
            )
        return offer, lines

    def _has_direction(self, read: Dataset, edges: EdgeList) -> bool:
        ids = None if read.packed_ids is None else storage.unpacked(read.packed_ids)
        return has_direction(edges, read.rows, ids)

    def _normalized(
        self, raw: Features, plan: inputs.Plan, fit: Fit | None, seen: Tensor | None
    ) -> tuple[Features, np.ndarray | None]:
        """The features, and the moments that standardised them: of the `seen` rows, or of all."""
        kind, cache = self.options.normalize, self.cache
        if kind == "none" or not raw.shape[1]:
            return raw, None
        key: dict[str, Any] = {"graph": self.key, "normalize": kind, "inputs": plan}
        moments = None
        if kind == "standardize" and fit and fit.moments:
            moments = np.array(fit.moments, np.float32)
            key["moments"] = digest(moments)
        elif kind == "standardize" and seen is not None:
            moments = column_moments(raw[seen])
            key["moments"] = digest(moments)
        elif kind == "standardize":
            moments = cache("moments", key, lambda: {"value": column_moments(raw)})["value"]
        stored = cache(
            "features", key, lambda: storage.matrix_arrays("x", normalized(raw, kind, moments))
        )
        return storage.matrix_from("x", stored), moments


def _reader_fit(fit: dict[str, Any] | None, chosen: list[str]) -> dict[str, Any] | None:
    """Without the edges' unused columns, so that another graph need not have them."""
    if fit is None or "edge_columns" not in fit:
        return fit
    used = inputs.named(chosen, MEANS) + inputs.named(chosen, KINDS)
    return fit | {"edge_columns": [own for own in fit["edge_columns"] if own["name"] in used]}


def _require_match(fit: Fit, features: Features, chosen: list[str]) -> None:
    if STRUCTURE in chosen or (COLUMNS in chosen and not features.shape[1]):
        raise InputError(
            "This graph has no features, and a model can score a graph other than its own only "
            "by their features. Add them, or train again on this graph."
        )
    if fit.width not in (None, features.shape[1]):
        raise InputError(
            f"This graph has {features.shape[1]:,} features, and the model was trained with "
            f"{fit.width:,}. Give it the same features, in the same order."
        )
