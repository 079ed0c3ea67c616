"""Point at the words to blame, and at the sentences of the context that come closest to them."""

from collections.abc import Sequence

import numpy as np

from groundlens_ops.arrays import Floats, Ints, Mask
from groundlens_ops.detectors.claims import Reading
from groundlens_ops.detectors.evidence import MOST_SPANS
from groundlens_ops.detectors.support.causes import Cause
from groundlens_ops.detectors.support.features import Described
from groundlens_ops.detectors.support.matching import SOURCES_A_CLAIM

# A stretch of the response, the log-odds of its worst word and of its claim, its `Cause`, and a
# stretch of the context as (passage, start, end).
SPAN = np.dtype(
    [("start", "i4"), ("end", "i4"), ("doubt", "f4"), ("claim_doubt", "f4"), ("cause", "i1"),
     ("source", "i4", 3)]
)  # fmt: skip
# A claim's line in the answer's reading, and its sources' lines in the passages' readings.
CLAIM = np.dtype([("start", "i4"), ("end", "i4"), ("sources", "i4", (SOURCES_A_CLAIM, 3))])

# A word with this doubt is part of a span.
NOTABLE = -1.3
# Spans of one claim are joined if no more words than this lie between them.
_LARGEST_GAP = 2


def notable(
    described: Described, claims: Sequence[Reading], doubts: Floats, cause: Ints, by_claim: Floats
) -> tuple[np.ndarray, Ints]:
    """Return the `SPAN` records, and how many each answer has.

    They are an answer's runs of notable words, or else its worst word.
    """
    answers, doubts = described.answers, np.where(described.judged, doubts, -np.inf)
    marked = doubts >= NOTABLE
    marked[_worst_in_runs(doubts, answers.edges[:-1])] = True
    words = np.flatnonzero(marked)
    sentence = answers.words.sentence[words]
    opens = np.flatnonzero(
        (np.diff(words, prepend=0) > _LARGEST_GAP + 1) | (np.diff(sentence, prepend=-1) > 0)
    )
    worst = words[_worst_in_runs(doubts[words], opens)]
    row, starts, ends = answers.locate(words[opens], words[np.append(opens[1:], len(words)) - 1])
    kept = _worst_of_each(row, doubts[worst], MOST_SPANS)
    row, worst, claim = row[kept], worst[kept], sentence[opens][kept]

    found = np.empty(len(kept), SPAN)
    found["start"], found["end"] = _original(claims, row, starts[kept], ends[kept])
    found["doubt"], found["claim_doubt"] = doubts[worst], by_claim[claim]
    found["cause"] = np.where(doubts[worst] >= NOTABLE, cause[worst], Cause.NONE)
    contexts = described.contexts
    passage, *edges = contexts.texts.locate_sentences(described.sources[claim, 0])
    source = (contexts.positions[passage], *_original(contexts.readings, passage, *edges))
    found["source"] = np.column_stack(source)
    return found, np.bincount(row)


def weakest_claims(described: Described, by_claim: Floats, count: int) -> tuple[np.ndarray, Ints]:
    """Return the `CLAIM` records of each answer's `count` most doubtful claims, and how many."""
    row, starts, ends = described.answers.locate_sentences(np.arange(len(by_claim)))
    kept = _worst_of_each(row, by_claim, count)
    passage, *edges = described.contexts.texts.locate_sentences(described.sources[kept])
    found = np.empty(len(kept), CLAIM)
    found["start"], found["end"] = starts[kept], ends[kept]
    found["sources"] = np.stack([described.contexts.positions[passage], *edges], axis=-1)
    return found, np.bincount(row[kept])


def _worst_in_runs(doubts: Floats, starts: Ints) -> Ints:
    """Return the position of the greatest doubt in each run."""
    sizes = np.diff(starts, append=len(doubts))
    is_worst: Mask = doubts == np.repeat(np.maximum.reduceat(doubts, starts), sizes)
    candidates = np.flatnonzero(is_worst)
    return candidates[np.searchsorted(candidates, starts)]


def _worst_of_each(row: Ints, doubts: Floats, count: int) -> Ints:
    """Return the positions of each row's `count` greatest doubts. `row` is in order."""
    order = np.lexsort((-doubts, row))
    return order[np.arange(len(row)) - np.searchsorted(row, row) < count]


def _original(readings: Sequence[Reading], text: Ints, starts: Ints, ends: Ints) -> Ints:
    """Return the starts and the ends (2, N) in the strings that were read."""
    places = zip(text.tolist(), starts.tolist(), ends.tolist(), strict=True)
    return np.array([readings[i].original(start, end) for i, start, end in places]).T
