"""Refusals and greetings: answers that claim nothing, so that there is nothing to ground."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_LONGEST = 400

_SORRY = r"(?:(?:i'm |i am )?sorry|unfortunately|i apologi[sz]e|i'm afraid)[,.!]? (?:but )?"
_SOURCE = (
    r"(?:the )?(?:(?:given|provided|available) )?"
    r"(?:passages?|context|documents?|information|sources?|text)(?: (?:given|provided))?"
)
_FROM = rf"(?: (?:based on|from|in|with) {_SOURCE})?"
_THAT = r"(?: (?:that|this|it|(?:that|this|the|your) (?:question|request)))?"
_GREETING = r"(?:hello|hi|hey|good (?:morning|afternoon|evening))(?: there)?"
_OFFER = r"how (?:can|may) i (?:help|assist)(?: you)?(?: today)?"

DEFAULT_PATTERNS = (
    rf"(?:{_SORRY})?i (?:do not|don't) know(?: the answer(?: to{_THAT})?)?{_FROM}",
    rf"(?:{_SORRY})?(?:i(?: am|'m) )?(?:unable|not able) to (?:answer|help with){_THAT}{_FROM}",
    rf"(?:{_SORRY})?i (?:cannot|can't|can not) (?:answer|(?:help|assist)(?: you)? with)"
    rf"{_THAT}{_FROM}",
    rf"(?:{_SORRY})?i (?:do not|don't) have (?:enough|that|this) information"
    rf"(?: to answer{_THAT})?{_FROM}",
    rf"(?:{_SORRY})?{_SOURCE} (?:does not|doesn't|do not|don't) (?:contain|provide) "
    rf"(?:the|an|this|that|enough) (?:answer|information)(?: to(?: answer)?{_THAT})?",
    rf"{_GREETING}(?:[,.!] {_OFFER})?|{_OFFER}",
    r"thanks|thank you|you(?:'re| are) welcome|goodbye|have a (?:nice|good|great) day",
)


def is_skipped(responses: pa.ChunkedArray, patterns: Sequence[str] | None) -> NDArray[np.bool_]:
    """Whether a pattern matches the whole answer, but for case, spacing and the final stop.

    An answer that refuses and then goes on still makes claims, so a part is not enough.
    """
    compiled = [
        re.compile(pattern, re.IGNORECASE)
        for pattern in (DEFAULT_PATTERNS if patterns is None else patterns)
    ]

    def matches(response: str) -> bool:
        text = " ".join(response.replace("’", "'").split())
        bare = text.rstrip(".!?。！ ")
        return any(pattern.fullmatch(bare) or pattern.fullmatch(text) for pattern in compiled)

    short = pc.less_equal(pc.utf8_length(responses), _LONGEST)
    skipped = np.zeros(len(responses), bool)
    skipped[short.to_numpy()] = list(map(matches, responses.filter(short).to_pylist()))
    return skipped
