"""Compare one block's claims with its source, word by word and sentence by sentence.

Matrices have a row for each of the W words of the claims, and a column for each of the source's C
words or S sentences. Every feature is a number from 0 to 1 for each of the W words.
"""

from dataclasses import dataclass

import numpy as np

from groundlens_ops.arrays import Floats, Ints, Mask
from groundlens_ops.detectors.lexicon import load_lexicon
from groundlens_ops.detectors.support.blocks import Block
from groundlens_ops.detectors.support.texts import NO_VALUE, Verdict
from groundlens_ops.detectors.values import Relation

Features = dict[str, np.ndarray]

# The network uses the first two. The third only adds to the premise that entailment is given.
SOURCES_A_CLAIM = 3
# How alike two words are: 1 for the same word, this for the same prefix, and else their cosine.
_SAME_PREFIX = 0.85
# Unrelated words reach such a cosine by chance, so it backs nothing.
_CHANCE_COSINE = 0.4
# A value says little about which sentence a claim comes from: it may be the very thing in error.
_VALUE_WEIGHT = 0.3
# A word's neighbours count less with distance: by a factor of e over this many words.
_REACH = 6.0
_PLACES = np.arange(384)
_NEARNESS = np.exp(-abs(_PLACES[:, None] - _PLACES) / _REACH).astype(np.float32)
np.fill_diagonal(_NEARNESS, 0.0)
# How many words each column of `Terms.joined` stands for.
_JOINED_WORDS = np.array([2, 2, 3])
# Keeps a share defined, and low, where there are hardly any words to take it of.
_PRIOR_WEIGHT = 0.2


@dataclass(frozen=True)
class Match:
    """`sources` has, for each claim, the numbers of the source sentences that back it best."""

    features: Features
    sources: Ints


def match(block: Block, relations: Ints) -> Match:
    """`relations` is between the claims' and the source's words that are part of a value."""
    comparison = _Comparison(block, relations)
    of_claims, sources = comparison.claim_features()
    features = {
        **comparison.phrase_features(),
        **comparison.neighbourhood_features(),
        **comparison.value_features(),
        **of_claims,
    }
    return Match(features, sources)


class _Comparison:
    """The matrices that several features share.

    same       (W, C) The same word, or an equal value.
    pairs      Where that holds, as positions in the claims and in the source.
    is_used    (C,)   Whether the claims have the source's word.
    likeness   (W, C) 1 for the same word, and less for words that are only alike.
    nearest    (W, S) The best likeness in each sentence. `backing` is the same, without chance.
    around     (W, S) How much of the word's neighbourhood in its claim each sentence backs.
    home       (W,)   The sentence that best backs the word together with its neighbourhood.
    rival      (W,)   The sentence that best backs the neighbourhood, with or without the word.
    """

    def __init__(self, block: Block, relations: Ints) -> None:
        self.claims, self.source = claims, source = block.claims, block.source
        self.relations, self.words = relations, np.arange(len(claims))
        self.own_values = np.flatnonzero(claims.value != NO_VALUE)
        self.source_values = np.flatnonzero(source.value != NO_VALUE)
        opens = np.append(True, source.sentence[1:] != source.sentence[:-1])
        self.first_words, self.sentence_of = np.flatnonzero(opens), np.cumsum(opens) - 1

        self.same = self._same_words()
        vectors = load_lexicon().vectors
        self.likeness = vectors[claims.entry] @ vectors[source.entry].T
        np.minimum(self.likeness, _SAME_PREFIX, out=self.likeness)
        # Names match whole: Austria is not Australia.
        self.likeness[(claims.prefix * ~claims.is_name)[:, None] == source.prefix] = _SAME_PREFIX
        self.likeness[self.own_values] = 0.0
        self.pairs = np.divmod(np.flatnonzero(self.same), len(source))
        self.is_used = _marked(self.pairs[1], len(source)) > 0
        self.likeness[self.pairs] = 1.0
        self.nearest = np.maximum.reduceat(self.likeness, self.first_words, axis=1)
        self.present = self.nearest == 1
        self.backing = np.maximum(self.nearest - _CHANCE_COSINE, 0) / (1 - _CHANCE_COSINE)

        # A word that many sentences have says little about which of them is the source.
        self.spread = np.maximum(self.present.sum(axis=1, dtype=np.float32), 1)
        self.weight = claims.weight / np.sqrt(self.spread)
        self.weight[self.own_values] *= _VALUE_WEIGHT
        nearness = _NEARNESS[: len(claims), : len(claims)] * self.weight
        nearness *= claims.sentence[:, None] == claims.sentence
        self.company = nearness.sum(axis=1)
        self.around = nearness @ self.backing / (self.company[:, None] + _PRIOR_WEIGHT)
        self.home = (self.nearest**2 * (self.around + 0.5)).argmax(axis=1)
        self.rival = self.around.argmax(axis=1)

    def _same_words(self) -> Mask:
        claims, source = self.claims, self.source
        same = claims.stem[:, None] == source.stem
        # Either side may write as several words what the other writes as one, or by its initials.
        for whole, parts, marks in ((claims, source, same), (source, claims, same.T)):
            hits = np.flatnonzero(whole.form[:, None] == parts.joined.ravel())
            if len(hits):
                word, first, kind = np.unravel_index(hits, (len(whole), *parts.joined.shape))
                last = np.minimum(first + _JOINED_WORDS[kind], len(parts)) - 1
                marks[word, first] = marks[word, (first + last) // 2] = marks[word, last] = True
        # A value is compared as a value, except with words that the source did not mean as one.
        same[self.own_values[:, None], self.source_values] = self.relations >= Relation.NEAR
        return same

    def phrase_features(self) -> Features:
        """Is the word part of a copied phrase, or does it stand where the source has another?"""
        size, source = len(self.claims), self.source
        same = np.pad(self.same, 2)
        word, place = self.pairs
        row, column = word + 2, place + 2
        before, after = same[row - 1, column - 1], same[row + 1, column + 1]
        # Where a copied phrase breaks off, the next word stands in for the source's next word.
        ends = ~after & (before | same[row + 2, column + 2])
        starts = ~before & after
        stand_in = np.concatenate([word[ends] + 1, word[starts] - 1])
        replaced = np.concatenate([place[ends] + 1, place[starts] - 1])
        inside = (stand_in >= 0) & (stand_in < size) & (replaced >= 0) & (replaced < len(source))
        stand_in, replaced = stand_in[inside], replaced[inside]
        likeness = np.zeros(size, np.float32)
        np.maximum.at(likeness, stand_in, self.likeness[stand_in, replaced])
        agrees, in_phrase = self.claims.negated[word] == source.negated[place], before | after
        skips = same[row - 1, column - 2] & ~before & source.negation[place - 1]
        return {
            "skips_negation": _marked(word[skips], size),
            "inserted": _marked(word[same[row - 2, column - 1] & ~before] - 1, size),
            "polarity_differs_in_phrase": _marked(word[in_phrase & ~agrees], size)
            > _marked(word[in_phrase & agrees], size),
            "exact": _marked(word[self.claims.form[word] == source.form[place]], size),
            "pair_before": _marked(word[before], size),
            "pair_after": _marked(word[after], size),
            "triple": _marked(word[before & after], size),
            "stands_in": _marked(stand_in, size),
            "stands_in_gap": _marked(
                stand_in[same[stand_in + 1, replaced + 1] & same[stand_in + 3, replaced + 3]], size
            ),
            "stands_in_for_unused": _marked(stand_in[~self.is_used[replaced]], size),
            "stands_in_for_name": _marked(stand_in[source.is_name[replaced]], size),
            "stands_in_for_value": _marked(stand_in[source.value[replaced] != NO_VALUE], size),
            "stands_in_for_negation": _marked(stand_in[source.negation[replaced]], size),
            "stands_in_likeness": likeness,
        }

    def neighbourhood_features(self) -> Features:
        """Does the source have the word where it has the word's neighbours, and deny it or not?"""
        words, home, rival = self.words, self.home, self.rival
        word, place = self.pairs
        agrees = self.claims.negated[word] == self.source.negated[place]
        agreeing = np.zeros_like(self.present)
        agreeing[word[agrees], self.sentence_of[place[agrees]]] = True
        nearest, verdict = self.nearest[words, home], self.source.verdict[self.first_words]
        present = self.present.any(axis=1)
        unused_names = np.zeros(len(self.first_words), bool)
        unused_names[self.sentence_of[self.source.is_name & ~self.is_used]] = True
        return {
            "present": present,
            "likeness": self.nearest.max(axis=1),
            "in_context": self.backing.max(axis=1),
            "seldom": present / self.spread,
            "company": np.minimum(self.company / 3, 1),
            "home_likeness": nearest,
            "home_backing": self.around[words, home],
            "rival_likeness": self.nearest[words, rival],
            "rival_backing": self.around[words, rival],
            "rival_has_other_name": unused_names[rival],
            "polarity_differs_at_home": self.present[words, home] & ~agreeing[words, home],
            "polarity_differs_everywhere": present & ~agreeing.any(axis=1),
            "home_says_yes": nearest * (verdict[home] == Verdict.YES),
            "home_says_no": nearest * (verdict[home] == Verdict.NO),
            "home_says_unknown": nearest * (verdict[home] == Verdict.UNKNOWN),
            "a_line_says_yes": self.present @ (verdict == Verdict.YES),
            "a_line_says_no": self.present @ (verdict == Verdict.NO),
            "a_line_says_unknown": self.present @ (verdict == Verdict.UNKNOWN),
        }

    def value_features(self) -> Features:
        """How does each value relate to those of the sentences that back its neighbourhood?"""
        relations, own = self.relations, self.own_values
        agrees = relations >= Relation.NEAR
        # A source's value that the answer states too is not the one that was got wrong.
        unused = ~agrees.any(axis=0)
        kinds = {
            "same": relations == Relation.SAME,
            "near": agrees,
            "misstated": relations == Relation.MISSTATED,
            "other": relations == Relation.OTHER,
            "unused": (relations == Relation.OTHER) & unused,
        }
        # Above 0 for each pair, so that a relation shows even where nothing else is backed.
        backing = 0.2 + 0.8 * self.around[own[:, None], self.sentence_of[self.source_values]]
        found = np.zeros((len(kinds), len(self.claims)), np.float32)
        found[:, own] = (np.array(list(kinds.values())) * backing).max(axis=2, initial=0)
        return {f"value_{kind}": column for kind, column in zip(kinds, found, strict=True)}

    def claim_features(self) -> tuple[Features, Ints]:
        """Choose each claim's sources one by one, each for what those before it leave unbacked."""
        sentence = self.claims.sentence
        claim = sentence - sentence[0]
        weights = (claim == np.arange(claim[-1] + 1)[:, None]) * self.weight
        backed, sources, levels = np.zeros(len(claim), np.float32), [], []
        for _ in range(SOURCES_A_CLAIM):
            # Where nothing is left to gain, the best source is chosen again.
            gain = np.maximum(self.backing - backed[:, None], 1e-3 * self.backing)
            sources.append((weights @ gain).argmax(axis=1))
            backed = np.maximum(backed, self.backing[self.words, sources[-1][claim]])
            levels.append(backed)
        totals = weights.sum(axis=1) + _PRIOR_WEIGHT
        best = sources[0][claim]
        in_source = self.source.weight
        used = np.bincount(self.sentence_of, in_source * self.is_used)
        features = {
            "in_best_source": levels[0],
            "in_best_two": levels[1],
            "claim_in_best_source": (weights @ levels[0] / totals)[claim],
            "claim_in_best_two": (weights @ levels[1] / totals)[claim],
            "source_is_used": (used / np.bincount(self.sentence_of, in_source))[best],
            "source_has_negation": (np.bincount(self.sentence_of, self.source.negation) > 0)[best],
        }
        return features, self.source.sentence[self.first_words[np.column_stack(sources)]]


def _marked(positions: Ints, size: int) -> Floats:
    marks = np.zeros(size, np.float32)
    marks[positions] = 1.0
    return marks
