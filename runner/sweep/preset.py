"""The settings that won on validation, as a preset file and the command that uses it."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import yaml
from omegaconf import MISSING, OmegaConf

from runner.config.settings import Config
from runner.store.identity import NO_EFFECT

ALS_KEYS = ("regularizer.kl_weight", "regularizer.residual", "regularizer.steps", "pacing.initial")
SEARCHED_SOURCE = "chosen on validation"
LEFT_OUT = NO_EFFECT | {"backbone.name", "backbone._target_", "train.processes"}


def written(
    config: Config,
    how: str,
    folder: Path,
    overrides: Sequence[str],
    keys: Sequence[str],
    name: str = "",
) -> tuple[str, str]:
    """A preset with `keys`, and the command that trains with it once it lies in `folder`.

    It replaces the shipped preset, so it also holds all of the backbone. The command leaves out
    the overrides that it holds, and chooses it by `name` if it has one.
    """
    held = ("backbone.", "train.", "preset.", "preset=", *(f"{key}=" for key in keys))
    kept = [override for override in overrides if not override.lstrip("+").startswith(held)]
    kept += [f"preset={name}"] if name else []
    command = shlex.join(["smoothgraph", "train", "--config-dir", str(folder), *kept])
    return _text(config, f"{SEARCHED_SOURCE}{how}", command, keys), command


def _text(config: Config, source: str, usage: str, keys: Sequence[str]) -> str:
    names = [f"{section}.{name}" for section in ("backbone", "train") for name in config[section]]
    names += ["dataset.normalize", "dataset.edition"]
    # Where each key's value goes in the preset.
    places = {key: key for key in ("preset.als", *names, *keys)}
    if config["regularizer"]["name"] == "als":
        # Only ALS reads preset.als, so the file also works with the other regularizers.
        places |= {key: f"preset.als.{key.partition('.')[2]}" for key in ALS_KEYS}
        pacing = config["pacing"]["name"]
        if pacing in ("linear", "exponential"):
            places["pacing.rate"] = f"preset.als.{pacing}_rate"
    values, content = OmegaConf.create(config), OmegaConf.create({"preset": {"source": source}})
    for key, place in places.items():
        value = OmegaConf.select(values, key, default=MISSING)
        if key not in LEFT_OUT and value != MISSING:
            OmegaConf.update(content, place, value)
    comment = "".join(f"# {line}\n" for line in ["@package _global_", *usage.splitlines()])
    plain = OmegaConf.to_container(content)
    return comment + yaml.safe_dump(plain, sort_keys=False, allow_unicode=True)
