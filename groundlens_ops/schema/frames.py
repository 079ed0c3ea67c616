"""Convert pandas frames and Python values to and from Arrow. A column may mix types."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from groundlens_ops.schema.text import as_json, as_strings

if TYPE_CHECKING:
    import pandas as pd


def from_pandas(frame: "pd.DataFrame") -> pa.Table:
    """Convert a frame to a table. An index named `id` becomes the `id` column."""
    if frame.index.name == "id" and "id" not in frame:
        frame = frame.reset_index()
    columns = []
    for _, series in frame.items():
        if series.dtype == object:
            columns.append(from_values(series.where(series.notna(), None).tolist()))
        else:
            columns.append(pa.array(series))
    return pa.table(columns, names=list(map(str, frame.columns)))


def to_pandas(table: pa.Table) -> "pd.DataFrame":
    """Convert a table to a frame. Booleans and integers with missing values stay what they are."""
    import pandas as pd

    nullable = {pa.bool_(): pd.BooleanDtype()}
    return table.to_pandas(types_mapper=nullable.get, integer_object_nulls=True)


def from_values(values: Sequence[Any]) -> pa.Array:
    """Convert Python values to an array: of their type if they share one, else of text or JSON.

    Text beside lists becomes JSON, since Arrow would take the text for lists of letters.
    """
    value_types = set(map(type, values)) - {type(None)}
    nested = value_types & {list, tuple, dict, np.ndarray}
    if not nested or nested == value_types:
        try:
            return pa.array(values)
        except (pa.ArrowException, OverflowError, UnicodeError):
            pass
    return as_json(values) if nested else as_strings(values)
