"""The batch scorer: rows from `open_responses` in, scored rows out, in the same order."""

from collections import defaultdict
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
from groundlens_ops.detectors.batch import Batch, encode
from groundlens_ops.detectors.evidence import evidence_json
from groundlens_ops.detectors.measurements import measure
from groundlens_ops.detectors.registry import available_detectors
from groundlens_ops.detectors.skipping import is_skipped
from groundlens_ops.encoding import VectorCache, load_encoder
from groundlens_ops.geometry.distances import ZERO_LENGTH
from groundlens_ops.geometry.indices import dgi_norm
from groundlens_ops.schema.hashing import hashes
from groundlens_ops.schema.rows import LIMITS
from groundlens_ops.schema.scored import SCORES, scored_schema
from groundlens_ops.scoring.catalogue import Assignment, Catalogue

_OVERRULED = "`dgi_cut` overrules the false-flag budget"


@dataclass(frozen=True)
class Prepared:
    """A batch that is encoded and has its statuses, but no scores yet.

    `columns` is the output so far. The rows at the positions `scorable` will get scores, and
    `calibrations` and `encoded` have one entry for each of them.
    """

    rows: pa.Table
    columns: dict[str, np.ndarray]
    scorable: Ints
    calibrations: list[Calibration]
    encoded: Batch


@dataclass(frozen=True)
class _Scores:
    """Score columns, with the rows that `dgi_cut` `overruled` or that are `lacking` a signal."""

    columns: dict[str, Any]
    overruled: Mask
    lacking: np.ndarray

    def write_to(self, output: dict[str, np.ndarray], positions: Ints) -> None:
        unusable = self.lacking.astype(bool)
        for name, values in self.columns.items():
            output[name][positions] = values
            output[name][positions[unusable]] = None
        for i in positions[self.overruled]:
            output["reason"][i] = "; ".join(filter(None, [output["reason"][i], _OVERRULED]))
        for i, signal in zip(positions[unusable], self.lacking[unusable], strict=True):
            output["status"][i] = "invalid"
            output["reason"][i] = f"the signal `{signal}` is not a finite number"


class Scorer:
    """Scores batches in two steps. `prepare` may run a batch ahead of `finish`, in a thread."""

    def __init__(self, catalogue: Catalogue, settings: Settings, cache: VectorCache) -> None:
        self._catalogue, self._settings, self._cache = catalogue, settings, cache
        self._encoder = load_encoder(settings.encoder)

    def prepare(self, rows: pa.Table) -> Prepared:
        """Give each row its status, and encode those that can be scored."""
        columns = {name: np.full(len(rows), None) for name in ("domain", *SCORES.names)}
        spellings = rows["domain"].to_pylist()
        assignments = {spelling: self._catalogue[spelling] for spelling in set(spellings)}
        skipped = is_skipped(rows, self._settings.scoring.skip_patterns)
        scorable, calibrations = [], []
        for i, problem in enumerate(rows["problem"].to_pylist()):
            assigned = assignments[spellings[i]]
            columns["domain"][i] = assigned.domain or spellings[i][: LIMITS["domain"]]
            columns["status"][i], columns["reason"][i] = self._status(problem, skipped[i], assigned)
            if assigned.calibration and not problem and not skipped[i]:
                scorable.append(i)
                calibrations.append(assigned.calibration)
        positions = np.array(scorable, np.int64)
        encoded = encode(rows.take(positions), self._encoder, self._cache)
        return Prepared(rows, columns, positions, calibrations, encoded)

    def finish(self, prepared: Prepared) -> pa.Table:
        """Score the rows of each calibration together, and return the table for all rows."""
        rows, columns = prepared.rows, prepared.columns
        by_calibration = defaultdict(list)
        for i, calibration in enumerate(prepared.calibrations):
            by_calibration[calibration.calibration_id].append(i)
        for members in map(np.array, by_calibration.values()):
            scores = self._score(prepared.encoded.take(members), prepared.calibrations[members[0]])
            scores.write_to(columns, prepared.scorable[members])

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
        """Return a row's status and the reason for it."""
        if problem:
            return "invalid", problem
        if skipped and self._settings.scoring.skip_patterns is None:
            return "skipped", "the answer is a refusal or a greeting"
        if skipped:
            return "skipped", "the answer matches one of `skip_patterns`"
        return assigned.status, assigned.reason

    def _score(self, batch: Batch, calibration: Calibration) -> _Scores:
        """Measure the rows with the calibration's detectors, and decide on them."""
        scoring, states = self._settings.scoring, calibration.states
        available = available_detectors(self._settings, calibration.domain)
        measured = measure(batch, [found for name, found in available.items() if name in states])
        decided, vectors = decide(calibration, measured), measured.vectors

        dgi = decided.signals["dgi"].astype(np.float64)
        flagged = is_flagged(decided.flagged, dgi, vectors.magnitude, scoring.dgi_cut)
        evidence = [
            evidence_json(*row, with_text=scoring.evidence_text)
            for row in zip(measured.evidence(states), batch.responses, batch.contexts, strict=True)
        ]
        scores = {
            "dgi": dgi,
            "dgi_norm": dgi_norm(dgi),
            "magnitude": vectors.magnitude,
            "sgi": decided.signals["sgi"],
            "relevance": decided.signals["relevance"],
            "support": decided.support,
            "evidence": np.array(evidence, object),
            "grounding": decided.grounding,
            "basis": decided.basis,
            "p_value": decided.p_value,
            "flagged": flagged,
            "calibration_id": calibration.calibration_id,
        }
        return _Scores(scores, flagged != (decided.flagged | vectors.is_echo), decided.lacking)


def is_flagged(within_budget: Mask, dgi: Floats, magnitude: Floats, dgi_cut: float | None) -> Mask:
    """Return the final decision: by `dgi_cut` if it is set, and else by the budget.

    A response that equals its question is flagged whatever its scores.
    """
    return (within_budget if dgi_cut is None else dgi < dgi_cut) | (magnitude < ZERO_LENGTH)
