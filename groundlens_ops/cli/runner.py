"""Run a command: load its settings, print its reply or error, and exit with the right code."""

import functools
import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from groundlens_ops.cli.flags import nested, pairs, take_overrides
from groundlens_ops.cli.redacting_group import redacted
from groundlens_ops.errors import GroundlensError

# Our errors carry their exit code. This one is for any other error.
_UNEXPECTED_EXIT_CODE = 3


@dataclass(frozen=True)
class Reply:
    """A command's result: `json` for programs, `show` for people, and whether a check failed."""

    json: dict[str, Any]
    show: Callable[[], None]
    failed: bool = False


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
        overrides = take_overrides(flags, changes)
        try:
            reply = function(Settings.load(config, **nested(overrides)), **flags)
        except (Exception, KeyboardInterrupt) as error:
            if os.environ.get("GROUNDLENS_DEBUG"):
                raise
            message = redacted(_message(error))
            if as_json:
                click.echo(json.dumps({"error": message}))
            click.echo(f"Error: {message}", err=True)
            sys.exit(getattr(error, "exit_code", _UNEXPECTED_EXIT_CODE))
        if as_json:
            click.echo(json.dumps(reply.json, allow_nan=False))
        else:
            reply.show()
        sys.exit(int(reply.failed))

    return command


def _message(error: BaseException) -> str:
    """Return what to tell the user about an error, without any text that may quote a row."""
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    if isinstance(error, GroundlensError | OSError):
        return str(error)
    # These errors quote the value that they failed on. Others do so only after the first line.
    if isinstance(error, ValueError | LookupError | TypeError):
        return f"{type(error).__name__}. Its text may quote a row (GROUNDLENS_DEBUG=1 shows it)."
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line} (GROUNDLENS_DEBUG=1 shows where)"
