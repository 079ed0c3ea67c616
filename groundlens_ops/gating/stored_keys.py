"""The two stored keys that format version 1 made by hashing the `repr()` of a list.

Stored records are found again by these keys, so the hashed text must never change. It is spelled
out here, where no change to a class, or to how Python prints a `datetime`, can reach it.
"""

from collections.abc import Sequence
from datetime import datetime

from groundlens_ops.digests import digest


def window_identity(
    source: str,
    since: datetime | None,
    until: datetime | None,
    content: Sequence[tuple[str, int, int, float]] | None,
) -> str:
    """Return the digest in a stored window's name. `content` is from `Tally.fingerprint`."""
    figures = "None"
    if content is not None:
        slices = (f"({key!r}, {rows}, {flagged}, {p_sum})" for key, rows, flagged, p_sum in content)
        figures = f"[{', '.join(slices)}]"
    return digest(f"[{source!r}, {_spelled(since)}, {_spelled(until)}, {figures}]", 12)


def version_1_summary_key(
    gated_by: str, since: datetime | None, until: datetime | None, name: str
) -> str:
    """Return the key that format version 1 gave to a slice's row in the summary table."""
    scope = f"{{'gated_by': {gated_by!r}, 'since': {_spelled(since)}, 'until': {_spelled(until)}}}"
    return digest(f"[{scope}, {name!r}]", 32)


def _spelled(moment: datetime | None) -> str:
    """Spell a time in UTC as Python 3.11's `repr()` does."""
    if moment is None:
        return "None"
    parts = [moment.year, moment.month, moment.day, moment.hour, moment.minute]
    if moment.second or moment.microsecond:
        parts.append(moment.second)
    if moment.microsecond:
        parts.append(moment.microsecond)
    return f"datetime.datetime({', '.join(map(str, parts))}, tzinfo=datetime.timezone.utc)"
