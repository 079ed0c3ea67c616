"""Each slice's flag rate by day, over this window and earlier ones, for the report's chart."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime, timedelta

import numpy as np

from groundlens_ops.gating.memory import Memory
from groundlens_ops.gating.tally import Tally
from groundlens_ops.gating.windows import end_of

# The chart reads no more windows than this: a week of hourly windows, and a day.
_WINDOWS_TO_CHART = 192
_BEGINNING = datetime.min.replace(tzinfo=UTC)

Span = tuple[datetime, datetime]


def flag_rates_by_day(
    counted: Tally, memory: Memory, keys: Collection[str]
) -> dict[str, list[tuple[str, float]]]:
    """Return (date, flag rate) pairs in the order of time, for each slice in `keys`."""
    parts: dict[tuple[str, str], list[tuple[Span, np.ndarray]]] = defaultdict(list)
    for span, slices in _days_by_window(counted, memory):
        for key in slices.keys() & keys:
            for day, counts in slices[key].items():
                parts[key, day].append((span, np.array(counts)))
    rates: dict[str, list[tuple[str, float]]] = {key: [] for key in keys}
    for (key, day), of_day in sorted(parts.items()):
        rows, flagged = _sum_without_overlap(of_day)
        rates[key].append((day, flagged / rows))
    return rates


def _days_by_window(counted: Tally, memory: Memory) -> Iterator[tuple[Span, Mapping[str, dict]]]:
    """Yield each window's span and its slices' `days`: this window first, then back in time."""
    if counted.times:
        yield counted.times, {key: counts.days for key, counts in counted.slices.items()}
    names = memory.earlier_names()
    unread = names[:-_WINDOWS_TO_CHART]
    first_whole_day = f"{end_of(unread[-1]).date() + timedelta(days=1)}" if unread else ""
    for name in reversed(names[-_WINDOWS_TO_CHART:]):
        window, end = memory.read(name), end_of(name)
        # Without times, take the whole window; without a length either, all time before it.
        start = end - timedelta(hours=window.hours) if window.hours else _BEGINNING
        days = {
            key: {day: counts for day, counts in past.days.items() if day >= first_whole_day}
            for key, past in window.slices.items()
        }
        yield window.times or (start, end - timedelta(microseconds=1)), days


def _sum_without_overlap(parts: list[tuple[Span, np.ndarray]]) -> np.ndarray:
    """Add up one day's [rows, flagged] from several windows.

    Windows whose times overlap may share rows, so among them only the one with most rows counts.
    """
    taken: list[tuple[Span, np.ndarray]] = []
    for (first, last), counts in sorted(parts, key=lambda part: -part[1][0]):
        if all(last < start or end < first for (start, end), _ in taken):
            taken.append(((first, last), counts))
    return np.sum([counts for _, counts in taken], axis=0)
