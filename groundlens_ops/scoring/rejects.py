"""The rejects table: input rows that have no id of their own, and so no place in the output."""

from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.config import Settings
from groundlens_ops.geometry.heldout import Mask
from groundlens_ops.tables.locations import open_sink
from groundlens_ops.tables.rows import LIMITS, TIME, as_text, hashes
from groundlens_ops.tables.scratch import filtered
from groundlens_ops.tables.sink import Kind
from groundlens_ops.tables.spool import Spool

_SCHEMA = pa.schema(
    {
        "reject_key": pa.string(),
        "id": pa.string(),
        "domain": pa.string(),
        "reason": pa.string(),
        "input_row": pa.int64(),
        "text_hash": pa.string(),
        "rejected_at": TIME,
    }
)
_KIND = Kind("reject_key", _SCHEMA.names, _SCHEMA)


def record_rejects(rows: Spool, rejected: Mask, settings: Settings, *, whole: bool) -> None:
    """A run over the `whole` input replaces the rejects table, and any other adds to it."""
    sink = open_sink(settings.output, _KIND, "_rejects")
    if not rejected.any() and not (whole and sink.exists()):
        return
    positions = np.flatnonzero(rejected)

    def batches() -> Iterator[pa.Table]:
        start = 0
        for batch in filtered(rows, rejected):
            ids = as_text(batch["id"])
            numbers = pa.array(positions[start : (start := start + len(batch))] + 1)
            columns = [
                hashes([ids.fill_null(""), batch["text_hash"], as_text(numbers)]),
                ids,
                pc.utf8_slice_codeunits(batch["domain"], 0, LIMITS["domain"]),
                pc.if_else(ids.is_null(), "id is missing", "other rows have the same id"),
                numbers,
                batch["text_hash"],
                pa.repeat(datetime.now(UTC), len(batch)),
            ]
            yield pa.table(columns, schema=_SCHEMA)

    if whole:
        sink.replace(_SCHEMA, batches())
        return
    sink.begin(_SCHEMA)
    for batch in batches():
        sink.upsert(batch)
    sink.publish()
