"""Rows that the public data has too few of: short exact answers, and single plain errors."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from random import Random

from groundlens_ops.detectors.claims import read_answer, read_passage
from training.examples import CLOSE, OPEN, Example
from training.made_up_errors import CORRUPTIONS, NAME, other_digits, values_in
from training.made_up_styles import STYLES, in_another_language, in_style

_BY_NAME = {corruption.__name__: corruption for corruption in CORRUPTIONS}
# How often each kind of error is made, against the others. The subtle ones need more examples.
KINDS = dict.fromkeys([*_BY_NAME, "unsourced"], 1.0) | {
    "source_cut": 2.5, "record": 2.0, "twins": 1.5, "dropped_negation": 2.0, "wrong_name": 1.5,
    "moved_value": 1.5, "shuffled": 0.6, "bare": 0.6,
}  # fmt: skip
_ENGLISH_ONLY = {"dropped_negation", "added_negation", "wrong_unit", "record", "bare"}
_ATTEMPTS = 200
# Of the pairs: those that get another style, and those in a made-up language.
_RESTYLED_SHARE, _FOREIGN_SHARE = 0.4, 0.05

_HAS = (
    "It offers {}.", "There is {}.", "{} is available.", "They have {}.", "It is {}.", "{}: yes",
    "It has {}.",
)  # fmt: skip
_LACKS = (
    "It does not offer {}.", "There is no {}.", "{} is not available.", "They don't have {}.",
    "It is not {}.", "No {}", "{}: no", "It lacks {}.", "It does not have {}.",
    "{} is unavailable.",
)  # fmt: skip
_STATES = ("The {} is {}.", "Its {} was {}.", "Your {} is {}.", "{}: {}", "It has a {} of {}.")


def made_up_rows(real: Sequence[Example], pairs: int, rng: Random) -> Iterator[Example]:
    """Yield this many pairs of a sound answer and the same with an error, both in one style."""
    maker = PairMaker(real, rng)
    for kind in rng.choices(list(KINDS), list(KINDS.values()), k=pairs):
        seed, style = rng.random(), rng.choice(STYLES)
        is_foreign = rng.random() < _FOREIGN_SHARE and kind not in _ENGLISH_ONLY
        for example in maker.pair(kind):
            if seed < _RESTYLED_SHARE and kind not in {"shuffled", "bare"}:
                example = in_style(example, style, Random(seed))
            example = replace(example, kind=f"made up: {'sound' if example.grounded else kind}")
            yield in_another_language(example) if is_foreign else example


class PairMaker:
    """Makes pairs from `real` rows: this share from their answers, and the rest from quotations."""

    def __init__(
        self, real: Sequence[Example], rng: Random, real_answer_share: float = 0.15
    ) -> None:
        self._real, self._rng, self._real_answer_share = real, rng, real_answer_share
        self._texts = _by_kind({example.context: example for example in real}.values())
        self._answers = _by_kind(row for row in real if row.grounded and row.marked)

    def pair(self, kind: str) -> list[Example]:
        """Return a sound and a wrong answer, or nothing if many texts in a row allow none."""
        attempts = (self._attempt(kind) for _ in range(_ATTEMPTS))
        return next((pair for pair in attempts if pair and _differ(*pair)), [])

    def _attempt(self, kind: str) -> list[Example]:
        rng = self._rng
        text, answer = (rng.choice(rng.choice(rows)) for rows in (self._texts, self._answers))
        is_record = text.context.startswith(("{", "["))
        if kind == "bare":
            return _bare(answer, text) if answer.kind == "written" else []
        if kind == "source_cut":
            return _without_source(answer, rng) if answer.kind in {"qa", "summary"} else []
        if kind == "record" or is_record:
            return _from_record(text, rng) if kind == "record" and is_record else []
        if kind == "twins":
            return _twins(text, rng.choice(self._real), rng)
        if kind == "unsourced":
            return _asked_about(_quotation(text, rng), rng)
        sound = answer if rng.random() < self._real_answer_share else _quotation(text, rng)
        wrong = sound and _BY_NAME[kind](sound, self._real, rng)
        return [sound, wrong] if sound and wrong else []


def _differ(sound: Example, wrong: Example) -> bool:
    """An edit of a citation or a step number makes no error."""
    claims = [read_answer(example.response).text for example in (sound, wrong)]
    return all(claims) and (
        claims[0] != claims[1] or sound.context != wrong.context or sound.question != wrong.question
    )


def _by_kind(rows: Iterable[Example]) -> list[list[Example]]:
    """Sort rows by their kind, so that a small set is drawn from as often as a large one."""
    found: dict[str, list[Example]] = {}
    for row in rows:
        found.setdefault(row.kind, []).append(row)
    return list(found.values())


def _excerpt(text: Example, rng: Random) -> list[str]:
    lines = read_passage(re.sub(r"passage \d:", "", text.context[:6000])).text.splitlines()
    size = rng.choice([1, 2, 3, 5, 8, 15])
    start = rng.randrange(max(len(lines) - size, 0) + 1)
    return lines[start : start + size]


def _quotation(text: Example, rng: Random) -> Example | None:
    """An answer that repeats some of a short context: a few words, a clause, or some sentences."""
    lines = _excerpt(text, rng)
    whole = [line for line in lines if 5 <= len(line.split()) <= 45 and line.endswith(".")]
    if not whole:
        return None
    chosen = rng.sample(whole, min(rng.choice([1, 1, 1, 2, 3]), len(whole)))
    way, words = rng.random(), chosen[0].split()
    if way < 0.15:
        start = rng.randrange(len(words))
        chosen = [" ".join(words[start : start + rng.randint(1, 5)])]
    elif way < 0.4:  # without a clause at the end, or with the first one moved there
        first, comma, rest = chosen[0].rstrip(".").partition(", ")
        if comma and len(first.split()) > 4:
            chosen[0] = f"{first}."
        elif first and rest:
            chosen[0] = f"{rest[0].upper()}{rest[1:]}, {first[0].lower()}{first[1:]}."
    return replace(text, context=" ".join(lines), marked=" ".join(chosen), grounded=True)


def _without_source(sound: Example, rng: Random) -> list[Example]:
    """A real answer, and the same after one claim's sources have been cut from the context."""

    def stems(line: str) -> set[str]:
        return {word[:5] for word in re.findall(r"\w{4,}", line.lower())}

    claims = [
        line for line in read_answer(sound.response).text.splitlines() if len(stems(line)) > 3
    ]
    lines = {line: stems(line) for line in read_passage(sound.context).text.splitlines()}
    if not claims:
        return []
    cut = rng.choice(claims)
    words = stems(cut) - stems(sound.question)
    kept = {line: has for line, has in lines.items() if len(has & words) < max(len(words) / 5, 2)}
    before, after = (set().union(*found.values()) for found in (lines, kept))
    claims = [c for c in claims if c == cut or len(stems(c) & before - after) <= len(stems(c)) / 10]
    if not kept or len(words & before - after) < 0.3 * len(words):
        return []
    marked = "\n\n".join(f"{OPEN}{c}{CLOSE}" if c == cut else c for c in claims)
    wrong = replace(sound, context="\n".join(kept), marked=marked, grounded=False)
    return [replace(sound, marked="\n\n".join(claims)), wrong]


def _asked_about(sound: Example | None, rng: Random) -> list[Example]:
    """An answer with a value or name that only the question gives, and the same unasked."""
    if sound is None:
        return []
    text = sound.marked
    given = [text[a:b] for a, b, _ in values_in(text)] or NAME.findall(text)
    if not given or len(text.split()) < 8:
        return []
    word = rng.choice(given)
    context = sound.context.replace(word, "")
    asked = replace(sound, context=context, question=f"{sound.question} What about {word}?")
    marked = text.replace(word, f"{OPEN}{word}{CLOSE}")
    return [asked, replace(sound, context=context, marked=marked, grounded=False)]


def _bare(sound: Example, other: Example) -> list[Example]:
    """An answer cut to its opening "Yes" or "No", and the same on an unrelated context."""
    if not (word := re.match(r"(Yes|No)\b[,.]", sound.marked)) or other.group == sound.group:
        return []
    wrong = replace(
        sound, context=other.context[:500], marked=f"{OPEN}{word[1]}{CLOSE}", grounded=False
    )
    return [replace(sound, marked=word[1]), wrong]


def _twins(text: Example, donor: Example, rng: Random) -> list[Example]:
    """Two like sentences on different things, as in a price list, and an answer that mixes them."""
    lines, other_names = _excerpt(text, rng), NAME.findall(donor.context)
    for line in rng.sample(lines, len(lines)):
        subject = NAME.search(line) or re.search(r"(?<= )[a-z]{6,}", line)
        values = [(a, b) for a, b, _ in values_in(line)]
        if not (subject and values and other_names and len(line.split()) < 30):
            continue
        twin = mixed = line
        moved = rng.sample(values, rng.choice([1, len(values)]))
        for start, end in reversed(values):
            new = other_digits(line[start:end], rng)
            twin = twin[:start] + new + twin[end:]
            if (start, end) in moved and new != line[start:end]:
                mixed = f"{mixed[:start]}{OPEN}{new}{CLOSE}{mixed[end:]}"
        if OPEN in mixed and (name := rng.choice(other_names)) not in line:
            lines.insert(rng.randint(0, len(lines)), twin.replace(subject[0], name))
            sound = replace(text, context=" ".join(lines), marked=line, grounded=True)
            return [sound, replace(sound, marked=mixed, grounded=False)]
    return []


def _from_record(text: Example, rng: Random) -> list[Example]:
    """Some of a JSON context's facts as sentences, and the same with one of them wrong."""
    lines = [line.rpartition(": ")[::2] for line in read_passage(text.context).text.splitlines()]
    facts = [
        (key.lower().split()[-rng.randint(1, 2) :], value)
        for key, value in lines
        if key and len(value) < 30
    ]
    names = [value for _, value in facts if value.istitle() and value.isalpha()]
    right, wrong = [], []
    for words, value in rng.sample(facts, min(rng.randint(1, 4), len(facts))):
        key = " ".join(words)
        has, lacks = rng.choice(_HAS), rng.choice(_LACKS)
        if names and rng.random() < 0.5:  # a sentence that joins two of the record's lines
            subject = f"{rng.choice(['Your', 'The'])} {rng.choice(names)} "
            has, lacks = (text.replace("It ", subject) for text in (has, lacks))
        if value in {"yes", "no"}:
            true, false = (has, lacks) if value == "yes" else (lacks, has)
            right.append(true.format(key))
            wrong.append(false.format(f"{OPEN}{key}{CLOSE}"))
        elif value == "unknown":
            right.append("")
            wrong.append(rng.choice([has, lacks]).format(f"{OPEN}{key}{CLOSE}"))
        else:
            new, states = other_digits(value, rng), rng.choice(_STATES)
            new = new if new != value else rng.choice(["Ashford", "pending", "Lyon", "Acme"])
            right.append(states.format(key, value))
            wrong.append(states.format(key, f"{OPEN}{new}{CLOSE}"))
    if not any(right):
        return []
    sound = replace(text, marked="\n\n".join(filter(None, right)), grounded=True)
    marked = "\n\n".join(filter(None, [*right[:-1], wrong[-1]]))
    return [sound, replace(sound, marked=marked, grounded=False)]
