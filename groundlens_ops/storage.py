"""Files on a disk or in a bucket, written so that a reader sees all of one or none."""

import glob
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import IO, Any, Self
from urllib.parse import quote

import fsspec
from fsspec.implementations.local import LocalFileSystem

from groundlens_ops.errors import InputError, StorageError


def expand(location: str) -> str:
    """Replace each ${NAME}. A user name or password is escaped as a URL needs it."""

    def value(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(f"The environment variable {match[1]} is not set.")
        in_login = "://" in location[: match.start()] and "@" in location[match.end() :]
        return quote(os.environ[match[1]], safe="") if in_login else os.environ[match[1]]

    return re.sub(r"\$\{(\w+)\}", value, location)


@dataclass(frozen=True)
class Place:
    """A file or folder on some fsspec file system."""

    fs: Any
    path: str

    @classmethod
    def at(cls, location: str | Path) -> Self:
        location = expand(location) if isinstance(location, str) else str(location)
        if "://" not in location:  # fsspec would read "::" in a file's name as a chain of URLs
            return cls(LocalFileSystem(), Path(location).expanduser().resolve().as_posix())
        if location.startswith("s3://") and not find_spec("s3fs"):
            raise InputError.missing_extra("s3")
        try:
            # Other workers write here too, so a remembered listing would be wrong.
            return cls(*fsspec.url_to_fs(location, use_listings_cache=False))
        except (ImportError, ValueError) as error:
            raise InputError(f"Cannot use {location.split(':')[0]}:// paths: {error}") from error

    def __str__(self) -> str:
        return self.path if self.is_local else self.fs.unstrip_protocol(self.path)

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.fs, f"{self.path.rstrip('/')}/{name}")

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def is_local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    def beside(self, name: str) -> Self:
        return type(self)(self.fs, str(PurePosixPath(self.path).with_name(name)))

    def exists(self) -> bool:
        try:
            self.fs.info(self.path)  # fs.exists would also say no where access is denied
        except FileNotFoundError:
            return False
        return True

    def children(self) -> list[Self]:
        """What a folder holds, by name, without hidden files. Nothing if it does not exist."""
        try:
            paths = self.fs.ls(self.path, detail=False)
        except (FileNotFoundError, NotADirectoryError):
            return []
        found = [type(self)(self.fs, path.rstrip("/")) for path in sorted(paths)]
        return [place for place in found if place != self and not place.name.startswith(".")]

    def read(self) -> bytes:
        return self.fs.cat_file(self.path)

    def write(self, data: bytes) -> None:
        with self.replacing() as file:
            file.write(data)

    def create(self, data: bytes) -> bool:
        """Write only if nothing is here. Of several writers, exactly one gets True."""
        try:
            if self.is_local:
                with self._draft(os.link) as file:
                    file.write(data)
            else:
                self.fs.pipe_file(self.path, data, mode="create")
        except FileExistsError:
            return False
        return True

    @contextmanager
    def replacing(self) -> Iterator[IO[bytes]]:
        """A file that takes this place when the block ends well, and never otherwise."""
        if self.is_local:
            with self._draft(os.replace) as file:
                yield file
            return
        file = self.fs.open(self.path, "wb", autocommit=False)
        try:
            with file:
                yield file
        except BaseException:
            file.discard()
            raise
        file.commit()

    def is_empty_file(self) -> bool:
        info = self.fs.info(self.path)
        return info["type"] == "file" and not info["size"]

    def remove_drafts(self) -> None:
        """Those that killed writers left. The caller must be the only writer."""
        if self.is_local:
            for draft in Path(self.path).parent.glob(f".{glob.escape(self.name)}.{'?' * 32}.draft"):
                draft.unlink(missing_ok=True)

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            self.fs.rm_file(self.path)

    @contextmanager
    def _draft(self, publish: Any) -> Iterator[IO[bytes]]:
        target = Path(self.path)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name[:100]}.{uuid.uuid4().hex}.draft")
        try:
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():  # keep the permissions that its owner chose
                draft.chmod(target.stat().st_mode)
            publish(draft, target)
        except OSError as error:
            if isinstance(error, FileExistsError) or error.filename not in {None, str(draft)}:
                raise
            raise StorageError(f"Cannot write {target}: {error.strerror or error}.") from error
        finally:
            draft.unlink(missing_ok=True)
