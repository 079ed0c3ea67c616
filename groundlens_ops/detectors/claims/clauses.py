"""What one clause does: claim something, or only talk about the conversation or the sources."""

from enum import Enum, auto

from groundlens_ops.detectors.claims import frames, languages, vocabulary
from groundlens_ops.detectors.claims.headings import has_value, has_verb
from groundlens_ops.detectors.claims.refusals import is_refusal
from groundlens_ops.detectors.claims.smalltalk import is_small_talk, promises_something
from groundlens_ops.detectors.claims.vocabulary import word_set, words_of

_NAMES_OF_THE_ANSWER = word_set(
    "summary summarized summarised overview answer response conclusion note explanation "
    "takeaways words word dr"
)
_GLAD = word_set("glad happy")
_OFFERING = _GLAD | word_set("question questions else")
_INVITING = word_set("ask reach here")
# With no "I" in the clause, only these show that a denial is about the answer. "Data is not
# included" and "you have no access" are about the world.
_ABOUT_ANSWERING = word_set(
    "information info context passage passages answer answered mention mentioned specified stated "
    "sure idea clue determined found details enough insufficient comment"
)
_CONVERSATION = (
    vocabulary.SPEAKER
    | vocabulary.SOURCES
    | word_set("you your us mention mentioned specified stated specify")
)
_ABOUT_THE_USER = word_set("you your we required needed need necessary shared")


class Role(Enum):
    """What a clause does."""

    CLAIM = auto()
    TALK = auto()
    TALK_WITH_TOPIC = auto()  # its topic may go on, as in "... fees, taxes, or refunds"
    DEPENDENT = auto()  # it claims nothing unless the rest of the sentence does
    CONTENTS = auto()  # what the source is about: a claim, unless it leads up to a refusal


def clause_role(clause: str, follows_claim: bool, is_alone: bool) -> Role:
    """Return the role of a clause in lower case that has no signs or connectives around it."""
    words = set(words_of(clause))
    if frames.ATTRIBUTION.match(clause) or frames.AS_REPORTED.fullmatch(clause):
        return Role.TALK
    # After a claim, a clause with no subject is about that claim's: "she left, glad that ...".
    if (not follows_claim or words & _CONVERSATION) and _fits_frame(clause):
        return Role.TALK if words <= vocabulary.TALK else Role.TALK_WITH_TOPIC
    if is_small_talk(clause, words) and (not follows_claim or words & _CONVERSATION):
        return Role.TALK
    if follows_claim:
        # Here single words are more likely items of a list, and a referral is an instruction.
        return Role.TALK if len(words) > 2 and _are_talk(words) else Role.CLAIM
    if frames.ASSENT.fullmatch(clause) or frames.GREETING_BY_NAME.fullmatch(clause):
        return Role.CLAIM if is_alone and not _are_talk(words) else Role.TALK
    if frames.FILLER.fullmatch(clause) or languages.COURTESY.fullmatch(clause) or _are_talk(words):
        return Role.TALK
    if has_value(clause):
        return Role.CLAIM
    if (contents := frames.CONTENTS.match(clause)) and not has_verb(contents["topic"]):
        return Role.TALK_WITH_TOPIC if contents["only"] else Role.CONTENTS
    referral = frames.REFERRAL.match(clause)
    if referral and set(words_of(referral["rest"])) <= _REFERRING:
        return Role.TALK_WITH_TOPIC
    return Role.DEPENDENT if frames.DEPENDENT.match(clause) else Role.CLAIM


def names_the_answer(text: str) -> bool:
    """Return whether a text, such as "Short answer" or "Summary in 80 words", names the reply."""
    text = text.lower()
    words = {word for word in words_of(text) if not word.isdecimal()}
    return (
        not words.isdisjoint(_NAMES_OF_THE_ANSWER)
        and words <= _DESCRIBING_THE_ANSWER
        and not has_value(text)
    )


_REFERRING = vocabulary.TALK | vocabulary.REFERRING
_DESCRIBING_THE_ANSWER = (vocabulary.TALK | vocabulary.ABOUT_THE_ANSWER) - vocabulary.NEGATIONS


def _fits_frame(clause: str) -> bool:
    if is_refusal(clause) or languages.REFUSAL.match(clause):
        return True
    return bool(frames.COURTESY.match(clause)) and not promises_something(clause)


def _are_talk(words: set[str]) -> bool:
    """Return whether all words are words of talk, and some show that the clause is talk."""
    if not words <= vocabulary.TALK:
        return False
    if not words.isdisjoint(vocabulary.COURTESIES - _GLAD):
        return True
    is_personal = not words.isdisjoint(vocabulary.SPEAKER)
    if not words.isdisjoint(vocabulary.HELPING) and (is_personal or words & _OFFERING):
        return True
    if words.isdisjoint(vocabulary.NEGATIONS):
        is_open = is_personal or not words.isdisjoint(("just", "anytime", "whenever"))
        return is_open and not words.isdisjoint(_INVITING) and "was" not in words
    if words >= {"answer", "is", "no"} and "there" not in words:
        return False
    if is_personal:
        return bool(words & vocabulary.KNOWING or words & vocabulary.SOURCES or "request" in words)
    return bool(words & _ABOUT_ANSWERING) and not words & _ABOUT_THE_USER
