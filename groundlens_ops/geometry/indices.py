"""The Directional and Semantic Grounding Indices. Higher is better grounded for both."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from groundlens_ops.arrays import Floats
from groundlens_ops.geometry.distances import ZERO_LENGTH, euclidean_distance, unit

# The ratio grows without bound as a response nears its context.
SGI_CAP = 10.0


@dataclass(frozen=True)
class Displacement:
    """The step from question to response: unit `direction` (N, n) and `magnitude` (N,)."""

    direction: Floats
    magnitude: Floats

    @property
    def degenerate(self) -> NDArray[np.bool_]:
        """Rows whose response is the question. Their direction is 0, and so is their DGI."""
        return self.magnitude < ZERO_LENGTH


def displacement(questions: Floats, responses: Floats) -> Displacement:
    step = responses - questions
    return Displacement(unit(step), np.linalg.norm(step, axis=-1))


def dgi(directions: Floats, mu: Floats) -> Floats:
    """Return the cosine between unit displacements (N, n) and a unit direction, (n,) or (N, n)."""
    return np.clip(np.sum(directions * mu, axis=-1), -1.0, 1.0)


def dgi_norm(scores: Floats) -> Floats:
    """Rescale DGI from [-1, 1] to [0, 1]."""
    return (scores + 1.0) / 2.0


def dgi_angle(scores: Floats) -> Floats:
    """Return the degrees between the displacement and the reference direction."""
    return np.degrees(np.arccos(np.clip(scores, -1.0, 1.0)))


def dgi_null_p_value(scores: Floats, dimension: int) -> Floats:
    """Return P(DGI ≥ score) for a direction drawn uniformly from the sphere.

    Exact: under that null, (1 - DGI) / 2 follows Beta((n-1)/2, (n-1)/2).
    """
    from scipy.special import betainc

    shape = (dimension - 1) / 2
    return betainc(shape, shape, (1.0 - np.asarray(scores, dtype=np.float64)) / 2.0)


def sgi(questions: Floats, contexts: Floats, responses: Floats) -> Floats:
    """Return ‖r-q‖ / ‖r-c‖, capped. A response equal to its question always gets 0."""
    from_context = np.maximum(euclidean_distance(responses, contexts), ZERO_LENGTH)
    return np.minimum(euclidean_distance(responses, questions) / from_context, SGI_CAP)
