"""Lists of words, as tables and as regular expressions."""

import re
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import TypeVar

Meaning = TypeVar("Meaning")

# Only scripts with spaces between their words need a check for a word's end.
LETTER = r"[a-zß-öø-ɏ\u0621-\u064a]"
WORD_END = rf"(?!(?<={LETTER}){LETTER})"
SPACE = r"[ \u00a0\u202f]"


def words(names: str) -> list[str]:
    """Split a list at its spaces. "per_cent" is a name of two words, and "day(s)" is two names."""
    found = []
    for name in names.split():
        stem, _, endings = name.replace("_", " ").rstrip(")").partition("(")
        found += [stem, *(stem + ending for ending in endings.split(",") if ending)]
    return found


def by_word(meanings: Mapping[str, Meaning]) -> dict[str, Meaning]:
    """Turn a table whose keys are lists of words into one with a key for each word."""
    return {word: meaning for names, meaning in meanings.items() for word in words(names)}


def any_of(names: Iterable[str]) -> str:
    """Return a pattern for the longest of the names that matches.

    Names are grouped by their first letter, as `re` tries alternatives one by one.
    """
    ordered = sorted(set(names), key=lambda name: (name[0], -len(name), name))
    groups = (
        f"{re.escape(first)}(?:{'|'.join(re.escape(name[1:]) for name in group)})"
        for first, group in groupby(ordered, key=lambda name: name[0])
    )
    return f"(?:{'|'.join(groups)})"


def lower(text: str) -> str:
    """Return the text in lower case, with every character at its old offset."""
    return text.replace("İ", "i").lower()
