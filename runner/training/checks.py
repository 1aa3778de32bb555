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
    """The backbone's code with its keys, layer and network. The default of each names no code."""
    backbone, chosen = settings.backbone, {}
    for parameter, section in (("layer", settings.layer), ("make_network", settings.network)):
        if "_target_" not in section.values:
            refuse_unknown(f"{section.key}.", section.values, LABELS)
        elif parameter in signature(backbone.bound.func).parameters:
            chosen[parameter] = section.bound
        else:
            raise InputError(
                f"backbone={backbone.name} has no choice of {section.key}. Use {section.key}="
                f"{section.name} with backbone=full_batch, cluster_gcn, graphsaint or graphsage."
            )
    if len(chosen) > 1:
        raise InputError(f"network={settings.network.name} has its own layers. Use layer=sage.")
    return partial(backbone.bound, **chosen)


def check_code(settings: Settings) -> None:
    """Import the code that the sections name, which needs torch, and check their keys."""
    from backbones.base import require_masking
    from regularizers.base import Regularizer

    named = {
        name: getattr(settings, name).bound.func
        for name in COMPONENTS
        if name not in ("layer", "network")
    }
    bound_backbone(settings)
    if getattr(named["features"], "masks_labels", False) and isinstance(named["backbone"], type):
        require_masking(named["backbone"])
    for name, further in settings.also.items():
        kind = further.regularizer.bound.func
        if isinstance(kind, type) and not issubclass(kind, Regularizer):
            raise InputError(f"also.{name}._target_ is no Regularizer. Name a subclass of it.")
        if further.pacing:
            _ = further.pacing.bound
