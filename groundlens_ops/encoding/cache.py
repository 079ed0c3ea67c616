"""Embeddings kept by content, in SQLite. Keys are hashes, so no text is stored."""

import sqlite3
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from groundlens_ops.arrays import Floats
from groundlens_ops.digests import digest

# Without a limit, a cache that outlives its jobs would fill the disk.
_MOST_BYTES = 2 * 2**30
# Processes that share a cache write one at a time, and a long wait is better than a failed job.
_LOCK_WAIT_SECONDS = 600
# Keys are stored, so this must not change. 128 bits rule out a collision by chance.
_KEY_HEX_DIGITS = 32


class Embedding(NamedTuple):
    """One window's vector (float32) and, if kept, its token vectors (float16)."""

    vector: Floats
    tokens: Floats | None


class VectorCache:
    """The embeddings of one encoder. Beyond `most_bytes`, the oldest are dropped.

    With a path, the cache outlives the process, and several processes may share it. Without a path,
    SQLite keeps the cache in memory, spills to an unnamed temporary file, and leaves nothing behind
    even after a kill.
    """

    def __init__(self, path: Path | None = None, most_bytes: int = _MOST_BYTES) -> None:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        self._most_bytes = most_bytes
        self._db = sqlite3.connect(path or "", timeout=_LOCK_WAIT_SECONDS, check_same_thread=False)
        self._db.execute(
            "CREATE TABLE IF NOT EXISTS embeddings"
            " (key BLOB UNIQUE, width INTEGER, vector BLOB, tokens BLOB)"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def get(self, windows: Mapping[bytes, bool]) -> dict[bytes, Embedding]:
        """Return the embeddings of the windows that are cached.

        A window that maps to True needs its token vectors, and is left out if they are not cached.
        """
        found = {}
        with self._db:
            self._db.execute("BEGIN")
            for window, with_tokens in windows.items():
                row = self._db.execute(
                    "SELECT vector, width, CASE WHEN ? THEN tokens END FROM embeddings"
                    " WHERE key = ?",
                    (with_tokens, _key(window)),
                ).fetchone()
                if row is None:
                    continue
                vector, width, tokens = row
                has_tokens = width > 0
                if has_tokens or not with_tokens:
                    found[window] = Embedding(
                        np.frombuffer(vector, np.float32),
                        np.frombuffer(tokens, np.float16).reshape(-1, width)
                        if with_tokens
                        else None,
                    )
        return found

    def put(self, embeddings: Mapping[bytes, Embedding]) -> None:
        """Store the embeddings. If the cache is then too large, drop its oldest quarter."""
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
    return bytes.fromhex(digest(window, _KEY_HEX_DIGITS))
