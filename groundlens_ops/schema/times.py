"""Read a column as UTC times, and select the times of a window."""

from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.config import WindowSettings
from groundlens_ops.errors import InputError
from groundlens_ops.schema.text import as_text, has_text

TIME = pa.timestamp("us", "UTC")

# Python's own range, less a day at each end so that every time zone can show them.
_EARLIEST, _LATEST = datetime(1, 1, 2, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)


def to_times(column: pa.Array, name: str) -> pa.Array:
    """Return the column as UTC times. A time without a zone is taken to be UTC.

    The result is null where text is not ISO 8601, and outside the years 1 to 9999. `name` is how an
    error refers to the column.
    """
    if column.null_count == len(column):
        return pa.nulls(len(column), TIME)
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        times = column.cast(TIME, safe=False)
        seconds = column.cast(pa.timestamp("s", "UTC"), safe=False)  # these cannot overflow
    elif pa.types.is_temporal(column.type):
        raise InputError(f"`{name}` holds times of day or durations. It must include the date.")
    else:
        times = seconds = _parse_times(column, name)
    bounds = [pa.scalar(bound, seconds.type) for bound in (_EARLIEST, _LATEST)]
    usable = pc.and_(pc.greater_equal(seconds, bounds[0]), pc.less(seconds, bounds[1]))
    return pc.if_else(usable, times, None)


def _parse_times(column: pa.Array, name: str) -> pa.Array:
    """Parse ISO 8601 text, and refuse a column that is in another format."""
    import pandas as pd

    text = pc.utf8_trim_whitespace(as_text(column))
    text = pc.replace_substring_regex(text, r"\s*UTC$", "Z")
    dated = pc.if_else(
        pc.match_substring_regex(text, r"^\d{4}[-/]?\d\d?[-/]?\d\d?(\D|$)"), text, None
    )
    parsed = pd.to_datetime(dated.to_pandas(), format="ISO8601", utc=True, errors="coerce")
    times = pa.array(parsed).cast(TIME, safe=False)
    # An unreadable cell is a bad row. If all are unreadable, the column is in another format.
    if times.null_count == len(times) and pc.sum(has_text(text)).as_py() > 1:
        raise InputError(
            f"`{name}` must be a timestamp or ISO 8601 text, such as 2027-01-31 or "
            "2027-01-31T09:30:00Z. Other forms are ambiguous: 01/02 is January or February."
        )
    return times


def within(times: pa.Array, window: WindowSettings) -> pa.Array:
    """Return whether each time is in [since, until), with null where there is no time."""
    inside = pc.equal(times, times)
    if window.since:
        inside = pc.and_(inside, pc.greater_equal(times, window.since))
    return pc.and_(inside, pc.less(times, window.until)) if window.until else inside
