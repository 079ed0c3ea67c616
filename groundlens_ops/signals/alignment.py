"""Match each word and sentence of a response with its source."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from groundlens_ops.encoding import Encoded
from groundlens_ops.geometry.distances import Floats
from groundlens_ops.geometry.heldout import Ints
from groundlens_ops.geometry.support import WORD, cover, missingness, word_vectors
from groundlens_ops.signals.words import Words

SOURCES_PER_SENTENCE = 3
_MOST_CELLS = 2**24


@dataclass(frozen=True)
class Text:
    """Words with their unit vectors (W, h)."""

    words: Words
    vectors: Floats

    @classmethod
    def of(cls, words: Words, encoded: Encoded) -> "Text":
        assert encoded.tokens is not None and encoded.offsets is not None
        return cls(words, word_vectors(encoded.tokens, encoded.offsets, words.spans))


@dataclass(frozen=True)
class Context:
    """All passages end to end. `sentences` (S, 3) holds passage, start and end."""

    stem: Ints
    vectors: Floats
    first_words: Ints
    sentences: Ints

    @classmethod
    def of(cls, passages: Sequence[tuple[int, Text]]) -> "Context":
        first_words, sentences, before = [], [], 0
        for position, passage in passages:
            first, spans = _sentences(passage.words)
            first_words.append(first + before)
            sentences.append(np.column_stack([np.full(len(first), position), spans]))
            before += len(passage.vectors)
        vectors = [passage.vectors for _, passage in passages]
        return cls(
            np.concatenate([passage.words.stem for _, passage in passages]),
            vectors[0] if len(vectors) == 1 else np.concatenate(vectors),
            np.concatenate(first_words),
            np.concatenate(sentences),
        )


@dataclass(frozen=True)
class Alignment:
    """A response against its source.

    `words` has the dtype `geometry.support.WORD`. For each sentence, `sentences` (S, 2) gives its
    offsets and `sources` (S, 3, 3) the context sentences that cover it, the closest first.
    """

    words: np.ndarray
    sentences: Ints
    sources: Ints


def align(response: Text, question: Text, context: Context) -> Alignment:
    words = response.words
    first, sentences = _sentences(words)
    edges = [*first.tolist(), len(words.stem)]
    nearest, covered, chosen = [], [], []
    # Whole sentences at a time, few enough that the similarity matrix stays small.
    step = max(_MOST_CELLS // (64 * len(context.stem)), 1)
    for block in range(0, len(first), step):
        part = slice(edges[block], edges[min(block + step, len(first))])
        similarity = _similarity(response, part, context.stem, context.vectors)
        by_sentence = np.maximum.reduceat(similarity, context.first_words, axis=1)
        nearest.append(by_sentence.max(axis=1))
        picks, levels = cover(
            by_sentence, words.weight[part], words.sentence[part] - block, SOURCES_PER_SENTENCE
        )
        chosen.append(picks)
        covered.append(levels[1])  # a claim may join two source sentences, but hardly more
    asked = _similarity(response, slice(None), question.words.stem, question.vectors).max(axis=1)

    table = np.empty(len(words.stem), WORD)
    table["start"], table["end"] = words.spans.T
    table["stem"], table["weight"] = words.stem, words.weight
    table["sentence"], table["number"] = words.sentence, words.number
    table["missing"] = missingness(np.maximum(np.concatenate(nearest), asked))
    table["uncovered"] = 1 - np.concatenate(covered)
    first_use = np.zeros(len(table), bool)
    first_use[np.unique(words.stem, return_index=True)[1]] = True
    table["specific"] = words.specific & first_use
    return Alignment(table, sentences, context.sentences[np.concatenate(chosen)])


def _similarity(response: Text, part: slice, stems: Ints, vectors: Floats) -> Floats:
    """1 for the same stem, else the cosine, kept under 1. No number resembles another."""
    similarity = np.clip(response.vectors[part] @ vectors.T, 0.0, 0.99)
    similarity[response.words.number[part]] = 0.0
    similarity[response.words.stem[part, None] == stems] = 1.0
    return similarity


def _sentences(words: Words) -> tuple[Ints, Ints]:
    """Each sentence's first word, and its offsets."""
    first = np.flatnonzero(np.diff(words.sentence, prepend=-1))
    last = np.append(first[1:], len(words.sentence)) - 1
    return first, np.column_stack([words.spans[first, 0], words.spans[last, 1]])
