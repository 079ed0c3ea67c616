"""Apply a calibration to measured rows."""

from dataclasses import dataclass

import numpy as np

from groundlens_ops.arrays import Floats, Mask
from groundlens_ops.calibration import rules
from groundlens_ops.calibration.artifact import Calibration
from groundlens_ops.calibration.shipped import Shipped
from groundlens_ops.detectors import Signals, State
from groundlens_ops.detectors.direction import Direction
from groundlens_ops.detectors.measurements import Measurements
from groundlens_ops.geometry import heldout
from groundlens_ops.geometry.ranking import chance

Judge = Calibration | Shipped
"""What rows are decided by."""

_EMPTY_RETRIEVAL = "the answer has no context, though its domain's answers do"


@dataclass(frozen=True)
class Decisions:
    """One entry a row. A signal that applies to none of the rows is left out.

    `faults` has a few words for a row that is flagged whatever its signals, and else None.
    `lacking` names a signal that is not a finite number for the row, or is None. Both kinds of row
    have the lowest score; the second since a NaN is below no threshold and would pass unjudged.
    `states` are those that gave the signals, and `detector_of` says whose each signal is.
    """

    signals: Signals
    grounding: Floats
    basis: np.ndarray
    p_value: Floats
    flagged: Mask
    faults: np.ndarray
    lacking: np.ndarray
    states: dict[str, State]
    detector_of: dict[str, str]

    @property
    def support(self) -> Floats:
        """The chance that the weakest claim is supported, 0 to 1. NaN without context."""
        return chance(self.signals.get("weakest_claim", np.full(len(self.flagged), np.nan)))


def decide(judge: Judge, measured: Measurements) -> Decisions:
    """Give each row its rule's score, and flag it if few verified answers scored as low."""
    vectors, states = measured.vectors, _states(judge, measured)
    by_detector = measured.signals(states)
    signals = {name: values for found in by_detector.values() for name, values in found.items()}
    detector_of = {name: detector for detector, found in by_detector.items() for name in found}
    faults = measured.faults(states)
    if judge.expects_context:
        faults[~vectors.has_context & ~faults.astype(bool)] = _EMPTY_RETRIEVAL
    faulty = faults.astype(bool)

    grounding, p_value = np.empty((2, len(measured)))
    basis, lacking = np.full((2, len(measured)), None)
    for has_context in np.unique(vectors.has_context).tolist():
        rows = vectors.has_context == has_context
        basis[rows] = name = judge.basis(has_context=has_context)
        rule = judge.rules[name]
        held_out, lowest = np.array(rule.held_out), rule.held_out[0] - 1
        for signal in rule.scales:
            values = signals.setdefault(signal, np.full(len(measured), np.nan))
            lacking[rows & ~np.isfinite(values)] = signal
        scores = rules.grounding(rule, rules.select(signals, rows), vectors.topics[rows])
        scores = np.where(lacking[rows].astype(bool), lowest, scores)
        scores = np.where(faulty[rows], np.minimum(scores, lowest), scores)
        grounding[rows], p_value[rows] = scores, heldout.p_values(scores, held_out)
    lacking[faulty] = None  # no signal is needed to judge such a row
    flagged = (p_value <= judge.false_flag_budget) | faulty
    return Decisions(
        signals, grounding, basis, p_value, flagged, faults, lacking, states, detector_of
    )


def _states(judge: Judge, measured: Measurements) -> dict[str, State]:
    """Where there are no mean vectors, give unknown ones, so that only their signals are NaN."""
    unknown = np.full(measured.vectors.step.shape[1], np.nan)
    return {Direction.name: {"mu": unknown, "mean_response": unknown}} | judge.states
