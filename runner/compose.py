"""From Hydra overrides to a resolved config, as a plain dict."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from propagation.errors import InputError
from runner.schema import refuse_unknown

PLACES = ("data_root", "cache_root", "output_root")


def compose(overrides: Sequence[str] = (), config_dir: Path | None = None) -> dict[str, Any]:
    """One job's settings. `config_dir` is a user's folder of further config files."""
    overrides = [parseable(override) for override in overrides]
    if config_dir is not None:
        if not config_dir.is_dir():
            raise InputError(f"--config-dir {config_dir} is not a folder. Check the path.")
        overrides.append(f"hydra.searchpath=[{quoted(f'file://{config_dir.resolve()}')}]")
    with _one_message(overrides), hydra.initialize_config_module("conf", version_base="1.3"):
        return resolved(hydra.compose("config", overrides))


def resolved(config: DictConfig) -> dict[str, Any]:
    """Interpolations filled in, and the three places absolute."""
    with _one_message([]):
        plain = cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))
    return plain | {key: str(Path(str(plain[key])).expanduser().absolute()) for key in PLACES}


def quoted(text: str) -> str:
    """Text as one value of an override."""
    return QuotedString(text, Quote.single).with_quotes()


def parseable(override: str) -> str:
    """Quote a value that Hydra's grammar refuses, such as a path with accents or brackets."""
    try:
        OverridesParser.create().parse_override(override)
    except HydraException:
        key, equals, value = override.partition("=")
        if not equals:
            raise InputError(f"'{override}' is no setting. Write key=value, like seed=1.") from None
        return f"{key}={quoted(value)}"
    return override


@contextmanager
def _one_message(overrides: list[str]) -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        choices = (
            f"Choose from: {', '.join(error.options)}." if error.options else "Check its name."
        )
        raise InputError(f"There is no {group}={name}. {choices}") from None
    except (HydraException, OmegaConfBaseException, OverrideParseException) as error:
        # Hydra would advise adding the key with +, which only hides a misspelling.
        if found := re.match(r"Could not override '([^']+)'", str(error)):
            _refuse(found[1], overrides)
        lines = str(error).strip().splitlines() or str(error.__cause__).splitlines()
        if "Ambiguous value" in str(error):
            lines = [f"{lines[0]}. Add -m to sweep over it, or write a list as [a,b]."]
        raise InputError(" ".join(line.strip() for line in lines[:2])) from None


def _refuse(key: str, overrides: list[str]) -> None:
    section, _, name = key.rpartition(".")
    with hydra.initialize_config_module("conf", version_base="1.3"):
        groups = [o for o in overrides if o.startswith((f"{section}=", "hydra.searchpath="))]
        known = OmegaConf.select(hydra.compose("config", groups), section)
    refuse_unknown(f"{section}." if section else "", [name], known or ())
