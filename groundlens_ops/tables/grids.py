"""CSV, TSV and xlsx: rows of cells, under a header that may not be the first row.

Every cell is text, so "NA" stays an answer and 007 stays an id.
"""

import csv
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from itertools import chain, islice
from typing import IO, Any

import pyarrow as pa

from groundlens_ops.errors import InputError
from groundlens_ops.tables.columns import Wanted
from groundlens_ops.tables.source import Source, in_batches

_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
_LONGEST_CELL = 64 * 2**20


def read_delimited(text: IO[str], wanted: Wanted) -> Source:
    """The separator is the one that splits some early line into the wanted header."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    head = list(islice(text, _ROWS_ABOVE_HEADER))
    candidates = [
        (number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for number, line in enumerate(head)
        for separator in _SEPARATORS
    ]
    number, separator, header = candidates[_header_index([c[2] for c in candidates], wanted)]
    reader = csv.reader(
        chain(head[number + 1 :], text),
        delimiter=separator,
        skipinitialspace=f"{separator} " in head[number],
        strict=True,  # else a stray quote silently swallows the rows after it
    )

    def rows() -> Iterator[list[str]]:
        needed = max(i for i, name in enumerate(header) if name.strip()) + 1
        line = number + 2
        try:
            for row in reader:
                if len(row) != needed:
                    _check_width(row, needed, len(header), line)
                yield row
                line = number + 2 + reader.line_num
        except csv.Error as error:
            raise InputError(
                f"The row at line {line} is not valid CSV ({error}). Put a cell that holds "
                'quotes inside quotes, and double the inner ones: "".'
            ) from None

    return _grid(header, rows(), wanted)


def read_workbook(file: IO[bytes], wanted: Wanted, sheet: str | None) -> Source:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(file)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"There is no sheet {sheet!r}, only: {', '.join(book.sheet_names)}.")
        sheets = {n: book.get_sheet_by_name(n) for n in ([sheet] if sheet else book.sheet_names)}
    except CalamineError as error:
        raise InputError(f"It is not a readable workbook: {error}") from error

    def cells(name: str) -> Iterator[list[str]]:
        if sheets[name].height:
            yield from ([_cell_text(cell) for cell in row] for row in sheets[name].iter_rows())

    heads = {name: list(islice(cells(name), _ROWS_ABOVE_HEADER)) for name in sheets}
    match = {name: max(map(wanted.recognises, head), default=-1) for name, head in heads.items()}
    best = [name for name in sheets if match[name] == max(match.values())]
    if len(best) > 1 and match[best[0]] == len(wanted.required):
        raise InputError(f"The sheets {', '.join(best)} each hold rows. Choose one with `sheet`.")
    number = _header_index(heads[best[0]], wanted)
    return _grid(heads[best[0]][number], islice(cells(best[0]), number + 1, None), wanted)


def _header_index(rows: Sequence[Sequence[str]], wanted: Wanted) -> int:
    """The first row that names the required columns; failing that, the likeliest to report."""
    if not any(cell.strip() for row in rows for cell in row):
        raise InputError("It is empty: there is not even a header.")
    matches = [wanted.recognises(row) for row in rows]
    if len(wanted.required) in matches:
        return matches.index(len(wanted.required))
    return max(range(len(rows)), key=lambda i: (matches[i], sum(map(bool, rows[i])) > 1, -i))


def _check_width(row: list[str], needed: int, most: int, line: int) -> None:
    if any(map(str.strip, row if len(row) < needed else row[most:])):
        raise InputError(
            f"The row at line {line} has {len(row)} cells, but the header has {most}. "
            "Put quotes around any cell that holds the separator or a line break."
        )


def _grid(header: Sequence[str], rows: Iterable[list[str]], wanted: Wanted) -> Source:
    header = list(header)
    columns = wanted.resolve(header)
    positions = {name: header.index(own) for name, own in columns.items()}
    schema = pa.schema([(name, pa.string()) for name in positions])
    # Files that were joined end to end repeat their header.
    filled = (row for row in rows if any(map(str.strip, row)) and row != header)
    tables = (
        pa.table({name: [row[i] for row in batch] for name, i in positions.items()}, schema)
        for batch in in_batches((row, sum(map(len, row))) for row in filled)
    )
    return Source(schema, tables, columns)


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, date) else str(cell)
