"""How much memory rows take to measure, and how to take them a bounded amount at a time.

Sizes are in characters of English prose. Text with more tokens to the character counts for more.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.arrays import Ints, Mask

# Token vectors take about 200 bytes a character, and two slices are worked on at once.
MOST_CHARACTERS = 400_000
# A row's word vectors take about as much again, so a row past this size is read in parts.
_LONG_ROW = 200_000
# A slice ends with the row that fills it, unless that row would overfill it by more than this.
_MOST_EXCESS = 40_000
# English has over four characters to a word or sign, so it always counts by its length.
_CHARACTERS_A_TOKEN = 3
# However short a passage is, its vector and arrays take as much memory as this many tokens.
_TOKENS_A_PASSAGE = 6


def slices(
    rows: pa.Table, characters: Callable[[], float] = lambda: MOST_CHARACTERS
) -> Iterator[pa.Table]:
    """Yield the rows in order, about `characters()` of text at a time.

    A context that several rows of a slice share counts once.
    """
    exchanges, contexts, codes = (array.tolist() for array in _sizes(rows))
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
    """Return which rows have too many token vectors to hold. A row without a context needs none."""
    exchanges, contexts, _ = _sizes(rows)
    return (contexts > 0) & (exchanges + contexts > _LONG_ROW)


def _sizes(rows: pa.Table) -> tuple[Ints, Ints, Ints]:
    """Return each row's size of question and response, size of context, and context's code.

    Rows with the same context have the same code.
    """
    passages = rows["context"].combine_chunks()
    # The separator keeps apart contexts that are the same text cut into different passages.
    distinct = pc.binary_join(passages, "\n").dictionary_encode()
    codes, counts = distinct.indices.to_numpy(), pc.list_value_length(passages).to_numpy()
    lengths, tokens = (array[codes] for array in _lengths_and_tokens(distinct.dictionary))
    contexts = np.maximum(
        lengths - np.maximum(counts - 1, 0),
        _CHARACTERS_A_TOKEN * (tokens + _TOKENS_A_PASSAGE * counts.astype(np.int64)),
    )
    lengths, tokens = np.add(
        _lengths_and_tokens(rows["question"]), _lengths_and_tokens(rows["response"])
    )
    return np.maximum(lengths, _CHARACTERS_A_TOKEN * tokens), contexts, codes


def _lengths_and_tokens(texts: pa.Array | pa.ChunkedArray) -> tuple[Ints, Ints]:
    """Return each text's characters and estimated tokens.

    A run of Latin letters counts as one token, and so does each other byte.
    """
    tokens = pc.binary_length(pc.replace_substring_regex(texts, "[A-Za-z]+ ?", "a"))
    return pc.utf8_length(texts).to_numpy().astype(np.int64), tokens.to_numpy().astype(np.int64)
