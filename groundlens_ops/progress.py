"""How the core tells an interface how far it is."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a task's name, the number of rows done, and the total number of rows."""


def silent(_task: str, _done: int, _total: int) -> None:
    """Ignore progress. This is the `Progress` of callers that show none."""
