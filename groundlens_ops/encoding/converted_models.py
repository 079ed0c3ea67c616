"""Converted models on disk: all that encoding needs, with no torch and no network."""

import hashlib
import json
import os
import shutil
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from groundlens_ops.config import EncoderSettings
from groundlens_ops.errors import GroundlensError, StorageError
from groundlens_ops.io.locks import locked
from groundlens_ops.io.storage import Place

_FORMAT = 2
_EMPTY_ZIP_BYTES = 22


class ConversionError(GroundlensError):
    """OpenVINO could not convert a model. The message says why, in a few words.

    It is `lasting` only where the model is certainly the cause, rather than memory or the disk.
    """

    def __init__(self, cause: str, *, lasting: bool) -> None:
        super().__init__(cause)
        self.lasting = lasting


@dataclass(frozen=True)
class ConvertedModel:
    """A folder with a model's graph, its tokenizer and the facts needed to run it."""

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
    model: str,
    variant: str | None,
    settings: EncoderSettings,
    build: Callable[[ConvertedModel], None],
) -> ConvertedModel:
    """The model's bundle. Of the processes that start at once, one builds and the rest wait.

    With a `model_store`, one machine builds it and the rest download it. A ConversionError
    from `build` is passed on. A lasting one is remembered on this machine, so that later runs do
    not repeat the attempt.
    """
    folder = settings.cache_dir / "models" / _digest([_FORMAT, model_version(model), variant])
    shared = None
    if settings.model_store:
        shared = (
            Place.at(settings.model_store) / f"{_digest([_FORMAT, _content(model), variant])}.zip"
        )
    bundle = ConvertedModel(folder)
    # Release 0.1.0 stored an empty folder or archive after any failure. Those count as absent.
    if not bundle.graph.exists():
        with locked(Place.at(folder.with_suffix(".lock"))):
            if not bundle.graph.exists():
                _make(folder, shared, build)
    if shared and not _holds_bundle(shared):
        with shared.replacing() as file, zipfile.ZipFile(file, "w") as archive:
            for path in folder.iterdir():
                archive.write(path, path.name)
    return bundle


def _make(folder: Path, shared: Place | None, build: Callable[[ConvertedModel], None]) -> None:
    draft = folder.with_suffix(".draft")
    for leftover in (draft, folder):
        shutil.rmtree(leftover, ignore_errors=True)
    draft.mkdir()
    try:
        if shared and _holds_bundle(shared):
            _download(shared, draft)
        else:
            _build_unless_futile(ConvertedModel(draft), build)
        for path in draft.iterdir():
            with path.open("rb+") as written:
                os.fsync(written.fileno())
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _holds_bundle(shared: Place) -> bool:
    return shared.exists() and shared.fs.size(shared.path) > _EMPTY_ZIP_BYTES


def _download(shared: Place, draft: Path) -> None:
    try:
        with shared.fs.open(shared.path, "rb") as file, zipfile.ZipFile(file) as archive:
            archive.extractall(draft)
    except zipfile.BadZipFile as error:
        raise StorageError(f"{shared} is corrupt. Delete it, and it is made again.") from error


def _build_unless_futile(draft: ConvertedModel, build: Callable[[ConvertedModel], None]) -> None:
    """A note of a lasting failure holds until one of the libraries that convert is replaced."""
    libraries = ("openvino", "torch", "transformers", "sentence-transformers")
    note = draft.folder.with_suffix(f".{_digest(list(map(version, libraries)))}.unconvertible")
    if note.exists():
        raise ConversionError(note.read_text(), lasting=True)
    try:
        build(draft)
    except ConversionError as error:
        if error.lasting:
            Place.at(note).write(str(error).encode())
        raise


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
