"""What two neighbouring values say about each other, as the ends of "10 to 15 minutes" do."""

import math
from functools import lru_cache

from groundlens_ops.detectors.values.dates import HALF_A_DAY, date, in_either_half, time_of_day
from groundlens_ops.detectors.values.numerals import Number
from groundlens_ops.detectors.values.quantities import with_suffix
from groundlens_ops.detectors.values.records import CACHED_READINGS, NO_KIND, Kind, Reading
from groundlens_ops.detectors.values.units import FAHRENHEIT, UNITS
from groundlens_ops.detectors.values.wordlists import words

_RANGE_LINKS = frozenset(
    words("- – — − ~ to -to- or and through until till bis und a y à et 至 到 إلى")
)
_SUM_LINKS = frozenset(["", ",", "and", "und", "y", "et"])
LINKS = _RANGE_LINKS | _SUM_LINKS | {"/"}


@lru_cache(maxsize=CACHED_READINGS)
def link(left: Reading, between: str, right: Reading) -> tuple[Reading, Reading]:
    """Return two values, each completed from the other, given the word or sign between them."""
    if (
        not between
        and left.unit == UNITS["h"].size
        and (right.kind, right.unit) == (Kind.LENGTH, 1)
    ):
        right = with_suffix(Number(right.digits), "min")[0]  # 1h 30m
    if between in _SUM_LINKS and _is_sum(left, right):
        total = left.amount + right.amount
        return left.or_else(left.kind, total), right.or_else(right.kind, total)
    if left.kind == Kind.YEAR and between in ("-", "–", "/") and _is_count(right, 99):
        return left, _after_year(left, right)
    if between not in _RANGE_LINKS:
        return left, right
    if right.kind == Kind.TIME:
        return _start_time(left, right), right
    if right.kind == Kind.DATE and _is_count(left, right.amount % 100):  # 5 to 7 March
        return _on_day(right, left), right
    if left.kind == Kind.DATE and _is_count(right, 31) and 0 < left.amount % 100 < right.amount:
        return left, _on_day(left, right)
    if left.kind == Kind.MONEY and right.kind == Kind.PLAIN and between not in _SUM_LINKS:  # $5-7
        right = _in_unit_of(left, right, right.scale)
    if _takes_unit(left, right):
        # "$5 to $7 million" shares its scale, and "$500 to $2 million" does not.
        shares_scale = left.scale == 1 and right.digits / 100 < left.digits < right.digits
        left = _in_unit_of(right, left, right.scale if shares_scale else left.scale)
    return left, right


def _is_sum(left: Reading, right: Reading) -> bool:
    """Tell whether the two are one amount, as "1 hour 30 minutes" and "5 feet 2 inches" are."""
    adds_up = left.kind == right.kind and left.kind in (Kind.DURATION, Kind.LENGTH, Kind.MASS)
    return adds_up and right.amount < left.unit and right.unit < left.unit


def _is_count(value: Reading, most: float) -> bool:
    return value.kind <= Kind.ORDINAL and 0 <= value.amount <= most and value.amount % 1 == 0


def _takes_unit(left: Reading, right: Reading) -> bool:
    if right.kind == Kind.ORDINAL or right.kind >= Kind.YEAR:
        return False
    if left.kind == Kind.YEAR:  # "1000 to 2000 mg", but not "rose in 2015 to 30%"
        return right.kind != Kind.PLAIN and left.digits < right.digits < 10 * left.digits
    return left.kind == Kind.PLAIN or (
        left.kind == right.kind == Kind.MONEY and left.unit == right.unit
    )


def _in_unit_of(model: Reading, value: Reading, scale: float) -> Reading:
    """Return the value with the given scale, and with the unit of `model`."""
    stated, model_stated = value.digits * scale, model.digits * model.scale
    if model.kind == Kind.TEMPERATURE:
        # Temperatures differ in their zero, and their second meaning is Fahrenheit.
        amount = model.amount + (stated - model_stated) * model.unit
        second_amount = FAHRENHEIT.amount(stated)
    else:
        amount = stated * model.unit
        second_amount = model.second_amount * stated / (model_stated or math.nan)
    currencies = value.currencies if value.kind == Kind.MONEY else model.currencies
    shared = value._replace(
        kind=model.kind, amount=amount, scale=scale, unit=model.unit, currencies=currencies
    )
    if model.second_kind == NO_KIND:
        return shared.or_else(NO_KIND, math.nan)
    return shared.or_else(model.second_kind, second_amount)


def _after_year(year: Reading, value: Reading) -> Reading:
    """Return the end of "2019-20", which is a year, or of "2019-03", which may be a month."""
    later_year = year.amount // 100 * 100 + value.amount
    if later_year > year.amount:
        return value._replace(kind=Kind.YEAR, amount=later_year, rounding=0.0)
    month = date(int(year.amount), int(value.amount), 0)
    return value.or_else(Kind.DATE, month.amount) if month else value


def _on_day(month: Reading, day: Reading) -> Reading:
    on_day = Reading(Kind.DATE, month.amount // 100 * 100 + day.amount, spelled=day.spelled)
    return on_day.or_else(day.kind, day.amount)


def _start_time(left: Reading, end: Reading) -> Reading:
    """Return the start of a span of time, in the half of the day that its end suggests."""
    if left.kind == Kind.PLAIN and _is_count(left, 24):
        left = time_of_day(left.amount * 60, left.amount)._replace(spelled=left.spelled)
    elif left.kind != Kind.TIME or left.second_kind == NO_KIND:
        return left
    if math.isnan(end.digits) or left.digits > 12:  # a 24-hour clock
        return left.or_else(NO_KIND, math.nan)
    # Opening hours such as "9:00 to 11 pm" and "9 to midnight" may start in the morning.
    if end.second_kind != NO_KIND or left.second_kind != NO_KIND or end.amount == 0:
        return in_either_half(left)
    # The start is less than half a day before the end: "9 to 11 pm", but "9 to 5 pm".
    length = (end.amount - left.amount) % HALF_A_DAY or HALF_A_DAY
    return time_of_day(end.amount - length, left.digits)._replace(spelled=left.spelled)
