"""One domain's way from validated pairs to a verdict. It encodes only if it has to."""

import sqlite3
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from groundlens_ops.calibration import checks, promotion
from groundlens_ops.calibration.artifact import SCORER_VERSION, Calibration, Check
from groundlens_ops.calibration.decision import decide
from groundlens_ops.calibration.examples import Examples
from groundlens_ops.calibration.fit import Fitted, Identity, fit
from groundlens_ops.calibration.store import Store
from groundlens_ops.config import Settings
from groundlens_ops.detectors.entailment.model import load_entailer
from groundlens_ops.detectors.measurements import EncodedRows, Measurements, measure
from groundlens_ops.detectors.sizing import slices
from groundlens_ops.encoding import VectorCache, load_encoder
from groundlens_ops.errors import StorageError
from groundlens_ops.progress import Progress, silent
from groundlens_ops.reference.pairs import ValidatedPairs
from groundlens_ops.schema.rows import as_text


@dataclass(frozen=True)
class DomainResult:
    """`outliers` name the pairs to look at first, by `id` or by row number, if a check failed."""

    calibration: Calibration
    outcome: promotion.Outcome
    checks: dict[str, Check]
    quarantined: int
    outliers: tuple[str, ...]

    @property
    def promoted(self) -> bool:
        """Whether this calibration is the domain's active one now."""
        return self.outcome in {"promoted", "unchanged"}

    def complaint(self) -> str:
        failures = [f"{name}: {c.detail}" for name, c in self.checks.items() if not c.passed]
        advice = [f"Look first at {', '.join(self.outliers)}."] if self.outliers else []
        return " ".join([f"{self.calibration.domain} failed", *failures, *advice])

    def as_json(self) -> dict[str, Any]:
        figures = {"calibration_id", "n_pairs", "n_groups", "r_bar", "kappa"}
        return {
            "promoted": self.promoted,
            "outcome": self.outcome,
            **self.calibration.model_dump(include=figures),
            "quarantined": self.quarantined,
            "checks": {name: check.model_dump() for name, check in self.checks.items()},
            "outliers": list(self.outliers),
        }


class Candidate:
    def __init__(
        self, pairs: ValidatedPairs, settings: Settings, progress: Progress = silent
    ) -> None:
        self.pairs, self._settings, self._progress = pairs, settings, progress
        self.fit_settings = settings.fit_settings(pairs.name)
        self.examples = Examples.of(pairs.rows, settings.scoring.skip_patterns)
        self.validation = checks.validation(pairs, self.fit_settings.max_quarantined)
        self._encoder = load_encoder(settings.encoder)
        self._entailer = load_entailer(settings.encoder) if self.fit_settings.entailment else None
        fingerprints = (
            self._encoder.fingerprint,
            self._entailer.fingerprint if self._entailer else None,
        )
        calibration_id = self.examples.digest(
            SCORER_VERSION, fingerprints, self.fit_settings.model_dump(), self.validation.passed
        )
        self.identity = Identity(calibration_id, pairs.name, settings.encoder.model, *fingerprints)

    def is_stored(self, store: Store) -> bool:
        return store.holds(self.pairs.name, self.identity.calibration_id)

    @cached_property
    def measured(self) -> Measurements:
        """Embeddings come from, and go to, the lasting cache."""
        path = self._settings.encoder.cache_dir / "embeddings" / f"{self._encoder.fingerprint}.db"
        rows, parts = self.examples.rows, []
        try:
            with VectorCache(path) as cache:
                for part in slices(rows) if len(rows) else [rows]:
                    parts.append(
                        measure(EncodedRows.of(part, self._encoder, cache), self._entailer)
                    )
                    self._progress(f"Embedding {self.pairs.name}", sum(map(len, parts)), len(rows))
        except sqlite3.Error as error:
            raise StorageError(
                f"The cache {path} failed: {error}. It is safe to delete."
            ) from error
        return Measurements.concatenate(parts)

    def submit(self, store: Store, *, accept: bool = False) -> DomainResult:
        if self.is_stored(store):
            calibration = store.load(self.pairs.name, self.identity.calibration_id)
        else:
            calibration = store.save(self._fitted.calibration)
        outcome, verdicts = promotion.submit(store, calibration, self._flipped, accept=accept)
        blamed = any(not verdicts[name].passed for name in ("kappa", "direction", "pairing"))
        return DomainResult(
            calibration,
            outcome,
            verdicts | {"validation": self.validation},
            len(self.pairs.quarantined),
            self._names(calibration.outliers) if blamed else (),
        )

    @cached_property
    def _fitted(self) -> Fitted:
        return fit(self.identity, self.examples, self.measured, self.fit_settings, self.validation)

    def _flipped(self, active: Calibration) -> float | None:
        comparable = (
            active.fingerprint == self.identity.fingerprint
            and active.entailment_fingerprint in {None, self.identity.entailment_fingerprint}
        )
        if not comparable or not self._fitted.calibration.rules:
            return None
        differs = decide(active, self.measured).flagged != self._fitted.flagged
        return float(np.mean(differs[self.examples.verified]))

    def _names(self, text_hashes: list[str]) -> tuple[str, ...]:
        rows = self.examples.rows
        ids = as_text(rows["id"]) if "id" in rows.column_names else pa.nulls(len(rows))
        numbers = rows["row"].to_pylist()
        names = [
            f"id {i}" if i else f"row {n}" for i, n in zip(ids.to_pylist(), numbers, strict=True)
        ]
        by_hash = dict(zip(rows["text_hash"].to_pylist(), names, strict=True))
        return tuple(by_hash[text_hash] for text_hash in dict.fromkeys(text_hashes))
