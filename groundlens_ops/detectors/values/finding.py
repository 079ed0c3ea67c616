"""Find the values in a text."""

import re

from groundlens_ops.detectors.values.codes import CODE_TAIL, DIGIT_CODE, read_code
from groundlens_ops.detectors.values.dates import (
    MAY_BE_MOMENT,
    MONTHS,
    match_after_month,
    match_moment,
)
from groundlens_ops.detectors.values.number_words import match_number_words, number_word_starts
from groundlens_ops.detectors.values.numerals import FRACTION_SIGNS
from groundlens_ops.detectors.values.quantities import match_quantity, read_quantity
from groundlens_ops.detectors.values.ranges import LINKS, link
from groundlens_ops.detectors.values.records import Reading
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


def _backwards(names: list[str] | dict) -> str:
    return any_of(name[::-1] for name in names) + WORD_END


# What stands before a number. `re` cannot search leftwards, so these match the reversed text.
_HEDGE = rf"(?: ?(?P<hedge>{_backwards(_HEDGES)}))?"
_BEFORE_WORDS = re.compile(_HEDGE)
_BEFORE_DIGITS = re.compile(
    rf"(?:(?:(?: ,?\.?| ed | fo |-)(?P<month>{_backwards(MONTHS)}))"
    rf"|(?P<ordinal> ?第)"
    r"|(?P<point>\.(?![\w.)]))?(?P<inner_minus>[-−](?=[$€£]))?"
    rf"(?: ?(?P<currency>{_backwards(CURRENCY_SIGNS)}))?"
    # A dash that follows another value, as in "6-8" and "6 -8", makes a range.
    r"(?P<minus>[-−](?=[\s(\[=:~])(?! \Z))?"
    rf"(?P<code>(?<=\d)(?:(?:[-_](?!{_backwards(_NOT_CODES)}))?[a-z]{{1,12}}(?!{LETTER})))?)"
    + _HEDGE
)
_DIGITS = re.compile(rf"[\d{FRACTION_SIGNS}]\d*")
_SPECIAL = re.compile(rf"(?P<moment>(?={MAY_BE_MOMENT}))?(?P<code>{DIGIT_CODE})?")


def find_values(text: str) -> list[tuple]:
    """Return the text's values as `VALUE` tuples, in order. None overlaps or crosses a line end."""
    lowered = lower(text)
    starts = [match.start() for match in _DIGITS.finditer(lowered)]
    starts += number_word_starts(lowered)
    starts.sort()
    backwards, size = lowered[::-1] + "\n", len(text)
    values: list[tuple] = []
    last, last_end = None, -1
    for first in starts:
        if first < last_end:
            continue
        if lowered[first].isalpha():
            spelled = match_number_words(lowered, first)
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


def _match_digits(
    text: str, lowered: str, first: int, before: re.Match[str]
) -> tuple[int, Reading, int]:
    """Return the start, the reading and the end of the value whose first digit is at `first`."""
    size = len(text)
    month, ordinal, point, inner_minus, currency, minus, code, _ = before.groups()
    if month:
        start = size - before.end("month")
        # "may" and "march" are verbs too, as in "you may 2-step" and "they march 5 miles".
        if month not in ("yam", "hcram", "ram") or text[start].isupper():
            if found := match_after_month(lowered, first, MONTHS[month[::-1]]):
                return start, *found
    is_joined = code is not None and not (code == "t" and before.endpos == before.end("code"))
    if is_joined and (tail := CODE_TAIL.match(lowered, first)):
        start = size - before.end("code")
        return start, read_code(lowered[start : tail.end()]), tail.end()
    if not currency and (special := _SPECIAL.match(lowered, first)) and special.lastindex:
        if special["moment"] is not None and (found := match_moment(lowered, first)):
            return first, *found
        if special["code"]:
            start = first - (first > size - before.endpos and lowered[first - 1] in "+(")
            return start, read_code(lowered[start : special.end()]), special.end()
    numeral_start = first - bool(point)
    ends = match_quantity(lowered, numeral_start)
    if ends:
        middle, end = ends
        suffix = "th" if ordinal else text[middle:end]
        reading, length = read_quantity(
            lowered[numeral_start:middle],
            suffix,
            currency and currency[::-1],
            bool(minus or inner_minus),
        )
        if ordinal:
            return size - before.end("ordinal"), reading, middle
        # Letters that are no unit make a code, such as "1080p".
        if length or currency or not "a" <= lowered[middle : middle + 1] <= "z":
            start = size - max(before.end("minus"), before.end("currency"), size - numeral_start)
            return start, reading, middle + length
    tail = CODE_TAIL.match(lowered, first)
    end = tail.end() if tail else first + 1
    return first, read_code(lowered[first:end]), end
