"""Converted models on disk: all that encoding needs, with no torch and no network."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from tokenizers import Tokenizer

from groundlens_ops.config import EncoderSettings

_FORMAT = 1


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
    """The model's bundle. Of the processes that start at once, one builds and the rest wait."""
    folder = settings.cache_dir / "models" / _digest([_FORMAT, model_version(model), variant])
    if folder.exists():
        return Bundle(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            draft = folder.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            build(Bundle(draft))
            for path in draft.iterdir():
                with path.open("rb+") as file:
                    os.fsync(file.fileno())
            draft.rename(folder)
    return Bundle(folder)


def model_version(model: str) -> str:
    """A hub name as it is; for a folder, something that changes when any file in it does."""
    if not Path(model).is_dir():
        return model
    stats = [(str(path), path.stat()) for path in sorted(Path(model).resolve().rglob("*"))]
    return _digest([(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]
