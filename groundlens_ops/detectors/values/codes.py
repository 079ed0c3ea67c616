"""Codes, versions and phone numbers, which match whole or not at all."""

import hashlib
import re
from functools import lru_cache

from groundlens_ops.detectors.values.numerals import ascii_digits
from groundlens_ops.detectors.values.records import CACHED_READINGS, Kind, Reading

# From its first digit on, a code with letters: "COVID-19", "A-1042-B7", but not "-related".
CODE_TAIL = re.compile(
    r"[\da-z]{1,64}(?:[-_][a-z]{0,8}\d[\da-z]{0,64}|\.\d[\da-z]{0,64}|-[a-z](?![a-z-])){0,12}"
)
# Codes of digits alone.
DIGIT_CODE = (
    r"(?<=\+)\d{1,3}(?:[ .-]?\(?\d\)?){7,13}(?!\d)"  # +44 20 7946 0958
    r"|(?:1[ .-]\(?)?\d{3}(?:\) ?|[ .-])\d{3}[ .-]\d{4}(?!\d)"  # (805) 555-0142
    r"|0\d{2,4}(?: \d{3,8}){1,3}(?!\d)"  # 020 7946 0958
    r"|\d{3}-(?!1)\d{3}[1-9](?!\d)"  # 555-0142, but 500-2000 and 973-1048 are ranges
    r"|\d{1,8}(?:-\d{1,8}){2,8}(?![\d:/])"  # 978-3-16-148410-0
    r"|(?!\d{1,3}(?:\.\d{3}){2,4}(?!\.?\d))\d{1,8}(?:\.\d{1,8}){2,8}"  # 1.2.3, but not 1.000.000
    r"|\d{16,64}"
)
_PHONE_DIGITS = 9
_PHONE_START = re.compile(r"[+(0]|1\D|\d{3}\D\d{3}\D")
_SEPARATOR = re.compile(r"[^\da-z.]|^v(?=\d)")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")


@lru_cache(maxsize=CACHED_READINGS)
def read_code(code: str) -> Reading:
    """Return a code's reading, which ignores case and separators, but for a version's dots."""
    bare = _SEPARATOR.sub("", ascii_digits(code.lower()))
    if re.fullmatch(r"(?:1\.)?\d{3}\.\d{3}\.\d{4}", bare):
        bare = bare.replace(".", "")
    numbers = _NUMBER.findall(bare)
    reading = Reading(Kind.CODE, _hash(bare))
    if len(numbers) == 1 and len(numbers[0]) < 16:
        # So that "order A-1042" has to do with "order 1042".
        reading = reading._replace(digits=float(numbers[0]))
    if bare.endswith("s"):  # "two A-10s"
        return reading.or_else(Kind.CODE, _hash(bare[:-1]))
    if re.fullmatch("q[1-4]|[1-4]q", bare):  # "Q3" is "the third quarter"
        return reading.or_else(Kind.ORDINAL, reading.digits)
    if bare.isdecimal() and _PHONE_DIGITS < len(bare) < 14 and _PHONE_START.match(code):
        # A phone number is the same with and without its country's prefix.
        return reading.or_else(Kind.CODE, _hash(bare[-_PHONE_DIGITS:]))
    return reading


def _hash(text: str) -> float:
    """Return a hash of 48 bits, which a float holds exactly."""
    return float(int.from_bytes(hashlib.blake2b(text.encode(), digest_size=6).digest()))
