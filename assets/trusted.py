"""A downstream table that the gate protects."""

import dagster as dg
import pyarrow as pa
import pyarrow.compute as pc

from assets.chain import chain
from groundlens_ops.dagster import require_gate
from groundlens_ops.io.locations import open_scored, open_sink
from groundlens_ops.schema.scored import TYPES
from groundlens_ops.schema.table_spec import TableSpec

COLUMNS = ["id", "domain", "grounding", "p_value"]
WHEN = dg.AutomationCondition


@dg.asset(
    deps=[chain.key("scored_responses")],
    group_name=chain.name,
    automation_condition=WHEN.eager() & WHEN.all_deps_blocking_checks_passed(),
)
def trusted_responses(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """The answers that their own domain's calibration scored and did not flag."""
    require_gate(chain, context)
    output = chain.settings.output
    with open_scored(output, [*COLUMNS, "status", "flagged"]) as scored:
        trusted = (pc.field("status") == "scored") & ~pc.field("flagged")
        rows = pa.concat_tables(batch.filter(trusted).select(COLUMNS) for batch in scored.batches)
    open_sink(output, TableSpec("id", COLUMNS, TYPES), "_trusted").replace(rows.schema, [rows])
    return dg.MaterializeResult(metadata={"dagster/row_count": len(rows)})
