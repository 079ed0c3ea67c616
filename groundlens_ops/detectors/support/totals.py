"""Add up words' doubts into those of claims and answers. All are log-odds of an error."""

import numpy as np

from groundlens_ops.arrays import Floats, Ints, Mask
from groundlens_ops.detectors.support.features import Described

# An error mostly spans several words, so the sum of their odds overstates the odds of one.
ANSWER_OFFSET = 1.5
# Keeps the odds finite, and above 0 where no word is judged.
SUREST = 30.0
# An answer of this many words, that copies this share of its context, has selected nothing. It is
# supported, but gets at least this doubt, which is more than a short, exact answer's.
_PASTED_WORDS, _PASTED_SHARE, _PASTED_DOUBT = 40, 0.7, -0.5


def total_doubt(doubts: Floats, judged: Mask, edges: Ints) -> Floats:
    """Return the doubt of each run of words between `edges`. One bad word is enough to raise it."""
    odds = np.exp(np.where(judged, doubts, -SUREST).clip(-SUREST, SUREST), dtype=np.float64)
    return np.log(np.add.reduceat(odds, edges[:-1])) - ANSWER_OFFSET


def answer_doubt(outputs: Floats, judged: Mask, edges: Ints) -> Floats:
    """Return each answer's doubt from the word model's two outputs (W, 2).

    The mean of the second is added, so that many slight lacks count as well as one grave one.
    """
    doubts, shares = outputs.T
    return total_doubt(doubts, judged, edges) + mean_of(shares, judged, edges)


def mean_of(values: np.ndarray, judged: Mask, edges: Ints) -> Floats:
    sums, counts = (np.add.reduceat(x, edges[:-1], dtype=float) for x in (values * judged, judged))
    return sums / counts


def is_pasted(described: Described) -> Mask:
    """Return which answers are little else than their whole context, copied."""
    contexts, features = described.contexts, described.features
    is_copied = np.maximum(features["pair_before"], features["pair_after"])
    copied = np.add.reduceat(is_copied, described.answers.edges[:-1])
    available = np.diff(contexts.edges)[contexts.of_row]
    return (copied >= _PASTED_WORDS) & (copied >= _PASTED_SHARE * available)


def with_pasting(doubts: Floats, pasted: Mask) -> Floats:
    return np.where(pasted, np.logaddexp(doubts, _PASTED_DOUBT), doubts)
