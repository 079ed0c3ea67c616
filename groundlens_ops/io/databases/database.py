"""What a database must do for us, and how its tables are named and read."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path

import pyarrow as pa

from groundlens_ops.config import SourceSettings
from groundlens_ops.errors import InputError
from groundlens_ops.schema.columns import ColumnRequest
from groundlens_ops.schema.ids import IdColumn
from groundlens_ops.schema.source import Source

Name = tuple[str, ...]
"""A table as the catalogue spells it: (table,), (schema, table) or (database, schema, table)."""

_PART = r'"(?:[^"]|"")+"|`[^`]+`|[^."`][^.]*'


@dataclass(frozen=True)
class Bounds:
    """A hint that rows whose `column` lies outside [since, until) need not be read."""

    column: str
    since: datetime | None
    until: datetime | None = None


class Transaction(ABC):
    """One open transaction. It commits if its block ends well."""

    # How far a timestamp literal, which has no zone, may be from the UTC that we mean.
    zone_doubt = timedelta(0)

    @abstractmethod
    def execute(self, sql: str) -> None: ...

    @abstractmethod
    def stream(
        self, sql: str, schema: pa.Schema, *, has_user_query: bool
    ) -> AbstractContextManager[pa.RecordBatchReader]:
        """`schema` is what `describe` said of these columns, for drivers that give no types.

        Without `has_user_query`, the statement is a plain scan of one table.
        """

    @abstractmethod
    def describe(self, relation: str) -> pa.Schema: ...

    @abstractmethod
    def exists(self, table: Name) -> bool: ...

    @abstractmethod
    def create(self, table: Name, schema: pa.Schema, key: str | None) -> None:
        """Create the table unless it exists."""

    @abstractmethod
    def sql_type(self, kind: pa.DataType) -> str:
        """The name of the type in which `create` stores such a column."""

    @abstractmethod
    def insert(self, table: Name, rows: pa.Table) -> None: ...

    @abstractmethod
    def delete(self, table: Name, keys: pa.Table) -> None:
        """Delete the rows that have these values in the one column of `keys`."""

    def add_column(self, table: Name, column: pa.Field) -> None:
        definition = f"{self.quote(column.name)} {self.sql_type(column.type)}"
        self.execute(f"ALTER TABLE {self.quote(*table)} ADD COLUMN {definition}")

    def id_column(self, table: Name, name: str) -> IdColumn:
        return IdColumn(self.describe(self.quote(*table)).field(name).type)

    def fold(self, identifier: str) -> str:
        """What the database makes of an identifier without quotes."""
        return identifier

    def quote(self, *identifiers: str) -> str:
        return ".".join('"' + identifier.replace('"', '""') + '"' for identifier in identifiers)

    def expression(self, column: pa.Field) -> str:
        """How to select a column so that it arrives in a type that we can read."""
        return self.quote(column.name)

    def select(
        self,
        relation: str,
        columns: Sequence[pa.Field],
        where: str = "1 = 1",
        *,
        is_user_query: bool = False,
    ) -> AbstractContextManager[pa.RecordBatchReader]:
        selected = ", ".join(map(self.expression, columns))
        sql = f"SELECT {selected} FROM {relation} WHERE {where}"
        return self.stream(sql, pa.schema(columns), has_user_query=is_user_query)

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

    @property
    def file(self) -> Path | None:
        """Where an embedded database lies. A server has no file."""
        return None

    def exists(self) -> bool:
        """False only for an embedded database whose file is not there."""
        return True

    def create_if_absent(self) -> None:  # noqa: B027
        """Make the file of an embedded database."""

    @contextmanager
    def open(
        self, wanted: ColumnRequest, settings: SourceSettings, bounds: Sequence[Bounds] = ()
    ) -> Iterator[Source]:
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
            schema = db.describe(relation)
            columns = wanted.resolve(schema.names)
            conditions = [
                _within(db, schema.field(columns[bound.column]), bound)
                for bound in bounds
                if bound.column in columns
            ]
            fields = [schema.field(name) for name in dict.fromkeys(columns.values())]
            where = " AND ".join(["1 = 1", *conditions])
            with db.select(relation, fields, where, is_user_query=not settings.table) as reader:
                yield Source.renaming(reader.schema, reader, columns)


def _within(db: Transaction, column: pa.Field, bounds: Bounds) -> str:
    """Times stored as text cannot be compared in SQL, so there every row is read."""
    name, tests = db.quote(column.name), ["1 = 1"]
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        margin = db.zone_doubt + timedelta(seconds=1)
        for sign, moment, slack in ((">=", bounds.since, -margin), ("<", bounds.until, margin)):
            # Beyond these years the margin would overflow, and the bound spares no rows anyway.
            if moment and 1000 < moment.year < 9999:
                literal = f"{moment.astimezone(UTC) + slack:%Y-%m-%d %H:%M:%S}"
                tests.append(f"{name} {sign} TIMESTAMP '{literal}'")
    return f"({name} IS NULL OR {' AND '.join(tests)})"
