"""The checks on `calibration`. They report verdicts that the core reached, and change nothing."""

from collections.abc import Iterator, Mapping
from typing import Any

import dagster as dg

from groundlens_ops import steps
from groundlens_ops.calibration.checks import DESCRIPTIONS
from groundlens_ops.calibration.results import CalibrateResult
from groundlens_ops.calibration.store import History
from groundlens_ops.config import Settings
from groundlens_ops.dagster import evaluations
from groundlens_ops.dagster.chain import Chain
from groundlens_ops.dagster.evaluations import CheckResult
from groundlens_ops.domains import domain_key

_NO_ROWS = CheckResult(
    False,
    "The reference has no rows for this partition. If its domain is gone for good, delete it. "
    "`raw_pairs` adds the partitions of the domains that exist.",
)
_NOTHING_CALIBRATED = CheckResult(
    False, "No domain has been calibrated yet. Materialise `raw_pairs`, and then `calibration`."
)

_ByDomain = Mapping[str, Mapping[str, CheckResult]]
"""By the domain's name, and then by the check's."""


def check_specs(chain: Chain) -> list[dg.AssetCheckSpec]:
    key = chain.key("calibration")
    return [
        dg.AssetCheckSpec(name, asset=key, description=text, partitions_def=chain.domains)
        for name, text in DESCRIPTIONS.items()
    ]


def record_checks(
    chain: Chain, context: dg.OpExecutionContext, settings: Settings, calibrated: CalibrateResult
) -> Iterator[Any]:
    """Record each selected check for the run's domains, and then its summary over all domains.

    `calibrated` is this run's result. It is empty when the checks run alone.
    """
    selected = [
        check
        for check in context.assets_def.check_specs
        if check.key in context.selected_asset_check_keys
    ]
    fresh = _check_results(calibrated)

    def of_all_domains() -> _ByDomain:
        earlier = _check_results(_standing(chain, context.instance, settings))
        renewed = set(map(domain_key, fresh))
        return {
            **{n: found for n, found in earlier.items() if domain_key(n) not in renewed},
            **fresh,
        }

    by_domain = fresh if context.selected_asset_keys else of_all_domains()
    by_partition = {domain_key(name): results for name, results in by_domain.items()}
    for partition in evaluations.run_partitions(context) or by_partition:
        for check in selected:
            result = by_partition.get(partition, {}).get(check.name, _NO_ROWS)
            yield evaluations.evaluation(context, check, result, partition)
    yield from evaluations.record_summaries(context, selected, lambda: _summaries(of_all_domains()))
    yield from map(evaluations.check_output, selected)


def _check_results(calibrated: CalibrateResult) -> _ByDomain:
    """A check that does not pass is red only where its domain has failed, and yellow otherwise."""
    return {
        domain: {
            name: CheckResult(check.passed, check.detail, severe=domain in calibrated.failed)
            for name, check in result.checks.items()
        }
        for domain, result in calibrated.domains.items()
    }


def _summaries(by_domain: _ByDomain) -> dict[str, CheckResult]:
    """Return each check's result over all domains, by its name."""
    if not by_domain:
        return dict.fromkeys(DESCRIPTIONS, _NOTHING_CALIBRATED)
    return {
        name: evaluations.summarise(
            {d: results[name] for d, results in by_domain.items()}, "domain"
        )
        for name in DESCRIPTIONS
    }


def _standing(chain: Chain, instance: dg.DagsterInstance, settings: Settings) -> CalibrateResult:
    """Return the verdict on each domain's latest attempt, but for those that left the reference."""
    histories = {domain_key(history.domain): history for history in steps.histories(settings)}
    partitions, attempts = chain.domain_partitions(instance), {}
    for partition in filter(histories.__contains__, partitions):
        made = evaluations.latest_materialization(instance, chain.key("calibration"), partition)
        if calibration_id := _latest_attempt(histories[partition], made):
            attempts[histories[partition].domain] = calibration_id
    return steps.standing_results(settings, attempts)


def _latest_attempt(history: History, made: dg.EventLogRecord | None) -> str | None:
    """Return the id of the calibration that was tried last, or None if the domain had no rows.

    The store logs nothing when a mended reference gives the active calibration again, so its last
    event may be a rejection that no longer stands. A later materialisation knows better.
    """
    last = history.events[-1]
    if not (made and made.asset_materialization) or made.timestamp < last.at.timestamp():
        return last.calibration_id
    named = made.asset_materialization.metadata.get("calibration_id")
    if named is None:
        return None
    known = any(event.calibration_id == named.value for event in history.events)
    return str(named.value) if known else last.calibration_id
