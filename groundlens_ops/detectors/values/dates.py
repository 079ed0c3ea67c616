"""Dates and times of day."""

import math
import re
from functools import lru_cache

from groundlens_ops.detectors.values.records import CACHED_READINGS, Found, Kind, Reading
from groundlens_ops.detectors.values.units import SCALES
from groundlens_ops.detectors.values.wordlists import WORD_END, any_of, by_word, lower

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
_AFTER_HOUR = re.compile(r" ?(?P<half>[ap])(?:\. ?m\b\.?|m\b)|(?P<named> o['’]clock| uhr\b)")
# The patterns are for text in lower case, from a value's first digit on.
_MONTH_NAMED = re.compile(
    rf"{_DAY}\.?(?:[ -]| of | de |)(?P<month>{any_of(MONTHS)}){WORD_END}"
    rf"(?:\.?(?:,? |-| del? ){_YEAR})?"
)
_AFTER_MONTH = re.compile(
    rf"{_DAY}(?:(?: ?, ?| ){_YEAR}|(?!\w|[.,:]\d| ?%| {any_of(SCALES)}{WORD_END}))"
)
_ORDINAL_DAY = re.compile(r"\d+[a-z]")
_YEAR_ALONE = re.compile(_YEAR)
_NUMERIC = re.compile(r"(\d{4}|\d\d?)([-./])(\d\d?)\2(\d{4}|\d\d?)(?![-./]?\d)")
_YEAR_AND_MONTH = re.compile(r"(?P<month>\d\d?)/(?P<year>(?:19|20)\d\d)(?!\d)")
_CHINESE = re.compile(
    r"(?:(?P<year>\d{4}) ?年 ?)?(?P<month>\d\d?) ?月(?: ?(?P<day>\d\d?) ?[日号])?"
)
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)"
    rf"(?:(?::|h(?=\d\d\b)|\.(?=\d\d ?(?:[ap]\.?m\b|uhr)))(?P<minute>[0-5]\d|0)(?!\d)"
    r"(?P<seconds>:[0-5]\d(?:\.\d{1,9})?(?:z|\+\d\d:\d\d)?)?)?"
    rf"(?:{_AFTER_HOUR.pattern})?"
)
# One cheap test, which most numbers fail, for whether any of the patterns above is worth a try.
MAY_BE_MOMENT = (
    r"\d{1,4}(?:[-./:h]\d|(?:st|nd|rd|th|er)?\.?(?:[ -]| of | de |)"
    rf"(?:[ap]\.? ?m\b|o['’]c|uhr|年|月|{any_of(name[:3] for name in MONTHS)}))"
)


def match_moment(text: str, lowered: str, start: int) -> Found | None:
    """Return the date or time whose first digit is at `start`."""
    for pattern in _READERS:
        if (match := pattern.match(lowered, start)) and (reading := _read(pattern, match[0])):
            if pattern is _MONTH_NAMED and _is_verb(text[slice(*match.span("month"))], match):
                return None
            return reading, match.end()
    return None


def match_after_month(month: str, lowered: str, start: int) -> Found | None:
    """Return the date whose day or year, at `start`, follows a month's name as it was written."""
    match = _AFTER_MONTH.match(lowered, start) or _YEAR_ALONE.match(lowered, start)
    if not match or _is_verb(month, match):
        return None
    parts = match.groupdict()
    reading = date(int(parts["year"] or 0), MONTHS[lower(month)], int(parts.get("day") or 0))
    return (reading, match.end()) if reading else None


def match_spelled_hour(hour: int, lowered: str, start: int) -> Found | None:
    """Return the time for an hour in words, if "pm", "o'clock" or the like follows at `start`."""
    after = _AFTER_HOUR.match(lowered, start)
    if after and (reading := _read(_CLOCK, f"{hour}{after[0]}")):
        return reading._replace(spelled=True), after.end()
    return None


def _is_verb(month: str, match: re.Match[str]) -> bool:
    """Tell whether "may" or "march" is no month, as in "5 may be enough" and "march 5 miles"."""
    return month in ("may", "march", "mar") and not (match["year"] or _ORDINAL_DAY.match(match[0]))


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
def _read(pattern: re.Pattern[str], text: str) -> Reading | None:
    match = pattern.fullmatch(text)
    return _READERS[pattern](match) if match else None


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


_READERS = {
    _NUMERIC: _read_numeric,
    _CLOCK: _read_clock,
    _MONTH_NAMED: _read_named_parts,
    _YEAR_AND_MONTH: _read_named_parts,
    _CHINESE: _read_named_parts,
}
