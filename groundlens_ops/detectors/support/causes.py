"""Say what would be wrong with each word, and find the errors that are plain."""

from enum import IntEnum

import numpy as np

from groundlens_ops.arrays import Floats, Ints
from groundlens_ops.detectors.support.features import Described


class Cause(IntEnum):
    """From the plainest on. The first three change one word of the source's sentence."""

    OTHER_VALUE = 0
    OTHER_NAME = 1
    TURNED_AROUND = 2
    NEW_VALUE = 3
    DENIED = 4
    LEFT_OPEN = 5
    NEW_NAME = 6
    NEW_WORDS = 7
    REARRANGED = 8
    NONE = 9


WHY = {
    Cause.OTHER_VALUE: "a value differs from its source",
    Cause.OTHER_NAME: "a name differs from its source",
    Cause.TURNED_AROUND: "a negation is dropped or added",
    Cause.NEW_VALUE: "a value that the context lacks",
    Cause.DENIED: "the context may say the opposite",
    Cause.LEFT_OPEN: "the context leaves it open",
    Cause.NEW_NAME: "a name that the context lacks",
    Cause.NEW_WORDS: "words that the context lacks",
    Cause.REARRANGED: "words that the context does not put together",
    Cause.NONE: "",
}

# A plain error is a fault if the word model gives the word at least this doubt too. Up to 2% of
# verified answers have such a fault.
_FAULT_DOUBTS = {Cause.OTHER_VALUE: 0.0, Cause.OTHER_NAME: 0.0, Cause.TURNED_AROUND: -1.5}
# How well a source sentence must back the words around one, or a whole claim, to be the same
# statement. It takes the last where no phrase shows the very place of a negation.
_SAME_NEIGHBOURHOOD, _SAME_CLAIM, _SAME_WORDS = 0.6, 0.75, 0.85


def causes(described: Described) -> Ints:
    """Return each word's `Cause`, as if the word were wrong."""
    level = described.features
    has = {name: values > 0 for name, values in level.items()}
    is_absent, in_copy = ~has["present"], level["rival_backing"] >= _SAME_NEIGHBOURHOOD
    rival_value = np.maximum(level["value_unused"], level["value_misstated"])
    replaces_value = has["value"] & has["stands_in_for_value"] & ~has["triple"] & in_copy
    # Any two counts can be compared, so one must stand right in the other's place.
    other_value = (rival_value > level["value_near"]) & ~has["plain_number"] | replaces_value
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
    is_fault = described.judged & (doubts >= least_doubts[cause])
    return np.minimum.reduceat(np.where(is_fault, cause, Cause.NONE), described.answers.edges[:-1])
