"""The resolved configs of many jobs. Most differ from another only in a few numbers."""

import copy
import json
import re
from collections.abc import Sequence
from functools import cache

from omegaconf import OmegaConf

from propagation.errors import InputError
from runner.config.compose import Composer, key_of, parse, resolved
from runner.config.settings import Config


class Configs:
    """Hydra is slow, so it composes a config without its numbers, which are then written in."""

    def __init__(self, composer: Composer) -> None:
        self.composer, self._bases = composer, cache(self._composed)

    def of(self, overrides: Sequence[str]) -> Config:
        numbers = list(filter(_is_number, overrides))
        config = copy.deepcopy(self._base(overrides)[0])
        if not (config and all(self.is_plain(key_of(number), overrides) for number in numbers)):
            return resolved(self.composer.variant(overrides))
        for number in numbers:
            section, _, name = key_of(number).rpartition(".")
            (config[section] if section else config)[name] = parse(number).value()
        return config

    def is_plain(self, key: str, overrides: Sequence[str]) -> bool:
        """Whether the key holds a value in these overrides' config that no ${...} may refer to."""
        config, references = self._base(overrides)
        section, _, name = key.rpartition(".")
        keys = config.get(section) if section else config
        exists = isinstance(keys, dict) and not isinstance(keys.get(name, {}), dict)
        return exists and not any(f".{path.strip('.')}." in f".{key}." for path in references)

    def _base(self, overrides: Sequence[str]) -> tuple[Config, set[str]]:
        return self._bases(tuple(override for override in overrides if not _is_number(override)))

    def _composed(self, overrides: tuple[str, ...]) -> tuple[Config, set[str]]:
        """Also the dotted words in its interpolations. Both are empty if it needs the numbers."""
        try:
            unresolved = self.composer.variant(overrides)
            config = resolved(unresolved)
        except InputError:
            return {}, set()
        texts = re.findall(
            r"\$\{.*", json.dumps(OmegaConf.to_container(unresolved), indent=0, default=str)
        )
        return config, set(re.findall(r"[\w.]+", " ".join(texts)))


def _is_number(override: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.]*=-?\d[\d.]*(e[+-]?\d+)?", override))
