"""Bytes by key in a SQLite file of bounded size. Its failures cost time, and never a result."""

import logging
import sqlite3
import time
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

log = logging.getLogger(__name__)

# Another job's write takes milliseconds. After this long, encoding again is the quicker way.
_LOCK_WAIT_SECONDS = 5.0
# After a failure the file is left alone for this long, so that no job waits on it again and again.
_PAUSE_SECONDS = 120.0
# A full file is cut to this share of its limit, so that not every write has to evict.
_SHARE_KEPT = 0.9
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
# Five of MiniLM's vectors fill a page of this size. `auto_vacuum` gives freed pages back.
_SETUP = """
PRAGMA page_size = 8192;
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (key BLOB UNIQUE, used INTEGER, checksum INTEGER, value BLOB);
CREATE INDEX IF NOT EXISTS by_use ON entries (used);
COMMIT;
"""


class LruFile:
    """Drops the least recently used entries beyond `most_bytes`. It is opened on first use.

    With a path, several processes may share it. Without one, SQLite keeps it in memory, spills to
    an unnamed temporary file, and leaves nothing behind even after a kill.

    If the file is damaged, locked, full or read-only, `get` finds less and `put` keeps nothing.
    """

    def __init__(self, path: Path | None, most_bytes: int) -> None:
        self._path, self._most_bytes = path, most_bytes
        self._db: sqlite3.Connection | None = None
        self._paused_until: dict[str, float] = {}

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def get(self, keys: Collection[bytes]) -> dict[bytes, bytes]:
        """Return the values of the keys that are there, and note that they are in use."""
        found: dict[bytes, bytes] = {}
        if keys and self._may("read"):
            with self._surviving("read"), self._connection() as db:
                db.execute("BEGIN")
                query = "SELECT checksum, CAST(value AS BLOB) FROM entries WHERE key = ?"
                for key in keys:
                    checksum, value = db.execute(query, (key,)).fetchone() or (None, None)
                    if value is not None and checksum == zlib.crc32(key + value):
                        found[key] = value
        now = time.time_ns()
        self._write("UPDATE entries SET used = ? WHERE key = ?", [(now, key) for key in found])
        return found

    def put(self, values: Mapping[bytes, bytes]) -> None:
        now = time.time_ns()
        rows = [(key, now, zlib.crc32(key + value), value) for key, value in values.items()]
        self._write("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)

    def _write(self, statement: str, rows: list[tuple]) -> None:
        if rows and self._may("write"):
            with self._surviving("write"), self._connection() as db:
                db.execute("BEGIN IMMEDIATE")
                db.executemany(statement, rows)
                self._evict(db)

    def _evict(self, db: sqlite3.Connection) -> None:
        size = (
            "SELECT (page_count - freelist_count) * page_size"
            " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        oldest = (
            "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries ORDER BY used"
            " LIMIT (SELECT 1 + CAST(count(*) * ? AS INTEGER) FROM entries))"
        )
        # Entries differ in size, so dropping a share of them may not free that share of the file.
        while (used := db.execute(size).fetchone()[0]) > self._most_bytes:
            if not db.execute(oldest, (1 - _SHARE_KEPT * self._most_bytes / used,)).rowcount:
                break

    def _connection(self) -> sqlite3.Connection:
        if self._db is None:
            if self._path:
                self._path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(
                self._path or "", timeout=_LOCK_WAIT_SECONDS, check_same_thread=False
            )
            # SQLite's journal undoes a killed process's write without waiting for the disk. Only
            # a power cut can then damage the file, and the entries' checksums show that.
            self._db.execute("PRAGMA synchronous = OFF")
            if not self._db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                self._db.executescript(_SETUP)
        return self._db

    def _may(self, action: str) -> bool:
        return self._most_bytes > 0 and time.monotonic() >= self._paused_until.get(action, 0)

    @contextmanager
    def _surviving(self, action: str) -> Iterator[None]:
        """Turn a failure into one warning. A damaged file is deleted, and so starts afresh."""
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            self.close()
            if not self._paused_until:
                where = self._path or "in the temporary folder"
                log.warning(
                    "Cannot %s the cache %s (%s). Scores are the same.", action, where, error
                )
            self._paused_until[action] = time.monotonic() + _PAUSE_SECONDS
            if self._path and _shows_damage(error):
                with suppress(OSError):
                    self._path.unlink()


def _shows_damage(error: Exception) -> bool:
    """Tell damage to the file from trouble around it, such as a lock or a full disk."""
    # The low byte is the kind of error. Our statements are fixed, so if SQLite finds fault with one
    # (SQLITE_ERROR) or cannot decode its own message, then the stored schema is damaged.
    kind = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return isinstance(error, UnicodeDecodeError) or kind in _DAMAGED
