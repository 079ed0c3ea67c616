"""The word model: small networks that give each word the log-odds that it is unsupported.

A network is a dense layer, some narrow convolutions along each claim, and two weighted sums. Each
convolution also sees the mean of its claim. Several networks, trained apart, are averaged.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from groundlens_ops.arrays import Floats, Ints
from groundlens_ops.detectors.lexicon import load_lexicon
from groundlens_ops.detectors.shipped import read_arrays
from groundlens_ops.detectors.support.features import Described

# How far to each side the convolutions look, in words.
STRIDES = (1, 2, 4)
# The first components of a word's own vector, which tell the network what sort of word it is.
OWN_COMPONENTS = 32
# Whole claims are run about this many words at a time, so that the layers stay in the core's cache.
_WORDS_AT_ONCE = 1024


@dataclass(frozen=True)
class WordModel:
    """`weights` has an array for each layer, with the networks along its first axis.

    `usual` holds the scores of sound answers, from networks that were not trained on them.
    """

    feature_names: list[str]
    weights: dict[str, Floats]
    usual: Floats

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        weights = {n: a.astype(np.float32) for n, a in arrays.items() if n != "feature_names"}
        return cls(arrays["feature_names"].tolist(), weights, weights.pop("usual"))

    def outputs(self, described: Described) -> Floats:
        """Return (W, 2): each word's log-odds of being unsupported, and its part in the mean."""
        features, answers = described.matrix(self.feature_names), described.answers
        edges = answers.sentence_edges
        cuts = edges[np.diff(edges // _WORDS_AT_ONCE, prepend=0) > 0]
        columns = (features, answers.terms.entry, answers.terms.sentence)
        parts = zip(*(np.split(column, cuts[cuts < edges[-1]]) for column in columns), strict=True)
        return np.concatenate([self.run(*part) for part in parts])

    def run(self, features: Floats, entries: Ints, claim: Ints) -> Floats:
        """Run the networks over whole claims. `claim` numbers each word's, in order."""
        weights, claim = self.weights, claim - claim[0]
        first_words, sizes = np.flatnonzero(np.diff(claim, prepend=-1)), np.bincount(claim)
        averaging = np.zeros((len(first_words), len(claim)), np.float32)
        averaging[claim, np.arange(len(claim))] = 1 / sizes[claim]
        inputs = np.hstack([features, load_lexicon().vectors[entries, :OWN_COMPONENTS]])
        hidden = np.maximum(inputs @ weights["input"] + weights["input_bias"][:, None], 0)
        for layer, stride in enumerate(STRIDES):
            own, left, right, mean = weights["layers"][:, layer].swapaxes(0, 1)
            same_claim = (claim[stride:] == claim[:-stride])[:, None].astype(np.float32)
            change = hidden @ own
            change += (averaging @ hidden @ mean + weights["layer_bias"][:, layer, None])[:, claim]
            change[:, stride:] += hidden[:, :-stride] @ left * same_claim
            change[:, :-stride] += hidden[:, stride:] @ right * same_claim
            hidden += np.maximum(change, 0, out=change)
        return (hidden @ weights["output"] + weights["output_bias"][:, None]).mean(axis=0)


@cache
def shipped_model() -> WordModel:
    return WordModel.from_arrays(read_arrays("word_model"))
