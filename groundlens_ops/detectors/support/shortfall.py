"""Add up the missing words of each response into signals."""

from dataclasses import dataclass

import numpy as np

from groundlens_ops.arrays import Floats, Ints
from groundlens_ops.detectors.protocol import Signals

# About a clause. An invented one shows as a run even inside a long, well supported sentence.
_RUN_WORDS = 12
# A sentence of two words says little. It is judged as if it had this much more weight, all
# supported, as far as the rest of the response has that much.
_SENTENCE_PRIOR = 4.0
# The same for a whole response, in `coverage`.
_RESPONSE_PRIOR = 3.0


@dataclass(frozen=True)
class Shortfall:
    """What is unsupported in N responses.

    `by_word` is each word's missing weight, and `sentence` the number of its sentence.
    `by_sentence` is each sentence's unsupported share. All three run on through the responses.
    """

    by_word: Floats
    sentence: Ints
    by_sentence: Floats
    signals: Signals


def shortfall(words: np.ndarray, sizes: Ints, surprise: Floats) -> Shortfall:
    """`words` are the `WORD` records of all responses, `sizes` (N,) at a time, each at least 1.

    `surprise` (0 to 1) discounts the customary words. Each signal is 0 where nothing is missing,
    and below that by:

    weakest_sentence  The largest unsupported share of a sentence.
    weakest_run       The most missing weight in a run of words.
    specifics         The missing names and numbers.
    coverage          The share that each sentence's two best source sentences do not cover.
    least_covered     The same, for the worst sentence.
    total             All the missing weight.
    """
    starts = np.cumsum(sizes) - sizes
    row = np.repeat(np.arange(len(sizes)), sizes)
    full_weight = words["weight"].astype(np.float64)
    weight = full_weight * surprise
    missing, uncovered = weight * words["missing"], weight * words["uncovered"]

    opens_sentence = np.diff(words["sentence"], prepend=-1) != 0
    opens_sentence[starts] = True
    sentence = np.cumsum(opens_sentence) - 1
    size = np.bincount(sentence, full_weight)
    rest = np.bincount(row, full_weight)[row[opens_sentence]] - size
    by_sentence = np.bincount(sentence, missing) / (size + np.minimum(rest, _SENTENCE_PRIOR))
    uncovered_by_sentence = np.bincount(sentence, uncovered) / (
        np.bincount(sentence, weight) + _SENTENCE_PRIOR
    )

    running = np.concatenate([[0.0], np.cumsum(missing)])
    run_ends = np.minimum(np.arange(len(row)) + _RUN_WORDS, (starts + sizes)[row])
    specifics = weight * words["specific"] * (words["missing"] > 0)
    # Counts get a square root, which evens out their spread between short and long answers.
    lacks = {
        "weakest_sentence": np.maximum.reduceat(by_sentence, sentence[starts]),
        "weakest_run": np.maximum.reduceat(running[run_ends] - running[:-1], starts),
        "specifics": np.sqrt(np.bincount(row, specifics)),
        "coverage": np.bincount(row, uncovered) / (np.bincount(row, weight) + _RESPONSE_PRIOR),
        "least_covered": np.maximum.reduceat(uncovered_by_sentence, sentence[starts]),
        "total": np.sqrt(np.bincount(row, missing)),
    }
    return Shortfall(missing, sentence, by_sentence, {name: -lack for name, lack in lacks.items()})
