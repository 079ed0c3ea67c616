"""The scored table."""

from collections.abc import Iterable
from typing import Any

import dagster as dg

from groundlens_ops import steps
from groundlens_ops.dagster.chain import Chain


def scored_responses_asset(
    chain: Chain, *, deps: Iterable[Any] = (), pool: str | None = None
) -> dg.AssetsDefinition:
    """`deps` are your assets that make the responses table."""

    @dg.asset(
        key=chain.key("scored_responses"),
        deps=[chain.key("calibration"), *deps],
        group_name=chain.name,
        pool=pool,
    )
    def scored_responses() -> dg.MaterializeResult:
        """Every response with its scores, or with a status that says why it has none."""
        return dg.MaterializeResult(metadata=steps.score(chain.settings).as_json())

    return scored_responses
