"""Which of a table's columns plays which part."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from groundlens_ops.config import InputColumn, SourceSettings
from groundlens_ops.errors import InputError

REQUIRED = ("question", "response")
_OTHER_NAMES = {
    "question": ("prompt", "query", "user_input"),
    "response": ("answer", "output"),
    "context": ("contexts", "retrieved_contexts"),
}


def fold(name: str) -> str:
    """A header without its case and spacing: " Event Time" is `event_time`."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


@dataclass(frozen=True)
class Wanted:
    """The parts to look for, the names that the user gave some, and the columns to carry."""

    parts: tuple[str, ...]
    required: tuple[str, ...]
    named: dict[str, str]
    passthrough: tuple[str, ...] = ()

    @classmethod
    def inputs(cls, settings: SourceSettings, *, without: Sequence[str] = ()) -> "Wanted":
        parts = tuple(part for part in get_args(InputColumn) if part not in without)
        named = {str(part): name for part, name in settings.columns.items() if part in parts}
        return cls(parts, REQUIRED, named, settings.passthrough)

    def recognises(self, header: Sequence[str]) -> int:
        """How many of the required columns this row names."""
        folded = set(map(fold, header))
        return sum(not folded.isdisjoint(map(fold, self._names(part))) for part in self.required)

    def resolve(self, header: Sequence[str]) -> dict[str, str]:
        """The table's own name for each part that it has, and for each pass-through column."""
        found = {}
        for part in self.parts:
            taken = {fold(name) for other, name in self.named.items() if other != part}
            free = header if part in self.named else [c for c in header if fold(c) not in taken]
            column = _find(free, self._names(part), part)
            if column is not None:
                found[part] = column
            elif part in self.required or part in self.named:
                hint = f"Name the right one with --column {part}=NAME or the `columns` setting."
                hint = hint if part in get_args(InputColumn) else "Is this the scored table?"
                raise _missing(self.named.get(part, part), header, hint)
        for name in self.passthrough:
            column = _find(header, [name], name)
            if column is None:
                raise _missing(name, header, "It is listed in `passthrough`.")
            if found.setdefault(name, column) != column:
                raise InputError(f"The pass-through column {name!r} clashes with a mapped column.")
        return found

    def _names(self, part: str) -> tuple[str, ...]:
        return (self.named[part],) if part in self.named else (part, *_OTHER_NAMES.get(part, ()))


def _find(header: Sequence[str], names: Sequence[str], part: str) -> str | None:
    """The column with the first name, else with any of the other names."""
    exact = [column for column in header if column == names[0] and len(names) == 1]
    first = [column for column in header if fold(column) == fold(names[0])]
    matches = exact or first or [column for column in header if fold(column) in names[1:]]
    if len(matches) > 1:
        raise InputError(
            f"The columns {' and '.join(map(repr, matches))} could each be `{part}`. "
            f"Rename one, or choose with --column {part}=NAME."
        )
    return matches[0] if matches else None


def _missing(name: str, header: Sequence[str], hint: str) -> InputError:
    # A file without a header has row text here, so show only what looks like a name.
    shown = [c if re.fullmatch(r"\s*[\w.-]{1,40}( \w+)?\s*", c) else "…" for c in header[:30]]
    return InputError(f"There is no column {name!r}. The table has: {', '.join(shown)}. {hint}")
