"""DuckDB, the embedded default. A writer locks out all others, so every transaction reopens it."""

import logging
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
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
_ROWS_OF_A_QUERY = 1024
# Left alone, DuckDB keeps all that it has read, up to most of the machine's memory.
_FRUGAL = "SET threads = 2; SET memory_limit = '250MB'"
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


class _DuckTransaction(Transaction):
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def execute(self, sql: str) -> None:
        self._connection.execute(sql)

    @contextmanager
    def stream(self, sql: str, schema: pa.Schema) -> Iterator[pa.RecordBatchReader]:
        # The user's own query may neither be repeated nor starved of memory.
        batches = self._batches(sql, _ROWS_OF_A_QUERY) if "FROM (" in sql else self._scan(sql)
        with closing(batches):
            yield pa.RecordBatchReader.from_batches(schema, batches)

    def _scan(self, sql: str) -> Generator[pa.RecordBatch, None, None]:
        """Frugally, and from where that fails, as it does on very long texts, without a limit."""
        rows = rows_per_batch(self._connection.sql(sql).limit(SAMPLE_ROWS).to_arrow_table())
        done = 0
        self.execute(_FRUGAL)
        try:
            for batch in self._batches(sql, rows):
                yield batch
                done += len(batch)
        except duckdb.OutOfMemoryException:
            self.execute(f"ROLLBACK; {_UNLIMITED}; BEGIN TRANSACTION READ ONLY")
            yield from self._batches(f"{sql} OFFSET {done}", rows)

    def _batches(self, sql: str, rows: int) -> Generator[pa.RecordBatch, None, None]:
        try:
            with self._connection.sql(sql).to_arrow_reader(rows) as reader:
                yield from reader
        except (OSError, pa.ArrowException) as error:  # in mid-stream, errors lose their class
            kinds = {"Out of Memory": duckdb.OutOfMemoryException, "Conversion": duckdb.DataError}
            kind = next((kinds[name] for name in kinds if name in str(error)), duckdb.Error)
            raise kind(str(error)) from None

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
        self.execute(f"{_FRUGAL}; DELETE FROM {target} WHERE {key} IN ({wanted}); {_UNLIMITED}")

    def _staged(self, rows: pa.Table) -> str:
        columns = [as_text(c) if isinstance(c.type, pa.OpaqueType) else c for c in rows.columns]
        self._connection.register("groundlens_batch", pa.table(columns, rows.column_names))
        return "groundlens_batch"
