"""Add up words' doubts into those of claims and answers. All are log-odds of an error."""

import numpy as np

from groundlens_ops.arrays import Floats, Ints, Mask
from groundlens_ops.detectors.support.features import Described

# An error mostly spans several words, so the sum of their odds overstates the odds of one.
ANSWER_OFFSET = 1.5
# Keeps the odds finite, and above 0 where no word is judged.
SUREST = 30.0
# The network also learns from free paraphrases, which makes it lenient with answers that quote
# their source and add a little. So the doubt rises by this much with the logarithm of the share
# that is uncovered: nothing at the usual share, and little below the least.
_UNCOVERED_WEIGHT, _USUAL_UNCOVERED, _LEAST_UNCOVERED = 0.5, 0.25, 0.03
# Nor does a short claim have enough words to add up to much. One that lacks more than this share
# of its words is no paraphrase, and gains up to this doubt.
_MOSTLY, _ALL_MISSING_DOUBT = 0.7, 4.0
# An answer of this many words, that copies this share of its context, has selected nothing. It is
# supported, but gets at least this doubt, which is more than a short, exact answer's.
_PASTED_WORDS, _PASTED_SHARE, _PASTED_DOUBT = 40, 0.7, -1.0


def claim_doubts(described: Described, doubts: Floats) -> Floats:
    edges = described.answers.sentence_edges
    return _total(doubts, described.judged, edges) + _if_nearly_all_missing(described, edges)


def answer_doubts(described: Described, outputs: Floats) -> Floats:
    """Return each answer's doubt from the word model's two outputs (W, 2).

    One grave lack raises it through the first, and many slight ones through the second's mean.
    """
    judged, words = described.judged, described.answers.words
    found = _total(outputs[:, 0], judged, described.answers.edges)
    found += words.sum_by_text(outputs[:, 1] * judged) / words.sum_by_text(judged)
    weight = words.sum_by_text(described.features["weight"] * judged)
    # The 1 keeps one uncovered word of a very short answer from counting as a large share.
    uncovered = (1 - coverage(described)) * weight / (weight + 1) + _LEAST_UNCOVERED
    found += _UNCOVERED_WEIGHT * np.log(uncovered / _USUAL_UNCOVERED)
    found += _if_nearly_all_missing(described, described.answers.edges)
    return np.where(is_pasted(described), np.logaddexp(found, _PASTED_DOUBT), found)


def coverage(described: Described) -> Floats:
    """Return the share of each answer, by weight, that its claims' two best sources back."""
    words, weight = described.answers.words, described.features["weight"] * described.judged
    return words.sum_by_text(weight * described.features["in_best_two"]) / words.sum_by_text(weight)


def is_pasted(described: Described) -> Mask:
    """Return which answers are little else than their whole context, copied."""
    contexts, features = described.contexts, described.features
    is_copied = np.maximum(features["pair_before"], features["pair_after"])
    copied = described.answers.words.sum_by_text(is_copied)
    available = np.diff(contexts.edges)[contexts.of_row]
    return (copied >= _PASTED_WORDS) & (copied >= _PASTED_SHARE * available)


def _if_nearly_all_missing(described: Described, edges: Ints) -> Floats:
    """Return the doubt to add for each run of words between `edges`."""
    missing, weight = (
        np.add.reduceat(described.features[name] * described.judged, edges[:-1], dtype=np.float64)
        for name in ("missing", "weight")
    )
    share = np.divide(missing, weight, out=np.zeros_like(weight), where=weight > 0)
    return _ALL_MISSING_DOUBT * np.maximum(share - _MOSTLY, 0) / (1 - _MOSTLY)


def _total(doubts: Floats, judged: Mask, edges: Ints) -> Floats:
    """Return the doubt of each run of words between `edges`. One bad word is enough to raise it."""
    odds = np.exp(np.where(judged, doubts, -SUREST).clip(-SUREST, SUREST), dtype=np.float64)
    return np.log(np.add.reduceat(odds, edges[:-1])) - ANSWER_OFFSET
