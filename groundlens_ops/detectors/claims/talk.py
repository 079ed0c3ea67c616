"""Finds what a sentence claims, by dropping the clauses that are only talk.

Talk is about the conversation, the speaker or the sources: refusals, courtesies, questions to the
user, referrals and attributions. A clause is talk if it fits a frame, or if all its words are
words of talk. Any other clause is a claim.
"""

import re
from enum import Enum, auto

from groundlens_ops.detectors.claims import frames, languages, vocabulary
from groundlens_ops.detectors.claims.headings import has_value, is_statement
from groundlens_ops.detectors.claims.reading import Range
from groundlens_ops.detectors.claims.vocabulary import words_of

# In characters. Talk is short, and the limit bounds the time to match.
_LONGEST_CLAUSE = 400
# Most sentences are long and have none of these words, so their clauses need not be looked at.
_CUES = (
    vocabulary.SPEAKER
    | vocabulary.SOURCES
    | vocabulary.COURTESIES
    | vocabulary.NEGATIONS
    | languages.CUES
    | frozenset(
        "here here's below summary question questions let let's feel contact contacting consult "
        "consulting reach refer support website note noting ai provided impossible difficult "
        "we details talk speak check ask".split()
    )
)
_SHORT_SENTENCE = 6  # words
_UNSPACED = re.compile("[\u4e00-\u9fff]")
_BREAK = re.compile(
    r"[,;:](?: +|$)(?!\d\b(?:,| and| &))|[，；：]|—| [–-] | \(|(?<=[\u4e00-\u9fff])(?=但|不过|可能是)"
    r"| (?=(?:but|and(?! (?:passage )?\d\b)|because|although|though|however|except|other than|apart from"
    rf"|besides|beyond(?= th(?:at|e fact))|since|so(?= \w+ \w)|{languages.TURNS}) )"
)
_TURN = re.compile(
    r"(?:but|because|although|though|however|except|other than|apart from|besides|beyond|since|so|which"
    rf"|only|just|instead|yet|as|it|they|he|she|i|you|{languages.TURNS})\b|但|不过|可能"
)
_SIGNS = " \t.,;:!?…()*_~-–—¡。！？，：；"


class _Role(Enum):
    CLAIM = auto()
    TALK = auto()
    TALK_WITH_TOPIC = auto()  # its topic may go on, as in "... fees, taxes, or refunds"
    ATTRIBUTION = auto()
    DEPENDENT = auto()  # claims nothing unless the rest of the sentence does


def claimed_parts(sentence: str) -> list[Range]:
    """Return the stretches of a sentence that claim something, in order."""
    # Both replacements keep the length, which "İ".lower() would not.
    lower = sentence.replace("İ", "i").replace("’", "'").lower()
    words = words_of(lower)
    is_question = lower.rstrip(" )").endswith(("?", "？"))
    if not (
        is_question
        or len(words) <= _SHORT_SENTENCE
        or not _CUES.isdisjoint(words)
        or (not lower.isascii() and _UNSPACED.search(lower))
    ):
        first, comma, _ = lower[:20].partition(", ")
        is_filler = comma and (frames.FILLER.fullmatch(first) or frames.ASSENT.fullmatch(first))
        return [(len(first) + 2 if is_filler else 0, len(sentence))]
    clauses = _clauses(lower)
    roles = _roles(lower, clauses, is_question)
    if _Role.CLAIM not in roles and set(roles) != {_Role.DEPENDENT}:
        return []
    parts: list[Range] = []
    follows_claim = False
    for (start, end), role in zip(clauses, roles, strict=True):
        is_claim = role in (_Role.CLAIM, _Role.DEPENDENT)
        if is_claim and follows_claim:
            parts[-1] = (parts[-1][0], _claim_end(lower, start, end))
        elif is_claim:
            parts.append((_claim_start(lower, start, end), _claim_end(lower, start, end)))
        follows_claim = is_claim
    return [(start, end) for start, end in parts if start < end]


def is_about_the_answer(text: str) -> bool:
    """Return whether a text, such as "Short answer" or "Summary in 80 words", names the reply."""
    words = [word for word in words_of(text.lower()) if not word.isdecimal()]
    rest = set(words) - vocabulary.ABOUT_THE_ANSWER
    return (
        rest <= vocabulary.TALK
        and rest.isdisjoint(vocabulary.NEGATIONS)
        and not _NAMES_OF_THE_ANSWER.isdisjoint(words)
        and not has_value(text.lower().replace("count", "words").replace("words:", "step"))
    )


_NAMES_OF_THE_ANSWER = frozenset(
    "summary summarized summarised overview answer response conclusion note explanation "
    "takeaways words word dr".split()
)


def _clauses(sentence: str) -> list[Range]:
    clauses, start = [], 0
    for gap in _BREAK.finditer(sentence):
        if sentence[start : gap.start()].strip(_SIGNS) and gap.end() < len(sentence):
            clauses.append((start, gap.start()))
            start = gap.end()
    return [*clauses, (start, len(sentence))]


def _roles(sentence: str, clauses: list[Range], is_question: bool) -> list[_Role]:
    roles: list[_Role] = []
    has_claim = is_quoting = is_asking = False
    previous_end = 0
    for start, end in clauses:
        clause = " ".join(sentence[start:end].split()).strip(_SIGNS)
        gap, previous_end = sentence[previous_end:start].strip(), end
        bare = clause[_end_of(frames.CONNECTIVE, clause) :]
        is_asking = is_asking or (is_question and bool(frames.QUESTION.match(bare)))
        if is_quoting or len(clause) > _LONGEST_CLAUSE:
            role = _Role.CLAIM
        elif is_asking:
            is_asking = not frames.TELLING.search(bare)
            is_question = is_asking
            role = _Role.TALK if is_asking and not has_value(bare) else _Role.CLAIM
        else:
            role = _role(bare, has_claim, is_alone=len(clauses) == 1)
        goes_on = roles[-1:] == [_Role.TALK_WITH_TOPIC] and gap in ("", ",", "(")
        if role is _Role.CLAIM and goes_on and _continues_topic(clause):
            role = _Role.TALK_WITH_TOPIC
        if role is _Role.CLAIM:
            has_claim = True
            is_quoting = is_quoting or '"' in clause or "“" in clause or clause.endswith("said")
        roles.append(role)
    return roles


def _continues_topic(clause: str) -> bool:
    if len(clause) > _LONGEST_CLAUSE or _TURN.match(clause) or is_statement(clause):
        return False
    is_listed = clause.startswith(("or ", "and ", "nor ", "such as ", "including ", "like "))
    return is_listed or (clause.isascii() and len(clause.split()) <= 3)


def _role(clause: str, follows_claim: bool, is_alone: bool) -> _Role:
    """Return the role of a clause in lower case that has no signs or connectives around it."""
    attribution = frames.ATTRIBUTION.search(clause)
    if attribution and attribution.span() == (0, len(clause)):
        return _Role.ATTRIBUTION
    if frames.SILENCE.match(clause) or languages.REFUSAL.match(clause) or _is_missing(clause):
        return _Role.TALK_WITH_TOPIC
    if frames.COURTESY.match(clause) and not has_value(clause):
        return _Role.TALK_WITH_TOPIC
    if follows_claim:
        # Here single words are more likely items of a list, and a referral is an instruction.
        return _Role.TALK if clause.count(" ") > 1 and _has_only_talk(clause) else _Role.CLAIM
    if frames.ASSENT.fullmatch(clause):
        return _Role.CLAIM if is_alone else _Role.TALK
    if frames.FILLER.fullmatch(clause) or languages.COURTESY.fullmatch(clause):
        return _Role.TALK
    if _has_only_talk(clause) or (" " in clause and is_about_the_answer(clause)):
        return _Role.TALK
    if has_value(clause):
        return _Role.CLAIM
    referral = frames.REFERRAL.match(clause)
    if referral and set(words_of(referral["rest"])) <= vocabulary.TALK | vocabulary.REFERRING:
        return _Role.TALK_WITH_TOPIC
    return _Role.DEPENDENT if frames.DEPENDENT.match(clause) else _Role.CLAIM


def _is_missing(clause: str) -> bool:
    """Return whether a clause says that its subject is not in the source."""
    silence = frames.SILENCE_AFTER_TOPIC.search(clause)
    if silence:
        topic = clause[: silence.start()]
        return topic.startswith("whether") or not is_statement(topic)
    return bool(frames.MISSING_INFORMATION.match(clause))


def _has_only_talk(clause: str) -> bool:
    """Return whether all words are words of talk, and some show that the clause is talk."""
    words = set(words_of(clause))
    if not words <= vocabulary.TALK:
        return False
    if not words.isdisjoint(vocabulary.COURTESIES - {"glad", "happy"}):
        return True
    is_personal = not words.isdisjoint(vocabulary.SPEAKER)
    if not words.isdisjoint(vocabulary.HELPING):
        return is_personal or not words.isdisjoint(
            ("question", "questions", "glad", "happy", "else")
        )
    is_about_knowing = not words.isdisjoint(vocabulary.KNOWING | vocabulary.SOURCES)
    return is_about_knowing and not words.isdisjoint(vocabulary.NEGATIONS)


def _claim_start(sentence: str, start: int, end: int) -> int:
    """Return where a claim starts, after "but" or "the passage says that"."""
    if start:
        start = _end_of(frames.CONNECTIVE, sentence, start, end)
    after = _end_of(frames.REPORTING, sentence, start, end)
    return after


def _claim_end(sentence: str, start: int, end: int) -> int:
    """Return where a claim ends, before "according to the passage"."""
    clause = sentence[start:end].rstrip(_SIGNS)
    attribution = len(clause) <= _LONGEST_CLAUSE and frames.ATTRIBUTION.search(clause)
    if attribution and attribution.start() and attribution.end() == len(clause):
        return start + attribution.start() - 1
    return end


def _end_of(pattern: re.Pattern[str], text: str, start: int = 0, end: int | None = None) -> int:
    match = pattern.match(text, start, len(text) if end is None else end)
    return match.end() if match else start
