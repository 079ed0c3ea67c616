"""The gate's two tables, beside the scored one: its summary, and the review queue."""

import hashlib
from datetime import UTC, datetime

import pyarrow as pa

from groundlens_ops.config import Settings
from groundlens_ops.monitoring.gate import GateResult
from groundlens_ops.tables.locations import open_sink
from groundlens_ops.tables.rows import TIME
from groundlens_ops.tables.sink import Kind

_SUMMARY = pa.schema(
    {
        **dict.fromkeys(["summary_key", "gated_by", "name", "outcome", "reasons"], pa.string()),
        **dict.fromkeys(["since", "until", "gated_at"], TIME),
        **dict.fromkeys(["rows", "earlier_windows"], pa.int64()),
        **dict.fromkeys(["flag_rate", "detectable_flag_rate", "mean_p_value"], pa.float64()),
        **dict.fromkeys(["unscored_share", "skipped_share", "without_context_share"], pa.float64()),
        "calibration_age_days": pa.float64(),
    }
)
_REVIEW = pa.schema(
    {
        "domain": pa.string(),
        "review_rank": pa.int64(),
        **dict.fromkeys(["p_value", "grounding"], pa.float64()),
        **dict.fromkeys(["evidence", "text_hash"], pa.string()),
    }
)


def publish(result: GateResult, settings: Settings) -> None:
    _publish_summary(result, settings)
    _publish_review(result, settings)


def _publish_summary(result: GateResult, settings: Settings) -> None:
    """One row for each window and slice."""
    scope = {"gated_by": settings.gate.by, **settings.window.model_dump()}
    rows = [
        vars(verdict)
        | scope
        | {
            "summary_key": hashlib.sha256(repr([scope, name]).encode()).hexdigest()[:32],
            "name": name,
            "reasons": "; ".join(verdict.reasons),
            "gated_at": datetime.now(UTC),
        }
        for name, verdict in result.domains.items()
    ]
    sink = open_sink(settings.output, Kind("summary_key", _SUMMARY.names, _SUMMARY), "_summary")
    sink.begin(_SUMMARY)
    sink.upsert(pa.Table.from_pylist(rows, _SUMMARY))
    sink.publish()


def _publish_review(result: GateResult, settings: Settings) -> None:
    """The worst flagged rows of the window that was gated last."""
    queues = [
        own.worst.append_column("review_rank", pa.array(range(1, len(own.worst) + 1), pa.int64()))
        for own in result.counted.slices.values()
        if own.worst is not None
    ]
    sink = open_sink(
        settings.output, Kind("id", ["id", "review_rank", "text_hash"], _REVIEW), "_review"
    )
    if queues:
        sink.replace(queues[0].schema, queues)
    elif sink.exists():
        sink.replace(pa.schema([("id", pa.string()), *_REVIEW]), [])
