"""Refusals and greetings: answers that claim nothing, so that there is nothing to ground."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from groundlens_ops.detectors.patterns import full_matches

# In characters. Refusals and greetings are short, and the limit bounds the time to match.
_LONGEST_SKIPPED = 400
# A run of what Python counts as whitespace, unless it is a single plain space already.
_SPACING = r"[\t-\r\x1c-\x1f\x85\pZ]{2,}|[\t-\r\x1c-\x1f\x85]|[^\PZ ]"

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
    """Return which answers a pattern matches whole, but for case, spacing and the final stop.

    An answer that refuses and then goes on still makes claims, so matching a part is not enough.
    With `patterns` None, the default patterns apply.
    """
    short = pc.less_equal(pc.utf8_length(responses), _LONGEST_SKIPPED)
    text = pc.replace_substring(responses.filter(short), "’", "'")
    text = pc.utf8_trim(pc.replace_substring_regex(text, _SPACING, " "), " ")
    bare = pc.utf8_rtrim(text, ".!?。！ ")
    skipped = np.zeros(len(responses), bool)
    skipped[short.to_numpy()] = _matches(bare, patterns) | _matches(text, patterns)
    return skipped


def _matches(texts: pa.ChunkedArray, patterns: Sequence[str] | None) -> NDArray[np.bool_]:
    if patterns is None:
        # Arrow is many times faster than Python, but knows only part of Python's syntax.
        whole = f"^(?:{'|'.join(DEFAULT_PATTERNS)})$"
        return pc.match_substring_regex(texts, whole, ignore_case=True).to_numpy()
    distinct = pc.unique(texts)
    candidates, matched = distinct.to_pylist(), np.zeros(len(distinct), bool)
    for pattern in patterns:
        matched |= np.array(full_matches(pattern, candidates), bool)
    return matched[pc.index_in(texts, distinct).to_numpy()]
