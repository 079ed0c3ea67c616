"""Say what would be wrong with each word, and find the errors that are plain."""

from enum import IntEnum

import numpy as np

from groundlens_ops.arrays import Floats, Ints, Mask
from groundlens_ops.detectors.support.features import Described
from groundlens_ops.detectors.word_order import OUT_OF_ORDER, is_scrambled


class Cause(IntEnum):
    """From the plainest on. The first four change one word of what the source says."""

    OTHER_VALUE = 0
    OTHER_NAME = 1
    TURNED_AROUND = 2
    AGAINST_FIELD = 3
    NEW_VALUE = 4
    DENIED = 5
    LEFT_OPEN = 6
    NEW_NAME = 7
    NEW_WORDS = 8
    REARRANGED = 9
    SHUFFLED = 10
    NONE = 11


WHY = {
    Cause.OTHER_VALUE: "a value differs from its source",
    Cause.OTHER_NAME: "a name differs from its source",
    Cause.TURNED_AROUND: "a negation is dropped or added",
    Cause.AGAINST_FIELD: "a field of the context says the opposite",
    Cause.NEW_VALUE: "a value that the context lacks",
    Cause.DENIED: "the context may say the opposite",
    Cause.LEFT_OPEN: "the context leaves it open",
    Cause.NEW_NAME: "a name that the context lacks",
    Cause.NEW_WORDS: "words that the context lacks",
    Cause.REARRANGED: "words that the context does not put together",
    Cause.SHUFFLED: OUT_OF_ORDER,
    Cause.NONE: "",
}

# A plain error is a fault if the word model gives the word at least this doubt too. These keep the
# verified answers with a fault well inside a false-flag budget of 5%.
_FAULT_DOUBTS = {
    Cause.OTHER_VALUE: 0.0,
    Cause.OTHER_NAME: 0.5,
    Cause.TURNED_AROUND: -1.5,
    Cause.AGAINST_FIELD: 1.0,
}
# How well a source sentence must back the words around one, or a whole claim, to be the same
# statement. It takes the last where no phrase shows the very place of a negation.
_SAME_NEIGHBOURHOOD, _SAME_CLAIM, _SAME_WORDS = 0.6, 0.75, 0.85
# A shuffled answer has at least this many words and this share of them in the context, but at most
# this share after their neighbour there. Then its fluency need only be under the last.
_FEWEST_SHUFFLED, _LEAST_PRESENT, _MOST_PAIRED, _SHUFFLED_FLUENCY = 7, 0.85, 0.3, 2.0


def causes(described: Described) -> Ints:
    """Return each word's `Cause`, as if the word were wrong."""
    level = described.features
    has = {name: values > 0 for name, values in level.items()}
    is_absent, in_copy = ~has["present"], level["rival_backing"] >= _SAME_NEIGHBOURHOOD
    rival_value = np.maximum(level["value_unused"], level["value_misstated"])
    replaces_value = has["value"] & has["stands_in_for_value"] & ~has["triple"] & in_copy
    # Any two counts can be compared, so one must stand right in the other's place.
    is_in_place = ~has["plain_number"] | has["stands_in_for_value"]
    other_value = (rival_value > level["value_near"]) & is_in_place | replaces_value
    turned = has["skips_negation"] | has["negation"] & has["inserted"]
    turned |= (
        has["polarity_differs_everywhere"]
        & (has["claim_has_negation"] != has["source_has_negation"])
        & (level["claim_in_best_source"] >= _SAME_WORDS)
    )
    conditions = {
        Cause.OTHER_VALUE: other_value & (rival_value >= _SAME_NEIGHBOURHOOD),
        Cause.OTHER_NAME: has["capitalised"] & has["stands_in_for_name"] & ~has["triple"] & in_copy,
        Cause.TURNED_AROUND: turned & (level["claim_in_best_source"] >= _SAME_CLAIM),
        Cause.AGAINST_FIELD: has["polarity_differs_everywhere"]
        & (has["a_line_says_yes"] | has["a_line_says_no"]),
        Cause.NEW_VALUE: has["value"] & is_absent,
        Cause.DENIED: has["polarity_differs_at_home"] | turned | has["negation"],
        Cause.LEFT_OPEN: has["home_says_unknown"],
        Cause.NEW_NAME: has["name"] & is_absent,
        Cause.NEW_WORDS: is_absent,
    }
    return np.select(list(conditions.values()), list(conditions), Cause.REARRANGED)


def faults(described: Described, doubts: Floats, cause: Ints) -> Ints:
    """Return for each answer the `Cause` of its plainest error, or `NONE`."""
    least_doubts = np.array([_FAULT_DOUBTS.get(kind, np.inf) for kind in Cause])
    is_fault = described.judged & ((doubts >= least_doubts[cause]) | _is_plain(described, cause))
    found = np.minimum.reduceat(np.where(is_fault, cause, Cause.NONE), described.answers.edges[:-1])
    return np.where(_is_shuffled(described), Cause.SHUFFLED, found)


def _is_plain(described: Described, cause: Ints) -> Mask:
    """Return which errors are faults whatever the word model says.

    It has seen too few questions to judge a "Yes" to one that the source denies. And it is lenient
    with a name that resembles the right one, as Australia does Austria.
    """
    level = described.features
    is_denied = level["from_question"] & (cause == Cause.TURNED_AROUND)
    is_new_name = (cause == Cause.OTHER_NAME) & level["name"] & (level["present"] == 0)
    in_copy = (level["stands_in_for_unused"] > 0) & (level["rival_backing"] >= _SAME_CLAIM)
    return is_denied | is_new_name & in_copy & ~level["in_question"]


def _is_shuffled(described: Described) -> Mask:
    words, features = described.answers.words, described.features
    count = words.sum_by_text()
    return (
        (count >= _FEWEST_SHUFFLED)
        & (words.sum_by_text(features["present"]) >= _LEAST_PRESENT * count)
        & (words.sum_by_text(features["pair_before"]) <= _MOST_PAIRED * count)
        & is_scrambled(words, _SHUFFLED_FLUENCY)
    )
