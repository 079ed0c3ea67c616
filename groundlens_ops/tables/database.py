"""What a database must do for us, and how its tables are named and read."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import product
from typing import Any

import pyarrow as pa

from groundlens_ops.config import SourceSettings
from groundlens_ops.errors import InputError
from groundlens_ops.tables.columns import Wanted
from groundlens_ops.tables.source import Source

Name = tuple[str, ...]
"""A table as the catalogue spells it: (table,), (schema, table) or (database, schema, table)."""

_PART = r'"(?:[^"]|"")+"|`[^`]+`|[^."`][^.]*'


class Transaction(ABC):
    """One open transaction. It commits if its block ends well."""

    @abstractmethod
    def execute(self, sql: str, parameters: Sequence[str] = ()) -> list[tuple[Any, ...]]:
        """Run a statement. Its parameters are marked by `self.marker`."""

    @abstractmethod
    def stream(self, sql: str) -> pa.RecordBatchReader: ...

    @abstractmethod
    def exists(self, table: Name) -> bool: ...

    @abstractmethod
    def create(self, table: Name, schema: pa.Schema, key: str | None) -> None:
        """Create the table unless it exists, also if another job is doing the same."""

    @abstractmethod
    def insert(self, table: Name, rows: pa.Table) -> None: ...

    def marker(self, position: int) -> str:
        return f"${position}"

    def fold(self, identifier: str) -> str:
        """What the database makes of an identifier without quotes."""
        return identifier

    def quote(self, *identifiers: str) -> str:
        return ".".join('"' + identifier.replace('"', '""') + '"' for identifier in identifiers)

    def columns(self, relation: str) -> list[str]:
        return self.stream(f"SELECT * FROM {relation} WHERE 1 = 0").read_all().column_names

    def locate(self, table: str) -> Name:
        """The table that the user's text names, or the name to give it if there is none.

        A part without quotes is tried as typed, then as SQL would read it.
        """
        if not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART})){{0,2}}", table):
            raise InputError(f"{table!r} is not a table name. Quote any part that holds a dot.")
        spellings = []
        for part in re.findall(_PART, table):
            if part[0] in '"`':
                spellings.append([part[1:-1].replace('""', '"')])
            else:
                spellings.append([part, self.fold(part)] if part.isidentifier() else [part])
        names = list(dict.fromkeys(product(*spellings)))
        return next((name for name in names if self.exists(name)), names[-1])


class Database(ABC):
    """A database, by its URL. `str` gives a name that is safe to show."""

    @abstractmethod
    def transaction(self, *, write: bool) -> AbstractContextManager[Transaction]:
        """Failures inside the block come out as our own errors, with no secret or row text."""

    @contextmanager
    def open(self, wanted: Wanted, settings: SourceSettings) -> Iterator[Source]:
        if (settings.table is None) == (settings.query is None):
            raise InputError(f"To read from {self}, give either --table or --query.")
        with self.transaction(write=False) as db:
            if settings.table is None:
                query = re.sub(r";\s*(--[^\n']*\s*)*$", "", settings.query or "")
                relation = f"(\n{query}\n) q"
            elif db.exists(table := db.locate(settings.table)):
                relation = db.quote(*table)
            else:
                raise InputError(f"There is no table {settings.table} in {self}.")
            columns = wanted.resolve(db.columns(relation))
            selected = ", ".join(map(db.quote, dict.fromkeys(columns.values())))
            with db.stream(f"SELECT {selected} FROM {relation}") as reader:
                yield Source.renaming(reader.schema, reader, columns)
