import numpy as np
import pytest
from scipy import integrate, special, stats

from groundlens_ops.geometry import vmf
from groundlens_ops.geometry.distances import unit


@pytest.mark.parametrize(("n", "kappa"), [(3, 4.0), (50, 30.0), (384, 170.0), (768, 900.0)])
def test_fit_and_density_agree_with_scipy(n, kappa):
    rng = np.random.default_rng(n)
    truth = stats.vonmises_fisher(unit(rng.normal(size=n)), kappa)
    draws = truth.rvs(500, random_state=rng)
    found = vmf.fit(draws)

    directional = stats.directional_stats(draws)
    assert found.mu == pytest.approx(directional.mean_direction)
    assert found.r_bar == pytest.approx(directional.mean_resultant_length)
    # The closed form approximates the root that SciPy's Bessel functions define.
    ratio = special.ive(n / 2, found.kappa) / special.ive(n / 2 - 1, found.kappa)
    assert ratio == pytest.approx(found.r_bar, rel=0.03 if n == 3 else 0.003)
    assert vmf.log_density(draws, truth.mu, kappa) == pytest.approx(truth.logpdf(draws))


@pytest.mark.parametrize("n", [384, 768])
@pytest.mark.parametrize("kappa", [0, 1e-9, 1, 5, 10, 60, 126, 1e4])
def test_density_has_mass_one_and_mean_a_n_where_scipy_underflows(n, kappa):
    angle = np.linspace(1e-9, np.pi - 1e-9, 5001)
    points = np.zeros((len(angle), n))
    points[:, 0], points[:, 1] = np.cos(angle), np.sin(angle)
    log_ring = np.log(2) + (n - 1) / 2 * np.log(np.pi) - special.gammaln((n - 1) / 2)
    mass = np.exp(
        vmf.log_density(points, np.eye(n)[0], kappa) + log_ring + (n - 2) * np.log(np.sin(angle))
    )

    assert integrate.simpson(mass, x=angle) == pytest.approx(1)
    mean = integrate.simpson(mass * np.cos(angle), x=angle)
    assert vmf.mean_resultant_length(kappa, n) == pytest.approx(mean, abs=1e-8)


def test_a_n_rises_from_zero_to_one():
    values = vmf.mean_resultant_length([0, *np.logspace(-6, 12, 200), np.inf], 768)
    assert (values[0], values[-1]) == (0, 1)
    assert (np.diff(values) > 0).all()


def test_both_extremes_get_a_verdict():
    axis = np.eye(384)[:1]
    cancelled, identical = vmf.fit(np.vstack([axis, -axis])), vmf.fit(np.vstack([axis, axis]))
    assert (cancelled.kappa, vmf.quality_band(cancelled.kappa)) == (0, "failure")
    assert not cancelled.mu.any()
    assert (identical.kappa, vmf.quality_band(identical.kappa)) == (np.inf, "excellent")


def test_bands():
    bands = [vmf.quality_band(kappa) for kappa in (0.99, 1, 4.99, 5, 10, 10.01)]
    assert bands == ["failure", "poor", "poor", "good", "good", "excellent"]
