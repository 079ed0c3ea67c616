"""The third stage: encode one domain's pairs, and let its detectors measure them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import pyarrow as pa

from groundlens_ops.config import Settings
from groundlens_ops.detectors import Detector
from groundlens_ops.detectors.batch import encode
from groundlens_ops.detectors.measurements import Measurements, measure
from groundlens_ops.detectors.registry import SCORER_VERSION, chosen_detectors, fingerprints
from groundlens_ops.detectors.sizing import slices
from groundlens_ops.digests import digest
from groundlens_ops.encoding import VectorCache, load_encoder
from groundlens_ops.progress import Progress
from groundlens_ops.reference.examples import Examples
from groundlens_ops.reference.snapshots import Snapshots
from groundlens_ops.reference.validation import ValidatedPairs


@dataclass(frozen=True)
class Embeddings:
    """What the detectors with these `fingerprints` measured, for the rows with these `row_keys`.

    `measurements` is the table of a `Measurements`. It has the rows' vectors, but no text.
    """

    folder: ClassVar[str] = "embeddings"

    model: str
    fingerprints: dict[str, str]
    row_keys: list[str]
    measurements: pa.Table

    @property
    def version(self) -> str:
        """A hash of all that they were made from."""
        return _version(self.model, self.fingerprints, self.row_keys)

    def pack(self) -> tuple[pa.Table, Mapping[str, Any]]:
        table = self.measurements.append_column("row_key", pa.array(self.row_keys, pa.string()))
        return table, {"model": self.model, "fingerprints": self.fingerprints}

    @classmethod
    def unpack(cls, table: pa.Table, facts: Mapping[str, Any]) -> Self:
        keys, measurements = table["row_key"].to_pylist(), table.drop_columns("row_key")
        return cls(facts["model"], facts["fingerprints"], keys, measurements)


@dataclass(frozen=True)
class EmbeddedPairs:
    """All that calibrating one domain takes. No model is needed from here on."""

    pairs: ValidatedPairs
    embeddings: Embeddings

    def examples(self) -> Examples:
        """Return the pairs that were embedded, in the order of the embeddings."""
        return Examples.with_keys(self.pairs.rows, self.embeddings.row_keys)

    def vectors(self) -> pa.Table:
        """Return each embedded pair's names, and the unit vectors of its question and response."""
        rows = self.examples().rows
        table = rows.select([n for n in ("id", "domain", "text_hash") if n in rows.column_names])
        measured = Measurements(self.embeddings.measurements, detectors=()).vectors.table
        for name in ("question", "response"):
            table = table.append_column(f"{name}_vector", measured[name])
        return table


def embed(
    pairs: ValidatedPairs, settings: Settings, progress: Progress, earlier: Snapshots | None = None
) -> EmbeddedPairs:
    """Measure the pairs, unless the snapshots in `earlier` hold the result already."""
    examples = Examples.of(pairs.rows, settings.scoring.skip_patterns)
    detectors = chosen_detectors(settings, pairs.name)
    made_from = settings.encoder.model, fingerprints(detectors), examples.row_keys()
    embeddings = earlier.find(Embeddings, _version(*made_from)) if earlier else None
    if embeddings is None:
        measured = _measure(examples.rows, detectors, settings, f"Embedding {pairs.name}", progress)
        embeddings = Embeddings(*made_from, measured.table)
    return EmbeddedPairs(pairs, embeddings)


def _measure(
    rows: pa.Table, detectors: Sequence[Detector], settings: Settings, task: str, progress: Progress
) -> Measurements:
    """The encoder's vectors are cached on this machine, so an edit costs only the edited rows."""
    encoder = load_encoder(settings.encoder)
    parts = []
    with VectorCache(settings.encoder) as cache:
        for part in slices(rows) if len(rows) else [rows]:
            parts.append(measure(encode(part, encoder, cache, keep_all=True), detectors))
            progress(task, sum(map(len, parts)), len(rows))
    return Measurements.concatenate(parts)


def _version(model: str, fingerprints: Mapping[str, str], row_keys: list[str]) -> str:
    return digest([SCORER_VERSION, model, fingerprints, row_keys])
