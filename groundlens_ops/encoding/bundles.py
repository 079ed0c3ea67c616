"""Converted models on disk: all that encoding needs, with no torch and no network."""

import hashlib
import json
import os
import shutil
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from groundlens_ops.config import EncoderSettings
from groundlens_ops.errors import StorageError
from groundlens_ops.locks import locked
from groundlens_ops.storage import Place

_FORMAT = 2


@dataclass(frozen=True)
class Bundle:
    """A folder. It lacks the graph where the model could not be converted."""

    folder: Path

    @property
    def graph(self) -> Path:
        return self.folder / "model.xml"

    def facts(self) -> dict[str, Any]:
        return json.loads((self.folder / "facts.json").read_text())

    def tokenizer(self) -> Tokenizer:
        return Tokenizer.from_file(str(self.folder / "tokenizer.json"))

    def save(self, facts: dict[str, Any], tokenizer: Tokenizer) -> None:
        tokenizer.save(str(self.folder / "tokenizer.json"), pretty=False)
        (self.folder / "facts.json").write_text(json.dumps(facts))


def obtain(
    model: str, variant: str | None, settings: EncoderSettings, build: Callable[[Bundle], None]
) -> Bundle:
    """The model's bundle. Of the processes that start at once, one builds and the rest wait.

    With a `model_store`, one machine builds it and the rest download it.
    """
    folder = settings.cache_dir / "models" / _digest([_FORMAT, model_version(model), variant])
    shared = None
    if settings.model_store:
        shared = (
            Place.at(settings.model_store) / f"{_digest([_FORMAT, _content(model), variant])}.zip"
        )
    if not folder.exists():
        with locked(Place.at(folder.with_suffix(".lock"))):
            if not folder.exists():
                _make(folder, shared, build)
    if shared and not shared.exists():
        with shared.replacing() as file, zipfile.ZipFile(file, "w") as archive:
            for path in folder.iterdir():
                archive.write(path, path.name)
    return Bundle(folder)


def _make(folder: Path, shared: Place | None, build: Callable[[Bundle], None]) -> None:
    draft = folder.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    if shared and shared.exists():
        try:
            with shared.fs.open(shared.path, "rb") as file, zipfile.ZipFile(file) as archive:
                archive.extractall(draft)
        except zipfile.BadZipFile as error:
            raise StorageError(f"{shared} is corrupt. Delete it, and it is made again.") from error
    else:
        build(Bundle(draft))
    for path in draft.iterdir():
        with path.open("rb+") as written:
            os.fsync(written.fileno())
    draft.rename(folder)


def _content(model: str) -> object:
    """Like `model_version`, but the same on every machine, at the price of reading a folder."""
    if not Path(model).is_dir():
        return model
    digests = []
    for path in filter(Path.is_file, sorted(Path(model).rglob("*"))):
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digests


def model_version(model: str) -> str:
    """A hub name as it is; for a folder, something that changes when any file in it does."""
    if not Path(model).is_dir():
        return model
    stats = [(str(path), path.stat()) for path in sorted(Path(model).resolve().rglob("*"))]
    return _digest([(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]
