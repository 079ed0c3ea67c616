"""Finds what a sentence claims, by dropping the clauses that are only talk.

Talk is about the conversation, the speaker or the sources: refusals, courtesies, questions to the
user, referrals and attributions.
"""

import re

from groundlens_ops.detectors.claims import frames, languages, vocabulary
from groundlens_ops.detectors.claims.clauses import Role, clause_role
from groundlens_ops.detectors.claims.headings import is_statement
from groundlens_ops.detectors.claims.reading import Range
from groundlens_ops.detectors.claims.refusals import is_refusal
from groundlens_ops.detectors.claims.smalltalk import promises_something
from groundlens_ops.detectors.claims.vocabulary import word_set, words_of

# In characters. Talk is short, and the limit bounds the time to match.
_LONGEST_CLAUSE = 400
_LONGEST_POINTER = 80
# In words. A longer sentence with none of the cues has no talk but an opening such as "Overall,".
_SHORT_SENTENCE = 5
_CUES = (
    vocabulary.SPEAKER
    | vocabulary.SOURCES
    | vocabulary.COURTESIES
    | vocabulary.KNOWING
    | languages.CUES
    | word_set(
        "here here's below question questions let let's feel contact contacting consult consulting "
        "reach reaching refer website note noting ai provided attached retrieved talk speak ask "
        "asking doctor professional touch specify state indicate explain discuss describe "
        "discussed described indicated explained unclear specifics indication locate gave sent "
        "assist assistance check rephrasing enjoy help advice share says address reference confirm "
        "nice message response query user team agent human specialist colleague appreciate moment "
        "shortly worth mentioning learn anything hesitate forward stated inferred author occurred "
        "wrong wonderful wishing advise nutshell simply mind verify reveal care we'll staff "
        "advisor table appears"
    )
)
_CHINESE = re.compile("[\u4e00-\u9fff]")
_TURNS = (
    "but|because|although|though|however|except|other than|apart from|besides|since|which is"
    f"|(?:it's|it is) (?:probably|likely|usually)|{languages.TURNS}"
)
_BREAK = re.compile(
    r"[,;:](?: +|$)(?!\d\b(?:,| and| &))|[，；：—]|(?<=[\u4e00-\u9fff])(?=但|不过|可能是)"
    rf"| (?:[–-] |(?=\(|(?:{_TURNS}|and(?! (?:passage )?\d\b)"
    r"|(?<!'m )(?<!am )(?<!re )(?<!just )so(?= (?!much)\w+ \w)"
    r"|as(?= (?:it|you|the \w+) (?:is|are|was|has))|beyond(?= the fact)) ))"
)
_LISTING = re.compile(r"(?:or|and|nor|such as|including|like|etc|e\.g)\b")
_PRONOUN = re.compile(r"(?:and |or )?(?:it|they|he|she|i|we|you)\b")
# In a question, such a clause tells something: "Would you like Pro, which includes a domain?"
_ASIDE = re.compile(r"(?:which (?:is|has|costs|includes|comes|gives)|it(?:'s| is| has)|they are)\b")
# After "The passages are about prices", this is a refusal.
_LEAVES_OUT = re.compile(
    r"not (?:about|on|for|how)\b"
    r"|(?:it |they )?do(?:es)?(?: not|n't) (?:cover|include|provide|address|give)\b"
)
# The comma in "Hinesburg, Vermont" or "May 5, 2023" starts no new clause.
_PLACE_OR_DATE = re.compile(r"(?: [A-Z][a-z]+, [A-Z]\w+(?: [A-Z]\w+)?|\d(?:[a-z]{2})?, \d{4})\.?$")
_SIGNS = " \t.,;:!?…()*_~-–—¡。！？，：；"


def claimed_parts(sentence: str) -> list[Range]:
    """Return the stretches of a sentence that claim something, in order."""
    # Both replacements keep the length, which "İ".lower() would not.
    lower = sentence.replace("İ", "i").replace("’", "'").lower()
    is_question = lower.rstrip(" )").endswith(("?", "？"))
    if not is_question and lower.count(" ") >= _SHORT_SENTENCE and not _may_talk(lower):
        first, comma, _ = lower[:25].partition(", ")
        is_filler = comma and (frames.FILLER.fullmatch(first) or frames.ASSENT.fullmatch(first))
        return [(len(first) + 2 if is_filler else 0, len(sentence))]
    pointer = frames.POINTER.match(lower.rstrip(_SIGNS))
    if pointer and not is_statement(pointer["place"] or "") and len(lower) <= _LONGEST_POINTER:
        return []
    clauses = _clauses(lower)
    roles = _roles(sentence, lower, clauses, is_question)
    if Role.CLAIM not in roles and set(roles) != {Role.DEPENDENT}:
        return []
    parts: list[Range] = []
    follows_claim = False
    for (start, end), role in zip(clauses, roles, strict=True):
        is_claim = role in (Role.CLAIM, Role.DEPENDENT)
        if is_claim and follows_claim:
            parts[-1] = (parts[-1][0], end)
        elif is_claim:
            parts.append((start, end))
        follows_claim = is_claim
    return [piece for part in parts for piece in _without_attributions(lower, *part)]


def has_cue(text: str) -> bool:
    """Return whether a text in lower case has a word that talk of any length is likely to have."""
    return not _CUES.isdisjoint(words_of(text)) or bool(
        not text.isascii() and _CHINESE.search(text)
    )


def _may_talk(sentence: str) -> bool:
    return has_cue(sentence) or bool(frames.COURTESY.match(sentence))


def _clauses(sentence: str) -> list[Range]:
    clauses, start = [], 0
    for gap in _BREAK.finditer(sentence):
        if start < gap.start() and gap.end() < len(sentence):
            clauses.append((start, gap.start()))
            start = gap.end()
    return [*clauses, (start, len(sentence))]


def _roles(written: str, sentence: str, ranges: list[Range], is_question: bool) -> list[Role]:
    clauses = [" ".join(sentence[start:end].split()).strip(_SIGNS) for start, end in ranges]
    roles: list[Role] = []
    has_claim = is_quoting = is_asking = False
    for index, clause in enumerate(clauses):
        bare = clause[_end_of(frames.CONNECTIVE, clause, 0) :]
        if is_question and frames.QUESTION.match(bare):
            is_asking = is_question = not frames.TELLING.search(bare)
        if is_quoting or len(clause) > _LONGEST_CLAUSE:
            role = Role.CLAIM
        elif is_asking:
            is_aside = index > 0 and _ASIDE.match(clause)
            role = Role.CLAIM if is_aside or promises_something(bare) else Role.TALK
        elif index and roles[-1] is Role.CONTENTS and _LEAVES_OUT.match(bare):
            role = roles[-1] = Role.TALK_WITH_TOPIC
        elif has_claim and not has_cue(bare):
            role = Role.CLAIM
        else:
            role = clause_role(bare, has_claim, is_alone=len(clauses) == 1)
        if role is Role.CLAIM and roles and roles[-1] is Role.TALK_WITH_TOPIC:
            last_end, (start, end) = ranges[index - 1][1], ranges[index]
            is_listed = sentence[last_end:start].strip() in ("", ",")
            is_place = _PLACE_OR_DATE.search(written, max(last_end - 30, 0), end)
            if (is_place and not frames.COURTESY.match(clauses[index - 1])) or (
                is_listed and _continues_topic(clauses[index : index + 8])
            ):
                role = Role.TALK_WITH_TOPIC
        if role is Role.CLAIM:
            has_claim = True
            is_quoting = is_quoting or '"' in clause or "“" in clause or clause.endswith("said")
        roles.append(role)
    if Role.CONTENTS in roles:
        is_refusing = not has_claim and any(map(_is_refusal, clauses))
        contents = Role.TALK if is_refusing else Role.CLAIM
        return [contents if role is Role.CONTENTS else role for role in roles]
    return roles


def _is_refusal(clause: str) -> bool:
    return len(clause) <= _LONGEST_CLAUSE and is_refusal(
        clause[_end_of(frames.CONNECTIVE, clause, 0) :]
    )


def _continues_topic(clauses: list[str]) -> bool:
    """Return whether the first of some clauses is one more item in a list of topics."""
    for clause in clauses:
        if len(clause) > _LONGEST_CLAUSE or _PRONOUN.match(clause) or is_statement(clause):
            return False
        if _LISTING.match(clause):
            return True
        if len(clause.split()) > 4:
            return False
    return False


def _without_attributions(sentence: str, start: int, end: int) -> list[Range]:
    """Return a claim without "but", "the passage says that" and "according to the passage"."""
    if start:
        start = _end_of(frames.CONNECTIVE, sentence, start)
    start = _end_of(frames.REPORTING, sentence, start)
    claim = sentence[start:end].rstrip(_SIGNS)
    if not vocabulary.SOURCES.isdisjoint(words_of(claim[-50:])):
        attribution = frames.ATTRIBUTION.search(claim, max(len(claim) - 100, 1))
        end = start + attribution.start() if attribution else end
    edges = [start, end]
    if "passage" in claim:
        edges[1:1] = [e for m in frames.MENTION.finditer(sentence, start, end) for e in m.span()]
    return [part for part in zip(edges[::2], edges[1::2], strict=True) if part[0] < part[1]]


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start
