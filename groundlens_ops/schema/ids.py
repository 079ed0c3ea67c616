"""Row ids: when two spellings are the same id, and which ids a table can hold."""

import re
import uuid
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.schema.text import as_text

_WHOLE_NUMBER_WITH_ZEROS = r"^(0|-?[1-9]\d*)\.0+$"
_UUID = r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"
_TIME = r"^(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)(?:(\.\d*[1-9])0*|\.0+)?Z?$"
_PLAIN_NUMBER = r"-?(0|[1-9]\d*)(\.\d+)?"


def identity(ids: pa.Array) -> pa.Array:
    """Return each id as text that is equal exactly where the ids are the same.

    7, "7" and "7.0" are one id, since pandas writes integers that way once one is missing. So are
    a UUID's upper-case and lower-case spellings, and a UTC time in any precision, since databases
    change that. All other text counts as it is: "007" is not 7.
    """
    text = as_text(ids)
    if pa.types.is_integer(ids.type) or ids.type == pa.uuid():
        return text
    # Each cheap test spares the usual column a regular expression.
    if pc.any(pc.match_substring(text, ".0")).as_py():
        text = pc.replace_substring_regex(text, _WHOLE_NUMBER_WITH_ZEROS, r"\1")
    if pc.any(pc.match_substring(text, ":")).as_py():
        text = pc.replace_substring_regex(text, _TIME, r"\1\2")
    if not (lower := pc.ascii_lower(text)).equals(text):
        text = pc.if_else(pc.match_substring_regex(text, _UUID), lower, text)
    return text


@dataclass(frozen=True)
class IdColumn:
    """A table's id column: its type, and the longest text that its index takes."""

    type: pa.DataType
    most_characters: int | None = None
    most_bytes: int | None = None

    def __str__(self) -> str:
        if self.most_characters:
            return f"text of up to {self.most_characters:,} characters"
        if self.most_bytes:
            return f"text of up to {self.most_bytes:,} bytes"
        return "uuid" if self.type == pa.uuid() else getattr(self.type, "type_name", str(self.type))

    def convert(self, ids: pa.Array) -> pa.Array:
        """Return the ids in this column's type, with null where an id does not fit or changes."""
        if self.type == pa.string():
            text = as_text(ids)
            limits = ((pc.utf8_length, self.most_characters), (pc.binary_length, self.most_bytes))
            for length, most in limits:
                if most:
                    text = pc.if_else(pc.less_equal(length(text), most), text, None)
            return text
        if ids.type == self.type:
            return ids
        before = identity(ids.combine_chunks() if isinstance(ids, pa.ChunkedArray) else ids)
        converted = self._cast(before)
        unchanged = pc.equal(identity(converted), before).fill_null(False)
        return converted.filter(
            pc.if_else(unchanged, True, None), null_selection_behavior="emit_null"
        )

    def _cast(self, texts: pa.Array) -> pa.Array:
        """Cast ids from text to this column's type, with null where the cast fails."""
        if self.type == pa.uuid():
            return pa.array(list(map(_uuid_bytes, texts.to_pylist())), pa.binary(16)).cast(
                self.type
            )
        if isinstance(self.type, pa.OpaqueType):  # PostgreSQL's NUMERIC, which travels as text
            numbers = [
                t if re.fullmatch(_PLAIN_NUMBER, t or "") else None for t in texts.to_pylist()
            ]
            return pa.array(numbers, pa.string()).cast(self.type)
        try:
            if pa.types.is_timestamp(self.type):  # an identity names no zone
                return texts.cast(pa.timestamp(self.type.unit)).cast(self.type)
            return texts.cast(self.type)
        except pa.ArrowNotImplementedError:
            return pa.nulls(len(texts), self.type)
        except pa.ArrowInvalid:  # Arrow does not say which ids fail, so halve until one is left
            if len(texts) == 1:
                return pa.nulls(1, self.type)
            halves = texts[: len(texts) // 2], texts[len(texts) // 2 :]
            return pa.chunked_array(map(self._cast, halves)).combine_chunks()


def _uuid_bytes(text: str | None) -> bytes | None:
    try:
        return uuid.UUID(text).bytes if text else None
    except ValueError:
        return None
