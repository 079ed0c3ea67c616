"""The whole chain in one call."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import dagster as dg

from groundlens_ops.config import SETTINGS_FILE, Settings
from groundlens_ops.dagster import automation, calibration, scoring
from groundlens_ops.dagster.chain import Chain


def build_definitions(
    config: Settings | str | Path = SETTINGS_FILE,
    *,
    prefix: str | None = None,
    reference_deps: Iterable[Any] = (),
    response_deps: Iterable[Any] = (),
    pool: str | None = None,
) -> dg.Definitions:
    chain = Chain(config, prefix)
    recalibration = automation.recalibration_job(chain)
    return dg.Definitions(
        assets=[
            calibration.raw_pairs_asset(chain, deps=reference_deps),
            calibration.validated_pairs_asset(chain),
            calibration.pair_embeddings_asset(chain, pool=pool),
            calibration.calibration_asset(chain),
            scoring.scored_responses_asset(chain, deps=response_deps, pool=pool),
        ],
        jobs=[recalibration],
        sensors=[automation.reference_sensor(chain, recalibration)],
    )
