"""The entailment detector. It takes each sentence's premise from the support detector."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from groundlens_ops.arrays import Mask
from groundlens_ops.config import EncoderSettings
from groundlens_ops.detectors.arrow_columns import record_column, records_in
from groundlens_ops.detectors.batch import Batch
from groundlens_ops.detectors.entailment.model import load_entailer
from groundlens_ops.detectors.protocol import Detector, Signals, Span, State, Weighting
from groundlens_ops.detectors.support import Support
from groundlens_ops.detectors.support.alignment import SENTENCE

# A response's sentence, and the log-odds that its sources contradict it. They are -inf if unasked.
_VERDICT = np.dtype([("start", "i4"), ("end", "i4"), ("log_odds", "f8")])
# In words. The model's answer on a fragment, such as "Sure!", is noise.
_SHORTEST_CLAIM = 3
# This fills the model's window. Only padding or an endless word makes a sentence longer.
_MOST_SENTENCE_CHARACTERS = 2_500


class Entailment(Detector):
    """Its one signal is lower the more surely the response's worst sentence is contradicted."""

    name = "entailment"
    needs_context = True

    def __init__(self, settings: EncoderSettings) -> None:
        self._settings = settings

    @functools.cached_property
    def fingerprint(self) -> str:
        return load_entailer(self._settings).fingerprint

    def measure(self, batch: Batch) -> pa.Table:
        sentences, counts = records_in(batch.measured[Support.name]["sentences"], SENTENCE)
        edges = np.cumsum(counts)[:-1]
        by_row = np.split(sentences, edges)
        claims = list(map(_are_claims, by_row))
        pairs = (
            pair
            for i, of_row in enumerate(by_row)
            for pair in _premises_and_claims(
                batch.responses[i], batch.contexts[i], of_row[claims[i]]
            )
        )
        verdicts = np.empty(len(sentences), _VERDICT)
        verdicts["start"], verdicts["end"] = sentences["start"], sentences["end"]
        verdicts["log_odds"] = -np.inf
        verdicts["log_odds"][np.concatenate(claims)] = load_entailer(self._settings).contradiction(
            pairs
        )
        return pa.table({"verdicts": record_column(np.split(verdicts, edges), _VERDICT)})

    def signals(self, measured: pa.Table, state: State) -> Signals:
        verdicts, counts = records_in(measured["verdicts"], _VERDICT)
        return {self.name: -np.maximum.reduceat(verdicts["log_odds"], np.cumsum(counts) - counts)}

    def weigh(self, earlier: Weighting, signals: Sequence[str]) -> Weighting:
        """A contradiction reuses its source's words, so their support must not make up for it."""
        support = {name: weight / 2 for name, weight in earlier.weights.items()}
        return replace(
            earlier,
            basis=self.name,
            weights={**support, self.name: 1.0},
            one_sided=tuple(support),
            # In log-odds. Smaller differences between two sure entailments mean nothing.
            least_spreads={**earlier.least_spreads, self.name: 0.5},
        )

    def evidence(
        self, measured: pa.Table, state: State, earlier: Sequence[list[Span]]
    ) -> Sequence[list[Span]]:
        """Add the chance of a contradiction to support's span for each sentence."""
        verdicts, _ = records_in(measured["verdicts"], _VERDICT)
        chances = (1 + np.tanh(verdicts["log_odds"] / 2)) / 2
        found = zip(
            *(a.tolist() for a in (verdicts["start"], verdicts["end"], chances)), strict=True
        )
        return [[_with_contradiction(span, *next(found)) for span in spans] for spans in earlier]


def _with_contradiction(span: Span, start: int, end: int, chance: float) -> Span:
    """No single word is to blame for a contradiction, so a likely one marks the whole sentence."""
    if chance < 0.5:
        start, end = span.start, span.end
    return Span(start, end, span.doubt + chance, span.details | {"contradiction": round(chance, 2)})


def _are_claims(sentences: np.ndarray) -> Mask:
    """Which of a response's sentences to ask about: no fragments, if there is anything longer."""
    return sentences["words"] >= min(_SHORTEST_CLAIM, sentences["words"].max())


def _premises_and_claims(
    response: str, passages: Sequence[str], sentences: np.ndarray
) -> Iterator[tuple[str, str]]:
    """Yield for each sentence its sources, in the order that the context has them, and its text."""
    quote = functools.cache(lambda passage, start, end: _quoted(passages[passage], start, end))
    for start, end, sources in zip(
        *(sentences[name].tolist() for name in ("start", "end", "sources")), strict=True
    ):
        premise = " ".join(quote(*source) for source in sorted(set(map(tuple, sources))))
        yield premise, _quoted(response, start, end)


def _quoted(text: str, start: int, end: int) -> str:
    """Return a sentence with the signs around its first and last word, such as $, % and a stop."""
    before = text[max(start - 1, 0) : start].strip()
    sentence = before + text[start:end] + text[end : end + 3].split(" ")[0].split("\n")[0]
    if len(sentence) <= _MOST_SENTENCE_CHARACTERS:
        return sentence
    return " ".join(sentence.split())[:_MOST_SENTENCE_CHARACTERS]
