"""Score a Spark DataFrame with the same batch scorer as every other interface."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from groundlens_ops.calibration.store import Store
from groundlens_ops.config import Settings
from groundlens_ops.errors import InputError
from groundlens_ops.scoring.catalogue import Catalogue
from groundlens_ops.scoring.job import score_table
from groundlens_ops.scoring.responses import open_responses
from groundlens_ops.scoring.stream import score_stream

try:
    from pyspark import TaskContext
    from pyspark.sql import DataFrame, functions
    from pyspark.sql.pandas.types import from_arrow_schema
except ImportError as error:
    raise ImportError(str(InputError.missing_extra("spark"))) from error


def score_dataframe(
    responses: DataFrame, /, settings: Settings | str | Path | None = None, **overrides: Any
) -> DataFrame:
    """One scored row for each row, lazily. The arguments are those of `groundlens_ops.score`.

    The driver reads the store once, so every task uses the same calibrations.
    """
    chosen = Settings.load(settings, **overrides)
    catalogue = Catalogue.of(Store(chosen.store), chosen.encoder)
    with open_responses(chosen, _no_rows(responses)) as source:
        needed = [f"`{name.replace('`', '``')}`" for name in set(source.origins.values())]
    rows = responses.select(*needed)
    if "id" not in source.origins:
        rows = rows.withColumn("id", functions.monotonically_increasing_id())
    schema = score_table(_no_rows(rows), catalogue, chosen).schema

    names = rows.columns

    def score_partition(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        threads = chosen.encoder.threads or TaskContext.get().cpus()
        own = chosen.override(encoder={"threads": threads})
        if (first := next(batches, None)) is None:
            return
        named = (batch.rename_columns(names) for batch in chain([first], batches))
        stream = pa.RecordBatchReader.from_batches(first.rename_columns(names).schema, named)
        with open_responses(own, stream) as partition:
            for scored in score_stream(partition.batches, catalogue, own):
                yield from scored.cast(schema).to_batches()

    numbered = rows.toDF(*(f"c{i}" for i in range(len(names))))  # mapInArrow trips over dots
    return numbered.mapInArrow(score_partition, from_arrow_schema(schema))


def _no_rows(frame: DataFrame) -> pa.Table:
    return frame.limit(0).toArrow()
