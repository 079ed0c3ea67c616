"""One gated window as it is stored: counts and sums, and no row."""

import base64
import zlib
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator

from groundlens_ops.arrays import Floats
from groundlens_ops.gating.findings import Outcome
from groundlens_ops.gating.tally import BUCKETS_SHAPE
from groundlens_ops.io.records import Record

Sums = dict[str, Floats]
"""A slice's `buckets`: by calibration id, (3, BUCKETS) sums of rows, flags and p-values."""

_STAMP = "%Y%m%dT%H%M%S"


def _packed(sums: Any) -> str:
    """Return the sums as compressed float32 in base64. Format version 1 has lists of numbers."""
    if isinstance(sums, str):
        return sums
    return base64.b64encode(zlib.compress(np.asarray(sums, "<f4").tobytes(), level=1)).decode()


def unpacked(buckets: dict[str, str]) -> Sums:
    """Return a stored slice's buckets as arrays."""
    return {
        calibration_id: np.frombuffer(zlib.decompress(base64.b64decode(text)), "<f4")
        .reshape(BUCKETS_SHAPE)
        .astype(float)
        for calibration_id, text in buckets.items()
    }


class PastSlice(Record):
    """One slice of a stored window. `days` maps a date to [rows with scores, flagged]."""

    name: str
    outcome: Outcome
    rows: int
    buckets: dict[str, Annotated[str, BeforeValidator(_packed)]]
    days: dict[str, list[float]]


class PastWindow(Record):
    """The stored record of one gated window.

    `hours` is its length, or None unless both ends were given. An `accepted` window is the new
    normal. `times` are those of its first and last row. Format version 1 lacks them.
    """

    format_version: ClassVar[int] = 2

    hours: float | None
    accepted: bool
    times: tuple[datetime, datetime] | None = None
    slices: dict[str, PastSlice]


def window_name(end: datetime, identity: str) -> str:
    """Return the name that a window is stored under. Names sort by the windows' ends."""
    # The padding is for years before 1000, which `strftime` may give fewer than four digits.
    return f"{end.strftime(_STAMP):0>15}-{identity}"


def end_of(name: str) -> datetime:
    """Return the end of the window with this name."""
    return datetime.fromisoformat(name.partition("-")[0]).replace(tzinfo=UTC)
