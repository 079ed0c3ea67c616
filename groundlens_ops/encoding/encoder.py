"""The encoder: cut texts into windows, embed each distinct window once, pool."""

import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from groundlens_ops.arrays import Floats, Ints
from groundlens_ops.encoding.cache import Embedding, VectorCache
from groundlens_ops.geometry.distances import unit


class Cut(NamedTuple):
    """One text as the model's inputs, with their token counts and the tokens' offsets (T, 2)."""

    windows: list[bytes]
    sizes: list[int]
    offsets: Ints | None


class Backend(Protocol):
    def cut(self, texts: Sequence[str], *, offsets: bool) -> list[Cut]: ...

    def embed(self, windows: Mapping[bytes, bool]) -> dict[bytes, Embedding]:
        """Embed every window, and keep the token vectors of those that map to True."""
        ...


@dataclass(frozen=True)
class Encoded:
    """A text's vector (n,) and, if asked for, its tokens' offsets (T, 2) and vectors."""

    vector: Floats
    size: int
    offsets: Ints | None = None
    tokens_by_window: Sequence[Floats] = ()

    @property
    def tokens(self) -> Floats:
        """The token vectors (T, h). They are joined on demand, so that none is held twice."""
        return np.concatenate(self.tokens_by_window)


@dataclass(frozen=True)
class Encoder:
    """A sentence-transformers model on some route. Equal fingerprints mean equal vectors."""

    fingerprint: str
    dimension: int
    normalised: bool
    route: str
    backend: Backend
    # A detector may encode while the next batch is being encoded. Back end and cache serve one.
    _turn: threading.Lock = field(default_factory=threading.Lock, repr=False, compare=False)

    def encode(
        self,
        texts: Iterable[str],
        *,
        with_tokens: Collection[str] = (),
        cache: VectorCache | None = None,
    ) -> dict[str, Encoded]:
        """Encode `texts`, and `with_tokens` with their token vectors too.

        Texts with the same tokens get the very same vector, also where the runtime's rounding
        depends on the batch. The degenerate case of DGI rests on that.
        """
        detailed = dict.fromkeys(with_tokens)
        plain = [text for text in dict.fromkeys(texts) if text not in detailed]
        cuts = dict(zip(plain, self.backend.cut(plain, offsets=False), strict=True))
        cuts.update(zip(detailed, self.backend.cut(list(detailed), offsets=True), strict=True))

        wanted = {w: cut.offsets is not None for cut in cuts.values() for w in cut.windows}
        with self._turn:
            known = cache.get(wanted) if cache else {}
            fresh = self.backend.embed({w: keep for w, keep in wanted.items() if w not in known})
            if cache:
                cache.put(fresh)
        known.update(fresh)
        return {text: self._assemble(cut, known) for text, cut in cuts.items()}

    def pool(self, vectors: Sequence[Floats], sizes: Sequence[int]) -> Floats:
        """One vector for several windows or passages, weighted by their token counts."""
        if len(vectors) == 1:
            return vectors[0]
        mean = np.average(vectors, axis=0, weights=np.maximum(sizes, 1)).astype(np.float32)
        return unit(mean) if self.normalised else mean

    def _assemble(self, cut: Cut, known: Mapping[bytes, Embedding]) -> Encoded:
        parts = [known[window] for window in cut.windows]
        vector = self.pool([part.vector for part in parts], cut.sizes)
        if cut.offsets is None:
            return Encoded(vector, sum(cut.sizes))
        tokens = [part.tokens for part in parts if part.tokens is not None]
        return Encoded(vector, sum(cut.sizes), cut.offsets, tokens)
