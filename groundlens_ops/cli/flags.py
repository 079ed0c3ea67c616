"""Flags and arguments that override settings, and the overrides that they add up to."""

import functools
import json
from collections.abc import Callable
from typing import Any

import click

from groundlens_ops.errors import InputError

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

# click passes a flag by a Python name, so the setting `job.shard` travels as `set__job__shard`.
_PREFIX, _DOT = "set__", "__"


def setting(flag: str, path: str, help: str, **options: Any) -> Decorator:
    """Add a flag that overrides the setting at this dotted path."""
    metavar: dict[str, Any] = (
        {} if options.get("is_flag") else {"metavar": flag.split("-")[-1].upper()}
    )
    return click.option(flag, _parameter_name(path), help=help, default=None, **(metavar | options))


def argument(metavar: str, path: str) -> Decorator:
    """Add an optional argument that overrides the setting at this dotted path."""
    return click.argument(_parameter_name(path), metavar=f"[{metavar}]", required=False)


def stack(*decorators: Decorator) -> Decorator:
    """Combine decorators into one, as if they were written above each other in this order."""
    return lambda function: functools.reduce(lambda f, d: d(f), reversed(decorators), function)


def pairs(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> Any:
    """Parse a repeated NAME=VALUE flag into a dict, or None if it is absent. A click callback."""
    # A URL in place of the name would be cut up and quoted as an unknown setting.
    if any("=" not in pair or ":/" in pair.partition("=")[0] for pair in given):
        raise click.BadParameter("it takes the form NAME=VALUE")
    return dict(pair.split("=", 1) for pair in given) or None


def take_overrides(flags: dict[str, Any], changes: dict[str, str] | None) -> dict[str, Any]:
    """Remove the settings from `flags`, and return the given ones by dotted path.

    `changes` are the pairs from `--set`. A flag for the same setting wins over them.
    """
    given = {key: _parse_value(text) for key, text in (changes or {}).items()}
    for name in [name for name in flags if name.startswith(_PREFIX)]:
        if (value := flags.pop(name)) not in (None, ()):
            given[name.removeprefix(_PREFIX).replace(_DOT, ".")] = value
    return given


def nested(dotted: dict[str, Any]) -> dict[str, Any]:
    """Turn values by dotted path into a dict for each section."""
    tree: dict[str, Any] = {}
    for path, value in dotted.items():
        *sections, name = path.split(".")
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
            if not isinstance(branch, dict):
                raise InputError(f"{section} is set twice, as a value and as a section.")
        branch[name] = value
    return tree


def _parameter_name(path: str) -> str:
    return _PREFIX + path.replace(".", _DOT)


def _parse_value(text: str) -> Any:
    """Parse a list as JSON, and leave other text to pydantic, which reads no lists from text."""
    try:
        return json.loads(text) if text.startswith("[") else text
    except ValueError as error:
        raise click.BadParameter(f"a list must be JSON: {error}", param_hint="--set") from error
