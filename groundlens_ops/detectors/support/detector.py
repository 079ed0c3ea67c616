"""The support detector, from a batch of rows to signals, evidence and faults."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from groundlens_ops.arrays import Ints, Mask
from groundlens_ops.config import EncoderSettings
from groundlens_ops.detectors.arrow_columns import record_column, records_in
from groundlens_ops.detectors.batch import Batch, Context
from groundlens_ops.detectors.claims import READING_VERSION, Reading
from groundlens_ops.detectors.evidence import source_details
from groundlens_ops.detectors.protocol import Detector, Signals, Span, State, Weighting
from groundlens_ops.detectors.shipped import shipped_digest
from groundlens_ops.detectors.support import causes, spans, totals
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
    """

    name = "support"
    needs_context = True

    def __init__(self, _: EncoderSettings) -> None:
        """Like all that are built in, it is given the encoder's settings. It needs none of them."""

    @functools.cached_property
    def fingerprint(self) -> str:
        return digest([shipped_digest(), READING_VERSION])

    @staticmethod
    def usual_signals() -> Signals:
        """Return the signals of sound public answers, by models that were not trained on them."""
        return {"claims": shipped_model().usual.astype(np.float64)}

    def measure(self, batch: Batch) -> pa.Table:
        return assess(batch.questions, batch.claims, batch.contexts, shipped_model())

    def signals(self, measured: pa.Table, state: State) -> Signals:
        return {name: measured[name].to_numpy() for name in _SIGNALS}

    def held_out_signals(self, measured: pa.Table, groups: Ints, verified: Mask) -> Signals:
        """It learns nothing from the reference, so there is nothing to hold out."""
        return self.signals(measured, {})

    def faults(self, measured: pa.Table) -> list[str | None]:
        return [causes.WHY[fault] or None for fault in measured["fault"].to_pylist()]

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
        found, counts = records_in(measured["spans"], spans.SPAN)
        columns = (
            found["start"],
            found["end"],
            chance(found["doubt"]),
            chance(-found["claim_doubt"]).round(2),
            found["source"],
            found["cause"],
        )
        every = [
            Span(start, end, doubt, {"support": support} | source_details(*source), causes.WHY[why])
            for start, end, doubt, support, source, why in zip(
                *(c.tolist() for c in columns), strict=True
            )
        ]
        ends = np.cumsum(counts).tolist()
        return [every[end - count : end] for end, count in zip(ends, counts.tolist(), strict=True)]


def assess(
    questions: Sequence[str],
    claims: Sequence[Reading],
    contexts: Sequence[Context],
    model: WordModel,
) -> pa.Table:
    """Return each row's signals, its `fault`, its `spans` and its `weakest_claims`."""
    stated = Stated.of(questions, claims)
    described = stated.describe(contexts)
    outputs = model.outputs(described)
    doubts, cause = outputs[:, 0], causes.causes(described)
    by_claim = totals.claim_doubts(described, doubts)
    first_claims = described.answers.words.sentence[described.answers.edges[:-1]]
    return pa.table(
        {
            "claims": -totals.answer_doubts(described, outputs),
            "weakest_claim": -np.maximum.reduceat(by_claim, first_claims),
            "coverage": totals.coverage(described),
            "selective": 1.0 - totals.is_pasted(described),
            "fault": causes.faults(described, doubts, cause),
            "spans": record_column(
                *spans.notable(described, stated.claims, doubts, cause, by_claim)
            ),
            "weakest_claims": record_column(
                *spans.weakest_claims(described, by_claim, _CLAIMS_TO_CHECK)
            ),
        }
    )
