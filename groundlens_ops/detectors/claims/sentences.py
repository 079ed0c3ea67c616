"""Splits text into sentences, in any script."""

import re

from groundlens_ops.detectors.claims.reading import Piece, Range
from groundlens_ops.detectors.claims.vocabulary import word_set

_CLOSERS = r"""["')\]”’»」』）]{0,3}"""
# The first character is one set, which lets `re` scan for it quickly.
_POSSIBLE_END = re.compile(
    r"[.!?\n\r\u2028\u2029。！？؟।॥۔።։။។]"
    rf"(?:(?<=[.!?]){_CLOSERS}(?=\s)"
    r"|(?<=[a-z\d)][.!?])(?=[A-Z][a-z]+[ ,])"  # "in 2010.Miss Jones"
    rf"|(?<=[^\x00-\x7f][!?])(?=[^\W\d])"
    r"|(?<=[\n\r\u2028\u2029])"
    rf"|(?<![.!?\n\r\u2028\u2029])[。！？]{{0,3}}{_CLOSERS})"
)
# These are followed by a name or an example.
_NEVER_LAST = word_set(
    "mr mrs ms dr prof st mt ft gen gov sen rep lt col sgt capt cpl maj adm rev hon pres supt det "
    "vs v cf e.g i.e approx ca sr sra srta dra mme mlle hr fr bzw ggf vgl z.b d.h inkl evtl"
)
# These end a sentence only before a capital letter.
_SOMETIMES_LAST = word_set(
    "etc inc ltd co corp jr bros no nos nr vol fig p pp art sec ch dept est ave blvd rd al min max "
    "hrs oz lb lbs tsp tbsp in sq mio mrd tel ext incl usw jan feb mar apr jun jul aug sep sept "
    "oct nov dec mon tue tues wed thu thur thurs fri sat sun a.m p.m ph.d"
)
_INITIALS = re.compile(r"(?:[^\W\d]\.)*[^\W\d]")
# After "the U.S." or "vitamin C.", these words show that a new sentence starts.
_OPENING_WORD = re.compile(
    r"(?:The|This|That|These|It|They|He|She|We|You|I|In|If|However|There|But|Please|Let)[ ,']"
)
_GERMAN_MONTH = re.compile(r"Januar\b|Februar\b|März|Mai\b|Ju[nl]i\b|Oktober|Dezember|Jahrh")
# A line this long that stops before a word in lower case was wrapped, as in text from a PDF.
_WRAPPED = re.compile(r"(?<=[^\n]{40}[a-z,])\n[a-z]+[ ,.](?!\d+:)")


def split_sentences(text: str) -> list[Range]:
    """Return the offsets of each sentence, without the whitespace around it."""
    ends = [m.end() for m in _POSSIBLE_END.finditer(text) if _ends_sentence(text, *m.span())]
    sentences, start = [], 0
    for end in [*ends, len(text)]:
        sentence = text[start:end].lstrip()
        if sentence:
            start = end - len(sentence)
            sentences.append((start, start + len(sentence.rstrip())))
        start = end
    return sentences


def sentence_lines(text: str, offset: int = 0) -> list[Piece]:
    """Return each sentence and a line break. `offset` is where `text` starts in its source."""
    pieces = []
    for start, end in split_sentences(text):
        pieces.append((text[start:end].replace("\n", " "), offset + start, offset + end))
        pieces.append(("\n", offset + end, offset + end))
    return pieces


def _ends_sentence(text: str, stop: int, after: int) -> bool:
    if text[stop] == "\n":
        return not _WRAPPED.match(text, stop)
    if text[stop] != ".":
        return text[stop] not in "!?" or after == stop + 1 or not text[after : after + 2].islower()
    word = text[max(stop - 8, 0) : stop].rpartition(" ")[2].rpartition("\n")[2].lstrip("(\"'“")
    lower = word.lower()
    if lower in _NEVER_LAST and not (word.isupper() or word in ("ms", "ft", "hr")):
        return False
    if lower in _SOMETIMES_LAST or lower in _NEVER_LAST:
        return word != "V" and text[after : after + 40].lstrip()[:1].isupper()
    if len(word) <= 2 and word.isdecimal():
        return not _GERMAN_MONTH.match(text, after + 1)
    if (len(word) == 1 or "." in word) and word != word.swapcase() and _INITIALS.fullmatch(word):
        return bool(_OPENING_WORD.match(text[after : after + 40].lstrip()))
    return True
