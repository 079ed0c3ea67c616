"""Entailment: does the context contradict a sentence of the response? An NLI model is asked.

detector.py     which sentences to ask about, and what the answers count for
model.py        runs the model
conversion.py   takes it out of transformers, on first use
"""

from groundlens_ops.detectors.entailment.detector import Entailment

__all__ = ["Entailment"]
