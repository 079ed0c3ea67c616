"""Whether a window's average differs from what is expected, when rows repeat.

Rows are summed into buckets by a hash of their prompt. Repeats of a prompt share a bucket in every
window, so the spread among buckets shows how much independent evidence the rows hold, in constant
memory. Arguments named `counts` and `sums` have one entry a bucket.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from groundlens_ops.geometry.distances import Floats


@dataclass(frozen=True)
class Mean:
    """An average, and each bucket's part in its sampling error."""

    value: float
    rows: float
    errors: Floats

    @classmethod
    def of(cls, sums: Floats, counts: Floats) -> "Mean":
        rows = float(counts.sum())
        value = float(sums.sum()) / rows
        return cls(value, rows, (sums - value * counts) / rows)

    @classmethod
    def mixed(cls, parts: Sequence["Mean"], weights: Floats) -> "Mean":
        """The weighted average. Its `rows` are as many as would give the same precision."""
        rows = 1 / sum(w**2 / part.rows for w, part in zip(weights, parts, strict=True))
        value = float(weights @ [part.value for part in parts])
        return cls(value, rows, weights @ np.array([part.errors for part in parts]))

    def variance(self, of_one_row: float) -> float:
        """Never less than independent rows would give."""
        return max(float(self.errors @ self.errors), of_one_row / self.rows)


def flag_rate_ceiling(
    flags: Mean, budgets: Floats, groups: Floats, weights: Floats, level: float
) -> float:
    """The flag rate that good answers exceed with probability `level`.

    A threshold set on n reference groups flags a share that is itself Beta-distributed, so the
    count is beta-binomial. The arrays describe each calibration that scored a share of the rows.
    """
    from scipy.stats import betabinom

    mean = float(weights @ budgets)
    size = mean * (1 - mean) / float(weights**2 @ (budgets * (1 - budgets) / (groups + 2))) - 1
    spread = flags.value * (1 - flags.value)
    independent = spread / flags.variance(spread) if spread else flags.rows
    trials = int(
        np.clip(independent, 1, 5000)
    )  # beyond that, the reference's error is all there is
    chances = betabinom.pmf(np.arange(trials + 1), trials, mean * size, (1 - mean) * size)
    return float(np.searchsorted(np.cumsum(chances), 1 - level) + 0.5) / trials


def difference_error(now: Mean, before: Mean, of_one_row: float, earlier: Sequence[float]) -> float:
    """The standard error of `now` minus `before`, the average of the `earlier` windows' values.

    Prompts that recur in both cancel. Where days differ by more than chance, their spread counts.
    """
    paired = float(np.sum((now.errors - before.errors) ** 2))
    independent = of_one_row * (1 / now.rows + 1 / before.rows)
    among_windows = np.var(earlier, ddof=1) * (1 + 1 / len(earlier)) if len(earlier) > 2 else 0.0
    return float(np.sqrt(max(paired, independent, among_windows)))
