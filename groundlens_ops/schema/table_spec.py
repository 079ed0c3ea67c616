"""The description of a table that we write."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa


@dataclass(frozen=True)
class TableSpec:
    """The layout of a table that we write.

    `key` is the column that identifies a row. A table is only taken for ours if it has all the
    `signature` columns. `types` has the columns that we define, which are added to an older table
    that lacks them.
    """

    key: str
    signature: Sequence[str]
    types: pa.Schema
