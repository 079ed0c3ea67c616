"""Many texts as one run of words, in any script."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np
import pyarrow as pa
import regex

from groundlens_ops.arrays import Ints, Mask
from groundlens_ops.detectors.spelling import LONGEST_WORD, TRAITS, traits_of

# In words. A longer line is cut, so that text without punctuation has bounded sentences too.
LONGEST_SENTENCE = 64
# Most words of a text have been seen before. The bound keeps a long job's memory flat.
_CACHED_WORDS = 2**17

_GAP, _PAUSE, _LINE_END, _LETTER, _DIGIT, _UNSPACED = range(6)
_CHARACTER_KINDS = {
    _LINE_END: regex.compile(r"\n"),
    _PAUSE: regex.compile(r"[,;:.!?()|–—，；、،]"),
    # Scripts that put no spaces between words. Each of their characters counts as a word.
    _UNSPACED: regex.compile(
        r"(?=\p{L})[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
    ),
    _DIGIT: regex.compile(r"\p{Nd}"),
    _LETTER: regex.compile(r"[\p{L}\p{M}]"),
}
_ASCII = 128


@dataclass(frozen=True)
class Words:
    """The words of some texts, end to end, as arrays with one entry a word.

    text         The number of the word's text. A text may have no word.
    start, end   Offsets in the texts joined by line ends, where text i starts at `text_starts[i]`.
    sentence     Runs on through the texts. Each line is a sentence.
    after_pause  Whether a comma or a like sign, or a line end, comes before the word.
    traits       Its `TRAITS` record.
    """

    text: Ints
    start: Ints
    end: Ints
    sentence: Ints
    after_pause: Mask
    traits: np.ndarray
    text_starts: Ints

    def __len__(self) -> int:
        return len(self.text)

    @cached_property
    def opens_sentence(self) -> Mask:
        return np.diff(self.sentence, prepend=-1) > 0

    @property
    def is_name(self) -> Mask:
        """Whether the word has a capital that the start of a sentence does not explain."""
        return self.traits["capitalised"] & ~self.opens_sentence

    def keys(self, trait: str) -> Ints:
        """Return one number for each word's text and trait."""
        return self.text.astype(np.int64) << 32 | self.traits[trait]

    def sum_by_text(self, values: np.ndarray | None = None) -> np.ndarray:
        """Add up a value of each word for each text, or else count the words."""
        return np.bincount(self.text, values, len(self.text_starts) - 1)

    def where(self, kept: Mask) -> "Words":
        """Return only these words, with their sentences numbered again."""
        sentence = np.cumsum(np.diff(self.sentence[kept], prepend=-1) > 0) - 1
        text, start, end = self.text[kept], self.start[kept], self.end[kept]
        after_pause, traits = self.after_pause[kept], self.traits[kept]
        return Words(text, start, end, sentence, after_pause, traits, self.text_starts)


def split_words(texts: Sequence[str]) -> Words:
    """Find the words of all texts at once, which is many times faster than a text at a time."""
    characters = np.frombuffer("\n".join(texts).encode("utf-32-le", "replace"), np.uint32)
    kinds = _kinds(characters)
    in_word = kinds >= _LETTER
    changes = np.diff(kinds, prepend=np.int8(_GAP), append=np.int8(_GAP)) != 0
    start = np.flatnonzero(in_word & changes[:-1] | (kinds == _UNSPACED))
    end = np.flatnonzero(in_word & changes[1:] | (kinds == _UNSPACED)) + 1

    def comes_before(kind: int) -> Mask:
        found = np.zeros(len(start) + 1, bool)
        found[np.searchsorted(start, np.flatnonzero(kinds == kind))] = found[0] = True
        return found[:-1]

    opens_line, place = comes_before(_LINE_END), np.arange(len(start))
    in_line = place - np.maximum.accumulate(place * opens_line)
    text_starts = np.cumsum([0, *(len(text) + 1 for text in texts)])
    return Words(
        text=np.searchsorted(text_starts, start, side="right") - 1,
        start=start,
        end=end,
        sentence=np.cumsum(in_line % LONGEST_SENTENCE == 0) - 1,
        after_pause=opens_line | comes_before(_PAUSE),
        traits=_traits(characters[in_word], end - start),
        text_starts=text_starts,
    )


def _kinds(characters: Ints) -> Ints:
    """Return each character's kind. A separator between two digits belongs to their number."""
    kinds = _ascii_kinds().take(characters, mode="clip")
    beyond = np.flatnonzero(characters >= _ASCII)
    distinct, position = np.unique(characters[beyond], return_inverse=True)
    kinds[beyond] = np.array([_kind(chr(code)) for code in distinct.tolist()], np.int8)[position]
    inner = characters[1:-1]
    between_digits = (kinds[:-2] == _DIGIT) & (kinds[2:] == _DIGIT)
    kinds[1:-1][between_digits & ((inner == ord(".")) | (inner == ord(",")))] = _DIGIT
    return kinds


@cache
def _ascii_kinds() -> Ints:
    return np.array([_kind(chr(code)) for code in range(_ASCII)], np.int8)


def _kind(character: str) -> int:
    return next((kind for kind, has in _CHARACTER_KINDS.items() if has.match(character)), _GAP)


def _traits(letters: Ints, lengths: Ints) -> np.ndarray:
    """Return the `TRAITS` of words that are given end to end. Each distinct one is read once."""
    ends = np.append(0, np.cumsum(lengths)) * letters.itemsize
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(letters)]
    words = pa.Array.from_buffers(pa.large_binary(), len(lengths), buffers).dictionary_encode()
    most_bytes = LONGEST_WORD * letters.itemsize
    records = b"".join([_read(word[:most_bytes]) for word in words.dictionary.to_pylist()])
    return np.frombuffer(records, TRAITS).take(words.indices.to_numpy())


@lru_cache(maxsize=_CACHED_WORDS)
def _read(word: bytes) -> bytes:
    return traits_of(word.decode("utf-32-le"))
