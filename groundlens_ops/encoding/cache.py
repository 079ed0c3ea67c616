"""The vectors that an encoder need not compute again. Keys are hashes, so no text is stored."""

from typing import Self

from groundlens_ops.config import EncoderSettings
from groundlens_ops.encoding.lru_file import LruFile

# What one job may put in the temporary folder: about 300,000 of MiniLM's vectors.
_JOB_BYTES = 500 * 10**6


class VectorCache:
    """One job's two caches.

    `of_job` has every window that the job has encoded, and ends with the job. `lasting` is in
    `cache_dir`, and has the texts that a caller of `Encoder.encode` asks it to keep.
    """

    def __init__(self, settings: EncoderSettings) -> None:
        self.of_job = LruFile(None, _JOB_BYTES)
        self.lasting = LruFile(settings.cache_dir / "vectors.db", settings.cache_mb * 10**6)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.of_job.close()
        self.lasting.close()
