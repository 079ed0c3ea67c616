"""Find the source sentences that are worth comparing with each part of a response.

Comparing every word with every other takes time in proportion to the product of the two lengths.
For long texts, an index of the source's phrases narrows the comparison to a shortlist.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from groundlens_ops.arrays import Ints
from groundlens_ops.detectors.words import Words

# Single words guarantee that every shared stem is found. Longer phrases tell sentences apart where
# each word is common, as characters are in Chinese.
_PHRASE_LENGTHS = (1, 2, 4)
# A phrase that occurs more often than this says little about where a claim comes from.
_PLACES_A_PHRASE = 16
# Larger blocks share longer shortlists, and smaller ones spend their time in Python.
_BLOCK_WORDS = 64
# Any large odd number mixes several 32-bit stems into one 64-bit key.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Shortlist:
    """The source sentences that share the most phrases with a response.

    Each of `blocks` pairs the words of some whole response sentences with their likely sources. If
    the source has a word's stem anywhere, one of those sentences has it. `ranking` lists all source
    sentences, starting with those that share the most with the whole response.
    """

    blocks: list[tuple[slice, Ints]]
    ranking: Ints

    @classmethod
    def of(cls, response: Words, stems: Ints, sentence_sizes: Ints) -> "Shortlist":
        """The source is given as its words' stems and the number of words in each sentence."""
        count = len(sentence_sizes)
        sentence_of = np.repeat(np.arange(count, dtype=np.int32), sentence_sizes)
        found = [_look_up(response.stem, stems, sentence_of, size) for size in _PHRASE_LENGTHS]
        places, votes = (np.hstack(arrays) for arrays in zip(*found, strict=True))

        blocks, merit = [], np.zeros(count)
        for part in _blocks(response):
            # Each sentence of the response adds up its words' votes. Each word then picks, of the
            # source sentences that it occurs in, the one with the highest total.
            pairs = response.sentence[part, None] * count + places[part]
            pair = np.unique(pairs.ravel(), return_inverse=True)[1]
            totals = np.bincount(pair, votes[part].ravel())[pair].reshape(pairs.shape)
            best = np.where(votes[part] > 0, totals, 0).argmax(axis=1)
            picked = np.unique(places[part][np.arange(len(best)), best])
            blocks.append((part, picked))
            np.add.at(merit, places[part], votes[part])
            merit[picked] += 1
        return cls(blocks, np.argsort(-merit, kind="stable"))


def _look_up(
    wanted: Ints, stems: Ints, sentence_of: Ints, length: int
) -> tuple[np.ndarray, np.ndarray]:
    """For the phrase that starts at each wanted word: source sentences, and a vote for each.

    Both have the shape (words, places). A rarer phrase has a larger vote; an unused place has 0.
    """
    keys, asked = _phrases(stems, length), _phrases(wanted, length)
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    first = np.searchsorted(keys, asked)[:, None]
    uses = np.searchsorted(keys, asked, side="right")[:, None] - first
    place = np.arange(_PLACES_A_PHRASE)
    votes = (place < uses) / np.maximum(uses, 1)
    return sentence_of[order.take(first + place, mode="clip")], votes.astype(np.float32)


def _phrases(stems: Ints, length: int) -> np.ndarray:
    """A key for the `length` words that start at each word."""
    keys = stems.astype(np.uint64)
    for step in range(1, length):
        keys *= _MIXER
        keys[:-step] += stems[step:].astype(np.uint64)
    return keys


def _blocks(response: Words) -> Iterator[slice]:
    first = response.first_words()
    starts = first[np.diff(first // _BLOCK_WORDS, prepend=-1) > 0]
    return (slice(*edges) for edges in pairwise([*starts.tolist(), len(response.stem)]))
