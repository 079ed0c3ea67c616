"""Cut the work into blocks of bounded size: some claims, and the source words to compare them with.

Most rows are one block, with their whole context. Comparing every word with every other takes
time in proportion to the product of the two lengths, so a long context is first narrowed to the
sentences that share the most phrases with the block's claims.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Self

import numpy as np

from groundlens_ops.arrays import Ints
from groundlens_ops.detectors.support.texts import Contexts, Terms, Texts

# In words: about the most of an answer in one block, and of a context that is compared whole.
_ANSWER_WORDS, _WHOLE_CONTEXT = 256, 2_000
# The claims that share a shortlist. More make it longer, and fewer spend their time in Python.
_SHORTLISTED_WORDS = 64
# Single words guarantee that every shared word is found. Longer phrases tell sentences apart where
# each word is common, as characters are in Chinese.
_PHRASE_LENGTHS = (1, 2, 4)
# A phrase that occurs more often than this says little about where a claim comes from.
_PLACES_A_PHRASE = 16
# Besides each word's best sentence, a shortlist has this many that share much with the block.
_RUNNERS_UP = 16
# Any large odd number mixes several 32-bit stems into one 64-bit key.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Block:
    """Whole sentences of one answer and of its context."""

    claims: Terms
    source: Terms


@dataclass(frozen=True)
class _Index:
    """A source's phrases of `length` words: their `keys` in order, and where each starts."""

    length: int
    keys: np.ndarray
    places: Ints

    @classmethod
    def of(cls, stems: Ints, length: int) -> Self:
        keys = _phrases(stems, length)
        places = np.argsort(keys, kind="stable")
        return cls(length, keys[places], places)

    def look_up(self, stems: Ints) -> tuple[Ints, np.ndarray]:
        """For the phrase that starts at each of these words: places in the source, and votes.

        Both have the shape (words, places). A rarer phrase votes more, and an unused place 0.
        """
        asked = _phrases(stems, self.length)
        first = np.searchsorted(self.keys, asked)[:, None]
        uses = np.searchsorted(self.keys, asked, side="right")[:, None] - first
        place = np.arange(_PLACES_A_PHRASE)
        votes = (place < uses) / np.maximum(uses, 1)
        return self.places.take(first + place, mode="clip"), votes.astype(np.float32)


def blocks(answers: Texts, contexts: Contexts) -> Iterator[Block]:
    """Yield blocks that cover the answers' words in order."""
    answer_edges, context_edges = answers.edges.tolist(), contexts.edges.tolist()

    @lru_cache(maxsize=1)  # many rows may share one long context, whose index is costly
    def indexes(context: int) -> list[_Index]:
        stems = contexts.texts.terms.stem[context_edges[context] : context_edges[context + 1]]
        return [_Index.of(stems, length) for length in _PHRASE_LENGTHS]

    for row, context in enumerate(contexts.of_row.tolist()):
        claims = answers.terms[answer_edges[row] : answer_edges[row + 1]]
        source = contexts.texts.terms[context_edges[context] : context_edges[context + 1]]
        if len(source) <= _WHOLE_CONTEXT:
            yield from (Block(claims[part], source) for part in _parts(claims, _ANSWER_WORDS))
        else:
            yield from _shortlisted(claims, source, indexes(context))


def _parts(claims: Terms, size: int) -> Iterator[slice]:
    """Yield runs of whole sentences with about `size` words."""
    if len(claims) <= size:
        return iter([slice(None)])
    first = np.flatnonzero(np.diff(claims.sentence, prepend=-1))
    starts = first[np.diff(first // size, prepend=-1) > 0]
    return (slice(*edges) for edges in pairwise([*starts.tolist(), len(claims)]))


def _shortlisted(claims: Terms, source: Terms, indexes: list[_Index]) -> Iterator[Block]:
    """If the source has a claim's word anywhere, a sentence of that claim's block has it."""
    found = [index.look_up(claims.stem) for index in indexes]
    places, votes = (np.hstack(arrays) for arrays in zip(*found, strict=True))
    places = source.sentence[places]
    count = int(source.sentence[-1]) + 1
    for part in _parts(claims, _SHORTLISTED_WORDS):
        # Each claim adds up its words' votes. Each word then picks, of the source sentences that
        # it occurs in, the one with the highest total.
        pairs = claims.sentence[part, None] * count + places[part]
        distinct, pair = np.unique(pairs.ravel(), return_inverse=True)
        totals = np.bincount(pair, votes[part].ravel())
        best = np.where(votes[part] > 0, totals[pair].reshape(pairs.shape), 0).argmax(axis=1)
        picked = np.union1d(
            places[part][np.arange(len(best)), best],
            distinct[np.argsort(-totals, kind="stable")[:_RUNNERS_UP]] % count,
        )
        yield Block(claims[part], source[_words_in(picked, source.sentence)])


def _words_in(wanted: Ints, sentence_of: Ints) -> Ints:
    starts, ends = np.searchsorted(sentence_of, [wanted, wanted + 1])
    sizes = ends - starts
    return np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())


def _phrases(stems: Ints, length: int) -> np.ndarray:
    """Return a key for the `length` words that start at each word."""
    keys = stems.astype(np.uint64)
    for step in range(1, length):
        keys *= _MIXER
        keys[:-step] += stems[step:].astype(np.uint64)
    return keys
