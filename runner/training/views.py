"""Which graph a run trains on, and on which graphs its weights are scored.

Usually these are all the whole graph. In an inductive run the model is built on the training nodes'
subgraph, so no method can see more. Its weights are scored by two further models: one on the
subgraph with the validation nodes, and one on the whole graph for the test.
"""

import logging

import torch
from torch import Tensor

from backbones.networks.layer import Layer
from propagation.errors import InputError
from propagation.graph import Graph
from runner.config.settings import Settings
from runner.data.dataset import Dataset
from runner.training.assembly import build_model, for_scoring
from runner.training.features import spectral
from runner.training.model import Model
from runner.training.post import Post, Validation
from runner.training.protocol import seen_part

log = logging.getLogger("smoothgraph")

SEE_ALL = "set protocol.inductive=false to let training see the whole graph"


class Whole:
    """`model` is the one to train. `validation_graph` is what a choice on validation may see."""

    def __init__(self, model: Model, graph: Graph) -> None:
        self.model, self.validation_graph = model, graph

    def logits(self, nodes: Tensor) -> Tensor:
        return self.model.logits(nodes)

    def final_logits(self, post: Post, valid_loss: Validation) -> tuple[Tensor, Tensor]:
        """The exact logits of all target nodes, before and after the post step."""
        return _before_and_after(self.model, post, valid_loss)


class Inductive(Whole):
    """Node ids are those of the whole graph. Training nodes are scored beside validation."""

    def __init__(
        self, settings: Settings, dataset: Dataset, graph: Graph, device: torch.device
    ) -> None:
        _require_inductive_inputs(settings, dataset)
        # Nodes that lost their label to protocol.label_rate stay, as unlabelled ones.
        trained_on, _ = seen_part(dataset, graph, dataset.graph.train)
        earlier = torch.cat([dataset.graph.train, graph.valid])
        self.validation_graph, self.earlier = seen_part(dataset, graph, earlier)
        log.info(
            "Inductive: validation sees %s nodes, and training %s nodes with %s edges.",
            f"{self.validation_graph.num_nodes:,}",
            f"{trained_on.num_nodes:,}",
            f"{trained_on.adjacency.nnz // 2:,}",
        )
        if not len(trained_on.unlabelled):
            log.info("None of them is unlabelled, so a loss on unlabelled nodes has no effect.")
        self.for_validation = build_model(for_scoring(settings), self.validation_graph, device)
        self.for_test = build_model(for_scoring(settings), graph, device)
        self.model = build_model(settings, trained_on, device)
        self.places = torch.full((graph.num_targets,), -1)
        self.places[self.earlier] = torch.arange(len(self.earlier))
        try:
            self._share_weights()
        except RuntimeError:
            raise InputError(
                f"backbone={settings.backbone.name} holds weights for single nodes of this graph, "
                "as for a node type without features, so it cannot score nodes that it has not "
                f"seen. Choose another backbone, or {SEE_ALL}."
            ) from None

    def logits(self, nodes: Tensor) -> Tensor:
        self._share_weights()
        ids = nodes.cpu()
        is_earlier = self.places[ids] >= 0
        logits = torch.empty(len(ids), self.model.task.classes)
        logits[is_earlier] = _logits_of(self.for_validation, self.places[ids[is_earlier]])
        if not is_earlier.all():
            logits[~is_earlier] = _logits_of(self.for_test, ids[~is_earlier])
        return logits.to(nodes.device)

    def final_logits(self, post: Post, valid_loss: Validation) -> tuple[Tensor, Tensor]:
        self._share_weights()
        home = self.model.backbone.graph.device
        # Validation comes first, since the post step keeps the values that it chooses there.
        earlier = _before_and_after(self.for_validation, post, valid_loss)
        whole = _before_and_after(self.for_test, post, valid_loss)
        before, after = (
            everyone.to(home).index_copy(0, self.earlier.to(home), part.to(home))
            for everyone, part in zip(whole, earlier, strict=True)
        )
        return before, before if whole[0] is whole[1] else after

    def _share_weights(self) -> None:
        for model in (self.for_validation, self.for_test):
            model.backbone.load_state_dict(self.model.backbone.state_dict())


def views_of(
    settings: Settings, dataset: Dataset, graph: Graph, device: torch.device, say: bool = True
) -> Whole:
    """`graph` is that of `dataset`, with the labels that the protocol leaves.

    With `say`, it logs what the method leaves out of the edges.
    """
    if settings.protocol.is_inductive(dataset.by_time):
        views: Whole = Inductive(settings, dataset, graph, device)
    else:
        views = Whole(build_model(settings, graph, device), graph)
    backbone = views.model.backbone
    if say and graph.weighted and not backbone.graph.weighted:
        log.info("This method cannot use weights, so a repeated edge counts once.")
    relational = any(isinstance(part, Layer) and part.relational for part in backbone.modules())
    if say and graph.relations is not None and not relational:
        log.info("This method has no R-GCN layer, so its edges are two-way and of one kind.")
    return views


def _before_and_after(model: Model, post: Post, valid_loss: Validation) -> tuple[Tensor, Tensor]:
    logits = model.logits()
    return logits, post(model.backbone.graph, logits, valid_loss)


def _logits_of(model: Model, nodes: Tensor) -> Tensor:
    return model.logits(nodes.to(model.backbone.graph.device)).cpu()


def _require_inductive_inputs(settings: Settings, dataset: Dataset) -> None:
    unseen = "which would show inductive training the held-out nodes"
    if settings.features.bound.func is spectral:
        raise InputError(
            f"features=spectral embeds the whole graph, {unseen}. Set features=raw, or {SEE_ALL}."
        )
    if dataset.structural:
        raise InputError(
            f"The features include a spectral embedding of the whole graph, {unseen}. Give the "
            f"nodes features of their own and leave dataset.structure unset, or {SEE_ALL}."
        )
    fitted = dataset.fit and (dataset.fit.moments or dataset.fit.reader or dataset.profile)
    if fitted and not dataset.inductive:
        raise InputError(
            f"This Dataset's features were fitted on all its nodes, {unseen}. "
            f"Load it with inductive=True, or {SEE_ALL}."
        )
