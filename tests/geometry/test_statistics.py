import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from groundlens_ops.geometry import heldout, ranking, significance
from groundlens_ops.geometry.distances import unit

rngs = st.integers(0, 2**32).map(np.random.default_rng)


@given(rngs)
def test_held_out_values_equal_a_refit_without_the_group(rng):
    vectors, groups = unit(rng.normal(size=(30, 8))), np.arange(30) % 7
    counted = rng.random(30) < 0.8
    cosines = heldout.held_out_cosine(vectors, groups, counted)
    means, variances = heldout.held_out_moments(vectors[:, 0], groups, counted)
    for i in range(30):
        others = vectors[counted & (groups != groups[i])]
        assert cosines[i] == pytest.approx(vectors[i] @ unit(others.sum(axis=0)))
        assert (means[i], variances[i]) == pytest.approx((others[:, 0].mean(), others[:, 0].var()))


@pytest.mark.parametrize("size", [19, 20, 33, 200])
def test_the_budget_holds_on_average_at_any_size(size):
    rng = np.random.default_rng(size)
    rates = [
        np.mean(heldout.p_values(rng.normal(size=100), np.sort(rng.normal(size=size))) <= 0.05)
        for _ in range(1500)
    ]
    assert np.mean(rates) == pytest.approx(0.05, abs=0.006)


@given(rngs, st.sampled_from([0.01, 0.05, 0.1, 0.3]))
def test_threshold_and_p_value_are_inverse_from_the_smallest_allowed_size(rng, budget):
    scores = np.sort(rng.normal(size=heldout.groups_needed(budget)))
    assert heldout.p_values(heldout.threshold(scores, budget), scores) == pytest.approx(budget)
    assert heldout.p_values(-99.0, scores) <= budget < heldout.p_values(-99.0, scores[1:])


def test_a_score_that_all_verified_answers_share_is_not_rare():
    assert heldout.p_values(np.array([0.0]), np.zeros(50)) > 0.9


def test_permutation_tests_keep_their_level_on_lopsided_noise_and_find_a_signal():
    rng = np.random.default_rng(0)
    groups, stretch = np.arange(80) // 2, np.geomspace(10, 0.1, 24)
    noise = [np.repeat(unit(rng.normal(size=(40, 24)) * stretch), 2, axis=0) for _ in range(201)]
    directions = np.array([significance.direction_p_value(v, groups, rng) for v in noise[1:]])
    pairings = np.array(
        [significance.pairing_p_value(v @ noise[0].T, groups, rng) for v in noise[1:]]
    )

    assert 0.04 < np.mean(directions <= 0.1) < 0.17
    assert 0.04 < np.mean(pairings <= 0.1) < 0.17
    assert significance.direction_p_value(unit(noise[0] + 0.2), groups, rng) < 0.001
    assert significance.pairing_p_value(noise[0] @ noise[0].T, groups, rng) < 0.001
    assert significance.mean_rank(noise[0] @ noise[0].T, groups).value == 0
    assert significance.mean_rank(noise[0] @ noise[1].T, groups).value == pytest.approx(
        0.5, abs=0.15
    )


@given(rngs)
def test_auroc_agrees_with_scikit_learn_with_ties_and_weights(rng):
    scores, good, weights = (
        rng.integers(6, size=40) / 2,
        np.arange(40) % 3 > 0,
        rng.integers(1, 4, 40),
    )
    assert ranking.auroc(scores, good) == pytest.approx(roc_auc_score(good, scores))
    assert ranking.weighted_auroc(heldout.recode(scores), good, weights) == pytest.approx(
        roc_auc_score(good, scores, sample_weight=weights)
    )


@given(rngs)
def test_folds_keep_groups_whole_and_spread_the_rare_ones(rng):
    groups = rng.permutation(np.arange(100) // 2)
    folds = ranking.deal_folds(groups, groups < 5, 5, rng)
    assert len(set(zip(groups, folds, strict=True))) == 50
    assert set(folds[groups < 5]) == set(range(5))
