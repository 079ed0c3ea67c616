"""The support detector, from a batch of rows to signals and evidence."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from groundlens_ops.arrays import Ints, Mask
from groundlens_ops.config import EncoderSettings
from groundlens_ops.detectors.arrow_columns import record_column, records_in
from groundlens_ops.detectors.batch import Batch, Context
from groundlens_ops.detectors.protocol import Detector, Signals, Span, State, Weighting
from groundlens_ops.detectors.support import customary_words
from groundlens_ops.detectors.support.alignment import (
    SENTENCE,
    WORD,
    Alignment,
    Source,
    Text,
    align,
)
from groundlens_ops.detectors.support.long_rows import align_long_row
from groundlens_ops.detectors.support.shortfall import Shortfall, shortfall
from groundlens_ops.detectors.support.spans import spans_by_sentence
from groundlens_ops.encoding import load_encoder

# Format version 1 stores the customary words under this name.
_CUSTOMARY = "habits"


class Support(Detector):
    """Looks for each word of the response in the context and the question."""

    name = "support"
    needs_context = True

    def __init__(self, settings: EncoderSettings) -> None:
        self._settings = settings

    @functools.cached_property
    def fingerprint(self) -> str:
        return load_encoder(self._settings).fingerprint

    def measure(self, batch: Batch) -> pa.Table:
        """Return each response's `words` and `sentences`, as `WORD` and `SENTENCE` records."""
        by_row = dict(_alignments(batch))
        alignments = [by_row[i] for i in range(len(batch))]
        return pa.table(
            {
                "words": record_column([found.words for found in alignments], WORD),
                "sentences": record_column([found.sentences for found in alignments], SENTENCE),
            }
        )

    def fit(self, measured: pa.Table, groups: Ints) -> State:
        words, sizes = records_in(measured["words"], WORD)
        return {_CUSTOMARY: customary_words.learn(words, np.repeat(groups, sizes))}

    def signals(self, measured: pa.Table, state: State) -> Signals:
        return _shortfall(measured, state).signals

    def held_out_signals(self, measured: pa.Table, groups: Ints, verified: Mask) -> Signals:
        words, sizes = records_in(measured["words"], WORD)
        surprise = customary_words.held_out_surprise(
            words, np.repeat(groups, sizes), np.repeat(verified, sizes)
        )
        return shortfall(words, sizes, surprise).signals

    def weigh(self, earlier: Weighting, signals: Sequence[str]) -> Weighting:
        """Replace direction's weights: with a context to check, they add only noise."""
        summed = ["weakest_sentence", "weakest_run", "specifics", "coverage"]
        # Answers that quote their source lack nothing. One missing word must not sink the next.
        least_spreads = {"weakest_run": 0.1, "specifics": 0.2, "total": 0.1}
        return replace(
            earlier,
            basis=self.name,
            # Equal weights, sized so that the sum of these correlated signals spreads by about 1.
            weights=dict.fromkeys(summed, 1 / 3),
            relevance="relevance",
            learnable=(*earlier.learnable, "relevance", "to_context", "total", "least_covered"),
            least_spreads={**earlier.least_spreads, **least_spreads},
        )

    def evidence(
        self, measured: pa.Table, state: State, earlier: Sequence[list[Span]]
    ) -> Sequence[list[Span]]:
        """Return a span for every sentence of each response, in their order."""
        sentences, counts = records_in(measured["sentences"], SENTENCE)
        words, _ = records_in(measured["words"], WORD)
        spans = spans_by_sentence(words, sentences, _shortfall(measured, state))
        ends = np.cumsum(counts).tolist()
        return [spans[end - count : end] for end, count in zip(ends, counts.tolist(), strict=True)]


def _alignments(batch: Batch) -> Iterator[tuple[int, Alignment]]:
    """Yield each row's position and alignment. Rows that share a context prepare it once."""
    rows_by_context: dict[Context, list[int]] = defaultdict(list)
    for i, passages in enumerate(batch.contexts):
        if batch.is_long[i]:
            yield i, align_long_row(batch, i)
        else:
            rows_by_context[passages].append(i)

    def text(content: str) -> Text:
        return Text.of(batch.words(content), batch.encoded[content])

    # Word vectors are large, so only those of a passage that recurs are kept.
    uses = Counter(passage for passages in rows_by_context for passage in passages)
    kept_text = functools.cache(text)
    for passages, rows in rows_by_context.items():
        context = Source.of(
            [
                (position, kept_text(passage) if uses[passage] > 1 else text(passage))
                for position, passage in enumerate(passages)
                if passage.strip()
            ]
        )
        for i in rows:
            question = Source.of([(0, text(batch.questions[i]))])
            yield i, align(text(batch.responses[i]), question, context)


def _shortfall(measured: pa.Table, state: State) -> Shortfall:
    words, sizes = records_in(measured["words"], WORD)
    return shortfall(words, sizes, customary_words.surprise(words, state.get(_CUSTOMARY, {})))
