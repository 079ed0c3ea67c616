"""Point at the words that each sentence's lack of support comes from."""

import numpy as np

from groundlens_ops.detectors.protocol import Span
from groundlens_ops.detectors.support.shortfall import Shortfall

# One wrong name or number makes a sentence notable, however long the sentence is.
_DOUBT_A_SPECIFIC = 0.2
# Among sentences that lack no word, this prefers the one whose sources are most scattered.
_TIE_BREAKER = 1e-4
# A span leaves out the words at its ends that have under a third of the worst word's blame.
_BLAME_RATIO = 3


def spans_by_sentence(words: np.ndarray, sentences: np.ndarray, lacking: Shortfall) -> list[Span]:
    """Return one span a sentence, from the first to the last of the words that weigh most on it.

    `words` and `sentences` are the `WORD` and `SENTENCE` records of all responses, end to end.
    """
    sentence = lacking.sentence
    specifics = np.bincount(sentence, lacking.by_word * words["specific"])
    doubt = lacking.by_sentence + _DOUBT_A_SPECIFIC * specifics
    doubt += _TIE_BREAKER * np.bincount(sentence, words["uncovered"])

    blame = lacking.by_word * (1 + words["specific"])
    worst = np.maximum.reduceat(blame, np.flatnonzero(np.diff(sentence, prepend=-1)))
    blamed = np.flatnonzero(blame >= worst[sentence] / _BLAME_RATIO)
    numbers = np.arange(len(sentences))
    first = blamed[np.searchsorted(sentence[blamed], numbers)]
    last = blamed[np.searchsorted(sentence[blamed], numbers, side="right") - 1]

    columns = (
        words["start"][first],
        words["end"][last],
        doubt,
        lacking.by_sentence,
        sentences["sources"][:, 0],
    )
    return [
        Span(start, end, how_doubtful, _details(unsupported, *source))
        for start, end, how_doubtful, unsupported, source in zip(
            *(column.tolist() for column in columns), strict=True
        )
    ]


def _details(unsupported: float, passage: int, start: int, end: int) -> dict[str, float]:
    return {
        "support": round(1 - unsupported, 2),
        "passage": passage,
        "source_start": start,
        "source_end": end,
    }
