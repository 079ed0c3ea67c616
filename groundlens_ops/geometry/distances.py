"""Distances between embeddings. Arguments are (..., n) and broadcast against each other."""

import numpy as np

from groundlens_ops.arrays import Floats

# Embeddings have length 1, so a vector this short is rounding error.
ZERO_LENGTH = 1e-8


def unit(vectors: Floats) -> Floats:
    """Scale to length 1. A vector shorter than `ZERO_LENGTH` has no direction and becomes 0."""
    length = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(length < ZERO_LENGTH, np.inf, length)


def euclidean_distance(u: Floats, v: Floats) -> Floats:
    return np.linalg.norm(u - v, axis=-1)


def cosine_similarity(u: Floats, v: Floats) -> Floats:
    return np.clip(np.sum(unit(u) * unit(v), axis=-1), -1.0, 1.0)


def cosine_distance(u: Floats, v: Floats) -> Floats:
    return 1.0 - cosine_similarity(u, v)


def geodesic_distance(u: Floats, v: Floats) -> Floats:
    """Return the great-circle angle in radians, in a form that stays exact near 0 and π."""
    u, v = unit(u), unit(v)
    return 2.0 * np.arctan2(euclidean_distance(u, v), euclidean_distance(u, -v))
