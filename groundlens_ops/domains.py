"""Domain names: when two are the same, and how one becomes a folder or a partition key."""

import hashlib
import re
import unicodedata

DEFAULT_DOMAIN = "default"


def normalise(name: str) -> str:
    """The identity of a domain: its name without case, outer spaces or Unicode spelling."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def domain_key(name: str) -> str:
    """A readable slug, safe in any path, plus a hash that keeps similar names apart."""
    identity = normalise(name)
    slug = "-".join(re.findall(r"[a-z0-9]+", identity))[:40] or "domain"
    return f"{slug}-{hashlib.sha256(identity.encode()).hexdigest()[:10]}"
