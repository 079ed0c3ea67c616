"""How the core tells an interface how far it is."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a task's name, the rows done and the rows in all."""


def silent(_task: str, _done: int, _total: int) -> None:
    pass
