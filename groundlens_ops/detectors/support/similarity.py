"""The arithmetic of alignment: word vectors, what a match is worth, and which sources to pick."""

import numpy as np

from groundlens_ops.arrays import Floats, Ints

# A word of more pieces is noise, such as a hash, and its first pieces tell as much as all.
_MOST_TOKENS_A_WORD = 8
# Above the first cosine, two words are near synonyms. Below the second they are unrelated.
_SYNONYM, _UNRELATED = 0.9, 0.5
# To an encoder that does not know the language, all words are near synonyms. So a word whose stem
# is absent always counts as missing by this much.
_LEAST_MISSING = 0.3
# Among sources that add nothing new, this prefers the one that is closest on its own.
_TIE_BREAKER = 1e-3


def word_vectors(tokens: Floats, token_spans: Ints, word_spans: Ints) -> Floats:
    """Return unit vectors (W, h): for each word, the sum of the tokens that overlap it."""
    first = np.searchsorted(token_spans[:, 1], word_spans[:, 0], side="right")
    counts = np.searchsorted(token_spans[:, 0], word_spans[:, 1]) - first
    if not len(tokens):
        return np.zeros((len(word_spans), tokens.shape[1]), np.float32)
    vectors = tokens[np.minimum(first, len(tokens) - 1)].astype(np.float32)
    for piece in range(1, min(counts.max(), _MOST_TOKENS_A_WORD)):
        longer = np.flatnonzero(counts > piece)
        vectors[longer] += tokens[first[longer] + piece]
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    vectors *= ((counts > 0) / np.maximum(lengths, 1e-8))[:, None]
    return vectors


def missingness(similarity: Floats) -> Floats:
    """Turn each word's best similarity, 1 for the same stem, into how missing it is, 0 to 1."""
    distance = (_SYNONYM - similarity) / (_SYNONYM - _UNRELATED)
    return np.where(similarity >= 1, 0.0, np.clip(distance, _LEAST_MISSING, 1.0))


def choose_sources(
    similarity: Floats, weight: Floats, sentence: Ints, count: int
) -> tuple[Ints, list[Floats]]:
    """Choose `count` source sentences for each response sentence, each adding the most it can.

    `similarity` is (words, source sentences), and `weight` and `sentence` are the words'. Returns
    the choices (sentences, count) and, after each round, every word's best similarity to the
    sources chosen for its sentence so far.
    """
    weights_by_sentence = (sentence == np.arange(sentence[-1] + 1)[:, None]) * weight
    alone = weights_by_sentence @ similarity
    words, sentences = np.arange(len(weight)), np.arange(len(weights_by_sentence))
    picks: list[Ints] = []
    levels = []
    gain, level = alone, np.zeros(len(weight), np.float32)
    for turn in range(count):
        if turn:
            gain = weights_by_sentence @ np.maximum(similarity, level[:, None])
            gain += _TIE_BREAKER * alone
            gain[sentences, picks] = -1.0
        picks.append(gain.argmax(axis=1))
        level = np.maximum(level, similarity[words, picks[-1][sentence]])
        levels.append(level)
    return np.column_stack(picks), levels
