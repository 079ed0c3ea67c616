"""How a value in an answer relates to a value in its context."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from groundlens_ops.arrays import Floats, Ints, Mask
from groundlens_ops.detectors.values.dates import HALF_A_DAY
from groundlens_ops.detectors.values.records import NO_KIND, Kind

# The tolerances are shares of the claimed amount. "1 year" is no way to round 8 months.
_MOST_ROUNDING = 0.15
_CONVERSION = 0.03
_ABOUT = 0.1
_PAST_A_BOUND = 0.3
# In degrees Celsius, as a share means nothing near the freezing point.
_TEMPERATURE_CONVERSION = 0.6
_FLOAT_ERROR = 2e-15

_Fields = dict[str, np.ndarray]


class Relation(IntEnum):
    """How well a given value backs a claimed one, from worst to best."""

    UNRELATED = 0  # not comparable, as a date and a price are
    OTHER = 1  # comparable, and another value
    MISSTATED = 2  # the same digits with another scale, unit or currency
    NEAR = 3  # the claim may well come from it, by rounding, converting or leaving a part out
    SAME = 4


def relate(claimed: np.ndarray, given: np.ndarray) -> NDArray[np.int8]:
    """Return the `Relation` of each pair, for two `VALUE` arrays that broadcast."""
    shape = np.broadcast_shapes(claimed.shape, given.shape)
    claim, source = _fields(claimed, shape), _fields(given, shape)
    relations = _relate_meanings(claim, source)
    # A second meaning can back a claim, but never counts against it.
    claim_has, source_has = claim["second_kind"] != NO_KIND, source["second_kind"] != NO_KIND
    for claim_second, source_second, has_meanings in (
        (True, False, claim_has), (False, True, source_has), (True, True, claim_has & source_has),
    ):  # fmt: skip
        pairs = np.flatnonzero(has_meanings & (relations != Relation.SAME))
        second = _relate_meanings(
            _take(claim, pairs, claim_second), _take(source, pairs, source_second)
        )
        backs = second >= Relation.NEAR
        relations[pairs[backs]] = second[backs]
    return relations.reshape(shape)


def _fields(values: np.ndarray, shape: tuple[int, ...]) -> _Fields:
    names = (name for name in values.dtype.names or () if name not in ("start", "end", "spelled"))
    return {name: np.broadcast_to(values[name], shape).ravel() for name in names}


def _take(values: _Fields, places: Ints, second_meaning: bool = False) -> _Fields:
    taken = {name: field[places] for name, field in values.items()}
    if second_meaning:
        # The digits of "5m" say nothing about 5,000,000, but those of "1200" are its amount.
        taken["digits"] = np.where(taken["kind"] == Kind.YEAR, taken["digits"], np.nan)
        taken["kind"], taken["amount"] = taken["second_kind"], taken["second_amount"]
    return taken


def _relate_meanings(claim: _Fields, source: _Fields) -> NDArray[np.int8]:
    relations = _relate_amounts(claim, source)
    dated = np.flatnonzero(_is_dated(claim["kind"]) | _is_dated(source["kind"]))
    by_calendar = _relate_dates(_take(claim, dated), _take(source, dated))
    both_dates = (claim["kind"][dated] == Kind.DATE) & (source["kind"][dated] == Kind.DATE)
    relations[dated] = np.where(both_dates, by_calendar, np.maximum(relations[dated], by_calendar))
    return relations


def _relate_amounts(claim: _Fields, source: _Fields) -> NDArray[np.int8]:
    kind, given_kind, amount, given = (
        claim["kind"],
        source["kind"],
        claim["amount"],
        source["amount"],
    )
    same_kind = kind == given_kind
    comparable = same_kind & (claim["currencies"] & source["currencies"] != 0)
    is_measure = (kind == Kind.PLAIN) | _has_unit(kind)
    gap = np.abs(amount - given)
    same = comparable & (gap <= _FLOAT_ERROR * np.abs(amount)) & (claim["years"] == source["years"])

    converted = (claim["unit"] != source["unit"]) & (kind != Kind.MONEY)
    near = comparable & is_measure & _may_stand_for(claim, source, amount, given, converted)
    near |= comparable & converted & (kind == Kind.TEMPERATURE) & (gap <= _TEMPERATURE_CONVERSION)
    # A bare number may have its unit and scale in a heading or a key.
    same_digits = claim["digits"] == source["digits"]
    one_scale = (claim["scale"] == 1) != (source["scale"] == 1)
    scales_agree = one_scale | (claim["scale"] == source["scale"])
    one_bare = ~same_kind & ((kind == Kind.PLAIN) | (given_kind == Kind.PLAIN))
    near |= same_digits & one_bare & scales_agree
    stated, given_stated = claim["digits"] * claim["scale"], source["digits"] * source["scale"]
    # A bare count that is merely close to an amount is chance, unless both are large.
    close = (
        (stated >= 1000) & is_measure & _may_stand_for(claim, source, stated, given_stated, False)
    )
    near |= one_bare & (close | (stated == given_stated)) & (given_kind < Kind.YEAR)
    as_percent = one_bare & ((kind == Kind.PERCENT) | (given_kind == Kind.PERCENT))
    as_percent &= np.where(kind == Kind.PLAIN, amount, given) % 1 != 0
    share = np.where(kind == Kind.PLAIN, given / 100, given * 100)
    near |= as_percent & (np.abs(amount - share) <= _rounding(claim) * np.abs(amount))

    misstated = same_digits & (
        _has_unit(kind) & _has_unit(given_kind) | (claim["scale"] != source["scale"])
    )
    misstated |= same_kind & (kind == Kind.TIME) & (gap == HALF_A_DAY)
    # Four digits are read as a year, but beside a large count they may be another count.
    year_and_count = one_bare & ((kind == Kind.YEAR) | (given_kind == Kind.YEAR))
    other = same_kind | year_and_count & (np.minimum(amount, given) >= 100)
    return _best(same, near, misstated, other)


def _may_stand_for(
    claim: _Fields, source: _Fields, amount: Floats, given: Floats, converted: Mask | bool
) -> Mask:
    """Tell whether each claimed amount is the given one, rounded, converted or hedged."""
    size, excess = np.abs(amount), given - amount
    # "Up to 30 days" does not come from "up to 25 days": a limit is a value in its own right.
    hedged = claim["hedged"] & ~(source["hedged"] & (claim["bound"] != 0))
    tolerance = np.maximum(_rounding(claim), _CONVERSION * converted)
    tolerance = np.maximum(tolerance, _ABOUT * (hedged & (claim["bound"] == 0)))
    beyond = excess * claim["bound"] * hedged
    # "Over 200" is false for 199.6, though that rounds to 200.
    is_close = (np.abs(excess) < tolerance * size) & ((beyond >= 0) | converted)
    return is_close | (beyond > 0) & (beyond <= _PAST_A_BOUND * size)


def _rounding(claim: _Fields) -> Floats:
    # A little less, so that 4.5 is not taken for 4 or 5 by an error of floating point.
    return np.minimum(claim["rounding"], _MOST_ROUNDING) * (1 - 1e-9)


def _relate_dates(claim: _Fields, source: _Fields) -> NDArray[np.int8]:
    """Relate pairs in which at least one value is a date or a year."""
    (year, month, day), (given_year, given_month, given_day) = _parts(claim), _parts(source)
    both = _is_dated(claim["kind"]) & _is_dated(source["kind"])
    shares_year, shares_month = year * given_year > 0, month * given_month > 0
    agree = (
        (~shares_year | (year <= given_year) & (given_year < year + claim["years"]))
        & (~shares_month | (month == given_month))
        & ((day * given_day == 0) | (day == given_day))
    )
    comparable = both & (shares_year | shares_month)
    same = comparable & agree & shares_month & (day == given_day)
    # A year or a month alone says nothing about a claimed day.
    near = comparable & agree & (day == 0)
    near |= (claim["kind"] <= Kind.ORDINAL) & (given_day > 0) & (claim["amount"] == given_day)
    near |= (source["kind"] == Kind.ORDINAL) & (day > 0) & (source["amount"] == day)
    return _best(same, near, np.zeros_like(same), comparable & ~agree)


def _parts(values: _Fields) -> tuple[Ints, Ints, Ints]:
    """Return each value's year, month and day, with zero for those that it does not give."""
    kind, amount = values["kind"], values["amount"]
    date = np.where(kind == Kind.DATE, amount, np.where(kind == Kind.YEAR, amount * 10_000, 0))
    whole = np.clip(date, 0, 10**9).astype(np.int64)
    return whole // 10_000, whole // 100 % 100, whole % 100


def _best(same: Mask, near: Mask, misstated: Mask, other: Mask) -> NDArray[np.int8]:
    relations = other.astype(np.int8)
    relations[misstated] = Relation.MISSTATED
    relations[near] = Relation.NEAR
    relations[same] = Relation.SAME
    return relations


def _has_unit(kind: Ints) -> Mask:
    return (kind > Kind.ORDINAL) & (kind < Kind.YEAR)


def _is_dated(kind: Ints) -> Mask:
    return (kind == Kind.YEAR) | (kind == Kind.DATE)
