"""Publish to a file, in one step."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from groundlens_ops.storage import Place
from groundlens_ops.tables.file_formats import output_format, read_file, write_file
from groundlens_ops.tables.sink import foreign


@dataclass(frozen=True)
class FileSink:
    """A file is ours if it has the `signature` columns."""

    place: Place
    signature: Sequence[str]

    def __str__(self) -> str:
        return str(self.place)

    def replace(self, schema: pa.Schema, batches: Iterable[pa.Table]) -> None:
        self._claim()
        write_file(self.place, schema, batches)

    def _claim(self) -> None:
        output_format(self.place)
        if not self.place.exists():
            return
        try:
            with read_file(self.place) as reader:
                ours = set(self.signature) <= set(reader.schema.names)
        except (pa.ArrowInvalid, IsADirectoryError):
            ours = self.place.fs.size(self.place.path) == 0
        if not ours:
            raise foreign(self)
