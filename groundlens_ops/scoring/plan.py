"""What an incremental run has to do: the input's keys against the output's."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.config import JobSettings
from groundlens_ops.geometry.heldout import Mask
from groundlens_ops.scoring.catalogue import Catalogue
from groundlens_ops.scoring.responses import in_shard
from groundlens_ops.tables.rows import TIME, as_text, map_distinct
from groundlens_ops.tables.scored import with_own_types
from groundlens_ops.tables.scratch import Scratch, scratch
from groundlens_ops.tables.sink import Sink
from groundlens_ops.tables.spool import Spool, spooled

# A row is scored again when it would get a status further along. `skipped` is final.
_STANDINGS = pa.array(["invalid", "uncalibrated", "provisional", "scored", "skipped"])
_KEYS = pa.schema({"id": pa.string(), "content": pa.string(), "standing": pa.int32()})
_DONE = pa.schema([*_KEYS, ("calibration_id", pa.string()), ("scored_at", TIME)])

_DISTINCT = """
    CREATE TABLE twice AS
    SELECT id, min(position) AS first, min(hash(content)) <> max(hash(content)) AS conflicting
    FROM (FROM incoming SEMI JOIN (
        SELECT hash(id) AS known FROM incoming GROUP BY known HAVING count(*) > 1
    ) ON hash(id) = known)
    GROUP BY id HAVING count(*) > 1
"""
_REJECTED = """
    SELECT position FROM incoming WHERE id IS NULL
    UNION ALL SELECT position FROM incoming SEMI JOIN (FROM twice WHERE conflicting) USING (id)
"""
_REPEATED = "SELECT position FROM incoming JOIN twice USING (id) WHERE position > first"
_UP_TO_DATE = """
    SELECT new.position FROM incoming new JOIN done old USING (id)
    WHERE new.content = old.content AND new.standing <= old.standing
"""
# Never where the row would lose its scores for want of a calibration.
_NOT_TO_RESCORE = """
    AND (new.standing = 1 OR old.scored_at >= $since
         OR coalesce($calibration, old.calibration_id) IS DISTINCT FROM old.calibration_id)
"""


@dataclass(frozen=True)
class Plan:
    """`to_score` and `rejected` mark input rows. `gone` holds the ids to prune."""

    to_score: Mask
    rejected: Mask
    gone: Spool


def make_plan(
    rows: Spool,
    sink: Sink,
    catalogue: Catalogue,
    job: JobSettings,
    rescore_since: datetime | None,
    stack: ExitStack,
) -> Plan:
    """With `rescore_since`, rows that were scored before then are due as well."""
    with scratch() as db:
        db.load("incoming", _KEYS, (_incoming(batch, catalogue) for batch in rows))
        wanted = ["id", "text_hash", "source_hash", "status", "calibration_id", "scored_at"]
        with sink.read(wanted) as done:
            db.load("done", _DONE, map(_done, done))
        db.execute(_DISTINCT)
        rejected = db.mask(rows.rows, _REJECTED)
        if rescore_since:
            given = {"since": rescore_since, "calibration": job.rescore_calibration}
            fine = db.mask(rows.rows, _UP_TO_DATE + _NOT_TO_RESCORE, **given)
        else:
            fine = db.mask(rows.rows, _UP_TO_DATE)
        to_score = ~(rejected | fine | db.mask(rows.rows, _REPEATED))
        gone = _gone(db, job) if job.prune else ()
        return Plan(
            to_score, rejected, stack.enter_context(spooled(pa.schema([("id", pa.string())]), gone))
        )


def _incoming(batch: pa.Table, catalogue: Catalogue) -> pa.Table:
    status = map_distinct(batch["domain"], lambda name: catalogue[name].status, pa.string())
    return _keys(batch, pc.if_else(batch["problem"].is_valid(), "invalid", status))


def _done(batch: pa.Table) -> pa.Table:
    batch = with_own_types(batch)
    keys = _keys(batch, batch["status"])
    return pa.table([*keys.columns, batch["calibration_id"], batch["scored_at"]], _DONE.names)


def _keys(batch: pa.Table, status: pa.Array) -> pa.Table:
    content = pc.binary_join_element_wise(
        batch["text_hash"], batch["source_hash"].fill_null(""), ""
    )
    return pa.table([as_text(batch["id"]), content, pc.index_in(status, _STANDINGS)], _KEYS.names)


def _gone(db: Scratch, job: JobSettings) -> Iterator[pa.Table]:
    for ids in db.stream("SELECT id FROM done ANTI JOIN incoming USING (id)"):
        yield in_shard(ids, job.shard)
