"""A Hugging Face token classifier that marks an answer's unsupported tokens, as LettuceDetect's do.

detector.py     what the marks count for
inputs.py       a row as the model's inputs, in parts if it is too long
conversion.py   takes the model out of transformers, on first use
"""

from groundlens_ops.detectors.token_classifier.detector import TokenClassifier

__all__ = ["TokenClassifier"]
