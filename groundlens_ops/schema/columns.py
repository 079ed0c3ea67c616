"""Find which of a table's columns plays which part, such as `question` or `response`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import get_args

from groundlens_ops.config import InputColumn, SourceSettings
from groundlens_ops.errors import InputError

# A column that a detector asks for is read under this prefix, so that it clashes with none of ours.
DETECTOR_INPUT = "_detector:"
REQUIRED = ("question", "response")
_OTHER_NAMES = {
    "question": ("prompt", "query", "user_input"),
    "response": ("answer", "output"),
    "context": ("contexts", "retrieved_contexts"),
}
_LOOKS_LIKE_NAME = re.compile(r"\s*[\w.-]{1,40}( \w+)?\s*")
# An error lists no more of a table's columns than this, so that it stays readable.
_MOST_NAMES_LISTED = 30


def detector_inputs(names: Iterable[str]) -> list[str]:
    """Return those of a standard table's columns that detectors asked for."""
    return sorted(name for name in names if name.startswith(DETECTOR_INPUT))


def fold(name: str) -> str:
    """Return a column's name without its case and spacing: " Event Time" becomes `event_time`."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


@dataclass(frozen=True)
class ColumnRequest:
    """The columns that a reader should find in a table.

    `parts` are the standard names to look for, of which the table must have those in `required`.
    `named` maps a part to the column that the user chose for it. The `passthrough` columns are
    carried along under their names.
    """

    parts: tuple[str, ...]
    required: tuple[str, ...]
    named: dict[str, str]
    passthrough: tuple[str, ...] = ()

    @classmethod
    def inputs(cls, settings: SourceSettings, *, without: Sequence[str] = ()) -> "ColumnRequest":
        """Make the request for an input table: every input column but those in `without`."""
        parts = tuple(part for part in get_args(InputColumn) if part not in without)
        named = {str(part): name for part, name in settings.columns.items() if part in parts}
        return cls(parts, REQUIRED, named, settings.passthrough)

    def with_detector_inputs(self, names: Iterable[str]) -> "ColumnRequest":
        """Also look for these columns. None is required, since only some domains may need it."""
        return replace(self, parts=(*self.parts, *(DETECTOR_INPUT + name for name in names)))

    def recognises(self, header: Sequence[str]) -> int:
        """Count the required parts for which this row names a column."""
        return sum(self.has(header, part) for part in self.required)

    def has(self, header: Sequence[str], part: str) -> bool:
        """Tell whether this row names a column for the part."""
        return not set(map(fold, header)).isdisjoint(map(fold, self._names(part)))

    def known(self, cells: Iterable[str]) -> set[str]:
        """Return the cells that name a requested column, whether required or not."""
        names = chain(self.passthrough, self.parts, *map(self._names, self.parts))
        folded = set(map(fold, names))
        return {cell for cell in cells if fold(cell) in folded}

    def resolve(self, header: Sequence[str], listed: Sequence[str] | None = None) -> dict[str, str]:
        """Map each part that the table has, and each pass-through column, to its name there.

        An error lists the header. Where that may be row text, give in `listed` only those of
        its cells that are sure to be names of columns.
        """
        listed = header if listed is None else listed
        found = {}
        for part in self.parts:
            taken = {fold(name) for other, name in self.named.items() if other != part}
            free = header if part in self.named else [c for c in header if fold(c) not in taken]
            column = _find_column(free, self._names(part), part)
            if column is not None:
                found[part] = column
            elif part in self.required or part in self.named:
                raise self.missing(part, listed)
        for name in self.passthrough:
            column = _find_column(header, [name], name)
            if column is None:
                raise _missing(name, listed, "It is listed in `passthrough`.")
            if found.setdefault(name, column) != column:
                raise InputError(f"The pass-through column {name!r} clashes with a mapped column.")
        return found

    def missing(self, part: str, listed: Sequence[str]) -> InputError:
        """Make the error for a part that no column plays, in a table with the listed columns."""
        hint = f"Name the right one with --column {part}=NAME or the `columns` setting."
        hint = hint if part in get_args(InputColumn) else "Is this the scored table?"
        return _missing(self.named.get(part, part), listed, hint)

    def _names(self, part: str) -> tuple[str, ...]:
        """Return the names that the part's column may have, with the preferred name first."""
        if part in self.named:
            return (self.named[part],)
        return (part.removeprefix(DETECTOR_INPUT), *_OTHER_NAMES.get(part, ()))


def _find_column(header: Sequence[str], names: Sequence[str], part: str) -> str | None:
    """Return the column with the first of the names, else with any other, else None.

    Refuse a header in which several columns match equally well.
    """
    exact = [column for column in header if column == names[0] and len(names) == 1]
    first = [column for column in header if fold(column) == fold(names[0])]
    matches = exact or first or [column for column in header if fold(column) in names[1:]]
    if len(matches) > 1:
        raise InputError(
            f"The columns {' and '.join(map(repr, matches))} could each be `{part}`. "
            f"Rename one, or choose with --column {part}=NAME."
        )
    return matches[0] if matches else None


def _missing(name: str, listed: Sequence[str], hint: str) -> InputError:
    # A table that was loaded from a file without a header has row text for names.
    shown = [
        cell if _LOOKS_LIKE_NAME.fullmatch(cell) else "…" for cell in listed[:_MOST_NAMES_LISTED]
    ]
    found = (
        f"The table has: {', '.join(shown)}."
        if shown
        else "It may have no header, so what it holds is not listed."
    )
    return InputError(f"There is no column {name!r}. {found} {hint}")
