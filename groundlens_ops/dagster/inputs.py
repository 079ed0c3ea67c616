"""Lets a user's asset take one of the chain's assets as an input."""

from collections.abc import Callable, Iterable
from typing import Any

import dagster as dg
import pandas as pd
import pyarrow as pa

from groundlens_ops import steps
from groundlens_ops.calibration.artifact import Calibration
from groundlens_ops.config import Settings
from groundlens_ops.dagster.handover import Upstream
from groundlens_ops.schema.frames import to_pandas


class ChainInputs(dg.IOManager):
    """A table comes as Arrow, or as pandas if the input is annotated so."""

    def __init__(self, settings: Settings, instance: dg.DagsterInstance) -> None:
        self._settings, self._instance = settings, instance

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        """Never called: each stage stores its own result, a domain at a time."""

    def load_input(self, context: dg.InputContext) -> Any:
        loaders: dict[str, Callable[[dg.InputContext, Upstream], Any]] = {
            "raw_pairs": lambda _, upstream: upstream.reference().rows,
            "validated_pairs": _validated_pairs,
            "pair_embeddings": _pair_embeddings,
            "calibration": _calibrations,
            "scored_responses": _scored_responses,
        }
        upstream = Upstream(self._instance, context.asset_key, self._settings)
        value = loaders[context.asset_key.path[-1]](context, upstream)
        return to_pandas(value) if context.dagster_type.typing_type is pd.DataFrame else value


def _validated_pairs(context: dg.InputContext, upstream: Upstream) -> pa.Table:
    domains = upstream.validated(context.asset_partition_keys)
    return _one_table(pairs.rows.drop_columns("problem") for pairs in domains)


def _pair_embeddings(context: dg.InputContext, upstream: Upstream) -> pa.Table:
    return _one_table(pairs.vectors() for pairs in upstream.embedded(context.asset_partition_keys))


def _calibrations(
    context: dg.InputContext, upstream: Upstream
) -> Calibration | dict[str, Calibration]:
    """Return the active ones by domain, since a rejected one must not be used by anybody."""
    domains = [made["domain"] for made in upstream.with_rows(context.asset_partition_keys)]
    found = {domain: steps.active_calibration(upstream.settings, domain) for domain in domains}
    active = {domain: calibration for domain, calibration in found.items() if calibration}
    if context.dagster_type.typing_type is not Calibration:
        return active
    if len(domains) != 1 or not active:
        raise dg.Failure(
            "An input of the type `Calibration` needs one domain, with an active calibration. "
            "For any number of them, use dict[str, Calibration].",
            allow_retries=False,
        )
    return active[domains[0]]


def _scored_responses(context: dg.InputContext, upstream: Upstream) -> pa.Table:
    settings = upstream.settings
    if context.has_asset_partitions and context.has_partition_key:
        days = context.asset_partitions_time_window
        settings = settings.override(window={"since": days.start, "until": days.end})
    return steps.read_scored(settings, (context.definition_metadata or {}).get("columns"))


def _one_table(tables: Iterable[pa.Table]) -> pa.Table:
    """Domains may come from different snapshots, whose columns need not be the same."""
    return pa.concat_tables([pa.table({}), *tables], promote_options="permissive")
