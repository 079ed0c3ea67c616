"""Align a row whose token vectors would not fit in memory together.

Its texts are read a part at a time. Vectors are kept for all words of the response, but only for
the most promising words of the question and the context.
"""

from collections.abc import Sequence

import numpy as np

from groundlens_ops.arrays import Floats, Ints
from groundlens_ops.detectors.batch import Batch
from groundlens_ops.detectors.support.alignment import (
    Alignment,
    Source,
    Text,
    align,
    promising_words,
)
from groundlens_ops.detectors.support.similarity import word_vectors
from groundlens_ops.detectors.words import Words, split_words
from groundlens_ops.encoding.long_texts import LongText


def align_long_row(batch: Batch, row: int) -> Alignment:
    words = batch.words(batch.responses[row])
    vectors = _word_vectors(LongText.of([batch.responses[row]]), words.spans, batch)
    question = _source([batch.questions[row]], words, batch)
    return align(Text(words, vectors), question, _source(batch.contexts[row], words, batch))


def _source(passages: Sequence[str], response: Words, batch: Batch) -> Source:
    """Read the passages as the lines of one text, in which a line break ends a sentence."""
    lines = LongText.of(passages)
    words = split_words(lines.text)
    first_words, spans = words.sentences()
    line = np.searchsorted(lines.starts, spans[:, 0], side="right") - 1
    spans = np.minimum(spans - lines.starts[line, None], lines.lengths[line, None])
    sentences = np.column_stack([lines.positions[line], spans]).astype(np.int32)

    kept = promising_words(response, words.stem, first_words)
    vectors = _word_vectors(lines, words.spans[kept], batch)
    return Source(words.stem, first_words, sentences, vectors, kept)


def _word_vectors(text: LongText, spans: Ints, batch: Batch) -> Floats:
    """Return the vectors of the words at `spans`. The parts come from the batch's cache."""
    vectors = None
    for start, end, part in text.encode_parts(batch.encoder, batch.cache):
        assert part.offsets is not None
        tokens = part.tokens
        if vectors is None:
            vectors = np.zeros((len(spans), tokens.shape[1]), np.float32)
        inside = slice(*np.searchsorted(spans[:, 0], np.array([start, end], spans.dtype)))
        if inside.start < inside.stop:
            vectors[inside] = word_vectors(tokens, part.offsets, spans[inside] - start)
    assert vectors is not None
    return vectors
