"""Writes the lines of an answer's reading."""

import re

from groundlens_ops.detectors.claims.reading import Piece, Range

# A word, or a sign that can be an answer by itself.
_CONTENT = re.compile(r"[^\W_]|[✅✓✔✗✘❌∞]")
_SINGLY_SPACED = re.compile(r"\S+(?: \S+)*")
_PUNCTUATION = re.compile(r"[.,;:!?。，](?!\d)")


class LineWriter:
    """Collects pieces, and the offsets of the labels in the text that they make."""

    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self.labels: list[Range] = []
        self._length = 0

    def write(
        self,
        text: str,
        offset: int,
        parts: list[Range],
        label_end: int = 0,
        owner: Piece | None = None,
    ) -> None:
        """Write stretches of a text as one line, with single spaces, unless they have no content.

        `offset` is where the text starts in its source, and what precedes `label_end` is a label.
        `owner` is one more label, from an earlier line, to put before it.
        """
        if not any(_CONTENT.search(text, max(start, label_end), end) for start, end in parts):
            return
        gap = "\n" if self.pieces else ""
        if owner:
            name, start, end = owner
            self.pieces += [(gap, start, start), owner, (":", end, end)]
            self._length += len(gap) + len(name) + 1
            self.labels.append((self._length - len(name) - 1, self._length - 1))
            gap = " "
        label_start = self._length + len(gap)
        label, is_under_way = None, False
        for start, end in [run for part in parts for run in _singly_spaced(text, *part)]:
            if gap and not (is_under_way and _PUNCTUATION.match(text, start)):
                self.pieces.append((gap, offset + start, offset + start))
                self._length += 1
            if start < label_end:
                label = (label_start, self._length + min(end, label_end) - start)
            self.pieces.append((text[start:end], offset + start, offset + end))
            self._length += end - start
            gap, is_under_way = " ", True
        if label:
            self.labels.append(label)


def _singly_spaced(text: str, start: int, end: int) -> list[Range]:
    part = text[start:end]
    if part and "  " not in part and part == part.strip():
        return [(start, end)]
    return [run.span() for run in _SINGLY_SPACED.finditer(text, start, end)]
