"""The chain as Dagster assets. `build_definitions` gives all of it; the rest are its parts."""

from groundlens_ops.dagster.automation import recalibration_job, reference_sensor
from groundlens_ops.dagster.calibration import (
    calibration_asset,
    pair_embeddings_asset,
    raw_pairs_asset,
    validated_pairs_asset,
)
from groundlens_ops.dagster.chain import Chain
from groundlens_ops.dagster.definitions import build_definitions
from groundlens_ops.dagster.scoring import scored_responses_asset

__all__ = [
    "Chain",
    "build_definitions",
    "calibration_asset",
    "pair_embeddings_asset",
    "raw_pairs_asset",
    "recalibration_job",
    "reference_sensor",
    "scored_responses_asset",
    "validated_pairs_asset",
]
