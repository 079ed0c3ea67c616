"""The shipped lexicon: how common each English word is, and a vector for its meaning."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from groundlens_ops.arrays import Floats
from groundlens_ops.detectors.shipped import read_arrays
from groundlens_ops.geometry.distances import unit

UNKNOWN = 0


@dataclass(frozen=True)
class Lexicon:
    """`entries` numbers the words from 1, the commonest first.

    `vectors` has a unit vector for each entry, and zeros for `UNKNOWN`. Its first components are
    those in which words differ most.
    """

    entries: dict[str, int]
    vectors: Floats


@cache
def load_lexicon() -> Lexicon:
    """Unpack the file, where each part of a vector is one byte that names a row of a codebook."""
    arrays = read_arrays("lexicon")
    words, codes = arrays["words"].tobytes().decode().split(), arrays["codes"]
    parts = arrays["codebooks"].astype(np.float32)[np.arange(codes.shape[1]), codes]
    # The parts take the components in turn, so that each has strong and weak ones.
    vectors = unit(parts.transpose(0, 2, 1).reshape(len(words), -1))
    entries = {word: entry for entry, word in enumerate(words, start=1)}
    return Lexicon(entries, np.insert(vectors, UNKNOWN, 0.0, axis=0))
