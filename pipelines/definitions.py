"""The Dagster code location. `make ui` serves it."""

import dagster as dg

from assets import chain as assets
from assets.chain import chain
from groundlens_ops import dagster as groundlens

recalibration = groundlens.recalibration_job(chain)

defs = dg.Definitions(
    assets=dg.load_assets_from_modules([assets]),
    jobs=[recalibration],
    sensors=[groundlens.reference_sensor(chain, recalibration)],
)
