"""Measurements read in the light of a calibration. Every signal is higher for a better answer."""

import numpy as np

from groundlens_ops.arrays import Floats, Ints
from groundlens_ops.detectors.measurements import Measurements
from groundlens_ops.detectors.support.shortfall import WORD, Shortfall

Signals = dict[str, Floats]


def words_of(measured: Measurements) -> tuple[np.ndarray, Ints]:
    """The words of all responses that have a context, and how many each has."""
    tables = [alignment.words for alignment in measured.alignments[measured.has_context]]
    words = np.frombuffer(b"".join(table.tobytes() for table in tables), WORD)
    return words, np.array(list(map(len, tables)), np.int64)


def signals_of(
    measured: Measurements, dgi: Floats, typicality: Floats, lacking: Shortfall
) -> Signals:
    """One value a row for each; NaN where the row lacks what the signal needs."""
    signals = {
        "dgi": dgi,
        "typicality": typicality,
        "unsourced": -np.sqrt(measured.unsourced),
        "sgi": measured.sgi,
        "relevance": measured.relevance,
        "to_question": measured.to_question,
        "to_context": measured.to_context,
        "brevity": -np.log1p(measured.tokens),
        "entailment": np.array(
            [np.nan if c is None else -c.max() for c in measured.contradictions]
        ),
    }
    for name, values in lacking.signals.items():
        signals[name] = np.full(len(measured), np.nan)
        signals[name][measured.has_context] = -values
    return signals
