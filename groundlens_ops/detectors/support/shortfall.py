"""Support: how much of a response its source accounts for, word by word."""

from dataclasses import dataclass

import numpy as np

from groundlens_ops.arrays import Floats, Ints

WORD = np.dtype(
    [
        ("start", "i4"),
        ("end", "i4"),
        ("sentence", "i4"),
        ("stem", "u4"),
        ("weight", "f4"),
        ("missing", "f4"),  # 0 if the context or question has the word; 1 if nothing like it
        ("uncovered", "f4"),  # the same, against just the two sentences that best back its own
        ("number", "?"),
        ("specific", "?"),  # the first use of a number or a name
    ]
)

_RUN_WORDS = 12
# A sentence of two words says little. It is judged as if it had this much more weight, all
# supported, as far as the rest of the response has that much.
_SENTENCE_PRIOR = 4.0


def word_vectors(tokens: Floats, token_spans: Ints, word_spans: Ints) -> Floats:
    """Unit vectors (W, h): for each word, the sum of the tokens that overlap it."""
    first = np.searchsorted(token_spans[:, 1], word_spans[:, 0], side="right")
    counts = np.searchsorted(token_spans[:, 0], word_spans[:, 1]) - first
    if not len(tokens):
        return np.zeros((len(word_spans), tokens.shape[1]), np.float32)
    vectors = tokens[np.minimum(first, len(tokens) - 1)].astype(np.float32)
    for piece in range(1, min(counts.max(), 8)):
        longer = np.flatnonzero(counts > piece)
        vectors[longer] += tokens[first[longer] + piece]
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    vectors *= ((counts > 0) / np.maximum(lengths, 1e-8))[:, None]
    return vectors


def missingness(similarity: Floats) -> Floats:
    """From a word's best similarity, where 1 means the same stem.

    A near synonym counts for less, but never for nothing: to an encoder that does not know the
    language, all words are near synonyms.
    """
    return np.where(similarity >= 1, 0.0, np.clip((0.9 - similarity) / 0.4, 0.3, 1.0))


def cover(
    similarity: Floats, weight: Floats, sentence: Ints, count: int
) -> tuple[Ints, list[Floats]]:
    """Choose `count` source sentences for each response sentence, greedily.

    `similarity` is (words, source sentences). Returns the choices (sentences, count) and, after
    each round, every word's best similarity to those chosen for its sentence.
    """
    own = (sentence == np.arange(sentence[-1] + 1)[:, None]) * weight
    alone = own @ similarity
    words, rows = np.arange(len(weight)), np.arange(len(own))
    picks: list[Ints] = []
    levels = []
    gain, level = alone, np.zeros(len(weight), np.float32)
    for turn in range(count):
        if turn:
            gain = own @ np.maximum(similarity, level[:, None]) + 1e-3 * alone
            gain[rows, picks] = -1.0
        picks.append(gain.argmax(axis=1))
        level = np.maximum(level, similarity[words, picks[-1][sentence]])
        levels.append(level)
    return np.column_stack(picks), levels


@dataclass(frozen=True)
class Shortfall:
    """What is unsupported in N responses. Higher is worse.

    `by_word` and `by_sentence` run through all responses; `signals` have one value a response.
    """

    by_word: Floats
    by_sentence: Floats
    signals: dict[str, Floats]


def shortfall(words: np.ndarray, sizes: Ints, surprise: Floats) -> Shortfall:
    """`words` are those of all responses, `sizes` (N,) at a time, each at least 1.

    `surprise` (0 to 1) discounts the words that verified answers use without a source too.
    """
    starts = np.cumsum(sizes) - sizes
    row = np.repeat(np.arange(len(sizes)), sizes)
    plain = words["weight"].astype(np.float64)
    weight = plain * surprise
    lacking = weight * words["missing"]

    opens = np.diff(words["sentence"], prepend=-1) != 0
    opens[starts] = True
    sentence = np.cumsum(opens) - 1
    size = np.bincount(sentence, plain)
    rest = np.bincount(row, plain)[row[opens]] - size
    by_sentence = np.bincount(sentence, lacking) / (size + np.minimum(rest, _SENTENCE_PRIOR))

    uncovered = np.bincount(sentence, weight * words["uncovered"]) / (
        np.bincount(sentence, weight) + _SENTENCE_PRIOR
    )

    running = np.concatenate([[0.0], np.cumsum(lacking)])
    run_ends = np.minimum(np.arange(len(row)) + _RUN_WORDS, (starts + sizes)[row])
    specifics = weight * words["specific"] * (words["missing"] > 0)
    signals = {
        "weakest_sentence": np.maximum.reduceat(by_sentence, sentence[starts]),
        "weakest_run": np.maximum.reduceat(running[run_ends] - running[:-1], starts),
        "specifics": np.sqrt(np.bincount(row, specifics)),
        "coverage": np.bincount(row, weight * words["uncovered"]) / (np.bincount(row, weight) + 3),
        "least_covered": np.maximum.reduceat(uncovered, sentence[starts]),
        "total": np.sqrt(np.bincount(row, lacking)),
    }
    return Shortfall(lacking, by_sentence, signals)
