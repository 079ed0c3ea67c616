"""The gate's memory, in the store: gates/<name>/<end of the window>-<digest>.json."""

import hashlib
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Literal

from groundlens_ops.calibration.artifact import Record
from groundlens_ops.calibration.store import Store
from groundlens_ops.config import Settings
from groundlens_ops.domains import domain_key
from groundlens_ops.monitoring.tally import Slice, Tally

Outcome = Literal["pass", "warn", "fail", "insufficient_data"]

_READ = 60
_COMPARED = 14


class PastSlice(Record):
    name: str
    outcome: Outcome
    rows: int
    buckets: dict[str, list[list[float]]]
    days: dict[str, list[float]]


class PastWindow(Record):
    """`hours` is None unless both ends were given. An `accepted` window is the new normal."""

    hours: float | None
    accepted: bool
    slices: dict[str, PastSlice]


class Memory:
    """What came before one window. Gating that window again replaces its own record."""

    def __init__(self, store: Store, settings: Settings, source: str, counted: Tally) -> None:
        since, until = settings.window.since, settings.window.until
        self.hours = (until - since).total_seconds() / 3600 if since and until else None
        # A table without a window is known by its content, which is new every day.
        content = (
            None
            if until
            else [(k, s.rows, s.flagged, _p_sum(s)) for k, s in counted.slices.items()]
        )
        digest = hashlib.sha256(repr([source, since, until, content]).encode()).hexdigest()[:12]
        end = f"{until or counted.latest or datetime.now(UTC):%Y%m%dT%H%M%S}"
        folder = store.root / "gates" / domain_key(f"{settings.gate.name} by {settings.gate.by}")
        self._file = folder / f"{end}-{digest}.json"

        files = [f for f in folder.children() if f.name[: len(end)] <= end][-_READ:]
        records = {file.name: PastWindow.unseal(file.read(), file) for file in files}
        own = records.pop(self._file.name, None)
        self.accepted = bool(own and own.accepted)
        self.earlier = list(records.values())

    def passed(self) -> dict[str, list[tuple[PastWindow, PastSlice]]]:
        """For each slice, the latest windows in which it passed, back to the last accepted one."""
        found: dict[str, list[tuple[PastWindow, PastSlice]]] = {}
        for window in [] if self.accepted else reversed(self.earlier):
            for key, past in window.slices.items():
                if past.outcome in {"pass", "warn"} and len(found.get(key, ())) < _COMPARED:
                    found.setdefault(key, []).append((window, past))
            if window.accepted:
                break
        return found

    def save(self, slices: Mapping[str, Slice], outcomes: Mapping[str, Outcome]) -> None:
        past = {
            key: PastSlice(
                name=own.name,
                outcome=outcomes[key],
                rows=own.rows,
                buckets={name: sums.round(3).tolist() for name, sums in own.buckets.items()},
                days={day: counts.tolist() for day, counts in own.days.items()},
            )
            for key, own in slices.items()
        }
        self._file.write(PastWindow(hours=self.hours, accepted=self.accepted, slices=past).sealed())


def _p_sum(own: Slice) -> float:
    return round(float(sum(sums[2].sum() for sums in own.buckets.values())), 3)
