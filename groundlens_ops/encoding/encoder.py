"""What every encoder does: turn texts into vectors, and pool several vectors into one."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from groundlens_ops.arrays import Floats
from groundlens_ops.encoding.cache import VectorCache
from groundlens_ops.geometry.distances import unit


class Encoded(NamedTuple):
    """A text's vector (n,) and its number of tokens."""

    vector: Floats
    size: int


@dataclass(frozen=True)
class Encoder(ABC):
    """A loaded model. Equal fingerprints mean equal vectors, up to rounding.

    `runtime_name` says what runs the model: "openvino", "torch" or "static".
    """

    fingerprint: str
    dimension: int
    normalised: bool
    runtime_name: str

    @abstractmethod
    def encode(
        self, texts: Iterable[str], *, keep: Iterable[str] = (), cache: VectorCache | None = None
    ) -> dict[str, Encoded]:
        """Encode `texts` and `keep`. The cache may hold the latter for later jobs.

        Texts with the same tokens get the very same vector, also where the runtime's rounding
        depends on the batch. The degenerate case of DGI rests on that.
        """

    def pool(self, parts: Sequence[Encoded]) -> Encoded:
        """Return the mean of several windows or passages, weighted by their numbers of tokens."""
        if len(parts) == 1:
            return parts[0]
        vectors, sizes = zip(*parts, strict=True)
        mean = np.average(vectors, axis=0, weights=np.maximum(sizes, 1)).astype(np.float32)
        return Encoded(unit(mean) if self.normalised else mean, sum(sizes))
