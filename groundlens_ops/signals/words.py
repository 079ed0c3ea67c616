"""A text as words and sentences, in any script, with numbers as numbers."""

import unicodedata
import zlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import regex
from numpy.typing import NDArray

from groundlens_ops.geometry.heldout import Ints

_LONGEST_SENTENCE = 64
_STEM_LETTERS = 5
_NUMBER_WORDS = {
    "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "eight": 8, "nine": 9,
    "ten": 10, "eleven": 11, "twelve": 12,
}  # fmt: skip
_ENDING = regex.compile(r"(?<=...)(?:ing|ies|ied|es|ed|s|e|y)$")

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_NUMBER = (
    r"(?:(?<![^\s(])[-−])?"
    r"(?:\d{1,3}(?:[ \u00a0\u202f'’]\d{3})+(?!\d)|\d+)(?:[.,٫٬]\d+)*"
)
_WORD = regex.compile(
    rf"[[\p{{L}}\p{{M}}]--{_UNSPACED}]+|{_NUMBER}|{_UNSPACED}",
    regex.VERSION1,
)
# List markers and citations look like numbers, but claim nothing.
_MARKER = regex.compile(
    r"(?m)^[ \t*#]*\d{1,2}[.)](?=[ \t*]+\S)|(?<=\S ?)\[\d{1,2}(?:, ?\d{1,2})*\]"
)
_SENTENCE_END = regex.compile(
    r"""[\n。！？؟।]|[.!?](?<!\b\p{Lu}\p{Ll}?\.)["')”’]*\s""",
)


@dataclass(frozen=True)
class Words:
    """Arrays with one entry a word. A text always has at least one.

    Words match if their `stem` does. `weight` grows with a word's length, which stands in for a
    list of function words in every language. `specific` marks numbers and names.
    """

    spans: Ints
    stem: Ints
    weight: NDArray[np.float32]
    number: NDArray[np.bool_]
    specific: NDArray[np.bool_]
    sentence: Ints


def split_words(text: str) -> Words:
    found = list(_WORD.finditer(_MARKER.sub(lambda m: " " * len(m[0]), text)))
    spans = np.array([m.span() for m in found] or [(0, len(text))], np.int32)
    traits = np.array([_traits(m[0]) for m in found] or [_traits(text[:50] or " ")])
    ends = [m.end() for m in _SENTENCE_END.finditer(text)]
    opens = np.diff(np.searchsorted(ends, spans[:, 0], side="right"), prepend=-1) > 0
    number = traits[:, 2] > 0
    specific = number | ((traits[:, 3] > 0) & ~opens)
    place = np.arange(len(spans))
    in_sentence = place - np.maximum.accumulate(place * opens)
    sentence = np.cumsum(in_sentence % _LONGEST_SENTENCE == 0) - 1
    weight = traits[:, 1].astype(np.float32)
    return Words(spans, traits[:, 0].astype(np.uint32), weight, number, specific, sentence)


def canonical_number(text: str) -> str:
    """One spelling a value: 1,000, 1.000, 1 000 and 1000.00 are all "1000"."""
    sign = "-" if text[0] in "-−" else ""
    marked = text.lstrip("-−").replace("٫", ".").replace("٬", ",")
    marked = "".join(c if c in ".," else str(unicodedata.decimal(c, "")) for c in marked)
    if regex.fullmatch(r"[1-9]\d{0,2}(?:(?:,\d{2,3})*,\d{3}|(?:\.\d{3})+)", marked):
        return sign + regex.sub(r"\D", "", marked)
    whole, fraction = regex.fullmatch(r"(.*?)(?:[.,](\d*))?", marked).groups("")
    if marked.count(marked[len(whole) : len(whole) + 1] or "-") > 1:  # a date or a version
        return sign + marked
    whole = regex.sub(r"\D", "", whole).lstrip("0") or "0"
    return f"{sign}{whole}.{fraction}".rstrip("0").rstrip(".")


@lru_cache(maxsize=2**17)
def _traits(word: str) -> tuple[int, float, bool, bool]:
    """(stem, weight, is a number, is capitalised)."""
    folded = unicodedata.normalize("NFKC", word).casefold()
    if word[-1].isdecimal() or folded in _NUMBER_WORDS:
        value = _NUMBER_WORDS.get(folded) or canonical_number(word)
        return zlib.crc32(f"#{value}".encode()), 1.0, True, False
    bare = regex.sub(r"[\u0300-\u036f\u064b-\u065f]", "", unicodedata.normalize("NFD", folded))
    stem = _ENDING.sub("", unicodedata.normalize("NFC", bare))[:_STEM_LETTERS]
    weight = min(max(len(folded.encode()) - 1, 0.4) / 4, 1.0)
    return zlib.crc32(stem.encode()), weight, False, word[0].isupper()
