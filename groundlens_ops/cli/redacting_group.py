"""Keep secrets that were typed on the command line out of error messages."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from groundlens_ops.redaction import holds_secret, redact

# The key under which click's context keeps the command line as it was typed.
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


def redacted(message: str) -> str:
    """Return the message without secrets, including any on the running command's line."""
    return redact(message, *click.get_current_context().meta[_ARGUMENTS])


@contextmanager
def _redacted_usage(context: click.Context) -> Iterator[None]:
    try:
        yield
    except click.UsageError as error:
        arguments = context.meta[_ARGUMENTS]
        if not any(map(holds_secret, arguments)):
            raise
        raise click.UsageError(redact(error.format_message(), *arguments), error.ctx) from None
