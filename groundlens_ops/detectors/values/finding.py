"""Find the values in a text."""

import re
from collections.abc import Iterable

from groundlens_ops.detectors.values.codes import CODE_TAIL, DIGIT_CODE, read_code
from groundlens_ops.detectors.values.dates import (
    MAY_BE_MOMENT,
    MONTHS,
    match_after_month,
    match_moment,
)
from groundlens_ops.detectors.values.number_words import HAN_DIGITS
from groundlens_ops.detectors.values.numerals import FRACTION_SIGNS
from groundlens_ops.detectors.values.quantities import match_quantity, read_quantity
from groundlens_ops.detectors.values.ranges import LINKS, link
from groundlens_ops.detectors.values.records import Reading
from groundlens_ops.detectors.values.spelled import match_spelled, spelled_starts
from groundlens_ops.detectors.values.units import CURRENCY_SIGNS
from groundlens_ops.detectors.values.wordlists import (
    LETTER,
    WORD_END,
    any_of,
    by_word,
    lower,
    words,
)

# Each hedge, and the side of the number on which the true amount lies.
_HEDGES = by_word({
    "about around approximately approx approx. roughly nearly almost close_to circa ca. estimated "
    "some ~ ≈ etwa rund ungefähr fast knapp casi unos unas aproximadamente alrededor_de cerca_de "
    "environ près_de 约 近 حوالي نحو": 0,
    "over above more_than greater_than at_least upwards_of exceeding exceeds no_less_than > ≥ >= "
    "über mehr_als mindestens más_de al_menos plus_de 超过 至少 أكثر_من": 1,
    "under below less_than fewer_than at_most up_to no_more_than not_more_than < ≤ <= unter "
    "weniger_als bis_zu menos_de hasta moins_de 不到 أقل_من": -1,
})  # fmt: skip
# Before a hyphen and a number, these words start no code: "mid-2020", "10-to-15".
_NOT_CODES = words("mid early late pre post top under over sub to and or by of in for age(d) than")
_LONGEST_LINK = 9
# A value's start, its reading and its end.
_Placed = tuple[int, Reading, int]


def _backwards(names: Iterable[str]) -> str:
    """Return a pattern for any of the whole words, in reversed text."""
    return any_of(name[::-1] for name in names) + WORD_END


# What stands before a number. `re` cannot search leftwards, so these match the reversed text.
_HEDGE = rf"(?: ?(?P<hedge>{_backwards(_HEDGES)}))?"
_BEFORE_WORDS = re.compile(_HEDGE)
_BEFORE_DIGITS = re.compile(
    rf"(?:(?:(?: ,?\.?| ed | fo |-)(?P<month>{_backwards(MONTHS)}))"
    rf"|(?P<ordinal> ?第)|(?P<version> {_backwards(['version', 'versión'])})"
    r"|(?P<point>(?<=\d)\.(?=[^\w.)]))?(?P<inner_minus>[-−](?=[$€£]))?"
    rf"(?: ?(?P<currency>{_backwards(CURRENCY_SIGNS)}))?"
    # A dash that follows another value, as in "6-8" and "6 -8", makes a range.
    r"(?P<minus>[-−](?=[\s(\[=:~])(?! \Z)| sunim\b(?! \Z| ro ))?"
    rf"(?P<code>(?<=\d)(?:(?:[-_](?!{_backwards(_NOT_CODES)}))?[a-z]{{1,12}}(?!{LETTER})))?)"
    + _HEDGE
)
_DIGITS = re.compile(rf"[\d{FRACTION_SIGNS}]\d*")
_HAN_NUMERALS = re.compile(rf"[{HAN_DIGITS}][{HAN_DIGITS}零百千]*")
_SHAPE = re.compile(rf"(?P<moment>(?={MAY_BE_MOMENT}))?(?P<code>{DIGIT_CODE})?")


def find_values(text: str) -> list[tuple]:
    """Return the text's values as `VALUE` tuples, in order. None overlaps or crosses a line end."""
    lowered = lower(text)
    starts = [match.start() for match in _DIGITS.finditer(lowered)]
    starts += spelled_starts(lowered)
    if not lowered.isascii():
        starts += [match.start() for match in _HAN_NUMERALS.finditer(lowered)]
    starts.sort()
    # The line end lets a pattern tell the start of the text from the end of the last value.
    backwards, size = lowered[::-1] + "\n", len(text)
    values: list[tuple] = []
    last, last_end = None, -1
    for first in starts:
        if first < last_end:
            continue
        if lowered[first].isalpha():
            spelled = match_spelled(lowered, first)
            if not spelled:
                continue
            before = _BEFORE_WORDS.match(backwards, size - first, size - last_end)
            start, (reading, end) = first, spelled
        else:
            before = _BEFORE_DIGITS.match(backwards, size - first, size - last_end)
            assert before
            start, reading, end = _match_digits(text, lowered, first, before)
        if last and start - last_end <= _LONGEST_LINK:
            between = lowered[last_end:start].strip(" ")
            if between in LINKS:
                last, reading = link(last, between, reading)
                values[-1] = values[-1][:4] + last
        if before and (hedge := before["hedge"]):
            values.append((start, end, True, _HEDGES[hedge[::-1]], *reading))
        else:
            values.append((start, end, False, 0, *reading))
        last, last_end = reading, end
    return values


def _match_digits(text: str, lowered: str, first: int, before: re.Match[str]) -> _Placed:
    """Return the value whose first digit is at `first`, given what stands before that digit."""
    size = len(text)
    if before["month"]:
        start, end = size - before.end("month"), size - before.start("month")
        if found := match_after_month(text[start:end], lowered, first):
            return start, *found
    # The "T" of a timestamp follows its date at once, and starts no code.
    if (letters := before["code"]) and (letters != "t" or before.end("code") < before.endpos):
        return _match_code(lowered, size - before.end("code"), first)
    if before["version"]:
        return _match_code(lowered, first, first)
    if not before["currency"] and (shape := _SHAPE.match(lowered, first)) and shape.lastindex:
        if shape["moment"] is not None and (found := match_moment(text, lowered, first)):
            return first, *found
        if code := shape["code"]:
            opens = lowered.endswith(("+", "(") if ")" in code else "+", 0, first)
            start = first - opens
            return start, read_code(lowered[start : shape.end()]), shape.end()
    return _match_number(text, lowered, first, before) or _match_code(lowered, first, first)


def _match_number(text: str, lowered: str, first: int, before: re.Match[str]) -> _Placed | None:
    size, start = len(text), first - bool(before["point"])
    ends = match_quantity(lowered, start)
    if not ends:
        return None
    middle, end = ends
    numeral, currency = lowered[start:middle], before["currency"]
    if before["ordinal"]:
        return size - before.end("ordinal"), read_quantity(numeral, "th", None, False)[0], middle
    negative = bool(before["minus"] or before["inner_minus"])
    reading, length = read_quantity(
        numeral, text[middle:end], currency and currency[::-1], negative
    )
    if not (length or currency) and "a" <= lowered[middle : middle + 1] <= "z":
        return None  # letters that are no unit make a code, such as "1080p"
    start = min(start, size - before.end("minus"), size - before.end("currency"))
    return start, reading, middle + length


def _match_code(lowered: str, start: int, first: int) -> _Placed:
    tail = CODE_TAIL.match(lowered, first)
    end = tail.end() if tail else first + 1
    return start, read_code(lowered[start:end]), end
