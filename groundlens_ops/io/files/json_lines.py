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
from groundlens_ops.schema.frames import as_json, as_strings
from groundlens_ops.schema.source import Source, in_batches

OpenText = Callable[[], AbstractContextManager[IO[str]]]


def read_json_lines(open_text: OpenText, wanted: ColumnRequest) -> Source:
    """Reads twice, since the columns and their types are known only at the last line."""
    kinds: dict[str, set[type]] = {}
    keys_seen: Counter[str] = Counter()
    count = 0
    for record, _ in _records(open_text):
        count += 1
        keys_seen.update(record.keys())
        for key, value in record.items():
            kinds.setdefault(fold(key), set()).add(_kind(value))
    if not kinds:
        raise InputError("It is empty: no line holds an object.")
    # A key that most lines lack may be a row's id or text, and so may any key of a lone line.
    common = [fold(key) for key, lines in keys_seen.items() if lines > count / 2]
    keys = wanted.resolve(list(kinds), listed=common if count > 1 or wanted.known(common) else [])
    schema = pa.schema([(name, _arrow_type(kinds[key])) for name, key in keys.items()])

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


def _kind(value: Any) -> type:
    return str if type(value) is int and abs(value) >= 2**63 else type(value)


def _arrow_type(kinds: set[type]) -> pa.DataType:
    kinds = kinds - {type(None)}
    if kinds & {list, dict}:
        return pa.json_()
    if kinds == {bool}:
        return pa.bool_()
    if kinds and kinds <= {int, float}:
        return pa.float64() if float in kinds else pa.int64()
    return pa.string()


def _column(values: list[Any], kind: pa.DataType) -> pa.Array:
    if kind == pa.json_():
        return as_json(values)
    try:
        return as_strings(values) if kind == pa.string() else pa.array(values, kind)
    except pa.ArrowInvalid:  # its message quotes the value
        raise InputError(
            "A key holds both fractions and integers too long for a float. Write them as text."
        ) from None
