"""Parses JSON and Python literals into their values, each with its keys and offsets.

`json` gives no offsets, and both it and `ast` fail on deep nesting.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from groundlens_ops.detectors.claims.reading import Piece

# Only the innermost keys are kept, so that deep nesting does not make every line long.
_MOST_KEYS = 4
_STRING = r""""[^"\\]*+(?:\\.[^"\\]*+)*+"|'[^'\\]*+(?:\\.[^'\\]*+)*+'"""
_NUMBER = r"-?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?"
_ENTRY = re.compile(
    rf"\s*+(?:(?P<key>{_STRING}|{_NUMBER})\s*+:\s*+)?"
    r"(?:(?P<open>[\[{(])"
    rf"|(?:(?P<string>{_STRING})|(?P<number>{_NUMBER})"
    r"|(?P<constant>[Tt]rue|[Ff]alse|null|None|NaN|nan)"
    # What Python prints for a date or a decimal from a database.
    r"|(?P<call>[A-Za-z][\w.]{0,40}+\([^()\n]{0,80}+\)))\s*+(?:,|(?=[\]})]))"
    r"|(?P<close>[\]})])(?:\s*+,)?)",
    re.DOTALL,
)
_CLOSING = {"{": "}", "[": "]", "(": ")"}
_ESCAPE = re.compile(
    r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
    r"|\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|U000[0-9a-fA-F]{5}|[nrtbf\"'/\\])"
)
_LETTER_ESCAPES = {"n": "\n", "r": "\n", "t": " ", "b": " ", "f": " "}


class Value(NamedTuple):
    """A value as it is written, with the keys that lead to it. Strings are without their quotes.

    `kind` is "string", "number", "constant", "call" or "empty", which is an empty list or object.
    `record` is where the object that holds the value starts, if that object has no key; else -1.
    """

    keys: tuple[Piece, ...]
    kind: str
    start: int
    end: int
    record: int


@dataclass(slots=True)
class _Container:
    bracket: str
    start: int
    keys: tuple[Piece, ...] = field(default=())
    record: int = -1
    is_empty: bool = True


def parse_literal(text: str, position: int) -> tuple[list[Value], int] | None:
    """Return the values of the object or list at `position`, and its end; None if it is broken."""
    values: list[Value] = []
    stack = [_Container("", position)]
    while entry := _ENTRY.match(text, position):
        position, kind, inside = entry.end(), entry.lastgroup or "", stack[-1]
        start, end = entry.span(kind)
        key, keys = entry["key"], inside.keys
        if kind == "close":
            if key or _CLOSING.get(inside.bracket) != text[start]:
                return None
            stack.pop()
            if inside.is_empty and keys:
                values.append(Value(keys, "empty", inside.start, end, -1))
            if len(stack) == 1:
                return values, position
            continue
        if (inside.bracket == "{") != bool(key):
            return None
        inside.is_empty = False
        if key:
            keys = (*keys[1 - _MOST_KEYS :], (key.strip("\"'"), *entry.span("key")))
        if kind == "open":
            is_record = text[start] == "{" and not key
            record = start if is_record else inside.record if key else -1
            stack.append(_Container(text[start], start, keys, record))
        else:
            quote = kind == "string"
            values.append(Value(keys, kind, start + quote, end - quote, inside.record))
    return None


def unescape(written: str, offset: int = 0) -> list[Piece]:
    """Return a string's text with its escapes decoded. `offset` is where it starts."""
    pieces, position = [], 0
    for escape in _ESCAPE.finditer(written):
        start, end = escape.span()
        pieces.append((written[position:start], offset + position, offset + start))
        pieces.append((_decode(escape[0]), offset + start, offset + end))
        position = end
    return [*pieces, (written[position:], offset + position, offset + len(written))]


def _decode(escape: str) -> str:
    if len(escape) == 2:
        return _LETTER_ESCAPES.get(escape[1], escape[1])
    halves = "".join(chr(int(code[1:], 16)) for code in escape.split("\\")[1:])
    return halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
