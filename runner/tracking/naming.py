"""A run's name, group and tags in W&B."""

import hashlib
from collections.abc import Iterable

from runner.store import Row, RunFolder, published
from runner.store.identity import layer_choice, separates
from runner.store.result import NAMES

# W&B's limits. A name is its group, a slash and a seed of up to ten digits.
MAX_GROUP, MAX_TAG = 128 - 11, 64
MARK = "data_mark"


def marked(config: Row, folder: RunFolder) -> Row:
    """The config, with the report's words for data that only bears a published graph's name."""
    if folder.finished:
        return config | {MARK: published.mark(folder.read_result())}
    return config | {MARK: folder.data_mark.read_text() if folder.data_mark.exists() else ""}


def group(config: Row, varied: Row) -> str:
    """Such as cora/mlp/als, or cora/mlp/als/regularizer.steps=2 if the sweep varies that key."""
    return _setting(config, {key: value for key, value in varied.items() if separates(key)})


def name(config: Row, varied: Row) -> str:
    """All that the sweep varies, with the seed last, so that a group's runs have distinct names."""
    return f"{_setting(config, varied)}/{config['seed']}"


def _setting(config: Row, varied: Row) -> str:
    dataset = published.name_of(config["dataset"])
    if mark := config.get(MARK):
        dataset += f" ({mark})"
    if "method" in varied:  # An experiment's name for it stands for the keys that it sets.
        cell, said = f"{dataset}/{varied['method']}", ["dataset", "method", "seed"]
    else:
        cell = "/".join([dataset, config["backbone"]["name"], config["regularizer"]["name"]])
        varied, said = varied | layer_choice(config), [*NAMES, "seed"]
    others = [f"{key}={varied[key]}" for key in sorted(varied) if key not in said]
    return _shortened(f"{cell}/{','.join(others)}" if others else cell, MAX_GROUP)


def sweep(config: Row) -> str | None:
    name = config.get("sweep", {}).get("name") or config.get("experiment", {}).get("name")
    return str(name) if name else None


def tags(given: Iterable[str] | str | None, *added: str | None) -> list[str]:
    """The user's tags, as a list or with commas as in WANDB_TAGS, and then such as a sweep's."""
    own = given.split(",") if isinstance(given, str) else list(given or ())
    found = [tag.strip()[:MAX_TAG] for tag in own]
    found += [_shortened(tag, MAX_TAG) for tag in added if tag]
    return list(dict.fromkeys(filter(None, found)))


def _shortened(text: str, limit: int) -> str:
    """A hash stands for the end of a long text, so that different texts stay different."""
    if len(text) <= limit:
        return text
    return f"{text[: limit - 7]}~{hashlib.sha256(text.encode()).hexdigest()[:6]}"
