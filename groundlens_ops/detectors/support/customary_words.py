"""A domain's customary words: those that its verified answers use without a source.

"Overall", "passage" and "customers" are missing from most contexts and mean no harm. Learning
them from the reference does the work of a stop list, in whatever language the answers are.

They are kept as a mapping from a stem's hash to the share of groups that use it so.
"""

from collections.abc import Mapping

import numpy as np

from groundlens_ops.arrays import Floats, Ints, Mask

# A word that only one prompt's answers use says nothing about the domain.
_FEWEST_GROUPS = 2
# Rarer words would be discounted by little, and would make a large reference's calibration large.
_SMALLEST_SHARE = 0.005
# A word counts half once one group in this many uses it without a source.
_HALVING_GROUPS = 30.0


def learn(words: np.ndarray, groups: Ints) -> dict[int, float]:
    """Find the customary words among verified answers' `WORD` records. `groups` has each word's."""
    stems, counts = _count_groups(_unsourced_uses(words, groups))
    shares = _shares(counts, len(np.unique(groups)))
    return {
        stem: share for stem, share in zip(stems.tolist(), shares.tolist(), strict=True) if share
    }


def surprise(words: np.ndarray, customary: Mapping[int, float] | Mapping[str, float]) -> Floats:
    """Return 1 for a word that is not customary, and less the more customary it is."""
    stems = np.array([int(stem) for stem in customary], np.int64)  # JSON has only text for keys
    order, shares = np.argsort(stems), np.array(list(customary.values()))
    return _surprise(_look_up(stems[order], shares[order], words["stem"]))


def held_out_surprise(words: np.ndarray, groups: Ints, verified: Mask) -> Floats:
    """Return each word's surprise, as `learn` would give it without the word's own group.

    All three arguments have one entry a word.
    """
    uses = _unsourced_uses(words[verified], groups[verified])
    stems, counts = _count_groups(uses)
    other_users = _look_up(stems, counts, words["stem"]) - np.isin(_use_keys(words, groups), uses)
    verified_groups = np.unique(groups[verified])
    other_groups = len(verified_groups) - np.isin(groups, verified_groups)
    return _surprise(_shares(other_users, other_groups))


def _use_keys(words: np.ndarray, groups: Ints) -> Ints:
    """Return one number for each word's group and stem. The stem is its lower 32 bits."""
    return groups.astype(np.int64) << 32 | words["stem"].astype(np.int64)


def _unsourced_uses(words: np.ndarray, groups: Ints) -> Ints:
    """Return the distinct keys of the words without a source. A number is never customary."""
    return np.unique(_use_keys(words, groups)[(words["missing"] > 0) & ~words["number"]])


def _count_groups(uses: Ints) -> tuple[Ints, Ints]:
    """Return the stems in order, and how many groups use each."""
    return np.unique(uses & 0xFFFFFFFF, return_counts=True)


def _shares(counts: np.ndarray, groups: int | Ints) -> Floats:
    shares = counts / np.maximum(groups, 1)
    return np.where((counts >= _FEWEST_GROUPS) & (shares >= _SMALLEST_SHARE), shares, 0.0)


def _surprise(shares: Floats) -> Floats:
    return 1 / (1 + _HALVING_GROUPS * shares)


def _look_up(keys: Ints, values: np.ndarray, wanted: Ints) -> np.ndarray:
    """Return the value of each wanted key, or 0. `keys` is sorted."""
    at = np.searchsorted(keys, wanted)
    return np.where(np.append(keys, -1)[at] == wanted, np.append(values, 0)[at], 0)
