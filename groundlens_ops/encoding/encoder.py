"""The encoder: cut texts into windows, embed each distinct window once, pool."""

import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from groundlens_ops.arrays import Floats, Ints
from groundlens_ops.encoding.cache import Embedding, VectorCache
from groundlens_ops.geometry.distances import unit


class WindowedText(NamedTuple):
    """One text, cut into windows that each fit the model.

    `sizes` has each window's number of tokens. `offsets` (T, 2), if asked for, has each token's
    start and end in the text.
    """

    windows: list[bytes]
    sizes: list[int]
    offsets: Ints | None


class Backend(Protocol):
    """The part of an encoder that depends on the type of model."""

    def cut(self, texts: Sequence[str], *, offsets: bool) -> list[WindowedText]:
        """Cut each text into windows. With `offsets`, also locate the tokens in the text."""

    def embed(self, windows: Mapping[bytes, bool]) -> dict[bytes, Embedding]:
        """Embed every window, and keep the token vectors of the windows that map to True."""
        ...


@dataclass(frozen=True)
class Encoded:
    """A text's vector (n,), its number of tokens and, if asked for, their offsets and vectors.

    `offsets` (T, 2) has each token's start and end in the text.
    """

    vector: Floats
    size: int
    offsets: Ints | None = None
    tokens_by_window: Sequence[Floats] = ()

    @property
    def tokens(self) -> Floats:
        """Return the token vectors (T, h), joined on demand so that none is held twice."""
        return np.concatenate(self.tokens_by_window)


@dataclass(frozen=True)
class Encoder:
    """A loaded sentence-transformers model. Equal fingerprints mean equal vectors.

    `runtime_name` says what runs the model: "openvino" or "torch".
    """

    fingerprint: str
    dimension: int
    normalised: bool
    runtime_name: str
    backend: Backend
    # A detector may encode while the next batch is being encoded. The back end and the cache
    # each serve one thread at a time.
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False, compare=False)

    def encode(
        self,
        texts: Iterable[str],
        *,
        with_tokens: Collection[str] = (),
        cache: VectorCache | None = None,
    ) -> dict[str, Encoded]:
        """Encode `texts` and `with_tokens`, and keep the token vectors of the latter.

        Texts with the same tokens get the very same vector, also where the runtime's rounding
        depends on the batch. The degenerate case of DGI rests on that.
        """
        detailed = dict.fromkeys(with_tokens)
        plain = [text for text in dict.fromkeys(texts) if text not in detailed]
        windowed_texts = dict(zip(plain, self.backend.cut(plain, offsets=False), strict=True))
        windowed_texts.update(
            zip(detailed, self.backend.cut(list(detailed), offsets=True), strict=True)
        )

        needs_tokens = {
            w: text.offsets is not None for text in windowed_texts.values() for w in text.windows
        }
        with self._lock:
            known = cache.get(needs_tokens) if cache else {}
            fresh = self.backend.embed(
                {w: keep for w, keep in needs_tokens.items() if w not in known}
            )
            if cache:
                cache.put(fresh)
        known.update(fresh)
        return {text: self._assemble(windowed, known) for text, windowed in windowed_texts.items()}

    def pool(self, vectors: Sequence[Floats], sizes: Sequence[int]) -> Floats:
        """Return the mean of several windows' or passages' vectors, weighted by token count."""
        if len(vectors) == 1:
            return vectors[0]
        mean = np.average(vectors, axis=0, weights=np.maximum(sizes, 1)).astype(np.float32)
        return unit(mean) if self.normalised else mean

    def _assemble(self, windowed: WindowedText, known: Mapping[bytes, Embedding]) -> Encoded:
        """Combine the embeddings of a text's windows into the text's encoding."""
        parts = [known[window] for window in windowed.windows]
        vector = self.pool([part.vector for part in parts], windowed.sizes)
        if windowed.offsets is None:
            return Encoded(vector, sum(windowed.sizes))
        tokens = [part.tokens for part in parts if part.tokens is not None]
        return Encoded(vector, sum(windowed.sizes), windowed.offsets, tokens)
