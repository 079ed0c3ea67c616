"""The support detector, from a batch of rows to signals, evidence and faults."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from groundlens_ops.arrays import Ints, Mask
from groundlens_ops.config import EncoderSettings
from groundlens_ops.detectors.arrow_columns import record_column, records_in
from groundlens_ops.detectors.batch import Batch
from groundlens_ops.detectors.claims import READING_VERSION
from groundlens_ops.detectors.evidence import source_details
from groundlens_ops.detectors.protocol import Detector, Signals, Span, State, Weighting
from groundlens_ops.detectors.shipped import shipped_digest
from groundlens_ops.detectors.support import blame, totals
from groundlens_ops.detectors.support.network import WordModel, shipped_model
from groundlens_ops.detectors.support.yes_or_no import Stated
from groundlens_ops.digests import digest
from groundlens_ops.geometry.ranking import chance

_SIGNALS = ("claims", "weakest_claim", "coverage", "selective")
# Of each answer, entailment is asked about this many claims.
_CLAIMS_TO_CHECK = 2
# In log-odds. Answers that quote their source hardly differ, and one new word must not sink one.
_LEAST_SPREAD = 0.5


class Support(Detector):
    """Its signals:

    claims         The log-odds that the whole answer is supported. The default rule uses it alone.
    weakest_claim  The same for its weakest claim.
    coverage       The share of its words that each claim's two best source sentences back.
    selective      0 for an answer that is its whole context pasted back, and else 1.

    It uses nothing of the encoder. `model` takes the place of the shipped one, to measure training.
    """

    name = "support"
    needs_context = True

    def __init__(self, _: EncoderSettings | None = None, model: WordModel | None = None) -> None:
        self._model = model

    @functools.cached_property
    def fingerprint(self) -> str:
        return digest([shipped_digest(), READING_VERSION])

    @staticmethod
    def usual_signals() -> Signals:
        """Return the signals of sound public answers, by models that were not trained on them."""
        return {"claims": shipped_model().usual.astype(np.float64)}

    def measure(self, batch: Batch) -> pa.Table:
        stated = Stated.of(batch.questions, batch.claims)
        described = stated.describe(batch.contexts)
        outputs = (self._model or shipped_model()).outputs(described)
        doubts, judged, edges = outputs[:, 0], described.judged, described.answers.edges
        by_claim = totals.total_doubt(doubts, judged, described.answers.sentence_edges)
        first_claims = described.answers.words.sentence[edges[:-1]]
        pasted, why = totals.is_pasted(described), blame.explain(described)
        spans = blame.spans(described, stated.claims, doubts, why, by_claim)
        weakest = blame.weakest_claims(described, by_claim, _CLAIMS_TO_CHECK)
        return pa.table(
            {
                "claims": -totals.with_pasting(totals.answer_doubt(outputs, judged, edges), pasted),
                "weakest_claim": -np.maximum.reduceat(by_claim, first_claims),
                "coverage": totals.mean_of(described.features["in_best_two"], judged, edges),
                "selective": 1.0 - pasted,
                "fault": blame.faults(described, doubts, why),
                "spans": record_column(*spans),
                "weakest_claims": record_column(*weakest),
            }
        )

    def signals(self, measured: pa.Table, state: State) -> Signals:
        return {name: measured[name].to_numpy() for name in _SIGNALS}

    def held_out_signals(self, measured: pa.Table, groups: Ints, verified: Mask) -> Signals:
        """It learns nothing from the reference, so there is nothing to hold out."""
        return self.signals(measured, {})

    def faults(self, measured: pa.Table) -> list[str | None]:
        return [blame.WHY[fault] or None for fault in measured["fault"].to_pylist()]

    def weigh(self, earlier: Weighting, signals: Sequence[str]) -> Weighting:
        """Replace direction's weights and its relevance: with a context, they add only style."""
        in_log_odds = dict.fromkeys(["claims", "weakest_claim"], _LEAST_SPREAD)
        return replace(
            earlier,
            basis=self.name,
            weights={"claims": 1.0},
            relevance="",
            learnable=(*earlier.learnable, "relevance", "to_context", *_SIGNALS[1:]),
            least_spreads={
                **earlier.least_spreads,
                **in_log_odds,
                "coverage": 0.05,
                "selective": 0.2,
            },
        )

    def evidence(
        self, measured: pa.Table, state: State, earlier: Sequence[list[Span]]
    ) -> Sequence[list[Span]]:
        found, counts = records_in(measured["spans"], blame.SPAN)
        columns = (
            found["start"],
            found["end"],
            chance(found["doubt"]),
            chance(-found["claim_doubt"]).round(2),
            found["source"],
            found["why"],
        )
        spans = [
            Span(start, end, doubt, {"support": support} | source_details(*source), blame.WHY[why])
            for start, end, doubt, support, source, why in zip(
                *(c.tolist() for c in columns), strict=True
            )
        ]
        ends = np.cumsum(counts).tolist()
        return [spans[end - count : end] for end, count in zip(ends, counts.tolist(), strict=True)]
