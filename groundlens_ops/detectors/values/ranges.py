"""What two neighbouring values say about each other, as the ends of "10 to 15 minutes" do."""

from functools import lru_cache

from groundlens_ops.detectors.values.dates import HALF_A_DAY, time_of_day
from groundlens_ops.detectors.values.records import CACHED_READINGS, NO_KIND, Kind, Reading
from groundlens_ops.detectors.values.wordlists import words

_RANGE_LINKS = frozenset(
    words("- – — − ~ to -to- or and through until till bis und a y à et 至 到 إلى")
)
_SUM_LINKS = frozenset(["", ",", "and", "und", "y", "et"])
LINKS = _RANGE_LINKS | _SUM_LINKS


@lru_cache(maxsize=CACHED_READINGS)
def link(left: Reading, between: str, right: Reading) -> tuple[Reading, Reading]:
    """Return two values, each completed from the other, given the word or sign between them."""
    if between in _SUM_LINKS and _is_sum(left, right):
        total = left.amount + right.amount
        return left.or_else(left.kind, total), right.or_else(right.kind, total)
    if between not in _RANGE_LINKS:
        return left, right
    if right.kind == Kind.TIME:
        return _link_times(left, right)
    if left.kind == Kind.YEAR and _is_count(right, 99) and between in "-–":  # 2019-20
        year = left.amount // 100 * 100 + right.amount
        if year > left.amount:
            return left, right._replace(kind=Kind.YEAR, amount=year, rounding=0.0)
        if 1 <= right.amount <= 12:  # 2019-03
            return left, right.or_else(Kind.DATE, left.amount * 10_000 + right.amount * 100)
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
    return (
        left.kind == Kind.PLAIN or left.kind == right.kind == Kind.MONEY and left.unit == right.unit
    )


def _in_unit_of(model: Reading, value: Reading, scale: float) -> Reading:
    """Return the value in the other's unit."""
    # A difference from the model also holds for temperatures, whose zero is not the same in all units.
    stated, model_stated = value.digits * scale, model.digits * model.scale
    is_temperature = model.kind == Kind.TEMPERATURE
    amount = (
        model.amount + (stated - model_stated) * model.unit
        if is_temperature
        else stated * model.unit
    )
    shared = value._replace(
        kind=model.kind, amount=amount, scale=scale, unit=model.unit,
        currencies=value.currencies if value.kind == Kind.MONEY else model.currencies,
    )  # fmt: skip
    if model.second_kind == NO_KIND or not model_stated:
        return shared
    if is_temperature:  # "degrees" alone, whose second meaning is Fahrenheit
        return shared.or_else(
            model.second_kind, model.second_amount + (stated - model_stated) * 5 / 9
        )
    return shared.or_else(model.second_kind, model.second_amount * stated / model_stated)


def _on_day(date: Reading, day: Reading) -> Reading:
    on_day = Reading(Kind.DATE, date.amount // 100 * 100 + day.amount, spelled=day.spelled)
    return on_day.or_else(day.kind, day.amount)


def _link_times(left: Reading, right: Reading) -> tuple[Reading, Reading]:
    if left.kind == Kind.PLAIN and _is_count(left, 24):
        left = time_of_day(left.amount * 60)._replace(spelled=left.spelled)
    elif left.kind != Kind.TIME or left.second_kind == NO_KIND:
        return left, right
    if right.second_kind != NO_KIND:
        return left.or_else(Kind.TIME, time_of_day(left.amount + HALF_A_DAY).amount), right
    if right.digits > 12 or right.digits == 0:  # a 24-hour clock
        return left.or_else(NO_KIND, float("nan")), right
    # The start is less than half a day before the end: "9 to 11 pm", but "9 to 5 pm".
    length = (right.amount - left.amount) % HALF_A_DAY or HALF_A_DAY
    start = time_of_day(right.amount - length)
    return start._replace(digits=left.digits, spelled=left.spelled), right
