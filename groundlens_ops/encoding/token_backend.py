"""The back end for transformers: windows are runs of token ids, embedded by a runtime."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from tokenizers import Tokenizer

from groundlens_ops.arrays import Floats
from groundlens_ops.encoding.batching import Runtime, run_batched
from groundlens_ops.encoding.windowed_encoder import Window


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
        framing_size = len(framing.opening) + self._prompt_size + len(framing.closing)
        self._text_tokens_per_window = max(framing.window - framing_size, 1)

    def cut(self, texts: Sequence[str]) -> list[list[Window]]:
        prompted = [self._framing.prompt + text for text in texts]
        encodings = self._tokenizer.encode_batch_fast(prompted, add_special_tokens=False)
        return [self._windows(encoding.ids) for encoding in encodings]

    def embed(self, contents: Sequence[bytes]) -> list[Floats]:
        sequences = [np.frombuffer(content, np.int32) for content in contents]
        return run_batched(
            self._runtime, sequences, self._framing.pad_id, lambda _, out: out.astype(np.float32)
        )

    def _windows(self, ids: list[int]) -> list[Window]:
        """Cut the tokens into windows of equal size, so that none is a stub without context."""
        framing, skip = self._framing, self._prompt_size
        head, body = framing.opening + ids[:skip], ids[skip:]
        count = max(math.ceil(len(body) / self._text_tokens_per_window), 1)
        return [
            Window(np.array(head + body[a:b] + framing.closing, np.int32).tobytes(), b - a)
            for a, b in pairwise(len(body) * i // count for i in range(count + 1))
        ]
