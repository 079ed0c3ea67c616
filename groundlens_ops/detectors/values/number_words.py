"""Numbers written in words: English, German, Spanish and French."""

import re
from functools import lru_cache

from text_to_num import text2num

from groundlens_ops.detectors.values.dates import HALF_A_DAY, time_of_day
from groundlens_ops.detectors.values.numerals import Number
from groundlens_ops.detectors.values.quantities import suffix_end, with_suffix
from groundlens_ops.detectors.values.records import CACHED_READINGS, Kind, Reading
from groundlens_ops.detectors.values.units import SCALES
from groundlens_ops.detectors.values.wordlists import any_of, by_word, words

_GERMAN_ONES = words("ein zwei drei vier fünf sechs sieben acht neun")
_GERMAN_TENS = words("zwanzig dreißig vierzig fünfzig sechzig siebzig achtzig neunzig")
# The words that start a number. Those that are ordinary words in English, such as the Spanish
# "once" and the French "seize", are left out, as the text's language is not known.
_LANGUAGES = by_word({
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety": "en",
    "zehn zwölf dreizehn vierzehn fünfzehn sechzehn siebzehn achtzehn neunzehn hundert tausend "
    + " ".join(_GERMAN_ONES[1:] + _GERMAN_TENS)
    + "".join(f" {one}und{ten}" for one in _GERMAN_ONES for ten in _GERMAN_TENS)
    + "".join(f" {one}hundert {one}tausend" for one in _GERMAN_ONES): "de",
    "dos tres cuatro cinco seis siete ocho nueve diez doce trece catorce quince dieciséis "
    "diecisiete dieciocho diecinueve veinte veintiuno veintidós veintitrés veinticuatro veinticinco "
    "veintiséis veintisiete veintiocho veintinueve treinta cuarenta cincuenta sesenta setenta "
    "ochenta noventa cien doscientos trescientos cuatrocientos quinientos": "es",
    "deux trois quatre cinq huit dix onze douze treize quatorze quinze vingt trente quarante "
    "cinquante soixante": "fr",
})  # fmt: skip
_ORDINALS = {
    word: place
    for place, word in enumerate(
        words(
            "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth "
            "thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
        ),
        start=1,
    )
} | {"thirtieth": 30}
_PARTS = by_word({"half": 2, "third(s)": 3, "quarter(s) fourths": 4, "fifth(s)": 5, "tenth(s)": 10})
_FIXED = {
    "twice": Reading(Kind.PLAIN, 2, 2, spelled=True),
    "thrice": Reading(Kind.PLAIN, 3, 3, spelled=True),
    "noon": time_of_day(HALF_A_DAY, 12)._replace(spelled=True),
    "midnight": time_of_day(0, 12)._replace(spelled=True),
}
_FIRST_WORDS = frozenset(
    word.encode("latin-1") for word in [*_LANGUAGES, *_ORDINALS, *_FIXED, "half"]
)
_BLANK_NON_LETTERS = bytes(byte if chr(byte).isalpha() else 32 for byte in range(256))
# "a" is a number before a scale, and before a span of time unless that is a rate: "$5 a month".
_ARTICLE = re.compile(
    rb" a(?:n hour| (?:dozen|hundred|thousand|[mb]illion|third|quarter|minute|day|week|fortnight"
    rb"|month|year|decade|century)) "
)
_BEFORE_SPAN = tuple(
    f"{word} "
    for word in words("within for after in about around than over under nearly almost least to take(s) took last(s,ed) is of")
)  # fmt: skip
_BEFORE_ONE = tuple(f"{word} " for word in words("only just exactly least most than up_to"))
_BEFORE_ORDINAL = tuple(
    f"{word} " for word in words("the his her its their 's ’s finished ranked ranks placed came")
)
_WORD = re.compile(r"[^\W\d_]{1,30}")
_PART = re.compile(
    rf"[ -]({any_of(_PARTS)})\b(?:(?<=s)|(?= of\b)|(?<=half)|(?<=third)(?![ -]party))"
)
_ORDINAL_ENDING = re.compile(rf"[ -]({any_of(list(_ORDINALS)[:9])})\b")
_OF_A = re.compile(r"(?: of)? an?(?= )|")
_AND_A_HALF = re.compile(r"[ -]and[ -]a[ -]half\b")
_STARTS_RANGE = re.compile(r"(?: to | or |-to-)(?:two|three|four|five|six|ten)\b| out of ")


def number_word_starts(lowered: str) -> list[int]:
    """Return the offsets, in no order, of the words that may start a number."""
    # One byte for each character keeps the offsets, and a set is much faster than a pattern.
    letters = f" {lowered} ".encode("latin-1", "replace").translate(_BLANK_NON_LETTERS)
    starts = [match.start() for match in _ARTICLE.finditer(letters)]
    for word in _FIRST_WORDS.intersection(letters.split()):
        spaced, start = b" %b " % word, -1
        while (start := letters.find(spaced, start + 1)) >= 0:
            starts.append(start)
    return starts


def match_number_words(lowered: str, start: int) -> tuple[Reading, int] | None:
    """Return the value whose first word is at `start` and the offset of its end, if it is one."""
    first = _WORD.match(lowered, start)
    word, end = (first[0], first.end()) if first else ("", start)
    if word in _FIXED:
        return _FIXED[word], end
    if word in _ORDINALS:
        # "First, ..." and "a second" count nothing.
        if _ORDINALS[word] < 3 and not lowered.endswith(_BEFORE_ORDINAL, 0, start):
            return None
        return None if lowered.startswith("party", end + 1) else (_ordinal(_ORDINALS[word]), end)
    if word == "half":
        return _match_part(lowered, end, 0.5, is_share=lowered.startswith(" of ", end))
    if word in ("a", "an"):
        count = 1
    elif word in _LANGUAGES:
        count, end = _match_count(lowered, start, end, _LANGUAGES[word])
    else:
        return None

    if count < 10 and (part := _PART.match(lowered, end)):
        return _match_part(lowered, part.end(), count / _PARTS[part[1]], is_share=True)
    if count in range(20, 100, 10) and (last := _ORDINAL_ENDING.match(lowered, end)):
        if last[1] != "second" or last[0][0] == "-" and count == 20:
            return _ordinal(count + _ORDINALS[last[1]]), last.end()
    reading, end = _match_amount(lowered, end, count)
    if count == 1 and reading.scale == 1 and reading.digits == 1:
        has_unit = reading.kind != Kind.PLAIN
        if word != "one":
            is_value = has_unit and lowered.endswith(_BEFORE_SPAN, 0, start)
        else:
            is_limit = lowered.endswith(_BEFORE_ONE, 0, start)
            is_value = has_unit or is_limit or bool(_STARTS_RANGE.match(lowered, end))
        if not is_value:
            return None
    return reading, end


def _ordinal(place: int) -> Reading:
    return Reading(Kind.ORDINAL, place, place, spelled=True)


def _match_count(lowered: str, start: int, end: int, language: str) -> tuple[int, int]:
    """Return the longest number in words at `start`, whose first word ends at `end`, and its end."""
    count = _parse(lowered[start:end], language) or 0
    scanned, longest = end, [(count, end)]
    while lowered[scanned : scanned + 1] in (" ", "-") and (
        word := _WORD.match(lowered, scanned + 1)
    ):
        scanned = word.end()
        if word[0] in ("and", "y", "et") and scanned - word.start() + 1 == scanned - longest[-1][1]:
            continue
        longer = _parse(lowered[start:scanned], language)
        if longer is None or longer <= longest[-1][0]:
            break
        longest.append((longer, scanned))
    # "two million" is left as 2 with a scale, as "2 million" is.
    if len(longest) > 1 and (scale := SCALES.get(lowered[longest[-2][1] + 1 : longest[-1][1]])):
        if longest[-2][0] * scale == longest[-1][0]:
            return longest[-2]
    return longest[-1]


@lru_cache(maxsize=CACHED_READINGS)
def _parse(phrase: str, language: str) -> int | None:
    try:
        return text2num(phrase, language)
    except ValueError:
        return None


def _match_amount(lowered: str, start: int, count: float) -> tuple[Reading, int]:
    """Read what follows a count: "two and a half hours", or "an hour and a half"."""
    if half := _AND_A_HALF.match(lowered, start):
        count, start = count + 0.5, half.end()
    end = suffix_end(lowered, start)
    suffix = lowered[start:end]
    if suffix and (half := _AND_A_HALF.match(lowered, end)):
        count, end = count + 0.5, half.end()
    rounding = (0.5 if count % 1 == 0 else 0.05) / count if count else 0.0
    reading, length = with_suffix(Number(count, rounding, spelled=True), suffix)
    return reading, end - len(suffix) + length


def _match_part(
    lowered: str, start: int, part: float, is_share: bool
) -> tuple[Reading, int] | None:
    """Read what follows a fraction: "half an hour" is an amount, and "half of them" a share."""
    of_a = _OF_A.match(lowered, start)
    reading, end = _match_amount(lowered, of_a.end() if of_a else start, part)
    if reading.kind != Kind.PLAIN or reading.scale != 1:
        return reading, end
    share = Reading(Kind.PERCENT, 100 * part, rounding=0.05, spelled=True)
    return (share.or_else(Kind.PLAIN, part), start) if is_share else None
