"""Detectors: each measures one thing about an answer, and turns it into signals and evidence.

    protocol.py       what a detector is
    registry.py       the built-in ones by name, and the user's by import path
    importing.py      loads a user's detector
    batch.py          the rows that a detector is given, after one pass of the encoder
    measurements.py   runs several detectors over the same rows

The built-in ones are direction.py, support/, entailment/, token_classifier/ and score_column.py.
To write a detector, subclass `Detector`.
"""

from groundlens_ops.detectors.batch import Batch
from groundlens_ops.detectors.protocol import Detector, Signals, Span, State, Weighting

__all__ = ["Batch", "Detector", "Signals", "Span", "State", "Weighting"]
