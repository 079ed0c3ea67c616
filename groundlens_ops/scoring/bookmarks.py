"""What a job leaves with its output for the next run: a watermark, and a rescore under way."""

import hashlib
import json
from datetime import UTC, datetime, timedelta

import pyarrow.compute as pc

from groundlens_ops.config import Settings
from groundlens_ops.scoring.catalogue import Catalogue
from groundlens_ops.tables.database import Bounds, Database
from groundlens_ops.tables.locations import locate
from groundlens_ops.tables.sink import Sink
from groundlens_ops.tables.spool import Spool


class Bookmarks:
    """They hold for one source, window and shard, and for the calibrations of that time."""

    def __init__(self, sink: Sink, settings: Settings, catalogue: Catalogue) -> None:
        self._sink, self._job, self._started = sink, settings.job, datetime.now(UTC)
        origin = locate(settings.responses.source or ".")
        reading = settings.responses.model_dump(exclude={"source"})
        self._scope = repr([str(origin), reading, settings.window, settings.job.shard])
        self._from_database = isinstance(origin, Database)
        # When a domain gains a calibration, its old rows are due: so the watermark lapses.
        standings = {name: own.status for name, own in catalogue.known.items()}
        self._standings = _digest([standings, catalogue.newcomer.status])
        in_use = [
            own.calibration.calibration_id for own in catalogue.known.values() if own.calibration
        ]
        self._rescoring = _digest(
            [in_use, settings.scoring.model_dump(), self._job.rescore_calibration]
        )
        self._rescores = self._job.rescore or bool(self._job.rescore_calibration)

    def watermark(self) -> list[Bounds]:
        if self._job.full or self._job.prune or self._rescores or not self._from_database:
            return []
        mark = self._recall("watermark", self._standings) if self._sink.exists() else None
        if mark is None:
            return []
        with self._sink.read(["id"]) as batches:  # someone may have emptied the table to start anew
            if not any(map(len, batches)):
                return []
        return [Bounds("updated_at", mark - timedelta(hours=self._job.lookback_hours))]

    def rescore_since(self) -> datetime | None:
        """When this rescore began: now, unless a killed run of the same one is being resumed."""
        if not self._rescores:
            return None
        since = self._recall("rescore", self._rescoring) or self._started
        self._remember("rescore", self._rescoring, since)
        return since

    def finish(self, rows: Spool) -> None:
        if self._rescores:
            self._remember("rescore", "finished", self._started)
        if self._from_database and "updated_at" in rows.schema.names:
            latest = (pc.max(batch["updated_at"]).as_py() for batch in rows)
            if mark := max(filter(None, latest), default=None):
                # One row dated in the future must not hide all those before it.
                self._remember("watermark", self._standings, min(mark, self._started))

    def _recall(self, name: str, condition: str) -> datetime | None:
        stored, _, moment = (self._sink.recall(name + self._scope) or "").partition(" ")
        return datetime.fromisoformat(moment) if stored == condition else None

    def _remember(self, name: str, condition: str, moment: datetime) -> None:
        self._sink.remember(name + self._scope, f"{condition} {moment.isoformat()}")


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
