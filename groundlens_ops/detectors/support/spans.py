"""The least supported spans of each response, as JSON."""

import json
from collections.abc import Iterator, Sequence

import numpy as np

from groundlens_ops.arrays import Floats
from groundlens_ops.detectors.measurements import Measurements
from groundlens_ops.detectors.support.alignment import Alignment
from groundlens_ops.detectors.support.shortfall import Shortfall

_MOST_SPANS = 3
_NOTABLE = 0.1

Texts = tuple[str, Sequence[str]]
"""A response and its passages."""


def evidence(
    measured: Measurements, lacking: Shortfall, texts: Sequence[Texts] | None
) -> Iterator[str | None]:
    """For each row a list of spans, worst first, or None without context.

    With `texts`, one a row, the spans quote the text as well.
    """
    word = sentence = 0
    for i, alignment in enumerate(measured.alignments):
        if alignment is None:
            yield None
            continue
        by_word = lacking.by_word[word : (word := word + len(alignment.words))]
        by_sentence = lacking.by_sentence[
            sentence : (sentence := sentence + len(alignment.sources))
        ]
        spans = _spans(alignment, by_word, by_sentence, measured.contradictions[i])
        if texts:
            response, passages = texts[i]
            for span in spans:
                span["text"] = response[span["start"] : span["end"]]
                span["source_text"] = passages[span["passage"]][
                    span["source_start"] : span["source_end"]
                ]
        yield json.dumps(spans, ensure_ascii=False, separators=(",", ":"))


def _spans(
    alignment: Alignment, by_word: Floats, by_sentence: Floats, contradictions: Floats | None
) -> list[dict]:
    """In each weak sentence, from the first to the last of the words that weigh most on it."""
    words = alignment.words
    blame = by_word * (1 + words["specific"])
    # One wrong name or number matters, however long the sentence around it.
    weakness = by_sentence + 0.2 * np.bincount(words["sentence"], by_word * words["specific"])
    weakness += 1e-4 * np.bincount(words["sentence"], words["uncovered"])
    doubt = None if contradictions is None else (1 + np.tanh(contradictions / 2)) / 2
    if doubt is not None:
        weakness += doubt

    spans: list[dict] = []
    for sentence in np.argsort(-weakness, kind="stable")[:_MOST_SPANS].tolist():
        if spans and weakness[sentence] < _NOTABLE:
            break
        own = np.flatnonzero(words["sentence"] == sentence)
        if doubt is None or doubt[sentence] < 0.5:
            own = own[blame[own] >= blame[own].max() / 3]
        passage, source_start, source_end = alignment.sources[sentence, 0].tolist()
        span = {
            "start": int(words["start"][own[0]]),
            "end": int(words["end"][own[-1]]),
            "support": round(1 - float(by_sentence[sentence]), 2),
            "passage": passage,
            "source_start": source_start,
            "source_end": source_end,
        }
        if doubt is not None:
            span["contradiction"] = round(float(doubt[sentence]), 2)
        spans.append(span)
    return spans
