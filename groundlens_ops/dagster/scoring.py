"""The scored table, and the gate on it."""

from collections.abc import Iterable, Iterator
from typing import Any

import dagster as dg

from groundlens_ops import steps
from groundlens_ops.config import Settings
from groundlens_ops.dagster.chain import Chain, quietly


def scored_responses_asset(
    chain: Chain, *, deps: Iterable[Any] = (), pool: str | None = None
) -> dg.AssetsDefinition:
    """`deps` are your assets that make the responses table."""

    @dg.asset(
        key=chain.key("scored_responses"),
        deps=[
            dg.AssetDep(chain.key("calibration"), partition_mapping=dg.AllPartitionMapping()),
            *deps,
        ],
        group_name=chain.name,
        partitions_def=chain.days,
        pool=pool,
    )
    def scored_responses(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        """Every response with its scores, or with a status that says why it has none."""
        return dg.MaterializeResult(metadata=steps.score(_for_run(chain, context)).as_json())

    return scored_responses


@quietly
def gate_check(chain: Chain) -> dg.AssetChecksDefinition:
    """Warnings are a check of their own, so that they show and yet hold nothing back."""
    key = chain.key("scored_responses")
    specs = [
        dg.AssetCheckSpec(
            name, asset=key, description=text, partitions_def=chain.days, blocking=blocking
        )
        for name, text, blocking in (
            ("grounding_gate", "Answers are as grounded as in the reference, and as before.", True),
            ("grounding_warnings", "No domain is near one of the gate's limits.", False),
        )
    ]

    @dg.multi_asset_check(name=f"{chain.name}_gate", specs=specs)
    def gate(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        result = steps.gate(_for_run(chain, context))
        warned = [name for name, verdict in result.domains.items() if verdict.outcome == "warn"]
        yield dg.AssetCheckResult(
            check_name="grounding_warnings",
            passed=not warned,
            severity=dg.AssetCheckSeverity.WARN,
            metadata={"domains": warned},
        )
        metadata: dict[str, Any] = {
            "outcome": result.outcome,
            "domains": result.as_json()["domains"],
        }
        if result.report:
            link = (
                dg.MetadataValue.url if result.report.startswith("http") else dg.MetadataValue.path
            )
            metadata["report"] = link(result.report)
        yield dg.AssetCheckResult(
            check_name="grounding_gate",
            passed=result.passed,
            description=result.headline(),
            metadata=metadata,
        )

    return gate


def require_gate(chain: Chain, context: dg.AssetExecutionContext) -> None:
    """Call this first in an asset that must not be built from rows that fail the gate.

    A blocking check stops only its own run. This judges the rows as they are now, in any run.
    """
    result = steps.judge(_for_run(chain, context))
    if not result.passed:
        raise dg.Failure(result.headline(), allow_retries=False)


def _for_run(
    chain: Chain, context: dg.AssetExecutionContext | dg.AssetCheckExecutionContext
) -> Settings:
    step = context.op_execution_context
    if chain.days is None or not (step.has_partition_key or step.has_partition_key_range):
        return chain.settings
    keys = step.partition_key_range
    first, last = (chain.days.time_window_for_partition_key(key) for key in (keys.start, keys.end))
    return chain.settings.override(window={"since": first.start, "until": last.end})
