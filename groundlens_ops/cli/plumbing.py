"""What all commands share: flags that override settings, JSON output, and exit codes."""

import functools
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import click

from groundlens_ops.errors import GroundlensError, InputError
from groundlens_ops.redaction import holds_secret, redact

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_ARGUMENTS = "groundlens_ops.arguments"


class RedactingGroup(click.Group):
    """A group of commands whose usage errors, which quote arguments, show no secret."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_ARGUMENTS] = tuple(args)
        with _redacted_usage(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _redacted_usage(ctx):
            return super().invoke(ctx)


@contextmanager
def _redacted_usage(context: click.Context) -> Iterator[None]:
    try:
        yield
    except click.UsageError as error:
        arguments = context.meta[_ARGUMENTS]
        if not any(map(holds_secret, arguments)):
            raise
        raise click.UsageError(redact(error.format_message(), *arguments), error.ctx) from None


@dataclass(frozen=True)
class Reply:
    """A command's result: for programs, for people, and whether a check or gate failed."""

    json: dict[str, Any]
    show: Callable[[], None]
    failed: bool = False


def setting(flag: str, path: str, help: str, **options: Any) -> Decorator:
    """A flag that overrides the setting at this dotted path."""
    metavar: dict[str, Any] = (
        {} if options.get("is_flag") else {"metavar": flag.split("-")[-1].upper()}
    )
    return click.option(flag, _name(path), help=help, default=None, **(metavar | options))


def argument(metavar: str, path: str) -> Decorator:
    return click.argument(_name(path), metavar=f"[{metavar}]", required=False)


def stack(*decorators: Decorator) -> Decorator:
    return lambda function: functools.reduce(lambda f, d: d(f), reversed(decorators), function)


def pairs(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> Any:
    # A URL in place of the name would be cut up and quoted as an unknown setting.
    if any("=" not in pair or ":/" in pair.partition("=")[0] for pair in given):
        raise click.BadParameter("it takes the form NAME=VALUE")
    return dict(pair.split("=", 1) for pair in given) or None


def with_settings(function: Callable[..., Reply]) -> Callable[..., None]:
    """Call `function(settings, **other flags)`, show its reply, and exit with the right code."""

    @click.option("--config", metavar="FILE", help="Settings file.  [default: groundlens.toml]")
    @click.option(
        "--set", "changes", multiple=True, callback=pairs, metavar="KEY=VALUE",
        help="Any setting, such as calibration.false_flag_budget=0.02.",
    )  # fmt: skip
    @click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
    @functools.wraps(function)
    def command(
        config: str | None, changes: dict[str, str] | None, as_json: bool, **flags: Any
    ) -> None:
        from groundlens_ops.cli.display import prepare_streams
        from groundlens_ops.config import Settings

        prepare_streams()
        given = {key: _value(text) for key, text in (changes or {}).items()}
        for name in [name for name in flags if name.startswith("set__")]:
            if (value := flags.pop(name)) not in (None, ()):
                given[name.removeprefix("set__").replace("__", ".")] = value
        try:
            reply = function(Settings.load(config, **_nested(given)), **flags)
        except (Exception, KeyboardInterrupt) as error:
            if os.environ.get("GROUNDLENS_DEBUG"):
                raise
            message = redact(_message(error), *click.get_current_context().meta[_ARGUMENTS])
            if as_json:
                click.echo(json.dumps({"error": message}))
            click.echo(f"Error: {message}", err=True)
            sys.exit(getattr(error, "exit_code", 3))
        if as_json:
            click.echo(json.dumps(reply.json, allow_nan=False))
        else:
            reply.show()
        sys.exit(int(reply.failed))

    return command


def _name(path: str) -> str:
    return "set__" + path.replace(".", "__")


def _value(text: str) -> Any:
    """pydantic reads numbers and booleans from text, but not lists."""
    try:
        return json.loads(text) if text.startswith("[") else text
    except ValueError as error:
        raise click.BadParameter(f"a list must be JSON: {error}", param_hint="--set") from error


def _nested(dotted: dict[str, Any]) -> dict[str, Any]:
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


def _message(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    if isinstance(error, GroundlensError | OSError):
        return str(error)
    # These kinds quote the value that they failed on, and other kinds do so after the first line.
    if isinstance(error, ValueError | LookupError | TypeError):
        return f"{type(error).__name__}. Its text may quote a row (GROUNDLENS_DEBUG=1 shows it)."
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line} (GROUNDLENS_DEBUG=1 shows where)"
