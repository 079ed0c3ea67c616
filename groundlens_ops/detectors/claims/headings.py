"""Tells headings, labels and lead-ins, which only name a topic, from statements."""

import re

from groundlens_ops.detectors.claims import vocabulary
from groundlens_ops.detectors.claims.vocabulary import word_set, words_of

_LONGEST_LABEL, _LONGEST_HEADING = 6, 12  # in words
_VALUE = re.compile(r"[\d$€£¥%@]")
# Numbers that count the answer's own parts or words, or point to a source.
_OWN_NUMBER = re.compile(
    r"\b(?:(?:step|option|method|part|tip|passages?|sources?|documents?|question|review|point) #?"
    r"(?:\d{1,2}(?:(?:,| and|, and| &) \d\b){0,5}|one|two|three)\b"
    r"|(?:\d{1,4}|two|three|four|five)[ -]"
    r"(?:words?|sentences?|bullet|steps|ways|methods|key|main)\b)"
)
_STEP = re.compile(
    r"(?:(?:step|schritt|paso|étape|passo) ?\d{1,2} ?(?:[:.)–—-]|$)|\(?\d{1,2}\)(?= )"
    r"|1\.(?= +[^\W\d])|\(?[a-h]\)(?= +\S)|[-*+–·](?= +[^\W\d])) *",
    re.IGNORECASE,
)
_LABEL = re.compile(
    r"((?:[^:： ]{1,40}+ ){0,5}?[^:： ]{1,40}+)(?: ?:(?= )|：| [–—-](?= [^\s\d])) *"
)
_ANNOUNCEMENT = re.compile(
    r"^(?:here|below|the following)\b|\b(?:follow(?:ing)?|these|the)(?: \w+)? steps\b"
    r"|\b(?:as follows|the following|includes?|including|are|is|how)$"
)
_QUESTION_WORDS = word_set("how what why when where who which")
_ENGLISH = word_set("the of and for from to with on about at by vs include includes how")
_TITLE_LABEL = re.compile(r"summary|overview|\d")


def has_value(text: str) -> bool:
    """Return whether a text in lower case gives a number, an amount or an email address."""
    if not _VALUE.search(text) and vocabulary.NUMBERS.isdisjoint(words_of(text)):
        return False
    text = _OWN_NUMBER.sub("", text)
    return bool(_VALUE.search(text)) or not vocabulary.NUMBERS.isdisjoint(words_of(text))


def is_statement(text: str) -> bool:
    """Return whether a text in lower case has a value or a verb."""
    return has_value(text) or has_verb(text)


def has_verb(text: str) -> bool:
    """Return whether a text in lower case has a verdict such as "no", or a verb after a subject."""
    words = words_of(text)
    if not words or words[0] in _QUESTION_WORDS:
        return False
    if not vocabulary.VERDICTS.isdisjoint(words):
        return True
    return any(
        (
            word in vocabulary.COMMON_VERBS
            and before not in vocabulary.BEFORE_NOUNS
            and after not in ("and", "or", "of")
        )
        or (word.endswith("ed") and after in vocabulary.AFTER_VERBS)
        for before, word, after in zip(words, words[1:], words[2:], strict=False)
    )


def is_topic(heading: str) -> bool:
    """Return whether a heading only names what follows."""
    words = heading.split()
    if len(words) > _LONGEST_HEADING or not _is_short_if_unspaced(heading):
        return False
    # Verbs are known only in English, so what may be a sentence in another language is no topic.
    in_lower_case = [word for word in words if word.islower()]
    if len(words) > 3 and in_lower_case and _ENGLISH.isdisjoint(in_lower_case):
        return False
    return not heading.endswith((".", "。")) and not is_statement(heading.lower())


def is_title(heading: str) -> bool:
    """Return whether a heading is a topic, and not a value with its label: "Carrier: DHL"."""
    label, _, value = heading.partition(": ")
    return is_topic(heading) and (not value or bool(_TITLE_LABEL.search(label.lower())))


def is_lead_in(sentence: str) -> bool:
    """Return whether a sentence that ends in a colon only announces what follows."""
    sentence = sentence.lower().rstrip(":： ")
    words = words_of(sentence)
    if len(words) <= _LONGEST_LABEL and is_topic(sentence):
        return True
    if has_value(sentence) or not vocabulary.NEGATIONS.isdisjoint(words):
        return False
    announcement = _ANNOUNCEMENT.search(sentence)
    if not announcement:
        return False
    return announcement.start() == 0 or not is_statement(sentence[: announcement.start()])


def step_number_end(line: str, start: int) -> int:
    """Return where "Step 2:", "b)" or a bullet at `start` ends, or `start` if there is none."""
    step = _STEP.match(line, start)
    return step.end() if step else start


def find_label(sentence: str) -> tuple[int, int]:
    """Return where the label of "Late fee: 15 euros" ends and its text starts, or (0, 0)."""
    label = _LABEL.match(sentence)
    if not label or label.end() == len(sentence):
        return 0, 0
    return (label.end(1), label.end()) if is_topic(label[1]) else (0, 0)


def _is_short_if_unspaced(text: str) -> bool:
    """In a script without spaces, about two characters make a word."""
    return text.isascii() or sum(character >= "\u0e00" for character in text) <= _LONGEST_HEADING
