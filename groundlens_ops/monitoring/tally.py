"""One pass over a scored table, boiled down to what the gate and the report need."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.calibration.artifact import Basis, Calibration
from groundlens_ops.config import Settings
from groundlens_ops.domains import normalise
from groundlens_ops.errors import InputError
from groundlens_ops.geometry.distances import Floats
from groundlens_ops.tables.rows import as_text, map_distinct, within
from groundlens_ops.tables.scored import HAS_SCORES
from groundlens_ops.tables.source import BATCH_ROWS, rebatched

BUCKETS = 128
BINS = np.linspace(-8, 4, 25)
MOST_SLICES = 5000
REQUIRED = (
    "id",
    "domain",
    "status",
    "p_value",
    "flagged",
    "grounding",
    "basis",
    "support",
    "calibration_id",
    "text_hash",
    "scored_at",
)
OPTIONAL = ("event_time", "prompt_hash", "evidence")
_REVIEWED = ("id", "domain", "p_value", "grounding", "evidence", "text_hash")


@dataclass
class Slice:
    """A domain's rows, or those with one value of the gate's `by` column.

    `buckets` holds, for the rows that each calibration `scored`, (3, BUCKETS) sums of: rows, rows
    within the false-flag budget, and p-values. `days` maps a date to [rows with scores, flagged].
    """

    name: str
    statuses: Counter[str] = field(default_factory=Counter)
    flagged: int = 0
    without_context: int = 0
    buckets: dict[str, Floats] = field(
        default_factory=lambda: defaultdict(lambda: np.zeros((3, BUCKETS)))
    )
    histograms: dict[tuple[str, Basis], Floats] = field(
        default_factory=lambda: defaultdict(lambda: np.zeros(len(BINS) - 1))
    )
    days: dict[str, Floats] = field(default_factory=lambda: defaultdict(lambda: np.zeros(2)))
    worst: pa.Table | None = None

    @property
    def rows(self) -> int:
        return self.statuses.total()

    @property
    def with_scores(self) -> int:
        return sum(self.statuses[status] for status in HAS_SCORES)

    @property
    def unscored(self) -> int:
        return self.rows - self.with_scores - self.statuses["skipped"]


@dataclass(frozen=True)
class Tally:
    """`latest` is the newest `event_time`, or without that column the newest `scored_at`."""

    slices: dict[str, Slice]
    calibrations: dict[str, Calibration]
    latest: datetime | None


def tally(
    batches: Iterable[pa.Table], settings: Settings, load: Callable[[str, str], Calibration]
) -> Tally:
    """`load(domain, calibration id)` is called once for each calibration that scored rows."""
    slices: dict[str, Slice] = {}
    calibrations: dict[str, Calibration] = {}
    moments = []
    for batch in rebatched(batches, 8 * BATCH_ROWS):
        if settings.window.is_set:
            batch = batch.filter(within(batch["event_time"], settings.window))
        batch = _with_keys(batch, settings.gate.by)
        moments.append(pc.max(batch["_time"]).as_py())
        for rows in _split(batch, "_slice"):
            own = slices.setdefault(rows["_slice"][0].as_py(), Slice(rows["_name"][0].as_py()))
            if len(slices) > MOST_SLICES:
                raise InputError(f"`{settings.gate.by}` has over {MOST_SLICES:,} values to judge.")
            _count(own, rows, settings.gate.review_rows)
            for part in _split(rows.filter(pc.equal(rows["status"], "scored")), "calibration_id"):
                name = part["calibration_id"][0].as_py()
                if name not in calibrations:
                    calibrations[name] = load(part["domain"][0].as_py(), name)
                _count_scores(own, part, calibrations[name])
    return Tally(
        dict(sorted(slices.items())), calibrations, max(filter(None, moments), default=None)
    )


def histogram(scores: Floats) -> Floats:
    """The outermost bins also hold all that lies beyond them."""
    return np.histogram(np.clip(scores, BINS[0], BINS[-1]), BINS)[0].astype(float)


def _with_keys(batch: pa.Table, by: str) -> pa.Table:
    names = as_text(batch[by]).fill_null("")
    prompts = batch["prompt_hash" if "prompt_hash" in batch.column_names else "text_hash"]
    endings = pc.utf8_slice_codeunits(prompts.fill_null(""), -3)
    added = {
        "_name": names,
        "_slice": map_distinct(names, normalise, pa.string()) if by == "domain" else names,
        "_bucket": map_distinct(
            endings, lambda text: zlib.crc32(text.encode()) % BUCKETS, pa.int32()
        ),
        "_time": batch["event_time" if "event_time" in batch.column_names else "scored_at"],
    }
    return pa.table([*batch.columns, *added.values()], [*batch.column_names, *added])


def _split(rows: pa.Table, column: str) -> Iterator[pa.Table]:
    keys = rows[column].fill_null("").combine_chunks().dictionary_encode().indices.to_numpy()
    sizes = np.bincount(keys)
    ordered = rows.take(np.argsort(keys, kind="stable")) if len(sizes) > 1 else rows
    for end, size in zip(np.cumsum(sizes), sizes, strict=True):
        yield ordered.slice(end - size, size)


def _count(own: Slice, rows: pa.Table, review_rows: int) -> None:
    own.statuses.update(
        {c["values"]: c["counts"] for c in rows["status"].value_counts().to_pylist()}
    )
    rows = rows.filter(pc.is_in(rows["status"], pa.array(HAS_SCORES)))
    flagged = rows.filter(rows["flagged"])
    own.flagged += len(flagged)
    for i, part in enumerate((rows, flagged)):
        for day in part["_time"].cast(pa.date32()).drop_null().value_counts().to_pylist():
            own.days[day["values"].isoformat()][i] += day["counts"]
    kept = flagged.select([name for name in _REVIEWED if name in rows.column_names])
    candidates = pa.concat_tables([kept] if own.worst is None else [own.worst, kept])
    own.worst = candidates.take(pc.sort_indices(candidates["grounding"])[:review_rows])


def _count_scores(own: Slice, rows: pa.Table, calibration: Calibration) -> None:
    """By `p_value` and not `flagged`, which a fixed DGI cut takes out of the budget's hands."""
    if rows["p_value"].null_count:
        raise InputError("Some rows have the status `scored` but no `p_value`.")
    p_values, bucket = rows["p_value"].to_numpy(), rows["_bucket"].to_numpy()
    sums = (None, p_values <= calibration.false_flag_budget, p_values)
    own.buckets[calibration.calibration_id] += [np.bincount(bucket, s, BUCKETS) for s in sums]
    own.without_context += rows["support"].null_count
    for part in _split(rows.select(["basis", "grounding"]), "basis"):
        key = (calibration.calibration_id, part["basis"][0].as_py())
        own.histograms[key] += histogram(part["grounding"].to_numpy())
