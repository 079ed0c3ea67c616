"""Writes the values of JSON and Python literals as lines such as "plans Pro price: 49 USD"."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

from groundlens_ops.detectors.claims.literals import Value, unescape
from groundlens_ops.detectors.claims.reading import Piece, Reading
from groundlens_ops.detectors.claims.sentences import sentence_lines
from groundlens_ops.detectors.claims.vocabulary import word_set

# Keys and names are repeated on many lines, so their length in characters is bounded.
_LONGEST_KEY, _LONGEST_NAME = 50, 40
_MOST_VALUES_OF_A_NAMED_RECORD = 20
_CONSTANTS = {"true": "yes", "false": "no", "null": "unknown", "none": "unknown", "nan": "unknown"}
_NAMING_KEYS = word_set("name title plan product item label tier model sku")
_UNITS = {
    **{unit: unit.upper() for unit in word_set("usd eur gbp jpy chf cad aud inr cny kb mb gb tb")},
    **{
        unit: unit
        for unit in word_set(
            "cents pence dollars euros percent ms milliseconds seconds minutes hours days weeks "
            "months years bytes mm cm km meters metres miles inches feet mg kg grams lb lbs oz "
            "ml liters litres celsius fahrenheit mph kwh"
        )
    },
    **{"pct": "percent", "sec": "seconds", "secs": "seconds", "mins": "minutes", "hrs": "hours"},
}
_WORD_BREAK = re.compile(r"[_\s:]+|(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_BOOKKEEPING = re.compile(
    r"(?:finish|stop) reason|(?:\w+ )?(?:confidence|citations?|sources?|references?)(?: \w+)?"
    r"|reasoning|thoughts?|thinking|metadata|meta|usage|\w+ tokens|logprobs|role|latency(?: ms)?"
    r"|(?:request|trace|session|conversation|message|chunk|doc|document|passage) ids?|intent"
    r"|(?:follow ?up|suggested|related) questions?|question|query"
)
# Beside an answer these describe the reply, but without one they may be what was asked for.
_BOOKKEEPING_BESIDE_AN_ANSWER = word_set(
    "id model object created timestamp status type index score language lang version"
)
_ANSWER_KEYS = word_set(
    "answer response reply text content message output result summary completion"
)


def passage_facts(text: str, values: list[Value], is_one_of_many: bool) -> list[Piece]:
    """Return a line for each value. `is_one_of_many` says that other objects stand beside this."""
    pieces: list[Piece] = []
    for record, group in groupby(values, key=lambda value: value.record):
        fields = list(group)
        in_list = record >= 0 and (is_one_of_many or record != values[0].record or _nested(fields))
        name = _record_name(text, fields) if in_list else None
        for value in fields:
            lines = _value_lines(text, value)
            if lines:
                pieces += _key_path(value, text, None if value is name else name)
                pieces += lines
    return pieces


def answer_facts(text: str, values: list[Value]) -> Iterator[tuple[list[Piece], list[Piece]]]:
    """Yield the (label, text) of each value that is not bookkeeping. The label may be empty."""
    paths = [[_key_words(key[0])[0].lower() for key in value.keys] for value in values]
    answers = [not path or path[-1].rpartition(" ")[2] in _ANSWER_KEYS for path in paths]
    has_answer = any(answers)
    for value, path, is_answer in zip(values, paths, answers, strict=True):
        if value.kind == "empty" or any(map(_BOOKKEEPING.fullmatch, path)):
            continue
        if has_answer and path and path[-1] in _BOOKKEEPING_BESIDE_AN_ANSWER:
            continue
        lines = _value_lines(text, value)
        if value.kind == "constant" and (not is_answer or lines[0][0] == "unknown"):
            continue
        yield [] if is_answer else _key_path(value, text, None), lines


def _nested(fields: list[Value]) -> bool:
    return len(fields[0].keys) > 1


def _record_name(text: str, fields: list[Value]) -> Value | None:
    """Return the value that names a small record: one under a naming key, or a first short text."""
    if len(fields) > _MOST_VALUES_OF_A_NAMED_RECORD:
        return None
    names = [
        value
        for value in fields
        if value.kind == "string" and value.keys and 0 < value.end - value.start <= _LONGEST_NAME
    ]
    for value in names:
        if _key_words(value.keys[-1][0])[0].rpartition(" ")[2].lower() in _NAMING_KEYS:
            return value
    return next((value for value in names if text[value.start].isalpha()), None)


def _key_path(value: Value, text: str, name: Value | None) -> list[Piece]:
    """Return the words before a value, ending in ": "."""
    pieces = []
    for key, start, end in value.keys:
        words, unit = _key_words(key)
        if unit and value.kind == "number":
            words = words.rpartition(" ")[0].removesuffix(" in") or words
        pieces.append((words + " ", start, end))
    if pieces:
        words, start, end = pieces.pop()
        if name:
            pieces.append((_decoded(text[name.start : name.end]) + " ", name.start, name.end))
        pieces += [(words[:-1], start, end), (": ", end, end)]
    return pieces


def _value_lines(text: str, value: Value) -> list[Piece]:
    keys, kind, start, end, _ = value
    written = text[start:end]
    if kind == "string":
        if "\\" not in written:
            return sentence_lines(written, start)
        return _escaped_lines(Reading.from_pieces(unescape(written, start)))
    if kind == "constant":
        written = _CONSTANTS[written.lower()]
    elif kind == "empty":
        written = "none"
    unit = _key_words(keys[-1][0])[1] if kind == "number" and keys else ""
    return [(written, start, end), (f" {unit}\n" if unit else "\n", end, end)]


def _escaped_lines(string: Reading) -> list[Piece]:
    """Return a decoded string's sentences, cut at its escapes so that offsets stay exact."""
    pieces: list[Piece] = []
    parts, part, part_start = string.pieces, 0, 0
    for sentence, start, end in sentence_lines(string.text)[::2]:
        position = start
        while position < end:
            while part_start + len(parts[part][0]) <= position:
                part_start += len(parts[part][0])
                part += 1
            decoded, first, last = parts[part]
            stop = min(end, part_start + len(decoded))
            if len(decoded) == last - first:
                first, last = first + position - part_start, first + stop - part_start
            pieces.append((sentence[position - start : stop - start], first, last))
            position = stop
        pieces.append(("\n", pieces[-1][2], pieces[-1][2]))
    return pieces


def _key_words(key: str) -> tuple[str, str]:
    """Return a key as words, and the unit that it ends in, if any."""
    return _short_key_words(key[:_LONGEST_KEY])


@lru_cache(maxsize=4096)
def _short_key_words(key: str) -> tuple[str, str]:
    words = [word for word in _WORD_BREAK.split(_decoded(key)) if word]
    return " ".join(words), _UNITS.get(words[-1].lower(), "") if words else ""


def _decoded(written: str) -> str:
    return " ".join(Reading.from_pieces(unescape(written)).text.split())
