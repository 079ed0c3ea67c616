"""Match a user's regular expression as Python's `re` would, but in bounded time.

`re` cannot be interrupted, and takes exponential time on a pattern such as `(\\w+ ?)*sorry`. The
`regex` package remembers the branches that failed, which makes most such patterns quick, and it
has a timeout for the rest.
"""

import time
from collections.abc import Sequence

import regex

from groundlens_ops.errors import InputError

# A sound pattern takes microseconds a text, and one with nested repeats about a millisecond.
# Matching starts with an allowance of processor time, to which each text adds a little.
_SECONDS_AT_FIRST = 3.0
_SECONDS_A_TEXT = 0.01

# Unlike `re`, `regex` counts combining marks as word characters, and signs such as ² as none.
_WORD = r"[\p{L}\p{N}_]"
_IN_A_SET = {r"\w": _WORD, r"\W": r"[^\p{L}\p{N}_]"} | {sign: "\\" + sign for sign in "[&|~"}
_OUTSIDE_SETS = _IN_A_SET | {
    r"\b": rf"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))",
    r"\B": rf"(?:(?<={_WORD})(?={_WORD})|(?<!{_WORD})(?!{_WORD}))",
    "{": r"\{",  # `regex` would read {e} or {s} as asking for an approximate match
}
_ESCAPE_SET_OR_BRACE = regex.compile(
    r"\\N\{.*?\}|\\.|\[(?P<set>\^?+\]?+(?:\\.|[^]\\])*)\]|\{(?![\d,]+\})", regex.DOTALL
)


def full_matches(pattern: str, texts: Sequence[str]) -> list[bool]:
    """Return whether the pattern matches the whole of each text, ignoring case.

    A pattern that takes too long raises an InputError.
    """
    # Version 1 has the nested sets that the translation needs. (?-f) keeps ß apart from ss.
    compiled = regex.compile(f"(?V1i-f){_translated(pattern)}")
    deadline, found = time.thread_time() + _SECONDS_AT_FIRST, []
    try:
        for text in texts:
            deadline += _SECONDS_A_TEXT
            left = min(max(deadline - time.thread_time(), 0), _SECONDS_AT_FIRST)
            found.append(compiled.fullmatch(text, timeout=left) is not None)
    except TimeoutError:
        raise InputError(
            f"The pattern `{pattern}` in `skip_patterns` takes too long to match. Simplify it: "
            "the usual cause is a repeat inside a repeat, or a back-reference."
        ) from None
    return found


def _translated(pattern: str) -> str:
    """Rewrite the pattern so that it means to `regex` what it means to `re`."""

    def translate(match: regex.Match[str]) -> str:
        if match["set"] is None:
            return _OUTSIDE_SETS.get(match[0], match[0])
        members = regex.sub(r"(?s)\\?.", lambda m: _IN_A_SET.get(m[0], m[0]), match["set"])
        return f"[{members}]"

    return _ESCAPE_SET_OR_BRACE.sub(translate, pattern)
