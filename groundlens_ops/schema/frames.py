"""pandas frames and plain Python values as Arrow, where a column may mix types."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

if TYPE_CHECKING:
    import pandas as pd


def from_pandas(frame: "pd.DataFrame") -> pa.Table:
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
    """Booleans and integers keep their types where some are missing."""
    import pandas as pd

    nullable = {pa.bool_(): pd.BooleanDtype()}
    return table.to_pandas(types_mapper=nullable.get, integer_object_nulls=True)


def from_values(values: Sequence[Any]) -> pa.Array:
    """Text beside lists, which Arrow would take for lists of letters, becomes JSON."""
    kinds = set(map(type, values)) - {type(None)}
    nested = kinds & {list, tuple, dict, np.ndarray}
    if not nested or nested == kinds:
        try:
            return pa.array(values)
        except (pa.ArrowException, OverflowError, UnicodeError):
            pass
    return as_json(values) if nested else as_strings(values)


def as_json(values: Sequence[Any]) -> pa.Array:
    def plain(value: Any) -> Any:
        return value.tolist() if isinstance(value, np.ndarray) else str(value)

    return pa.array([v if v is None else json.dumps(v, default=plain) for v in values], pa.json_())


def as_strings(values: Sequence[Any]) -> pa.Array:
    """Half of an emoji, which cutting a text to length can leave, becomes "?"."""
    texts = [v if v is None else str(v).encode(errors="replace").decode() for v in values]
    return pa.array(texts, pa.string())
