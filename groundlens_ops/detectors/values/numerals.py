"""Numbers written in digits, of any script and with any country's separators."""

import re
import unicodedata
from typing import NamedTuple

from groundlens_ops.detectors.values.wordlists import SPACE

FRACTION_SIGNS = "½⅓⅔¼¾⅛⅜⅝⅞"
# Other pairs, such as 24/7, 9/11 and 4/5, are seldom fractions.
_FRACTION = rf"(?:1/2|[12]/3|[13]/4|[1357]/8|\d{{1,2}}/16)(?![\d/])|[{FRACTION_SIGNS}]"
# A longer run of digits is a code, which is matched whole: a float would lose its last digits.
NUMERAL = (
    rf"(?:(?:\d{{1,3}}(?:[ -]| and |(?=[{FRACTION_SIGNS}])))?(?:{_FRACTION})"
    rf"|(?:[1-9]\d{{0,2}}(?:(?:{SPACE}|['’])\d{{3}}){{1,4}}"
    # A stray space after the comma: "$42, 500" and "42, 000" are no lists, but "$42, 500 users" is.
    r"|(?<=[$£€])\d{1,3}(?:, \d{3}){1,3}"
    r"(?![\d%]|,\d| (?:people|children|(?:wo)?men|more|less|(?!plus|this)[a-z]{3,20}s)\b)"
    r"|[1-9]\d{0,2}(?:, \d{3}){0,2}, 0\d\d"
    r"|\d{1,3}(?:(?:[,٬،]\d{2,3}){0,4}[,٬،]\d{3}|(?:\.\d{3}){2,4}|\.\d{3}(?=,\d))"
    r"|\d{1,15}|(?=\.))(?!\d)"
    # A comma is a decimal point in "2,5", but not in the list "1,2,3".
    r"(?:[.٫]\d{1,20}|(?<!\d,\d)(?<!\d,\d\d),\d{1,2}(?!,?\d)|(?<=\b0),\d{1,20})?(?<=\d))"
)
_MIXED_FRACTION = re.compile(rf"(\d*?)(?:[ -]| and |)(?:(\d+)/(\d+)|([{FRACTION_SIGNS}]))")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:(?:,\d{2,3})*,\d{3}|(?:\.\d{3}){2,}|(?<!\b1)\.000)")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_NOT_A_DIGIT = re.compile(r"\D")
# "1,500" may be 1,487 rounded, but "1,000" is not 1,400.
_MOST_ROUNDING_TO_ZEROS = 0.05


class Number(NamedTuple):
    """A number, and how far rounding may have moved it, as a share of it."""

    value: float
    rounding: float = 0.0
    # "1.500" is 1.5 in English, and 1500 in German.
    second_value: float | None = None
    spelled: bool = False


def read_numeral(numeral: str) -> Number:
    """Return the number for a match of `NUMERAL`: 1,000, 1 000 and 1.000,00 are all 1000."""
    if fraction := _MIXED_FRACTION.fullmatch(numeral):
        whole, above, below, sign = fraction.groups()
        part = unicodedata.numeric(sign) if sign else int(above) / int(below)
        return Number(int(whole or 0) + part, 0.01)
    marked = ascii_digits(numeral.replace("٫", ".").replace("٬", ",").replace("،", ","))
    marked = marked.replace(", ", ",")
    point = -1 if _GROUPED.fullmatch(marked) else max(marked.rfind("."), marked.rfind(","))
    whole, decimals = (marked, "") if point < 0 else (marked[:point], marked[point + 1 :])
    digits = _NOT_A_DIGIT.sub("", whole)
    value = float(f"0{digits}.{decimals}")
    if not value:
        return Number(0.0)
    rounding = 0.5 * 10.0 ** -len(decimals) / value
    if digits != whole and not decimals:
        zeros = len(digits) - len(digits.rstrip("0"))
        rounding = min(rounding * 10**zeros, _MOST_ROUNDING_TO_ZEROS)
    second_value = float(digits + decimals) if _AMBIGUOUS.fullmatch(marked) else None
    return Number(value, rounding, second_value)


def ascii_digits(text: str) -> str:
    """Return the text with the digits of every script as 0 to 9."""
    if text.isascii():
        return text
    return "".join(str(unicodedata.decimal(character, character)) for character in text)
