"""A batch's answers and contexts, as the words and values that are to be compared."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cache, cached_property
from typing import Self

import numpy as np

from groundlens_ops.arrays import Floats, Ints, Mask
from groundlens_ops.detectors.claims import Reading, read_passage
from groundlens_ops.detectors.spelling import joined_form
from groundlens_ops.detectors.values import VALUE, find_values
from groundlens_ops.detectors.words import Words, split_words

NO_VALUE = -1
# A negation bears on this many words after it, unless a comma or the like comes first.
_NEGATION_REACH = 4
# Stands in for a text of signs alone, so that every text has a word.
_BLANK = "blank"
# The same for a passage. One rare letter backs nothing, and its offsets lie within any passage.
_BLANK_PASSAGE = "\N{LINEAR B SYLLABLE B008 A}"
_HAS_WORD = re.compile(r"[A-Za-z0-9]")


class Verdict(IntEnum):
    """What a line of a JSON context says of its key."""

    NONE = 0
    YES = 1
    NO = 2
    UNKNOWN = 3


_VERDICT = re.compile(r": (yes|no|unknown)$", re.MULTILINE)


@dataclass(frozen=True)
class Terms:
    """What matching needs of each word. The first five are its `TRAITS`.

    joined    (W, 3) The `form` of the word and the next one written as one, and those of the
              initials of two and of three words from it on. 0 where there is none.
    value     The position of the value that the word is part of, or `NO_VALUE`.
    negated   Whether a negation, or its line's verdict, denies it.
    """

    form: Ints
    stem: Ints
    prefix: Ints
    entry: Ints
    weight: Floats
    joined: Ints
    sentence: Ints
    value: Ints
    is_name: Mask
    negation: Mask
    negated: Mask
    verdict: Ints

    def __len__(self) -> int:
        return len(self.stem)

    def __getitem__(self, words: slice | Ints) -> Self:
        return type(self)(*(column[words] for column in vars(self).values()))


@dataclass(frozen=True)
class Texts:
    """Several texts' words and `VALUE` records, end to end. `edges` bound each text's words."""

    words: Words
    values: np.ndarray
    terms: Terms
    edges: Ints

    @classmethod
    def of(cls, texts: Sequence[str], *, whole_values: bool) -> Self:
        """With `whole_values`, a value such as "1.5 million euros" is one word."""
        texts = [text if _has_words(text) else _BLANK for text in texts]
        words, found = split_words(texts), list(map(find_values, texts))
        values = np.array([value for of_text in found for value in of_text], VALUE)
        for edge in ("start", "end"):
            values[edge] += np.repeat(words.text_starts[:-1], list(map(len, found)))
        value = _holding(values["start"], values["end"], words)
        if whole_values:
            kept = (value == NO_VALUE) | (np.diff(value, prepend=NO_VALUE) != 0)
            words, value = words.where(kept), value[kept]
            at = np.flatnonzero(value != NO_VALUE)
            words.start[at], words.end[at] = values["start"][value[at]], values["end"][value[at]]
        terms = _terms(words, value, _verdicts("\n".join(texts), words))
        return cls(words, values, terms, np.searchsorted(words.text, np.arange(len(texts) + 1)))

    @cached_property
    def sentence_edges(self) -> Ints:
        """The position of each sentence's first word, and then the number of words."""
        return np.append(np.flatnonzero(self.words.opens_sentence), len(self.words))

    def locate(self, first: Ints, last: Ints) -> tuple[Ints, Ints, Ints]:
        """Return the text that has each of these runs of words, and the run's offsets in it."""
        text = self.words.text[first]
        origin = self.words.text_starts[text]
        return text, self.words.start[first] - origin, self.words.end[last] - origin

    def locate_sentences(self, sentences: Ints) -> tuple[Ints, Ints, Ints]:
        return self.locate(self.sentence_edges[sentences], self.sentence_edges[sentences + 1] - 1)

    def within(self, ranges: Sequence[Sequence[tuple[int, int]]]) -> Mask:
        """Return which words lie in one of their text's ranges, which are in order."""
        starts = self.words.text_starts.tolist()
        flat = [
            (at + a, at + b) for at, pairs in zip(starts, ranges, strict=False) for a, b in pairs
        ]
        start, end = np.array(flat, np.int64).reshape(-1, 2).T
        return _holding(start, end, self.words) != NO_VALUE


@dataclass(frozen=True)
class Contexts:
    """The distinct contexts of a batch. `texts` has their passages, each context's in a run.

    of_row     Each row's context.
    owners     Each passage's context.
    positions  Each passage's place in its context.
    """

    texts: Texts
    readings: list[Reading]
    of_row: Ints
    owners: Ints
    positions: Ints

    @classmethod
    def of(cls, contexts: Sequence[tuple[str, ...]]) -> Self:
        distinct: dict[tuple[str, ...], int] = {}
        of_row = [distinct.setdefault(context, len(distinct)) for context in contexts]
        read, readings, places = cache(read_passage), [], []
        for owner, passages in enumerate(distinct):
            first_places: dict[str, int] = {}
            for position, passage in enumerate(passages):
                if passage.strip() and first_places.setdefault(passage, position) == position:
                    readings.append(read(passage))
                    places.append((owner, position))
        worded = [r.text if _has_words(r.text) else _BLANK_PASSAGE for r in readings]
        texts = Texts.of(worded, whole_values=False)
        return cls(texts, readings, np.array(of_row), *np.array(places).T)

    @cached_property
    def edges(self) -> Ints:
        """The position of each context's first word, and then the number of words."""
        return self.texts.edges[np.searchsorted(self.owners, np.arange(self.owners[-1] + 2))]


def _has_words(text: str) -> bool:
    return bool(_HAS_WORD.search(text)) or any(c.isalpha() or c.isdecimal() for c in text)


def _holding(start: Ints, end: Ints, words: Words) -> Ints:
    """Return for each word the range that it overlaps, or `NO_VALUE`."""
    last = np.searchsorted(start, words.end) - 1
    return np.where(np.append(end, 0)[last] > words.start, last, NO_VALUE)


def _verdicts(joined_texts: str, words: Words) -> Ints:
    """Return for each word the `Verdict` with which its line ends."""
    by_sentence = np.zeros(words.sentence[-1] + 1, np.int8)
    found = [(m.start(1), Verdict[m[1].upper()]) for m in _VERDICT.finditer(joined_texts)]
    at, verdict = np.array(found, np.int64).reshape(-1, 2).T
    by_sentence[words.sentence[np.searchsorted(words.start, at, side="right") - 1]] = verdict
    return by_sentence[words.sentence]


def _terms(words: Words, value: Ints, verdict: Ints) -> Terms:
    traits, is_value = words.traits, value != NO_VALUE
    copied = {field.name: traits[field.name].copy() for field in fields(Terms)[:5]}
    copied["weight"][is_value], copied["entry"][is_value & traits["number"]] = 1.0, 0
    place, negation = np.arange(len(words)), traits["negation"].copy()
    last_negation = np.maximum.accumulate(np.where(negation, place, -1))
    last_pause = np.maximum.accumulate(place * words.after_pause)
    negated = (last_negation >= last_pause) & (place - last_negation <= _NEGATION_REACH)
    return Terms(
        **copied,
        joined=_joined(words),
        sentence=words.sentence,
        value=value,
        is_name=words.is_name & ~is_value,
        negation=negation,
        negated=negated | (verdict == Verdict.NO),
        verdict=verdict,
    )


def _joined(words: Words) -> Ints:
    def ahead(trait: str, steps: int) -> np.ndarray:
        return np.roll(words.traits[trait], -steps)

    def in_name(steps: int) -> Mask:
        return ahead("capitalised", steps) & (np.roll(words.sentence, -steps) == words.sentence)

    compound = joined_form(ahead("form", 0), ahead("form", 1), ahead("shift", 1))
    of_two, are_two = joined_form(ahead("initial", 0), ahead("initial", 1)), in_name(0) & in_name(1)
    of_three = joined_form(of_two, ahead("initial", 2))
    no_pause = ~np.roll(words.after_pause, -1)
    return np.column_stack(
        [compound * no_pause, of_two * are_two, of_three * (are_two & in_name(2))]
    )
