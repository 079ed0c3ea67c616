"""What the gate can hold against one slice. A test of the scores must show both that a change is
real and that it is large enough to matter."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from groundlens_ops.calibration.artifact import Calibration
from groundlens_ops.config import GateSettings
from groundlens_ops.geometry.distances import Floats
from groundlens_ops.geometry.drift import Mean, chance_difference, flag_rate_ceiling
from groundlens_ops.monitoring.tally import Slice
from groundlens_ops.monitoring.windows import Outcome, PastSlice, PastWindow

_ROWS, _FLAGS, _P_VALUES = range(3)
_UNIFORM_VARIANCE = 1 / 12
_WINDOWS_FOR_VOLUME = 3


class Finding(NamedTuple):
    outcome: Outcome
    reason: str


class _Bar(NamedTuple):
    """What it takes to earn an outcome: `level` over the whole run, and a share of the effect."""

    outcome: Outcome
    level: float
    effect: float


_FAIL, _WARN = _Bar("fail", 0.005, 1.0), _Bar("warn", 0.05, 0.5)


@dataclass(frozen=True)
class Case:
    """A slice, with all that it is judged against. `peers` is the number of slices in the run."""

    own: Slice
    calibrations: Mapping[str, Calibration]
    passed: Sequence[tuple[PastWindow, PastSlice]]
    hours: float | None
    age_days: float | None
    peers: int
    limits: GateSettings

    @property
    def can_be_judged(self) -> bool:
        return self.own.statuses["scored"] >= self.limits.min_rows

    @property
    def detectable(self) -> float | None:
        """The lowest flag rate that would have failed."""
        if not self.can_be_judged:
            return None
        ceilings = [self._ceiling_by_reference(_FAIL), 1.0]
        if self._shared:
            ceilings.append(self._ceiling_by_windows(_FAIL))
        return min(ceilings)

    @property
    def mean_p_value(self) -> float | None:
        return self._now(_P_VALUES, list(self.own.buckets)).value if self.own.buckets else None

    def findings(self) -> Iterator[Finding]:
        yield from self._volume()
        yield from self._shares()
        if self.age_days and self.age_days > self.limits.max_age_days:
            yield Finding(
                "warn", f"calibration_age: the calibration is {self.age_days:.0f} days old"
            )
        if not self.can_be_judged:
            counts = self.own.statuses
            reason = f"too_few_rows: {counts['scored']} rows have their own domain's calibration"
            reason += f" and {counts['provisional']} are provisional" * bool(counts["provisional"])
            yield Finding("insufficient_data", f"{reason}; it takes {self.limits.min_rows}")
            return
        tests = [self._flag_rate, self._drift_from_reference]
        tests += [self._flag_rate_rise, self._drift_from_windows] * bool(self._shared)
        for test in tests:
            for bar in (_FAIL, _WARN):
                if found := test(bar):
                    yield Finding(bar.outcome, found)
                    break

    def _volume(self) -> Iterator[Finding]:
        """Against the quietest earlier window, so that a weekend is no alarm."""
        earlier = [past.rows / window.hours for window, past in self.passed if window.hours]
        if self.hours and len(earlier) >= _WINDOWS_FOR_VOLUME:
            least = min(earlier) * self.hours
            if self.own.rows < least / 2 and least >= self.limits.min_rows:
                reason = (
                    f"volume: {self.own.rows:,} rows, and earlier windows had {least:,.0f} or more"
                )
                yield Finding("fail" if self.own.rows < least / 10 else "warn", reason)

    def _shares(self) -> Iterator[Finding]:
        from scipy.stats import binom

        own, limits = self.own, self.limits
        shares = [
            ("unscored", own.unscored, own.rows, limits.max_unscored),
            ("skipped", own.statuses["skipped"], own.rows, limits.max_skipped),
        ]
        if own.buckets:
            usual = 1 - float(self._weights(list(own.buckets)) @ self._each("context_share"))
            limit = min(usual + limits.max_context_loss, 1.0)
            shares.append(("without_context", own.without_context, own.statuses["scored"], limit))
        for name, count, rows, limit in shares:
            if count > limit * rows + 1e-9:
                sure = binom.sf(count - 1, rows, limit) < 0.01
                reason = f"{name}: {count / rows:.1%} of {rows:,} rows; the limit is {limit:.0%}"
                yield Finding("fail" if sure else "warn", reason)

    def _flag_rate(self, bar: _Bar) -> str | None:
        rate, ceiling = (
            self._now(_FLAGS, list(self.own.buckets)).value,
            self._ceiling_by_reference(bar),
        )
        reason = f"flag_rate: {rate:.1%} are flagged; the reference explains up to {ceiling:.1%}"
        return reason if rate > ceiling else None

    def _flag_rate_rise(self, bar: _Bar) -> str | None:
        rate, before = self._now(_FLAGS, self._shared).value, self._before(_FLAGS).value
        reason = f"flag_rate_rise: {rate:.1%} are flagged, up from {before:.1%} in earlier windows"
        return reason if rate > self._ceiling_by_windows(bar) else None

    def _drift_from_reference(self, bar: _Bar) -> str | None:
        """Answers like the reference's have uniform p-values, whose mean is 1/2."""
        names = list(self.own.buckets)
        now = self._now(_P_VALUES, names)
        by_reference = _UNIFORM_VARIANCE * self._weights(names) ** 2 @ (1 / self._reference_groups)
        error = float(np.sqrt(now.variance(_UNIFORM_VARIANCE) + by_reference))
        least = max(self._z(bar) * error, 2 * self.limits.max_drift * bar.effect)
        reason = f"drift: the mean p_value is {now.value:.2f}, against 0.50 in the reference"
        return reason if 0.5 - now.value > least else None

    def _drift_from_windows(self, bar: _Bar) -> str | None:
        now, before = self._now(_P_VALUES, self._shared), self._before(_P_VALUES)
        earlier = self._by_window(_P_VALUES)
        by_chance = chance_difference(
            now, before, earlier, lambda _: _UNIFORM_VARIANCE, self._z(bar)
        )
        least = max(by_chance, self.limits.max_drift * bar.effect)
        reason = f"drift: the mean p_value is {now.value:.2f}, and was {before.value:.2f} before"
        return reason if before.value - now.value > least else None

    def _ceiling_by_reference(self, bar: _Bar) -> float:
        names, budgets = list(self.own.buckets), self._each("false_flag_budget")
        weights = self._weights(names)
        by_chance = flag_rate_ceiling(
            self._now(_FLAGS, names), budgets, self._reference_groups, weights, self._level(bar)
        )
        budget = float(weights @ budgets)
        if self.limits.tolerated_flag_rate is not None:
            return max(by_chance, self.limits.tolerated_flag_rate)
        return max(by_chance, budget * (1 + bar.effect))

    def _ceiling_by_windows(self, bar: _Bar) -> float:
        now, before = self._now(_FLAGS, self._shared), self._before(_FLAGS)
        earlier = self._by_window(_FLAGS)
        by_chance = chance_difference(now, before, earlier, _flag_variance, self._z(bar))
        matters = max(self.limits.max_flag_rate_rise, before.value / 4) * bar.effect
        return before.value + max(by_chance, matters)

    def _level(self, bar: _Bar) -> float:
        """Shared among the slices, and between the reference and the earlier windows."""
        return bar.level / (2 * self.peers)

    def _z(self, bar: _Bar) -> float:
        return -NormalDist().inv_cdf(self._level(bar))

    @cached_property
    def _shared(self) -> list[str]:
        """The calibrations that also scored earlier windows. P-values compare only within one."""
        names = [n for n in self.own.buckets if any(n in past.buckets for _, past in self.passed)]
        enough = sum(self.own.buckets[name][_ROWS].sum() for name in names) >= self.limits.min_rows
        return names if enough else []

    @cached_property
    def _reference_groups(self) -> Floats:
        """For each calibration, the groups behind the smallest of its rules that decided here."""
        return np.array(
            [
                min(
                    self.calibrations[name].rules[basis].n_groups
                    for own, basis in self.own.histograms
                    if own == name
                )
                for name in self.own.buckets
            ]
        )

    def _each(self, figure: str) -> Floats:
        return np.array([getattr(self.calibrations[name], figure) for name in self.own.buckets])

    def _weights(self, names: Sequence[str]) -> Floats:
        rows = np.array([self.own.buckets[name][_ROWS].sum() for name in names])
        return rows / rows.sum()

    def _now(self, what: int, names: Sequence[str]) -> Mean:
        sums = np.sum([self.own.buckets[name] for name in names], axis=0)
        return Mean.of(sums[what], sums[_ROWS])

    def _before(self, what: int) -> Mean:
        """In this window's mix of calibrations."""
        sums = [
            np.sum([past.buckets[name] for _, past in self.passed if name in past.buckets], axis=0)
            for name in self._shared
        ]
        return Mean.mixed([Mean.of(s[what], s[_ROWS]) for s in sums], self._weights(self._shared))

    def _by_window(self, what: int) -> list[Mean]:
        found = (
            [past.buckets[n] for n in self._shared if n in past.buckets] for _, past in self.passed
        )
        totals = [np.sum(buckets, axis=0) for buckets in found if buckets]
        return [Mean.of(total[what], total[_ROWS]) for total in totals]


def _flag_variance(rate: float) -> float:
    """Not 0 where no row has been flagged yet."""
    return max(rate * (1 - rate), 0.005)
