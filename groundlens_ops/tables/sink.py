"""What every output does, whatever it writes to."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from groundlens_ops.errors import InputError


@dataclass(frozen=True)
class Kind:
    """A kind of table that we write: its key, and the columns that mark one as ours."""

    key: str
    signature: Sequence[str]
    types: pa.Schema


class Sink(Protocol):
    """One table of ours. Readers see a batch whole or not at all, and a key at most once."""

    def exists(self) -> bool: ...

    def replace(self, schema: pa.Schema, batches: Iterable[pa.Table]) -> None:
        """Make these the table's only rows. Refuses a foreign table before it takes a batch."""

    def begin(self, schema: pa.Schema) -> None:
        """Get ready for `upsert`. Refuses a foreign table, and recovers a killed job's work."""

    def read(self, columns: Sequence[str]) -> AbstractContextManager[Iterable[pa.Table]]:
        """These columns of the rows that are there."""

    def upsert(self, batch: pa.Table) -> None:
        """Replace rows by key. When this returns, they survive a crash."""

    def publish(self, without: Iterable[pa.Table] = ()) -> None:
        """Let readers see all that was upserted, and delete the rows with the keys `without`."""

    def recall(self, name: str) -> str | None:
        """What `remember` was told. It is forgotten when the table is dropped."""

    def remember(self, name: str, value: str) -> None: ...


def foreign(name: object) -> InputError:
    return InputError(
        f"{name} exists, and groundlens-ops did not create it. It was left as it is. "
        "Choose another output, or remove it yourself."
    )
