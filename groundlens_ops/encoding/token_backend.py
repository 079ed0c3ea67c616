"""The back end for transformers: windows are runs of token ids, embedded by a runtime."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from tokenizers import Tokenizer

from groundlens_ops.arrays import Floats
from groundlens_ops.encoding.batching import Runtime, run_batched
from groundlens_ops.encoding.cache import Embedding
from groundlens_ops.encoding.encoder import WindowedText


@dataclass(frozen=True)
class Framing:
    """The layout of the model's input: `opening`, prompt, text, `closing`, in `window` tokens."""

    window: int
    prompt: str
    opening: list[int]
    closing: list[int]
    pad_id: int


class TokenBackend:
    """A back end whose windows are token ids, as the bytes of an int32 array."""

    def __init__(self, tokenizer: Tokenizer, framing: Framing, runtime: Runtime) -> None:
        self._tokenizer, self._framing, self._runtime = tokenizer, framing, runtime
        self._prompt_size = len(tokenizer.encode(framing.prompt.rstrip(), add_special_tokens=False))
        self._text_start = len(framing.opening) + self._prompt_size
        self._text_tokens_per_window = max(
            framing.window - self._text_start - len(framing.closing), 1
        )

    def cut(self, texts: Sequence[str], *, offsets: bool) -> list[WindowedText]:
        """Cut each text into windows of equal size, so that none is a stub without context."""
        framing, skip = self._framing, self._prompt_size
        tokenise = self._tokenizer.encode_batch if offsets else self._tokenizer.encode_batch_fast
        windowed_texts = []
        for encoding in tokenise([framing.prompt + t for t in texts], add_special_tokens=False):
            ids = encoding.ids
            head, body = framing.opening + ids[:skip], ids[skip:]
            count = max(math.ceil(len(body) / self._text_tokens_per_window), 1)
            edges = list(pairwise(len(body) * i // count for i in range(count + 1)))
            windows = [np.array(head + body[a:b] + framing.closing, np.int32) for a, b in edges]
            spans = None
            if offsets:
                spans = np.array(encoding.offsets[skip:], np.int32).reshape(-1, 2)
                spans = np.maximum(spans - len(framing.prompt), 0)
            windowed_texts.append(
                WindowedText([w.tobytes() for w in windows], [b - a for a, b in edges], spans)
            )
        return windowed_texts

    def embed(self, windows: Mapping[bytes, bool]) -> dict[bytes, Embedding]:
        sequences = [np.frombuffer(window, np.int32) for window in windows]
        with_tokens = list(windows.values())

        def keep(i: int, results: list[Floats]) -> Embedding:
            text = slice(self._text_start, len(sequences[i]) - len(self._framing.closing))
            tokens = results[1][text].astype(np.float16) if with_tokens[i] else None
            return Embedding(results[0].astype(np.float32), tokens)

        outputs = 2 if any(with_tokens) else 1
        embedded = run_batched(self._runtime, sequences, self._framing.pad_id, outputs, keep)
        return dict(zip(windows, embedded, strict=True))
