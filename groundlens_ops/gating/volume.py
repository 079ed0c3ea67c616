"""How many rows an hour a slice usually has, kept so that a lasting fall is never learned."""

import math
import statistics
from collections.abc import Callable
from typing import Self

from groundlens_ops.io.records import Record

# With fewer windows, one busy or slow one would pass for the norm.
_FEWEST_WINDOWS = 3
# Two weeks of daily windows, or one week of shorter ones, so that a weekend is always among them.
_KEPT_WINDOWS, _KEPT_HOURS = 14, 168
# A rate under this share of the usual one is a dip. The gate warns at the same share.
_DIP = 0.5
_HOURS_A_DAY = 24


class Volume(Record):
    """One slice's rows an hour, in `rates`, by the name of the window, which sorts by time.

    `usual` is the highest that their median has been. A window under half of that is a dip. It
    counts as normal, as a night or a weekend is, only once the traffic has come back.
    """

    usual: float = 0.0
    rates: dict[str, float] = {}  # noqa: RUF012

    def quietest(self, is_earlier: Callable[[str], bool], hours: float) -> float | None:
        """Return the lowest normal rate among the earlier windows, or None if they are too few."""
        rates = [rate for window, rate in sorted(self.rates.items()) if is_earlier(window)]
        return min(rates[: self._settled(rates, hours)]) if len(rates) >= _FEWEST_WINDOWS else None

    def adding(self, window: str, rate: float, hours: float) -> Self:
        """Return a copy with this window's rate, and without the oldest rates.

        The rates before the current dip are trimmed apart from those in it, so that a long dip
        cannot push the normal ones out.
        """
        entries = sorted((self.rates | {window: rate}).items())
        rates = [rate for _, rate in entries]
        usual = self.usual
        if len(rates) >= _FEWEST_WINDOWS:
            usual = max(usual, statistics.median(rates))
        settled = self._settled(rates, hours)
        kept = max(_KEPT_WINDOWS, math.ceil(_KEPT_HOURS / max(hours, 1)))
        return type(self)(
            usual=usual, rates=dict(entries[:settled][-kept:] + entries[settled:][-kept:])
        )

    def without(self, is_dropped: Callable[[str], bool]) -> Self:
        """Return a copy without these windows. If too few are left, `usual` starts again."""
        rates = {window: rate for window, rate in self.rates.items() if not is_dropped(window)}
        return type(self)(
            usual=self.usual if len(rates) >= _FEWEST_WINDOWS - 1 else 0.0, rates=rates
        )

    def _settled(self, rates: list[float], hours: float) -> int:
        """Return how many of the rates come before the current dip. The first day's all do."""
        recoveries = (count for count, rate in enumerate(rates, 1) if rate >= self.usual * _DIP)
        return max(max(recoveries, default=0), math.ceil(_HOURS_A_DAY / max(hours, 1)))
