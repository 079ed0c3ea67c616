"""What can be told about one word from its spelling alone."""

import math
import re
import unicodedata
import zlib

import numpy as np

from groundlens_ops.detectors.lexicon import UNKNOWN, load_lexicon

TRAITS = np.dtype(
    [
        ("form", "u4"),  # a hash of the word without case and accents; see `joined_form`
        ("shift", "u4"),
        ("initial", "u4"),  # the `form` of its first letter
        ("stem", "u4"),  # the same without an English ending
        ("prefix", "u4"),  # the start of the stem, which stands in for a stemmer in any language
        ("entry", "i4"),  # in the lexicon
        ("shape", "i4"),  # the position of its ending in `SHAPES`, from 1, or else 0
        ("weight", "f4"),  # near 0 for "the", and 1 for a rare word
        ("capitalised", "?"),
        ("number", "?"),
        ("negation", "?"),
    ]
)
# Endings that hint at a word's part of speech.
SHAPES = (
    "ing", "ed", "ly", "ions", "ion", "ment", "ity", "ous", "ive", "ble", "al", "ic", "ate", "ers",
    "er", "est", "nt", "ce", "ss", "s", "y", "e",
)  # fmt: skip
# No real word is longer, and normalising a run of accents takes time quadratic in its length.
LONGEST_WORD = 100

_PREFIX_LETTERS = 5
# English endings, which are taken off if three letters remain.
_ENDING = re.compile(r"(?<=...)(?:ing|ies|ied|es|ed|s|e|y)$")
_INFLECTED = re.compile(r"(...+?)(ing|ies|ied|es|ed|(?<!s)s)")
# Accents and Arabic vowel marks.
_MARKS = re.compile(r"[\u0300-\u036f\u064b-\u065f]")
# "t" is what is left of "n't". The last two lines are German, Spanish, French, Russian and Chinese.
_NEGATIONS = frozenset(
    """
    not no t never cannot without none neither nor nothing nobody non unable lack lacks lacking
    nicht kein keine keinen keinem keiner nie niemals ohne nunca ningun ninguna nao
    pas jamais aucun aucune sans не нет без 不 没 沒 未 无 無
    """.split()  # noqa: SIM905
)
# What is left of a verb before "'t", and of "cannot", matches the verb.
_BEFORE_NOT = {"cannot": "can"} | {
    verb + "n": verb
    for verb in "is are was were do does did has have had could should would".split()  # noqa: SIM905
}
# The weight rises with the logarithm of a word's entry, between these two.
_COMMONEST, _RARE = 8, 6000
# An unknown word has its full weight at this many bytes. Short ones are often function words.
_FULL_WEIGHT_BYTES = 6
_LEAST_WEIGHT = 0.05
# `form` reads a word's letters as the digits of a number in this base.
_BASE, _MODULUS = 1_000_003, 2**32


def traits_of(word: str) -> bytes:
    """Return the word's `TRAITS` record."""
    number = word[0].isdecimal()
    if number:
        bare = stem = prefix = "".join(str(unicodedata.decimal(c, "")) for c in word)
    else:
        bare = fold(word)
        stem = _ENDING.sub("", _BEFORE_NOT.get(bare, bare))
        prefix = stem[:_PREFIX_LETTERS]
    form = 0
    for letter in bare:
        form = (form * _BASE + ord(letter)) % _MODULUS
    entries = load_lexicon().entries
    entry = next((entries[base] for base in base_forms(bare) if base in entries), UNKNOWN)
    record = (
        form,
        pow(_BASE, len(bare), _MODULUS),
        ord(bare[:1] or " "),
        zlib.crc32(stem.encode()),
        zlib.crc32(prefix.encode()),
        entry,
        next((shape for shape, end in enumerate(SHAPES, start=1) if bare.endswith(end)), 0),
        1.0 if number else _weight(bare, entry),
        word[0].isupper(),
        number,
        bare in _NEGATIONS,
    )
    return np.array(record, TRAITS).tobytes()


def joined_form(
    first: np.ndarray, second: np.ndarray, second_shift: np.ndarray | int = _BASE
) -> np.ndarray:
    """Return the `form` that two words have when written as one, as "take out" and "takeout".

    Without its shift, the second is one letter.
    """
    return first * second_shift + second


def fold(word: str) -> str:
    """Return the word in lower case and without accents."""
    if word.isascii():
        return word.lower()
    parts = unicodedata.normalize("NFD", unicodedata.normalize("NFKC", word).casefold())
    return unicodedata.normalize("NFC", _MARKS.sub("", parts))


def base_forms(word: str) -> list[str]:
    """Return the word, and then those that it may be an English plural or verb form of."""
    if not (inflected := _INFLECTED.fullmatch(word)):
        return [word]
    stem, ending = inflected.groups()
    if ending in {"ies", "ied"}:
        return [word, stem + "y", stem + "ie"]
    undoubled = [stem[:-1]] if stem[-1] == stem[-2] else []
    return [word, stem] if ending == "s" else [word, stem + "e", stem, *undoubled]


def _weight(bare: str, entry: int) -> float:
    if entry == UNKNOWN:
        weight = (len(bare.encode()) - 1) / (_FULL_WEIGHT_BYTES - 1)
    else:
        weight = math.log(entry / _COMMONEST) / math.log(_RARE / _COMMONEST)
    return min(max(weight, _LEAST_WEIGHT), 1.0)
