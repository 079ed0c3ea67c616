"""Any other database, through SQLAlchemy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from groundlens_ops.errors import InputError
from groundlens_ops.io.databases.database import Database, Name, Transaction
from groundlens_ops.io.databases.urls import Url
from groundlens_ops.schema.frames import as_json, as_strings, from_values
from groundlens_ops.schema.ids import IdColumn
from groundlens_ops.schema.rows import as_text

_ROWS_A_FETCH = 1000
_KEYS_A_STATEMENT = 500
# MySQL indexes 3,072 bytes, and a character may take four.
_LONGEST_KEY = 700


@dataclass(frozen=True)
class SqlDatabase(Database):
    url: Url

    def __str__(self) -> str:
        return self.url.shown

    @property
    def file(self) -> Path | None:
        scheme, _, path = self.url.shown.partition(":///")
        return Path(path) if scheme.startswith("sqlite") and path else None

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Transaction]:
        waiting = {"timeout": 300} if self.url.shown.startswith("sqlite") else {}
        try:
            engine = sa.create_engine(
                self.url.secret, poolclass=sa.pool.NullPool, connect_args=waiting
            )
            connection = engine.connect()
        except (ImportError, ValueError, sa.exc.ArgumentError) as error:
            message = f"SQLAlchemy cannot use this URL. Is its driver installed? {error}"
            raise self.url.failure(message, bad_input=True) from None
        except sa.exc.DBAPIError as error:
            raise self.url.refusal(str(error.orig)) from None
        try:
            with connection:
                yield _SqlTransaction(connection)
                if write:
                    connection.commit()
        except sa.exc.StatementError as error:
            about_a_value = isinstance(error, sa.exc.DataError | sa.exc.IntegrityError)
            message = (
                f"a value does not fit ({type(error).__name__})"
                if about_a_value
                else str(error.orig)
            )
            mistyped = any(s in message.lower() for s in ("no such", "unknown column", "syntax"))
            bad_input = about_a_value or mistyped or isinstance(error, sa.exc.ProgrammingError)
            raise self.url.failure(message, bad_input=bad_input) from None


class _SqlTransaction(Transaction):
    zone_doubt = timedelta(days=1)

    def __init__(self, connection: sa.engine.Connection) -> None:
        self._connection = connection
        self._mysql = connection.dialect.name in {"mysql", "mariadb"}

    def quote(self, *identifiers: str) -> str:
        preparer = self._connection.dialect.identifier_preparer
        quoted = ".".join(map(preparer.quote_identifier, identifiers))
        # SQLAlchemy doubles % for drivers that format their parameters, but we pass none.
        return quoted.replace("%%", "%") if "%%" in preparer.quote_identifier("%") else quoted

    def fold(self, identifier: str) -> str:
        dialect = self._connection.dialect
        return (
            identifier.upper() if getattr(dialect, "requires_name_normalize", False) else identifier
        )

    def execute(self, sql: str) -> None:
        self._connection.exec_driver_sql(sql, execution_options={"no_parameters": True})

    @contextmanager
    def stream(
        self, sql: str, schema: pa.Schema, *, has_user_query: bool
    ) -> Iterator[pa.RecordBatchReader]:
        options = {"no_parameters": True, "stream_results": True}
        with self._connection.exec_driver_sql(sql, execution_options=options) as result:
            batches = (
                pa.record_batch(list(map(_column, zip(*rows, strict=True), schema)), schema=schema)
                for rows in result.partitions(_ROWS_A_FETCH)
            )
            yield pa.RecordBatchReader.from_batches(schema, batches)

    def describe(self, relation: str) -> pa.Schema:
        """DB-API has no portable column types, so they are taken from the first rows."""
        first = sa.select(sa.text("*")).select_from(sa.text(relation.replace(":", r"\:")))
        result = self._connection.execute(first.limit(200))
        names, rows = list(result.cursor.description), result.all()
        columns = zip(*rows, strict=True) if rows else [()] * len(names)
        types = [_widened(from_values(values).type) for values in columns]
        return pa.schema([(name[0], kind) for name, kind in zip(names, types, strict=True)])

    def exists(self, table: Name) -> bool:
        return sa.inspect(self._connection).has_table(table[-1], ".".join(table[:-1]) or None)

    def create(self, table: Name, schema: pa.Schema, key: str | None) -> None:
        self._table(table, schema, key).create(self._connection, checkfirst=True)

    def sql_type(self, kind: pa.DataType) -> str:
        return self._sql_type(kind, is_key=False).compile(self._connection.dialect)

    def id_column(self, table: Name, name: str) -> IdColumn:
        """From the catalogue, since `describe` knows nothing about an empty table."""
        columns = sa.inspect(self._connection).get_columns(table[-1], ".".join(table[:-1]) or None)
        kind = next(column["type"] for column in columns if column["name"].lower() == name)
        if isinstance(kind, sa.Integer):
            return IdColumn(pa.int64())
        if isinstance(kind, sa.Numeric):
            return IdColumn(pa.decimal128(kind.precision or 38, kind.scale or 0))
        if isinstance(kind, sa.String):
            is_enforced = self._connection.dialect.name != "sqlite"
            return IdColumn(pa.string(), kind.length if is_enforced else None)
        return IdColumn(pa.date32() if isinstance(kind, sa.Date) else pa.timestamp("us"))

    def insert(self, table: Name, rows: pa.Table) -> None:
        if len(rows):
            self._connection.execute(self._table(table, rows.schema).insert(), self._values(rows))

    def delete(self, table: Name, keys: pa.Table) -> None:
        target = self._table(table, keys.schema)
        for start in range(0, len(keys), _KEYS_A_STATEMENT):
            some = [
                value
                for row in self._values(keys.slice(start, _KEYS_A_STATEMENT))
                for value in row.values()
            ]
            self._connection.execute(target.delete().where(target.columns[0].in_(some)))

    def _table(self, table: Name, schema: pa.Schema, key: str | None = None) -> sa.Table:
        columns = [
            sa.Column(
                field.name,
                self._sql_type(field.type, is_key=field.name == key),
                primary_key=field.name == key,
                autoincrement=False,
            )
            for field in schema
        ]
        return sa.Table(table[-1], sa.MetaData(), *columns, schema=".".join(table[:-1]) or None)

    def _sql_type(self, kind: pa.DataType, *, is_key: bool) -> Any:
        if (native := self._native_type(kind)) is not None:
            return native
        if not self._mysql:
            return sa.String(_LONGEST_KEY) if is_key else sa.Text()
        # By default MySQL takes the ids "a" and "A" for one, and cuts text at 64 KB.
        mariadb = getattr(self._connection.dialect, "is_mariadb", False)
        exact = "utf8mb4_nopad_bin" if mariadb else "utf8mb4_0900_bin"
        return sa.String(_LONGEST_KEY, exact) if is_key else sa.Text(2**22, exact)

    def _native_type(self, kind: pa.DataType) -> Any:
        """None for a type that not every database has, which is stored as text."""
        if pa.types.is_decimal(kind):
            return sa.Numeric(kind.precision, kind.scale)
        if kind == pa.uint64():
            return None
        types = (
            (pa.types.is_boolean, sa.Boolean()),
            (pa.types.is_integer, sa.BigInteger()),
            (pa.types.is_floating, sa.Float(53)),
            (pa.types.is_timestamp, mysql.DATETIME(fsp=6) if self._mysql else sa.DateTime()),
            (pa.types.is_date, sa.Date()),
        )
        return next((found for test, found in types if test(kind)), None)

    def _values(self, rows: pa.Table) -> list[dict[str, Any]]:
        """Times go as UTC without a zone, which every database can store."""
        columns = []
        for column in rows.columns:
            if pa.types.is_timestamp(column.type):
                column = column.cast(pa.timestamp("us"), safe=False)
            elif self._native_type(column.type) is None:
                column = as_text(column)
            columns.append(column)
        try:
            return pa.table(columns, rows.column_names).to_pylist()
        except OverflowError:
            raise InputError(
                "The id or a pass-through column holds a date outside the years 1 to 9999, which "
                "this database cannot store. Export it as text."
            ) from None


def _widened(kind: pa.DataType) -> pa.DataType:
    """A type that also holds what later rows may bring."""
    if pa.types.is_nested(kind):
        return pa.json_()
    if pa.types.is_decimal(kind):
        return pa.decimal128(38, kind.scale)
    return pa.string() if pa.types.is_null(kind) else kind


def _column(values: Sequence[Any], field: pa.Field) -> pa.Array:
    if field.type == pa.json_():
        return as_json(values)
    if field.type == pa.string():
        return as_strings(values)
    try:
        return pa.array(values).cast(field.type)
    except (pa.ArrowException, OverflowError):
        raise InputError(
            f"The column {field.name} mixes types, or holds integers from 2^63 up. "
            "Cast it to text in a --query."
        ) from None
