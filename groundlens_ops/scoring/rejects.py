"""The rejects table: input rows that have no usable id, and so no place in the output.

A reject stays listed until a run finds it mended or gone, since the gate counts it until then.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.config import OutputSettings, Settings
from groundlens_ops.io.locations import open_sink
from groundlens_ops.io.scratch.joins import filtered, scratch
from groundlens_ops.io.scratch.spool import Spool
from groundlens_ops.io.sink import Sink
from groundlens_ops.schema.hashing import hashes
from groundlens_ops.schema.ids import identity
from groundlens_ops.schema.rows import LIMITS
from groundlens_ops.schema.scored import with_types
from groundlens_ops.schema.table_spec import TableSpec
from groundlens_ops.schema.text import as_text
from groundlens_ops.schema.times import TIME, within
from groundlens_ops.scoring.ledger import Scope
from groundlens_ops.scoring.plan import Plan
from groundlens_ops.scoring.responses import INPUT_ROW, in_shard

# A table that has these columns is taken for a rejects table. Release 0.1.0 wrote no others.
_SIGNATURE = {
    "reject_key": pa.string(),
    "id": pa.string(),
    "domain": pa.string(),
    "reason": pa.string(),
    "input_row": pa.int64(),
    "text_hash": pa.string(),
    "rejected_at": TIME,
}
_SCHEMA = pa.schema(_SIGNATURE | {"event_time": TIME, "input_hash": pa.string()})
_SPEC = TableSpec("reject_key", list(_SIGNATURE), _SCHEMA)

# The scratch tables: `seen` has this run's input rows, `rejected` those of them that it rejects,
# and `earlier` the rejects that were listed before. `content` is a row's text hash and time.
_SEEN = pa.schema({"id": pa.string(), "content": pa.string()})
_REJECTED = pa.schema([*_SEEN, ("reject_key", pa.string())])
_EARLIER = pa.schema([*_REJECTED, ("same_input", pa.bool_()), ("read_again", pa.bool_())])
# Release 0.1.0 noted no input or time for a reject, so its `content` is the text hash.
_CONTENTS = "SELECT unnest([content, split_part(content, '@', 1)])"
# How many of this run's rejects were not listed before.
_NEW = f"""
    SELECT count(*) - (SELECT count(*) FROM earlier WHERE content IN ({_CONTENTS} FROM rejected))
    FROM rejected
"""
# A reject from another input is settled when its row, or its id, has come again in this one.
_SETTLED = f"""
    SELECT reject_key FROM earlier ANTI JOIN rejected USING (reject_key)
    WHERE read_again OR content IN ({_CONTENTS} FROM seen)
        OR (NOT same_input AND id IN (SELECT id FROM seen))
"""


@dataclass(frozen=True)
class RejectsUpdate:
    """Brings the rejects table up to date with one run.

    `reads_all` says that the run read every row of its scope, which one with a watermark does not.
    With `any_input`, the run's input is all that there is, so rejects of other inputs go too.
    """

    settings: Settings
    scope: Scope
    reads_all: bool
    any_input: bool

    def apply(self, rows: Spool, plan: Plan) -> int:
        """List this run's rejects, drop the settled ones, and return how many rejects are new."""
        sink = _open(self.settings.output)
        if not sink.exists() and not plan.rejected.any():
            return 0
        sink.begin(_SCHEMA)
        with scratch() as db:
            with sink.read(_SCHEMA.names) as earlier:
                listed = db.load("earlier", _EARLIER, map(self._earlier, earlier))
            db.load("rejected", _REJECTED, self._write(sink, rows, plan))
            db.load("seen", _SEEN, map(_ids_and_contents, rows) if listed else ())
            sink.publish(without=db.stream(_SETTLED))
            return max(db.row(_NEW)[0], 0)

    def _write(self, sink: Sink, rows: Spool, plan: Plan) -> Iterator[pa.Table]:
        """Write the plan's rejected rows to the sink, and yield them as `_REJECTED`."""
        for batch in filtered(rows, plan.rejected):
            ids, seen = as_text(batch["id"]), _ids_and_contents(batch)
            reasons = {
                "id is missing": ids.is_null(),
                f"id does not fit the table's id column, which holds {plan.id_column}": (
                    plan.id_column.convert(batch["id"]).is_null()
                ),
            }
            conditions = pc.make_struct(*reasons.values(), field_names=list(reasons))
            input_hash = pa.repeat(self.scope.input, len(batch))
            parts = [ids.fill_null(""), seen["content"], as_text(batch[INPUT_ROW]), input_hash]
            columns = [
                keys := hashes(parts),
                ids,
                pc.utf8_slice_codeunits(batch["domain"], 0, LIMITS["domain"]),
                pc.case_when(conditions, *reasons, "other rows have the same id"),
                batch[INPUT_ROW],
                batch["text_hash"],
                pa.repeat(datetime.now(UTC), len(batch)),
                _event_times(batch),
                input_hash,
            ]
            sink.upsert(pa.table(columns, schema=_SCHEMA))
            yield seen.append_column("reject_key", keys)

    def _earlier(self, batch: pa.Table) -> pa.Table:
        """Return listed rejects as `_EARLIER`, without those of other shards and windows.

        This run says nothing about those. `read_again` marks the rejects that it would have met
        again if they were still in the input.
        """
        batch = in_shard(with_types(batch, _SCHEMA), self.settings.job.shard)
        batch = batch.filter(within(batch["event_time"], self.scope.window).fill_null(True))
        same_input = pc.equal(batch["input_hash"], self.scope.input).fill_null(True)
        read_again = pc.and_(pc.or_(same_input, self.any_input), self.reads_all)
        has_origin = batch["input_hash"].is_valid()
        if self.scope.window.is_set:  # a reject of unknown origin may belong to another window
            read_again = pc.and_(read_again, has_origin)
        ids, content = _ids_and_contents(batch).columns
        content = pc.if_else(has_origin, content, batch["text_hash"])
        return pa.table([ids, content, batch["reject_key"], same_input, read_again], _EARLIER.names)


@contextmanager
def read_rejects(output: OutputSettings) -> Iterator[Iterator[pa.Table]]:
    """Yield batches of each reject's `domain`, `rejected_at` and `event_time`, if any is listed."""
    sink = _open(output)
    if not sink.exists():
        yield iter(())
        return
    with sink.read(["domain", "rejected_at", "event_time"]) as batches:
        yield (with_types(batch, _SCHEMA) for batch in batches)


def _open(output: OutputSettings) -> Sink:
    return open_sink(output, _SPEC, "_rejects")


def _ids_and_contents(batch: pa.Table) -> pa.Table:
    """Return the rows as `_SEEN`."""
    times = as_text(_event_times(batch).cast(pa.int64())).fill_null("")
    content = pc.binary_join_element_wise(batch["text_hash"], times, "@")
    return pa.table([identity(batch["id"]), content], _SEEN.names)


def _event_times(batch: pa.Table) -> pa.Array:
    return batch["event_time"] if "event_time" in batch.column_names else pa.nulls(len(batch), TIME)
