"""The `groundlens-ops` command."""

from groundlens_ops.cli.commands import main

__all__ = ["main"]
