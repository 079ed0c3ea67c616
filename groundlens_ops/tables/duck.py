"""DuckDB, the embedded default. A writer locks out all others, so every transaction reopens it."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

from groundlens_ops.errors import InputError, StorageError
from groundlens_ops.tables.database import Database, Name, Transaction
from groundlens_ops.tables.rows import as_text
from groundlens_ops.tables.source import SAMPLE_ROWS, rows_per_batch

log = logging.getLogger(__name__)

_LOCK_WAIT_SECONDS = 300
_ROWS_A_VECTOR = 2048
_UNLIMITED = "RESET memory_limit; RESET threads"


@dataclass(frozen=True)
class DuckDb(Database):
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Transaction]:
        if not (self.path.parent if write else self.path).exists():
            raise InputError(
                f"There is no {self.path.parent if write else self.path}. In a URL, an absolute "
                "path takes four slashes: duckdb:////data/scores.duckdb."
            )
        try:
            with self._connect(write=write) as connection:
                connection.execute("SET autoinstall_known_extensions = false")
                connection.execute("SET TimeZone = 'UTC'; SET arrow_lossless_conversion = true")
                connection.execute("SET enable_progress_bar = false")
                _limit(connection)
                connection.execute("BEGIN" if write else "BEGIN TRANSACTION READ ONLY")
                yield _DuckTransaction(connection)
                connection.commit()
                connection.execute(_UNLIMITED)  # this process may share its settings
        except duckdb.DataError as error:  # its message quotes the value
            raise InputError(f"{self}: a value does not fit ({type(error).__name__}).") from None
        except duckdb.Error as error:
            kind = InputError if isinstance(error, duckdb.ProgrammingError) else StorageError
            raise kind(f"{self}: {str(error).splitlines()[0]}") from None

    def _connect(self, *, write: bool) -> duckdb.DuckDBPyConnection:
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        attempts = 0
        while True:
            try:
                return duckdb.connect(self.path, read_only=not write)
            except duckdb.ConnectionException:
                if write:
                    raise
                write = True  # this process has it open for writing, and may only share that
            except duckdb.IOException as error:
                if "lock" not in str(error) or time.monotonic() > deadline:
                    raise
                if (attempts := attempts + 1) == 50:
                    log.warning("Waiting for another process to close %s.", self)
                time.sleep(0.1)


def _limit(connection: duckdb.DuckDBPyConnection, row_bytes: int = 0) -> None:
    """Left alone, DuckDB keeps all that it has read, up to most of the machine's memory."""
    limit = 250_000_000 + 16 * _ROWS_A_VECTOR * row_bytes
    connection.execute(f"SET threads = 2; SET memory_limit = '{limit}B'")


class _DuckTransaction(Transaction):
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def execute(self, sql: str) -> None:
        self._connection.execute(sql)

    def stream(self, sql: str, schema: pa.Schema) -> pa.RecordBatchReader:
        if "FROM (" in sql:  # the user's own query may need more than a scan does
            self.execute(_UNLIMITED)
            return self._connection.sql(sql).to_arrow_reader(_ROWS_A_VECTOR // 2)
        sample = self._connection.sql(sql).limit(SAMPLE_ROWS).to_arrow_table()
        _limit(self._connection, row_bytes=sample.nbytes // max(len(sample), 1))
        return self._connection.sql(sql).to_arrow_reader(rows_per_batch(sample))

    def describe(self, relation: str) -> pa.Schema:
        return self._connection.sql(f"FROM {relation} LIMIT 0").to_arrow_table().schema

    def exists(self, table: Name) -> bool:
        parts = zip(("table_name", "table_schema", "table_catalog"), reversed(table), strict=False)
        tests = {"table_schema": "main"} | dict(parts)
        where = " AND ".join(f"lower({column}) = lower(${column})" for column in tests)
        query = f"FROM information_schema.tables WHERE {where}"
        return bool(self._connection.execute(query, tests).fetchall())

    def create(self, table: Name, schema: pa.Schema, key: str | None) -> None:
        # No primary key: there is one writer at a time, and the index would have to fit in memory.
        batch = self._staged(pa.Table.from_batches([], schema))
        self.execute(f"CREATE TABLE IF NOT EXISTS {self.quote(*table)} AS FROM {batch}")

    def insert(self, table: Name, rows: pa.Table) -> None:
        self.execute(f"INSERT INTO {self.quote(*table)} BY NAME FROM {self._staged(rows)}")

    def delete(self, table: Name, keys: pa.Table) -> None:
        target, key = self.quote(*table), self.quote(keys.column_names[0])
        [kind] = self._connection.sql(f"SELECT {key} FROM {target}").types
        wanted = f"SELECT CAST({key} AS {kind}) FROM {self._staged(keys)}"
        self.execute(f"DELETE FROM {target} WHERE {key} IN ({wanted})")

    def _staged(self, rows: pa.Table) -> str:
        columns = [as_text(c) if isinstance(c.type, pa.OpaqueType) else c for c in rows.columns]
        self._connection.register("groundlens_batch", pa.table(columns, rows.column_names))
        return "groundlens_batch"
