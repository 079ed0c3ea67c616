"""What every output does, whatever it writes to."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

import pyarrow as pa

from groundlens_ops.errors import InputError
from groundlens_ops.schema.ids import IdColumn


class Sink(Protocol):
    """One table of ours. Readers see a batch whole or not at all, and a key at most once."""

    def exists(self) -> bool: ...

    def replace(self, schema: pa.Schema, batches: Iterable[pa.Table]) -> None:
        """Make these the table's only rows. Refuses a foreign table before it takes a batch."""

    def begin(self, schema: pa.Schema) -> None:
        """Get ready to write. Refuses a foreign table, and recovers a killed job's work."""

    def id_column(self) -> IdColumn:
        """What the key column can hold. Refuses where `begin`'s rows cannot join the table's."""

    def read(self, columns: Sequence[str]) -> AbstractContextManager[Iterable[pa.Table]]:
        """These columns of the rows that are there. One that the table lacks comes as nulls."""

    def upsert(self, batch: pa.Table) -> None:
        """Replace rows by key. When this returns, they survive a crash."""

    def publish(self, without: Iterable[pa.Table] = ()) -> None:
        """Let readers see all that was upserted, and delete the rows with the keys `without`."""

    def recall(self, name: str) -> str | None:
        """The note of this name. Notes are kept beside the table, and go when it is dropped."""

    def amend(self, name: str, change: Callable[[str | None], str]) -> None:
        """Replace a note with `change(note)`. Jobs that do so at once take turns."""


def has_rows(sink: Sink) -> bool:
    if not sink.exists():
        return False
    with sink.read(["id"]) as batches:
        return any(map(len, batches))


def with_columns(batch: pa.Table | pa.RecordBatch, names: Sequence[str]) -> pa.Table:
    """Just these columns, with nulls for any that the batch lacks."""
    has = set(batch.schema.names)
    return pa.table({name: batch[name] if name in has else pa.nulls(len(batch)) for name in names})


def foreign(name: object) -> InputError:
    return InputError(
        f"{name} exists, and groundlens-ops did not create it. It was left as it is. "
        "Choose another output, or remove it yourself."
    )
