"""A stored run's settings, as they are for scoring on this machine."""

import os
from collections.abc import Sequence
from pathlib import Path

from propagation.errors import InputError
from runner.config.compose import value_of
from runner.config.settings import Config, Settings
from runner.data.request import Request
from runner.training.checks import settings_of

# The machine that predicts need not be the one that trained.
MACHINE: Config = {"device": "auto", "placement": "auto", "threads": None}
PLACES = ("data_root", "cache_root")
# A regularizer plays no part at test time, and its preprocessing would need labels.
PLAIN: Config = {
    "regularizer": {"name": "plain", "_target_": "regularizers.plain.Plain"},
    "also": {},
}
# These settings only shape batches. Their trained values would cost a partition, a sampling or a
# push over the whole graph, and may not suit a smaller one.
WITHOUT_BATCHES: dict[str, Config] = {
    "backbones.cluster_gcn.ClusterGCN": {
        "partition": "random",
        "balanced": False,
        "parts": None,
        "batch_size": 1,
    },
    "backbones.graphsaint.GraphSAINT": {"coverage": 1},
    "backbones.grand_plus.GrandPlus": {"pool_size": 1},
}


def settings_here(stored: Config, overrides: Sequence[str], scratch: str) -> Settings:
    """`scratch` stands in for a cache folder that is gone."""
    backbone = stored["backbone"] | WITHOUT_BATCHES.get(stored["backbone"]["_target_"], {})
    config: Config = stored | MACHINE | PLAIN
    config |= {"backbone": backbone, "dataset": dict(stored["dataset"])}
    if not Path(config["cache_root"]).is_dir():
        config["cache_root"] = scratch
    for key in PLACES:
        config[key] = os.environ.get(f"SMOOTHGRAPH_{key.upper()}", config[key])

    request = Request.of(config["dataset"])
    about_files = [
        *request.path_settings,
        *getattr(request.reader.func, "layout_keys", ()),
        "split_seed",
    ]
    allowed = [*MACHINE, *PLACES, *(f"dataset.{key}" for key in about_files)]
    for override in overrides:
        key = override.partition("=")[0]
        if key not in allowed:
            raise InputError(
                f"{key} cannot change after training. These can: {', '.join(allowed)}."
            )
        section = config["dataset"] if key.startswith("dataset.") else config
        section[key.removeprefix("dataset.")] = value_of(override)
    return settings_of(config | {key: str(Path(config[key]).expanduser()) for key in PLACES})
