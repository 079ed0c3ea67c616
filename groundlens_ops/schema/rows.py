"""Standard rows: the one shape in which every stage sees its input.

`domain`, `question` and `response` are text without nulls, `context` is a list of passages, and
`problem` says why a row cannot be used. Other columns are there if the source has them.
"""

import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.config import SourceSettings
from groundlens_ops.domains import DEFAULT_DOMAIN
from groundlens_ops.errors import InputError
from groundlens_ops.schema.arrow import empty, map_distinct, plain
from groundlens_ops.schema.passages import to_passages
from groundlens_ops.schema.source import Source
from groundlens_ops.schema.text import as_strings, as_text, has_text
from groundlens_ops.schema.times import to_times

# The most characters in each column. They bound the memory and time that a single row can take.
LIMITS = {"domain": 200, "question": 100_000, "response": 100_000, "context": 2_000_000}
# Empty passages count for no characters, and yet each takes memory.
MOST_PASSAGES = 2_000_000

_TIME_COLUMNS = ("event_time", "updated_at")
_LABELS = {
    **dict.fromkeys(["1", "1.0", "true", "t", "yes", "y"], True),
    **dict.fromkeys(["0", "0.0", "false", "f", "no", "n"], False),
}

# For each description of a fault, a mask of the rows that have it. The first in order is reported.
_Faults = dict[str, pa.Array]


def standardise(source: Source, settings: SourceSettings) -> Source:
    """Convert a source to standard rows, a batch at a time."""

    def batches() -> Iterator[pa.Table]:
        for batch in source.batches:
            if len(batch):
                yield _standardise_batch(batch, settings)

    return Source(
        _standardise_batch(empty(source.schema), settings).schema, batches(), source.origins
    )


def _standardise_batch(batch: pa.Table, settings: SourceSettings) -> pa.Table:
    """Convert each column, and give each row the first of its faults as its `problem`."""
    faults: _Faults = {}
    given = {name: _decoded(plain(batch[name]), name, faults) for name in batch.column_names}
    rows = dict(given)

    given.setdefault("domain", pa.repeat(DEFAULT_DOMAIN, len(batch)))
    for name in ("domain", "question", "response"):
        rows[name] = _text(given[name], name).fill_null("")
        faults[f"{name} is empty"] = pc.invert(has_text(rows[name]))
    rows["domain"] = pc.utf8_trim_whitespace(rows["domain"])
    rows["context"] = _context(given.get("context", pa.nulls(len(batch))), settings, faults)

    for name, limit in LIMITS.items():
        text = pc.binary_join(rows[name], "") if name == "context" else rows[name]
        faults[f"{name} is over {limit:,} characters"] = pc.greater(pc.utf8_length(text), limit)

    for name in _TIME_COLUMNS:
        if name in given:
            rows[name] = _times(given[name], name, faults)
    if "grounded" in given:
        rows["grounded"] = _labels(given["grounded"], faults)
    if "group" in given:
        rows["group"] = pc.utf8_trim_whitespace(_text(given["group"], "group").fill_null(""))
    if "id" in given:
        rows["id"] = _ids(given["id"])

    found = pc.make_struct(*faults.values(), field_names=list(faults))
    rows["problem"] = pc.case_when(found, *faults)
    return pa.table(rows)


def _decoded(column: pa.Array, name: str, faults: _Faults) -> pa.Array:
    """Escape the bytes of a text that are not UTF-8, and turn intervals into text."""
    if (broken := _not_utf8(column, name)) is not None:
        if name in LIMITS:
            faults[f"{name} is not UTF-8 text"] = broken
        if name in LIMITS or column.type == pa.string():
            return as_text(column.cast(pa.binary()))
    elif pa.types.is_interval(column.type) and name not in _TIME_COLUMNS:
        return as_text(column)  # Parquet has no such type
    return column


def _context(column: pa.Array, settings: SourceSettings, faults: _Faults) -> pa.Array:
    """Return each row's list of passages, which is empty where the context is unreadable."""
    passages = to_passages(column, settings)
    faults["context holds something other than text"] = passages.is_null()
    passages = passages.fill_null([])
    too_many = pc.greater(pc.list_value_length(passages), MOST_PASSAGES)
    faults[f"context has over {MOST_PASSAGES:,} passages"] = too_many
    return passages


def _times(column: pa.Array, name: str, faults: _Faults) -> pa.Array:
    """Return the column as UTC times. An unreadable time is a fault, and an empty cell is not."""
    times = to_times(column, name)
    present = column.is_valid() if pa.types.is_temporal(column.type) else has_text(as_text(column))
    faults[f"{name} is not an ISO 8601 time before 9999-12-31"] = pc.and_(times.is_null(), present)
    return times


def _labels(column: pa.Array, faults: _Faults) -> pa.Array:
    """Return the `grounded` column as booleans."""
    text = _text(column, "grounded")
    labels = map_distinct(text, lambda label: _LABELS.get(label.strip().lower()), pa.bool_())
    faults["grounded is not 1/0, true/false or yes/no"] = labels.is_null()
    return labels


def _not_utf8(column: pa.Array, name: str) -> pa.Array | None:
    """Return a mask of the cells that are not UTF-8, or None if there are none.

    Parquet does not check its strings, so a column of strings can hold such cells too.
    """
    is_bytes = column.type in (pa.binary(), pa.large_binary(), pa.binary_view())
    try:
        (column.cast(pa.string()) if is_bytes else column).validate(full=True)
    except pa.ArrowInvalid as error:
        # Arrow has one class for all invalid data, so only the message tells this case.
        if "utf8" not in str(error).lower():
            return None
        if not is_bytes and column.type != pa.string():
            raise InputError(f"`{name}` holds text that is not UTF-8.") from None
        raw = column.cast(pa.binary())
        return pc.not_equal(as_text(raw).cast(pa.binary()), raw).fill_null(False)
    return None


def _text(column: pa.Array, name: str) -> pa.Array:
    """Return the column as text, and refuse a column that holds lists or objects."""
    if column.type == pa.json_():
        values = [text and json.loads(text) for text in column.storage.to_pylist()]
        if not any(isinstance(value, list | dict) for value in values):
            return as_strings(values)
    elif not pa.types.is_nested(column.type):
        return as_text(column)
    raise InputError(
        f"`{name}` holds lists or objects. It must be text: select the field you mean."
    )


def _ids(column: pa.Array) -> pa.Array:
    """Return the ids in a type that can be stored, with null for an id that is unusable.

    Whole floats become integers, and bytes become hex. Text is unusable if it is blank or holds
    NUL.
    """
    if pa.types.is_nested(column.type) or column.type == pa.json_():
        return _text(column, "id")
    if pa.types.is_floating(column.type):  # integers, after pandas met a missing one
        exact = 2 ** (np.finfo(column.type.to_pandas_dtype()).nmant + 1)
        if not pc.all(pc.less(pc.abs(column), float(exact)), min_count=0).as_py():
            raise InputError(
                "`id` holds floating-point numbers so large that they have been rounded. Export it "
                "as text or integers."
            )
        if not pc.all(pc.equal(column, pc.floor(column)), min_count=0).as_py():
            raise InputError("`id` holds fractions. It must be text, integers or UUIDs.")
        return column.cast(pa.int64())
    if column.type in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(
        column.type
    ):
        return as_strings([value.hex() if value else None for value in column.to_pylist()])
    if column.type != pa.string():
        return column
    usable = pc.and_(has_text(column), pc.invert(pc.match_substring(column, "\0")))
    return pc.if_else(usable, column, None)
