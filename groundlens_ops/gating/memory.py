"""The gate's memory, in the store.

gates/<name>/<end of the window>-<digest>.json   one for each gated window
gates/<name>/baseline.json                       which of them each slice is compared with
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime, timedelta

import numpy as np

from groundlens_ops.calibration.store import Store
from groundlens_ops.config import Settings
from groundlens_ops.digests import digest
from groundlens_ops.domains import domain_key
from groundlens_ops.gating.baseline import Baseline, Lesson, Precedent
from groundlens_ops.gating.tally import Tally
from groundlens_ops.gating.windows import PastSlice, PastWindow, end_of, unpacked, window_name
from groundlens_ops.io.locks import locked

# A gate without a baseline file, as in format version 1, takes one from this many windows.
_WINDOWS_TO_REPLAY = 60
# The report's chart of days reads no more than this: a week of hourly windows, and a day.
_WINDOWS_TO_CHART = 192

Span = tuple[datetime, datetime]


class Memory:
    """What came before one window. Gating that window again replaces its record.

    With `accept`, nothing came before it, now or for later windows.
    """

    def __init__(
        self, store: Store, settings: Settings, source: str, counted: Tally, *, accept: bool
    ) -> None:
        since, until = settings.window.since, settings.window.until
        self.hours = (until - since).total_seconds() / 3600 if since and until else None
        self.gate = domain_key(f"{settings.gate.name} by {settings.gate.by_label}")
        self._folder = store.root / "gates" / self.gate
        self._counted, self._accept, self._until = counted, accept, until
        # A table without a window is known by its content, which is new every day.
        content = None if until else counted.fingerprint()
        end = until or (counted.times[1] if counted.times else datetime.now(UTC))
        # Stored windows are found again by this digest, so its formula must never change.
        self.window = window_name(end, digest(repr([source, since, until, content]), 12))
        self._baseline = self._load_baseline()
        self._buckets = self._load_buckets()

    def expected_slices(self) -> dict[str, str]:
        """The names, by key, of the slices that had rows in earlier windows of a known length."""
        return {
            key: known.name
            for key, known in self._baseline.slices.items()
            if self.hours and any(map(self._is_earlier, known.volume.rates))
        }

    def precedent(self, key: str) -> Precedent:
        if (known := self._baseline.slices.get(key)) is None:
            return Precedent([])
        sums = {name: unpacked(buckets) for name, buckets in self._buckets[key].items()}
        return known.precedent(sums, self._is_earlier, self.hours)

    def save(self, slices: dict[str, PastSlice], lessons: dict[str, Lesson]) -> None:
        with locked(self._folder / ".lock"):
            baseline = self._load_baseline()
            is_accepted = baseline.accepted == self.window
            window = PastWindow(
                hours=self.hours, accepted=is_accepted, times=self._counted.times, slices=slices
            )
            (self._folder / f"{self.window}.json").write(window.sealed())
            is_before_accepted = (
                self._until and baseline.accepted and self._until < end_of(baseline.accepted)
            )
            if not is_before_accepted:
                baseline = baseline.learning(self.window, self.hours, lessons)
            (self._folder / "baseline.json").write(baseline.sealed())

    def flag_rates_by_day(self, keys: Collection[str]) -> dict[str, list[tuple[str, float]]]:
        """For each of these slices, over this window and the latest earlier ones."""
        names = [name for name in self._names() if self._is_earlier(name)]
        unread = names[:-_WINDOWS_TO_CHART]
        first_whole_day = f"{end_of(unread[-1]).date() + timedelta(days=1)}" if unread else ""
        parts: dict[tuple[str, str], list[tuple[Span, np.ndarray]]] = defaultdict(list)
        for span, slices in self._spans(names[-_WINDOWS_TO_CHART:], first_whole_day):
            for key in slices.keys() & keys:
                for day, counts in slices[key].items():
                    parts[key, day].append((span, np.array(counts)))
        rates: dict[str, list[tuple[str, float]]] = {key: [] for key in keys}
        for (key, day), of_day in sorted(parts.items()):
            rows, flagged = _sum_without_overlap(of_day)
            rates[key].append((day, flagged / rows))
        return rates

    def _spans(self, names: list[str], from_day: str) -> Iterator[tuple[Span, Mapping[str, dict]]]:
        """Each window's span of time and its slices' days: this one first, then back in time."""
        if self._counted.times:
            yield self._counted.times, {key: s.days for key, s in self._counted.slices.items()}
        for name in reversed(names):
            window, end = self._read(name), end_of(name)
            # Without times, take the whole window; without a length either, all time before it.
            start = end - timedelta(hours=window.hours) if window.hours else _BEGINNING
            days = {
                key: {day: counts for day, counts in past.days.items() if day >= from_day}
                for key, past in window.slices.items()
            }
            yield window.times or (start, end - timedelta(microseconds=1)), days

    def _is_earlier(self, name: str) -> bool:
        """A window without an end takes the table as it is now, so every other is earlier."""
        return name != self.window and (not self._until or end_of(name) <= self._until)

    def _names(self) -> list[str]:
        files = self._folder.children()
        return [file.name.removesuffix(".json") for file in files if file.name[0].isdigit()]

    def _read(self, name: str) -> PastWindow:
        file = self._folder / f"{name}.json"
        return PastWindow.unseal(file.read(), file)

    def _load_baseline(self) -> Baseline:
        file = self._folder / "baseline.json"
        baseline = Baseline.unseal(file.read(), file) if file.exists() else self._replay()
        present = set(self._names())  # someone may have tidied old windows away
        baseline = baseline.without(lambda name: name not in present)
        if not self._accept:
            return baseline
        return baseline.without(self._is_earlier).model_copy(update={"accepted": self.window})

    def _replay(self) -> Baseline:
        baseline = Baseline()
        for name in self._names()[-_WINDOWS_TO_REPLAY:]:
            window = self._read(name)
            lessons = {}
            for key, past in window.slices.items():
                passed = past.outcome in {"pass", "warn"}
                calibrations = " ".join(sorted(past.buckets))
                lessons[key] = Lesson(past.name, past.rows, calibrations, passed, is_steady=passed)
            baseline = Baseline(accepted=name) if window.accepted else baseline
            baseline = baseline.learning(name, window.hours, lessons)
        return baseline

    def _load_buckets(self) -> dict[str, dict[str, dict[str, str]]]:
        """By slice and window, for the baselines' windows alone. They stay packed until used."""
        wanted = defaultdict(list)
        for key, known in self._baseline.slices.items():
            for name in (known.anchor.keys() | known.current) - {self.window}:
                if self._is_earlier(name) or not self._accept:
                    wanted[name].append(key)
        buckets: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
        for name, keys in wanted.items():
            slices = self._read(name).slices
            for key in slices.keys() & keys:
                buckets[key][name] = slices[key].buckets
        return buckets


_BEGINNING = datetime.min.replace(tzinfo=UTC)


def _sum_without_overlap(parts: list[tuple[Span, np.ndarray]]) -> np.ndarray:
    """Windows whose times overlap may share rows, so of those only the largest counts."""
    taken: list[tuple[Span, np.ndarray]] = []
    for (first, last), counts in sorted(parts, key=lambda part: -part[1][0]):
        if all(last < start or end < first for (start, end), _ in taken):
            taken.append(((first, last), counts))
    return np.sum([counts for _, counts in taken], axis=0)
