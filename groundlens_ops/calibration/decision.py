"""Apply a calibration to measured rows."""

from dataclasses import dataclass

import numpy as np

from groundlens_ops.arrays import Floats, Mask
from groundlens_ops.calibration import rules
from groundlens_ops.calibration.artifact import Calibration
from groundlens_ops.detectors import Signals
from groundlens_ops.detectors.measurements import Measurements
from groundlens_ops.geometry import heldout


@dataclass(frozen=True)
class Decisions:
    """One entry a row. A signal that applies to none of the rows is left out.

    `lacking` names a signal that is not a finite number for the row, or is None. Such a row has the
    lowest score, since a NaN is below no threshold and would pass unjudged.
    """

    signals: Signals
    grounding: Floats
    basis: np.ndarray
    p_value: Floats
    flagged: Mask
    lacking: np.ndarray

    @property
    def support(self) -> Floats:
        """The supported share of the weakest sentence, 0 to 1. NaN without context."""
        return 1 + self.signals.get("weakest_sentence", np.full(len(self.flagged), np.nan))


def decide(calibration: Calibration, measured: Measurements) -> Decisions:
    """Give each row its rule's score, and flag it if few verified answers scored as low."""
    signals, vectors = measured.signals(calibration.states), measured.vectors
    grounding, p_value = np.empty((2, len(measured)))
    basis, lacking = np.full((2, len(measured)), None)
    for has_context in np.unique(vectors.has_context).tolist():
        rows = vectors.has_context == has_context
        basis[rows] = name = calibration.basis(has_context=has_context)
        rule = calibration.rules[name]
        held_out = np.array(rule.held_out)
        for signal in rule.scales:
            values = signals.setdefault(signal, np.full(len(measured), np.nan))
            lacking[rows & ~np.isfinite(values)] = signal
        scores = rules.grounding(rule, rules.select(signals, rows), vectors.topics[rows])
        scores = np.where(lacking[rows].astype(bool), held_out[0] - 1, scores)
        # An echo of the question is perfectly relevant and supported, and still no answer.
        scores = np.where(vectors.is_echo[rows], np.minimum(scores, held_out[0] - 1), scores)
        grounding[rows], p_value[rows] = scores, heldout.p_values(scores, held_out)
    flagged = p_value <= calibration.false_flag_budget
    return Decisions(signals, grounding, basis, p_value, flagged, lacking)
