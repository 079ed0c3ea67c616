"""The `reason` of a flagged row: a few fixed words, and never any of the row's text."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.arrays import Mask
from groundlens_ops.calibration import rules
from groundlens_ops.calibration.decision import Decisions, Judge
from groundlens_ops.detectors.direction import Direction
from groundlens_ops.detectors.measurements import Evidence, Measurements

# Scored tables hold this, and later runs know by it that no budget can unflag the row.
_FAULT = "fault: "
# What it means that one of our signals is low. Other detectors have their own `complaint`.
_LOW = {
    "dgi": "unlike the domain's verified answers",
    "typicality": "off the domain's topics",
    "unsourced": "many names or numbers without a source",
    "to_question": "far from the question",
    "to_context": "far from the context",
    "relevance": "far from the question and its context",
    "brevity": "unusually long",
    "claims": "poorly supported by the context",
    "weakest_claim": "a claim that the context does not support",
    "entailment": "the context may contradict it",
    rules.TOPICS: "like the answers that were labelled bad",
}


def for_fault(fault: str) -> str:
    return _FAULT + fault


def tell_of_faults(reasons: pa.ChunkedArray) -> Mask:
    """Return which of a scored table's reasons are those of a fault."""
    return pc.starts_with(reasons, _FAULT).fill_null(False).to_numpy(zero_copy_only=False)


def for_low_scores(
    judge: Judge, measured: Measurements, decided: Decisions, evidence: Evidence, rows: Mask
) -> np.ndarray:
    """Return what pulled down the score of each of these rows most, and None for the others."""
    reasons = np.full(len(rows), None)
    detectors = {detector.name: detector for detector in measured.detectors}
    for basis in set(decided.basis[rows]):
        rule, here = judge.rules[basis], rows & (decided.basis == basis)
        terms = rules.terms(
            rule, rules.select(decided.signals, here), measured.vectors.topics[here]
        )
        for position, row in enumerate(np.flatnonzero(here).tolist()):
            pulls = {name: float(term[position]) for name, term in terms.items()}
            detector, signal = _most_to_blame(pulls, decided.detector_of)
            span = evidence.worst.get(detector, {}).get(row)
            if span and span.why:
                reasons[row] = span.why
            elif rule.weights.get(signal, 0) < 0 and signal != rule.relevance:
                reasons[row] = f"unusual `{signal}`"  # labels taught that high values are bad
            else:
                reasons[row] = _LOW.get(signal) or detectors[detector].complaint(signal)
    return reasons


def _most_to_blame(pulls: dict[str, float], detector_of: dict[str, str]) -> tuple[str, str]:
    """Return the detector whose signals lower the score most, and the worst of those signals."""
    by_detector: dict[str, dict[str, float]] = defaultdict(dict)
    for signal, pull in pulls.items():
        by_detector[detector_of.get(signal, Direction.name)][signal] = pull
    detector = min(by_detector, key=lambda name: sum(by_detector[name].values()))
    return detector, min(by_detector[detector], key=pulls.__getitem__)
