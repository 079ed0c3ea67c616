"""Short, stable names for content."""

import hashlib
import json


def digest(value: object, length: int = 24) -> str:
    """Return `length` hex digits of the SHA-256 of bytes, a text, or any other value as JSON.

    Digests are stored as keys, so this function must give the same result in every release.
    """
    if not isinstance(value, str | bytes):
        value = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(value.encode() if isinstance(value, str) else value).hexdigest()[:length]
