"""Refusing a config with unknown keys or values out of range, without touching any data."""

from functools import partial
from inspect import signature
from typing import Any

from propagation.errors import InputError
from runner import data
from runner.config.schema import LABELS, refuse_unknown
from runner.config.settings import COMPONENTS, Config, Settings
from runner.store import code


def settings_of(config: Config) -> Settings:
    """Checks all that needs no torch. The data's paths become absolute, to work from any folder."""
    if isinstance(config.get("dataset"), dict):
        if code.is_users(reader := str(config["dataset"].get("_target_"))):
            code.on_disk([reader])  # So that the import below runs no outdated bytecode.
        config = config | {"dataset": data.anchored(config["dataset"])}
    return Settings.of(config)


def bound_backbone(settings: Settings) -> partial[Any]:
    """The backbone's code with its keys and its layer filled in. layer=sage names no code."""
    backbone, layer = settings.backbone, settings.layer
    if "_target_" not in layer.values:
        refuse_unknown("layer.", layer.values, LABELS)
        return backbone.bound
    if "layer" not in signature(backbone.bound.func).parameters:
        raise InputError(
            f"backbone={backbone.name} has no choice of layer. Use layer={layer.name} with "
            "backbone=graphsage, cluster_gcn, graphsaint or tuned_sage."
        )
    return partial(backbone.bound, layer=layer.bound)


def check_code(settings: Settings) -> None:
    """Import the code that the sections name, which needs torch, and check their keys."""
    from backbones.base import require_masking
    from regularizers.base import Regularizer

    named = {name: getattr(settings, name).bound.func for name in COMPONENTS if name != "layer"}
    bound_backbone(settings)
    if getattr(named["features"], "masks_labels", False) and isinstance(named["backbone"], type):
        require_masking(named["backbone"])
    for name, further in settings.also.items():
        kind = further.regularizer.bound.func
        if isinstance(kind, type) and not issubclass(kind, Regularizer):
            raise InputError(f"also.{name}._target_ is no Regularizer. Name a subclass of it.")
        if further.pacing:
            _ = further.pacing.bound
