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

_NAME_PART = r'"(?:[^"]|"")+"|`[^`]+`|[^."`][^.]*'


@dataclass(frozen=True)
class Bounds:
    """A hint that rows whose `column` lies outside [since, until) need not be read."""

    column: str
    since: datetime | None
    until: datetime | None = None


class Transaction(ABC):
    """One open transaction. It commits if its block ends well."""

    # How far a timestamp literal, which has no zone, may be from the UTC that we mean.
    time_zone_margin = timedelta(0)

    @abstractmethod
    def execute(self, sql: str) -> None: ...

    @abstractmethod
    def stream(
        self, sql: str, schema: pa.Schema, *, has_user_query: bool
    ) -> AbstractContextManager[pa.RecordBatchReader]:
        """Run a query, and stream its rows.

        `schema` is what `describe` said of the columns, for drivers that give no types. Unless
        `has_user_query` is set, the query is a plain scan of one table.
        """

    @abstractmethod
    def describe(self, relation: str) -> pa.Schema:
        """Return the columns of a relation: a quoted table name, or a subquery with an alias."""

    @abstractmethod
    def exists(self, table: Name) -> bool: ...

    @abstractmethod
    def create(self, table: Name, schema: pa.Schema, key: str | None) -> None:
        """Create the table unless it exists."""

    @abstractmethod
    def sql_type(self, data_type: pa.DataType) -> str:
        """Return the name of the SQL type in which `create` stores a column of this type."""

    @abstractmethod
    def insert(self, table: Name, rows: pa.Table) -> None: ...

    @abstractmethod
    def delete(self, table: Name, keys: pa.Table) -> None:
        """Delete the rows that have these values in the one column of `keys`."""

    def add_column(self, table: Name, column: pa.Field) -> None:
        definition = f"{self.quote(column.name)} {self.sql_type(column.type)}"
        self.execute(f"ALTER TABLE {self.quote(*table)} ADD COLUMN {definition}")

    def id_column(self, table: Name, name: str) -> IdColumn:
        """Return which ids the named column of the table can hold."""
        return IdColumn(self.describe(self.quote(*table)).field(name).type)

    def fold(self, identifier: str) -> str:
        """Return an identifier as the database reads it without quotes, such as in lower case."""
        return identifier

    def quote(self, *identifiers: str) -> str:
        """Quote each identifier, and join them with dots."""
        return ".".join('"' + identifier.replace('"', '""') + '"' for identifier in identifiers)

    def expression(self, column: pa.Field) -> str:
        """Return the SQL that selects a column so that it arrives in a type that we can read."""
        return self.quote(column.name)

    def select(
        self,
        relation: str,
        columns: Sequence[pa.Field],
        where: str = "1 = 1",
        *,
        is_user_query: bool = False,
    ) -> AbstractContextManager[pa.RecordBatchReader]:
        """Stream these columns of the relation's rows that meet the condition `where`."""
        selected = ", ".join(map(self.expression, columns))
        sql = f"SELECT {selected} FROM {relation} WHERE {where}"
        return self.stream(sql, pa.schema(columns), has_user_query=is_user_query)

    def locate(self, table: str) -> Name:
        """Return the table that the user's text names, or the name under which to create it.

        A part without quotes is tried as typed, then as SQL would read it.
        """
        if not re.fullmatch(rf"(?:{_NAME_PART})(?:\.(?:{_NAME_PART})){{0,2}}", table):
            raise InputError(f"{table!r} is not a table name. Quote any part that holds a dot.")
        spellings = []
        for part in re.findall(_NAME_PART, table):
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
        """Open a transaction. Failures are raised as our errors, with no secret or row text."""

    @property
    def file(self) -> Path | None:
        """Return the path of an embedded database's file, or None for a server."""
        return None

    def exists(self) -> bool:
        """Return False for an embedded database whose file is missing, and True otherwise."""
        return True

    def create_if_absent(self) -> None:  # noqa: B027
        """Make the file of an embedded database."""

    @contextmanager
    def open(
        self, request: ColumnRequest, settings: SourceSettings, bounds: Sequence[Bounds] = ()
    ) -> Iterator[Source]:
        """Open the settings' table or query as a source of the requested columns."""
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
            columns = request.resolve(schema.names)
            conditions = [
                _bounds_condition(db, schema.field(columns[bound.column]), bound)
                for bound in bounds
                if bound.column in columns
            ]
            fields = [schema.field(name) for name in dict.fromkeys(columns.values())]
            where = " AND ".join(["1 = 1", *conditions])
            with db.select(relation, fields, where, is_user_query=not settings.table) as reader:
                yield Source.renaming(reader.schema, reader, columns)


def _bounds_condition(db: Transaction, column: pa.Field, bounds: Bounds) -> str:
    """Return an SQL condition that keeps every row within the bounds, or without a time.

    Times that are stored as text cannot be compared in SQL, so there every row is kept.
    """
    name, conditions = db.quote(column.name), ["1 = 1"]
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        # The literal drops fractions of a second, which the extra second makes up for.
        margin = db.time_zone_margin + timedelta(seconds=1)
        for sign, moment, slack in ((">=", bounds.since, -margin), ("<", bounds.until, margin)):
            # Beyond these years the margin would overflow, and the bound spares no rows anyway.
            if moment and 1000 < moment.year < 9999:
                literal = f"{moment.astimezone(UTC) + slack:%Y-%m-%d %H:%M:%S}"
                conditions.append(f"{name} {sign} TIMESTAMP '{literal}'")
    return f"({name} IS NULL OR {' AND '.join(conditions)})"
