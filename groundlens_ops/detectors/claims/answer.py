"""Reads an answer as the claims that it makes."""

import re

from groundlens_ops.detectors.claims import citations, frames, headings, vocabulary
from groundlens_ops.detectors.claims.clauses import names_the_answer
from groundlens_ops.detectors.claims.lines import LineWriter
from groundlens_ops.detectors.claims.markdown import Kind, plain_lines
from groundlens_ops.detectors.claims.reading import Piece, Reading
from groundlens_ops.detectors.claims.reasoning import blank_reasoning
from groundlens_ops.detectors.claims.sentences import split_sentences
from groundlens_ops.detectors.claims.talk import claimed_parts, has_cue

# In characters: a heading such as "Pro plan", and a line under it such as "$49 a month".
_LONGEST_OWNER, _LONGEST_FRAGMENT = 30, 50
_BOOKKEEPING = re.compile(
    r"\(?[Ww]ord [Cc]ount: \d+(?: words)?[).]{0,2}|\(\d+ words\)"
    r"|Confidence: (?i:high|medium|low)\.?"
)


def read_answer(response: str) -> Reading:
    """Return what an answer claims, one sentence a line. The text is empty if it claims nothing."""
    plain, kinds = plain_lines(blank_reasoning(response))
    claims = _Claims(plain.text.strip())
    offset = 0
    for line, kind in zip(plain.text.split("\n"), kinds, strict=True):
        if line:
            claims.add_line(line, offset, kind)
        offset += len(line) + 1
    claims.restore_lone_headings()
    return Reading.from_pieces(claims.pieces, plain, claims.labels)


class _Claims(LineWriter):
    """Collects the claims of an answer's plain lines."""

    def __init__(self, answer: str) -> None:
        super().__init__()
        self._answer = answer
        self._headings: list[tuple[str, int]] = []
        self._owner: Piece | None = None  # the heading that the next values belong to
        self._has_refused = self._in_sources = self._has_signed_off = False

    def add_line(self, written: str, offset: int, kind: Kind) -> None:
        """Add the claims of a line that starts at `offset` in the plain text."""
        if kind is Kind.CODE:
            self.write(written, offset, [(0, len(written))])
            return
        self._in_sources = self._is_source(written, self._in_sources and kind is Kind.PROSE)
        if self._in_sources or self._frames_letter(written):
            return
        line = citations.blank_citations(written)
        start = headings.step_number_end(line, len(line) - len(line.lstrip()))
        line, offset = line[start:].rstrip(), offset + start
        if kind is Kind.FIELD and ": " in line:
            self._add_labelled(line, offset, line.index(": "), line.index(": ") + 2)
        elif kind is Kind.ROW:
            self._owner = None
            self._add_labelled(line, offset, *headings.find_label(line))
        elif kind is Kind.HEADING and headings.is_title(line):
            self._set_owner(line, offset)
            self._set_aside(line, offset)
        else:
            for start, end in split_sentences(line):
                self._add_sentence(line[start:end], offset + start)

    def restore_lone_headings(self) -> None:
        """Take the headings as the claims if they head nothing, not even a refusal."""
        if not self.pieces and not self._has_refused:
            for heading, offset in self._headings:
                self.write(heading, offset, claimed_parts(heading))

    def _frames_letter(self, line: str) -> bool:
        """Return whether a line is "Dear Sam,", "Kind regards," or a name under that."""
        if len(line) > _LONGEST_FRAGMENT:
            return False
        line = line.strip().lower()
        if frames.SIGN_OFF.fullmatch(line):
            self._has_signed_off = True
            return True
        if self._has_signed_off:
            return ":" not in line and headings.is_topic(line.title())
        return bool(frames.SALUTATION.fullmatch(line))

    def _is_source(self, line: str, follows_source: bool) -> bool:
        """Return whether a line is "Sources:", or an entry after or under that."""
        label_end = citations.sources_label_end(line)
        if not (label_end or follows_source):
            return False
        entry = line[label_end:].strip()
        if headings.has_verb(citations.blank_citations(entry).lower()):
            return False
        if not entry or citations.is_reference(entry):
            return True
        # As the whole answer, "Sources: oranges" may well say where vitamin C is found.
        follows_answer = bool(self.pieces) or self._has_refused
        return follows_answer and (label_end > 0 or not entry.endswith((".", "。")))

    def _add_sentence(self, sentence: str, offset: int) -> None:
        if sentence.endswith((":", "：")):
            self._add_lead_in(sentence, offset)
        elif len(sentence) < len(self._answer) and frames.ASSENT.fullmatch(sentence[:-1].lower()):
            return
        elif not (_BOOKKEEPING.fullmatch(sentence) or self._is_source(sentence, False)):
            self._add_labelled(sentence, offset, *headings.find_label(sentence))

    def _add_lead_in(self, sentence: str, offset: int) -> None:
        parts = claimed_parts(sentence)
        claimed = " ".join(sentence[start:end] for start, end in parts)
        self._owner = None
        if not claimed or names_the_answer(claimed):
            self._note_refusal(sentence)
        elif headings.is_lead_in(claimed):
            self._set_owner(sentence, offset)
        else:
            self.write(sentence, offset, parts)

    def _add_labelled(self, sentence: str, offset: int, label_end: int, text_start: int) -> None:
        label, text = sentence[:label_end], sentence[text_start:]
        parts = [(start + text_start, end + text_start) for start, end in claimed_parts(text)]
        if not parts:
            self._note_refusal(sentence)
            if label and sentence[label_end] == " ":  # "Paris - hope that helps"
                self._set_aside(label, offset)
            return
        if len(text) > _LONGEST_FRAGMENT:
            self._owner = None
        is_value = (
            self._owner and headings.has_value(text.lower()) and not headings.has_verb(text.lower())
        )
        owner = self._owner if is_value else None
        if label and not _is_talk(label):
            self.write(sentence, offset, [(0, text_start), *parts], label_end, owner)
        else:
            self.write(sentence, offset, parts, owner=owner)

    def _set_owner(self, heading: str, offset: int) -> None:
        name = heading.rstrip(":： ")
        is_owner = 0 < len(name) <= _LONGEST_OWNER and "," not in name and not _is_talk(name)
        self._owner = (name, offset, offset + len(name)) if is_owner else None

    def _set_aside(self, heading: str, offset: int) -> None:
        if not names_the_answer(heading):
            self._headings.append((heading, offset))

    def _note_refusal(self, sentence: str) -> None:
        if not vocabulary.NEGATIONS.isdisjoint(vocabulary.words_of(sentence.lower())):
            self._has_refused = True


def _is_talk(label: str) -> bool:
    """Return whether a label, such as "Note" or "From passage 2", names nothing in the world."""
    if names_the_answer(label):
        return True
    return has_cue(label.lower()) and claimed_parts(label) != [(0, len(label))]
