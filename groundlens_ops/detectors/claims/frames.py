"""The shapes of English clauses that claim nothing. Each matches a clause in lower case.

Most leave a topic free, as in "the passages do not mention <topic>".
"""

import re


def _any(words: str) -> str:
    """Return a pattern for any of some words, in which "_" stands for a space."""
    return "(?:" + "|".join(words.split()).replace("_", " ") + ")"


_ADVERBS = r"(?:(?:\w+ly|also|just|even|still|seem to|appear to) ){0,2}"
_GIVEN = _any("provided given available supplied retrieved shared attached above")
_SOURCE_NOUN = _any(
    "passages? contexts? documents? documentation docs texts? sources? excerpts? snippets? "
    "articles? materials? information info data content knowledge(?:_base)? search_results faqs? "
    "help_cent(?:er|re) json"
)
_SOURCE = (
    r"(?:(?:the|these|this|those|my|our|your|any|either|all|both|of|three|two|structured|source"
    rf"|current|news|reference|training|json|{_GIVEN}) ){{0,5}}"
    rf"(?:{_SOURCE_NOUN}|(?<=provided )\w+|(?<=retrieved )\w+|(?<=my )(?:records|notes|files)"
    r"|what(?= i| you| was))"
    r"(?: #?\d{1,2}(?:(?:,| and|, and| &| or)(?: passage)? \d{1,2}){0,5})?"
    rf"(?: (?:that )?(?:(?:you|i)(?:'ve| have| was)? |was )?(?:{_GIVEN}|have|gave|sent|found|can see)"
    r"(?: access to| to me| me| here| above)?)?\b"
)
_NOT = r"(?:(?:do|does|did|is|are|was|were|could|would|have|has)(?: \w+ly)?(?: not|n't)|can ?not|can't)"
_SAY = _any("mention specify say state indicate explain discuss describe clarify detail answer")
_HOLD = _any(
    "contain provide include offer give have cover address list show tell go_into touch define "
    "outline refer reference talk identify confirm compare elaborate name reveal make_(?:it_)?clear"
)
_SAID = _any("mentioned specified stated discussed described indicated explained")
_INFORMATION = _any(
    "information info details? mention answers? context knowledge idea clue references? "
    "indication specifics"
)
_SOME = (
    r"(?:(?:any|an?|the|that|this|enough|sufficient|much|more|further|other|additional|specific"
    r"|exact|explicit|direct|clear|relevant|reliable|detailed|such|necessary|current|real-time"
    r"|up-to-date|definitive|accurate) ){0,3}"
)
_KNOW = _any(
    "know answer say tell determine confirm verify find locate help assist comment speak_to advise "
    "provide give share disclose discuss access look_up check guess speculate comply fulfil+ "
    "offer recall summari[sz]e see_any\\w* do_that"
)
_I_CANNOT = (
    rf"(?:i|we)(?:'m| am|'re| are| was|'ve| have|'ll| will| would)? {_ADVERBS}"
    rf"(?:{_NOT}|not|won't|unable to|failed to) {_ADVERBS}"
    rf"(?:(?:be |been )?(?:able|allowed|permitted|in a position|qualified) to )?{_ADVERBS}"
)

# A refusal, or a statement that the source is silent.
SILENCE = re.compile(
    rf"{_SOURCE} {_ADVERBS}(?:(?:{_NOT}|fails? to|never) {_ADVERBS}(?:{_SAY}|{_HOLD})"
    r"|\w+ (?:no|nothing|little)\b|lacks?\b|omits?\b"
    rf"|(?:is|are|remains?) (?:silent|insufficient|unclear|unrelated|irrelevant)"
    rf"|{_NOT} (?:enough|sufficient|relevant|clear))"
    rf"|(?:none of|neither(?: of)?|nothing in|nowhere in|no) {_SOURCE} {_ADVERBS}"
    rf"(?:{_SAY}|{_HOLD}|specifies|do|is|are|relat|seem|about|on|regarding|was|were)"
    rf"|(?:it|they) (?:does|do)(?: not|n't) {_ADVERBS}(?:{_SAY}\b|{_HOLD} {_SOME}{_INFORMATION})"
    rf"|nor (?:does|do) (?:it|they) {_SAY}"
    rf"|(?:there(?:'s| is| are| was| seems to be| appears to be)(?:n't)? {_ADVERBS}(?:no |not |insufficient )?"
    rf"(?:(?<=n't )|(?<=no )|(?<=not )|(?<=insufficient ))|no |not enough |insufficient ){_SOME}"
    rf"{_INFORMATION}(?:$| (?:about|on|of|in|to|regarding|for|available|provided|given|found|as|here"
    rf"|that|whether)\b| (?:is|was|are|were) {_ADVERBS}(?:{_GIVEN}|found|made))"
    rf"|{_I_CANNOT}(?:(?:have|see|hold|possess|got) (?:{_SOME}(?:\w+ )?(?:{_INFORMATION}|data)|access"
    r"|the ability|anything (?:on|about))|sure|certain|aware|(?:find|know|answer|determine|locate)\b)"
    rf"|(?=i\b){_I_CANNOT}{_KNOW}\b"
    rf"|(?:i|we) (?:have|found|see|lack|could find|can find) (?:(?:no|insufficient) {_SOME}"
    rf"(?:{_INFORMATION}|data|access|way|results|record)|nothing)|i lack\b|i(?:'m| am) (?:unsure|uncertain)"
    rf"|(?:unable to|cannot|can't|could not|couldn't|not able to) {_ADVERBS}(?:answer|determine|find|say|tell)\b"
    rf"|(?:it(?:'s| is) )?(?:not possible|impossible|hard|difficult) (?:for me )?to {_ADVERBS}"
    r"(?:answer|determine|say|provide an?)\b"
    rf"|(?:it(?:'s| is)(?: not |n't | un)clear) (?:from|based on|in) {_SOURCE}"
    r"|not sure\b|(?:i would|i'd|i) need (?:more|additional|further) (?:information|details|context)"
)
# The same with the topic first. The topic must not be a statement itself.
SILENCE_AFTER_TOPIC = re.compile(
    rf" (?:(?:{_NOT}|(?:is|are) never) {_ADVERBS}(?:be |been )?(?:{_SAID}(?: anywhere| here)?$"
    rf"|(?:\w+ed|found|given|available|present|appear|clear|shown|part) (?:\w+ ){{0,2}}?"
    rf"(?:in|by|from|within|of|based on|with) {_SOURCE}|something i )"
    rf"|(?:is|are) (?:missing|absent|unclear|unknown) (?:from|in|based on) {_SOURCE}"
    r"|(?:is|are|falls?) (?:outside|beyond) (?:of )?(?:my|what i|the scope of (?:my|what|the provided)))"
)
# Said of a topic such as "details about parking", this needs no mention of the source.
MISSING_INFORMATION = re.compile(
    rf"{_SOME}(?:information|details|specifics) .{{0,120}}?"
    rf"(?:{_NOT} {_ADVERBS}(?:{_GIVEN}|included|listed)|(?:is|are) unavailable)$"
)
# Offers, apologies and requests. With a value in it, such a clause is a claim.
COURTESY = re.compile(
    r"(?:please |just |do )?(?:let (?:me|us) know|(?:feel free|do(?: not|n't) hesitate) to "
    r"(?:ask|reach|contact|let|get in|share|provide|message|follow up|come back))\b"
    r"|(?:please|kindly|could you|can you) (?:clarify|specify|rephrase|tell me|(?:provide|share|give me) "
    r"(?:more|additional|further|the (?:relevant|text|passage|context)))\b"
    r"|(?:thanks?(?: you)?(?: \w+ much)?|(?:(?:i'm|i am|we're|we are) (?:\w+ )?)?sorry"
    r"|(?:i|we) (?:\w+ )?apologi[sz]e|(?:my |our )?apologies) (?:for|about|to hear|if|you)\b"
    r"|(?:(?:i|we)(?:'d| would|'ll| will|'m| am|'re| are)(?: be)? )?(?:more than |always )?"
    r"(?:happy|glad|here|pleased|delighted) to (?:help|assist|answer|look|provide|explain|clarify|check)\b"
    r"|i(?: can|'ll| will| could) (?:\w+ly |also |try to |do my best to )?"
    r"(?:help|assist|look into|connect you|transfer you|answer|explain|summari[sz]e|check)\b"
    r"|let(?: me|'s) (?:check|look|explain|help|see|break|summari[sz]e|walk)\b"
    r"|(?:i |we )?hope (?:this|that|these|the above|you|i)\b"
    r"|i (?:\w+ly )?(?:understand|appreciate) (?:your|how|you)\b"
    r"|(?:have|enjoy) (?:a|the rest of) (?:\w+ ){1,2}(?:day|evening|weekend|week|one|night)\b"
    r"|(?:here(?:'s| is| are)|below (?:is|are)) (?:how|what|why|(?:an?|the|some|my) (?:\w+ ){0,3}"
    r"(?:summary|overview|answer|steps|breakdown|guide|list|instructions))\b"
    r"|as an? (?:ai|(?:large )?language model|virtual assistant)\b|welcome to\b"
)
# What follows the helper must be talk, or a topic: "contact support for a refund" is a claim.
REFERRAL = re.compile(
    r"(?:(?:please|kindly|try|consider|you|i|we|i'd|you'd|you'll|it|it's|would|may|might|can|could|should"
    r"|will|is|be|want|wish|need|have|to|best|better|advisable|recommended|recommend|suggest|that"
    r"|always|also|encourage|advise) ){0,7}"
    r"(?:contact|reach(?:ing)? out|get(?:ting)? in touch|consult|check|refer|ask|visit|see|speak|talk|call)"
    r"(?:ing)? (?:[\w'-]+ ){0,5}?"
    r"(?:support|team|agent|customer (?:service|care)|help ?desk|help cent(?:er|re)|professional|expert"
    r"|specialist|representative|doctor|physician|provider|pharmacist|lawyer|attorney|advis[oe]r"
    r"|administrator|manager|department|website|documentation|sources?|resources|us|them|directly)\b"
    r"(?P<rest>.*?)(?: (?:about|regarding|on|with) .*)?$"
)
# These depend on another clause, and claim nothing if that claims nothing.
DEPENDENT = re.compile(
    r"(?:if|should|once|when) (?:you|there|it|this|that|anything)\b|regarding |as for |as to |without "
    r"|for (?:\w+ ){0,4}(?:information|details|help|assistance|advice|questions|guidance|answer)\b"
    r"|to (?:answer|get|find out|learn|confirm|be sure|help)\b|i (?:\w+ )?(?:searched|looked|checked|reviewed)\b"
)
ATTRIBUTION = re.compile(
    r"\b(?:based (?:\w+ )?(?:up)?on|according to|(?:as )?per|as (?:\w+ ){1,2}(?:in|by)"
    r"|^(?:from|in|given|using|looking at|after reviewing|going by))"
    rf" (?:the (?:information|details) (?:\w+ )?(?:in|from) )?{_SOURCE}(?= *$| [^a-z]| (?:is|are)\b)"
)
# "The passage states that", before the claim itself.
REPORTING = re.compile(
    rf"{_SOURCE} {_ADVERBS}(?:state|say|mention|note|indicate|suggest|explain|describe|discuss|discusse"
    r"|highlight|report|show|emphasi[sz]e|specifie|specify|detail|outline|confirm)s?\b(?: that\b)?:? *"
    r"|(?:please )?note that +|it(?:'s| is) (?:important to note|worth noting) that +"
    r"|i (?:can tell you|can confirm|found) that +"
)
# Words that join a clause to the one before it.
CONNECTIVE = re.compile(
    r"(?:(?:but|and|so|or|however|therefore|thus|hence|although|though|while|yet|because|since|as(?= the| it| there| i\b)"
    r"|then|also|otherwise|unfortunately|sadly|regrettably|honestly|sorry(?= i\b)|i'm afraid(?: that)?"
    r"|(?:it )?(?:seems|appears|looks like)(?: that)?|(?:please )?note that) ){0,3}"
)
# A whole clause that only opens or closes a reply.
FILLER = re.compile(
    r"(?:in (?:summary|short|conclusion|brief|addition)|to (?:summari[sz]e|sum up|conclude|be honest)|overall"
    r"|however|therefore|additionally|furthermore|moreover|also|finally|unfortunately|sadly|regrettably"
    r"|well|oh|ah|hmm+|so|ok(?:ay)?|alright|got it|understood|noted|i see|i understand|great|take care"
    r"|no problem|any ?time|that said|honestly|i'm afraid|n/a|not applicable|unknown|unclear|unanswerable"
    r"|dunno|idk|good (?:morning|afternoon|evening|day|night)|(?:hi|hello|hey|dear) \w+|see you(?: soon| later)?)"
)
# Alone these mean yes; before more text they are a courtesy.
ASSENT = re.compile(r"sure(?: thing)?|certainly|of course|absolutely")
QUESTION = re.compile(
    r"¿|(?:what|which|who|whom|whose|when|where|why|how|is|are|am|was|were|do|does|did|can|could|would"
    r"|will|shall|should|may|have|has|any|anything|want|need)(?:'s|n't)?\b"
)
# A question that tells something.
TELLING = re.compile(
    r"\b(?:did(?:n't)?|do) you know(?! (?:wh|how|if|any|the answer|your))|\b(?:aware|heard) that\b"
)
