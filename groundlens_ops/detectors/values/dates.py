"""Dates and times of day."""

import math
import re
from collections.abc import Callable
from functools import lru_cache

from groundlens_ops.detectors.values.records import CACHED_READINGS, Kind, Reading
from groundlens_ops.detectors.values.wordlists import WORD_END, any_of, by_word

MONTHS = by_word({
    "jan(uary,uar,vier,eiro,uari) enero gennaio يناير كانون_الثاني": 1,
    "feb(ruary,ruar,rero,braio,ruari) février fevereiro فبراير شباط": 2,
    "mar(ch,zo,s,ço) märz maart مارس آذار": 3,
    "apr(il,ile) abril avril أبريل إبريل نيسان": 4,
    "may(o) mai(o) maggio mei مايو أيار": 5,
    "jun(e,i,io,ho) juin giugno يونيو حزيران": 6,
    "jul(y,i,io,ho) juillet luglio يوليو تموز": 7,
    "aug(ust,ustus) agosto août أغسطس آب": 8,
    "sep(t,tember,tiembre,tembre) setembro settembre سبتمبر أيلول": 9,
    "oct(ober,ubre,obre) okt(ober) outubro ottobre أكتوبر تشرين_الأول": 10,
    "nov(ember,iembre,embre,embro) نوفمبر تشرين_الثاني": 11,
    "dec(ember) dez(ember,embro) diciembre décembre dicembre ديسمبر كانون_الأول": 12,
})  # fmt: skip
HALF_A_DAY = 12 * 60

_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th|er)?"
_YEAR = r"(?P<year>(?=[12١٢])\d{4})(?!\d)"
_HALF = r" ?(?P<half>[ap])(?:\. ?m\b\.?|m\b)"
# The patterns are for text in lower case, from a value's first digit on.
_MONTH_NAMED = re.compile(
    rf"{_DAY}\.?(?:[ -]| of | de |)(?P<month>{any_of(MONTHS)}){WORD_END}(?:\.?(?:,? |-| del? ){_YEAR})?"
)
_AFTER_MONTH = re.compile(rf"{_DAY}(?!\w|[.,:]\d| ?%)(?:(?:, ?| | , ){_YEAR})?")
_YEAR_ALONE = re.compile(_YEAR)
_NUMERIC = re.compile(r"(\d{4}|\d\d?)([-./])(\d\d?)\2(\d{4}|\d\d?)(?![-./]?\d)")
_YEAR_AND_MONTH = re.compile(r"(?P<month>\d\d?)/(?P<year>(?:19|20)\d\d)(?!\d)")
_CHINESE = re.compile(
    r"(?:(?P<year>\d{4}) ?年 ?)?(?P<month>\d\d?) ?月(?: ?(?P<day>\d\d?) ?[日号])?"
)
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)"
    rf"(?:(?::|h(?=\d\d\b)|\.(?=\d\d ?(?:[ap]\.?m\b|uhr)))(?P<minute>[0-5]\d|0)(?!\d)"
    r"(?P<seconds>:[0-5]\d(?:\.\d{1,9})?z?)?)?"
    rf"(?:{_HALF}|(?P<named> o['’]clock| uhr\b))?"
)
# One cheap test, which most numbers fail, for whether any of the patterns above is worth a try.
MAY_BE_MOMENT = (
    r"\d{1,4}(?:[-./:h]\d|(?:st|nd|rd|th|er)?\.?(?:[ -]| of | de |)"
    rf"(?:[ap]\.? ?m\b|o['’]c|uhr|年|月|{any_of(name[:3] for name in MONTHS)}))"
)


def match_moment(lowered: str, start: int) -> tuple[Reading, int] | None:
    """Return the date or time whose first digit is at `start`, and the offset of its end."""
    for pattern, read in _READERS:
        if (match := pattern.match(lowered, start)) and (reading := _read(pattern, read, match[0])):
            return reading, match.end()
    return None


def match_after_month(lowered: str, start: int, month: int) -> tuple[Reading, int] | None:
    """Return the date whose day or year follows a month's name, and the offset of its end."""
    if match := _AFTER_MONTH.match(lowered, start):
        reading = date(int(match["year"] or 0), month, int(match["day"]))
    elif match := _YEAR_ALONE.match(lowered, start):
        reading = date(int(match["year"]), month, 0)
    else:
        return None
    return reading and (reading, match.end())


def date(year: int, month: int, day: int) -> Reading | None:
    """Return a date's reading, or None if there is no such date. Zero stands for a missing part."""
    if 1 <= month <= 12 and day <= 31:
        return Reading(Kind.DATE, year * 10_000 + month * 100 + day)
    return None


def time_of_day(minutes: float, hour: float = math.nan) -> Reading:
    """Return the time so many minutes after midnight. Give `hour` as a 12-hour clock wrote it."""
    return Reading(Kind.TIME, minutes % (2 * HALF_A_DAY), hour)


def in_either_half(time: Reading) -> Reading:
    """Return a time that may also be meant twelve hours later."""
    return time.or_else(Kind.TIME, time_of_day(time.amount + HALF_A_DAY).amount)


@lru_cache(maxsize=CACHED_READINGS)
def _read(pattern: re.Pattern[str], read: "_Reader", text: str) -> Reading | None:
    match = pattern.fullmatch(text)
    return match and read(match)


def _read_named_parts(match: re.Match[str]) -> Reading | None:
    parts = match.groupdict()
    month = MONTHS.get(parts["month"]) or int(parts["month"])
    return date(int(parts["year"] or 0), month, int(parts.get("day") or 0))


def _read_numeric(match: re.Match[str]) -> Reading | None:
    first, separator, middle, last = match.groups()
    if len(first) == 4:
        return date(int(first), int(middle), int(last))
    year = int(last)
    if len(last) < 4:
        # "1.2.10" is a version, and "4-3-3" is no date either.
        if len(last) < 2 or (separator != "/" and len(first + middle) < 4):
            return None
        year += 2000 if year < 50 else 1900
    day_first, month_first = (
        date(year, int(middle), int(first)),
        date(year, int(first), int(middle)),
    )
    if day_first and month_first:
        return day_first.or_else(Kind.DATE, month_first.amount)
    return day_first or month_first


def _read_clock(match: re.Match[str]) -> Reading | None:
    hour, minute = int(match["hour"]), int(match["minute"] or 0)
    if hour > 24 or not (match["minute"] or match["half"] or match["named"]):
        return None
    if match["half"] and hour <= 12:
        return time_of_day(hour % 12 * 60 + minute + HALF_A_DAY * (match["half"] == "p"), hour)
    # "05:30", "5:0" and "5:30:00" are from a 24-hour clock, but "5:30" may be in the afternoon.
    if hour > 12 or match["hour"][0] == "0" or match["minute"] == "0" or match["seconds"]:
        return time_of_day(hour * 60 + minute)
    return in_either_half(time_of_day(hour * 60 + minute, hour))


_Reader = Callable[[re.Match[str]], Reading | None]
_READERS: list[tuple[re.Pattern[str], _Reader]] = [
    (_NUMERIC, _read_numeric),
    (_CLOCK, _read_clock),
    (_MONTH_NAMED, _read_named_parts),
    (_YEAR_AND_MONTH, _read_named_parts),
    (_CHINESE, _read_named_parts),
]
