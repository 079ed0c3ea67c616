"""The flow, one function a stage. Every interface calls these and decides nothing itself.

read -> validate -> embed -> calibrate -> (promoted?)
                                              |
responses --------------------------------> score -> gate -> report
"""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from groundlens_ops.calibration.candidate import Candidate, DomainResult
from groundlens_ops.calibration.store import Store
from groundlens_ops.config import Settings
from groundlens_ops.errors import GroundlensError, InputError
from groundlens_ops.gating import gate as gating
from groundlens_ops.gating import gate_tables
from groundlens_ops.gating.gate import GateResult
from groundlens_ops.gating.report import write_report
from groundlens_ops.progress import Progress, silent
from groundlens_ops.reference import pairs as reference
from groundlens_ops.reference.pairs import Reference, ValidatedPairs
from groundlens_ops.review import evaluation
from groundlens_ops.review.evaluation import Evaluation
from groundlens_ops.scoring.catalogue import Catalogue
from groundlens_ops.scoring.job import ScoreResult, ScoringJob

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CalibrateResult:
    """`failed` names the domains in trouble. A small one that the pool covers is not."""

    domains: dict[str, DomainResult]
    failed: tuple[str, ...]

    def as_json(self) -> dict[str, Any]:
        return {"domains": {name: result.as_json() for name, result in self.domains.items()}}


def read(settings: Settings, table: pa.Table | None = None) -> Reference:
    """The reference pairs: `table`, or else the source that the settings name."""
    return reference.read_reference(settings, table)


def validate(
    settings: Settings, pairs: Reference, only: Collection[str] | None = None
) -> list[ValidatedPairs]:
    """Each domain's sound pairs. The others are listed in the store's quarantine."""
    domains = reference.validate(pairs, settings, only)
    for domain in domains:
        domain.save_quarantine(Store(settings.store).quarantine(domain.name))
    return [domain for domain in domains if domain.name]


def embed(settings: Settings, domain: ValidatedPairs, progress: Progress = silent) -> int:
    """Fill the embedding cache, unless these pairs are calibrated already. Returns their count."""
    candidate = Candidate(domain, settings, progress)
    return 0 if candidate.is_stored(Store(settings.store)) else len(candidate.measured)


def calibrate(
    settings: Settings,
    domains: Collection[ValidatedPairs],
    *,
    accept: bool = False,
    progress: Progress = silent,
) -> CalibrateResult:
    """Fit and check each domain on its own, and promote those that pass."""
    store = Store(settings.store)
    results = {
        domain.name: Candidate(domain, settings, progress).submit(store, accept=accept)
        for domain in domains
    }
    trouble = {"rejected"}
    small = any(result.outcome == "too_small" for result in results.values())
    if small and not Catalogue.of(store, settings.encoder).newcomer.calibration:
        trouble.add("too_small")
    return CalibrateResult(results, tuple(n for n, r in results.items() if r.outcome in trouble))


def score(settings: Settings, progress: Progress = silent) -> ScoreResult:
    """Score the responses with the calibrations that are active now, and publish them."""
    return ScoringJob(settings, progress).run()


def judge(settings: Settings, table: pa.Table | None = None, *, accept: bool = False) -> GateResult:
    """The gate's verdict on `table`, or else on the scored output. Nothing is written."""
    return gating.judge(settings, table, accept=accept)


def gate(settings: Settings, table: pa.Table | None = None, *, accept: bool = False) -> GateResult:
    """`judge`, remember the window and, for the scored output, write its tables and report."""
    result = judge(settings, table, accept=accept)

    def write(what: str, action: Callable[[], GateResult | None]) -> GateResult:
        """A failing verdict matters more than the records of it, so no error may hide one."""
        try:
            return action() or result
        except (GroundlensError, OSError) as error:
            if result.passed:
                raise
            log.error("The gate could not write %s. %s", what, error)
            return result

    write("its memory", result.remember)
    if table is not None:
        return result
    if accept:
        write("to the job's ledger", lambda: result.accounts.abandon_unfinished(settings))
    if settings.gate.write_tables:
        write("its tables", lambda: gate_tables.publish(result, settings))
    if settings.report.path:
        return write("its report", lambda: write_report(result, settings, keep_copy=True))
    return result


def report(settings: Settings, result: GateResult) -> GateResult:
    """Write the HTML report. Returns the result with its location."""
    return write_report(result, settings)


def evaluate(
    settings: Settings,
    labelled: Reference,
    *,
    one_domain: bool = False,
    progress: Progress = silent,
) -> Evaluation:
    """How well the scores find the rows with `grounded` = 0. The store is not touched."""
    if "grounded" not in labelled.rows.column_names:
        raise InputError("There is no column 'grounded'. Name it with --column grounded=NAME.")
    domains = reference.validate(labelled.as_one_domain() if one_domain else labelled, settings)
    return evaluation.evaluate(
        {d.name: Candidate(d, settings, progress) for d in domains if d.name}
    )
