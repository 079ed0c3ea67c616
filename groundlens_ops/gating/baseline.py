"""Which earlier windows a slice is compared with. Only `--accept` moves them for the worse."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Self

from pydantic import Field

from groundlens_ops.gating.volume import Volume
from groundlens_ops.gating.windows import Sums, end_of
from groundlens_ops.io.records import Record

# Two weeks of daily windows: enough to know the day-to-day spread, weekends included.
_WINDOWS = 14
# An improvement that is shorter than this may be just a weekend of hourly windows.
_LASTING = timedelta(days=7)


@dataclass(frozen=True)
class Lesson:
    """What one gated window teaches about one slice.

    `passed` lets its volume count. `is_steady` lets its scores count: it passed, and was not worse
    than the baseline even by enough to warn. `calibrations` names those that scored it, and
    `replaces` the earlier ones whose scores can never be compared with theirs.
    """

    name: str
    rows: int
    calibrations: str
    passed: bool
    is_steady: bool
    is_better: bool = False
    replaces: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Precedent:
    """What one slice is compared with. Each baseline is a list of earlier windows, oldest first.

    `quietest_rows` is how many rows this window would have at the lowest normal rate of earlier
    ones. `later` are the baseline's windows that come after this one, which is then a backfill.
    Those have no say in its verdict, only in whether it may join the baseline.
    """

    baselines: list[list[Sums]]
    quietest_rows: float | None = None
    later: list[Sums] = field(default_factory=list)


class SliceBaseline(Record):
    """The windows that one slice is compared with, by name, each with its calibrations' ids.

    `anchor` holds the first steady windows, and keeps them, so that a slow decline adds up against
    it. `current` starts as the same, but after a promotion its windows give way to those of the new
    calibration, which compare more exactly. `better` is an unbroken run of clearly better windows
    that began with `better_since`. Once it has lasted, it replaces both.
    """

    name: str
    anchor: dict[str, str] = Field(default_factory=dict)
    current: dict[str, str] = Field(default_factory=dict)
    better: dict[str, str] = Field(default_factory=dict)
    better_since: str | None = None
    volume: Volume = Volume()

    def precedent(
        self, sums: Mapping[str, Sums], is_earlier: Callable[[str], bool], hours: float | None
    ) -> Precedent:
        """Return the precedent for a window of `hours`. `sums` has other windows' buckets."""
        earlier = set(filter(is_earlier, sums))
        anchor, current = sorted(earlier & set(self.anchor)), sorted(earlier & set(self.current))
        later = sorted((sums.keys() - earlier) & (self.anchor.keys() | self.current))
        baselines = [current] if anchor == current else [current, anchor]
        rate = self.volume.quietest(is_earlier, hours) if hours else None
        return Precedent(
            [[sums[name] for name in names] for names in baselines],
            rate * hours if rate and hours else None,
            [sums[name] for name in later],
        )

    def learning(self, window: str, hours: float | None, lesson: Lesson) -> Self:
        """Return a copy with this window's lesson, in place of any from an earlier run on it."""
        known = self.without(lambda name: name == window)
        changes: dict[str, object] = {"better": {}, "better_since": None}
        if lesson.passed and hours:
            changes["volume"] = known.volume.adding(window, lesson.rows / hours, hours)
        if lesson.is_steady:
            entry = {window: lesson.calibrations}
            anchor = {
                name: ids
                for name, ids in known.anchor.items()
                if not lesson.replaces.issuperset(ids.split())
            }
            if len(anchor) < _WINDOWS:
                changes["anchor"] = anchor | entry
            changes["current"] = _renewed(known.current, entry, lesson.calibrations)
            if lesson.is_better:
                since = known.better_since or window
                better = dict(sorted((known.better | entry).items())[-_WINDOWS:])
                if len(better) == _WINDOWS and end_of(window) - end_of(since) >= _LASTING:
                    changes |= {"anchor": better, "current": better}
                else:
                    changes |= {"better": better, "better_since": since}
        return known.model_copy(update=changes)

    def without(self, is_dropped: Callable[[str], bool]) -> Self:
        """Return a copy without the windows whose names `is_dropped` picks."""
        kept = {
            part: {name: ids for name, ids in getattr(self, part).items() if not is_dropped(name)}
            for part in ("anchor", "current", "better")
        }
        return self.model_copy(update=kept | {"volume": self.volume.without(is_dropped)})


class Baseline(Record):
    """All slices' baselines for one gate. `accepted` names the window last taken as normal."""

    accepted: str | None = None
    slices: dict[str, SliceBaseline] = Field(default_factory=dict)

    def learning(self, window: str, hours: float | None, lessons: dict[str, Lesson]) -> Self:
        """Return a copy with each slice's lesson. A new slice joins only once it has passed."""
        learned = {
            key: (self.slices.get(key) or SliceBaseline(name=lesson.name)).learning(
                window, hours, lesson
            )
            for key, lesson in lessons.items()
            if lesson.passed or key in self.slices
        }
        return self.model_copy(update={"slices": self.slices | learned})

    def without(self, is_dropped: Callable[[str], bool]) -> Self:
        """Return a copy without these windows, and without the slices that this leaves empty."""
        slices = {key: known.without(is_dropped) for key, known in self.slices.items()}
        kept = {key: known for key, known in slices.items() if known.anchor or known.volume.rates}
        return self.model_copy(update={"slices": kept})


def _renewed(windows: dict[str, str], entry: dict[str, str], calibrations: str) -> dict[str, str]:
    """Add the entry if there is room, or in place of the oldest window of other calibrations."""
    if len(windows) < _WINDOWS:
        return windows | entry
    oldest = min((name for name, ids in windows.items() if ids != calibrations), default=None)
    if oldest is None:
        return windows
    return {name: ids for name, ids in windows.items() if name != oldest} | entry
