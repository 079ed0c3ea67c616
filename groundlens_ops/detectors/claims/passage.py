"""Reads a passage of the context: prose as sentences, and JSON as facts."""

import re

from groundlens_ops.detectors.claims.facts import passage_facts
from groundlens_ops.detectors.claims.literals import parse_literal
from groundlens_ops.detectors.claims.reading import Piece, Reading
from groundlens_ops.detectors.claims.sentences import sentence_lines

# How many characters, such as "Tool result:", may come before an object.
_LONGEST_PREFIX = 200
_OBJECT_START = re.compile(r"""[{\[](?:\s*["']|(?<=\[)\s*[\[{(]|(?<=\{)\s*\d+:)""")
_FENCE = re.compile(r"```[a-z]*")


def read_passage(passage: str) -> Reading:
    """Return a passage with one sentence a line, or one fact a line where it is JSON.

    JSON Lines and Python literals count as JSON. Broken JSON is read as prose.
    """
    pieces: list[Piece] = []
    position = 0
    while opening := _OBJECT_START.search(passage, position, position + _LONGEST_PREFIX):
        parsed = parse_literal(passage, opening.start())
        if not parsed:
            break
        values, end = parsed
        is_one_of_many = (
            position > 0
            or passage[opening.start()] == "["
            or bool(_OBJECT_START.search(passage, end, end + _LONGEST_PREFIX))
        )
        pieces += _beside_object(passage, position, opening.start())
        pieces += passage_facts(passage, values, is_one_of_many)
        position = end
    if position:
        pieces += _beside_object(passage, position, len(passage))
    else:
        pieces = sentence_lines(passage)
    return Reading.from_pieces(pieces[:-1] + _without_break(pieces[-1:]))


def _beside_object(passage: str, start: int, end: int) -> list[Piece]:
    prose = _FENCE.sub(lambda fence: " " * len(fence[0]), passage[start:end])
    return sentence_lines(prose, start)


def _without_break(pieces: list[Piece]) -> list[Piece]:
    return [(text[:-1], start, end) for text, start, end in pieces]
