import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import distance
from scipy.stats import kstest, ortho_group

from groundlens_ops.geometry import distances, indices
from groundlens_ops.geometry.distances import unit

rngs = st.integers(0, 2**32).map(np.random.default_rng)


@given(rngs)
def test_distances_agree_with_scipy(rng):
    u, v = rng.normal(size=(2, 5, 16))
    cosine = np.diag(distance.cdist(u, v, "cosine"))
    assert distances.euclidean_distance(u, v) == pytest.approx(np.diag(distance.cdist(u, v)))
    assert distances.cosine_distance(u, v) == pytest.approx(cosine)
    assert distances.geodesic_distance(u, v) == pytest.approx(np.arccos(1 - cosine))


@given(rngs)
def test_dgi_is_a_cosine_that_ignores_rotation_and_scale(rng):
    q, r = rng.normal(size=(2, 5, 16))
    mu, turn = unit(rng.normal(size=16)), ortho_group.rvs(16, random_state=rng)
    scores = indices.dgi(indices.displacement(q, r).direction, mu)
    moved = indices.displacement(3 * q @ turn, 3 * r @ turn)

    assert scores == pytest.approx(1 - distance.cdist(r - q, [mu], "cosine")[:, 0])
    assert indices.dgi(moved.direction, mu @ turn) == pytest.approx(scores)


def test_a_response_equal_to_its_question_is_degenerate():
    step = indices.displacement(np.eye(3)[:2], np.eye(3)[[0, 2]])
    assert step.degenerate.tolist() == [True, False]
    assert indices.dgi(step.direction, np.eye(3)[2]) == pytest.approx([0, 0.5**0.5])


def test_normalisation_and_angle():
    scores = np.array([-1, 0, 0.3, 1])
    assert indices.dgi_norm(scores) == pytest.approx([0, 0.5, 0.65, 1])
    assert indices.dgi_angle(scores) == pytest.approx([180, 90, 72.54, 0], abs=0.01)


def test_null_p_values_are_uniform_for_uniform_directions():
    directions = unit(np.random.default_rng(0).normal(size=(4000, 384)))
    assert kstest(indices.dgi_null_p_value(directions[:, 0], 384), "uniform").pvalue > 0.01
    assert 0 < indices.dgi_null_p_value(np.array(0.3), 384) < 1e-8


def test_sgi_is_a_capped_ratio():
    q, c = np.array([0.0, 0.0]), np.array([4.0, 0.0])
    assert indices.sgi(q, c, np.array([[3.0, 0], [4, 0], [0, 0]])) == pytest.approx([3, 10, 0])
