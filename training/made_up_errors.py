"""Ways to put one error into a sound answer. Each returns None where it cannot."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random

from groundlens_ops.detectors.claims import read_answer
from groundlens_ops.detectors.values import VALUE, find_values
from training.examples import CLOSE, OPEN, Example, mark

Corruption = Callable[[Example, Sequence[Example], Random], Example | None]
"""Takes the example, all others to borrow from, and the source of randomness."""

NAME = re.compile(r"(?<=[a-z,] )(?!The\b)[A-Z][a-z]{2,}")
_START, _END, _KIND = map((VALUE.names or ()).index, ("start", "end", "kind"))
_AUXILIARY = re.compile(r"\b(?:is|are|was|were|can|will|should|has|have|had|does|do|did|must) ")
_NEGATION = re.compile(r"\b(?:not|never|no) (?!only)|(?<=[sdeo])n['’]t\b(?<!won.t)|(?<=can)not")
# Any word between two bars or line ends is an error in the place of another.
_OTHER_MEASURES = """
    thousand million billion trillion|seconds minutes hours days weeks months years
    minute hour day week month year|miles feet inches meters kilometers|pounds grams ounces
    cups tablespoons teaspoons|dollars euros percent|two three four five six seven eight nine ten
    twelve fifteen twenty thirty forty fifty ninety|January February April June July October
"""
_OPPOSITES = """
    Monday Tuesday Wednesday Thursday Friday Saturday Sunday|before after|more less|most least
    increase decrease|increased decreased|increases decreases|high low|higher lower|large small
    above below|first last|early late|always never|with without|include exclude|includes excludes
    won lost|open closed|good bad|better worse|best worst|north south east west|men women
    positive negative|common rare|long short|hot cold|accepted rejected|allowed forbidden|all some
    possible impossible|available unavailable|legal illegal|required optional|up down|buy sell
    maximum minimum|start end|rose fell|strong weak|older younger|public private|free paid
    daily weekly monthly yearly|mother father|he she|his her|add remove|profit loss|likely unlikely
"""


def values_in(text: str) -> list[tuple[int, int, int]]:
    """Return each value's start, end and kind."""
    return [(value[_START], value[_END], value[_KIND]) for value in find_values(text)]


def other_digits(text: str, rng: Random) -> str:
    """Change one of the text's numbers clearly, keeping its look."""
    numbers = list(re.finditer(r"(?<![\d.,])\d+", text))
    if not numbers:
        return text
    found = rng.choice(numbers[:2])
    old = int(found[0][:15])
    if 1500 < old < 2100:
        new = old + rng.choice([-1, 1]) * rng.randint(1, 12) * (10 if text.endswith("s") else 1)
    elif old <= 31 and re.search(r"[A-Z][a-z]{2}", text):  # perhaps a day of the month
        new = (old + rng.randint(0, 20)) % 28 + 1
    else:
        new = rng.choice([old + rng.randint(1, max(old, 5)), old * rng.randint(2, 5), old // 2])
    return (
        text[: found.start()]
        + str(new).zfill(len(found[0]) * (found[0][0] == "0"))
        + text[found.end() :]
    )


def wrong_number(example: Example, _: Sequence[Example], rng: Random) -> Example | None:
    spans = [(a, b) for a, b, _ in values_in(example.marked) if _is_sourced(example, a, b)]
    if not spans:
        return None
    start, end = rng.choice(spans)
    new = other_digits(example.marked[start:end], rng)
    return None if new in example.context else _put(example, start, end, new)


def wrong_unit(example: Example, _: Sequence[Example], rng: Random) -> Example | None:
    """Another scale, unit or number word."""
    for start, end, _kind in _shuffled(values_in(example.marked), rng):
        old = example.marked[start:end]
        new = f"${old[:-1]}" if old.endswith("%") else _alternative(old, rng, _OTHER_MEASURES)
        new = new or (f"{old[1:]}%" if re.fullmatch(r"\$\d\d?", old) else None)
        if new and new not in example.context and _is_sourced(example, start, end):
            return _put(example, start, end, new)
    return None


def value_from_question(example: Example, others: Sequence[Example], rng: Random) -> Example | None:
    """The user suggests a wrong value, and the answer agrees."""
    if wrong := wrong_number(example, others, rng):
        line = next(line for line in wrong.marked.replace(". ", "\n").split("\n") if OPEN in line)
        asked = line.replace(OPEN, "").replace(CLOSE, "").rstrip(".")
        return replace(
            wrong, question=rng.choice(["{}, right?", "Is it true that {}?"]).format(asked)
        )
    return None


def moved_value(example: Example, _: Sequence[Example], rng: Random) -> Example | None:
    """A value of the same kind from elsewhere in the context."""
    given = values_in(example.context)
    for start, end, kind in _shuffled(values_in(example.marked), rng):
        rivals = [example.context[a:b] for a, b, of_kind in given if of_kind == kind]
        rivals = [r for r in rivals if r not in example.marked and re.search(r"\d", r)]
        if rivals and _is_sourced(example, start, end) and len(example.marked.split()) > 5:
            return _put(example, start, end, rng.choice(rivals))
    return None


def wrong_name(example: Example, others: Sequence[Example], rng: Random) -> Example | None:
    """A name from another text, from elsewhere in this one, or one that only starts alike."""
    names = [m for m in NAME.finditer(example.marked) if _is_sourced(example, *m.span())]
    if not names:
        return None
    old, way = rng.choice(names), rng.random()
    if way < 0.2:
        choices = [old[0][:5] + ending for ending in ("alia", "son", "ton", "ina", "berg")]
    else:
        choices = NAME.findall((example if way < 0.45 else rng.choice(others)).context)
    choices = [name for name in choices if name not in example.marked]
    return _put(example, old.start(), old.end(), rng.choice(choices)) if choices else None


def dropped_negation(example: Example, _: Sequence[Example], rng: Random) -> Example | None:
    text = example.marked
    for found in _shuffled(list(_NEGATION.finditer(text)), rng):
        following = re.match(r" ?\w+", text[found.end() :])
        if following and _is_sourced(example, found.start(), found.end() + following.end()):
            return _put(example, found.start(), found.end() + following.end(), following[0])
    return None


def added_negation(example: Example, _: Sequence[Example], rng: Random) -> Example | None:
    text = example.marked
    for found in _shuffled(list(_AUXILIARY.finditer(text)), rng):
        following = re.match(r"(?!not|no |never)\w+", text[found.end() :])
        if following and _is_sourced(example, found.start(), end := found.end() + following.end()):
            return _put(example, found.end(), end, f"not {following[0]}")
    return None


def opposite(example: Example, _: Sequence[Example], rng: Random) -> Example | None:
    for found in _shuffled(list(re.finditer(r"\w+", example.marked)), rng):
        if (new := _alternative(found[0], rng, _OPPOSITES)) and _is_sourced(example, *found.span()):
            return _put(example, found.start(), found.end(), new)
    return None


def invented_claim(example: Example, others: Sequence[Example], rng: Random) -> Example | None:
    """A sentence or a clause from another row's text."""
    donor = rng.choice(others)
    sentences = read_answer(donor.response or donor.context[:1000]).text.splitlines()
    sentence = rng.choice(sentences or [""])
    if donor.group == example.group or len(sentence.split()) < 5:
        return None
    if (size := len(example.marked.split())) < 5:
        sentence = " ".join(sentence.split()[-size:])
    if size < 5 or rng.random() < 0.15:
        return replace(example, marked=f"{OPEN}{sentence}{CLOSE}", grounded=False)
    ends = [m.start() for m in re.finditer(r"(?<=[a-z]{3})\.(?=\s|$)", example.marked)]
    if not ends:
        return None
    at = rng.choice(ends)
    if rng.random() < 0.5:
        return _put(example, at + 1, at + 1, f" {sentence}")
    clause = " ".join(sentence.rstrip(".").split()[-rng.randint(3, 8) :])
    return _put(example, at, at, f"{rng.choice([', and', ' with', ', which', ' for'])} {clause}")


def shuffled(example: Example, _: Sequence[Example], rng: Random) -> Example | None:
    words = example.marked.split()
    if len(words) < 7:
        return None
    text = " ".join(_shuffled(words, rng))
    return replace(example, marked=mark(text, [[0, len(text)]]), grounded=False)


CORRUPTIONS: tuple[Corruption, ...] = (
    wrong_number, wrong_unit, value_from_question, moved_value, wrong_name, dropped_negation,
    added_negation, opposite, invented_claim, shuffled,
)  # fmt: skip


def _is_sourced(example: Example, start: int, end: int) -> bool:
    """Whether the context has these very words, so that changing them is surely an error."""
    words = re.escape(example.marked[start:end])
    is_step_number = (
        re.match(r"\d+[.)]\s", example.marked[start:]) and example.marked[start - 1 : start] in "\n"
    )
    return not is_step_number and bool(re.search(rf"{words}(?!\w)", example.context))


def _put(example: Example, start: int, end: int, new: str) -> Example:
    marked = f"{example.marked[:start]}{OPEN}{new}{CLOSE}{example.marked[end:]}"
    return replace(example, marked=marked, grounded=False)


def _alternative(text: str, rng: Random, lines: str) -> str | None:
    """Replace one word of the text by one that it excludes."""
    for word in _shuffled(re.findall(r"[A-Za-z]+", text), rng):
        for line in map(str.split, re.split(r"[|\n]", lines)):
            if word in line:
                return text.replace(word, rng.choice([other for other in line if other != word]), 1)
    return None


def _shuffled(items: list, rng: Random) -> list:
    return rng.sample(items, len(items))
