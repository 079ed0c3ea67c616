"""The back end for any other sentence-transformers model, such as static embeddings.

It knows the model only through `encode`, so its "tokens" are words, each embedded alone.
"""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np
from sentence_transformers import SentenceTransformer

from groundlens_ops.encoding.cache import Embedding
from groundlens_ops.encoding.encoder import WindowedText

_WORD = re.compile(r"\w+")


class TextBackend:
    """A back end whose windows are pieces of text, as UTF-8."""

    def __init__(self, model: SentenceTransformer, prompt: str) -> None:
        self._model, self._prompt = model, prompt

    def cut(self, texts: Sequence[str], *, offsets: bool) -> list[WindowedText]:
        windowed_texts = []
        for text in texts:
            pieces = self._pieces(text)
            words, start = [], 0
            for piece in pieces:
                words.append([(start + m.start(), start + m.end()) for m in _WORD.finditer(piece)])
                start += len(piece)
            spans = np.array([span for found in words for span in found], np.int32).reshape(-1, 2)
            windows = [piece.encode() for piece in pieces]
            windowed_texts.append(
                WindowedText(windows, list(map(len, words)), spans if offsets else None)
            )
        return windowed_texts

    def embed(self, windows: Mapping[bytes, bool]) -> dict[bytes, Embedding]:
        if not windows:
            return {}
        words = {w: _WORD.findall(w.decode()) for w, with_tokens in windows.items() if with_tokens}
        texts = [window.decode() for window in windows]
        texts = list(dict.fromkeys(texts + [word for found in words.values() for word in found]))
        row = {text: i for i, text in enumerate(texts)}
        vectors = np.asarray(
            self._model.encode(texts, prompt=self._prompt, show_progress_bar=False), np.float32
        )
        return {
            w: Embedding(
                vectors[row[w.decode()]],
                vectors[[row[word] for word in words[w]]].astype(np.float16)
                if w in words
                else None,
            )
            for w in windows
        }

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
