"""Reads an answer as the claims that it makes, and a passage as the facts that it gives.

reading.py      the result: plain text, one sentence a line, with offsets into the original
answer.py       reads an answer, through the modules below
reasoning.py    removes reasoning blocks
markdown.py     turns markdown into plain lines
citations.py    blanks citations, URLs, HTML tags and emoji
sentences.py    splits text into sentences, in any script
headings.py     tells headings, labels and lead-ins from statements
talk.py         finds the clauses that only talk about the conversation or the sources
clauses.py      judges one clause, by refusals.py, frames.py, smalltalk.py and languages.py
vocabulary.py   the English words that those share
lines.py        writes what is left
passage.py      reads a passage
literals.py     parses JSON and Python literals, with offsets
facts.py        writes their values as lines
echo.py         whether an answer only gives the question back
"""

from groundlens_ops.detectors.claims.answer import read_answer
from groundlens_ops.detectors.claims.echo import is_echo
from groundlens_ops.detectors.claims.passage import read_passage
from groundlens_ops.detectors.claims.reading import Reading
from groundlens_ops.detectors.claims.reasoning import without_reasoning

# Raise this whenever a text would be read differently, so that stored results count as outdated.
READING_VERSION = 1

__all__ = [
    "READING_VERSION",
    "Reading",
    "is_echo",
    "read_answer",
    "read_passage",
    "without_reasoning",
]
