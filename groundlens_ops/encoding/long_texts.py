"""Cut a text that is too long to tokenise at once into parts, whose vectors are then pooled."""

from collections.abc import Iterator, Sequence

# This fills many windows of the model.
_PART_CHARACTERS = 20_000
# Each part has a fixed cost, so passages beyond this number are encoded as running text.
_MOST_SEPARATE_PASSAGES = 5_000


def in_parts(passages: Sequence[str]) -> list[str]:
    """Return the parts of the passages that are not blank. As a rule, a part is one passage."""
    texts = list(filter(str.strip, passages))
    if len(texts) > _MOST_SEPARATE_PASSAGES:
        texts = ["\n".join(texts)]
    return [part for text in texts for part in _parts(text)]


def _parts(text: str) -> Iterator[str]:
    """Cut the text at line ends or spaces where possible."""
    start = 0
    while len(text) - start > _PART_CHARACTERS:
        latest = start + _PART_CHARACTERS
        earliest = latest - _PART_CHARACTERS // 2
        gaps = (text.rfind(gap, earliest, latest) + 1 for gap in "\n ")
        cut = next(filter(None, gaps), latest)
        yield text[start:cut]
        start = cut
    yield text[start:]
