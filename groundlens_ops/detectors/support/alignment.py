"""Match each word and sentence of a response with its source."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from groundlens_ops.arrays import Floats, Ints
from groundlens_ops.detectors.support.shortlist import Shortlist
from groundlens_ops.detectors.support.similarity import choose_sources, missingness, word_vectors
from groundlens_ops.detectors.words import LONGEST_SENTENCE, Words
from groundlens_ops.encoding import Encoded

# Coverage uses the first two. The third only adds to the premise that entailment is given.
_SOURCES_A_SENTENCE = 3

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
SENTENCE = np.dtype(
    [
        ("start", "i4"),
        ("end", "i4"),
        ("words", "i4"),
        # The context's sentences that cover it, the closest first, each as (passage, start, end).
        ("sources", "i4", (_SOURCES_A_SENTENCE, 3)),
    ]
)

# A similarity matrix of this many cells takes 64 MB.
_MOST_CELLS = 2**24
# Choosing sources takes memory in proportion to the square of the sentences in a block.
_MOST_SENTENCES_A_BLOCK = 256
# Comparing this many pairs of words takes about as long as encoding the texts that have them.
_MOST_PAIRS = 2**27
# Of a source that is read in parts, this many words keep their vectors, in 50 MB.
_MOST_VECTORS = 2**15


@dataclass(frozen=True)
class Text:
    """Words with their unit vectors (W, h)."""

    words: Words
    vectors: Floats

    @classmethod
    def of(cls, words: Words, encoded: Encoded) -> "Text":
        assert encoded.offsets is not None
        return cls(words, word_vectors(encoded.tokens, encoded.offsets, words.spans))


@dataclass(frozen=True)
class Source:
    """A question, or a context's passages end to end.

    `sentences` (S, 3) holds passage, start and end. `vectors` has a row for each word, or, if
    `kept` is given, for the words at those positions. The others can match by their stem only.
    """

    stem: Ints
    first_words: Ints
    sentences: Ints
    vectors: Floats
    kept: Ints | None = None

    @classmethod
    def of(cls, passages: Sequence[tuple[int, Text]]) -> "Source":
        first_words, sentences, before = [], [], 0
        for position, passage in passages:
            first, spans = passage.words.sentences()
            first_words.append(first + before)
            sentences.append(np.column_stack([np.full(len(first), position), spans]))
            before += len(passage.vectors)
        vectors = [passage.vectors for _, passage in passages]
        return cls(
            np.concatenate([passage.words.stem for _, passage in passages]),
            np.concatenate(first_words),
            np.concatenate(sentences),
            vectors[0] if len(vectors) == 1 else np.concatenate(vectors),
        )

    def excerpt(self, sentences: Ints) -> "Source":
        """Only these sentences, with a vector of zeros for each word that has none."""
        words, first_words = _words_in(sentences, self.first_words, len(self.stem))
        if self.kept is None:
            vectors = self.vectors[words]
        else:
            rows = np.minimum(np.searchsorted(self.kept, words), len(self.kept) - 1)
            vectors = self.vectors[rows]
            vectors[self.kept[rows] != words] = 0.0
        return Source(self.stem[words], first_words, self.sentences[sentences], vectors)


@dataclass(frozen=True)
class Alignment:
    """One response against its source: its `WORD` and `SENTENCE` records."""

    words: np.ndarray
    sentences: np.ndarray


def align(response: Text, question: Source, context: Source) -> Alignment:
    """Compare every word of the response with the question's and the context's words."""
    words = response.words
    nearest, covered, chosen = [], [], []
    for part, source in _comparisons(words, context):
        similarity = _similarity(response, part, source)
        by_sentence = np.maximum.reduceat(similarity, source.first_words, axis=1)
        nearest.append(by_sentence.max(axis=1))
        sentence = words.sentence[part] - words.sentence[part.start]
        picks, levels = choose_sources(
            by_sentence, words.weight[part], sentence, _SOURCES_A_SENTENCE
        )
        chosen.append(source.sentences[picks])
        covered.append(levels[1])  # a claim may join two source sentences, but hardly more
    asked = np.concatenate(
        [_similarity(response, *pair).max(axis=1) for pair in _comparisons(words, question)]
    )

    table = np.empty(len(words.stem), WORD)
    table["start"], table["end"] = words.spans.T
    table["stem"], table["weight"] = words.stem, words.weight
    table["sentence"], table["number"] = words.sentence, words.number
    table["missing"] = missingness(np.maximum(np.concatenate(nearest), asked))
    table["uncovered"] = 1 - np.concatenate(covered)
    first_use = np.zeros(len(table), bool)
    first_use[np.unique(words.stem, return_index=True)[1]] = True
    table["specific"] = words.specific & first_use

    sentences = np.empty(words.sentence[-1] + 1, SENTENCE)
    sentences["start"], sentences["end"] = words.sentences()[1].T
    sentences["words"], sentences["sources"] = np.bincount(words.sentence), np.concatenate(chosen)
    return Alignment(table, sentences)


def promising_words(response: Words, stems: Ints, first_words: Ints) -> Ints:
    """The positions, in order, of the source words whose vectors are worth keeping."""
    if len(stems) <= _MOST_VECTORS:
        return np.arange(len(stems))
    sizes = np.diff(first_words, append=len(stems))
    best = _leading(Shortlist.of(response, stems, sizes).ranking, sizes, _MOST_VECTORS)
    return _words_in(np.sort(best), first_words, len(stems))[0]


def _comparisons(response: Words, source: Source) -> Iterator[tuple[slice, Source]]:
    """Blocks of whole response sentences, each with the part of the source to compare it with.

    That is the whole source, unless the texts are long. Then it is the block's shortlist, plus as
    many of the sentences most like the whole response as there is time for.
    """
    length, affordable = len(source.stem), _MOST_PAIRS // len(response.stem)
    if length <= min(affordable, len(source.vectors)):
        step = min(max(_MOST_CELLS // (LONGEST_SENTENCE * length), 1), _MOST_SENTENCES_A_BLOCK)
        starts = response.first_words()[::step].tolist()
        for start, end in pairwise([*starts, len(response.stem)]):
            yield slice(start, end), source
        return
    sizes = np.diff(source.first_words, append=length)
    shortlist = Shortlist.of(response, source.stem, sizes)
    common = _leading(shortlist.ranking, sizes, min(affordable, _MOST_VECTORS))
    for part, sentences in shortlist.blocks:
        yield part, source.excerpt(np.union1d(sentences, common))


def _leading(sentences: Ints, sizes: Ints, most_words: int) -> Ints:
    """The first of `sentences`, as many as have at most `most_words` together."""
    return sentences[np.cumsum(sizes[sentences]) <= most_words]


def _words_in(sentences: Ints, first_words: Ints, length: int) -> tuple[Ints, Ints]:
    """The positions of these sentences' words, and where among those each sentence starts."""
    last = sentences == len(first_words) - 1
    starts = first_words[sentences]
    sizes = np.where(last, length, first_words.take(sentences + 1, mode="clip")) - starts
    places = np.cumsum(sizes) - sizes
    return np.repeat(starts - places, sizes) + np.arange(sizes.sum()), places


def _similarity(response: Text, part: slice, source: Source) -> Floats:
    """1 for the same stem, else the cosine, kept under 1. No number resembles another."""
    similarity = response.vectors[part] @ source.vectors.T
    np.clip(similarity, 0.0, 0.99, out=similarity)
    similarity[response.words.number[part]] = 0.0
    similarity[response.words.stem[part, None] == source.stem] = 1.0
    return similarity
