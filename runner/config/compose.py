"""From Hydra overrides to a resolved config, as a plain dict."""

import copy
import pickle
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar, cast

import hydra
import yaml
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.errors import HydraException, MissingConfigException
from hydra.plugins.config_source import ConfigResult
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from propagation.errors import InputError
from runner.config import user_configs
from runner.config.defaults import fill_in
from runner.config.schema import checked, nearest, refuse_unknown_path
from runner.config.user_configs import MAIN, SHIPPED

PLACES = ("data_root", "cache_root", "output_root")
SPACE = "search_space"
"""What `tune` and `study` search. It stands at the top level or in a section, and no run has it."""


def compose(
    overrides: Sequence[str] = (), config_dir: Path | None = None, config_name: str = MAIN
) -> dict[str, Any]:
    """One job's settings. `config_dir` is a user's folder of further config files and code."""
    return resolved(Composer(config_dir, config_name).job(overrides))


class FilesWithDefaults(FileConfigSource):
    """Fills in each file as it is read, so that a later `_target_` does not change its values."""

    read: ClassVar[dict[tuple[str, str], bytes]] = {}
    """Pickled, since Hydra changes what it is given. A new `Composer` reads the files anew."""

    @staticmethod
    def scheme() -> str:
        return "smoothgraph"

    def load_config(self, config_path: str) -> ConfigResult:
        if (self.path, config_path) not in self.read:
            loaded = super().load_config(config_path)
            if isinstance(loaded.config, DictConfig):
                fill_in(loaded.config)
            self.read[self.path, config_path] = pickle.dumps(loaded)
        return cast(ConfigResult, pickle.loads(self.read[self.path, config_path]))


class OurFolders(SearchPathPlugin):
    """Puts the user's folder first, which Hydra would search last, and has defaults filled in."""

    folders: Sequence[Path] = ()

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in self.folders:
            place = f"{FilesWithDefaults.scheme()}://{folder}"
            search_path.prepend("smoothgraph", place, SearchPathQuery("main"))


@contextmanager
def starting_hydra(config_dir: Path | None) -> Iterator[None]:
    """Hydra started in this block sees the user's folder. A caller's own Hydra is kept."""
    Plugins.instance().register(OurFolders)
    Plugins.instance().register(FilesWithDefaults)
    FilesWithDefaults.read.clear()
    shared = GlobalHydra.instance()
    callers = shared.hydra
    shared.hydra = None
    OurFolders.folders = [config_dir, SHIPPED] if config_dir else [SHIPPED]
    try:
        yield
    finally:
        shared.hydra, OurFolders.folders = callers, ()


class Composer:
    """Composes configs with Hydra, and turns its errors into one-line messages."""

    def __init__(self, config_dir: Path | None = None, config_name: str = MAIN) -> None:
        self.config_dir = config_dir and user_configs.adopt(config_dir)
        self.config_name = config_name.removesuffix(".yaml")
        with starting_hydra(self.config_dir):
            hydra.initialize_config_dir(str(SHIPPED), "smoothgraph", version_base="1.3")
            self.loader = GlobalHydra.instance().config_loader()
        self._options = cache(self.loader.get_group_options)
        self._shared = cache(self._split)

    @cached_property
    def shipped(self) -> "Composer":
        """Without the user's folder. It is kept, so that a search reads its files only once."""
        return Composer()

    def whole(self, overrides: Sequence[str]) -> DictConfig:
        """Unresolved, and with Hydra's own section."""
        overrides = list(map(parseable, overrides))
        if swept := list(filter(is_sweep, overrides)):
            raise InputError(
                f"{swept[0]} has several values. Add -m to sweep over it, or write a list as [a,b]."
            )
        with _one_message():
            try:
                return self._load(overrides)
            except HydraException:
                # Hydra would advise adding the key with +, which only hides a misspelling.
                self._refuse_unknown_keys(overrides)
                raise

    def job(self, overrides: Sequence[str]) -> DictConfig:
        job, own = self._split(overrides)
        HydraConfig.instance().set_config(own)  # For ${hydra:...} in the job's settings.
        return job

    def variant(self, overrides: Sequence[str]) -> DictConfig:
        """`job`, but jobs that choose the same files have them read and merged only once."""
        values = [parse(o) for o in overrides if not self._chooses_file(o)]
        if any(value.is_add() or value.is_delete() or value.package for value in values):
            return self.job(overrides)
        job, own = self.of_files(overrides)
        HydraConfig.instance().set_config(own)
        job = copy.deepcopy(job)
        try:
            for value in values:
                add = value.is_force_add()
                OmegaConf.update(job, value.key_or_group, value.value(), force_add=add)
        except (OmegaConfBaseException, ValueError):
            return self.job(overrides)  # For its message.
        return job

    def of_files(self, overrides: Sequence[str]) -> tuple[DictConfig, DictConfig]:
        """The job and Hydra's part, as the files that these overrides choose set them.

        Both are kept for the next call, so do not change them.
        """
        return self._shared(tuple(filter(self._chooses_file, overrides)))

    def outline(self, overrides: Sequence[str]) -> DictConfig | None:
        """What decides which jobs there are: the experiment and Hydra's section.

        None if both have their defaults, which spares composing them.
        """
        own = [o for o in overrides if is_hydras(o) or key_of(o).split(".")[0] == "experiment"]
        own = [o for o in own if is_hydras(o) or not is_sweep(o)]
        return self.whole(own) if own or self.config_name != MAIN else None

    def _split(self, overrides: Sequence[str]) -> tuple[DictConfig, DictConfig]:
        config = self.whole(overrides)
        own = OmegaConf.masked_copy(config, "hydra")
        with open_dict(config):
            del config["hydra"]
        return config, own

    def _chooses_file(self, override: str) -> bool:
        key = key_of(override).partition("@")[0]
        return "." not in key and bool(self._options(key) or key == "preset")

    def _load(self, overrides: list[str]) -> DictConfig:
        config = self.loader.load_configuration(self.config_name, overrides, RunMode.RUN)
        if self.config_name != MAIN and not set(PLACES) <= set(config.keys()):
            raise InputError(
                f"{self.config_name}.yaml lacks the shipped settings. "
                f"Begin it with: defaults: [{MAIN}, _self_]"
            )
        return config

    def _refuse_unknown_keys(self, overrides: list[str]) -> None:
        files = list(filter(self._chooses_file, overrides))
        groups = ["experiment", *(f"hydra/{name}" for name in self.loader.list_groups("hydra"))]
        known = dict.fromkeys(groups) | cast(dict, OmegaConf.to_container(self._load(files)))
        added = tuple(key_of(override) for override in overrides if override.startswith("+"))
        for override in overrides:
            if override not in files and not override.startswith(("+", "~", *added)):
                refuse_unknown_path(key_of(override), known)


def resolved(config: DictConfig) -> dict[str, Any]:
    """Interpolations filled in, the three places absolute, and without the search space."""
    plain = as_dict(config)
    take_search_space(plain)
    return plain | {key: str(Path(str(plain[key])).expanduser().absolute()) for key in PLACES}


def take_search_space(config: dict[str, Any]) -> dict[str, Any]:
    """Removes it from the config. A file without `@package _global_` has it in its section."""
    space: dict[str, Any] = {}
    for section in (config, *config.values()):
        if isinstance(section, dict):
            space |= checked(SPACE, section.pop(SPACE, None) or {}, dict[str, Any])
    return space


def as_dict(section: DictConfig) -> dict[str, Any]:
    with _one_message():
        return cast(dict[str, Any], OmegaConf.to_container(section, resolve=True))


def quoted(text: str) -> str:
    """Text as one value of an override."""
    return QuotedString(text, Quote.single).with_quotes()


def places_of(config: dict[str, Any]) -> list[str]:
    """Overrides that give a resolved config's places as they are, even if they hold `${x}`."""
    escaped = {key: re.sub(r"(\\*)\$\{", r"\1\1\\${", config[key]) for key in PLACES}
    return [f"{key}={quoted(text)}" for key, text in escaped.items()]


def key_of(override: str) -> str:
    return override.lstrip("+~").partition("=")[0]


def is_hydras(override: str) -> bool:
    return key_of(override).startswith(("hydra.", "hydra/"))


def is_sweep(override: str) -> bool:
    return parse(override).is_sweep_override()


def value_of(override: str) -> Any:
    if is_sweep(override):
        raise InputError(f"{override} has several values. Give one, in quotes if it has a comma.")
    return parse(override).value()


@lru_cache(maxsize=4096)
def parseable(override: str) -> str:
    """Quote a value that Hydra's grammar refuses, such as a path with accents or brackets."""
    # Other Hydra applications need +experiment=NAME. Here every group is in the defaults list.
    if override.startswith("+") and key_of(override) in user_configs.groups():
        override = override.lstrip("+")
    key, equals, value = override.partition("=")
    if key in PLACES and not value.startswith(("'", '"')):
        return f"{key}={quoted(value)}"
    candidates = [override, f"{key}={quoted(value)}"] if equals else [override]
    for candidate in candidates:
        with suppress(HydraException):
            OverridesParser.create().parse_override(candidate)
            return candidate
    raise InputError(f"'{override}' is no setting. Write key=value, like seed=1.")


def as_typed(override: str) -> str:
    """Without the quotes that `parseable` would add again."""
    bare = re.sub("='(.*)'$", r"=\1", override)
    return bare if parseable(bare) == override else override


@lru_cache(maxsize=4096)
def parse(override: str) -> Override:
    return OverridesParser.create().parse_override(parseable(override))


@contextmanager
def _one_message() -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        if not group:
            raise InputError(
                f"There is no {name}.yaml. Give its folder with --config-dir."
            ) from None
        hint = nearest(name, error.options or [], f"{group}=") or "Check its name."
        raise InputError(f"There is no {group}={name}. {hint}") from None
    except yaml.YAMLError as error:
        raise InputError(
            f"A config file is not valid YAML: {' '.join(str(error).split())}"
        ) from None
    except InputError:
        raise
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        if absent := re.search(r"Missing mandatory value: (\S+)", str(error)):
            raise InputError(f"{absent[1]} has no value. Give it one: {absent[1]}=...") from None
        lines = str(error).strip().splitlines() or str(error.__cause__).splitlines()
        raise InputError(" ".join(line.strip() for line in lines[:2])) from None
