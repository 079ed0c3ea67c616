"""Measure a row whose token vectors would not fit in memory together.

Its texts are encoded a part at a time. Vectors are kept for all words of the response, but only
for the most promising words of the question and the context.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from groundlens_ops.arrays import Floats, Ints
from groundlens_ops.detectors.support.alignment import (
    Alignment,
    Source,
    Text,
    align,
    promising_words,
)
from groundlens_ops.detectors.support.shortfall import word_vectors
from groundlens_ops.detectors.words import Words, split_words
from groundlens_ops.encoding import Encoded, Encoder, VectorCache

# This fills many windows of the model, and its token vectors take under 100 MB in any script.
_PART_CHARACTERS = 20_000
# Each part has a fixed cost, so passages beyond this number are encoded as running text.
_MOST_SEPARATE_PASSAGES = 5_000


@dataclass(frozen=True)
class LongRow:
    """What is left of a long row once it is read. The texts have no token vectors."""

    question: Encoded
    response: Encoded
    context: Encoded
    alignment: Alignment


@dataclass(frozen=True)
class LongRowReader:
    encoder: Encoder
    cache: VectorCache | None

    def read(self, question: str, response: str, passages: Sequence[str]) -> LongRow:
        words = split_words(response)
        encoded_response, vectors = self._encode(response, [0], words.spans)
        encoded_question, asked = self._source([question], words)
        encoded_context, context = self._source(passages, words)
        alignment = align(Text(words, vectors), asked, context)
        return LongRow(encoded_question, encoded_response, encoded_context, alignment)

    def _source(self, passages: Sequence[str], response: Words) -> tuple[Encoded, Source]:
        """The passages are read as the lines of one text, since a line break ends a sentence."""
        positions = np.flatnonzero([bool(passage.strip()) for passage in passages])
        text = "\n".join(filter(str.strip, passages))
        lengths = np.fromiter(map(len, filter(str.strip, passages)), np.int32)
        starts = np.cumsum(lengths + 1) - (lengths + 1)

        words = split_words(text)
        first_words, spans = words.sentences()
        passage = np.searchsorted(starts, spans[:, 0], side="right") - 1
        spans = np.minimum(spans - starts[passage, None], lengths[passage, None])
        sentences = np.column_stack([positions[passage], spans]).astype(np.int32)

        kept = promising_words(response, words.stem, first_words)
        breaks = starts.tolist() if len(starts) <= _MOST_SEPARATE_PASSAGES else [0]
        encoded, vectors = self._encode(text, breaks, words.spans[kept])
        return encoded, Source(words.stem, first_words, sentences, vectors, kept)

    def _encode(self, text: str, breaks: Sequence[int], spans: Ints) -> tuple[Encoded, Floats]:
        """The text's vector, and the vectors of the words at `spans`. No part crosses a break."""
        part_vectors, sizes, vectors = [], [], None
        for _, group in groupby(_parts(text, breaks), lambda part: part[0] // _PART_CHARACTERS):
            parts = {edges: text[slice(*edges)] for edges in group}
            found = self.encoder.encode([], with_tokens=parts.values(), cache=self.cache)
            for (start, end), part in parts.items():
                encoded = found[part]
                assert encoded.offsets is not None
                tokens = encoded.tokens
                if vectors is None:
                    vectors = np.zeros((len(spans), tokens.shape[1]), np.float32)
                inside = slice(*np.searchsorted(spans[:, 0], np.array([start, end], spans.dtype)))
                if inside.start < inside.stop:
                    vectors[inside] = word_vectors(tokens, encoded.offsets, spans[inside] - start)
                part_vectors.append(encoded.vector)
                sizes.append(encoded.size)
        assert vectors is not None
        return Encoded(self.encoder.pool(part_vectors, sizes), sum(sizes)), vectors


def _parts(text: str, breaks: Sequence[int]) -> Iterator[tuple[int, int]]:
    """The start and end of each part. A long passage is cut at a line end or space if it can be."""
    for start, following in pairwise([*breaks, len(text) + 1]):
        end = following - 1
        while end - start > _PART_CHARACTERS:
            latest = start + _PART_CHARACTERS
            gaps = (text.rfind(gap, latest - _PART_CHARACTERS // 2, latest) + 1 for gap in "\n ")
            cut = next(filter(None, gaps), latest)
            yield start, cut
            start = cut
        yield start, end
