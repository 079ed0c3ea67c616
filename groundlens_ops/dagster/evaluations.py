"""Record the results of checks so that every screen of the UI tells the truth about them.

Dagster keeps a result for each partition, but an asset's overview and its box in the graph show
only the newest record, whichever partition it is about. So each run of a partitioned check ends
with a summary: a record without a partition that speaks for all of them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

# Dagster ignores a partition's result unless it names the materialisation that it judged. Its
# public `AssetCheckResult` does so only in a run of one partition, and this class is not exported.
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)

_NAMED_IN_A_SUMMARY = 5
_RECORDS_PER_QUERY = 1000


@dataclass(frozen=True)
class CheckResult:
    """What one check found. A failure is red if it is `severe`, and yellow otherwise."""

    passed: bool
    description: str
    severe: bool = False
    metadata: Mapping[str, Any] = field(default_factory=dict, compare=False)


def summarise(results: Mapping[str, CheckResult], noun: str) -> CheckResult:
    """One result that fails if any of these does. They are keyed by the name of a `noun`.

    It carries the metadata, such as a link to the report, of the first failure or first result.
    """
    failed = sorted(
        (name for name, result in results.items() if not result.passed),
        key=lambda name: not results[name].severe,
    )
    if not failed:
        description = f"Passes for every {noun} ({len(results)} in all)."
        return CheckResult(True, description, metadata=next(iter(results.values())).metadata)
    details = [f"{name}: {results[name].description}" for name in failed[:_NAMED_IN_A_SUMMARY]]
    return CheckResult(
        False,
        " ".join([f"Fails for {len(failed)} of {len(results)} {noun}s.", *details]),
        results[failed[0]].severe,
        {**results[failed[0]].metadata, f"failing_{noun}s": failed},
    )


def run_partitions(context: dg.OpExecutionContext) -> list[str]:
    """The partitions that this run covers. A run from "Execute all" has none."""
    partitioned = context.has_partition_key or context.has_partition_key_range
    return list(context.partition_keys) if partitioned else []


def latest_materialization(
    instance: dg.DagsterInstance, asset: dg.AssetKey, partition: str | None = None
) -> dg.EventLogRecord | None:
    """The newest one of this partition or, without a partition, of the whole asset."""
    wanted = dg.AssetRecordsFilter(asset, asset_partitions=[partition] if partition else None)
    return next(iter(instance.fetch_materializations(wanted, limit=1).records), None)


def recorded_results(
    instance: dg.DagsterInstance, check: dg.AssetCheckKey
) -> dict[str, CheckResult]:
    """Each partition's newest result. A run that ended without a result does not erase one."""
    results: dict[str, CheckResult] = {}
    history, cursor = instance.event_log_storage.get_asset_check_execution_history, None
    while records := history(check, _RECORDS_PER_QUERY, cursor):
        for record in records:
            found = record.evaluation
            if isinstance(found, dg.AssetCheckEvaluation) and found.partition:
                severe = found.severity == dg.AssetCheckSeverity.ERROR
                result = CheckResult(found.passed, found.description or "", severe, found.metadata)
                results.setdefault(found.partition, result)
        cursor = records[-1].id
    return results


def evaluation(
    context: dg.OpExecutionContext,
    check: dg.AssetCheckSpec,
    result: CheckResult,
    partition: str | None = None,
) -> dg.AssetCheckEvaluation:
    """The event that records a result against the latest materialisation."""
    judged = latest_materialization(context.instance, check.asset_key, partition)
    return dg.AssetCheckEvaluation(
        asset_key=check.asset_key,
        check_name=check.name,
        passed=result.passed,
        description=result.description,
        metadata=result.metadata,
        severity=dg.AssetCheckSeverity.ERROR if result.severe else dg.AssetCheckSeverity.WARN,
        blocking=check.blocking,
        partition=partition,
        target_materialization_data=AssetCheckEvaluationTargetMaterializationData(
            storage_id=judged.storage_id, run_id=judged.run_id, timestamp=judged.timestamp
        )
        if judged
        else None,
    )


def record_summaries(
    context: dg.OpExecutionContext,
    checks: Sequence[dg.AssetCheckSpec],
    current_summaries: Callable[[], Mapping[str, CheckResult]],
) -> Iterator[dg.AssetCheckEvaluation]:
    """Make each check's summary its newest record. Call this after the partitions' results.

    A run's records take their place in the order when it is launched, not when they are filled in.
    Only one that is reported outside the run is sure to come last. It also cannot block the run
    for the failure of a partition that the run does not cover.

    `current_summaries` gives them by check name. It is asked again after they are recorded, since
    another run, as in a backfill, may have found a failure in the meantime.
    """
    summaries, recorded = current_summaries(), None
    if not run_partitions(context):  # Such a run was launched with records that wait for these.
        yield from (evaluation(context, check, summaries[check.name]) for check in checks)
    while summaries != recorded:
        for check in checks:
            event = evaluation(context, check, summaries[check.name])
            context.instance.report_runless_asset_event(event)
        recorded, summaries = summaries, current_summaries()


def check_output(check: dg.AssetCheckSpec) -> dg.Output[None]:
    """The output that tells Dagster a check has run. Steps that the check blocks wait for it."""
    return dg.Output(None, output_name=check.get_python_identifier())
