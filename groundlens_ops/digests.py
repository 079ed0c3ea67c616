"""Short, stable names for content."""

import hashlib
import json


def digest(value: object, length: int = 24) -> str:
    """The first `length` hex digits of the SHA-256 of a text, or of any other value as JSON.

    Digests are stored as keys, so this function must give the same result in every release.
    """
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:length]
