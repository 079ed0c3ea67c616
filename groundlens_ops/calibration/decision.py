"""Apply a calibration to measured rows."""

from dataclasses import dataclass

import numpy as np

from groundlens_ops.arrays import Floats, Mask
from groundlens_ops.calibration import rules
from groundlens_ops.calibration.artifact import Calibration
from groundlens_ops.calibration.signals import Signals, signals_of, words_of
from groundlens_ops.detectors.measurements import Measurements
from groundlens_ops.detectors.support import customary_words
from groundlens_ops.detectors.support.shortfall import Shortfall, shortfall
from groundlens_ops.geometry import heldout, indices
from groundlens_ops.geometry.distances import unit


@dataclass(frozen=True)
class Decisions:
    """One entry a row, but for `lacking`, which covers the rows with context."""

    signals: Signals
    lacking: Shortfall
    grounding: Floats
    basis: np.ndarray
    p_value: Floats
    flagged: Mask

    @property
    def support(self) -> Floats:
        """The supported share of the weakest sentence, 0 to 1. NaN without context."""
        return 1 + self.signals["weakest_sentence"]


def decide(calibration: Calibration, measured: Measurements) -> Decisions:
    words, sizes = words_of(measured)
    lacking = shortfall(words, sizes, customary_words.surprise(words, calibration.habits))
    dgi = indices.dgi(measured.direction, np.array(calibration.mu, np.float32))
    typicality = measured.response @ unit(np.array(calibration.mean_response, np.float32))
    signals = signals_of(measured, dgi, typicality, lacking)

    grounding, p_value = np.empty((2, len(measured)))
    basis = np.empty(len(measured), object)
    for has_context in (False, True):
        rows = measured.has_context == has_context
        basis[rows] = name = calibration.basis(has_context=has_context)
        rule = calibration.rules[name]
        held_out = np.array(rule.held_out)
        scores = rules.grounding(rule, signals, measured.topics)
        # An echo of the question is perfectly relevant and supported, and still no answer.
        scores = np.where(measured.degenerate, np.minimum(scores, held_out[0] - 1), scores)
        grounding[rows], p_value[rows] = scores[rows], heldout.p_values(scores[rows], held_out)
    flagged = p_value <= calibration.false_flag_budget
    return Decisions(signals, lacking, grounding, basis, p_value, flagged)
