"""DuckDB, the embedded default. A writer locks out all others, so every transaction reopens it."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from groundlens_ops.errors import InputError, StorageError
from groundlens_ops.tables.database import Database, Name, Transaction
from groundlens_ops.tables.source import BATCH_ROWS

log = logging.getLogger(__name__)

_LOCK_WAIT_SECONDS = 300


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

    def execute(self, sql: str, parameters: Sequence[str] = ()) -> list[tuple[Any, ...]]:
        return self._connection.execute(sql, parameters).fetchall()

    def stream(self, sql: str) -> pa.RecordBatchReader:
        return self._connection.sql(sql).to_arrow_reader(BATCH_ROWS)

    def exists(self, table: Name) -> bool:
        try:
            self._connection.sql(f"SELECT 1 FROM {self.quote(*table)}")  # binds, and runs nothing
        except (duckdb.CatalogException, duckdb.BinderException):
            return False
        return True

    def create(self, table: Name, schema: pa.Schema, key: str | None) -> None:
        # No primary key: there is one writer at a time, and the index would have to fit in memory.
        self._connection.register("groundlens_batch", pa.Table.from_batches([], schema))
        self.execute(f"CREATE TABLE IF NOT EXISTS {self.quote(*table)} AS FROM groundlens_batch")

    def insert(self, table: Name, rows: pa.Table) -> None:
        self._connection.register("groundlens_batch", rows)
        self.execute(f"INSERT INTO {self.quote(*table)} BY NAME FROM groundlens_batch")
