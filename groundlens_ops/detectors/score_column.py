"""A score that the input already has, such as a judge model's, as a signal."""

import re
from typing import get_args

import numpy as np
import pyarrow as pa

from groundlens_ops.arrays import Floats
from groundlens_ops.config import EncoderSettings, InputColumn
from groundlens_ops.detectors.batch import Batch
from groundlens_ops.detectors.protocol import Detector
from groundlens_ops.errors import InputError
from groundlens_ops.schema.columns import fold
from groundlens_ops.schema.text import as_text

_TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0"}


class ScoreColumn(Detector):
    """Its one signal is the number in `column`. Both have the `name`, by default the column's."""

    def __init__(
        self, _: EncoderSettings, column: str, better: str = "higher", name: str | None = None
    ) -> None:
        if better not in ("higher", "lower"):
            raise InputError('The option `better` of a score column is "higher" or "lower".')
        if fold(column) in get_args(InputColumn):
            raise InputError(f"`{column}` has a meaning of its own, and cannot be a score column.")
        self.name = name or re.sub(r"\W+", "_", fold(column))
        self.input_columns = (column,)
        self.fingerprint = f"{better} is better"
        self._sign = 1 if better == "higher" else -1

    def measure(self, batch: Batch) -> dict[str, Floats]:
        return {self.name: self._sign * _numbers(batch.column(self.input_columns[0]))}

    def complaint(self, signal: str) -> str:
        return f"{'low' if self._sign > 0 else 'high'} `{signal}`"


def _numbers(column: pa.ChunkedArray) -> Floats:
    """Read numbers and truth values, also from text as in a CSV file. Anything else is NaN."""
    import pandas as pd

    text = pd.Series(as_text(column).to_pylist(), dtype="string").str.strip().str.lower()
    numbers = pd.to_numeric(text.replace(_TRUTHS), errors="coerce")
    return numbers.to_numpy(np.float64, na_value=np.nan)
