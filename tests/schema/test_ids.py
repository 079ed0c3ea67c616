"""Whatever a table's id type, an id is stored as itself or not at all."""

import re
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from groundlens_ops.schema.ids import IdColumn, identity

COLUMNS = [
    *map(IdColumn, [pa.int8(), pa.int64(), pa.uint64(), pa.uuid(), pa.string()]),
    IdColumn(pa.decimal128(10, 0)),
    IdColumn(pa.decimal128(10, 2)),
    IdColumn(pa.opaque(pa.string(), "numeric", "PostgreSQL")),
    IdColumn(pa.string(), most_characters=3),
    IdColumn(pa.string(), most_bytes=3),
]
numbers = st.integers(-9, 9) | st.integers(-(2**65), 2**65)
spellings = st.one_of(
    st.builds(
        str.format,
        st.sampled_from(["{}", "{}.0", "{}.00", "00{}", "+{}", " {}", "{}.4", "{}e0", "{:#x}"]),
        numbers,
    ),
    st.builds(
        lambda spell, value: spell(str(value)),
        st.sampled_from([str, str.upper, lambda t: t.replace("-", ""), "{{{}}}".format]),
        st.uuids(),
    ),
    st.text(min_size=1, max_size=5),
)


def meaning(value):
    """The documented rule, in plain Python."""
    text = format(value, "f") if isinstance(value, Decimal) else str(value)
    if re.fullmatch(r"(0|-?[1-9][0-9]*)\.0+", text):
        return text.partition(".")[0]
    is_uuid = re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text, re.IGNORECASE)
    return text.lower() if is_uuid else text


@given(st.lists(spellings, max_size=8))
def test_identity_follows_the_rule_whatever_else_is_in_the_batch(ids):
    assert identity(pa.array(ids, pa.string())).to_pylist() == list(map(meaning, ids))


@pytest.mark.parametrize("column", COLUMNS, ids=str)
@given(ids=st.lists(spellings | st.none(), max_size=8))
@example(ids=["7", "007", "7.4", "7.0", "-0", None])
def test_conversion_never_makes_an_id_another(column, ids):
    converted = column.convert(pa.chunked_array([ids[:1], ids[1:]], pa.string()))
    assert converted.type == column.type
    for before, after in zip(ids, converted.to_pylist(), strict=True):
        assert after is None or meaning(after) == meaning(before)
        assert column.convert(pa.array([before], pa.string())).to_pylist() == [after]


@given(numbers, st.sampled_from(["{}", "{}.0"]))
def test_an_integer_fits_exactly_where_it_is_in_range(number, spelling):
    ids = pa.array([spelling.format(number)])
    for id_type, fitting in ((pa.int64(), range(-(2**63), 2**63)), (pa.uint64(), range(2**64))):
        assert IdColumn(id_type).convert(ids).to_pylist() == [number if number in fitting else None]


@given(st.uuids())
def test_a_uuid_fits_in_either_case(value):
    ids = pa.array([str(value), str(value).upper()])
    assert IdColumn(pa.uuid()).convert(ids).to_pylist() == [value, value]
