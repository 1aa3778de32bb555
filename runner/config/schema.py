"""Checks a config section against the annotated signature of the code that it configures."""

import difflib
import inspect
import math
import pkgutil
import typing
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from propagation.errors import InputError

T = TypeVar("T")
LABELS = ("_target_", "name", "display_name")
"""The keys of a section that are not passed to its code."""


def bind(section: str, target: Callable[..., T], settings: Mapping[str, Any]) -> partial[T]:
    """`target` with the checked settings filled in. Its keyword-only parameters are the keys."""
    parameters = {
        name: parameter
        for name, parameter in inspect.signature(target).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY
    }
    prefix = f"{section}." if section else ""
    refuse_unknown(prefix, settings, parameters)
    annotated = target.__init__ if isinstance(target, type) else target  # type: ignore[misc]
    hints = typing.get_type_hints(annotated, include_extras=True)
    for name, parameter in parameters.items():
        if name not in settings and parameter.default is parameter.empty:
            raise InputError(f"{prefix}{name} has no value. Give it one: {prefix}{name}=...")
    values = {k: checked(prefix + k, v, hints.get(k, Any)) for k, v in settings.items()}
    return partial(target, **values)


def bind_target(section: str, settings: Mapping[str, Any]) -> partial[Any]:
    """`bind` for a section that names its code in `_target_` and itself in `name`."""
    try:
        target = pkgutil.resolve_name(settings["_target_"])
    except (KeyError, ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{section}._target_ cannot be imported ({error}). "
            f"Choose a file of the group with {section}=NAME, or correct the path."
        ) from error
    rest = {key: value for key, value in settings.items() if key not in LABELS}
    return bind(section, target, rest)


def nearest(name: str, known: Iterable[str], prefix: str = "") -> str:
    """A hint for an unknown name: the nearest known one, or all of them if none is near."""
    known = sorted(known)
    if close := difflib.get_close_matches(name.lower(), known, n=1):
        return f"Did you mean {prefix}{close[0]}?"
    return f"Choose from: {', '.join(known)}." if known else ""


def refuse_unknown(prefix: str, keys: Iterable[str], known: Iterable[str]) -> None:
    known = set(known)
    for key in keys:
        if key not in known:
            hint = nearest(str(key), known, prefix) or "Remove it."
            raise InputError(f"Unknown key {prefix}{key}. {hint}")


def refuse_unknown_path(path: str, config: Mapping[str, Any]) -> None:
    """For a dotted key. One in the wrong section, such as `lr`, is pointed to the right one."""
    section: Any = config
    prefix = ""
    for name in path.split("."):
        if isinstance(section, list):
            return
        known = section if isinstance(section, Mapping) else {}
        if name not in known:
            sections = [top for top, keys in config.items() if isinstance(keys, Mapping)]
            inside = [f"{top}.{name}" for top in sections if top != "hydra" and name in config[top]]
            elsewhere = [name] if name in config else inside
            if elsewhere:
                raise InputError(f"Unknown key {path}. Did you mean {' or '.join(elsewhere)}?")
            refuse_unknown(prefix, [name], known)
        section, prefix = known[name], f"{prefix}{name}."


_adapter = lru_cache(maxsize=1024, typed=True)(TypeAdapter)


def checked(key: str, value: Any, annotation: Any) -> Any:
    try:
        adapter = _adapter(annotation)
    except TypeError:  # It cannot be hashed.
        adapter = TypeAdapter(annotation)
    try:
        result = adapter.validate_python(value)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].replace("Input should", "It should")
        raise InputError(f"{key}={value} is not allowed. {reason}.") from None
    if isinstance(value, bool) and not isinstance(result, bool):
        raise InputError(f"{key}={str(value).lower()} is not allowed. It should be a number.")
    if isinstance(result, float) and not math.isfinite(result):
        raise InputError(f"{key}={value} is not allowed. It should be a finite number.")
    return result
