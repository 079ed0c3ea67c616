"""The description of a table that we write."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa


@dataclass(frozen=True)
class TableSpec:
    """A kind of table that we write: its key, and the columns that mark one as ours.

    `types` are the columns that we define. One that an older table lacks is added to it.
    """

    key: str
    signature: Sequence[str]
    types: pa.Schema
