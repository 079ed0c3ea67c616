"""A number with its sign, currency, scale and unit."""

import re
from functools import lru_cache

from groundlens_ops.detectors.values.codes import read_code
from groundlens_ops.detectors.values.numerals import NUMERAL, Number, read_numeral
from groundlens_ops.detectors.values.records import CACHED_READINGS, Kind, Reading
from groundlens_ops.detectors.values.units import (
    CURRENCY_SIGNS,
    FILLERS,
    MONEY_SCALES,
    NO_UNIT,
    SCALES,
    SECOND_UNITS,
    UNITS,
)
from groundlens_ops.detectors.values.wordlists import SPACE, WORD_END, any_of, lower

_GAP = rf"(?:{SPACE}|-)?"
_UNIT_NAMES = any_of([*UNITS, "b"]).replace(r"\ ", "[ -]")
# What follows a number, in lower case: an ending as in "3rd", "1990s" or "3x", or else a scale and
# a unit. It matches the empty text too.
SUFFIX = re.compile(
    r"(?:(?P<ordinal>st|nd|rd|th|\.?ª|\.º|er|ème)(?!\w)|(?:(?<=\d0)['’]?s|ern?\b|年代)(?![a-z])"
    r"|(?:x|-?fold)(?![a-z])|"
    rf"(?:\+?{_GAP}(?!千[米克])(?P<scale>{any_of(SCALES)}){WORD_END})?"
    rf"(?:\+?{_GAP}(?:{any_of(FILLERS)}[ -])?(?P<unit>{_UNIT_NAMES}){WORD_END}"
    # "5 € 6" has one price, and in "5 B-52s" the letter starts a code.
    r"(?!(?<=[ ][$£€])\d|(?<=[ ][a-z])(?:-?\d|[-.'’&][a-z])))?)"
)
_NUMERAL = re.compile(NUMERAL)
_FIRST_YEAR, _LAST_YEAR = 1000, 2100
_DECADE_ENDINGS = ("s", "'s", "’s", "er", "ern", "年代")


def match_quantity(lowered: str, start: int) -> tuple[int, int] | None:
    """Return the offsets at which the numeral at `start` ends, and its scale and unit do."""
    numeral = _NUMERAL.match(lowered, start)
    return (numeral.end(), suffix_end(lowered, numeral.end())) if numeral else None


def suffix_end(lowered: str, start: int) -> int:
    """Return the offset at which the scale and the unit that start at `start` end."""
    suffix = SUFFIX.match(lowered, start)
    return suffix.end() if suffix else start


@lru_cache(maxsize=CACHED_READINGS)
def read_quantity(
    numeral: str, suffix: str, currency: str | None, negative: bool
) -> tuple[Reading, int]:
    """Return the meaning of a number in digits, and how much of `suffix` belongs to it."""
    number = read_numeral(numeral)
    if negative:
        second_value = number.second_value and -number.second_value
        number = Number(-number.value, number.rounding, second_value)
    elif not currency and numeral.isdecimal():
        if suffix == "G":  # 5G is no weight
            return read_code(numeral + suffix), 1
        if dated := _read_year(number.value, suffix.strip()):
            return dated, len(suffix)
    return with_suffix(number, suffix, currency)


def _read_year(number: float, suffix: str) -> Reading | None:
    """Return the year or decade that a whole number and its suffix name, if they name one."""
    is_year = _FIRST_YEAR <= number <= _LAST_YEAR
    if suffix in _DECADE_ENDINGS and number % 10 == 0:
        if is_year:
            return Reading(Kind.YEAR, number, number, years=10 if number % 100 else 100)
        if 20 <= number <= 90:  # "30s" may be half a minute too
            decade = Reading(Kind.YEAR, 1900 + number, number, years=10)
            return decade.or_else(Kind.DURATION, number)
    if is_year and suffix in ("", "年"):
        unit = UNITS.get(suffix, NO_UNIT)
        return Reading(Kind.YEAR, number, number).or_else(unit.kind, unit.amount(number))
    return None


@lru_cache(maxsize=CACHED_READINGS)
def with_suffix(number: Number, suffix: str, currency: str | None = None) -> tuple[Reading, int]:
    """Return the meaning of a number with a scale and unit, and how much of `suffix` they take."""
    parts = SUFFIX.match(lower(suffix))
    assert parts
    if parts["ordinal"]:
        return Reading(Kind.ORDINAL, number.value, number.value), parts.end()
    scale_name, name = parts["scale"], (parts["unit"] or "").replace("-", " ")
    scale, unit, length = SCALES.get(scale_name, 1.0), UNITS.get(name, NO_UNIT), parts.end()
    if currency:
        if (scale_name or name) in MONEY_SCALES:
            scale = MONEY_SCALES[scale_name or name]
        elif unit.kind != Kind.MONEY:  # as in "a $5 day pass"
            length = max(parts.end("scale"), 0)
        unit, name = CURRENCY_SIGNS[currency], ""
    elif suffix in (" S", " B", " b", " T", " G", " H"):  # as in an address
        unit, name, length = NO_UNIT, "", 0
    elif suffix in ("M", "B", "b"):
        scale, unit, name = MONEY_SCALES[name], NO_UNIT, ""

    stated = number.value * scale
    reading = Reading(
        unit.kind, unit.amount(stated), number.value, scale, unit.size, number.rounding,
        unit.currencies, spelled=number.spelled,
    )  # fmt: skip
    if number.second_value is not None:
        return reading.or_else(unit.kind, unit.amount(number.second_value * scale)), length
    if second := SECOND_UNITS.get(name):
        reading = reading._replace(currencies=second.currencies)
        return reading.or_else(second.kind, second.amount(stated)), length
    if suffix == "M":
        return reading.or_else(Kind.LENGTH, number.value), length
    return reading, length
