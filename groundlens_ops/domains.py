"""Domain names: when two are the same, and how one becomes a folder or a partition key."""

import re
import unicodedata

from groundlens_ops.digests import digest

DEFAULT_DOMAIN = "default"
# Keys are stored as names of folders and partitions, so these lengths must not change.
_SLUG_CHARACTERS = 40
_HASH_DIGITS = 10


def normalise(name: str) -> str:
    """Return the form in which names are compared: trimmed, case-folded and in Unicode NFC."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def domain_key(name: str) -> str:
    """Return a readable slug that is safe in any path, and a hash that tells like names apart."""
    identity = normalise(name)
    slug = "-".join(re.findall(r"[a-z0-9]+", identity))[:_SLUG_CHARACTERS] or "domain"
    return f"{slug}-{digest(identity, _HASH_DIGITS)}"
