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
    """One entry a row. A signal that applies to none of the rows is left out."""

    signals: Signals
    grounding: Floats
    basis: np.ndarray
    p_value: Floats
    flagged: Mask

    @property
    def support(self) -> Floats:
        """The supported share of the weakest sentence, 0 to 1. NaN without context."""
        return 1 + self.signals.get("weakest_sentence", np.full(len(self.flagged), np.nan))


def decide(calibration: Calibration, measured: Measurements) -> Decisions:
    """Give each row its rule's score, and flag it if few verified answers scored as low."""
    signals, vectors = measured.signals(calibration.states), measured.vectors
    grounding, p_value = np.empty((2, len(measured)))
    basis = np.empty(len(measured), object)
    for has_context in np.unique(vectors.has_context).tolist():
        rows = vectors.has_context == has_context
        basis[rows] = name = calibration.basis(has_context=has_context)
        rule = calibration.rules[name]
        held_out = np.array(rule.held_out)
        scores = rules.grounding(rule, rules.select(signals, rows), vectors.topics[rows])
        # An echo of the question is perfectly relevant and supported, and still no answer.
        scores = np.where(vectors.is_echo[rows], np.minimum(scores, held_out[0] - 1), scores)
        grounding[rows], p_value[rows] = scores, heldout.p_values(scores, held_out)
    flagged = p_value <= calibration.false_flag_budget
    return Decisions(signals, grounding, basis, p_value, flagged)
