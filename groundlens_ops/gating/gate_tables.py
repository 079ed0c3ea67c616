"""The gate's two tables, beside the scored one: its summary, and the review queue."""

from datetime import UTC, datetime

import pyarrow as pa

from groundlens_ops.config import GateSettings, Settings, WindowSettings
from groundlens_ops.digests import digest
from groundlens_ops.gating.gate import GateResult
from groundlens_ops.io.locations import open_sink
from groundlens_ops.schema.rows import TIME
from groundlens_ops.schema.table_spec import TableSpec

_SIGNATURE = {
    **dict.fromkeys(["summary_key", "gated_by", "name", "outcome", "reasons"], pa.string()),
    **dict.fromkeys(["since", "until", "gated_at"], TIME),
    **dict.fromkeys(["rows", "earlier_windows"], pa.int64()),
    **dict.fromkeys(["flag_rate", "detectable_flag_rate", "mean_p_value"], pa.float64()),
    **dict.fromkeys(["unscored_share", "skipped_share", "without_context_share"], pa.float64()),
    "calibration_age_days": pa.float64(),
}
_SUMMARY = pa.schema(_SIGNATURE | {"gate": pa.string()})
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
    """One row for each gate, window and slice, and one without a name for the table's findings."""
    gate, window = settings.gate, settings.window
    scope = {"gate": gate.name, "gated_by": gate.by_label, **window.model_dump()}

    def key(name: str | None) -> str:
        return digest([scope, gate.query, name], 32)

    figures: dict[str | None, dict] = {name: vars(v) for name, v in result.domains.items()}
    if result.findings:
        figures[None] = {"outcome": result.outcome, "reasons": result.reasons}
    rows = [
        found
        | scope
        | {
            "summary_key": key(name),
            "name": name,
            "reasons": "; ".join(found["reasons"]),
            "gated_at": datetime.now(UTC),
        }
        for name, found in figures.items()
    ]
    sink = open_sink(
        settings.output, TableSpec("summary_key", list(_SIGNATURE), _SUMMARY), "_summary"
    )
    sink.begin(_SUMMARY)
    # An earlier verdict on this window may be about a slice that has since been mended away.
    with sink.read(["name"]) as batches:
        names = {name for batch in batches for name in batch["name"].unique().to_pylist()}
    replaced = [key(name) for name in (names | {None}) - figures.keys()]
    if gate.name == GateSettings().name:
        replaced += [_version_1_key(gate.by_label, window, name) for name in result.domains]
    sink.upsert(pa.Table.from_pylist(rows, _SUMMARY))
    sink.publish(without=[pa.table({"summary_key": pa.array(replaced, pa.string())})])


def _version_1_key(by: str, window: WindowSettings, name: str) -> str:
    """The key that format version 1 gave this row, which the new row replaces."""
    return digest(repr([{"gated_by": by, "since": window.since, "until": window.until}, name]), 32)


def _publish_review(result: GateResult, settings: Settings) -> None:
    """The worst flagged rows of the window that was gated last."""
    queues = [
        worst.append_column("review_rank", pa.array(range(1, len(worst) + 1), pa.int64()))
        for counts in result.counted.slices.values()
        if (worst := counts.worst) is not None
    ]
    sink = open_sink(
        settings.output, TableSpec("id", ["id", "review_rank", "text_hash"], _REVIEW), "_review"
    )
    if queues:
        sink.replace(queues[0].schema, queues)
    elif sink.exists():
        sink.replace(pa.schema([("id", pa.string()), *_REVIEW]), [])
