"""Plain text that remembers where each part of it came from."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

# The start and end of a stretch of text.
Range = tuple[int, int]
# Some text, and the start and end of what it stands for in the source.
Piece = tuple[str, int, int]


@dataclass(frozen=True)
class Reading:
    """Plain text with one sentence, table row, list item or fact a line.

    `labels` are the stretches of `text` that only name what a line is about, as "Pro" does in
    "Pro: $49 a month". `text` is made of `pieces`, whose offsets refer to the text of `source`,
    or to the original string if there is no `source`. With no pieces, offsets are unchanged.
    """

    text: str
    labels: tuple[Range, ...] = ()
    pieces: Sequence[Piece] = field(default=(), repr=False, compare=False)
    source: "Reading | None" = field(default=None, repr=False, compare=False)

    @classmethod
    def from_pieces(
        cls,
        pieces: Sequence[Piece],
        source: "Reading | None" = None,
        labels: Sequence[Range] = (),
    ) -> "Reading":
        """Return the reading whose text is the pieces, joined."""
        return cls("".join([piece[0] for piece in pieces]), tuple(labels), pieces, source)

    def original(self, start: int, end: int) -> Range:
        """Return the offsets in the original string of `text[start:end]`."""
        if self.pieces:
            first, last = self._locate(start), self._locate(max(start, end - 1))
            if end <= start:
                first = last = (first[0], first[0])
            # The name of a JSON record may be written before a key that it follows.
            start, end = min(first[0], last[0]), max(first[1], last[1])
        return self.source.original(start, end) if self.source else (start, end)

    @cached_property
    def _piece_starts(self) -> list[int]:
        return list(accumulate([len(piece[0]) for piece in self.pieces[:-1]], initial=0))

    def _locate(self, position: int) -> Range:
        """Return where one character came from: all of its piece, if that was rewritten."""
        index = bisect_right(self._piece_starts, position) - 1
        text, start, end = self.pieces[index]
        if len(text) != end - start:
            return start, end
        start += position - self._piece_starts[index]
        return min(start, end), min(start + 1, end)
