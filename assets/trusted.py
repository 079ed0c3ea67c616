"""A downstream table that the gate protects."""

import dagster as dg
import pyarrow as pa
import pyarrow.compute as pc

from assets.chain import chain
from groundlens_ops import steps
from groundlens_ops.dagster import require_gate

COLUMNS = ["id", "domain", "grounding", "p_value"]
WHEN = dg.AutomationCondition


@dg.asset(
    ins={
        "scored": dg.AssetIn(
            chain.key("scored_responses"), metadata={"columns": [*COLUMNS, "status", "flagged"]}
        )
    },
    group_name=chain.name,
    automation_condition=WHEN.eager() & WHEN.all_deps_blocking_checks_passed(),
)
def trusted_responses(context: dg.AssetExecutionContext, scored: pa.Table) -> dg.MaterializeResult:
    """The answers that their own domain's calibration scored and did not flag."""
    require_gate(chain, context)
    trusted = scored.filter((pc.field("status") == "scored") & ~pc.field("flagged"))
    steps.write_beside(chain.settings_in(context), "trusted", trusted.select(COLUMNS))
    return dg.MaterializeResult(metadata={"dagster/row_count": len(trusted)})
