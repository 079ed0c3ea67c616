"""Convert columns and Python values of any type to text."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def as_text(column: pa.Array) -> pa.Array:
    """Return any column as text: UUIDs in their usual spelling, and lists and objects as JSON.

    A byte that is not UTF-8 becomes an escape such as \xff.
    """
    if pa.types.is_nested(column.type):
        return as_json(column.to_pylist()).storage
    if column.type == pa.uuid():
        return pa.array([value and str(value) for value in column.to_pylist()], pa.string())
    if pa.types.is_interval(column.type):  # Arrow has no cast for it, so write ISO 8601
        spans = column.to_pylist()
        return as_strings([s and f"P{s[0]}M{s[1]}DT{s[2] / 1e9:f}S" for s in spans])
    if isinstance(column.type, pa.BaseExtensionType):
        column = column.cast(column.type.storage_type)
    try:
        return column.cast(pa.string())
    except pa.ArrowInvalid:  # bytes that are not UTF-8
        texts = [v and v.decode(errors="backslashreplace") for v in column.to_pylist()]
        return pa.array(texts, pa.string())


def has_text(text: pa.Array) -> pa.Array:
    """Return a mask of the cells that hold more than white space."""
    return pc.and_(pc.not_equal(text, ""), pc.invert(pc.utf8_is_space(text))).fill_null(False)


def as_json(values: Sequence[Any]) -> pa.Array:
    """Return an array of the values as JSON. None becomes null."""

    def plain(value: Any) -> Any:
        return value.tolist() if isinstance(value, np.ndarray) else str(value)

    return pa.array([v if v is None else json.dumps(v, default=plain) for v in values], pa.json_())


def as_strings(values: Sequence[Any]) -> pa.Array:
    """Return an array of `str(value)` for each value. None becomes null.

    Half of an emoji, which cutting a text to length can leave, becomes a question mark.
    """
    texts = [v if v is None else str(v).encode(errors="replace").decode() for v in values]
    return pa.array(texts, pa.string())
