"""Embeddings kept by content, in SQLite. Keys are hashes, so no text is stored."""

import hashlib
import sqlite3
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from groundlens_ops.arrays import Floats

_MOST_BYTES = 2 * 2**30


class Embedding(NamedTuple):
    """One window's vector (float32) and, if kept, its token vectors (float16)."""

    vector: Floats
    tokens: Floats | None


class VectorCache:
    """The embeddings of one encoder. Past `most_bytes` the oldest are dropped.

    With a path it lasts, and processes may share it. Without, SQLite keeps it in memory, spills
    to an unnamed temporary file, and leaves nothing behind even after a kill.
    """

    def __init__(self, path: Path | None = None, most_bytes: int = _MOST_BYTES) -> None:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        self._most_bytes = most_bytes
        self._db = sqlite3.connect(path or "", timeout=600, check_same_thread=False)
        self._db.execute(
            "CREATE TABLE IF NOT EXISTS embeddings"
            " (key BLOB UNIQUE, width INTEGER, vector BLOB, tokens BLOB)"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def get(self, windows: Mapping[bytes, bool]) -> dict[bytes, Embedding]:
        """The windows that are here, with token vectors for those that map to True."""
        found = {}
        with self._db:
            self._db.execute("BEGIN")
            for window, with_tokens in windows.items():
                row = self._db.execute(
                    "SELECT vector, width, CASE WHEN ? THEN tokens END FROM embeddings"
                    " WHERE key = ?",
                    (with_tokens, _key(window)),
                ).fetchone()
                if row and (row[1] or not with_tokens):
                    vector, width, tokens = row
                    found[window] = Embedding(
                        np.frombuffer(vector, np.float32),
                        np.frombuffer(tokens, np.float16).reshape(-1, width)
                        if with_tokens
                        else None,
                    )
        return found

    def put(self, embeddings: Mapping[bytes, Embedding]) -> None:
        rows = (
            (_key(window), 0, vector.tobytes(), None)
            if tokens is None
            else (_key(window), tokens.shape[1], vector.tobytes(), tokens.tobytes())
            for window, (vector, tokens) in embeddings.items()
        )
        with self._db:
            self._db.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?, ?, ?)", rows)
            if self._bytes_used() > self._most_bytes:
                self._db.execute(
                    "DELETE FROM embeddings WHERE rowid <="
                    " (SELECT (3 * min(rowid) + max(rowid)) / 4 FROM embeddings)"
                )

    def _bytes_used(self) -> int:
        return self._db.execute(
            "SELECT (page_count - freelist_count) * page_size"
            " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        ).fetchone()[0]


def _key(window: bytes) -> bytes:
    return hashlib.sha256(window).digest()[:16]
