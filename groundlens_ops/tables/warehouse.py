"""Publish to a database table. One routine serves every database."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from groundlens_ops.errors import InputError
from groundlens_ops.tables.database import Database, Name, Transaction
from groundlens_ops.tables.sink import foreign
from groundlens_ops.tables.spool import spooled

# Beside our tables, in the same schema: which ones are ours.
_REGISTER = "groundlens_tables"
_REGISTER_SCHEMA = pa.schema([("name", pa.string()), ("state", pa.string())])


@dataclass(frozen=True)
class TableSink:
    """`signature` is the columns that any table of this kind has."""

    database: Database
    table: str
    signature: Sequence[str]

    def __str__(self) -> str:
        return f"The table {self.table} in {self.database}"

    def replace(self, schema: pa.Schema, batches: Iterable[pa.Table]) -> None:
        table = self._claim(schema, key=None)
        with spooled(schema, batches) as ready, self.database.transaction(write=True) as db:
            db.execute(f"DELETE FROM {db.quote(*table)}")
            for batch in ready:
                db.insert(table, batch)

    def _claim(self, schema: pa.Schema, key: str | None) -> Name:
        """Create the table, or make sure that the one there is ours and has these columns."""
        with self.database.transaction(write=True) as db:
            table = db.locate(self.table)
            register = (*table[:-1], _REGISTER)
            if not db.exists(table):
                db.create(register, _REGISTER_SCHEMA, "name")
                db.execute(f"DELETE FROM {_entry(db, table)}", [table[-1].lower()])
                db.insert(register, pa.table({"name": [table[-1].lower()], "state": ["{}"]}))
                db.create(table, schema, key)
            ours = db.exists(register) and db.execute(
                f"SELECT 1 FROM {_entry(db, table)}", [table[-1].lower()]
            )
            columns = db.columns(db.quote(*table))
            if not ours or not set(self.signature) <= set(columns):
                raise foreign(self)
            if missing := [name for name in schema.names if name not in columns]:
                raise InputError(
                    f"{self} lacks the columns {', '.join(missing)}. Add them, or choose another."
                )
        return table


def _entry(db: Transaction, table: Name) -> str:
    return f"{db.quote(*table[:-1], _REGISTER)} WHERE {db.quote('name')} = {db.marker(1)}"
