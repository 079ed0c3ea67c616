"""Everything that one forward pass says about standard rows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Self

import numpy as np
import pyarrow as pa

from groundlens_ops.arrays import Floats, Ints, Mask
from groundlens_ops.detectors.entailment.model import Entailer
from groundlens_ops.detectors.sizing import is_long
from groundlens_ops.detectors.support.alignment import Alignment, Source, Text, align
from groundlens_ops.detectors.support.long_rows import LongRow, LongRowReader
from groundlens_ops.detectors.words import Words, split_words
from groundlens_ops.encoding import Encoded, Encoder, VectorCache
from groundlens_ops.geometry import indices
from groundlens_ops.geometry.distances import ZERO_LENGTH, cosine_similarity, unit

_SHORTEST_CLAIM = 3
# This fills an entailment model's window. Only padding or an endless word makes a sentence longer.
_MOST_SENTENCE_CHARACTERS = 2_500


@dataclass(frozen=True)
class Measurements:
    """Arrays with one entry a row. What needs a context is NaN or None without one.

    `question`, `response` and `prompt` are unit vectors; the prompt is question and context
    together. `unsourced` is the share of names and numbers that the question does not give.
    `contradictions` holds the log-odds for each sentence, where entailment was asked for.
    """

    direction: Floats
    magnitude: Floats
    question: Floats
    response: Floats
    prompt: Floats
    to_question: Floats
    to_context: Floats
    sgi: Floats
    unsourced: Floats
    tokens: Ints
    alignments: np.ndarray
    contradictions: np.ndarray

    def __len__(self) -> int:
        return len(self.magnitude)

    def __getitem__(self, rows: Ints | Mask) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    @property
    def has_context(self) -> Mask:
        return ~np.isnan(self.sgi)

    @property
    def degenerate(self) -> Mask:
        return self.magnitude < ZERO_LENGTH

    @property
    def topics(self) -> Floats:
        return np.hstack([self.response, self.question])

    @property
    def relevance(self) -> Floats:
        return cosine_similarity(self.response, self.prompt)


@dataclass(frozen=True)
class EncodedRows:
    """The costly half of measuring, apart so that it can run ahead of the other.

    The rows in `long_rows`, by position, are aligned already. `texts` has the texts of the others.
    """

    questions: list[str]
    responses: list[str]
    contexts: list[tuple[str, ...]]
    texts: dict[str, Encoded]
    long_rows: dict[int, LongRow]
    encoder: Encoder

    @classmethod
    def of(cls, rows: pa.Table, encoder: Encoder, vectors: VectorCache | None) -> Self:
        questions, responses = rows["question"].to_pylist(), rows["response"].to_pylist()
        contexts = list(map(tuple, rows["context"].to_pylist()))
        long, reader = is_long(rows), LongRowReader(encoder, vectors)
        long_rows = {
            i: reader.read(questions[i], responses[i], contexts[i])
            for i in np.flatnonzero(long).tolist()
        }
        others = np.flatnonzero(~long).tolist()
        compared = [
            text
            for i in others
            if contexts[i]
            for text in (questions[i], responses[i], *filter(str.strip, contexts[i]))
        ]
        plain = [column[i] for column in (questions, responses) for i in others]
        texts = encoder.encode(plain, with_tokens=compared, cache=vectors)
        return cls(questions, responses, contexts, texts, long_rows, encoder)

    def question(self, row: int) -> Encoded:
        long = self.long_rows.get(row)
        return long.question if long else self.texts[self.questions[row]]

    def response(self, row: int) -> Encoded:
        long = self.long_rows.get(row)
        return long.response if long else self.texts[self.responses[row]]


def measure(
    rows: EncodedRows, entailer: Entailer | None = None, entailed: Mask | None = None
) -> Measurements:
    """With an `entailer`, the `entailed` rows (by default all) get contradictions too."""
    shape = (len(rows.questions), rows.encoder.dimension)
    question, response = (
        np.array([encoded(i).vector for i in range(shape[0])], np.float32).reshape(shape)
        for encoded in (rows.question, rows.response)
    )
    context = np.zeros(shape, np.float32)
    alignments = np.full(shape[0], None)
    words = cache(split_words)
    for i, vector, alignment in _against_contexts(rows, words):
        context[i], alignments[i] = vector, alignment
    known = np.array(list(map(bool, rows.contexts)), bool)

    contradictions = np.full(shape[0], None)
    if entailer:
        chosen = np.flatnonzero(known if entailed is None else known & entailed).tolist()
        claims = {i: _claims(alignments[i]) for i in chosen}
        odds = entailer.contradiction(
            pair
            for i in chosen
            for pair in _pairs(rows.responses[i], rows.contexts[i], alignments[i], claims[i])
        )
        for i in chosen:
            contradictions[i] = np.full(len(claims[i]), -np.inf)
            contradictions[i][claims[i]], odds = np.split(odds, [claims[i].sum()])

    step = indices.displacement(question, response)
    return Measurements(
        direction=step.direction,
        magnitude=step.magnitude,
        question=unit(question),
        response=unit(response),
        prompt=unit(unit(question) + unit(context)),
        to_question=cosine_similarity(response, question),
        to_context=np.where(known, cosine_similarity(response, context), np.nan),
        sgi=np.where(known, indices.sgi(question, context, response), np.nan),
        unsourced=np.array(
            list(map(_unsourced, map(words, rows.responses), map(words, rows.questions)))
        ),
        tokens=np.array([rows.response(i).size for i in range(shape[0])], np.int64),
        alignments=alignments,
        contradictions=contradictions,
    )


def _unsourced(response: Words, question: Words) -> float:
    given = set(question.stem.tolist())
    new = sum(stem not in given for stem in response.stem[response.specific].tolist())
    return new / (len(response.stem) + 10)


def _against_contexts(
    rows: EncodedRows, words: Callable[[str], Words]
) -> Iterator[tuple[int, Floats, Alignment]]:
    """For each row with a context: its position, the context's vector, and the alignment."""
    sharing: dict[tuple[str, ...], list[int]] = {}
    for i, passages in enumerate(rows.contexts):
        if long := rows.long_rows.get(i):
            yield i, long.context.vector, long.alignment
        elif passages:
            sharing.setdefault(passages, []).append(i)

    def text(content: str) -> Text:
        return Text.of(words(content), rows.texts[content])

    # Word vectors are large, so only those of a passage that recurs are kept.
    uses, recurring = Counter(p for passages in sharing for p in passages), cache(text)
    for passages, members in sharing.items():
        filled = [(position, p) for position, p in enumerate(passages) if p.strip()]
        encoded = [rows.texts[passage] for _, passage in filled]
        vector = rows.encoder.pool([e.vector for e in encoded], [e.size for e in encoded])
        context = Source.of([(at, recurring(p) if uses[p] > 1 else text(p)) for at, p in filled])
        for i in members:
            question = Source.of([(0, text(rows.questions[i]))])
            yield i, vector, align(text(rows.responses[i]), question, context)


def _claims(alignment: Alignment) -> Mask:
    """Which sentences to put to the entailer: no fragments, if there is anything longer."""
    sizes = np.bincount(alignment.words["sentence"])
    return sizes >= min(_SHORTEST_CLAIM, sizes.max())


def _pairs(
    response: str, passages: Sequence[str], alignment: Alignment, claims: Mask
) -> Iterator[tuple[str, str]]:
    """(premise, claim) for each sentence that is one of the `claims`."""
    quote = cache(lambda passage, start, end: _sentence(passages[passage], start, end))
    for (start, end), sources in zip(
        alignment.sentences[claims].tolist(), alignment.sources[claims].tolist(), strict=True
    ):
        premise = " ".join(quote(*source) for source in sorted(set(map(tuple, sources))))
        yield premise, _sentence(response, start, end)


def _sentence(text: str, start: int, end: int) -> str:
    """With the signs that its first and last word leave out, such as $, % and the full stop."""
    before = text[max(start - 1, 0) : start].strip()
    sentence = before + text[start:end] + text[end : end + 3].split(" ")[0].split("\n")[0]
    if len(sentence) <= _MOST_SENTENCE_CHARACTERS:
        return sentence
    return " ".join(sentence.split())[:_MOST_SENTENCE_CHARACTERS]
