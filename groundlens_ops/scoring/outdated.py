"""Find stored rows that today's `dgi_cut` or encoder would decide otherwise."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.arrays import Mask
from groundlens_ops.calibration import pooling
from groundlens_ops.calibration.store import Store
from groundlens_ops.config import ScoringSettings
from groundlens_ops.detectors import claims
from groundlens_ops.digests import digest
from groundlens_ops.schema.arrow import map_distinct
from groundlens_ops.scoring.catalogue import Catalogue
from groundlens_ops.scoring.scorer import is_flagged

# The stored columns from which a row's decision can be made again.
COLUMNS = ("calibration_id", "dgi", "magnitude", "p_value", "flagged")


def skip_patterns_digest(settings: ScoringSettings) -> str:
    """Return a digest of what decides skipping: the patterns, or else the way answers are read."""
    patterns = settings.skip_patterns
    return digest(claims.READING_VERSION if patterns is None else patterns)


class OutdatedRows:
    """Decides stored rows again from their scores, to find the rows whose flag would change."""

    def __init__(self, store: Store, catalogue: Catalogue, settings: ScoringSettings) -> None:
        self._store, self._dgi_cut = store, settings.dgi_cut
        self._pool = catalogue.newcomer.calibration
        self._domains = catalogue.domains_by_calibration
        self._budget = cache(self._budget_if_current)

    def among(self, rows: pa.Table) -> Mask:
        """Return which rows have another encoder's scores, or would get another flag today.

        `rows` has the `COLUMNS` of a scored table.
        """
        if self._pool is None:  # no calibration fits this encoder, so nothing could replace a score
            return np.zeros(len(rows), bool)
        has_scores = rows["calibration_id"].is_valid().to_numpy(zero_copy_only=False)
        budgets = map_distinct(rows["calibration_id"], self._budget, pa.float64())
        budget, dgi, magnitude, p_value = (
            column.to_numpy(zero_copy_only=False)
            for column in (budgets, rows["dgi"], rows["magnitude"], rows["p_value"])
        )
        stored = pc.fill_null(rows["flagged"], False).to_numpy(zero_copy_only=False)
        today = is_flagged(p_value <= budget, dgi, magnitude, self._dgi_cut)
        return has_scores & (np.isnan(budget) | (stored != today))

    def _budget_if_current(self, calibration_id: str) -> float | None:
        """Return the calibration's false-flag budget if it is known to have today's encoder."""
        assert self._pool is not None
        if pooling.has_same_encoder(calibration_id, self._pool):
            return self._pool.false_flag_budget
        if calibration_id not in self._domains:
            return None
        calibration = self._store.load(self._domains[calibration_id], calibration_id)
        is_current = calibration.fingerprint == self._pool.fingerprint
        return calibration.false_flag_budget if is_current else None
