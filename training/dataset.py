"""Examples as arrays: the very features that scoring computes, with a label for each word."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from groundlens_ops.arrays import Floats, Ints, Mask
from groundlens_ops.detectors.claims import Reading, read_answer
from groundlens_ops.detectors.support.features import Described
from groundlens_ops.detectors.support.yes_or_no import Stated
from training.examples import Example

UNLABELLED = -1
_ROWS_AT_ONCE = 500


@dataclass(frozen=True)
class Dataset:
    """The words of `examples`, end to end. `edges` bound each example's.

    `labels` is 1 for a word in an error, 0 for a sound one, and else `UNLABELLED`.
    """

    examples: list[Example]
    feature_names: list[str]
    edges: Ints
    features: Floats
    entries: Ints
    opens_claim: Mask
    judged: Mask
    labels: Ints

    @classmethod
    def of(cls, examples: Sequence[Example]) -> Self:
        """Leave out the examples that claim nothing, as scoring does."""
        readings = [(example, read_answer(example.response)) for example in examples]
        readings = [(example, reading) for example, reading in readings if reading.text]
        parts, names = [], []
        for start in range(0, len(readings), _ROWS_AT_ONCE):
            rows, claims = zip(*readings[start : start + _ROWS_AT_ONCE], strict=True)
            stated = Stated.of([row.question for row in rows], claims)
            found = stated.describe([(row.context,) for row in rows])
            answers, names = found.answers, list(found.features)
            parts.append(
                (
                    np.diff(answers.edges),
                    found.matrix(names).astype(np.float16),
                    answers.terms.entry,
                    answers.words.opens_sentence,
                    found.judged,
                    _labels(rows, stated.claims, found),
                )
            )
        sizes, *columns = map(np.concatenate, zip(*parts, strict=True))
        return cls(
            [example for example, _ in readings], names, np.append(0, sizes.cumsum()), *columns
        )

    def words_of(self, rows: Ints) -> tuple[Ints, Ints]:
        """Return the positions of these examples' words, and for each its place in `rows`."""
        sizes = np.diff(self.edges)[rows]
        offsets = np.repeat(self.edges[rows] - (sizes.cumsum() - sizes), sizes)
        return offsets + np.arange(sizes.sum()), np.repeat(np.arange(len(rows)), sizes)


def _labels(rows: Sequence[Example], claims: Sequence[Reading], found: Described) -> Ints:
    every = np.arange(len(found.judged))
    _, starts, ends = found.answers.locate(every, every)
    labels = np.zeros(len(every), np.int8)
    for row, reading, first, last in zip(
        rows, claims, found.answers.edges, found.answers.edges[1:], strict=False
    ):
        if not row.grounded:
            errors = row.errors
            for i in range(first, last if errors else first):
                start, end = reading.original(int(starts[i]), int(ends[i]))
                labels[i] = any(start < b and a < end for a, b in errors)
            if not labels[first:last].any():
                labels[first:last] = UNLABELLED
    return np.where(found.judged, labels, UNLABELLED)
