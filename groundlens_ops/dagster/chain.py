"""What the assets of one chain share."""

import functools
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ParamSpec, TypeVar

import dagster as dg

from groundlens_ops.config import SETTINGS_FILE, Settings
from groundlens_ops.domains import domain_key
from groundlens_ops.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")


def quietly(factory: Callable[P, T]) -> Callable[P, T]:
    """Users can do nothing about the preview and beta features that our definitions use."""

    @functools.wraps(factory)
    def build(*args: P.args, **kwargs: P.kwargs) -> T:
        with warnings.catch_warnings():
            for category in (dg.PreviewWarning, dg.BetaWarning):
                warnings.simplefilter("ignore", category)
            return factory(*args, **kwargs)

    return build


@dataclass(frozen=True)
class Chain:
    """`config` is read when a step runs, not when definitions load.

    Give each chain a `prefix` where a project has several. With `daily_from`, a date,
    scoring and the gate have one partition for each UTC day of `event_time`.
    """

    config: Settings | str | Path = SETTINGS_FILE
    prefix: str | None = None
    daily_from: str | None = None

    @property
    def settings(self) -> Settings:
        return Settings.load(self.config)

    @property
    def name(self) -> str:
        return self.prefix or "groundlens"

    @property
    def domains(self) -> dg.DynamicPartitionsDefinition:
        return dg.DynamicPartitionsDefinition(name=f"{self.name}_domains")

    @property
    def days(self) -> dg.DailyPartitionsDefinition | None:
        return dg.DailyPartitionsDefinition(self.daily_from) if self.daily_from else None

    def has_day(self, partition: str) -> bool:
        """Whether this is a daily partition. Dagster keeps records of days before `daily_from`."""
        days = self.days
        return days is not None and days.has_partition_key(partition)

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([self.prefix, asset] if self.prefix else asset)

    def add_domains(self, instance: dg.DagsterInstance, names: Iterable[str]) -> None:
        keys = list(dict.fromkeys(domain_key(name) for name in names if name))
        instance.add_dynamic_partitions(f"{self.name}_domains", keys)

    def domain_partitions(self, instance: dg.DagsterInstance) -> Sequence[str]:
        """The partition keys of the domains that this instance knows."""
        return instance.get_dynamic_partitions(f"{self.name}_domains")

    def all_domains(self, instance: dg.DagsterInstance) -> dict[str, str]:
        """The tags that make one run cover every domain's partition."""
        keys = self.domain_partitions(instance)
        if not keys:
            raise InputError(
                "No domain has a partition. Fill the reference's `domain` column if it is empty, "
                "and materialise `raw_pairs`."
            )
        return {
            "dagster/asset_partition_range_start": keys[0],
            "dagster/asset_partition_range_end": keys[-1],
        }
