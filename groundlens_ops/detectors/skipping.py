"""Which rows are skipped: those whose answers claim nothing, so that there is nothing to ground."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.arrays import Mask
from groundlens_ops.detectors.claims import Reading, is_echo, read_answer
from groundlens_ops.detectors.patterns import full_matches

# In characters. What a pattern skips is short, and the limit bounds the time to match.
_LONGEST_MATCHED = 400
# A run of what Python counts as whitespace, unless it is a single plain space already.
_SPACING = r"[\t-\r\x1c-\x1f\x85\pZ]{2,}|[\t-\r\x1c-\x1f\x85]|[^\PZ ]"


def is_skipped(
    rows: pa.Table, patterns: Sequence[str] | None, read: Callable[[str], Reading] = read_answer
) -> Mask:
    """Return which rows, each with a `question` and a `response`, are not to be scored.

    With `patterns` None, those are the answers in which `read` finds no claim. An echo of the
    question claims nothing either, but is kept so that it can be flagged. Given patterns replace
    that rule.
    """
    if patterns is not None:
        return _matches_whole(rows["response"], patterns)
    responses = rows["response"].to_pylist()
    skipped = np.zeros(len(rows), bool)
    for index, response in enumerate(responses):
        if response and not read(response).text:
            skipped[index] = not is_echo(rows["question"][index].as_py() or "", response)
    return skipped


def _matches_whole(responses: pa.ChunkedArray, patterns: Sequence[str]) -> Mask:
    """Return which answers a pattern matches whole, but for case, spacing and the final stop.

    An answer that refuses and then goes on still makes claims, so matching a part is not enough.
    """
    short = pc.less_equal(pc.utf8_length(responses), _LONGEST_MATCHED)
    text = pc.replace_substring(responses.filter(short), "’", "'")
    text = pc.utf8_trim(pc.replace_substring_regex(text, _SPACING, " "), " ")
    bare = pc.utf8_rtrim(text, ".!?。！ ")
    skipped = np.zeros(len(responses), bool)
    skipped[short.to_numpy()] = _matches(bare, patterns) | _matches(text, patterns)
    return skipped


def _matches(texts: pa.ChunkedArray, patterns: Sequence[str]) -> Mask:
    distinct = pc.unique(texts)
    candidates, matched = distinct.to_pylist(), np.zeros(len(distinct), bool)
    for pattern in patterns:
        matched |= np.array(full_matches(pattern, candidates), bool)
    return matched[pc.index_in(texts, distinct).to_numpy()]
