"""The rows that detectors measure, after the one pass of the encoder that they all share."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa

from groundlens_ops.arrays import Floats, Ints, Mask
from groundlens_ops.detectors.sizing import is_long
from groundlens_ops.detectors.words import Words, split_words
from groundlens_ops.encoding import Encoded, Encoder, VectorCache
from groundlens_ops.encoding.long_texts import LongText
from groundlens_ops.errors import InputError
from groundlens_ops.schema.columns import DETECTOR_INPUT, detector_inputs

Context = tuple[str, ...]
"""A row's passages. It is empty where the row has no context."""


@dataclass(frozen=True)
class Batch:
    """N rows: their texts, and the texts' vectors (N, n). A missing context has a vector of zeros.

    rows      Holds the columns that detectors ask for. Read them through `column`.
    encoded   By text, for the rows with a context: its tokens' vectors too. The rows that `is_long`
              marks have too many to hold, and are to be read through `LongText`.
    words     Splits a text into words, once however many detectors ask.
    measured  By name, what the detectors before this one measured on these rows.
    """

    rows: pa.Table
    questions: list[str]
    responses: list[str]
    contexts: list[Context]
    question_vectors: Floats
    response_vectors: Floats
    context_vectors: Floats
    response_tokens: Ints
    is_long: Mask
    encoded: Mapping[str, Encoded]
    words: Callable[[str], Words]
    encoder: Encoder
    cache: VectorCache | None
    measured: Mapping[str, pa.Table] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.questions)

    @property
    def has_context(self) -> Mask:
        return np.fromiter(map(bool, self.contexts), bool, len(self))

    def column(self, name: str) -> pa.ChunkedArray:
        """Return one of the detector's `input_columns`."""
        if DETECTOR_INPUT + name not in self.rows.column_names:
            raise InputError(f"The input has no column {name!r}, which a detector needs.")
        return self.rows[DETECTOR_INPUT + name]

    def take(self, rows: Ints) -> Self:
        """Return the rows at these positions."""
        positions = rows.tolist()
        return replace(
            self,
            rows=self.rows.take(rows) if self.rows.num_columns else self.rows,
            questions=[self.questions[i] for i in positions],
            responses=[self.responses[i] for i in positions],
            contexts=[self.contexts[i] for i in positions],
            question_vectors=self.question_vectors[rows],
            response_vectors=self.response_vectors[rows],
            context_vectors=self.context_vectors[rows],
            response_tokens=self.response_tokens[rows],
            is_long=self.is_long[rows],
            measured={name: table.take(rows) for name, table in self.measured.items()},
        )


def encode(rows: pa.Table, encoder: Encoder, cache: VectorCache | None) -> Batch:
    """Run the encoder over standard rows. This is most of the cost of scoring."""
    questions, responses = rows["question"].to_pylist(), rows["response"].to_pylist()
    contexts: list[Context] = list(map(tuple, rows["context"].to_pylist()))
    long = is_long(rows)
    ordinary = np.flatnonzero(~long).tolist()
    with_context = [
        text
        for i in ordinary
        if contexts[i]
        for text in (questions[i], responses[i], *filter(str.strip, contexts[i]))
    ]
    exchanges = [column[i] for column in (questions, responses) for i in ordinary]
    encoded = encoder.encode(exchanges, with_tokens=with_context, cache=cache)

    @functools.cache
    def context_vector(passages: Context) -> Floats:
        parts = [encoded[passage] for passage in filter(str.strip, passages)]
        return encoder.pool([part.vector for part in parts], [part.size for part in parts])

    vectors = np.zeros((3, len(rows), encoder.dimension), np.float32)
    tokens = np.zeros(len(rows), np.int64)
    for i, passages in enumerate(contexts):
        if long[i]:
            question, response, context = (
                LongText.of(texts).encode(encoder, cache)
                for texts in ([questions[i]], [responses[i]], passages)
            )
            vectors[2, i] = context.vector
        else:
            question, response = encoded[questions[i]], encoded[responses[i]]
            vectors[2, i] = context_vector(passages) if passages else 0
        vectors[0, i], vectors[1, i], tokens[i] = question.vector, response.vector, response.size
    return Batch(
        rows.select(detector_inputs(rows.column_names)),
        questions,
        responses,
        contexts,
        question_vectors=vectors[0],
        response_vectors=vectors[1],
        context_vectors=vectors[2],
        response_tokens=tokens,
        is_long=long,
        encoded=encoded,
        words=functools.cache(split_words),
        encoder=encoder,
        cache=cache,
    )
