"""Tests of a reference set that make no assumption of isotropy, which embeddings lack."""

from dataclasses import dataclass

import numpy as np

from groundlens_ops.arrays import Floats, Ints
from groundlens_ops.geometry.heldout import group_means

# With the observed value these make 2,000, so p-values come in steps of 0.0005.
_DRAWS = 1999
# Bounds the matrix of random signs, which has a column for each group.
_MOST_GROUPS = 2000
# Values that differ by no more than rounding count as ties: cosines, and their float64 sums.
_COSINE_ROUNDING, _SUM_ROUNDING = 1e-6, 1e-9


@dataclass(frozen=True)
class Estimate:
    value: float
    standard_error: float


def direction_p_value(directions: Floats, groups: Ints, rng: np.random.Generator) -> float:
    """Return how often flipping whole groups' signs at random gives a resultant this long."""
    means = group_means(directions, groups)
    means = means[rng.permutation(len(means))[:_MOST_GROUPS]]
    signs = rng.choice([-1.0, 1.0], size=(_DRAWS, len(means)))
    return _tail(np.linalg.norm(signs @ means, axis=1), np.linalg.norm(means.sum(axis=0)))


def pairing_p_value(closeness: Floats, groups: Ints, rng: np.random.Generator) -> float:
    """Return how often dealing the groups' responses at random puts them this near the prompts.

    `closeness` is (responses, prompts), with each row's own pair on the diagonal.
    """
    by_group = group_means(group_means(closeness, groups).T, groups).T
    in_order = np.arange(len(by_group))
    dealt = rng.permuted(np.tile(in_order, (_DRAWS, 1)), axis=1)
    return _tail(by_group[in_order, dealt].sum(axis=1), np.trace(by_group))


def mean_rank(closeness: Floats, groups: Ints) -> Estimate:
    """Return the mean share of other groups' prompts that are closer to a response than its own.

    It is 0 for perfect pairs, and 0.5 for shuffled ones.
    """
    others = groups[:, None] != groups
    closer = (closeness > np.diag(closeness)[:, None] + _COSINE_ROUNDING) & others
    ranks = closer.sum(axis=1) / np.maximum(others.sum(axis=1), 1)
    by_group = group_means(ranks[:, None], groups)
    return Estimate(float(by_group.mean()), float(by_group.std() / np.sqrt(len(by_group))))


def _tail(null: Floats, observed: float | np.floating) -> float:
    """Return the share of draws that reach the observed value, which counts as one of them."""
    return float(1 + np.sum(null >= observed - _SUM_ROUNDING)) / (len(null) + 1)
