"""The assets from raw pairs to a calibration, with one partition a domain.

They pass no data to each other. Each reads the reference and finds the work of the one before in
a cache, so no row text rests in Dagster's storage and any executor will do. One run can cover
many domains, and then pays for its imports once.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)

from groundlens_ops import steps
from groundlens_ops.calibration.artifact import Check
from groundlens_ops.calibration.checks import DESCRIPTIONS
from groundlens_ops.config import Settings
from groundlens_ops.dagster.chain import Chain, quietly
from groundlens_ops.domains import domain_key
from groundlens_ops.validation.reference import DomainPairs


class CalibrationConfig(dg.Config):
    accept: bool = False
    """Promote a calibration although it differs from the active one."""


def raw_pairs_asset(chain: Chain, *, deps: Iterable[Any] = ()) -> dg.AssetsDefinition:
    """`deps` are your assets that make the reference table."""

    @dg.asset(key=chain.key("raw_pairs"), deps=deps, group_name=chain.name)
    def raw_pairs(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        """The reference table. Reading it adds a partition for each new domain."""
        pairs = steps.read(chain.settings)
        chain.add_domains(context.instance, domains := pairs.domains())
        return dg.MaterializeResult(
            metadata={"dagster/row_count": len(pairs.rows), "domains": len(domains)}
        )

    return raw_pairs


@quietly
def validated_pairs_asset(chain: Chain, *, pool: str | None = None) -> dg.AssetsDefinition:
    @dg.asset(
        **_by_domain(chain, "validated_pairs", "raw_pairs", pool), kinds={"greatexpectations"}
    )
    def validated_pairs(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        """The pairs that meet the expectations. The rest are in the store's quarantine."""
        for domain in _domains(context, chain.settings):
            counts = {"rows": len(domain.rows), "quarantined": len(domain.quarantined)}
            _describe(context, domain.name, counts)
        return dg.MaterializeResult()

    return validated_pairs


@quietly
def pair_embeddings_asset(chain: Chain, *, pool: str | None = None) -> dg.AssetsDefinition:
    @dg.asset(**_by_domain(chain, "pair_embeddings", "validated_pairs", pool))
    def pair_embeddings(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        """The pairs' vectors, cached by content and encoder."""
        settings = chain.settings
        for domain in _domains(context, settings):
            _describe(context, domain.name, {"embedded": steps.embed(settings, domain)})
        return dg.MaterializeResult()

    return pair_embeddings


@quietly
def calibration_asset(chain: Chain, *, pool: str | None = None) -> dg.AssetsDefinition:
    key = chain.key("calibration")
    checks = [
        dg.AssetCheckSpec(name, asset=key, description=text, partitions_def=chain.domains)
        for name, text in DESCRIPTIONS.items()
    ]

    @dg.multi_asset(
        name=key.to_python_identifier(),
        specs=[
            dg.AssetSpec(
                key,
                deps=[chain.key("pair_embeddings")],
                group_name=chain.name,
                partitions_def=chain.domains,
                description="μ̂, κ̂ and thresholds. Promoted only if every check passes.",
            )
        ],
        check_specs=checks,
        backfill_policy=dg.BackfillPolicy.single_run(),
        pool=pool,
        can_subset=True,
    )
    def calibration(context: dg.AssetExecutionContext, config: CalibrationConfig) -> Iterator[Any]:
        settings = chain.settings
        results = steps.calibrate(settings, _domains(context, settings), accept=config.accept)
        verdicts = {domain_key(name): result for name, result in results.domains.items()}
        if key in context.selected_asset_keys:
            for name, result in results.domains.items():
                figures = result.as_json()
                _describe(context, name, {k: v for k, v in figures.items() if k != "checks"})
            yield dg.MaterializeResult(asset_key=key)
        for partition in context.partition_keys:
            found = verdicts.get(partition)
            severe = bool(found and found.outcome == "rejected")
            for name in DESCRIPTIONS:
                verdict = found.checks[name] if found else _GONE
                yield _evaluation(context, key, name, partition, verdict, severe=severe)

    return calibration


_GONE = Check(passed=False, detail="The reference has no rows for this domain any more.")


def _by_domain(chain: Chain, name: str, upstream: str, pool: str | None) -> dict[str, Any]:
    return {
        "key": chain.key(name),
        "deps": [chain.key(upstream)],
        "group_name": chain.name,
        "partitions_def": chain.domains,
        "backfill_policy": dg.BackfillPolicy.single_run(),
        "pool": pool,
    }


def _domains(context: dg.AssetExecutionContext, settings: Settings) -> list[DomainPairs]:
    pairs, keys = steps.read(settings), set(context.partition_keys)
    return steps.validate(settings, pairs, [n for n in pairs.domains() if domain_key(n) in keys])


def _describe(context: dg.AssetExecutionContext, domain: str, metadata: dict[str, Any]) -> None:
    context.add_asset_metadata({"domain": domain, **metadata}, partition_key=domain_key(domain))


def _evaluation(
    context: dg.AssetExecutionContext,
    asset: dg.AssetKey,
    name: str,
    partition: str,
    verdict: Check,
    *,
    severe: bool,
) -> dg.AssetCheckEvaluation:
    """An `AssetCheckResult` cannot name its partition in a run that covers several."""
    own = dg.AssetRecordsFilter(asset_key=asset, asset_partitions=[partition])
    latest = context.instance.fetch_materializations(own, limit=1).records
    return dg.AssetCheckEvaluation(
        asset_key=asset,
        check_name=name,
        passed=verdict.passed,
        description=verdict.detail,
        severity=dg.AssetCheckSeverity.ERROR if severe else dg.AssetCheckSeverity.WARN,
        partition=partition,
        target_materialization_data=AssetCheckEvaluationTargetMaterializationData(
            storage_id=latest[0].storage_id, run_id=latest[0].run_id, timestamp=latest[0].timestamp
        )
        if latest
        else None,
    )
