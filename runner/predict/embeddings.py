"""A model's last hidden layer, recorded while it scores the graph."""

import inspect
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from backbones.base import Backbone
from propagation.errors import InputError
from runner.training.model import Model


@torch.no_grad()
def last_hidden_layer(model: Model) -> Tensor:
    """[target nodes, width], in float32: what the layer that gives the logits reads.

    A backbone that has a method `embeddings()` is asked for them.
    """
    backbone, graph = model.backbone, model.backbone.graph
    model.device = graph.device  # No more steps follow, so the weights can join the graph.
    model.to(graph.device).eval()
    if inspect.ismethod(own := getattr(backbone, "embeddings", None)):
        return own().float()
    hidden = backbone.hidden_layer()
    if hidden.outputs_of:
        return hidden.activation(_recorded(model, hidden.outputs_of, outputs=True))
    if hidden.inputs_of:
        return _recorded(model, hidden.inputs_of, outputs=False)
    raise _has_none(backbone)


def _recorded(model: Model, modules: Sequence[nn.Module], outputs: bool) -> Tensor:
    """The modules' outputs or inputs, side by side. Inference gives them in chunks of rows."""
    graph = model.backbone.graph
    seen: dict[nn.Module, list[Tensor]] = {module: [] for module in modules}

    def record(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        seen[module].append((output if outputs else inputs[0]).to("cpu", torch.float32, copy=True))

    hooks = [module.register_forward_hook(record) for module in modules]
    try:
        model.logits()
    finally:
        for hook in hooks:
            hook.remove()
    if any(sum(map(len, c)) not in (graph.num_targets, graph.num_nodes) for c in seen.values()):
        raise _has_none(model.backbone)
    layers = [torch.cat(seen.pop(module))[: graph.num_targets] for module in modules]
    return layers[0] if len(layers) == 1 else torch.cat(layers, 1)


def _has_none(backbone: Backbone) -> InputError:
    return InputError(
        f"This {type(backbone).__name__} has no hidden layer to save as embeddings. Train one with "
        "more layers or another backbone. A backbone of your own can define embeddings()."
    )
