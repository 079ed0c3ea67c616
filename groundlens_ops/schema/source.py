"""What every reader gives, whatever it reads."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import pyarrow as pa

T = TypeVar("T")

SAMPLE_ROWS = 64
BATCH_ROWS = 8192
BATCH_CHARACTERS = 16 * 2**20


@dataclass(frozen=True)
class Source:
    """A stream of batches whose columns have their standard names but the table's own types.

    `origins` gives the table's own name for each.
    """

    schema: pa.Schema
    batches: Iterator[pa.Table]
    origins: Mapping[str, str]

    @classmethod
    def renaming(
        cls, schema: pa.Schema, batches: Iterable[pa.RecordBatch], columns: Mapping[str, str]
    ) -> "Source":
        renamed = pa.schema([(name, schema.field(own).type) for name, own in columns.items()])
        tables = (
            pa.table({name: batch[own] for name, own in columns.items()}) for batch in batches
        )
        return cls(renamed, tables, columns)


def in_batches(sized: Iterable[tuple[T, int]]) -> Iterator[Sequence[T]]:
    """Gather (row, characters) pairs into lists that are bounded both ways."""
    batch: list[T] = []
    characters = 0
    for row, size in sized:
        batch.append(row)
        characters += size
        if len(batch) == BATCH_ROWS or characters > BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def rebatched(batches: Iterable[pa.Table], rows: int = BATCH_ROWS) -> Iterator[pa.Table]:
    """Join small batches, up to about this many rows or `BATCH_CHARACTERS`."""
    pending: list[pa.Table] = []
    count = size = 0
    for batch in batches:
        pending.append(batch)
        count, size = count + len(batch), size + batch.nbytes
        if count >= rows or size > BATCH_CHARACTERS:
            yield pa.concat_tables(pending)
            pending, count, size = [], 0, 0
    if pending:
        yield pa.concat_tables(pending)


def rows_per_batch(sample: pa.Table | pa.RecordBatch) -> int:
    """For readers that count in rows, from a table's first `SAMPLE_ROWS`."""
    return max(min(BATCH_CHARACTERS * len(sample) // max(sample.nbytes, 1), BATCH_ROWS), 16)
