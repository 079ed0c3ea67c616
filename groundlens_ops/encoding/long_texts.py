"""Encode a text whose token vectors would not fit in memory together, a part at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Self

import numpy as np

from groundlens_ops.arrays import Ints
from groundlens_ops.encoding.cache import VectorCache
from groundlens_ops.encoding.encoder import Encoded, Encoder

# This fills many windows of the model, and its token vectors take under 100 MB in any script.
_PART_CHARACTERS = 20_000
# Each part has a fixed cost, so passages beyond this number are encoded as running text.
_MOST_SEPARATE_PASSAGES = 5_000


@dataclass(frozen=True)
class LongText:
    """Passages joined as the lines of one `text`, without the blank passages.

    For each line, `positions` has its number among the passages, and `starts` and `lengths` its
    place in the text.
    """

    text: str
    positions: Ints
    starts: Ints
    lengths: Ints

    @classmethod
    def of(cls, passages: Sequence[str]) -> Self:
        positions = np.flatnonzero([bool(passage.strip()) for passage in passages])
        lengths = np.fromiter(map(len, filter(str.strip, passages)), np.int32)
        starts = np.cumsum(lengths + 1) - (lengths + 1)
        return cls("\n".join(filter(str.strip, passages)), positions, starts, lengths)

    def encode(self, encoder: Encoder, cache: VectorCache | None) -> Encoded:
        """Return the whole text's vector. The parts' token vectors stay in the cache alone."""
        parts = [(part.vector, part.size) for _, _, part in self.encode_parts(encoder, cache)]
        vectors, sizes = zip(*parts, strict=True)
        return Encoded(encoder.pool(vectors, sizes), sum(sizes))

    def encode_parts(
        self, encoder: Encoder, cache: VectorCache | None
    ) -> Iterator[tuple[int, int, Encoded]]:
        """Yield each part's start and end in the text, and its encoding with token vectors."""
        for _, group in groupby(self._parts(), lambda part: part[0] // _PART_CHARACTERS):
            parts = {edges: self.text[slice(*edges)] for edges in group}
            found = encoder.encode([], with_tokens=parts.values(), cache=cache)
            for (start, end), part in parts.items():
                yield start, end, found[part]

    def _parts(self) -> Iterator[tuple[int, int]]:
        """Yield the start and end of each part. As a rule, a part is one passage.

        A long passage is cut into several parts, at a line end or a space where possible.
        """
        text = self.text
        breaks = self.starts.tolist() if len(self.starts) <= _MOST_SEPARATE_PASSAGES else [0]
        for start, following in pairwise([*breaks, len(text) + 1]):
            end = following - 1
            while end - start > _PART_CHARACTERS:
                latest = start + _PART_CHARACTERS
                earliest = latest - _PART_CHARACTERS // 2
                gaps = (text.rfind(gap, earliest, latest) + 1 for gap in "\n ")
                cut = next(filter(None, gaps), latest)
                yield start, cut
                start = cut
            yield start, end
