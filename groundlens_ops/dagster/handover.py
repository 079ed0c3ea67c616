"""How one asset finds what the one before it made.

A stage saves its result among the snapshots, and puts the address in its materialisation's
metadata. So Dagster's own record of lineage decides what the next stage reads, on any machine, and
no row text rests in Dagster's storage.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import dagster as dg

from groundlens_ops.config import Settings
from groundlens_ops.dagster.evaluations import latest_materialization
from groundlens_ops.digests import digest
from groundlens_ops.reference.embeddings import EmbeddedPairs, Embeddings
from groundlens_ops.reference.pairs import Reference
from groundlens_ops.reference.snapshots import Snapshots
from groundlens_ops.reference.validation import ValidatedPairs

# The metadata that holds addresses. `VERSION` is that of one partition's content, and is `NO_ROWS`
# where the partition's domain has left the reference.
RAW, VALIDATED, EMBEDDINGS, VERSION = "snapshot", "validated_pairs", "embeddings", "version"
NO_ROWS = "no rows"
_DATA_VERSION_TAG = "dagster/data_version"


@dataclass(frozen=True)
class Upstream:
    """Loads what the latest materialisations of `asset` made."""

    instance: dg.DagsterInstance
    asset: dg.AssetKey
    settings: Settings

    def reference(self) -> Reference:
        return Snapshots(self.settings).load(Reference, self._metadata(None)[RAW])

    def validated(self, partitions: Iterable[str]) -> Iterator[ValidatedPairs]:
        snapshots = Snapshots(self.settings)
        return (snapshots.load(ValidatedPairs, m[VALIDATED]) for m in self.with_rows(partitions))

    def embedded(self, partitions: Iterable[str]) -> Iterator[EmbeddedPairs]:
        snapshots = Snapshots(self.settings)
        return (
            EmbeddedPairs(
                snapshots.load(ValidatedPairs, made[VALIDATED]),
                snapshots.load(Embeddings, made[EMBEDDINGS]),
            )
            for made in self.with_rows(partitions)
        )

    def with_rows(self, partitions: Iterable[str]) -> list[dict[str, Any]]:
        """Return the metadata of those partitions that have rows. All must be materialised."""
        return [made for made in map(self._metadata, partitions) if made[VERSION] != NO_ROWS]

    def _metadata(self, partition: str | None) -> dict[str, Any]:
        made = _materialization(self.instance, self.asset, partition)
        if made is None or VERSION not in made.metadata:
            which = f" for the partition {partition}" if partition else ""
            raise dg.Failure(
                f"Materialise `{self.asset.to_user_string()}`{which} first. This step takes what "
                "that one makes.",
                allow_retries=False,
            )
        return {name: entry.value for name, entry in made.metadata.items()}


def materialized(
    context: dg.AssetExecutionContext, asset: dg.AssetKey, made: Mapping[str, Mapping[str, Any]]
) -> dg.MaterializeResult:
    """Record each of the run's partitions. `made` has the metadata of those that have rows."""
    versions = {}
    for partition in context.partition_keys:
        metadata = made.get(partition, {VERSION: NO_ROWS})
        context.add_asset_metadata(metadata, asset_key=asset, partition_key=partition)
        versions[partition] = metadata[VERSION]
    return dg.MaterializeResult(
        asset_key=asset, data_version=_data_version(context.instance, asset, versions)
    )


def _data_version(
    instance: dg.DagsterInstance, asset: dg.AssetKey, versions: Mapping[str, str]
) -> dg.DataVersion:
    """Return the one data version that Dagster gives all the partitions of a run.

    If none of them changed, they keep the one that they have. Otherwise, running one domain after a
    run of all would make its downstream assets look stale.
    """
    earlier = set()
    for partition, version in versions.items():
        made = _materialization(instance, asset, partition)
        is_same = made and made.metadata.get(VERSION) == dg.MetadataValue.text(version)
        earlier.add((made.tags or {}).get(_DATA_VERSION_TAG) if made and is_same else None)
    kept = earlier.pop() if len(earlier) == 1 else None
    return dg.DataVersion(kept or digest(versions))


def _materialization(
    instance: dg.DagsterInstance, asset: dg.AssetKey, partition: str | None
) -> dg.AssetMaterialization | None:
    record = latest_materialization(instance, asset, partition)
    return record.asset_materialization if record else None
