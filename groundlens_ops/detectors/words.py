"""A text as words and sentences, in any script, with numbers as numbers."""

import re
import unicodedata
import zlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import regex
from numpy.typing import NDArray

from groundlens_ops.arrays import Ints

# In words. A longer sentence is cut, so that text without punctuation has bounded sentences too.
LONGEST_SENTENCE = 64
# Words that start alike are taken as forms of one word, which needs no stemmer for each language.
_STEM_LETTERS = 5
# A word's weight is its bytes after the first, as a share of this many. So short words, which are
# mostly function words, count for less, but never for nothing.
_FULL_WEIGHT_BYTES, _LEAST_BYTES = 4, 0.4
# A text without any word, such as one of signs alone, counts as one word made of its start.
_WORDLESS_CHARACTERS = 50
# Most words of a text have been seen before. The bound keeps a long job's memory flat.
_CACHED_WORDS = 2**17
# No real word is longer, and normalising a run of accents takes time quadratic in its length.
_LONGEST_WORD = 100
_WORD_RECORD = np.dtype(
    [("start", "i4"), ("end", "i4"), ("stem", "u4"), ("weight", "f4"), ("number", "?"),
     ("capitalised", "?")]
)  # fmt: skip
_NUMBER_WORDS = {
    "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "eight": 8, "nine": 9,
    "ten": 10, "eleven": 11, "twelve": 12,
}  # fmt: skip
# English endings, which are taken off if three letters remain.
_ENDING = regex.compile(r"(?<=...)(?:ing|ies|ied|es|ed|s|e|y)$")

# Scripts that put no spaces between words. Each of their characters counts as a word.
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
# A stop after one or two letters that start with a capital, as in "J." or "Dr.", ends no sentence.
_SENTENCE_END = regex.compile(
    r"""[\n。！？؟।]|[.!?](?<!\b\p{Lu}\p{Ll}?\.)["')”’]*\s""",
)


@dataclass(frozen=True)
class Words:
    """A text's words, as arrays with one entry for each word. There is always at least one word.

    `spans` are offsets in the text, and `sentence` numbers each word's sentence from 0.

    Words match if their `stem` does. `weight` grows with a word's length, which stands in for a
    list of function words in every language. `specific` marks numbers and names.
    """

    spans: Ints
    stem: Ints
    weight: NDArray[np.float32]
    number: NDArray[np.bool_]
    specific: NDArray[np.bool_]
    sentence: Ints

    def first_words(self) -> Ints:
        """Return the position of each sentence's first word."""
        return np.flatnonzero(np.diff(self.sentence, prepend=-1))

    def sentences(self) -> tuple[Ints, Ints]:
        """Return the position of each sentence's first word, and the sentences' offsets (S, 2)."""
        first = self.first_words()
        last = np.append(first[1:], len(self.sentence)) - 1
        return first, np.column_stack([self.spans[first, 0], self.spans[last, 1]])


def split_words(text: str) -> Words:
    """Split a text into words and sentences, leaving out list markers and citations."""
    matches = _WORD.finditer(_MARKER.sub(lambda m: " " * len(m[0]), text))
    found = np.fromiter((m.span() + _traits(m[0]) for m in matches), _WORD_RECORD)
    if not len(found):
        found = np.array(
            [(0, len(text), *_traits(text[:_WORDLESS_CHARACTERS] or " "))], _WORD_RECORD
        )
    spans = np.column_stack([found["start"], found["end"]])
    ends = np.fromiter((m.end() for m in _SENTENCE_END.finditer(text)), np.int32)
    opens_sentence = np.diff(np.searchsorted(ends, spans[:, 0], side="right"), prepend=-1) > 0
    stem, weight, number = (found[name].copy() for name in ("stem", "weight", "number"))
    specific = number | (found["capitalised"] & ~opens_sentence)
    place = np.arange(len(spans))
    in_sentence = place - np.maximum.accumulate(place * opens_sentence)
    sentence = np.cumsum(in_sentence % LONGEST_SENTENCE == 0) - 1
    return Words(spans, stem, weight, number, specific, sentence)


def canonical_number(text: str) -> str:
    """Return one spelling for each value: 1,000, 1.000, 1 000 and 1000.00 all give "1000"."""
    sign = "-" if text[0] in "-−" else ""
    marked = text.lstrip("-−").replace("٫", ".").replace("٬", ",")
    marked = "".join(c if c in ".," else str(unicodedata.decimal(c, "")) for c in marked)
    # `regex` would take quadratic time over a long run of groups.
    if re.fullmatch(r"[1-9]\d{0,2}(?:(?:,\d{2,3})*,\d{3}|(?:\.\d{3})+)", marked):
        return sign + regex.sub(r"\D", "", marked)
    whole, fraction = regex.fullmatch(r"(.*?)(?:[.,](\d*))?", marked).groups("")
    if marked.count(marked[len(whole) : len(whole) + 1] or "-") > 1:  # a date or a version
        return sign + marked
    whole = regex.sub(r"\D", "", whole).lstrip("0") or "0"
    return f"{sign}{whole}.{fraction}".rstrip("0").rstrip(".")


def _traits(word: str) -> tuple[int, float, bool, bool]:
    """Return a word's (hash of its stem, weight, is a number, is capitalised)."""
    if len(word) <= _LONGEST_WORD:
        return _short_word_traits(word)
    return _number_traits(word) if word[-1].isdecimal() else _traits(word[:_LONGEST_WORD])


def _number_traits(number: str) -> tuple[int, float, bool, bool]:
    return zlib.crc32(f"#{canonical_number(number)}".encode()), 1.0, True, False


@lru_cache(maxsize=_CACHED_WORDS)
def _short_word_traits(word: str) -> tuple[int, float, bool, bool]:
    folded = unicodedata.normalize("NFKC", word).casefold()
    if word[-1].isdecimal() or folded in _NUMBER_WORDS:
        return _number_traits(str(_NUMBER_WORDS.get(folded, word)))
    # Take off accents and Arabic vowel marks.
    bare = regex.sub(r"[\u0300-\u036f\u064b-\u065f]", "", unicodedata.normalize("NFD", folded))
    stem = _ENDING.sub("", unicodedata.normalize("NFC", bare))[:_STEM_LETTERS]
    weight = min(max(len(folded.encode()) - 1, _LEAST_BYTES) / _FULL_WEIGHT_BYTES, 1.0)
    return zlib.crc32(stem.encode()), weight, False, word[0].isupper()
