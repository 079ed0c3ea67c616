"""What an incremental run has to do, found by comparing the input's ids with the output's."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.arrays import Mask
from groundlens_ops.config import Settings
from groundlens_ops.detectors.skipping import is_skipped
from groundlens_ops.errors import InputError
from groundlens_ops.io.scratch.joins import Scratch, filtered, scratch
from groundlens_ops.io.scratch.spool import Spool, spooled
from groundlens_ops.io.sink import Sink
from groundlens_ops.schema.arrow import map_distinct
from groundlens_ops.schema.ids import IdColumn, identity
from groundlens_ops.schema.scored import with_scored_types
from groundlens_ops.schema.text import as_text
from groundlens_ops.schema.times import TIME
from groundlens_ops.scoring import outdated
from groundlens_ops.scoring.catalogue import Catalogue
from groundlens_ops.scoring.responses import has_context, in_shard


class Rank(IntEnum):
    """Statuses from worst to best. A row is scored again when it would get a better one."""

    invalid = 0
    uncalibrated = 1
    provisional = 2
    scored = 3
    skipped = 4


# In the order of `Rank`, so that a status's position here is its rank.
_STATUSES = pa.array([rank.name for rank in Rank])
# The input and the scored table are compared as the scratch tables `incoming` and `stored`.
# `id` is the id in its normal form, and `spelling` the id as it is written, where that differs.
# `content` is the row's hashes. `rank` is that of the status that it has, or would get if it is not
# skipped. The table `skipped` has the `input_row` of those that would be.
_INCOMING = pa.schema(
    {"id": pa.string(), "spelling": pa.string(), "content": pa.string(), "rank": pa.int32()}
)
_STORED = pa.schema(
    [*_INCOMING, ("calibration_id", pa.string()), ("scored_at", TIME), ("outdated", pa.bool_())]
)

_SKIPPED = pa.schema({"input_row": pa.int64()})

# The ids that the input repeats, and whether their rows differ.
_FIND_REPEATS = """
    CREATE TABLE repeats AS
    SELECT id, min(position) AS first, min(hash(content)) <> max(hash(content)) AS conflicting
    FROM (FROM incoming SEMI JOIN (
        SELECT hash(id) AS known FROM incoming GROUP BY known HAVING count(*) > 1
    ) ON hash(id) = known)
    GROUP BY id HAVING count(*) > 1
"""
_REJECTED = """
    SELECT position FROM incoming WHERE id IS NULL
    UNION ALL SELECT position FROM incoming SEMI JOIN (FROM repeats WHERE conflicting) USING (id)
"""
# Of rows that repeat an id, only the first is scored.
_LATER_REPEATS = "SELECT position FROM incoming JOIN repeats USING (id) WHERE position > first"
_VALID_AND_STORED = f"""
    SELECT new.position FROM incoming new JOIN stored old USING (id)
    WHERE new.content = old.content AND new.rank <> {Rank.invalid}
"""
# For each input row whose content is as stored, three reasons to score it again: it would get a
# better status, the settings changed, or the user asked. None of them may cost a row its scores
# because its domain has no calibration now.
_UNEDITED = f"""
    WITH ranked AS (
        SELECT id, content, incoming.position, if(input_row IS NULL, rank, {Rank.skipped}) AS rank
        FROM incoming LEFT JOIN skipped ON input_row = incoming.position
    )
    SELECT
        new.position,
        new.rank > old.rank AS improves,
        (old.outdated AND new.rank <> {Rank.uncalibrated})
            OR ($checks_skips AND (new.rank = {Rank.skipped}) <> (old.rank = {Rank.skipped}))
            AS outdated,
        coalesce(
            new.rank <> {Rank.uncalibrated} AND old.scored_at < $rescore_since::TIMESTAMPTZ
                AND ($calibration::TEXT IS NULL OR old.calibration_id = $calibration::TEXT),
            false
        ) AS to_rescore
    FROM ranked new JOIN stored old USING (id) WHERE new.content = old.content
"""
# Release 0.1.0 let the database cast 7, 007 and 7.4 to one id, so a table may repeat it.
_REPEATS_IN_STORED = "SELECT count(*) - count(DISTINCT hash(id)) FROM stored"
_STORED_WITH_OTHER_CONTENT = """
    SELECT new.position FROM incoming new JOIN stored old USING (id)
    WHERE new.content <> old.content
"""
# The input rows whose id the table holds in another spelling, with that spelling.
_RESPELLED = """
    SELECT new.position, min(coalesce(old.spelling, old.id)) AS id
    FROM incoming new JOIN stored old USING (id)
    WHERE new.spelling IS DISTINCT FROM old.spelling GROUP BY new.position
"""
_NOT_IN_INPUT = "FROM stored ANTI JOIN incoming USING (id)"


@dataclass(frozen=True)
class Plan:
    """Which input rows a run scores and rejects, and which stored rows it prunes.

    The masks have one entry for each input row.

    `brings_in_line` says whether rows are due because a setting changed. `gone` holds the stored
    ids to prune. `out_of_reach` counts the stored rows that stay although the input lacks them, and
    `outdated` those of them that were decided under other settings. `respelled` has the `position`
    and stored `id` of each due row that the table knows by another spelling.
    """

    to_score: Mask
    rejected: Mask
    brings_in_line: bool
    gone: Spool
    out_of_reach: int
    outdated: int
    respelled: pa.Table
    id_column: IdColumn

    def due_rows(self, rows: Spool) -> Iterator[pa.Table]:
        """Yield the rows to score, with their ids as the table has them."""
        positions, start = np.flatnonzero(self.to_score), 0
        for batch in filtered(rows, self.to_score):
            here = pa.array(positions[start : (start := start + len(batch))])
            ids = self.id_column.convert(batch["id"])
            if len(self.respelled):
                stored = self.respelled["id"].take(pc.index_in(here, self.respelled["position"]))
                ids = pc.coalesce(stored, ids)
            yield batch.set_column(batch.schema.get_field_index("id"), "id", ids)


@dataclass(frozen=True)
class Planner:
    """Makes the plan for one run.

    With `checks_skips`, the answers that the table holds are matched against the skip patterns,
    since those may have changed. With `rescore_since`, rows that were scored before then are due
    as well.
    """

    settings: Settings
    catalogue: Catalogue
    outdated_rows: outdated.OutdatedRows
    checks_skips: bool
    rescore_since: datetime | None

    def plan(self, rows: Spool, sink: Sink, stack: ExitStack) -> Plan:
        """Compare the input with the table. Raise if the job would prune too much.

        Nothing is written. `stack` keeps the plan's spooled ids alive for the caller.
        """
        job, id_column = self.settings.job, sink.id_column()
        columns = ["id", "text_hash", "source_hash", "status", "scored_at", *outdated.COLUMNS]
        with scratch() as db:
            db.load("incoming", _INCOMING, (self._incoming(batch, id_column) for batch in rows))
            with sink.read(columns) as stored:
                stored_rows = db.load("stored", _STORED, map(self._stored, stored))
            db.load("skipped", _SKIPPED, self._skipped(db, rows))
            db.execute(_FIND_REPEATS)
            rejected = db.mask(rows.rows, _REJECTED)
            unchanged, brings_in_line = self._unchanged(db, rows.rows, id_column)
            to_score = ~(rejected | unchanged | db.mask(rows.rows, _LATER_REPEATS))

            absent, absent_outdated = db.row(f"SELECT count(*), count_if(outdated) {_NOT_IN_INPUT}")
            if job.prune and absent:
                _refuse_deep_prune(absent, stored_rows, job.max_pruned, rejected)
            query = f"SELECT coalesce(spelling, id) AS id {_NOT_IN_INPUT}"
            gone = db.stream(query) if job.prune and absent else ()
            keys = (pa.table({"id": id_column.convert(batch["id"])}) for batch in gone)
            return Plan(
                to_score=to_score,
                rejected=rejected,
                brings_in_line=brings_in_line,
                gone=stack.enter_context(spooled(pa.schema({"id": id_column.type}), keys)),
                out_of_reach=0 if job.prune else absent,
                outdated=0 if job.prune else absent_outdated or 0,
                respelled=_respelled(db, to_score, id_column),
                id_column=id_column,
            )

    def _unchanged(self, db: Scratch, size: int, id_column: IdColumn) -> tuple[Mask, bool]:
        """Return which input rows need no scoring, and whether a changed setting made any due."""
        unchanged, brings_in_line = np.zeros(size, bool), False
        for batch in db.stream(
            _UNEDITED,
            checks_skips=self.checks_skips,
            rescore_since=self.rescore_since,
            calibration=self.settings.job.rescore_calibration,
        ):
            position, improves, is_outdated, to_rescore = (c.to_numpy() for c in batch.columns)
            unchanged[position[~(improves | is_outdated | to_rescore)]] = True
            brings_in_line |= bool(is_outdated.any())
        if id_column.type != pa.string() and db.row(_REPEATS_IN_STORED)[0]:
            unchanged &= ~db.mask(size, _STORED_WITH_OTHER_CONTENT)
        return unchanged, brings_in_line

    def _skipped(self, db: Scratch, rows: Spool) -> Iterator[pa.Table]:
        """Yield the positions of the rows that the table holds, and that would be skipped now.

        Reading an answer is slow, and any other row is due whatever it says.
        """
        if not self.checks_skips or not (held := db.mask(rows.rows, _VALID_AND_STORED)).any():
            return
        positions, start = np.flatnonzero(held), 0
        for batch in filtered(rows, held):
            here = positions[start : (start := start + len(batch))]
            skipped = is_skipped(batch, self.settings.scoring.skip_patterns)
            yield pa.table([here[skipped]], _SKIPPED.names)

    def _incoming(self, batch: pa.Table, id_column: IdColumn) -> pa.Table:
        """Return input rows as `_INCOMING`, each with the status that it would get now."""
        domains, entries = batch["domain"], self.catalogue
        status = pc.if_else(
            has_context(batch),
            map_distinct(domains, lambda name: entries[name].with_context.status, pa.string()),
            map_distinct(domains, lambda name: entries[name].without_context.status, pa.string()),
        )
        status = pc.if_else(batch["problem"].is_valid(), "invalid", status)
        return _comparable(batch, id_column.convert(batch["id"]), status)

    def _stored(self, batch: pa.Table) -> pa.Table:
        """Return this shard's scored rows as `_STORED`."""
        batch = in_shard(with_scored_types(batch), self.settings.job.shard)
        shared = _comparable(batch, batch["id"], batch["status"]).columns
        added = [batch["calibration_id"], batch["scored_at"], self.outdated_rows.among(batch)]
        return pa.table(shared + added, _STORED.names)


def _comparable(batch: pa.Table, ids: pa.Array, status: pa.Array) -> pa.Table:
    """Return the columns of `_INCOMING`, which input rows and stored rows have in common."""
    normal, written = identity(ids), as_text(ids)
    spelling = pc.if_else(pc.equal(normal, written), None, written)
    content = pc.binary_join_element_wise(
        batch["text_hash"], batch["source_hash"].fill_null(""), ""
    )
    return pa.table([normal, spelling, content, pc.index_in(status, _STATUSES)], _INCOMING.names)


def _respelled(db: Scratch, to_score: Mask, id_column: IdColumn) -> pa.Table:
    """Return the position and stored id of each due row that the table spells differently.

    Only a text column can hold one id in several spellings.
    """
    found = [pa.table({"position": pa.array([], pa.int64()), "id": pa.array([], pa.string())})]
    spellings = (
        "SELECT (SELECT count(spelling) FROM incoming) + (SELECT count(spelling) FROM stored)"
    )
    if id_column.type == pa.string() and to_score.any() and db.row(spellings)[0]:
        found += [batch.filter(to_score[batch["position"]]) for batch in db.stream(_RESPELLED)]
    return pa.concat_tables(found)


def _refuse_deep_prune(absent: int, stored: int, max_share: float, rejected: Mask) -> None:
    """Raise if pruning would delete so much that the input is likely to be incomplete."""
    if rejected.all():
        raise InputError("No input row is usable, so --prune would delete every scored row.")
    if absent > max_share * stored:
        raise InputError(
            f"--prune would delete {absent:,} of {stored:,} rows, "
            f"and the limit is {max_share:.0%}. "
            "Nothing was changed. If the input is complete, allow it with --max-pruned 1."
        )
