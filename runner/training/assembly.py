"""From a run's settings to its data set and its model."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import torch

from propagation.errors import TooLarge
from propagation.graph import Graph, NeedsNoWeights
from propagation.jit import set_threads
from runner.config.settings import Section, Settings
from runner.data import loading
from runner.data.dataset import Dataset
from runner.data.fit import Fit
from runner.data.request import Request
from runner.store import Row
from runner.training.checks import bound_backbone
from runner.training.devices import place
from runner.training.gpu.kernels import choose_kernels
from runner.training.model import Model
from runner.training.protocol import with_protocol_labels
from runner.training.task import task_of


def load_dataset(
    settings: Settings, fingerprint: Row | None = None, own_fit: Fit | None = None
) -> Dataset:
    """With the `fingerprint` in a run's id, other data is refused. `own_fit` is a stored run's."""
    set_threads(settings.threads or torch.get_num_threads())
    request = Request.of(settings.dataset.values, settings.cache_root)
    places, inductive = (settings.data_root, settings.cache_root), settings.protocol.given_inductive
    protocol = partial(with_protocol_labels, protocol=settings.protocol, seed=settings.seed)
    return loading.load(request, *places, None, fingerprint, inductive, own_fit, protocol)


def for_scoring(settings: Settings) -> Settings:
    """The settings of a model that is given trained weights, and takes no step."""
    plain = {"name": "plain", "_target_": "regularizers.plain.Plain"}
    return replace(settings, regularizer=Section("regularizer", plain), also={})


def build_model(settings: Settings, graph: Graph, device: torch.device) -> Model:
    """Preprocess the graph, through its cache, and draw the seed's starting weights."""
    torch.backends.cuda.matmul.allow_tf32 = settings.precision == "tf32"
    choose_kernels(device, settings.precision)
    placed = place(graph, device, settings.placement)
    if placed is not graph and settings.placement == "auto":
        # Only the parts know what they need, such as SIGN's hops. The host may have room for it.
        with suppress(TooLarge):
            return _assemble(settings, placed, device)
        placed = graph
    return _assemble(settings, placed, device)


def _assemble(settings: Settings, graph: Graph, device: torch.device) -> Model:
    """Weights that only count repeated edges are dropped for a method that cannot use them."""
    if graph.counted:
        with suppress(NeedsNoWeights):
            return _from_parts(settings, graph, device)
        graph = graph.unweighted()
    return _from_parts(settings, graph, device)


def _from_parts(settings: Settings, graph: Graph, device: torch.device) -> Model:
    graph = settings.features.bound(graph)
    torch.manual_seed(settings.seed)
    backbone = bound_backbone(settings)(graph, settings.seed)
    regularizer = settings.regularizer.bound(backbone.graph, settings.seed)
    also = {}
    for name, further in settings.also.items():
        pacing = further.pacing.bound if further.pacing else None
        also[name] = further.regularizer.bound(backbone.graph, settings.seed), pacing
    task = task_of(graph, settings.train)
    return Model(backbone, regularizer, task, device, settings.precision, also)
