"""Context, however it is stored, as a list of passages."""

import ast
import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.config import SourceSettings
from groundlens_ops.errors import InputError

PASSAGES = pa.list_(pa.string())


def to_passages(column: pa.Array, settings: SourceSettings) -> pa.Array:
    """An empty list where a row has no context, and null where its context is unreadable."""
    kind = column.type
    if kind == pa.json_():
        values = [None if text is None else json.loads(text) for text in column.storage.to_pylist()]
    elif pa.types.is_nested(kind):
        values = column.to_pylist()
    else:
        text = column.cast(pa.string()).fill_null("")
        lists = pc.match_substring_regex(text, r"""^\s*\[\s*(["'{\]]|null)""")
        if settings.context_is_text or not pc.any(lists).as_py():
            present = pc.not_equal(pc.utf8_trim_whitespace(text), "")
            ends = np.cumsum(present.to_numpy(zero_copy_only=False), dtype=np.int32)
            return pa.ListArray.from_arrays(np.insert(ends, 0, 0), text.filter(present))
        values = list(map(_parsed, text.to_pylist(), lists.to_pylist()))
    return pa.array([_passages(value, settings.context_field) for value in values], PASSAGES)


def _parsed(text: str, looks_like_list: bool) -> Any:
    """Files and many databases hold a list as JSON text; pandas writes Python's spelling."""
    if not looks_like_list:
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        try:
            value = ast.literal_eval(text.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return text
    return value if isinstance(value, list) else text


def _passages(value: Any, field: str | None) -> list[str] | None:
    texts = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict):
            if field is None:
                raise InputError(
                    "The context holds objects. Name their text field with the `context_field` "
                    "setting or --context-field. To take JSON text as it is, set `context_is_text`."
                )
            item = item.get(field, NotImplemented)
        if not isinstance(item, str | None):
            return None
        # Empty passages stay in the list, so that evidence can point at one by its position.
        texts.append((item or "").encode(errors="replace").decode())
    return texts if any(map(str.strip, texts)) else []
