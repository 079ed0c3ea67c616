"""The checks on `calibration`. They report verdicts that the core reached, and change nothing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import dagster as dg

from groundlens_ops.calibration.artifact import Check
from groundlens_ops.calibration.candidate import DomainResult
from groundlens_ops.calibration.checks import DESCRIPTIONS
from groundlens_ops.calibration.store import History, Store
from groundlens_ops.dagster import evaluations
from groundlens_ops.dagster.chain import Chain
from groundlens_ops.dagster.evaluations import CheckResult
from groundlens_ops.domains import domain_key
from groundlens_ops.errors import InputError

_NO_ROWS = CheckResult(
    False,
    "The reference has no rows for this partition. If its domain is gone for good, delete it. "
    "`raw_pairs` adds the partitions of the domains that exist.",
)
_NOTHING_CALIBRATED = CheckResult(
    False, "No domain has been calibrated yet. Materialise `raw_pairs`, and then `calibration`."
)


@dataclass(frozen=True)
class _Verdict:
    """The checks on the latest attempt to calibrate a domain."""

    domain: str
    checks: Mapping[str, Check]
    rejected: bool

    def result(self, check: str) -> CheckResult:
        return CheckResult(self.checks[check].passed, self.checks[check].detail, self.rejected)


def check_specs(chain: Chain) -> list[dg.AssetCheckSpec]:
    key = chain.key("calibration")
    return [
        dg.AssetCheckSpec(name, asset=key, description=text, partitions_def=chain.domains)
        for name, text in DESCRIPTIONS.items()
    ]


def record_checks(
    chain: Chain, context: dg.OpExecutionContext, calibrated: Mapping[str, DomainResult]
) -> Iterator[Any]:
    """Record each selected check for the run's domains, and then its summary over all domains.

    `calibrated` has this run's results by domain. It is empty when the checks run alone.
    """
    selected = [
        check
        for check in context.assets_def.check_specs
        if check.key in context.selected_asset_check_keys
    ]
    fresh = {
        domain_key(name): _Verdict(name, result.checks, result.outcome == "rejected")
        for name, result in calibrated.items()
    }

    def standing() -> dict[str, _Verdict]:
        return _earlier_verdicts(chain, context.instance) | fresh

    verdicts = fresh if context.selected_asset_keys else standing()
    for partition in evaluations.run_partitions(context) or verdicts:
        for check in selected:
            result = verdicts[partition].result(check.name) if partition in verdicts else _NO_ROWS
            yield evaluations.evaluation(context, check, result, partition)
    yield from evaluations.record_summaries(context, selected, lambda: _summaries(standing()))
    yield from map(evaluations.check_output, selected)


def _summaries(verdicts: Mapping[str, _Verdict]) -> dict[str, CheckResult]:
    """Each check's result over all domains, by its name."""
    if not verdicts:
        return dict.fromkeys(DESCRIPTIONS, _NOTHING_CALIBRATED)
    return {
        name: evaluations.summarise({v.domain: v.result(name) for v in verdicts.values()}, "domain")
        for name in DESCRIPTIONS
    }


def _earlier_verdicts(chain: Chain, instance: dg.DagsterInstance) -> dict[str, _Verdict]:
    """By partition. Domains that were never calibrated, or have left the reference, have none."""
    store = Store(chain.settings.store)
    try:
        histories = {domain_key(name): history for name, history in store.histories().items()}
    except InputError:  # Nothing has been calibrated.
        return {}
    verdicts = {}
    for partition in chain.domain_partitions(instance):
        if history := histories.get(partition):
            made = evaluations.latest_materialization(instance, chain.key("calibration"), partition)
            if calibration_id := _latest_attempt(history, made):
                verdicts[partition] = _stored_verdict(history, calibration_id)
    return verdicts


def _latest_attempt(history: History, made: dg.EventLogRecord | None) -> str | None:
    """The id of the calibration that was tried last, or None if the domain then had no rows.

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


def _stored_verdict(history: History, calibration_id: str) -> _Verdict:
    event = history.active
    if not event or event.calibration_id != calibration_id:
        attempts = (e for e in reversed(history.events) if e.kind != "rollback")
        event = next(e for e in attempts if e.calibration_id == calibration_id)
    too_small = event.only_too_small and not history.active
    return _Verdict(history.domain, event.checks, event.kind == "reject" and not too_small)
