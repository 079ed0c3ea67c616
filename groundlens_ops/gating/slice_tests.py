"""The gate's tests on one slice.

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
    UNIFORM_MEAN,
    UNIFORM_VARIANCE,
    Change,
    Comparison,
    Measure,
    replaced_calibrations,
)
from groundlens_ops.gating.findings import (
    Finding,
    GateTest,
    Outcome,
    clearly_over,
    failures,
    over_limit,
)
from groundlens_ops.gating.tally import FLAGS, P_VALUES, ROWS, LoadCalibration, Slice
from groundlens_ops.geometry.drift import Mean, flag_rate_ceiling

# The default cap on flagged rows. Good traffic stays far under the first, unless the reference is
# very small; then the cap rises as far as the reference's size explains, but not past the second.
_CAP, _HIGHEST_CAP = 0.25, 0.375
# Shares of the quietest earlier window's rows. Traffic varies, so only a deep fall fails.
_VOLUME_TO_WARN, _VOLUME_TO_FAIL = 0.5, 0.1
# The flag rate must also rise by this share of itself, so that a high rate gets a wider margin.
_LEAST_RELATIVE_RISE = 0.25
# `max_drift` is a distance from earlier windows. The reference shows only larger changes.
_REFERENCE_DRIFT_FACTOR = 2
# Each slice is compared with two things: the reference, and its earlier windows.
_COMPARISONS_A_SLICE = 2


class _Bar(NamedTuple):
    """What a change must show to earn `outcome`.

    `level` is the chance of a false alarm in the whole run. `effect` is the share that the change
    must reach of the least change that matters.
    """

    outcome: Outcome
    level: float
    effect: float


# A failure stops a pipeline, so chance may cause one in 200 runs, and a warning one in 20.
_FAIL = _Bar("fail", level=0.005, effect=1.0)
_WARN = _Bar("warn", level=0.05, effect=0.5)


@dataclass(frozen=True)
class SliceTests:
    """Runs the gate's tests on one slice.

    `peers` is the number of slices that are tested in this run, and so share its chance of a false
    alarm.
    """

    counts: Slice
    load: LoadCalibration
    precedent: Precedent
    peers: int
    limits: GateSettings

    @property
    def can_be_judged(self) -> bool:
        """Whether enough rows can be tested against their own domain's reference."""
        return self.counts.total(ROWS) >= self.limits.min_rows

    @property
    def _is_judged_provisionally(self) -> bool:
        """Whether it takes the shipped rule's rows to have enough. Only the cap holds for those."""
        rows = self.counts.total(ROWS) + self.counts.shipped
        return not self.can_be_judged and rows >= self.limits.min_rows

    @property
    def detectable_flag_rate(self) -> float | None:
        """The lowest flag rate that would have failed."""
        if self._is_judged_provisionally:
            return clearly_over(self._cap, self.counts.with_scores)
        if not self.can_be_judged:
            return None
        by_windows = (
            c.before + self._allowed(FLAG_RATE, c, _FAIL) for c in self._changes[FLAG_RATE]
        )
        by_cap = clearly_over(self._cap, self.counts.with_scores)
        return min(self._ceiling(_FAIL), by_cap, 1.0, *by_windows)

    @property
    def mean_p_value(self) -> float | None:
        return self._mean(P_VALUES).value if self.counts.buckets else None

    @property
    def earlier_windows(self) -> int:
        """The number of earlier windows that the slice was compared with."""
        return max((change.windows for change in self._changes[FLAG_RATE]), default=0)

    def findings(self) -> list[Finding]:
        """Run every test, and return the findings of those that did not pass cleanly."""
        found = [*self._volume(), *self._shares()]
        if self.can_be_judged:
            for test in (self._flag_rate, self._drift, self._flag_rate_rise, self._drift_over_time):
                found += _worst_finding(test)
        elif self._is_judged_provisionally:
            detail = (
                f"the shipped rule decided {self.counts.shipped:,} rows, so only a large share of "
                "flags can fail; calibrate to see smaller changes"
            )
            found.append(Finding("warn", GateTest.PROVISIONAL, detail))
        else:
            found.append(self._too_few_rows())
        # Where `flag_rate` has failed, the cap would only say the same again.
        if not any(failure.test is GateTest.FLAG_RATE for failure in failures(found)):
            found += self._flagged()
        return found

    def lesson(self, *, passed: bool) -> Lesson:
        """Return what the baseline may learn from this window."""
        against_later = replace(self, precedent=Precedent([self.precedent.later]))
        is_steady = passed and self.can_be_judged
        return Lesson(
            self.counts.name,
            self.counts.rows,
            " ".join(sorted(self.counts.buckets)),
            passed,
            is_steady=is_steady and not self._is_worse() and not against_later._is_worse(),
            is_better=self._is_better(),
            replaces=replaced_calibrations(self.counts, self.precedent.baselines, self.load),
        )

    def _is_worse(self) -> bool:
        """Return whether any measure is worse than a baseline by enough to warn."""
        return any(self._worsening(measure, _WARN) for measure in self._changes)

    def _is_better(self) -> bool:
        """Return whether a measure improved on the current baseline.

        It must improve by as much as would warn if it were a change for the worse. Chance is not
        allowed for.
        """
        return any(
            -change.worsening > self._least_that_matters(measure, change.before) * _WARN.effect
            for measure, changes in self._changes.items()
            for change in changes[:1]
        )

    def _too_few_rows(self) -> Finding:
        statuses = self.counts.statuses
        detail = f"{self.counts.total(ROWS):.0f} rows were judged by their own domain's reference"
        if statuses["provisional"]:
            detail += f" and {statuses['provisional']} are provisional"
        if self.counts.waiting:
            detail += f" and {self.counts.waiting} need a calibration, since they have no context"
        detail += f"; it takes {self.limits.min_rows}"
        return Finding("insufficient_data", GateTest.TOO_FEW_ROWS, detail)

    def _volume(self) -> Iterator[Finding]:
        """Compare the rows with the quietest earlier window's, so that a weekend is no alarm."""
        rows, quietest = self.counts.rows, self.precedent.quietest_rows
        if quietest and quietest >= self.limits.min_rows and rows < quietest * _VOLUME_TO_WARN:
            detail = f"{rows:,} rows, and earlier windows had {quietest:,.0f} or more"
            is_collapse = rows < quietest * _VOLUME_TO_FAIL
            yield Finding("fail" if is_collapse else "warn", GateTest.VOLUME, detail)

    def _shares(self) -> Iterator[Finding]:
        """Test the shares of rows that are unscored, skipped or without a context."""
        counts, limits = self.counts, self.limits
        unscored = counts.unscored - counts.waiting
        yield from over_limit(GateTest.UNSCORED, unscored, counts.rows, limits.max_unscored)
        yield from over_limit(
            GateTest.SKIPPED, counts.statuses["skipped"], counts.rows, limits.max_skipped
        )
        if counts.by_calibration:
            shares = [self.load(name).context_share for name in counts.by_calibration]
            usual = 1 - float(np.average(shares, weights=list(counts.by_calibration.values())))
            limit = min(usual + limits.max_context_loss, 1.0)
            yield from over_limit(
                GateTest.WITHOUT_CONTEXT, counts.without_context, counts.judged, limit
            )

    def _flagged(self) -> Iterator[Finding]:
        """Test the share of `flagged` rows, whatever their cause, against the cap.

        The cap holds also where the other tests are blind: for one prompt that repeats, for
        provisional rows, and for flags that a fixed `dgi_cut` set. The default cap is a backstop,
        and does not warn. A cap that the user set does.
        """
        counts = self.counts
        for finding in over_limit(GateTest.FLAGGED, counts.flagged, counts.with_scores, self._cap):
            if finding.is_failure or self.limits.max_flag_rate is not None:
                yield finding

    @cached_property
    def _cap(self) -> float:
        """The highest share of `flagged` rows allowed: the user's, or else the default."""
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
        """Test the flag rate against what the reference explains."""
        rate = self._mean(FLAGS).value
        if rate <= self._tolerated(bar) or rate <= (ceiling := self._ceiling(bar)):
            return None
        detail = f"{rate:.1%} are flagged; the reference explains up to {ceiling:.1%}"
        return Finding(bar.outcome, GateTest.FLAG_RATE, detail)

    def _drift(self, bar: _Bar) -> Finding | None:
        """Test the mean p-value against 1/2, which answers like the reference's would have."""
        now = self._mean(P_VALUES)
        by_reference = UNIFORM_VARIANCE * self._weights**2 @ (1 / self._reference_groups)
        error = float(np.sqrt(now.variance(UNIFORM_VARIANCE) + by_reference))
        matters = _REFERENCE_DRIFT_FACTOR * self.limits.max_drift * bar.effect
        if UNIFORM_MEAN - now.value <= max(self._z(bar) * error, matters):
            return None
        detail = f"the mean p_value is {now.value:.2f}, against 0.50 in the reference"
        return Finding(bar.outcome, GateTest.DRIFT, detail)

    def _flag_rate_rise(self, bar: _Bar) -> Finding | None:
        """Test the flag rate against the earlier windows."""
        if (change := self._worsening(FLAG_RATE, bar)) is None:
            return None
        detail = f"{change.now:.1%} are flagged, up from {change.before:.1%} in earlier windows"
        return Finding(bar.outcome, GateTest.FLAG_RATE_RISE, detail)

    def _drift_over_time(self, bar: _Bar) -> Finding | None:
        """Test the mean p-value against the earlier windows."""
        if (change := self._worsening(MEAN_P_VALUE, bar)) is None:
            return None
        detail = f"the mean p_value is {change.now:.2f}, and was {change.before:.2f} before"
        return Finding(bar.outcome, GateTest.DRIFT, detail)

    def _worsening(self, measure: Measure, bar: _Bar) -> Change | None:
        """Return the first change for the worse that reaches the bar, if there is one."""
        changes = (change for change in self._changes[measure] if change.worsening > 0)
        return next((c for c in changes if c.worsening > self._allowed(measure, c, bar)), None)

    def _allowed(self, measure: Measure, change: Change, bar: _Bar) -> float:
        """Return how far the measure may worsen without reaching the bar."""
        matters = self._least_that_matters(measure, change.before) * bar.effect
        return max(change.by_chance(self._z(bar)), matters)

    def _least_that_matters(self, measure: Measure, before: float) -> float:
        """Return the smallest change from `before` that is worth a failure."""
        if measure is FLAG_RATE:
            return max(self.limits.max_flag_rate_rise, before * _LEAST_RELATIVE_RISE)
        return self.limits.max_drift

    @cached_property
    def _changes(self) -> dict[Measure, list[Change]]:
        """Each measure's change from each baseline that has a precedent for enough of the rows."""

        def changes_in(measure: Measure) -> list[Change]:
            comparison = Comparison(
                measure,
                self.counts,
                self.load,
                lambda before: self._least_that_matters(measure, before),
                self._z(_FAIL),
            )
            found = (comparison.against(b, self.limits.min_rows) for b in self.precedent.baselines)
            return [change for change in found if change]

        return {measure: changes_in(measure) for measure in (FLAG_RATE, MEAN_P_VALUE)}

    def _ceiling(self, bar: _Bar) -> float:
        """Return the highest flag rate that the reference explains, or is too low to matter."""
        return max(self._by_chance(self._mean(FLAGS), bar), self._tolerated(bar))

    def _by_chance(self, flags: Mean, bar: _Bar) -> float:
        """Return the highest flag rate that good answers reach by chance, at the bar's level."""
        budgets = self._budgets
        return flag_rate_ceiling(
            flags, budgets, self._reference_groups, self._weights, self._level(bar)
        )

    def _tolerated(self, bar: _Bar) -> float:
        """Return the flag rate up to which an excess over the budget is too small to matter."""
        if self.limits.tolerated_flag_rate is not None:
            return self.limits.tolerated_flag_rate
        return float(self._weights @ self._budgets) * (1 + bar.effect)

    def _level(self, bar: _Bar) -> float:
        """Return one comparison's share of the run's chance of a false alarm."""
        return bar.level / (_COMPARISONS_A_SLICE * self.peers)

    def _z(self, bar: _Bar) -> float:
        """Return the bar's level as a one-sided number of standard errors."""
        return -NormalDist().inv_cdf(self._level(bar))

    @cached_property
    def _reference_groups(self) -> Floats:
        """For each calibration, the groups behind the smallest of its rules that decided here."""
        groups = dict.fromkeys(self.counts.buckets, np.inf)
        for name, basis in self.counts.histograms:
            groups[name] = min(groups[name], self.load(name).rules[basis].n_groups)
        return np.array(list(groups.values()))

    @property
    def _budgets(self) -> Floats:
        """Each calibration's false-flag budget."""
        return np.array([self.load(name).false_flag_budget for name in self.counts.buckets])

    @cached_property
    def _weights(self) -> Floats:
        """Each calibration's share of the scored rows."""
        rows = np.array([sums[ROWS].sum() for sums in self.counts.buckets.values()])
        return rows / rows.sum()

    def _mean(self, quantity: int) -> Mean:
        """Return the mean of FLAGS or P_VALUES over the scored rows."""
        return Mean.of(self._sums[quantity], self._sums[ROWS])

    @cached_property
    def _sums(self) -> Floats:
        """The buckets of all calibrations together."""
        return np.sum(list(self.counts.buckets.values()), axis=0)


def _worst_finding(test: Callable[[_Bar], Finding | None]) -> list[Finding]:
    """Return the test's failure, or else its warning, or else nothing."""
    finding = test(_FAIL) or test(_WARN)
    return [finding] if finding else []
