"""Whether a window's average differs from what is expected, when rows repeat.

Rows are summed into buckets by a hash of their prompt. Repeats of a prompt share a bucket in every
window, so the spread among buckets shows how much independent evidence the rows hold, in constant
memory. Arguments named `counts` and `sums` have one entry a bucket.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from groundlens_ops.arrays import Floats

# Keeps a bucket's influence finite where it holds all the rows.
_LEAST_OTHER_SHARE = 1e-6
# Beyond this many rows, the reference's error is all there is, and more would only cost time.
_MOST_TRIALS = 5000


@dataclass(frozen=True)
class Mean:
    """An average, and each bucket's share of the rows and part in its sampling error."""

    value: float
    rows: float
    shares: Floats
    errors: Floats

    @classmethod
    def of(cls, sums: Floats, counts: Floats) -> "Mean":
        """Return the average of rows that are given as each bucket's sum and count."""
        rows = float(counts.sum())
        value = float(sums.sum()) / rows
        return cls(value, rows, counts / rows, (sums - value * counts) / rows)

    @classmethod
    def of_independent_rows(cls, rows: float) -> "Mean":
        """Return an average of which nothing is known but that its rows are unrelated."""
        return cls(0.0, rows, np.ones(1), np.zeros(1))

    @classmethod
    def mixed(cls, parts: Sequence["Mean"], weights: Floats) -> "Mean":
        """Return the weighted average. Its `rows` are as many as would give the same precision."""
        rows = 1 / sum(w**2 / part.rows for w, part in zip(weights, parts, strict=True))
        value = float(weights @ [part.value for part in parts])
        shares, errors = weights @ np.array([(p.shares, p.errors) for p in parts]).swapaxes(0, 1)
        return cls(value, rows, shares, errors)

    @property
    def influence(self) -> Floats:
        """How much lower the average would be without each bucket."""
        return self.errors / np.maximum(1 - self.shares, _LEAST_OTHER_SHARE)

    def variance(self, of_one_row: float) -> float:
        """Return the average's variance, but never less than independent rows would give."""
        return max(float(self.errors @ self.errors), of_one_row / self.rows)


def flag_rate_ceiling(
    flags: Mean, budgets: Floats, groups: Floats, weights: Floats, level: float
) -> float:
    """Return the flag rate that good answers exceed with probability `level`.

    A threshold set on n reference groups flags a share that is itself Beta-distributed, so the
    count is beta-binomial. The arrays describe each calibration that scored a share of the rows.
    """
    from scipy.stats import betabinom

    mean = float(weights @ budgets)
    # The α + β of the Beta distribution with the mean and variance of the mixed thresholds.
    size = mean * (1 - mean) / float(weights**2 @ (budgets * (1 - budgets) / (groups + 2))) - 1
    spread = flags.value * (1 - flags.value)
    independent = spread / flags.variance(spread) if spread else flags.rows
    trials = int(np.clip(independent, 1, _MOST_TRIALS))
    chances = betabinom.pmf(np.arange(trials + 1), trials, mean * size, (1 - mean) * size)
    # Half a flag more puts the ceiling between the last count that passes and the first that fails.
    return float(np.searchsorted(np.cumsum(chances), 1 - level) + 0.5) / trials


def chance_difference(
    now: Mean,
    before: Mean,
    earlier: Sequence[Mean],
    spread: Callable[[float], float],
    z: float,
    other_variance: float = 0.0,
) -> float:
    """Return how far chance may take `now` from `before`, the `earlier` windows' average.

    That is `z` standard errors, plus what the one bucket that moved most accounts for, so that a
    single prompt is never enough. `spread(mean)` is the variance of one row. `earlier` is in the
    order of time, and `other_variance` is added to that of the rows.
    """
    moved = now.influence - before.influence
    variance = spread((now.value + before.value) / 2) * (1 / now.rows + 1 / before.rows)
    if len(earlier) == 1:
        variance = max(variance, float(moved @ moved))
    else:
        # How much prompts come in bursts is read from the earlier windows alone: in this one, a
        # real change would pass for noise.
        errors = np.array([window.errors for window in earlier])
        scatter = np.sum((errors - errors.mean(axis=0)) ** 2) / (1 - 1 / len(earlier))
        variance *= max(scatter / sum(spread(before.value) / w.rows for w in earlier), 1.0)
    if len(earlier) > 2:
        # From the steps between neighbours, so that a steady decline does not pass for noise.
        among_windows = float(np.mean(np.diff([window.value for window in earlier]) ** 2)) / 2
        variance = max(variance, among_windows * (1 + 1 / len(earlier)))
    return z * (variance + other_variance) ** 0.5 + float(np.abs(moved).max())
