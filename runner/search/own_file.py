"""The YAML files that steer a search. One in the user's --config-dir precedes the shipped one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from propagation.errors import InputError
from runner.config.user_configs import SHIPPED


@contextmanager
def content(name: str, config_dir: Path | None) -> Iterator[Any]:
    """An error within the block gets the file's path."""
    path = config_dir / name if config_dir and (config_dir / name).exists() else SHIPPED / name
    try:
        yield yaml.safe_load(path.read_bytes()) if path.exists() else {}
    except (ValueError, InputError, yaml.YAMLError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None
