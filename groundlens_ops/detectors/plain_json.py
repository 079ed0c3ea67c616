"""JSON from what detectors return, which often holds NumPy's numbers and arrays."""

import json

import numpy as np


def to_json(value: object) -> str:
    """Return compact JSON. NaN and infinity, which JSON lacks, raise a ValueError."""
    return json.dumps(
        value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_as_python
    )


def _as_python(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"JSON cannot hold a {type(value).__name__}")
