"""Values written in words, told apart from the same words in their ordinary use."""

import math
import re

from groundlens_ops.detectors.values.dates import HALF_A_DAY, match_spelled_hour, time_of_day
from groundlens_ops.detectors.values.number_words import (
    LANGUAGES,
    WORD,
    match_count,
    match_han_count,
)
from groundlens_ops.detectors.values.numerals import Number
from groundlens_ops.detectors.values.quantities import suffix_end, with_suffix
from groundlens_ops.detectors.values.records import Found, Kind, Reading
from groundlens_ops.detectors.values.wordlists import any_of, by_word, words


def _before(names: str) -> tuple[str, ...]:
    return tuple(f"{word} " for word in words(names))


_ORDINAL_WORDS = words(
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth "
    "thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
)
_ORDINALS = {word: place for place, word in enumerate(_ORDINAL_WORDS, 1)} | {"thirtieth": 30}
_DECIMALS = words("zero one two three four five six seven eight nine")
_PARTS = by_word({"half": 2, "third(s)": 3, "quarter(s) fourths": 4, "fifth(s)": 5, "tenth(s)": 10})
_FIXED = {
    **by_word({
        "twice twofold doubled": Reading(Kind.PLAIN, 2, 2, spelled=True),
        "thrice threefold tripled": Reading(Kind.PLAIN, 3, 3, spelled=True),
    }),
    "noon": time_of_day(HALF_A_DAY, 12)._replace(spelled=True),
    "midnight": time_of_day(0, 12)._replace(spelled=True),
}  # fmt: skip

_FIRST_WORDS = frozenset(
    word.encode("latin-1") for word in [*LANGUAGES, *_ORDINALS, *_FIXED, "half"]
)
_BLANK_NON_LETTERS = bytes(byte if chr(byte).isalpha() else ord(" ") for byte in range(256))
_ARTICLE = re.compile(
    rb" a(?:n hour| (?:dozen|hundred|thousand|[mb]illion|third|quarter|minute|day|week|fortnight"
    rb"|month|year|decade|century)) "
)

# "within a month" is a span of time, and "$5 a month" is not.
_BEFORE_SPAN = _before(
    "within for after in about around than over under nearly almost least to take(s) took "
    "last(s,ed) is of"
)
# "only one seat" is a count, and "one reason" and "the one who" are not.
_BEFORE_ONE = _before(
    "only just exactly least most more_than up_to limited_to has have include(s) allow(s) get(s) "
    "number no."
)
_ONE_AS_PRONOUN = re.compile(r" (?:of|another|who|that|which)\b")
_STARTS_RANGE = re.compile(r"(?: to | or |-to-)(?:two|three|four|five|six|ten)\b| out of ")
# "First, ...", "a second" and "a third reviewer" only put things in a row.
_BEFORE_ORDINAL = _before("the his her its their our your 's ’s finished ranked ranks placed came")
_BEFORE_HALF_AS_NOUN = _before("first second other the each")
# Chinese numerals are part of many words, so they count only before a unit or a measure word.
_MEASURE_WORDS = tuple("个名位次种人家条项件座只张本台倍")

_PART = re.compile(rf"[ -]({any_of(_PARTS)})\b")
_SINGLE_PART_ENDS = re.compile(r" of\b|(?![ -][a-z])")
_ORDINAL_ENDING = re.compile(rf"(?:-| (?!second))({any_of(_ORDINAL_WORDS[:9])})\b")
_OF_A = re.compile(r"(?: of)? an?(?= )")
_AND_A_HALF = re.compile(r"[ -]and[ -]a[ -]half\b")
_POINT = re.compile(rf" point ({any_of(_DECIMALS)})\b")


def spelled_starts(lowered: str) -> list[int]:
    """Return the offsets, in no order, of the words in Latin script that may start a value."""
    # One byte for each character keeps the offsets, and a set is much faster than a pattern.
    letters = f" {lowered} ".encode("latin-1", "replace").translate(_BLANK_NON_LETTERS)
    starts = [match.start() for match in _ARTICLE.finditer(letters)]
    for word in _FIRST_WORDS.intersection(letters.split()):
        spaced, start = b" %b " % word, -1
        while (start := letters.find(spaced, start + 1)) >= 0:
            starts.append(start)
    return starts


def match_spelled(lowered: str, start: int) -> Found | None:
    """Return the value whose first word is at `start`, if the words there are one."""
    if han_count := match_han_count(lowered, start):
        return _match_chinese(lowered, start, *han_count)
    first = WORD.match(lowered, start)
    if not first:
        return None
    word, end = first[0], first.end()
    if word in _FIXED:
        return _FIXED[word], end
    if word in _ORDINALS:
        counts = _ORDINALS[word] > 3 or lowered.endswith(_BEFORE_ORDINAL, 0, start)
        counts &= not lowered.startswith("part", end + 1)  # a third party
        return (_ordinal(_ORDINALS[word]), end) if counts else None
    if word == "half":
        is_noun = lowered.endswith(_BEFORE_HALF_AS_NOUN, 0, start)
        return _match_part(lowered, end, 0.5, not is_noun and lowered.startswith(" of ", end))
    if word in LANGUAGES or word in ("a", "an"):
        return _match_cardinal(lowered, start, word)
    return None


def _match_cardinal(lowered: str, start: int, word: str) -> Found | None:
    is_article = word not in LANGUAGES
    count, end = match_count("one" if is_article else word, lowered, start + len(word))
    if (part := _PART.match(lowered, end)) and _is_fraction(count, part, is_article):
        return _match_part(lowered, part.end(), count / _PARTS[part[1]], is_share=True)
    last = _ORDINAL_ENDING.match(lowered, end) if count in range(20, 100, 10) else None
    # "a thirty-second clip" is a span of time.
    if last and (last[1] != "second" or count == 20):
        return _ordinal(count + _ORDINALS[last[1]]), last.end()
    if hour := match_spelled_hour(count, lowered, end):
        return hour
    reading, end = _match_amount(lowered, end, count)
    if reading.digits * reading.scale != 1:
        return reading, end
    has_unit = reading.kind != Kind.PLAIN
    if is_article:
        counts = has_unit and lowered.endswith(_BEFORE_SPAN, 0, start)
    else:
        counts = lowered.endswith(_BEFORE_ONE, 0, start) and not _ONE_AS_PRONOUN.match(lowered, end)
        counts |= has_unit or bool(_STARTS_RANGE.match(lowered, end))
    return (reading, end) if counts else None


def _is_fraction(count: int, part: re.Match[str], is_article: bool) -> bool:
    """Tell "two thirds" and "a third of" from "two quarters" and "a third reviewer"."""
    parts = _PARTS[part[1]]
    if count >= parts or math.gcd(count, parts) > 1:
        return False
    return not is_article or bool(_SINGLE_PART_ENDS.match(part.string, part.end()))


def _ordinal(place: int) -> Reading:
    return Reading(Kind.ORDINAL, place, place, spelled=True)


def _match_amount(lowered: str, start: int, count: float) -> Found:
    """Read what follows a count: "two and a half hours", or "an hour and a half"."""
    if half := _AND_A_HALF.match(lowered, start):
        count, start = count + 0.5, half.end()
    elif point := _POINT.match(lowered, start):
        count, start = count + _DECIMALS.index(point[1]) / 10, point.end()
    end = suffix_end(lowered, start)
    suffix = lowered[start:end]
    if suffix and (half := _AND_A_HALF.match(lowered, end)):
        count, end = count + 0.5, half.end()
    rounding = (0.05 if count % 1 else 0.5) / count if count else 0.0
    reading, length = with_suffix(Number(count, rounding, spelled=True), suffix)
    return reading, end - len(suffix) + length


def _match_part(lowered: str, start: int, part: float, is_share: bool) -> Found | None:
    """Read what follows a fraction: "half an hour" is an amount, and "half of them" a share."""
    of_a = _OF_A.match(lowered, start)
    reading, end = _match_amount(lowered, of_a.end() if of_a else start, part)
    if reading.kind != Kind.PLAIN or reading.scale != 1:
        return reading, end
    share = Reading(Kind.PERCENT, 100 * part, rounding=0.05, spelled=True)
    return (share.or_else(Kind.PLAIN, part), start) if is_share else None


def _match_chinese(lowered: str, start: int, count: int, end: int) -> Found | None:
    if lowered.endswith("第", 0, start):
        return _ordinal(count), end
    if lowered.endswith("百分之", 0, start):
        return with_suffix(Number(count, spelled=True), "%")[0], end
    reading, suffix_ends = _match_amount(lowered, end, count)
    # "一个" is the article.
    is_counted = count > 1 and lowered.startswith(_MEASURE_WORDS, end)
    return (reading, suffix_ends) if suffix_ends > end or is_counted else None
