"""Read a row's context as a list of passages, however the table stores it."""

import ast
import json
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.config import SourceSettings
from groundlens_ops.errors import InputError

PASSAGES = pa.list_(pa.string())

_PYTHON_STRING_OR_SIGN = re.compile(r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|\S""", re.DOTALL)
_NESTING = {"[": 1, "{": 1, "(": 1, "]": -1, "}": -1, ")": -1}
# Python's parser takes up to 1 KB for each string or sign, so it gets about this many at a time.
_SIGNS_AT_ONCE = 100_000


def to_passages(column: pa.Array, settings: SourceSettings) -> pa.Array:
    """Return each row's passages: an empty list without context, and null if it is unreadable."""
    column_type = column.type
    if column_type == pa.json_():
        values = [None if text is None else json.loads(text) for text in column.storage.to_pylist()]
    elif pa.types.is_nested(column_type):
        values = column.to_pylist()
    else:
        text = column.cast(pa.string()).fill_null("")
        lists = pc.match_substring_regex(text, r"""^\s*\[\s*(["'{\]]|null)""")
        if settings.context_is_text or not pc.any(lists).as_py():
            present = pc.not_equal(pc.utf8_trim_whitespace(text), "")
            ends = np.cumsum(present.to_numpy(zero_copy_only=False), dtype=np.int32)
            return pa.ListArray.from_arrays(np.insert(ends, 0, 0), text.filter(present))
        values = list(map(_parse_list, text.to_pylist(), lists.to_pylist()))
    return pa.array([_passages(value, settings.context_field) for value in values], PASSAGES)


def _parse_list(text: str, looks_like_list: bool) -> Any:
    """Return the list that the text spells, or else the text itself.

    Files and many databases hold a list as JSON text, and pandas writes Python's spelling.
    """
    if not looks_like_list:
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        try:
            value = _python_literal(text.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return text
    return value if isinstance(value, list) else text


def _python_literal(text: str) -> Any:
    """Parse text that opens a list as `ast.literal_eval` does, but a long list in parts."""
    if len(text) <= _SIGNS_AT_ONCE:
        return ast.literal_eval(text)
    items, start, depth, signs = [], 1, 0, 0
    for match in _PYTHON_STRING_OR_SIGN.finditer(text):
        depth += _NESTING.get(match[0], 0)
        signs += 1
        if signs > _SIGNS_AT_ONCE and depth == 1 and match[0] == ",":
            items += ast.literal_eval(f"[{text[start : match.start()]}]")
            start, signs = match.end(), 0
        elif signs > 2 * _SIGNS_AT_ONCE:
            raise ValueError("One item is too intricate to be a passage.")
    return items + ast.literal_eval(f"[{text[start:]}")


def _passages(value: Any, field: str | None) -> list[str] | None:
    """Return one row's context as texts, or None if any item is not text.

    `field` is the key under which an object holds its text.
    """
    texts = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict):
            if field is None:
                raise InputError(
                    "The context holds objects. Name their text field with the `context_field` "
                    "setting or --context-field. To take JSON text as it is, set `context_is_text`."
                )
            if field not in item:
                return None
            item = item[field]
        if not isinstance(item, str | None):
            return None
        # Empty passages stay in the list, so that evidence can point at one by its position.
        texts.append((item or "").encode(errors="replace").decode())
    return texts if any(map(str.strip, texts)) else []
