"""Compare a slice's scores with those of earlier windows, also across a promotion."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from groundlens_ops.arrays import Floats
from groundlens_ops.calibration.artifact import Calibration
from groundlens_ops.calibration.shipped import is_superseded
from groundlens_ops.domains import normalise
from groundlens_ops.gating.tally import FLAGS, P_VALUES, ROWS, LoadCalibration, Slice
from groundlens_ops.gating.windows import Sums
from groundlens_ops.geometry import heldout
from groundlens_ops.geometry.drift import Mean, chance_difference

# Answers like the reference's have p-values that are uniform between 0 and 1.
UNIFORM_MEAN, UNIFORM_VARIANCE = 1 / 2, 1 / 12
# A median needs this many windows to say which of them is the odd one.
_FEWEST_FOR_OUTLIERS = 3
# Where no row has been flagged yet, a variance of 0 would make the first flag look significant.
_LEAST_FLAG_VARIANCE = 0.005
# Keeps a division defined where neither reference has any spread.
_LEAST_GROUP_VARIANCE = 1e-12


class Measure(NamedTuple):
    """An average that the gate watches.

    `quantity` picks its sums from a slice's buckets, `worse` is the sign of a change for the worse,
    and `variance(mean)` is that of one row.
    """

    quantity: int
    worse: int
    variance: Callable[[float], float]


FLAG_RATE = Measure(FLAGS, +1, lambda rate: max(rate * (1 - rate), _LEAST_FLAG_VARIANCE))
MEAN_P_VALUE = Measure(P_VALUES, -1, lambda _: UNIFORM_VARIANCE)


@dataclass(frozen=True)
class Change:
    """A measure now and in `windows` earlier ones. `worsening` is positive if it got worse.

    `by_chance(z)` is how far chance alone may take it, at z standard errors.
    """

    now: float
    before: float
    worsening: float
    windows: int
    by_chance: Callable[[float], float]


@dataclass(frozen=True)
class Comparison:
    """Compares one measure of a slice with earlier windows, over the domains that both have.

    A domain's scores from another support model count as another domain's.

    `least_that_matters(before)` and `z` are what it takes for a change to fail the gate.
    """

    measure: Measure
    current: Slice
    load: LoadCalibration
    least_that_matters: Callable[[float], float]
    z: float

    def against(self, earlier: Sequence[Sums], min_rows: int) -> Change | None:
        """Return the change from `earlier`, or None if under `min_rows` rows have a precedent."""
        # Beside the shipped rule, an old calibration has only those of its rows without a context.
        buckets = {
            name: sums
            for name, sums in self.current.buckets.items()
            if not (self.current.shipped and _has_lost_rules(self.load(name)))
        }
        domains = set(map(self._domain, buckets))
        earlier = [kept for window in earlier if (kept := self._of_domains(window, domains))]
        earlier = self._without_outliers(earlier)
        shared = {self._domain(name) for window in earlier for name in window}
        current = self._of_domains(buckets, shared)
        if (rows := _rows(current.values())) < min_rows:
            return None

        new, old = self._by_domain([current]), self._by_domain(earlier)
        # The earlier windows are weighted to this window's mix of domains.
        weights = np.array([_rows(new[domain].values()) for domain in new]) / rows
        now = self._mean(current.values())
        before = Mean.mixed([self._mean(old[domain].values()) for domain in new], weights)
        errors = [self._promotion_error(new[domain], old[domain], before.value) for domain in new]
        by_window = [self._mean(window.values()) for window in earlier]
        by_chance = partial(
            chance_difference,
            now,
            before,
            by_window,
            self.measure.variance,
            other_variance=float(np.sum((weights * errors) ** 2)),
        )
        worsening = self.measure.worse * (now.value - before.value)
        return Change(now.value, before.value, worsening, len(earlier), by_chance)

    def _promotion_error(self, new: Sums, old: Sums, earlier_mean: float) -> float:
        """Return the standard error added by comparing a domain's rows across calibrations."""
        bases, error = {basis for _, basis in self.current.histograms}, 0.0
        for (new_id, new_sums), (old_id, old_sums) in product(new.items(), old.items()):
            if new_id != old_id:
                apart = _disagreement(
                    self.load(new_id), self.load(old_id), self.measure, bases, earlier_mean
                )
                error += _rows([new_sums]) * _rows([old_sums]) * apart
        return error / (_rows(new.values()) * _rows(old.values()))

    def _without_outliers(self, windows: list[Sums]) -> list[Sums]:
        """Leave out the windows that would fail against the median window.

        Such a window passed only because none came before it, as the first of a backfill does.
        """
        if len(windows) < _FEWEST_FOR_OUTLIERS:
            return windows
        means, worse = [self._mean(window.values()) for window in windows], self.measure.worse
        median = sorted(means, key=lambda mean: worse * mean.value)[len(means) // 2]

        def is_outlier(mean: Mean) -> bool:
            excess = worse * (mean.value - median.value)
            return excess > self.least_that_matters(median.value) and excess > chance_difference(
                mean, median, [median], self.measure.variance, self.z
            )

        return [window for window, mean in zip(windows, means, strict=True) if not is_outlier(mean)]

    def _by_domain(self, windows: Sequence[Sums]) -> dict[str, Sums]:
        """Add up the windows' buckets, and group them by the domain of their calibration."""
        totals: dict[str, Sums] = defaultdict(dict)
        for window in windows:
            for name, sums in window.items():
                of_domain = totals[self._domain(name)]
                of_domain[name] = of_domain.get(name, 0) + sums
        return totals

    def _of_domains(self, window: Sums, domains: Collection[str]) -> Sums:
        """Return just the buckets of the calibrations of these domains."""
        return {name: sums for name, sums in window.items() if self._domain(name) in domains}

    def _domain(self, calibration_id: str) -> str:
        calibration = self.load(calibration_id)
        model = calibration.support_fingerprint if calibration.judges_contexts else None
        return f"{model} {normalise(calibration.domain)}"

    def _mean(self, buckets: Collection[Floats]) -> Mean:
        total = sum(buckets, np.zeros(()))
        return Mean.of(total[self.measure.quantity], total[ROWS])


def replaced_calibrations(
    current: Slice, baselines: Sequence[Sequence[Sums]], load: LoadCalibration
) -> frozenset[str]:
    """Return the baselines' calibrations whose domain is now scored with a newer support model."""
    renewed = {normalise(c.domain) for c in map(load, current.buckets) if not is_superseded(c)}
    earlier = {name for windows in baselines for window in windows for name in window}
    return frozenset(
        name
        for name in earlier - current.buckets.keys()
        if _has_lost_rules(load(name)) and normalise(load(name).domain) in renewed
    )


def _has_lost_rules(calibration: Calibration) -> bool:
    return calibration.judges_contexts and is_superseded(calibration)


def _rows(buckets: Collection[Floats]) -> float:
    return float(sum(sums[ROWS].sum() for sums in buckets))


def _disagreement(
    new: Calibration,
    old: Calibration,
    measure: Measure,
    bases: Collection[str],
    earlier_mean: float,
) -> float:
    """Return the standard error of the difference that two calibrations make to the same rows.

    Each calibration has an error from the luck of its reference. Those errors cancel as far as the
    references share their rows.
    """
    unshared = _unshared(new, old)
    groups = [min(rule.n_groups for rule in each.rules.values()) for each in (new, old)]
    if measure is MEAN_P_VALUE:
        return float(np.sqrt(unshared * UNIFORM_VARIANCE * sum(1 / n for n in groups)))
    budgets = new.false_flag_budget, old.false_flag_budget
    variance = unshared * sum(b * (1 - b) / (n + 2) for b, n in zip(budgets, groups, strict=True))
    # One row can move the threshold far if it lay right beside it, so also look at where it went.
    for basis in new.rules.keys() & old.rules.keys() & set(bases):
        threshold = heldout.threshold(np.array(new.rules[basis].held_out), budgets[0])
        old_rate = heldout.p_values(np.array(threshold), np.array(old.rules[basis].held_out))
        variance = max(variance, float(old_rate - budgets[1]) ** 2)
    # Where more is flagged than the budget, more rows lie near the threshold.
    return float(np.sqrt(variance * max(earlier_mean / budgets[1], 1.0)))


def _unshared(new: Calibration, old: Calibration) -> float:
    """Estimate the share of rows that two references do not have in common, from 0 to 1.

    Independent samples have means as far apart as their standard errors say, and every shared row
    brings them closer. Over hundreds of dimensions that ratio is precise.
    """
    if new.fingerprint != old.fingerprint or new.rules.keys() != old.rules.keys():
        return 1.0
    apart = np.sum((np.array(new.group_mean) - old.group_mean) ** 2)
    return min(
        float(apart) / max(new.group_variance + old.group_variance, _LEAST_GROUP_VARIANCE), 1.0
    )
