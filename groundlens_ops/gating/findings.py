"""What the gate can hold against one slice.

A test of the scores must show both that a change is real and that it is large enough to matter.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from groundlens_ops.arrays import Floats
from groundlens_ops.config import GateSettings
from groundlens_ops.gating.baseline import Lesson, Precedent
from groundlens_ops.gating.comparison import (
    FLAG_RATE,
    MEAN_P_VALUE,
    UNIFORM_VARIANCE,
    Change,
    Comparison,
    Measure,
)
from groundlens_ops.gating.tally import FLAGS, P_VALUES, ROWS, LoadCalibration, Slice
from groundlens_ops.gating.windows import Outcome
from groundlens_ops.geometry.drift import Mean, flag_rate_ceiling

# A share is clearly over its limit when chance gives so high a count less often than this.
_CLEARLY = 0.01
# The default cap on flagged rows. Good traffic stays far under the first, unless the reference is
# very small; then the cap rises as far as the reference's size explains, but not past the second.
_CAP, _HIGHEST_CAP = 0.25, 0.375


class Finding(NamedTuple):
    outcome: Outcome
    test: str
    detail: str

    @property
    def reason(self) -> str:
        return f"{self.test}: {self.detail}"


class _Bar(NamedTuple):
    """What it takes to earn an outcome: `level` over the whole run, and a share of the effect."""

    outcome: Outcome
    level: float
    effect: float


_FAIL, _WARN = _Bar("fail", 0.005, 1.0), _Bar("warn", 0.05, 0.5)


def over_limit(test: str, count: int, rows: int, limit: float) -> Iterator[Finding]:
    """A failure if the share is clearly over the limit, and a warning if it is just over."""
    if count > limit * rows + 1e-9:
        outcome: Outcome = "fail" if count / rows > _clearly_over(limit, rows) else "warn"
        detail = f"{count / rows:.1%} of {rows:,} rows; the limit is {limit:.0%}"
        yield Finding(outcome, test, detail)


def _clearly_over(limit: float, rows: int) -> float:
    """Any higher share of `rows` is clearly over the limit."""
    from scipy.stats import binom

    return float(binom.isf(_CLEARLY, rows, min(limit, 1.0))) / rows


@dataclass(frozen=True)
class SliceTests:
    """The gate's tests on one slice. `peers` is how many slices share the run's false alarms."""

    counts: Slice
    load: LoadCalibration
    precedent: Precedent
    peers: int
    limits: GateSettings

    @property
    def can_be_judged(self) -> bool:
        return self.counts.statuses["scored"] >= self.limits.min_rows

    @property
    def detectable_flag_rate(self) -> float | None:
        """The lowest flag rate that would have failed."""
        if not self.can_be_judged:
            return None
        by_windows = (
            c.before + self._allowed(FLAG_RATE, c, _FAIL) for c in self._changes[FLAG_RATE]
        )
        by_cap = _clearly_over(self._cap, self.counts.with_scores)
        return min(self._ceiling(_FAIL), by_cap, 1.0, *by_windows)

    @property
    def mean_p_value(self) -> float | None:
        return self._mean(P_VALUES).value if self.counts.buckets else None

    @property
    def earlier_windows(self) -> int:
        return max((change.windows for change in self._changes[FLAG_RATE]), default=0)

    def findings(self) -> list[Finding]:
        found = [*self._volume(), *self._shares()]
        if self.can_be_judged:
            for test in (self._flag_rate, self._drift, self._flag_rate_rise, self._drift_over_time):
                found += _first_finding(test)
        else:
            found.append(self._too_few_rows())
        if not any((f.outcome, f.test) == ("fail", "flag_rate") for f in found):
            found += self._flagged()
        return found

    def lesson(self, *, passed: bool) -> Lesson:
        """What the baseline may learn from this window."""
        against_later = replace(self, precedent=Precedent([self.precedent.later]))
        return Lesson(
            self.counts.name,
            self.counts.rows,
            " ".join(sorted(self.counts.buckets)),
            passed,
            is_steady=passed and not self._is_worse() and not against_later._is_worse(),
            is_better=self._is_better(),
        )

    def _is_worse(self) -> bool:
        return any(self._worsening(measure, _WARN) for measure in self._changes)

    def _is_better(self) -> bool:
        """By as much as would warn if it were for the worse, chance aside."""
        return any(
            -change.worsening > self._least_that_matters(measure, change.before) * _WARN.effect
            for measure, changes in self._changes.items()
            for change in changes[:1]
        )

    def _too_few_rows(self) -> Finding:
        statuses = self.counts.statuses
        detail = f"{statuses['scored']} rows have their own domain's calibration"
        if statuses["provisional"]:
            detail += f" and {statuses['provisional']} are provisional"
        detail += f"; it takes {self.limits.min_rows}"
        return Finding("insufficient_data", "too_few_rows", detail)

    def _volume(self) -> Iterator[Finding]:
        """Against the quietest earlier window, so that a weekend is no alarm."""
        rows, least = self.counts.rows, self.precedent.quietest_rows
        if least and least >= self.limits.min_rows and rows < least / 2:
            detail = f"{rows:,} rows, and earlier windows had {least:,.0f} or more"
            yield Finding("fail" if rows < least / 10 else "warn", "volume", detail)

    def _shares(self) -> Iterator[Finding]:
        counts, limits = self.counts, self.limits
        yield from over_limit("unscored", counts.unscored, counts.rows, limits.max_unscored)
        yield from over_limit(
            "skipped", counts.statuses["skipped"], counts.rows, limits.max_skipped
        )
        if counts.buckets:
            usual = 1 - float(self._weights @ self._each("context_share"))
            limit = min(usual + limits.max_context_loss, 1.0)
            scored = counts.statuses["scored"]
            yield from over_limit("without_context", counts.without_context, scored, limit)

    def _flagged(self) -> Iterator[Finding]:
        """The cap on `flagged` rows, whatever their cause.

        It holds also where the tests below are blind: for one prompt that repeats, for provisional
        rows, and for flags that a fixed `dgi_cut` set. The default cap is a backstop, and does not
        warn. One that the user set does.
        """
        counts = self.counts
        for finding in over_limit("flagged", counts.flagged, counts.with_scores, self._cap):
            if finding.outcome == "fail" or self.limits.max_flag_rate is not None:
                yield finding

    @cached_property
    def _cap(self) -> float:
        if self.limits.max_flag_rate is not None:
            return self.limits.max_flag_rate
        if not self.counts.buckets:
            return max(_CAP, self.limits.tolerated_flag_rate or 0)
        cap, rows = max(_CAP, self._tolerated(_FAIL)), self.counts.total(ROWS)
        # A small reference explains flags on many prompts, but not one prompt that fills the cap.
        if self._sums[FLAGS].max() > cap * rows:
            return cap
        return max(cap, min(self._by_chance(Mean.of_independent_rows(rows), _FAIL), _HIGHEST_CAP))

    def _flag_rate(self, bar: _Bar) -> Finding | None:
        rate = self._mean(FLAGS).value
        if rate <= self._tolerated(bar) or rate <= (ceiling := self._ceiling(bar)):
            return None
        detail = f"{rate:.1%} are flagged; the reference explains up to {ceiling:.1%}"
        return Finding(bar.outcome, "flag_rate", detail)

    def _drift(self, bar: _Bar) -> Finding | None:
        """Answers like the reference's have uniform p-values, whose mean is 1/2."""
        now = self._mean(P_VALUES)
        by_reference = UNIFORM_VARIANCE * self._weights**2 @ (1 / self._reference_groups)
        error = float(np.sqrt(now.variance(UNIFORM_VARIANCE) + by_reference))
        if 0.5 - now.value <= max(self._z(bar) * error, 2 * self.limits.max_drift * bar.effect):
            return None
        detail = f"the mean p_value is {now.value:.2f}, against 0.50 in the reference"
        return Finding(bar.outcome, "drift", detail)

    def _flag_rate_rise(self, bar: _Bar) -> Finding | None:
        if (change := self._worsening(FLAG_RATE, bar)) is None:
            return None
        detail = f"{change.now:.1%} are flagged, up from {change.before:.1%} in earlier windows"
        return Finding(bar.outcome, "flag_rate_rise", detail)

    def _drift_over_time(self, bar: _Bar) -> Finding | None:
        if (change := self._worsening(MEAN_P_VALUE, bar)) is None:
            return None
        detail = f"the mean p_value is {change.now:.2f}, and was {change.before:.2f} before"
        return Finding(bar.outcome, "drift", detail)

    def _worsening(self, measure: Measure, bar: _Bar) -> Change | None:
        changes = (change for change in self._changes[measure] if change.worsening > 0)
        return next((c for c in changes if c.worsening > self._allowed(measure, c, bar)), None)

    def _allowed(self, measure: Measure, change: Change, bar: _Bar) -> float:
        matters = self._least_that_matters(measure, change.before) * bar.effect
        return max(change.by_chance(self._z(bar)), matters)

    def _least_that_matters(self, measure: Measure, before: float) -> float:
        if measure is FLAG_RATE:
            return max(self.limits.max_flag_rate_rise, before / 4)
        return self.limits.max_drift

    @cached_property
    def _changes(self) -> dict[Measure, list[Change]]:
        """Each measure against each baseline that has a precedent for enough of the rows."""

        def of(measure: Measure) -> list[Change]:
            comparison = Comparison(
                measure,
                self.counts,
                self.load,
                lambda before: self._least_that_matters(measure, before),
                self._z(_FAIL),
            )
            found = (comparison.against(b, self.limits.min_rows) for b in self.precedent.baselines)
            return [change for change in found if change]

        return {measure: of(measure) for measure in (FLAG_RATE, MEAN_P_VALUE)}

    def _ceiling(self, bar: _Bar) -> float:
        """The highest flag rate that the reference explains, or that is too low to matter."""
        return max(self._by_chance(self._mean(FLAGS), bar), self._tolerated(bar))

    def _by_chance(self, flags: Mean, bar: _Bar) -> float:
        budgets = self._each("false_flag_budget")
        return flag_rate_ceiling(
            flags, budgets, self._reference_groups, self._weights, self._level(bar)
        )

    def _tolerated(self, bar: _Bar) -> float:
        if self.limits.tolerated_flag_rate is not None:
            return self.limits.tolerated_flag_rate
        return float(self._weights @ self._each("false_flag_budget")) * (1 + bar.effect)

    def _level(self, bar: _Bar) -> float:
        """Shared among the slices, and between the reference and the earlier windows."""
        return bar.level / (2 * self.peers)

    def _z(self, bar: _Bar) -> float:
        return -NormalDist().inv_cdf(self._level(bar))

    @cached_property
    def _reference_groups(self) -> Floats:
        """For each calibration, the groups behind the smallest of its rules that decided here."""
        groups = dict.fromkeys(self.counts.buckets, np.inf)
        for name, basis in self.counts.histograms:
            groups[name] = min(groups[name], self.load(name).rules[basis].n_groups)
        return np.array(list(groups.values()))

    def _each(self, figure: str) -> Floats:
        return np.array([getattr(self.load(name), figure) for name in self.counts.buckets])

    @cached_property
    def _weights(self) -> Floats:
        """Each calibration's share of the scored rows."""
        rows = np.array([sums[ROWS].sum() for sums in self.counts.buckets.values()])
        return rows / rows.sum()

    def _mean(self, row: int) -> Mean:
        return Mean.of(self._sums[row], self._sums[ROWS])

    @cached_property
    def _sums(self) -> Floats:
        """The buckets of all calibrations together."""
        return np.sum(list(self.counts.buckets.values()), axis=0)


def _first_finding(test: Callable[[_Bar], Finding | None]) -> list[Finding]:
    finding = test(_FAIL) or test(_WARN)
    return [finding] if finding else []
