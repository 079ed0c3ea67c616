"""What one stage of a calibration hands to the next, where they run in different processes.

    raw/<address>.arrow          the reference as it was read
    validated/<address>.arrow    one domain's sound pairs
    embeddings/<address>.arrow   what the detectors measured on them

An address ends with a hash of the file, so a stage gets exactly what the one before it made. Unlike
the store, this folder holds row text, and its files expire.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar, Protocol, Self, TypeVar

import pyarrow as pa

from groundlens_ops.config import Settings
from groundlens_ops.digests import digest
from groundlens_ops.errors import InputError, StorageError
from groundlens_ops.io.storage import Place

_FOLDERS = ("raw", "validated", "embeddings")
_HASH_DIGITS = 32
_ADDRESS = re.compile(rf"(?:[0-9a-f]+-)?[0-9a-f]{{{_HASH_DIGITS}}}")


class Artifact(Protocol):
    """Something that can be kept as one table and a few facts that JSON can hold."""

    folder: ClassVar[str]

    def pack(self) -> tuple[pa.Table, Mapping[str, Any]]: ...

    @classmethod
    def unpack(cls, table: pa.Table, facts: Mapping[str, Any]) -> Self: ...


A = TypeVar("A", bound=Artifact)


class Snapshots:
    """The snapshots folder that the settings name. By default it lies in the store."""

    def __init__(self, settings: Settings) -> None:
        path = settings.snapshots.path
        self.root = Place.at(path) if path else Place.at(settings.store) / "snapshots"
        self._keep_days = settings.snapshots.keep_days

    def save(self, artifact: Artifact, key: str | None = None) -> str:
        """Store it and return its address. With a `key`, a digest of its inputs, `find` finds it.

        A file that is there already is written again, which restarts its time to expire.
        """
        data = _serialised(*artifact.pack())
        address = "-".join(filter(None, [key, digest(data, _HASH_DIGITS)]))
        (self.root / artifact.folder / f"{address}.arrow").write(data)
        return address

    def load(self, kind: type[A], address: str) -> A:
        if not _ADDRESS.fullmatch(address):
            raise InputError("That is not the address of a snapshot.")
        file = self.root / kind.folder / f"{address}.arrow"
        try:
            data = file.read()
        except FileNotFoundError:
            raise InputError(
                f"The snapshot {file} is not there. It has expired after {self._keep_days:g} days, "
                "or lies on another machine's disk. Run the chain again from its first stage."
            ) from None
        if not address.endswith(digest(data, _HASH_DIGITS)):
            raise StorageError(f"{file} is damaged. Run the chain again from its first stage.")
        table = pa.ipc.open_file(data).read_all()
        facts = json.loads(table.schema.metadata[b"facts"])
        return kind.unpack(table.replace_schema_metadata(), facts)

    def find(self, kind: type[A], key: str) -> A | None:
        """Return one that was saved with this key, unless there is none that can be read."""
        for file in self._files(kind.folder):
            if file.name.startswith(f"{key}-"):
                with suppress(InputError, StorageError):
                    return self.load(kind, file.name.removesuffix(".arrow"))
        return None

    def remove_expired(self) -> None:
        """Delete the snapshots that no stage has made again for `keep_days`."""
        oldest = datetime.now(UTC) - timedelta(days=self._keep_days)
        for file in (file for folder in _FOLDERS for file in self._files(folder)):
            with suppress(FileNotFoundError):  # another run came first
                if file.modified() < oldest:
                    file.remove()

    def _files(self, folder: str) -> list[Place]:
        """Only ours, since the user may have named a folder that holds other files too."""
        return [
            file
            for file in (self.root / folder).children()
            if file.name.endswith(".arrow") and _ADDRESS.fullmatch(file.name.removesuffix(".arrow"))
        ]


def _serialised(table: pa.Table, facts: Mapping[str, Any]) -> bytes:
    """Arrow's own format, which keeps every column's type. Equal tables give equal bytes."""
    table = table.combine_chunks().replace_schema_metadata({"facts": json.dumps(facts)})
    buffer, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_file(buffer, table.schema, options=options) as writer:
        writer.write_table(table)
    return buffer.getvalue().to_pybytes()
