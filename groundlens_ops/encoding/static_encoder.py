"""The static encoder: a text's vector is the sum of its tokens' vectors, scaled to length 1."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
from tokenizers import Tokenizer

from groundlens_ops.arrays import Floats
from groundlens_ops.encoding.cache import VectorCache
from groundlens_ops.encoding.converted_models import ConvertedModel
from groundlens_ops.encoding.encoder import Encoded, Encoder
from groundlens_ops.geometry.distances import unit

# Part of the fingerprint. Change it with anything here or in `distillation` that moves a vector.
RECIPE = "static 1"
# These bounds keep the memo of words under 40 MB. A longer word seldom comes again.
_MOST_WORDS, _LONGEST_WORD = 2**17, 40
_ID = np.dtype(np.int32)


class WordTokenizer(dict[str, bytes]):
    """Gives what a WordPiece tokenizer gives, but tokenises each distinct word only once.

    WordPiece splits at whitespace first, so a text's tokens are those of its words, end to end.
    This maps a word to its token ids, as the bytes of an int32 array.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__()
        self._tokenizer = tokenizer

    def ids(self, text: str) -> bytes:
        # `str.split()` would also split at some control characters, which the tokenizer deletes.
        return b"".join(map(self.__getitem__, text.replace("\n", " ").split(" ")))

    def __missing__(self, word: str) -> bytes:
        ids = np.array(self._tokenizer.encode(word, add_special_tokens=False).ids, _ID).tobytes()
        if len(word) <= _LONGEST_WORD:
            if len(self) >= _MOST_WORDS:
                self.clear()
            self[word] = ids
        return ids


@dataclass(frozen=True)
class StaticEncoder(Encoder):
    """`vectors` (V, n) has a row for each token. Encoding is quicker than any cache."""

    vectors: Floats
    tokenizer: WordTokenizer
    unknown_id: int

    @classmethod
    def of(cls, distilled: ConvertedModel) -> Self:
        # Mapped, so that all of a job's processes share one copy.
        vectors, facts = np.load(distilled.vectors, mmap_mode="r"), distilled.facts()
        return cls(
            **facts,
            dimension=vectors.shape[1],
            normalised=True,
            runtime_name="static",
            vectors=vectors,
            tokenizer=WordTokenizer(distilled.tokenizer()),
        )

    def encode(
        self, texts: Iterable[str], *, keep: Iterable[str] = (), cache: VectorCache | None = None
    ) -> dict[str, Encoded]:
        from scipy.sparse import csr_array

        distinct = list(dict.fromkeys(chain(texts, keep)))
        # A text without tokens, such as a zero-width space, still needs a direction.
        unknown = np.array(self.unknown_id, _ID).tobytes()
        tokenised = [self.tokenizer.ids(text) or unknown for text in distinct]
        sizes = [len(ids) // _ID.itemsize for ids in tokenised]
        ids = np.frombuffer(bytearray().join(tokenised), _ID)
        counts = csr_array(
            (np.ones(len(ids), np.float32), ids, np.cumsum([0, *sizes])),
            shape=(len(distinct), len(self.vectors)),
        )
        # This also sorts, so the same tokens in any order give the very same sum.
        counts.sum_duplicates()
        return dict(zip(distinct, map(Encoded, unit(counts @ self.vectors), sizes), strict=True))
