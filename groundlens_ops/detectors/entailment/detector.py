"""The entailment detector. Support tells it which claims are doubtful, and their sources."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from groundlens_ops.config import EncoderSettings
from groundlens_ops.detectors.arrow_columns import record_column, records_in
from groundlens_ops.detectors.batch import Batch
from groundlens_ops.detectors.claims import Reading, read_passage
from groundlens_ops.detectors.entailment.model import load_entailer
from groundlens_ops.detectors.evidence import source_details
from groundlens_ops.detectors.protocol import Detector, Signals, Span, State, Weighting
from groundlens_ops.detectors.support import Support
from groundlens_ops.detectors.support.spans import CLAIM
from groundlens_ops.detectors.support.yes_or_no import Stated
from groundlens_ops.geometry.ranking import chance

# A claim in the response, the log-odds that its sources contradict it, and the closest of them.
_VERDICT = np.dtype([("start", "i4"), ("end", "i4"), ("log_odds", "f8"), ("source", "i4", 3)])
# This fills the model's window. Only padding or an endless word makes a sentence longer.
_MOST_SENTENCE_CHARACTERS = 2_500
_CONTRADICTED = "the context may contradict it"


class Entailment(Detector):
    """Its one signal is lower the more surely one of the doubtful claims is contradicted."""

    name = "entailment"
    needs_context = True

    def __init__(self, settings: EncoderSettings) -> None:
        self._settings = settings

    @functools.cached_property
    def fingerprint(self) -> str:
        return load_entailer(self._settings).fingerprint

    def measure(self, batch: Batch) -> pa.Table:
        claims, counts = records_in(batch.measured[Support.name]["weakest_claims"], CLAIM)
        stated, read = Stated.of(batch.questions, batch.claims), functools.cache(read_passage)
        rows = np.repeat(np.arange(len(batch)), counts)
        verdicts, pairs = np.empty(len(claims), _VERDICT), []
        for i, (row, claim) in enumerate(zip(rows.tolist(), claims, strict=True)):
            answer, passages = stated.claims[row], batch.contexts[row]
            edges, sources = (int(claim["start"]), int(claim["end"])), claim["sources"].tolist()
            in_order = sorted(set(map(tuple, sources)))
            premise = " ".join(_quoted(read(passages[at]), *line) for at, *line in in_order)
            denial = "It is not true that " * bool(stated.denies[row])
            pairs.append((premise, denial + _quoted(answer, *edges)))
            at, *line = sources[0]
            verdicts[i] = (*answer.original(*edges), 0, (at, *read(passages[at]).original(*line)))
        verdicts["log_odds"] = load_entailer(self._settings).contradiction(pairs)
        return pa.table({"verdicts": record_column(verdicts, counts)})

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
        verdicts, counts = records_in(measured["verdicts"], _VERDICT)
        found = list(earlier)
        for row, verdict in zip(np.repeat(np.arange(len(found)), counts), verdicts, strict=True):
            found[row] = _with_verdict(found[row], verdict)
        return found


def _with_verdict(spans: list[Span], verdict: np.void) -> list[Span]:
    """Add the chance of a contradiction to the claim's spans.

    No single word is to blame for a contradiction, so a likely one marks the whole claim.
    """
    start, end, likely = (
        int(verdict["start"]),
        int(verdict["end"]),
        float(chance(verdict["log_odds"])),
    )
    inside = [span for span in spans if start <= span.start < end]
    others = [span for span in spans if not start <= span.start < end]
    details = {"contradiction": round(likely, 2)}
    if likely < 0.5:
        return others + [replace(span, details=span.details | details) for span in inside]
    # Support found no span here if it had no doubt worth noting.
    plain = Span(start, end, 0.0, {"support": 1.0} | source_details(*verdict["source"].tolist()))
    worst = max(inside or [plain], key=lambda span: span.doubt)
    return [*others, Span(start, end, worst.doubt + likely, worst.details | details, _CONTRADICTED)]


def _quoted(reading: Reading, start: int, end: int) -> str:
    """Return a sentence with the signs around its first and last word, such as $, % and a stop."""
    text = reading.text
    before = text[max(start - 1, 0) : start].strip()
    sentence = before + text[start:end] + text[end : end + 3].split(" ")[0].split("\n")[0]
    if len(sentence) <= _MOST_SENTENCE_CHARACTERS:
        return sentence
    return " ".join(sentence.split())[:_MOST_SENTENCE_CHARACTERS]
