"""The arrays that ship with the package. `python -m training` makes them.

lexicon.npz      common English words, with a vector each
word_order.npz   which kinds of word follow which
word_model.npz   the support detector's networks, and how they score sound answers
"""

from functools import cache
from pathlib import Path

import numpy as np

from groundlens_ops.digests import digest

FOLDER = Path(__file__).parent


def read_arrays(name: str) -> dict[str, np.ndarray]:
    with np.load(FOLDER / f"{name}.npz") as arrays:
        return dict(arrays)


@cache
def shipped_digest() -> str:
    """Return a hash that changes whenever one of the files does."""
    return digest(b"".join(path.read_bytes() for path in sorted(FOLDER.glob("*.npz"))))
