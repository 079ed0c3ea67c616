"""Describe each word of a batch's answers by the numbers that the network reads."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from groundlens_ops.arrays import Floats, Ints, Mask
from groundlens_ops.detectors import word_order
from groundlens_ops.detectors.claims import Reading
from groundlens_ops.detectors.lexicon import UNKNOWN
from groundlens_ops.detectors.support.blocks import Block, blocks
from groundlens_ops.detectors.support.matching import Features, match
from groundlens_ops.detectors.support.texts import NO_VALUE, Contexts, Texts
from groundlens_ops.detectors.values import Kind, relate
from groundlens_ops.detectors.words import split_words

# Values are compared many blocks at a time, which is far quicker, up to about this many pairs.
_PAIRS_AT_ONCE = 100_000
# As `matching` scales it: the other value's sentence backs a fair part of the words around.
_BACKED_RIVAL = 0.45


@dataclass(frozen=True)
class Described:
    """The W words of N answers, with their `features` by name, and their claims' `sources`.

    `sources` has a row for each sentence of `answers`, with sentences of `contexts`. Labels are
    not `judged`: they help to find a claim's source, but claim nothing themselves.
    """

    answers: Texts
    contexts: Contexts
    features: Features
    sources: Ints
    judged: Mask

    @classmethod
    def of(
        cls,
        questions: Sequence[str],
        claims: Sequence[Reading],
        contexts: Sequence[tuple[str, ...]],
    ) -> Self:
        answers = Texts.of([reading.text for reading in claims], whole_values=True)
        passages = Contexts.of(contexts)
        names: list[str] = []
        columns, sources = [], []
        for block, relations in _with_relations(blocks(answers, passages), answers, passages.texts):
            found = match(block, relations)
            names = list(found.features)
            columns.append(np.array(list(found.features.values()), np.float32))
            sources.append(found.sources)
        features = dict(zip(names, np.hstack(columns), strict=True))

        is_label = answers.within([reading.labels for reading in claims])
        judged = ~is_label | (answers.terms.value != NO_VALUE)
        judged |= (np.add.reduceat(judged, answers.edges[:-1]) == 0)[answers.words.text]
        features |= _own_features(answers, questions) | {"label": ~judged}
        # A value that only the question gives is no support where the context gives another.
        rival_value = np.maximum(features["value_other"], features["value_misstated"])
        replaces_value = features["value"] & (features["stands_in_for_value"] > 0)
        features["in_question"] &= (rival_value < _BACKED_RIVAL) & ~replaces_value
        features |= _claim_features(answers, features, judged)
        return cls(answers, passages, features, np.concatenate(sources), judged)

    def matrix(self, names: Sequence[str]) -> Floats:
        """Return these features side by side, as (W, names)."""
        return np.array([self.features[name] for name in names], np.float32).T


def _with_relations(
    all_blocks: Iterable[Block], answers: Texts, passages: Texts
) -> Iterator[tuple[Block, Ints]]:
    """Yield each block, with the relations between the values that its two sides' words are in."""
    waiting: list[tuple[Block, Ints, Ints]] = []

    def related() -> Iterator[tuple[Block, Ints]]:
        claimed = np.concatenate([own.repeat(len(other)) for _, own, other in waiting])
        given = np.concatenate(
            [other[None].repeat(len(own), 0).ravel() for _, own, other in waiting]
        )
        relations, start = relate(answers.values.take(claimed), passages.values.take(given)), 0
        for block, own, other in waiting:
            end = start + len(own) * len(other)
            yield block, relations[start:end].reshape(len(own), len(other))
            start = end
        waiting.clear()

    pairs = 0
    for block in all_blocks:
        own, other = (side.value[side.value != NO_VALUE] for side in (block.claims, block.source))
        waiting.append((block, own, other))
        pairs += len(own) * len(other) + len(block.source) // 10
        if pairs > _PAIRS_AT_ONCE:
            yield from related()
            pairs = 0
    if waiting:
        yield from related()


def _own_features(answers: Texts, questions: Sequence[str]) -> Features:
    """What kind of word is it, and does the question have it?"""
    words, terms = answers.words, answers.terms
    is_value = terms.value != NO_VALUE
    values = np.append(answers.values, np.zeros(1, answers.values.dtype))[terms.value]
    first_use = np.zeros(len(words), bool)
    first_use[np.unique(words.keys("stem"), return_index=True)[1]] = True
    return {
        "weight": terms.weight,
        "unknown": (terms.entry == UNKNOWN) & ~is_value,
        "name": terms.is_name,
        "capitalised": words.traits["capitalised"] & ~is_value,
        "value": is_value,
        "plain_number": is_value & (values["kind"] == Kind.PLAIN),
        "hedged": values["hedged"],
        "spelled": values["spelled"],
        "ordinal": values["kind"] == Kind.ORDINAL,
        "first_use": first_use,
        "negation": terms.negation,
        "negated": terms.negated,
        "opens_claim": words.opens_sentence,
        "fluency": np.clip(word_order.fluency(words) / 4, -1, 1),
        "in_question": np.isin(words.keys("stem"), split_words(questions).keys("stem")),
    }


def _claim_features(answers: Texts, features: Features, judged: Mask) -> Features:
    """How much does the word's claim lack, and is the answer English, with its words in order?

    Nothing else describes the whole answer or the context's length. With such features a network
    learns to tell its training sets apart, and does far worse on any other.
    """
    words, weight = answers.words, features["weight"] * judged
    missing = weight * (1 - np.maximum(features["in_context"], features["in_question"]))
    in_claim, sentence = np.bincount(words.sentence, missing), words.sentence
    unknown = words.sum_by_text(features["unknown"]) / words.sum_by_text()
    # The added words keep a short answer from seeming disordered by chance.
    fluency = words.sum_by_text(features["fluency"]) / (words.sum_by_text() + 5)
    return {
        "missing": missing,
        "claim_missing": np.log1p(in_claim)[sentence] / 2,
        "claim_missing_share": (in_claim / (np.bincount(sentence, weight) + 1))[sentence],
        "claim_has_negation": (np.bincount(sentence, features["negation"]) > 0)[sentence],
        "answer_unknown": unknown[words.text],
        "answer_disorder": np.clip(-6 * fluency, 0, 1)[words.text],
    }
