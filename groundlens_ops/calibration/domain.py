"""The last stage for one domain: fit its embedded pairs, store the result, and submit it."""

from functools import partial

import numpy as np
import pyarrow as pa

from groundlens_ops.calibration import checks, promotion
from groundlens_ops.calibration.artifact import Calibration, Check
from groundlens_ops.calibration.candidate import Candidate, calibration_id
from groundlens_ops.calibration.decision import decide
from groundlens_ops.calibration.fit import Fitted, fit
from groundlens_ops.calibration.promotion import Verdict
from groundlens_ops.calibration.results import DomainResult
from groundlens_ops.calibration.shipped import is_superseded
from groundlens_ops.calibration.store import Store
from groundlens_ops.config import Settings
from groundlens_ops.detectors.registry import chosen_detectors, fingerprints
from groundlens_ops.reference.embeddings import EmbeddedPairs
from groundlens_ops.reference.examples import Examples
from groundlens_ops.reference.validation import ValidatedPairs
from groundlens_ops.schema.text import as_text

# When one of these fails, single rows may be to blame, so the worst are named.
_CHECKS_ON_ROWS = ("kappa", "direction", "pairing")


def calibrate_domain(
    embedded: EmbeddedPairs, settings: Settings, store: Store, *, accept: bool
) -> DomainResult:
    candidate = Candidate.of(embedded, settings)
    history = store.history(candidate.domain)
    verdict = promotion.standing_verdict(store, history, candidate.calibration_id, accept=accept)
    if verdict is None:
        fitted = fit(candidate)
        flipped = partial(_share_flipped, candidate, fitted)
        verdict = promotion.submit(store, store.save(fitted.calibration), flipped, accept=accept)
    return _result(verdict, embedded.pairs, candidate.examples, candidate.validation)


def earlier_result(
    pairs: ValidatedPairs, settings: Settings, store: Store, *, accept: bool
) -> DomainResult | None:
    """Return the result if the store has decided on these very pairs. Nothing is encoded."""
    examples = Examples.of(pairs.rows, settings.scoring.skip_patterns)
    fit_settings = settings.fit_settings(pairs.name)
    validation = checks.validation(pairs, fit_settings.max_quarantined)
    detectors = fingerprints(chosen_detectors(settings, pairs.name))
    known_as = calibration_id(examples, detectors, fit_settings, validation)
    verdict = promotion.standing_verdict(store, store.history(pairs.name), known_as, accept=accept)
    return _result(verdict, pairs, examples, validation) if verdict else None


def _share_flipped(candidate: Candidate, fitted: Fitted, active: Calibration) -> float | None:
    """Return the share of the verified rows that the active calibration decides the other way.

    None where it cannot judge them, since it has a detector that did not measure them.
    """
    can_judge = not is_superseded(active) and all(
        candidate.fingerprints.get(name) == detector.fingerprint
        for name, detector in active.detectors.items()
    )
    if not can_judge or not fitted.calibration.rules:
        return None
    differs = decide(active, candidate.measured).flagged != fitted.flagged
    return float(np.mean(differs[candidate.examples.verified]))


def _result(
    verdict: Verdict, pairs: ValidatedPairs, examples: Examples, validation: Check
) -> DomainResult:
    """The validation check is today's. The stored one may count other quarantined rows."""
    rows_to_blame = any(not verdict.checks[name].passed for name in _CHECKS_ON_ROWS)
    return DomainResult(
        verdict.calibration,
        verdict.outcome,
        verdict.checks | {"validation": validation},
        len(pairs.quarantined),
        _row_names(examples.rows, verdict.calibration.outliers) if rows_to_blame else (),
    )


def _row_names(rows: pa.Table, text_hashes: list[str]) -> tuple[str, ...]:
    ids = as_text(rows["id"]) if "id" in rows.column_names else pa.nulls(len(rows))
    names = [
        f"id {row_id}" if row_id else f"row {number}"
        for row_id, number in zip(ids.to_pylist(), rows["row"].to_pylist(), strict=True)
    ]
    by_hash = dict(zip(rows["text_hash"].to_pylist(), names, strict=True))
    return tuple(by_hash[text_hash] for text_hash in dict.fromkeys(text_hashes))
