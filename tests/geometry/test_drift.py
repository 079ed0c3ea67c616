import numpy as np
import pytest
from scipy.stats import binom, norm, t

from groundlens_ops.geometry.drift import Mean, chance_difference

COUNTS = np.full(128, 16.0)


def allowed(rates, now, rng, z):
    """Return the change to a window with the rate `now`, and how much chance may explain."""
    flags = [rng.binomial(16, rate, 128).astype(float) for rate in rates]
    before = Mean.of(np.sum(flags, axis=0), COUNTS * len(flags))
    current = Mean.of(rng.binomial(16, now, 128).astype(float), COUNTS)
    earlier = [Mean.of(sums, COUNTS) for sums in flags]
    by_chance = chance_difference(current, before, earlier, lambda p: p * (1 - p), z)
    return current.value - before.value, by_chance


# Day-to-day noise is estimated from 13 overlapping steps, which give about 9 degrees of freedom.
@pytest.mark.parametrize(("day_to_day", "level"), [(0, norm.sf(1.645)), (0.01, t.sf(1.645, 9))])
def test_how_often_chance_exceeds_the_allowance(day_to_day, level):
    rng = np.random.default_rng(0)
    days = rng.normal(0.08, day_to_day, (500, 15))
    changes, by_chance = np.transpose([allowed(d[:-1], d[-1], rng, z=1.645) for d in days])
    assert 0 < np.sum(changes > by_chance) <= binom.ppf(0.99, len(days), level)


def test_a_steady_rise_is_not_taken_for_noise():
    rng = np.random.default_rng(0)
    rising = np.linspace(0.03, 0.12, 14)
    change, by_chance = allowed(rising, 0.13, rng, z=3)
    assert change > by_chance
    change, by_chance = allowed(rng.permutation(rising), 0.13, rng, z=3)
    assert change < by_chance
