"""How well a score puts good rows above bad ones, and folds to find that out on."""

from collections.abc import Sequence

import numpy as np

from groundlens_ops.arrays import Floats, Ints, Mask
from groundlens_ops.geometry.heldout import recode

CHANCE_AUROC = 0.5


def chance(log_odds: Floats) -> Floats:
    """Return the probabilities that have these log-odds, without overflow."""
    return (1 + np.tanh(log_odds.astype(np.float64) / 2)) / 2


def auroc(scores: Floats, good: Mask) -> float:
    """Return the chance that a good row outscores a bad one, ties counting half.

    It is NaN unless there are both good and bad rows.
    """
    return weighted_auroc(recode(scores), good, np.ones(len(good)))


def weighted_auroc(ranks: Ints, good: Mask, weights: np.ndarray) -> float:
    """Return `auroc` where each row counts `weights` times. `ranks` are the recoded scores."""
    goods, bads = np.bincount(ranks, weights * good), np.bincount(ranks, weights * ~good)
    pairs = goods.sum() * bads.sum()
    return float(goods @ (np.cumsum(bads) - bads / 2) / pairs) if pairs else np.nan


def banded_auroc(scores: Floats, good: Mask, lengths: Floats) -> float:
    """Return `auroc` over just the pairs of rows that fall in the same quarter by length."""
    band = np.searchsorted(np.quantile(lengths, [0.25, 0.5, 0.75]), lengths)
    pairs = np.bincount(band, good) * np.bincount(band, ~good)
    within = [auroc(scores[band == b], good[band == b]) for b in np.flatnonzero(pairs)]
    return float(np.average(within, weights=pairs[pairs > 0])) if within else np.nan


def bootstrap_auroc(
    scores: Sequence[Floats], good: Mask, groups: Ints, rng: np.random.Generator, draws: int = 400
) -> Floats:
    """Return each score's AUROC on the same resamples of whole groups, as (scores, draws)."""
    ranks, size = list(map(recode, scores)), int(groups.max()) + 1
    counts = (np.bincount(rng.integers(size, size=size), minlength=size) for _ in range(draws))
    return np.array([[weighted_auroc(r, good, c[groups]) for r in ranks] for c in counts]).T


def deal_folds(groups: Ints, rare: Mask, count: int, rng: np.random.Generator) -> Ints:
    """Return each row's fold. Groups stay whole, and groups with `rare` rows are spread evenly."""
    groups = recode(groups)
    has_rare = np.bincount(groups, rare) > 0
    order = np.lexsort((rng.random(len(has_rare)), has_rare))
    return (np.argsort(order) % count)[groups]
