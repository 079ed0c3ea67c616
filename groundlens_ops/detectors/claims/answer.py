"""Reads an answer as the claims that it makes."""

from groundlens_ops.detectors.claims import citations, headings, vocabulary
from groundlens_ops.detectors.claims.clauses import names_the_answer
from groundlens_ops.detectors.claims.lines import LineWriter
from groundlens_ops.detectors.claims.markdown import Kind, plain_lines
from groundlens_ops.detectors.claims.reading import Reading
from groundlens_ops.detectors.claims.reasoning import blank_reasoning
from groundlens_ops.detectors.claims.sentences import split_sentences
from groundlens_ops.detectors.claims.talk import claimed_parts


def read_answer(response: str) -> Reading:
    """Return what an answer claims, one sentence a line. The text is empty if it claims nothing."""
    plain, kinds = plain_lines(blank_reasoning(response))
    claims = _Claims()
    offset = 0
    for line, kind in zip(plain.text.split("\n"), kinds, strict=True):
        if line:
            claims.add_line(line, offset, kind)
        offset += len(line) + 1
    claims.restore_lone_headings()
    return Reading.from_pieces(claims.pieces, plain, claims.labels)


class _Claims(LineWriter):
    """Collects the claims of an answer's plain lines."""

    def __init__(self) -> None:
        super().__init__()
        self._headings: list[tuple[str, int]] = []
        self._has_refused = self._in_sources = False

    def add_line(self, written: str, offset: int, kind: Kind) -> None:
        """Add the claims of a line that starts at `offset` in the plain text."""
        if kind is Kind.CODE:
            self.write(written, offset, [(0, len(written))])
            return
        if self._lists_sources(written, kind):
            return
        line = citations.blank_citations(written)
        start = headings.step_number_end(line, len(line) - len(line.lstrip()))
        line, offset = line[start:].rstrip(), offset + start
        if kind is Kind.ROW:
            self.write(line, offset, [(0, len(line))], headings.find_label(line)[0])
        elif kind is Kind.FIELD:
            key, _, value = line.partition(": ")
            self._add_labelled(line, offset, len(key), len(line) - len(value))
        elif kind is Kind.HEADING and headings.is_topic(line):
            self._set_aside(line, offset)
        else:
            for start, end in split_sentences(line):
                self._add_sentence(line[start:end], offset + start)

    def restore_lone_headings(self) -> None:
        """Take the headings as the claims if they head nothing, not even a refusal."""
        if not self.pieces and not self._has_refused:
            for heading, offset in self._headings:
                self.write(heading, offset, claimed_parts(heading))

    def _lists_sources(self, line: str, kind: Kind) -> bool:
        """Return whether a line is "Sources:", or an entry after or under that."""
        label_end = citations.sources_label_end(line)
        entry = line[label_end:].strip()
        if label_end and not entry:
            self._in_sources = True
            return True
        if not label_end and (kind is Kind.HEADING or not self._in_sources):
            self._in_sources = False
            return False
        if citations.is_reference(entry):
            return not headings.has_verb(citations.blank_citations(entry).lower())
        # As the whole answer, "Sources: oranges" may well say where vitamin C is found.
        return bool(self.pieces or self._has_refused) and not headings.has_verb(entry.lower())

    def _add_sentence(self, sentence: str, offset: int) -> None:
        if sentence.endswith((":", "：")):
            parts = claimed_parts(sentence)
            claimed = " ".join(sentence[start:end] for start, end in parts)
            if headings.is_lead_in(claimed) or names_the_answer(claimed):
                self._note_refusal(sentence)
            else:
                self.write(sentence, offset, parts)
        elif not (self.pieces and self._lists_sources_inline(sentence)):
            self._add_labelled(sentence, offset, *headings.find_label(sentence))

    def _lists_sources_inline(self, sentence: str) -> bool:
        return bool(citations.sources_label_end(sentence)) and self._lists_sources(
            sentence, Kind.PROSE
        )

    def _add_labelled(self, sentence: str, offset: int, label_end: int, text_start: int) -> None:
        parts = claimed_parts(sentence[text_start:])
        if not parts:
            self._note_refusal(sentence)
            return
        parts = [(start + text_start, end + text_start) for start, end in parts]
        label = sentence[:label_end]
        if label and not names_the_answer(label) and claimed_parts(label) == [(0, label_end)]:
            self.write(sentence, offset, [(0, text_start), *parts], label_end)
        else:
            self.write(sentence, offset, parts)

    def _set_aside(self, heading: str, offset: int) -> None:
        if not names_the_answer(heading):
            self._headings.append((heading, offset))

    def _note_refusal(self, sentence: str) -> None:
        if not vocabulary.NEGATIONS.isdisjoint(vocabulary.words_of(sentence.lower())):
            self._has_refused = True
