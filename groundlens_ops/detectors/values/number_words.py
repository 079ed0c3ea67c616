"""Whole numbers in words: English, German, Spanish, French and Chinese."""

import re
import unicodedata
from functools import lru_cache

from text_to_num import text2num

from groundlens_ops.detectors.values.records import CACHED_READINGS
from groundlens_ops.detectors.values.units import SCALES
from groundlens_ops.detectors.values.wordlists import by_word, words

_GERMAN_ONES = words("ein zwei drei vier fünf sechs sieben acht neun")
_GERMAN_TENS = words("zwanzig dreißig vierzig fünfzig sechzig siebzig achtzig neunzig")
# The words that start a number, and their language. Those that are ordinary words in English, such
# as the Spanish "once" and the French "seize", are left out, as the text's language is not known.
LANGUAGES = by_word({
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty "
    "ninety": "en",
    "zehn zwölf dreizehn vierzehn fünfzehn sechzehn siebzehn achtzehn neunzehn hundert tausend "
    + " ".join(_GERMAN_ONES[1:] + _GERMAN_TENS)
    + "".join(f" {one}und{ten}" for one in _GERMAN_ONES for ten in _GERMAN_TENS)
    + "".join(f" {one}hundert {one}tausend" for one in _GERMAN_ONES): "de",
    "dos tres cuatro cinco seis siete ocho nueve diez doce trece catorce quince dieciséis "
    "diecisiete dieciocho diecinueve veinte veintiuno veintidós veintitrés veinticuatro "
    "veinticinco veintiséis veintisiete veintiocho veintinueve treinta cuarenta cincuenta sesenta "
    "setenta ochenta noventa cien doscientos trescientos cuatrocientos quinientos": "es",
    "deux trois quatre cinq huit dix onze douze treize quatorze quinze vingt trente quarante "
    "cinquante soixante": "fr",
})  # fmt: skip
WORD = re.compile(r"[^\W\d_]{1,30}")
_NEXT_WORD = re.compile(rf"(?: (?:and|y|et))?[ -]({WORD.pattern})")

HAN_DIGITS = "一二两三四五六七八九十"
_HAN_NUMERAL = re.compile(
    rf"[{HAN_DIGITS}零百千]{{1,8}}(?:万[{HAN_DIGITS}零][{HAN_DIGITS}零百千]{{0,7}})?"
)


def match_count(first_word: str, lowered: str, end: int) -> tuple[int, int]:
    """Return the longest number whose first word ends at `end`, and the offset of its end."""
    language = LANGUAGES[first_word]
    count = _parse(first_word, language) or 0
    rest, before_scale = end, None
    while word := _NEXT_WORD.match(lowered, end):
        longer = _parse(first_word + lowered[rest : word.end()], language)
        if longer is None or longer <= count:
            break
        before_scale = (count, end) if longer == count * SCALES.get(word[1], 0) else None
        count, end = longer, word.end()
    # "two million" is left as 2 with a scale, as "2 million" is.
    return before_scale or (count, end)


@lru_cache(maxsize=CACHED_READINGS)
def _parse(phrase: str, language: str) -> int | None:
    try:
        return text2num(phrase, language)
    except ValueError:
        return None


def match_han_count(text: str, start: int) -> tuple[int, int] | None:
    """Return the number in Chinese numerals at `start`, and the offset of its end."""
    numeral = _HAN_NUMERAL.match(text, start)
    if not numeral:
        return None
    total = digit = 0
    for character in numeral[0].replace("两", "二"):
        worth = int(unicodedata.numeric(character))
        if worth < 10:
            digit = digit * 10 + worth
        elif worth < 10_000:
            total, digit = total + (digit or 1) * worth, 0
        else:
            total, digit = (total + digit) * worth, 0
    return total + digit, numeral.end()
