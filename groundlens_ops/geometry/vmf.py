"""The von Mises-Fisher distribution on the unit sphere in n dimensions."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from groundlens_ops.arrays import Floats
from groundlens_ops.geometry.distances import unit

# The bounds of the method's grades for κ̂.
_EXCELLENT_ABOVE, _GOOD_FROM, _POOR_FROM = 10, 5, 1
# The difference of logarithms loses digits as κ grows, while the expansion gains them. It takes
# over where κ is this many times the dimension.
_EXPANSION_FROM = 1e4
# SciPy's scaled Bessel function underflows where the order is far above κ, and gives up at large κ.
_BESSEL_UNDERFLOW, _BESSEL_MOST_KAPPA = 1e-250, 1e9
# The power series has as many terms as the order, and this many more, to run well past its peak.
_EXTRA_TERMS = 100
# Stands in for 0 under a logarithm.
_TINY = 1e-300


@dataclass(frozen=True)
class Fit:
    """The estimates. Where R̄ is 0, μ̂ is the zero vector; where R̄ is 1, κ̂ is infinite."""

    mu: Floats
    r_bar: float
    kappa: float


def fit(directions: Floats) -> Fit:
    """Estimate the distribution from unit vectors (N, n). No vectors give R̄ = 0."""
    resultant = mean(directions)
    r_bar = min(float(np.linalg.norm(resultant)), 1.0)
    return Fit(unit(resultant), r_bar, float(estimate_kappa(r_bar, directions.shape[1])))


def mean(vectors: Floats) -> Floats:
    """Return the mean in double precision, or the zero vector if there are no vectors."""
    return vectors.sum(axis=0, dtype=np.float64) / max(len(vectors), 1)


def estimate_kappa(r_bar: ArrayLike, dimension: int) -> Floats:
    """Return κ̂ by the closed-form approximation R̄(n - R̄²) / (1 - R̄²)."""
    r = np.asarray(r_bar, dtype=np.float64)
    with np.errstate(divide="ignore"):
        return r * (dimension - r**2) / (1.0 - r**2)


def quality_band(kappa: float) -> str:
    """Return the method's grade for κ̂. Noise can earn any grade, so no check rests on it alone."""
    if kappa > _EXCELLENT_ABOVE:
        return "excellent"
    if kappa >= _GOOD_FROM:
        return "good"
    return "poor" if kappa >= _POOR_FROM else "failure"


def log_density(x: Floats, mu: Floats, kappa: float) -> Floats:
    """Return log f(x; μ, κ) for unit vectors x (..., n) and a finite κ ≥ 0."""
    n = mu.shape[-1]
    log_constant = -n / 2 * math.log(2 * math.pi) - _log_bessel_over_power(n / 2 - 1, kappa)
    return log_constant + kappa * (x @ mu)


def mean_resultant_length(kappa: ArrayLike, dimension: int) -> Floats:
    """Return A_n(κ) = I_{n/2}(κ) / I_{n/2-1}(κ), the expected DGI of the distribution's draws."""
    k = np.asarray(kappa, dtype=np.float64)
    finite = np.where(np.isinf(k), 1.0, k)
    order = dimension / 2
    ratio = np.exp(
        _log_bessel_over_power(order, finite) - _log_bessel_over_power(order - 1, finite)
    )
    expansion = 1 - (dimension - 1) / (2 * np.maximum(k, 1.0))
    return np.where(k > _EXPANSION_FROM * dimension, expansion, finite * ratio)


def _log_bessel_over_power(order: float, kappa: ArrayLike) -> Floats:
    """Return log(I_v(κ) / κ^v), which is finite at κ = 0, where both parts vanish."""
    from scipy.special import gammaln, ive, logsumexp

    k = np.maximum(np.asarray(kappa, dtype=np.float64), _TINY)
    # Where SciPy underflows the power series takes over, and where it gives up, the limit does.
    scaled = np.where(k > _BESSEL_MOST_KAPPA, (2 * np.pi * k) ** -0.5, ive(order, k))
    j = np.arange(int(order) + _EXTRA_TERMS)
    terms = 2 * j * np.log(k[..., None] / 2) - gammaln(j + 1) - gammaln(j + order + 1)
    series = logsumexp(terms, axis=-1) - order * math.log(2)
    direct = np.log(np.maximum(scaled, _TINY)) + k - order * np.log(k)
    return np.where(scaled > _BESSEL_UNDERFLOW, direct, series)
