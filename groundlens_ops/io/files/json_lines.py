"""JSON Lines: one object a line. Any line may lack a key, or hold another type under it."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import IO, Any

import pyarrow as pa

from groundlens_ops.errors import InputError
from groundlens_ops.io.files.limits import BoundedLines
from groundlens_ops.schema.columns import ColumnRequest, fold
from groundlens_ops.schema.source import Source, in_batches
from groundlens_ops.schema.text import as_json, as_strings

OpenText = Callable[[], AbstractContextManager[IO[str]]]

_INT64_LIMIT = 2**63


def read_json_lines(open_text: OpenText, request: ColumnRequest) -> Source:
    """Read the file twice, since its columns and their types are known only at the last line."""
    value_types: dict[str, set[type]] = {}
    keys_seen: Counter[str] = Counter()
    count = 0
    for record, _ in _records(open_text):
        count += 1
        keys_seen.update(record.keys())
        for key, value in record.items():
            value_types.setdefault(fold(key), set()).add(_value_type(value))
    if not value_types:
        raise InputError("It is empty: no line holds an object.")
    # A key that most lines lack may be a row's id or text, and so may any key of a lone line.
    common = [fold(key) for key, lines in keys_seen.items() if lines > count / 2]
    keys = request.resolve(
        list(value_types), listed=common if count > 1 or request.known(common) else []
    )
    schema = pa.schema([(name, _arrow_type(value_types[key])) for name, key in keys.items()])

    def tables() -> Iterator[pa.Table]:
        for batch in in_batches(_records(open_text)):
            spelling = {key: fold(key) for key in {key for record in batch for key in record}}
            records = [{spelling[key]: value for key, value in r.items()} for r in batch]
            columns = [
                _column([record.get(keys[field.name]) for record in records], field.type)
                for field in schema
            ]
            yield pa.table(columns, schema=schema)

    return Source(schema, tables(), keys)


def _records(open_text: OpenText) -> Iterator[tuple[dict[str, Any], int]]:
    """Yield each line's object, and the line's number of characters."""
    with open_text() as text:
        lines = BoundedLines(text)
        for number, line in enumerate(lines, 1):
            lines.start_row()
            if line.isspace():
                continue
            try:
                record = json.loads(line, parse_constant=lambda _: None)
            except json.JSONDecodeError as error:
                raise InputError(
                    f"Line {number} is not JSON ({error.msg}). Each line must be one whole object."
                ) from None
            except (RecursionError, ValueError):
                raise InputError(
                    f"Line {number} is nested too deeply, or has a number of thousands of digits."
                ) from None
            if not isinstance(record, dict):
                raise InputError(f"Line {number} is not a JSON object. Each line must be one.")
            yield record, len(line)


def _value_type(value: Any) -> type:
    """Return the value's Python type, or `str` for an integer that is too large for int64."""
    return str if type(value) is int and abs(value) >= _INT64_LIMIT else type(value)


def _arrow_type(value_types: set[type]) -> pa.DataType:
    """Return the Arrow type for a column whose values have these Python types."""
    value_types = value_types - {type(None)}
    if value_types & {list, dict}:
        return pa.json_()
    if value_types == {bool}:
        return pa.bool_()
    if value_types and value_types <= {int, float}:
        return pa.float64() if float in value_types else pa.int64()
    return pa.string()


def _column(values: list[Any], data_type: pa.DataType) -> pa.Array:
    if data_type == pa.json_():
        return as_json(values)
    try:
        return as_strings(values) if data_type == pa.string() else pa.array(values, data_type)
    except pa.ArrowInvalid:  # its message quotes the value
        raise InputError(
            "A key holds both fractions and integers too long for a float. Write them as text."
        ) from None
