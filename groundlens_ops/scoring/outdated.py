"""Find stored rows that today's settings or encoder would decide otherwise."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.arrays import Mask
from groundlens_ops.calibration import pooling, shipped
from groundlens_ops.calibration.store import Store
from groundlens_ops.config import ScoringSettings, Settings
from groundlens_ops.detectors import claims
from groundlens_ops.digests import digest
from groundlens_ops.schema.arrow import map_distinct
from groundlens_ops.schema.text import as_text
from groundlens_ops.scoring import reasons
from groundlens_ops.scoring.catalogue import Catalogue
from groundlens_ops.scoring.scorer import is_flagged

# The stored columns from which a row's decision can be made again.
COLUMNS = ("domain", "reason", "calibration_id", "dgi", "magnitude", "p_value", "flagged")


def skip_patterns_digest(settings: ScoringSettings) -> str:
    """Return a digest of what decides skipping: the patterns, or else the way answers are read."""
    patterns = settings.skip_patterns
    return digest(claims.READING_VERSION if patterns is None else patterns)


class OutdatedRows:
    """Decides stored rows again from their scores, to find the rows whose flag would change."""

    def __init__(self, store: Store, catalogue: Catalogue, settings: Settings) -> None:
        self._store, self._catalogue, self._settings = store, catalogue, settings
        self._budget = cache(self._budget_if_current)

    def among(self, rows: pa.Table) -> Mask:
        """Return which rows have another encoder's scores, or would get another flag today.

        `rows` has the `COLUMNS` of a scored table.
        """
        by_shipped = pc.starts_with(rows["calibration_id"], shipped.ID_PREFIX).fill_null(False)
        # Without a calibration for this encoder, as with a mistyped store, only the shipped rule is
        # left. It must not take the place of a calibration's scores.
        replaceable = rows["calibration_id"].is_valid() if self._catalogue.pool else by_shipped
        budget, dgi, magnitude, p_value, stored = (
            column.to_numpy(zero_copy_only=False)
            for column in (
                self._budgets(rows),
                *rows.select(["dgi", "magnitude", "p_value"]).columns,
                rows["flagged"].fill_null(False),
            )
        )
        by_rule = (p_value <= budget) | reasons.tell_of_faults(rows["reason"])
        today = is_flagged(by_rule, dgi, magnitude, self._settings.scoring.dgi_cut)
        return replaceable.to_numpy(zero_copy_only=False) & (np.isnan(budget) | (stored != today))

    def _budgets(self, rows: pa.Table) -> pa.ChunkedArray:
        """Return each row's false-flag budget, or null unless it has today's encoder.

        The shipped rule has no budget of its own, and follows the domain's setting.
        """
        ids, encoder = rows["calibration_id"], self._catalogue.encoder
        budgets = map_distinct(ids, self._budget, pa.float64())
        follows = map_distinct(ids, lambda name: shipped.has_encoder(name, encoder), pa.bool_())
        if not pc.any(follows).as_py():
            return budgets
        by_setting = map_distinct(
            as_text(rows["domain"]),
            lambda domain: self._settings.fit_settings(domain).false_flag_budget,
            pa.float64(),
        )
        return pc.if_else(follows, by_setting, budgets)

    def _budget_if_current(self, calibration_id: str) -> float | None:
        """Return the calibration's false-flag budget if it is known to have today's encoder."""
        pool, domains = self._catalogue.pool, self._catalogue.domains_by_calibration
        if calibration_id in domains:
            calibration = self._store.load(domains[calibration_id], calibration_id)
            is_current = calibration.fingerprint == self._catalogue.encoder
            return calibration.false_flag_budget if is_current else None
        if pool and pooling.has_same_encoder(calibration_id, pool):
            return pool.false_flag_budget
        return None
