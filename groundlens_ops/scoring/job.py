"""A scoring job: from a source, through the scorer, to a sink."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.calibration.store import Store
from groundlens_ops.config import Settings
from groundlens_ops.progress import Progress
from groundlens_ops.scoring.catalogue import Catalogue
from groundlens_ops.scoring.stream import score_stream
from groundlens_ops.tables.columns import Wanted
from groundlens_ops.tables.locations import open_sink, open_source, refuse_own_input
from groundlens_ops.tables.rows import empty, standardise
from groundlens_ops.tables.scored import HAS_SCORES, SIGNATURE, scored_schema
from groundlens_ops.tables.source import Source
from groundlens_ops.tables.spool import spooled


@dataclass(frozen=True)
class ScoreResult:
    """`statuses` and `flagged` count the rows that this run wrote."""

    statuses: dict[str, int]
    flagged: int

    def as_json(self) -> dict[str, Any]:
        rows = sum(self.statuses.values())
        scored = sum(self.statuses.get(status, 0) for status in HAS_SCORES)
        counts = {"rows": rows, "scored": scored, "unchanged": 0, "unscored": rows - scored}
        return counts | {"flagged": self.flagged, "statuses": self.statuses}


def run_job(settings: Settings, progress: Progress) -> ScoreResult:
    refuse_own_input(settings.responses, settings.output)
    catalogue = Catalogue.of(Store(settings.store), settings.encoder)
    statuses: Counter[str] = Counter()
    flagged = 0
    with ExitStack() as stack:
        with open_responses(settings) as source:
            spool = stack.enter_context(spooled(source.schema, source.batches))

        def scored() -> Iterator[pa.Table]:
            nonlocal flagged
            for batch in score_stream(spool, catalogue, settings):
                yield batch
                statuses.update(batch["status"].to_pylist())
                flagged += pc.sum(batch["flagged"], min_count=0).as_py()
                progress("Scoring", statuses.total(), spool.rows)

        schema = scored_schema(spool.schema, settings.responses.passthrough)
        open_sink(settings.output, SIGNATURE).replace(schema, scored())
    return ScoreResult(dict(statuses), flagged)


def score_table(table: pa.Table, catalogue: Catalogue, settings: Settings) -> pa.Table:
    """Every row of a table in memory, in its order."""
    with open_responses(settings, table) as source:
        schema = scored_schema(source.schema, settings.responses.passthrough)
        return pa.concat_tables([empty(schema), *score_stream(source.batches, catalogue, settings)])


@contextmanager
def open_responses(settings: Settings, table: pa.Table | None = None) -> Iterator[Source]:
    """Standard rows. Where the input has no `id`, each row's position from 0 serves as one."""
    wanted = Wanted.inputs(settings.responses, without=("group", "grounded"))
    with open_source(settings.responses, wanted, table) as source:
        rows = standardise(source, settings.responses)
        if "id" in rows.schema.names:
            yield rows
        else:
            schema = rows.schema.append(pa.field("id", pa.int64()))
            yield replace(rows, schema=schema, batches=_numbered(rows.batches))


def _numbered(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    start = 0
    for batch in batches:
        yield batch.append_column("id", pa.array(np.arange(start, start := start + len(batch))))
