"""The back end for any other sentence-transformers model, such as static embeddings.

It knows the model only through `encode`, so it counts words in place of tokens.
"""

import math
import re
from collections.abc import Sequence

import numpy as np
from sentence_transformers import SentenceTransformer

from groundlens_ops.arrays import Floats
from groundlens_ops.encoding.windowed_encoder import Window

_WORD = re.compile(r"\w+")


class TextBackend:
    """A back end whose windows are pieces of text, as UTF-8."""

    def __init__(self, model: SentenceTransformer, prompt: str) -> None:
        self._model, self._prompt = model, prompt

    def cut(self, texts: Sequence[str]) -> list[list[Window]]:
        return [
            [Window(piece.encode(), len(_WORD.findall(piece))) for piece in self._pieces(text)]
            for text in texts
        ]

    def embed(self, contents: Sequence[bytes]) -> list[Floats]:
        if not contents:
            return []
        texts = [content.decode() for content in contents]
        vectors = self._model.encode(texts, prompt=self._prompt, show_progress_bar=False)
        return list(np.asarray(vectors, np.float32))

    def _pieces(self, text: str) -> list[str]:
        """Halve the text, at a space if there is one, until the model truncates no piece."""
        window = self._model.max_seq_length
        if window is None or math.isinf(window) or len(text) < 2:
            return [text]
        ids = self._model.preprocess([text], prompt=self._prompt).get("input_ids")
        if ids is None or ids.shape[-1] < window:
            return [text]
        middle = len(text) // 2
        middle = max(text.rfind(" ", middle // 2, middle), 0) or middle
        return self._pieces(text[:middle]) + self._pieces(text[middle:])
