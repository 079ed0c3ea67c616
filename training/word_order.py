"""Count which kinds of word follow which in English prose."""

from collections.abc import Sequence

import numpy as np

from groundlens_ops.detectors import word_order
from groundlens_ops.detectors.claims import read_passage
from groundlens_ops.detectors.words import split_words

# A pair is taken to have occurred this often more, and to be expected this often more, so that
# rare kinds say little either way.
_PRIOR = 2.0


def make_word_order(texts: Sequence[str]) -> dict[str, np.ndarray]:
    before, kind, pause_follows = word_order.neighbours(
        split_words([read_passage(text).text for text in texts])
    )
    counts = np.zeros((word_order.KINDS, word_order.KINDS))
    np.add.at(counts, (before, kind), 1)
    counts[:, word_order.PAUSE] = np.bincount(kind[pause_follows], minlength=word_order.KINDS)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    log_ratios = np.log((counts + _PRIOR) / (expected + _PRIOR))
    return {"log_ratios": np.round(log_ratios / word_order.STEP).astype(np.int8)}
