"""Does English put its words in this order? A table of which kind of word follows which says."""

from functools import cache

import numpy as np

from groundlens_ops.arrays import Floats, Ints, Mask
from groundlens_ops.detectors.lexicon import UNKNOWN
from groundlens_ops.detectors.shipped import read_arrays
from groundlens_ops.detectors.spelling import SHAPES
from groundlens_ops.detectors.words import Words

# Each of the commonest words is a kind of its own. The others go by their ending.
_COMMON_WORDS = 160
PAUSE, _NAME, _NUMBER, _FIRST_SHAPE = 0, _COMMON_WORDS + 1, _COMMON_WORDS + 2, _COMMON_WORDS + 3
KINDS = _FIRST_SHAPE + len(SHAPES) + 1
# The table holds its logarithms as whole numbers of these steps.
STEP = 0.25
OUT_OF_ORDER = "the words are out of order"
# The table judges only prose, of which the commonest words make up more than this.
_LEAST_COMMON_SHARE = 0.2
# A text is scrambled if its fluency adds up to less than the first, and the second for each word.
_SCRAMBLED_TOTAL, _SCRAMBLED_MEAN = -7.5, 0.05


def fluency(words: Words) -> Floats:
    """Return for each word the log of how much likelier than by chance it follows the last one.

    It is above 0 on average in English prose, and well below 0 once that is shuffled.
    """
    before, kind, pause_follows = neighbours(words)
    return _table()[before, kind] + pause_follows * _table()[kind, PAUSE]


def is_scrambled(words: Words, total: float = _SCRAMBLED_TOTAL) -> Mask:
    """Return which texts are English words in no order that English has.

    A caller with other grounds for suspicion may raise the `total` that their fluency stays under.
    """
    count = words.sum_by_text()
    is_english = words.sum_by_text(is_common(words)) >= _LEAST_COMMON_SHARE * count
    least = total + _SCRAMBLED_MEAN * count
    return is_english & (words.sum_by_text(fluency(words)) < least)


def neighbours(words: Words) -> tuple[Ints, Ints, Mask]:
    """Return the kind before each word, its own kind, and whether a pause follows it."""
    traits = words.traits
    kind = np.select(
        [traits["number"], is_common(words), words.is_name],
        [_NUMBER, traits["entry"], _NAME],
        _FIRST_SHAPE + traits["shape"],
    )
    before = np.where(words.after_pause, PAUSE, np.roll(kind, 1))
    return before, kind, np.roll(words.after_pause, -1)


def is_common(words: Words) -> Mask:
    """Return which words are among the commonest of English, as nearly half in its prose are."""
    return (words.traits["entry"] != UNKNOWN) & (words.traits["entry"] <= _COMMON_WORDS)


@cache
def _table() -> Floats:
    return read_arrays("word_order")["log_ratios"].astype(np.float32) * STEP
