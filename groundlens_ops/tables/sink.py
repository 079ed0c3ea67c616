"""What every output does, whatever it writes to."""

from collections.abc import Iterable
from typing import Protocol

import pyarrow as pa

from groundlens_ops.errors import InputError


class Sink(Protocol):
    """One table of ours. Readers see a change whole or not at all."""

    def replace(self, schema: pa.Schema, batches: Iterable[pa.Table]) -> None:
        """Make these the table's only rows. Refuses a foreign table before it takes a batch."""
        ...


def foreign(name: object) -> InputError:
    return InputError(
        f"{name} exists, and groundlens-ops did not create it. It was left as it is. "
        "Choose another output, or remove it yourself."
    )
