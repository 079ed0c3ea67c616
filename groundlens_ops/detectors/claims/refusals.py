"""Whether an English clause refuses to answer, or says that the source is silent."""

import re

from groundlens_ops.detectors.claims.headings import is_statement
from groundlens_ops.detectors.claims.vocabulary import ADVERBS, SOURCE, any_of

_NOT = (
    r"(?:(?:do|does|did|is|are|was|were|could|would|have|has)(?: \w+ly)?(?: not|n't)"
    r"|can ?not|can't)"
)
_SAY = any_of("mention specify say state indicate explain discuss describe clarify detail answer")
_HOLD = any_of(
    "contain provide include offer give have cover address list show tell go_into touch define "
    "outline refer talk identify confirm compare elaborate name reveal make shed allow_me help"
)
_SAID = any_of("mentioned specified stated discussed described indicated explained")
_INFORMATION = any_of(
    "information info details? mention answers? context knowledge idea clue references? "
    "indication specifics"
)
_SOME = (
    r"(?:(?:any|an?|the|that|this|those|enough|sufficient|much|more|further|other|additional"
    r"|specific|exact|explicit|direct|clear|relevant|reliable|detailed|such|necessary|current"
    r"|real-time|up-to-date|definitive|accurate) ){0,3}"
)
_ANSWER = any_of(
    "answer say tell determine confirm verify find locate help assist comment speak_to advise "
    "disclose discuss access look_up check guess speculate comply fulfil+ recall summari[sz]e "
    "do_that understand respond browse retrieve predict identify"
)
_NOT_REFUSED = any_of(
    "wait believe stand imagine stop live get eat afford agree remember refund offer accept waive "
    "ship extend apply honou?r issue approve replace cancel stress emphasi[sz]e deny"
)
_CANNOT = (
    rf"(?:'m| am|'re| are| was|'ve| have|'ll| will| would)? {ADVERBS}"
    rf"(?:{_NOT}|not|won't|unable to|failed to) {ADVERBS}"
    rf"(?:(?:be |been )?(?:able|allowed|permitted|in a position|qualified) to )?{ADVERBS}"
)

_SOURCE_IS_SILENT = (
    r"(?!(?:the )?(?:material|content|data) do\w*(?: not|n't) contain (?!any|info|det|the|an? ))"
    rf"{SOURCE} {ADVERBS}(?:(?:{_NOT}|fails? to|never) {ADVERBS}"
    rf"(?:{_SAY}|{_HOLD})s?\b(?! to\b)"
    rf"|(?:{_SAY}|{_HOLD}|has|said)(?:e?s)? (?:no|nothing|little)\b|lacks?\b|omits?\b"
    r"|(?:is|are|remains?) (?:silent|insufficient|unclear|unrelated|irrelevant)"
    rf"|{_NOT} (?:enough|sufficient|relevant|relate|clear))",
    rf"(?:none of|neither(?: of)?|nothing in|nowhere in|no(?: other)?) {SOURCE} {ADVERBS}"
    rf"(?:{_SAY}|{_HOLD}|specifies|relat|seem|about|regarding|(?:do|does|is) (?:it|there)"
    r"|(?:is |are |was |were )?(?:relevant|found|provided|retrieved))",
    rf"(?:it|they) (?:does|do)(?: not|n't) {ADVERBS}(?:{_SAY}|address)\b",
    rf"nor (?:does|do) (?:it|they) {_SAY}|it can(?:not|'t) be (?:determined|answered|inferred)",
    rf"(?:it |they )?(?:does|do|did)(?: not|n't) {ADVERBS}(?:{_HOLD}|see|find) {_SOME}"
    rf"(?:{_INFORMATION}|anything (?:on|about))",
    rf"(?:does|do)(?: not|n't) {ADVERBS}{_SAY}\b|came up (?:empty|short|with nothing)",
    rf"(?:there(?:'s| is| are| was| seems to be| appears to be)"
    rf"(?:n't| {ADVERBS}(?:not?|insufficient))"
    rf"|no|not enough|insufficient) {_SOME}{_INFORMATION}"
    r"(?:$| (?:about|on|of|in|to|regarding|for|available|provided|given|found|as|here|that)\b"
    rf"| (?:is|was|are|were) {ADVERBS}(?:provided|given|available|found|made))",
    rf"there do(?:es)?(?: not|n't) (?:seem|appear) to be {_SOME}{_INFORMATION}",
    rf"there(?:'s| is| are| was)(?:n't| no| nothing) (?:.{{0,120}} )?in {SOURCE}",
    rf"(?:it|that|this)(?:'s| is)(?: not|n't) {ADVERBS}(?:{_SAID}|addressed)"
    r"(?:$| here$| (?:how|wh\w+|if)\b)|there(?:'s| is) no way (?:to|of) (?:tell|know|say)\w*"
    r"(?:$| from| wh| if| how)",
    rf"the (?:author|writer|table|transcript|chart|page|manual|guide|file) {_NOT} {ADVERBS}"
    rf"(?:{_SAY}|show|reveal)\b|can(?:not|'t) be (?:inferred|determined|answered) from",
    r"no (?:\w+ ){1,2}(?:is|are) (?:mentioned|specified|stated)$",
    r"it(?:'s| is)(?: not |n't | un)clear (?:from|based on|in|to me)\b",
)
_SPEAKER_CANNOT = (
    rf"(?:i|we){_CANNOT}(?:sure|certain|aware|familiar|(?:know|answer|determine)\b"
    rf"|(?:have|see|find|hold|possess|got) (?:{_SOME}(?:\w+ )?(?:{_INFORMATION}|data)\b|access"
    r"|the ability|anything))",
    r"i(?:'m| am) (?:only (?:able|here|allowed|trained)"
    r"|(?:only )?(?:designed|built|set up|trained))"
    r" to (?:help|assist|answer|discuss|handle)\b",
    rf"i{_CANNOT}(?:{_ANSWER}\b|see any|(?:provide|give|offer|share)(?: you)?(?: with)? {_SOME}"
    rf"(?:\w+ )?(?:{_INFORMATION}|advice|comparison|summary|response|opinions?|assistance)\b)",
    rf"(?:(?:i|we) (?:have|see|(?:could|can) find|found)|i've got|found) (?:nothing|(?:no"
    rf"|insufficient) {_SOME}(?:{_INFORMATION}|data|access|way|results|record))",
    # Whatever the speaker cannot do is refused, but for idioms and the terms of a sale.
    r"i(?: can(?:not|'t)|(?:'m| am) "
    r"(?:unable|not (?:able|equipped|allowed|permitted|authori[sz]ed))"
    rf" to| do(?: not|n't) have (?:permission|the authority) to) "
    rf"(?!{_NOT_REFUSED}\b|.* (?:that|as|if|until|unless) \w+ \w)\w+ \D+$",
    r"i was(?: not|n't) (?:given|provided|told)\b",
    r"i lack\b|i(?:'d| would) rather not|i(?:'m| am) (?:unsure|uncertain)|not sure\b",
    rf"(?:unable to|cannot|can't|could not|couldn't|not able to) {ADVERBS}"
    rf"(?:answer|determine|say|tell|(?:find|locate)(?= (?:that|this|it|any\w*|{_SOME}"
    rf"{_INFORMATION})\b))\b",
    rf"(?:it(?:'s| is)(?:n't)? )?(?:not possible|impossible|hard|difficult|(?<=n't )possible) "
    rf"(?:for me )?to {ADVERBS}(?:answer|determine|say|provide an?|(?:know|tell) from)\b",
    r"(?:i would|i'd|i|i'll) need (?:a \w+ )?(?:more|additional|further) (?:info|detail|context)",
    rf"i do(?: not|n't) (?:think|believe) {SOURCE} (?:{_SAY}|{_HOLD})",
    r"(?:the |my |your )?search (?:(?:returned|found|gave|turned up) no|did(?: not|n't))",
)
_REFUSAL = re.compile("|".join(_SOURCE_IS_SILENT + _SPEAKER_CANNOT))
# "I didn't know that owls swim" says that they do.
_TELLS_ANYWAY = re.compile(
    r"i (?:did|was)(?: not|n't) (?:know|aware) (?!wh|how|if|about|of|that$)|i \S+(?: not)? help but"
    r"|i (?:did not|didn't) (?:find|see) any (?:error|mistake|issue|problem|fault)"
)
# The same with the topic first, which must not be a statement itself.
_AFTER_TOPIC = re.compile(
    rf" (?:(?:{_NOT}|(?:is|are) never) {ADVERBS}(?:be |been )?(?:{_SAID}(?: anywhere| here)?$"
    r"|something (?:that )?i\b|(?:(?:\w+ed|\w+able|found|given|present|appear|clear|shown|part) "
    rf"(?:\w+ ){{0,2}}?)?(?:in|by|from|within|of|based on|with) {SOURCE})"
    rf"|(?:is|are) (?:missing|absent|unclear|unknown) (?:from|in|based on) {SOURCE}"
    r"|(?:is|are|falls?) (?:outside|beyond) (?:of )?(?:the scope of )?(?:my|what i|the provided))"
)
# Said of a topic such as "details about parking", this needs no mention of the source.
_MISSING_INFORMATION = re.compile(
    rf"{_SOME}(?:information|details|specifics) .{{0,120}}?"
    rf"(?:{_NOT} {ADVERBS}(?:provided|given|available|included|listed)|(?:is|are) unavailable)$"
)


def is_refusal(clause: str) -> bool:
    """Return whether a clause in lower case says that there is no answer, on whatever topic."""
    if _REFUSAL.match(clause):
        return not _TELLS_ANYWAY.match(clause)
    clause = clause.replace("that's ", "that is ").replace("it's ", "it is ")
    silence = _AFTER_TOPIC.search(clause)
    if silence:
        topic = clause[: silence.start()]
        return topic.startswith("whether") or not is_statement(topic)
    return bool(_MISSING_INFORMATION.match(clause))
