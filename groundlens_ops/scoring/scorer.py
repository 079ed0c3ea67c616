"""The batch scorer: rows from `open_responses` in, scored rows out, in the same order."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.arrays import Floats, Ints, Mask
from groundlens_ops.calibration.artifact import Calibration
from groundlens_ops.calibration.decision import decide
from groundlens_ops.config import Settings
from groundlens_ops.detectors.entailment.model import load_entailer
from groundlens_ops.detectors.measurements import EncodedRows, Measurements, measure
from groundlens_ops.detectors.skipping import is_skipped
from groundlens_ops.detectors.support.spans import Texts, evidence
from groundlens_ops.encoding import VectorCache, load_encoder
from groundlens_ops.geometry.distances import ZERO_LENGTH
from groundlens_ops.geometry.indices import dgi_norm
from groundlens_ops.schema.rows import LIMITS, hashes
from groundlens_ops.schema.scored import SCORES, scored_schema
from groundlens_ops.scoring.catalogue import Assignment, Catalogue

_OVERRULED = "`dgi_cut` overrules the false-flag budget"


@dataclass(frozen=True)
class Prepared:
    """A batch with its statuses settled, and the rows at `scorable` encoded."""

    rows: pa.Table
    columns: dict[str, np.ndarray]
    scorable: Ints
    calibrations: list[Calibration]
    encoded: EncodedRows


class Scorer:
    """`prepare` does the encoding and may run a batch ahead of `finish`, in another thread."""

    def __init__(self, catalogue: Catalogue, settings: Settings, cache: VectorCache) -> None:
        self._catalogue, self._settings, self._cache = catalogue, settings, cache
        self._encoder = load_encoder(settings.encoder)

    def prepare(self, rows: pa.Table) -> Prepared:
        columns = {name: np.full(len(rows), None) for name in ("domain", *SCORES.names)}
        spellings = rows["domain"].to_pylist()
        assigned = {spelling: self._catalogue[spelling] for spelling in set(spellings)}
        skipped = is_skipped(rows["response"], self._settings.scoring.skip_patterns)
        scorable, calibrations = [], []
        for i, problem in enumerate(rows["problem"].to_pylist()):
            own = assigned[spellings[i]]
            columns["domain"][i] = own.domain or spellings[i][: LIMITS["domain"]]
            columns["status"][i], columns["reason"][i] = self._status(problem, skipped[i], own)
            if own.calibration and not problem and not skipped[i]:
                scorable.append(i)
                calibrations.append(own.calibration)
        positions = np.array(scorable, np.int64)
        encoded = EncodedRows.of(rows.take(positions), self._encoder, self._cache)
        return Prepared(rows, columns, positions, calibrations, encoded)

    def finish(self, batch: Prepared) -> pa.Table:
        rows, columns, encoded = batch.rows, batch.columns, batch.encoded
        entailed = np.array([bool(c.entailment_fingerprint) for c in batch.calibrations], bool)
        entailer = load_entailer(self._settings.encoder) if entailed.any() else None
        measured = measure(encoded, entailer, entailed)

        sharing = defaultdict(list)
        for i, calibration in enumerate(batch.calibrations):
            sharing[calibration.calibration_id].append(i)
        for members in sharing.values():
            texts = [(encoded.responses[i], encoded.contexts[i]) for i in members]
            scores = self._scores(
                batch.calibrations[members[0]], measured[np.array(members)], texts
            )
            for i in batch.scorable[members][scores.pop("overruled")]:
                columns["reason"][i] = "; ".join(filter(None, [columns["reason"][i], _OVERRULED]))
            for name, values in scores.items():
                columns[name][batch.scorable[members]] = values

        prompts = hashes([rows["question"], pc.binary_join(rows["context"], "\n")])
        columns["prompt_hash"] = prompts.to_numpy(zero_copy_only=False)
        columns["scored_at"][:] = datetime.now(UTC)
        schema = scored_schema(rows.schema, self._settings.responses.passthrough)
        return pa.table(
            [
                pa.array(columns[field.name], field.type, from_pandas=True)
                if field.name in columns and field.name not in {"text_hash", "source_hash"}
                else rows[field.name]
                for field in schema
            ],
            schema=schema,
        )

    def _status(
        self, problem: str | None, skipped: bool, assigned: Assignment
    ) -> tuple[str, str | None]:
        if problem:
            return "invalid", problem
        if skipped and self._settings.scoring.skip_patterns is None:
            return "skipped", "the answer is a refusal or a greeting"
        if skipped:
            return "skipped", "the answer matches one of `skip_patterns`"
        return assigned.status, assigned.reason

    def _scores(
        self, calibration: Calibration, measured: Measurements, texts: Sequence[Texts]
    ) -> dict[str, Any]:
        scoring = self._settings.scoring
        decided = decide(calibration, measured)
        dgi = decided.signals["dgi"].astype(np.float64)
        flagged = is_flagged(decided.flagged, dgi, measured.magnitude, scoring.dgi_cut)
        spans = evidence(measured, decided.lacking, texts if scoring.evidence_text else None)
        return {
            "dgi": dgi,
            "dgi_norm": dgi_norm(dgi),
            "magnitude": measured.magnitude,
            "sgi": measured.sgi,
            "relevance": decided.signals["relevance"],
            "support": decided.support,
            "evidence": np.array(list(spans), object),
            "grounding": decided.grounding,
            "basis": decided.basis,
            "p_value": decided.p_value,
            "flagged": flagged,
            "overruled": flagged != (decided.flagged | measured.degenerate),
            "calibration_id": calibration.calibration_id,
        }


def is_flagged(within_budget: Mask, dgi: Floats, magnitude: Floats, dgi_cut: float | None) -> Mask:
    """The final decision. A response that equals its question is flagged whatever its scores."""
    return (within_budget if dgi_cut is None else dgi < dgi_cut) | (magnitude < ZERO_LENGTH)
