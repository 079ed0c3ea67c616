"""Everything that one forward pass says about standard rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.encoding import Encoded, Encoder, Entailer, VectorCache
from groundlens_ops.geometry import indices
from groundlens_ops.geometry.distances import ZERO_LENGTH, Floats, cosine_similarity, unit
from groundlens_ops.geometry.heldout import Ints, Mask
from groundlens_ops.signals.alignment import Alignment, Context, Text, align
from groundlens_ops.signals.words import Words, split_words

# Token vectors take about 400 bytes a character while a batch is worked on.
MOST_CHARACTERS = 400_000
_SHORTEST_CLAIM = 3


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
    """The costly half of measuring, apart so that it can run ahead of the other."""

    questions: list[str]
    responses: list[str]
    contexts: list[tuple[str, ...]]
    texts: dict[str, Encoded]
    encoder: Encoder

    @classmethod
    def of(cls, rows: pa.Table, encoder: Encoder, vectors: VectorCache | None) -> Self:
        questions, responses = rows["question"].to_pylist(), rows["response"].to_pylist()
        contexts = list(map(tuple, rows["context"].to_pylist()))
        compared = [
            text
            for question, response, passages in zip(questions, responses, contexts, strict=True)
            if passages
            for text in (question, response, *filter(str.strip, passages))
        ]
        texts = encoder.encode(questions + responses, with_tokens=compared, cache=vectors)
        return cls(questions, responses, contexts, texts, encoder)


def measure(
    rows: EncodedRows, entailer: Entailer | None = None, entailed: Mask | None = None
) -> Measurements:
    """With an `entailer`, the `entailed` rows (by default all) get contradictions too."""
    shape = (len(rows.questions), rows.encoder.dimension)
    question, response = (
        np.array([rows.texts[text].vector for text in texts], np.float32).reshape(shape)
        for texts in (rows.questions, rows.responses)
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
        claims = [_claims(rows.responses[i], rows.contexts[i], alignments[i]) for i in chosen]
        odds = iter(entailer.contradiction([pair for row in claims for pair in row if pair]))
        for i, row in zip(chosen, claims, strict=True):
            contradictions[i] = np.array([next(odds) if pair else -np.inf for pair in row])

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
        tokens=np.array([rows.texts[text].size for text in rows.responses], np.int64),
        alignments=alignments,
        contradictions=contradictions,
    )


def slices(
    rows: pa.Table, characters: Callable[[], float] = lambda: MOST_CHARACTERS
) -> Iterator[pa.Table]:
    """The rows in order, about `characters()` of text at a time. A shared context counts once."""
    context = pc.binary_join(rows["context"].combine_chunks(), "").dictionary_encode()
    context_sizes = pc.utf8_length(context.dictionary).to_numpy()
    sizes = pc.add(pc.utf8_length(rows["question"]), pc.utf8_length(rows["response"])).to_numpy()
    start, room, seen = 0, characters(), set()
    for i, (size, code) in enumerate(zip(sizes.tolist(), context.indices.to_pylist(), strict=True)):
        room -= size + (0 if code in seen else context_sizes[code])
        seen.add(code)
        if room <= 0 or i + 1 == len(rows):
            yield rows.slice(start, i + 1 - start)
            start, room, seen = i + 1, characters(), set()


def _unsourced(response: Words, question: Words) -> float:
    given = set(question.stem.tolist())
    new = sum(stem not in given for stem in response.stem[response.specific].tolist())
    return new / (len(response.stem) + 10)


def _against_contexts(
    rows: EncodedRows, words: Callable[[str], Words]
) -> Iterator[tuple[int, Floats, Alignment]]:
    """For each row with a context: its position, the context's vector, and the alignment."""
    text = cache(lambda content: Text.of(words(content), rows.texts[content]))
    sharing: dict[tuple[str, ...], list[int]] = {}
    for i, passages in enumerate(rows.contexts):
        if passages:
            sharing.setdefault(passages, []).append(i)
    for passages, members in sharing.items():
        filled = [(position, p) for position, p in enumerate(passages) if p.strip()]
        encoded = [rows.texts[passage] for _, passage in filled]
        vector = rows.encoder.pool([e.vector for e in encoded], [e.size for e in encoded])
        context = Context.of([(position, text(passage)) for position, passage in filled])
        for i in members:
            response = Text.of(words(rows.responses[i]), rows.texts[rows.responses[i]])
            yield i, vector, align(response, text(rows.questions[i]), context)


def _claims(
    response: str, passages: Sequence[str], alignment: Alignment
) -> list[tuple[str, str] | None]:
    """(premise, claim) for each sentence. None for a fragment, if there is anything longer."""
    sizes = np.bincount(alignment.words["sentence"])
    shortest = min(_SHORTEST_CLAIM, sizes.max())
    return [
        (
            " ".join(_sentence(passages[p], a, b) for p, a, b in sorted(set(map(tuple, sources)))),
            _sentence(response, start, end),
        )
        if size >= shortest
        else None
        for size, (start, end), sources in zip(
            sizes, alignment.sentences.tolist(), alignment.sources.tolist(), strict=True
        )
    ]


def _sentence(text: str, start: int, end: int) -> str:
    """With the signs that its first and last word leave out, such as $, % and the full stop."""
    before = text[max(start - 1, 0) : start].strip()
    return before + text[start:end] + text[end : end + 3].split(" ")[0].split("\n")[0]
