"""A domain's habits: words that its verified answers use without a source.

"Overall", "passage" and "customers" are missing from most contexts and mean no harm. Learning
them from the reference does the work of a stop list, in whatever language the answers are.
"""

from collections.abc import Mapping

import numpy as np

from groundlens_ops.arrays import Floats, Ints, Mask

_FEWEST_GROUPS = 2
_SMALLEST_SHARE = 0.005
_DISCOUNT = 30.0


def learn(words: np.ndarray, groups: Ints, verified: Mask) -> tuple[dict[int, float], Floats]:
    """The habits, and each word's surprise with its own group left out.

    All three arguments have one entry a word.
    """
    stem = words["stem"].astype(np.int64)
    stem_in_group = groups.astype(np.int64) << 32 | stem
    uses = np.unique(stem_in_group[verified & (words["missing"] > 0) & ~words["number"]])
    stems, counts = np.unique(uses & 0xFFFFFFFF, return_counts=True)
    counted = np.unique(groups[verified])

    others = _look_up(stems, counts, stem) - np.isin(stem_in_group, uses)
    held_out = _shares(others, len(counted) - np.isin(groups, counted))
    shares = zip(stems.tolist(), _shares(counts, len(counted)).tolist(), strict=True)
    return {key: share for key, share in shares if share}, _surprise(held_out)


def surprise(words: np.ndarray, habits: Mapping[int, float]) -> Floats:
    """1 for a word that no verified answer used without a source, falling as more did."""
    stems = np.array(sorted(habits), np.int64)
    shares = np.array([habits[stem] for stem in stems.tolist()])
    return _surprise(_look_up(stems, shares, words["stem"]))


def _shares(counts: np.ndarray, groups: int | Ints) -> Floats:
    shares = counts / np.maximum(groups, 1)
    return np.where((counts >= _FEWEST_GROUPS) & (shares >= _SMALLEST_SHARE), shares, 0.0)


def _surprise(shares: Floats) -> Floats:
    return 1 / (1 + _DISCOUNT * shares)


def _look_up(keys: Ints, values: np.ndarray, wanted: Ints) -> np.ndarray:
    """The value of each wanted key, or 0. `keys` is sorted."""
    at = np.searchsorted(keys, wanted)
    return np.where(np.append(keys, -1)[at] == wanted, np.append(values, 0)[at], 0)
