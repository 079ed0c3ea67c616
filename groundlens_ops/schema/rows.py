"""Standard rows: the one shape in which every stage sees its input.

`domain`, `question` and `response` are text without nulls, `context` is a list of passages, and
`problem` says why a row cannot be used. Other columns are there if the source has them.
"""

import hashlib
import json
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.config import SourceSettings, WindowSettings
from groundlens_ops.domains import DEFAULT_DOMAIN, normalise
from groundlens_ops.errors import InputError
from groundlens_ops.schema.frames import as_json, as_strings
from groundlens_ops.schema.passages import to_passages
from groundlens_ops.schema.source import Source

TIME = pa.timestamp("us", "UTC")
LIMITS = {"domain": 200, "question": 100_000, "response": 100_000, "context": 2_000_000}
# Empty passages count for no characters, and yet each takes memory.
MOST_PASSAGES = 2_000_000

# Python's own range, less a day at each end so that every time zone can show them.
_EARLIEST, _LATEST = datetime(1, 1, 2, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)

_LABELS = {
    **dict.fromkeys(["1", "1.0", "true", "t", "yes", "y"], True),
    **dict.fromkeys(["0", "0.0", "false", "f", "no", "n"], False),
}


def standardise(source: Source, settings: SourceSettings) -> Source:
    def batches() -> Iterator[pa.Table]:
        for batch in source.batches:
            if len(batch):
                yield _standard(batch, settings)

    return Source(_standard(empty(source.schema), settings).schema, batches(), source.origins)


def empty(schema: pa.Schema) -> pa.Table:
    return pa.Table.from_batches([], schema)


def map_distinct(
    column: pa.Array, function: Callable[[str], object], kind: pa.DataType
) -> pa.Array:
    """`function` of each value, called once for each distinct one."""
    distinct = pc.unique(column).drop_null()
    results = pa.array([function(value) for value in distinct.to_pylist()], kind)
    return results.take(pc.index_in(column, distinct))


def text_hashes(rows: pa.Table) -> pa.Array:
    """SHA-256, cut to 128 bits, of the normalised domain, question, context and response."""
    context = rows["context"].combine_chunks()
    starts = pc.subtract(context.offsets, context.offsets[0])
    passages = pc.binary_join(pa.ListArray.from_arrays(starts, _framed(context.flatten())), "")
    domain = map_distinct(rows["domain"], normalise, pa.string())
    return hashes([domain, rows["question"], passages, rows["response"]])


def hashes(columns: list[pa.Array]) -> pa.Array:
    """One hash a row. Each text is preceded by its length, so no two rows run together."""
    joined = pc.binary_join_element_wise(*map(_framed, columns), "")
    joined = joined.combine_chunks() if isinstance(joined, pa.ChunkedArray) else joined
    if not len(joined):
        return pa.array([], pa.string())
    _, offsets, data = joined.buffers()
    edges = np.frombuffer(offsets, np.int32, len(joined) + 1, 4 * joined.offset).tolist()
    view = memoryview(data)
    return pa.array([hashlib.sha256(view[a:b]).hexdigest()[:32] for a, b in pairwise(edges)])


def as_text(column: pa.Array) -> pa.Array:
    """Any column as text: UUIDs spelled the usual way, lists and objects as JSON.

    A byte that is not UTF-8 becomes an escape such as \\xff.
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


def to_times(column: pa.Array, name: str) -> pa.Array:
    """UTC, which is also assumed where no zone is given.

    Null where text is not ISO 8601, and outside the years 1 to 9999.
    """
    if column.null_count == len(column):
        return pa.nulls(len(column), TIME)
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        times = column.cast(TIME, safe=False)
        seconds = column.cast(pa.timestamp("s", "UTC"), safe=False)  # these cannot overflow
    elif pa.types.is_temporal(column.type):
        raise InputError(f"`{name}` holds times of day or durations. It must include the date.")
    else:
        times = seconds = _parsed_times(column, name)
    bounds = [pa.scalar(bound, seconds.type) for bound in (_EARLIEST, _LATEST)]
    usable = pc.and_(pc.greater_equal(seconds, bounds[0]), pc.less(seconds, bounds[1]))
    return pc.if_else(usable, times, None)


def _parsed_times(column: pa.Array, name: str) -> pa.Array:
    import pandas as pd

    text = pc.utf8_trim_whitespace(as_text(column))
    text = pc.replace_substring_regex(text, r"\s*UTC$", "Z")
    dated = pc.if_else(
        pc.match_substring_regex(text, r"^\d{4}[-/]?\d\d?[-/]?\d\d?(\D|$)"), text, None
    )
    parsed = pd.to_datetime(dated.to_pandas(), format="ISO8601", utc=True, errors="coerce")
    times = pa.array(parsed).cast(TIME, safe=False)
    # One odd cell is a bad row. Only odd cells are a format that would have to be guessed.
    if times.null_count == len(times) and pc.sum(_filled(text)).as_py() > 1:
        raise InputError(
            f"`{name}` must be a timestamp or ISO 8601 text, such as 2027-01-31 or "
            "2027-01-31T09:30:00Z. Other forms are ambiguous: 01/02 is January or February."
        )
    return times


def within(times: pa.Array, window: WindowSettings) -> pa.Array:
    """Whether each time is in [since, until). Null where there is no time."""
    inside = pc.equal(times, times)
    if window.since:
        inside = pc.and_(inside, pc.greater_equal(times, window.since))
    return pc.and_(inside, pc.less(times, window.until)) if window.until else inside


def _standard(batch: pa.Table, settings: SourceSettings) -> pa.Table:
    given = {name: plain(batch[name]) for name in batch.column_names}
    faults: dict[str, pa.Array] = {}
    for name, column in given.items():
        if (broken := _not_utf8(column, name)) is not None:
            if name in LIMITS:
                faults[f"{name} is not UTF-8 text"] = broken
            if name in LIMITS or column.type == pa.string():
                given[name] = as_text(column.cast(pa.binary()))
        elif pa.types.is_interval(column.type) and name not in {"event_time", "updated_at"}:
            given[name] = as_text(column)  # Parquet has no such type
    rows = dict(given)

    given.setdefault("domain", pa.repeat(DEFAULT_DOMAIN, len(batch)))
    for name in ("domain", "question", "response"):
        rows[name] = _text(given[name], name).fill_null("")
        faults[f"{name} is empty"] = pc.invert(_filled(rows[name]))
    rows["domain"] = pc.utf8_trim_whitespace(rows["domain"])

    context = to_passages(given.get("context", pa.nulls(len(batch))), settings)
    faults["context holds something other than text"] = context.is_null()
    rows["context"] = context.fill_null([])
    too_many = pc.greater(pc.list_value_length(rows["context"]), MOST_PASSAGES)
    faults[f"context has over {MOST_PASSAGES:,} passages"] = too_many

    for name, limit in LIMITS.items():
        text = pc.binary_join(rows[name], "") if name == "context" else rows[name]
        faults[f"{name} is over {limit:,} characters"] = pc.greater(pc.utf8_length(text), limit)

    for name in ("event_time", "updated_at"):
        if name in given:
            rows[name] = to_times(given[name], name)
            is_typed = pa.types.is_temporal(given[name].type)
            present = given[name].is_valid() if is_typed else _filled(as_text(given[name]))
            unread = pc.and_(rows[name].is_null(), present)
            faults[f"{name} is not an ISO 8601 time before 9999-12-31"] = unread
    if "grounded" in given:
        labels = _text(given["grounded"], "grounded")
        rows["grounded"] = map_distinct(
            labels, lambda x: _LABELS.get(x.strip().lower()), pa.bool_()
        )
        faults["grounded is not 1/0, true/false or yes/no"] = rows["grounded"].is_null()
    if "group" in given:
        rows["group"] = pc.utf8_trim_whitespace(_text(given["group"], "group").fill_null(""))
    if "id" in given:
        rows["id"] = _ids(given["id"])

    found = pc.make_struct(*faults.values(), field_names=list(faults))
    rows["problem"] = pc.case_when(found, *faults)
    return pa.table(rows)


def plain(column: pa.ChunkedArray) -> pa.Array:
    """One array, without the encodings that only change how values are laid out."""
    array = column.combine_chunks()
    if array.type == pa.bool8():  # DuckDB's booleans
        return array.storage.cast(pa.bool_())
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if array.type in (pa.large_string(), pa.string_view(), pa.null()):
        return array.cast(pa.string())
    if pa.types.is_floating(array.type):  # NaN is how pandas spells an empty cell
        return pc.if_else(pc.is_nan(array), None, array)
    return array


def _not_utf8(column: pa.Array, name: str) -> pa.Array | None:
    """Which cells are not UTF-8, or None where all are. Parquet does not check its strings."""
    is_bytes = column.type in (pa.binary(), pa.large_binary(), pa.binary_view())
    try:
        (column.cast(pa.string()) if is_bytes else column).validate(full=True)
    except pa.ArrowInvalid as error:
        if "utf8" not in str(error).lower():
            return None
        if not is_bytes and column.type != pa.string():
            raise InputError(f"`{name}` holds text that is not UTF-8.") from None
        raw = column.cast(pa.binary())
        return pc.not_equal(as_text(raw).cast(pa.binary()), raw).fill_null(False)
    return None


def _text(column: pa.Array, name: str) -> pa.Array:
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
    usable = pc.and_(_filled(column), pc.invert(pc.match_substring(column, "\0")))
    return pc.if_else(usable, column, None)


def _filled(text: pa.Array) -> pa.Array:
    return pc.and_(pc.not_equal(text, ""), pc.invert(pc.utf8_is_space(text))).fill_null(False)


def _framed(text: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(pc.binary_length(text).cast(pa.string()), text, ":")
