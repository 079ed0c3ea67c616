"""The assets from raw pairs to a calibration, with one partition a domain.

They pass no data to each other. Each reads the reference and finds the work of the one before in
a cache, so no row text rests in Dagster's storage and any executor will do. One run can cover
many domains, and then pays for its imports once.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import dagster as dg

from groundlens_ops import steps
from groundlens_ops.config import Settings
from groundlens_ops.dagster.calibration_checks import check_specs, record_checks
from groundlens_ops.dagster.chain import Chain, quietly
from groundlens_ops.dagster.evaluations import run_partitions
from groundlens_ops.domains import domain_key
from groundlens_ops.reference.pairs import ValidatedPairs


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
        check_specs=check_specs(chain),
        backfill_policy=dg.BackfillPolicy.single_run(),
        pool=pool,
        can_subset=True,
    )
    def calibration(context: dg.AssetExecutionContext, config: CalibrationConfig) -> Iterator[Any]:
        results = {}
        if key in context.selected_asset_keys:  # Otherwise only its checks were launched.
            settings = chain.settings
            domains = _domains(context, settings)
            results = steps.calibrate(settings, domains, accept=config.accept).domains
            for name, result in results.items():
                figures = result.as_json()
                _describe(context, name, {k: v for k, v in figures.items() if k != "checks"})
            yield dg.MaterializeResult(asset_key=key)
        yield from record_checks(chain, context.op_execution_context, results)

    return calibration


def _by_domain(chain: Chain, name: str, upstream: str, pool: str | None) -> dict[str, Any]:
    return {
        "key": chain.key(name),
        "deps": [chain.key(upstream)],
        "group_name": chain.name,
        "partitions_def": chain.domains,
        "backfill_policy": dg.BackfillPolicy.single_run(),
        "pool": pool,
    }


def _domains(context: dg.AssetExecutionContext, settings: Settings) -> list[ValidatedPairs]:
    keys = set(run_partitions(context.op_execution_context))
    if not keys:
        raise dg.Failure(
            "Choose the domains to run as partitions. If there are none, materialise `raw_pairs`.",
            allow_retries=False,
        )
    pairs = steps.read(settings)
    return steps.validate(settings, pairs, [n for n in pairs.domains() if domain_key(n) in keys])


def _describe(context: dg.AssetExecutionContext, domain: str, metadata: dict[str, Any]) -> None:
    context.add_asset_metadata({"domain": domain, **metadata}, partition_key=domain_key(domain))
