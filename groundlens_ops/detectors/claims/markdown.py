"""Turns an answer's markdown or JSON into plain lines, each of a known kind."""

import html
import re
from enum import Enum, auto
from typing import Any

import pyromark

from groundlens_ops.detectors.claims.citations import is_citation_link
from groundlens_ops.detectors.claims.facts import answer_facts
from groundlens_ops.detectors.claims.literals import parse_literal
from groundlens_ops.detectors.claims.reading import Piece, Reading

_OPTIONS = pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_TASKLISTS
_MARKUP = re.compile(r"[\n\r*_`#|<\[&\\]")
_BLOCK_MARKER = re.compile(r"\s*(?:[-+>]|\d+[.)])\s")
_SURROGATE = re.compile("[\ud800-\udfff]")
_JSON_START = re.compile(r"""\s*(?=\{|\[\s*["'{\[])""")
_HTML_PART = re.compile(
    r"(?P<end>\n|\r|<br ?/?>|</(?:p|div|li|tr|h\d)>)|(?P<entity>&#?\w{1,8};)|[^\n\r<&]+|."
)
_ITEM_NUMBER = re.compile(rb"\d+(?=[.)])")
_MOST_ITEMS = 99
_PROSE_LANGUAGES = ("markdown", "md", "text", "txt", "plaintext")


class Kind(Enum):
    """What a line was. A `FIELD` is a JSON value after its keys and ": "."""

    PROSE = auto()
    HEADING = auto()
    ROW = auto()
    FIELD = auto()
    CODE = auto()


def plain_lines(response: str) -> tuple[Reading, list[Kind]]:
    """Return a response without its markup, and the kind of each of its lines."""
    if not (_MARKUP.search(response) or _BLOCK_MARKER.match(response) or "{" in response):
        return Reading(response), [Kind.PROSE]
    lines = _Lines(response if response.isascii() else _SURROGATE.sub("\ufffd", response))
    if not lines.add_json(0, len(response)):
        lines.add_markdown()
    return Reading.from_pieces(lines.pieces), [*lines.kinds, Kind.PROSE]


class _Lines:
    """Collects lines from the parser's events, whose offsets are in bytes."""

    def __init__(self, text: str) -> None:
        self.pieces: list[Piece] = []
        self.kinds: list[Kind] = []
        self._text, self._bytes = text, text.encode()
        self._byte = self._character = 0  # one position, in both units
        self._line: list[Piece] = []
        self._header: list[Piece] = []
        self._kind = Kind.PROSE
        self._bold_pieces = 0  # how many pieces at the line's start are bold
        self._opened_at: dict[str, int] = {}
        self._code: list[Piece] | None = None

    def add_json(self, start: int, end: int) -> bool:
        """Add the values in a stretch of the text, if it is nothing but JSON."""
        text, values = self._text, []
        while opening := _JSON_START.match(text, start, end):
            parsed = parse_literal(text, opening.end())
            if not parsed or parsed[1] > end:
                return False
            values += parsed[0]
            start = parsed[1]
        if not values or text[start:end].strip():
            return False
        for label, pieces in answer_facts(text, values):
            self._line, self._kind = label, Kind.FIELD if label else Kind.PROSE
            for piece in pieces:
                self._line.append((piece[0].rstrip("\n"), *piece[1:]))
                if piece[0].endswith("\n"):
                    self._end_line()
            self._line = []
        return True

    def add_markdown(self) -> None:
        """Add all of the text, read as markdown."""
        event: Any
        for event, place in pyromark.events_with_range(self._text, options=_OPTIONS):
            if isinstance(event, str):  # a line break or a rule
                self._end_line()
                continue
            ((name, content),) = event.items()
            if name == "Start" or name == "End":
                tag, detail = (content, None) if isinstance(content, str) else content.popitem()
                handle = self._open if name == "Start" else self._close
                handle(tag, detail, place["start"], place["end"])
            elif isinstance(content, str):
                self._add_text(name, content, self._at(place["start"]), self._at(place["end"]))
        self._end_line()

    def _add_text(self, name: str, text: str, start: int, end: int) -> None:
        if name == "Code":
            margin = max(end - start - len(text), 0) // 2
            start, end = start + margin, end - margin
        if self._code is not None:
            self._code.append((text, start, end))
        elif name == "Html" or name == "InlineHtml" or "\n" in text:
            self._add_html(text, start, end)
        else:
            self._line.append((text, start, end))

    def _add_html(self, text: str, start: int, end: int) -> None:
        for part in _HTML_PART.finditer(text):
            written = html.unescape(part[0]) if part["entity"] else part[0]
            first, last = min(start + part.start(), end), min(start + part.end(), end)
            if not part["end"]:
                self._line.append((written.replace("\n", " "), first, last))
            elif self._kind is Kind.ROW:
                self._line.append((" ", first, last))
            else:
                if part[0].startswith("</h"):
                    self._kind = Kind.HEADING
                self._end_line()

    def _open(self, tag: str, detail: Any, start: int, end: int) -> None:
        if tag in ("Strong", "Emphasis", "Link", "Image"):
            self._opened_at[tag] = len(self._line)
            self._keep_product_sign(tag, start)
        elif tag == "TableCell":
            if self._line:
                is_second = len(self._line) == self._opened_at.get("first cell")
                self._line.append((": " if is_second else " | ", self._at(start), self._at(start)))
        else:
            self._end_line()
            self._opened_at[tag] = len(self.kinds)
            if tag == "Heading":
                self._kind = Kind.HEADING
            elif tag in ("TableRow", "TableHead"):
                self._kind = Kind.ROW
                self._opened_at.pop("first cell", None)
            elif tag == "CodeBlock":
                is_prose = detail == "Indented" or detail["Fenced"] in _PROSE_LANGUAGES
                self._code = None if is_prose else []
            elif tag == "List" and detail is not None:
                self._keep_leading_number(detail, start, end)

    def _close(self, tag: str, detail: Any, start: int, end: int) -> None:
        opened_at = self._opened_at.get(tag, 0)
        if tag in ("Strong", "Emphasis"):
            self._keep_product_sign(tag, end - 1)
            if tag == "Strong" and opened_at == 0:
                self._bold_pieces = len(self._line)
        elif tag in ("Link", "Image"):
            words = "".join(piece[0] for piece in self._line[opened_at:])
            before = self._line[opened_at - 1][0] if 0 < opened_at <= len(self._line) else ""
            if tag == "Image" or is_citation_link(words, before):
                del self._line[opened_at:]
        elif tag == "TableCell":
            self._opened_at.setdefault("first cell", len(self._line))
        elif tag == "TableHead":
            self._header, self._line = self._line, []
        elif tag == "Table" and len(self.kinds) == opened_at:
            self._line = self._header
            self._end_line()
        elif tag == "CodeBlock" and self._code is not None:
            self._add_code(self._code)
        else:
            self._end_line()
            # A bold list item with nothing under it heads nothing.
            if tag == "Item" and len(self.kinds) == opened_at + 1:
                self.kinds[-1] = Kind.PROSE

    def _add_code(self, code: list[Piece]) -> None:
        self._code = None
        if code and not self.add_json(code[0][1], code[-1][2]):
            for text, start, end in code:
                for line in re.finditer(r"[^\n]+", text):
                    self._line = [
                        (line[0], min(start + line.start(), end), min(start + line.end(), end))
                    ]
                    self._kind = Kind.CODE
                    self._end_line()

    def _keep_leading_number(self, number: int, start: int, end: int) -> None:
        """Keep the number of "42." or "1990. It was a good year", which only look like lists."""
        digits = _ITEM_NUMBER.search(self._bytes, start, end)
        if digits and (
            (number > _MOST_ITEMS or (number > 1 and not self.kinds))
            or not self._bytes[digits.end() + 1 : end].strip()
        ):
            first, last = self._at(digits.start()), self._at(digits.end() + 1)
            self._line += [(self._text[first:last], first, last), (" ", last, last)]

    def _keep_product_sign(self, tag: str, byte: int) -> None:
        """Keep the stars of "2*3*4", without which it would be one number."""
        if tag == "Emphasis" and self._bytes[max(byte - 1, 0) : byte + 2 : 2].isdigit() and byte:
            self._line.append(("*", self._at(byte), self._at(byte) + 1))

    def _end_line(self) -> None:
        if self._line:
            is_bold = self._kind is Kind.PROSE and self._bold_pieces == len(self._line)
            self.kinds.append(Kind.HEADING if is_bold else self._kind)
            end = self._line[-1][2]
            self.pieces += [*self._line, ("\n", end, end)]
        self._line, self._kind, self._bold_pieces = [], Kind.PROSE, 0

    def _at(self, byte: int) -> int:
        """Return a byte's offset in characters. Each call counts on from the call before."""
        if len(self._bytes) == len(self._text):
            return byte
        if byte >= self._byte:
            self._character += len(self._bytes[self._byte : byte].decode())
        else:
            self._character -= len(self._bytes[byte : self._byte].decode())
        self._byte = byte
        return self._character
