"""Take rows a bounded amount at a time, and find those that are too long to tokenise at once.

Sizes are in characters of English prose. Other scripts take more bytes, and count for more.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.arrays import Ints, Mask

# A few hundred rows with contexts: enough to spread the fixed cost of each NumPy call.
MOST_CHARACTERS = 1_000_000
# A slice ends with the row that fills it, unless that row would overfill it by more than this.
_MOST_EXCESS = 40_000
# However short a passage is, its vector and arrays take as much memory as this much text.
_CHARACTERS_A_PASSAGE = 18
# A row past this size is encoded in parts. That moves its vectors a little, so this size and the
# way in which `is_long` measures it must not change.
_LONG_ROW = 200_000
# English has over four characters to a word or sign, so it always counts by its length.
_CHARACTERS_A_TOKEN = 3


def slices(
    rows: pa.Table, characters: Callable[[], float] = lambda: MOST_CHARACTERS
) -> Iterator[pa.Table]:
    """Yield the rows in order, about `characters()` of text at a time.

    A context that several rows of a slice share counts once.
    """
    exchanges, contexts = (sizes.tolist() for sizes in _sizes(rows))
    codes = _joined_contexts(rows).combine_chunks().dictionary_encode().indices.to_numpy().tolist()
    start, room = 0, characters()
    seen: set[int] = set()
    for i, (exchange, context, code) in enumerate(zip(exchanges, contexts, codes, strict=True)):
        size = exchange + (0 if code in seen else context)
        if i > start and (room <= 0 or size > room + _MOST_EXCESS):
            yield rows.slice(start, i - start)
            start, room, seen, size = i, characters(), set(), exchange + context
        room -= size
        seen.add(code)
    if len(rows):
        yield rows.slice(start)


def is_long(rows: pa.Table) -> Mask:
    """Return which rows to encode in parts. Only a row with a context can be that long."""
    exchanges, contexts = _sizes(rows)
    # Counting tokens is slow. There is at most one to a byte, which rules out nearly every row.
    long = (contexts > 0) & (_CHARACTERS_A_TOKEN * (exchanges + contexts) > _LONG_ROW)
    if long.any():
        long[long] = _size_by_tokens(rows.filter(long)) > _LONG_ROW
    return long


def _sizes(rows: pa.Table) -> tuple[Ints, Ints]:
    """Return each row's size of question and response, and its size of context."""
    question, response, context = (
        pc.binary_length(texts).to_numpy().astype(np.int64)
        for texts in (rows["question"], rows["response"], _joined_contexts(rows))
    )
    return question + response, context + _CHARACTERS_A_PASSAGE * _passage_counts(rows)


def _size_by_tokens(rows: pa.Table) -> Ints:
    """Return each row's size, where text with more tokens than English has counts for more."""
    counts = _passage_counts(rows)
    lengths, tokens = _lengths_and_tokens(_joined_contexts(rows))
    contexts = np.maximum(
        lengths - (counts - 1), _CHARACTERS_A_TOKEN * tokens + _CHARACTERS_A_PASSAGE * counts
    )
    lengths, tokens = np.add(
        _lengths_and_tokens(rows["question"]), _lengths_and_tokens(rows["response"])
    )
    return contexts + np.maximum(lengths, _CHARACTERS_A_TOKEN * tokens)


def _joined_contexts(rows: pa.Table) -> pa.ChunkedArray:
    return pc.binary_join(rows["context"], "\n")


def _passage_counts(rows: pa.Table) -> Ints:
    return pc.list_value_length(rows["context"]).to_numpy().astype(np.int64)


def _lengths_and_tokens(texts: pa.ChunkedArray) -> tuple[Ints, Ints]:
    """Return each text's characters and estimated tokens.

    A run of Latin letters counts as one token, and so does each other byte.
    """
    tokens = pc.binary_length(pc.replace_substring_regex(texts, "[A-Za-z]+ ?", "a"))
    return pc.utf8_length(texts).to_numpy().astype(np.int64), tokens.to_numpy().astype(np.int64)
