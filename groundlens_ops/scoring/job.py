"""A scoring job: read, work out what is due, score it, and publish as it goes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.calibration.store import Store
from groundlens_ops.config import Settings
from groundlens_ops.errors import InputError
from groundlens_ops.progress import Progress
from groundlens_ops.scoring.bookmarks import Bookmarks
from groundlens_ops.scoring.catalogue import Catalogue
from groundlens_ops.scoring.plan import make_plan
from groundlens_ops.scoring.rejects import record_rejects
from groundlens_ops.scoring.responses import in_scope, open_responses
from groundlens_ops.scoring.stream import score_stream
from groundlens_ops.tables.database import Bounds
from groundlens_ops.tables.locations import open_sink, refuse_own_input
from groundlens_ops.tables.rows import empty
from groundlens_ops.tables.scored import HAS_SCORES, SCORED, scored_schema
from groundlens_ops.tables.scratch import filtered
from groundlens_ops.tables.source import rebatched
from groundlens_ops.tables.spool import spooled


@dataclass(frozen=True)
class ScoreResult:
    """`rows` were read. `statuses` and `flagged` count those that this run wrote or rejected."""

    rows: int
    statuses: dict[str, int]
    flagged: int
    pruned: int = 0

    def as_json(self) -> dict[str, Any]:
        handled = sum(self.statuses.values())
        scored = sum(self.statuses.get(status, 0) for status in HAS_SCORES)
        return {
            "rows": self.rows,
            "scored": scored,
            "unchanged": self.rows - handled,
            "unscored": handled - scored,
            "flagged": self.flagged,
            "pruned": self.pruned,
            "statuses": self.statuses,
        }


def run_job(settings: Settings, progress: Progress) -> ScoreResult:
    job, window = settings.job, settings.window
    if job.prune and window.is_set:
        raise InputError("--prune must see the whole input, so it cannot have --since or --until.")
    refuse_own_input(settings.responses, settings.output)
    catalogue = Catalogue.of(Store(settings.store), settings.encoder)
    sink = open_sink(settings.output, SCORED)
    bookmarks = Bookmarks(sink, settings, catalogue)
    watermark = bookmarks.watermark()
    statuses: Counter[str] = Counter()
    flagged = 0

    def score(batches: Iterable[pa.Table], total: int) -> Iterator[pa.Table]:
        nonlocal flagged
        progress("Scoring", 0, total)
        for batch in score_stream(batches, catalogue, settings):
            yield batch
            statuses.update(batch["status"].to_pylist())
            flagged += pc.sum(batch["flagged"], min_count=0).as_py()
            progress("Scoring", statuses.total(), total)

    with ExitStack() as stack:
        bounds = [Bounds("event_time", window.since, window.until), *watermark]
        with open_responses(settings, bounds=bounds) as source:
            rows = stack.enter_context(spooled(source.schema, in_scope(source, settings)))
        schema = scored_schema(rows.schema, settings.responses.passthrough)
        if "id" not in source.origins:
            sink.replace(schema, score(rows, rows.rows))
            return ScoreResult(rows.rows, dict(statuses), flagged)

        sink.begin(schema)
        plan = make_plan(rows, sink, catalogue, job, bookmarks.rescore_since(), stack)
        if plan.gone.rows and plan.rejected.all():
            raise InputError("No input row is usable, so --prune would delete every scored row.")
        whole = not (watermark or window.is_set or job.shard)
        record_rejects(rows, plan.rejected, settings, whole=whole)
        for batch in score(rebatched(filtered(rows, plan.to_score)), int(plan.to_score.sum())):
            sink.upsert(batch)
        sink.publish(without=plan.gone)
        bookmarks.finish(rows)
    statuses["rejected"] = int(plan.rejected.sum())
    return ScoreResult(rows.rows, dict(+statuses), flagged, plan.gone.rows)


def score_table(table: pa.Table, catalogue: Catalogue, settings: Settings) -> pa.Table:
    """Every row of a table in memory, in its order."""
    with open_responses(settings, table) as source:
        schema = scored_schema(source.schema, settings.responses.passthrough)
        return pa.concat_tables([empty(schema), *score_stream(source.batches, catalogue, settings)])
