"""The shapes of English clauses that claim nothing. Each matches a clause in lower case.

Most leave a topic free, as in "I'm sorry about <topic>". Refusals are in refusals.py.
"""

import re

from groundlens_ops.detectors.claims.vocabulary import ADVERBS, SOURCE, any_of

_OFFERED = any_of("help assist answer look provide explain clarify check take try summari[sz]e")

_PARTICULARS = any_of("number id e-?mail address name details code date")
_STAFF = any_of(
    "team staff advis[oe]rs? agents? specialists? colleagues? representatives? someone human "
    "doctor pharmacist lawyer"
)

# Offers, apologies and requests. With a value in it, such a clause is a claim.
COURTESY = re.compile(
    r"(?:please |just |do )?(?:let (?:me|us) know|(?:feel free|do(?: not|n't) hesitate) to "
    r"(?:ask|reach|contact|ping|write|drop|let|get in|share|provide|message|follow up|come back"
    r"|rephrase))\b"
    r"|(?:please|kindly|try) (?:clarify|specify|rephras\w+|elaborate"
    r"|(?:provide|share|give me) (?:more|additional|further|your|the (?:relevant|text|passage)))\b"
    r"|(?:please (?:provide|share|confirm|enter|send me)"
    r"|i(?:'ll| will|'d| would)?(?: just)? need) "
    rf"(?:your|the) (?:\w+ )?{_PARTICULARS}\b"
    r"|(?:thanks?(?: you)?(?: \w+ much| again| a lot)?"
    r"|(?:(?:i'm|i am|we're|we are) (?:\w+ )?)?sorry"
    r"|(?:i|we) (?:\w+ )?apologi[sz]e|(?:my |our )?apologies) "
    r"(?:for|about|to hear|to keep|if|you|th(?:is|at) happened)\b"
    r"|(?:(?:i|we)(?:'d| would|'ll| will|'m| am|'re| are)(?: be)? )?(?:more than |always )?"
    rf"(?:happy|glad|here|pleased|delighted) to {_OFFERED}\b"
    rf"|i(?: can|'ll| will| could) {ADVERBS}(?:only |try to |do my best to )?"
    r"(?:help|assist|look into|connect you|transfer you|answer|explain|summari[sz]e|check)\b"
    r"|(?:please |just )?(?:tell me|say so|say the word)\b"
    r"|that (?:sounds|must be) (?:\w+ )?\w+(?:ing|ful)$"
    r"|we (?:\w+ )?(?:appreciate|value) your\b|you(?:'re| are) (?:\w+ )?right$"
    r"|this is(?: not|n't) (?:\w+ ){1,3}advice$|that(?:'s| is) (?:a question|one) for\b"
    r"|let(?: me|'s) (?:check|look|explain|help|see|break|summari[sz]e|walk|take a look|find"
    r"|transfer|connect|bring in)\b"
    r"|(?:i'm |i am |so )?(?:glad|pleased|happy(?= i | to hear)) (?:to hear|that|it|you|i)\b"
    r"|(?:it(?:'s| was| is) )?(?:nice|good|great|lovely) to (?:meet|hear|see|chat|talk)\b"
    r"|(?:good|best of) luck\b"
    r"|(?:i |we )?hope (?:this|that|these|the above|you|i)\b"
    rf"|i {ADVERBS}(?:understand|appreciate) (?:your|how|you)\b"
    r"|(?:have|enjoy) (?:an?|your|the) (?:\w+ ){0,4}"
    r"(?:day|evening|weekend|week|one|night|trip|flight)\b"
    r"|(?:wishing|(?:i|we) wish) you\b|i(?:'m| am) (?:doing )?(?:well|fine|great)$|i hear you$"
    r"|i(?:'ve| have)? got (?:you covered|(?:that|it) wrong)$|something went wrong(?: on \w+ end)?$"
    r"|an error (?:has )?occurred(?: while \w+ing (?:the|your|a) (?:re\w+|answer))?$"
    r"|(?:that|this)(?:'s| is) an? (?:\w+ ){1,2}(?:question|point|catch)$"
    r"|(?:i'm |i am )?your (?:\w+ ){0,2}assistant$"
    r"|(?:here(?:'s| is| are)|below (?:is|are)) (?:how|what|why|(?:an?|the|some|my) (?:\w+ ){0,3}"
    r"(?:summary|overview|version|information|answer|steps|breakdown|guide|list|instructions))\b"
    r"|(?:as|i'm|i am) (?:just |only )?an? (?:ai|(?:large )?language model|virtual assistant)\b"
    rf"|(?:(?:our|the|an?|one of) (?:\w+ ){{0,4}})?{_STAFF} (?:from (?:\w+ ){{1,3}})?"
    r"(?:can|could|will|would|should|is|are)"
    r"(?: be| always| best| better| able| happy| glad| here| placed| suited| equipped| to){0,5} "
    r"(?:help|assist|answer|advise|(?:right )?with you|in touch|get back to you|follow up"
    r"|take over|join|reply|respond)"
    r"(?: you| further| with| that| this| it| shortly| soon| in a moment| from here| on| the chat"
    r"| as soon as (?:possible|they can)){0,4}$"
)
_ADVISING = any_of(
    "please kindly try consider you i we i'd you'd you'll it it's would may might can could should "
    "will is be want wish need have to best better advisable recommended recommend suggest that "
    "always also encourage advise your bet worth"
)
_TURNING_TO = any_of(
    "contact reach get(?:ting)?_in_touch consult check refer ask visit see speak talk call "
    "confirm verify discuss"
)
_HELPER = any_of(
    "support team agent customer_(?:service|care) help_?desk help_cent(?:er|re) professional "
    "expert specialist representative doctor physician provider pharmacist lawyer attorney "
    "advis[oe]r administrator admin manager department hr website documentation sources? "
    "manual resources us them directly vendor manufacturer seller staff "
    "qualified_\\w+ branch bank carrier airline insurer retailer faqs?"
)
# The `rest` must be talk too: "contact support for a refund" is a claim.
REFERRAL = re.compile(
    rf"(?:{_ADVISING} ){{0,7}}{_TURNING_TO}(?:ing)? (?:[\w'-]+ ){{0,5}}?{_HELPER}\b"
    r"(?P<rest>.*?)(?: (?:about|regarding) .*)?$"
)
# These depend on another clause, and claim nothing if that claims nothing.
DEPENDENT = re.compile(
    r"(?:if|should|once|when) (?:you|there|it|this|that|anything)\b|regarding |as for |as to "
    r"|for (?:[\w-]+ ){0,4}(?:information|details|help|assistance|advice|questions|guidance)\b"
    r"|(?:just )?to (?:clarify|answer|get (?:more|an?|the)|find out|learn|confirm|be sure|help)\b"
    r"|for (?:this|that)$|without |before (?:i|we) |just so |(?:just )?to make sure\b"
    r"|anything else$"
    r"|i(?:'ve)? (?:\w+ )?(?:searched|looked|checked|reviewed|read through|went through)\b"
)
# What the source is about. With "only" it is a way to say that the answer is not there.
CONTENTS = re.compile(
    rf"(?:{SOURCE}|(?:it|they)(?= (?:only )?(?:mention|discuss|describe))) "
    r"(?:(?P<only>only (?!mention|list|describ|explain))|"
    rf"{ADVERBS})(?:does |do )?"
    r"(?:provide|give|contain|include|offer|cover|discuss|describe|explain|mention|list|focus"
    r"|talk|deal"
    r"|address|(?:is|are) (?:\w+ly )?about)"
    r"(?:e?s)? (?P<topic>(?:(?!that |which |who )\S+(?: |$)){1,12})$"
)
ATTRIBUTION = re.compile(
    r"\b(?:based (?:\w+ )?(?:up)?on|according to|(?:as )?per|as (?:\w+ ){1,2}(?:in|by)"
    r"|^(?:from|in|given|using|looking at|(?:after|upon) review(?:ing| of)|going by"
    r"|from what i (?:can )?\w+ (?:in|from)|this (?:\w+ )?comes from"
    r"|this (?:\w+ )?is (?:\w+ )?(?:mentioned|stated|found|supported|based) (?:in|by|on)))"
    rf" (?:(?:the (?:information|details) (?:\w+ )?(?:in|from) )?{SOURCE}"
    r"|what(?:'s| is| was) (?:provided|given|available))$"
)
_REPORTS = any_of(
    "state say mention note indicate suggest explain describe discuss discusse highlight report "
    "show emphasi[sz]e specifie specify detail outline confirm provide offer argue addresse "
    "focuses_on touches_on tells?_us makes?_(?:it_)?clear"
)
# "The passage states that", before the claim itself.
REPORTING = re.compile(
    rf"{SOURCE} {ADVERBS}(?:does |do )?{_REPORTS}s?\b(?: that\b)?:? *"
    r"|(?:please )?note that +|it(?:'s| is) "
    r"(?:important to note|worth (?:noting|mentioning)) that +"
    r"|i(?: can tell you| can confirm| found|(?:'m| am) (?:happy|glad|pleased) to \w+) that +"
    r"|the (?:\w+ )?answer is that +|(?:keep|bear) in mind that +|it (?:appears|seems) that +"
)
# "As the passage explains", as a clause of its own.
AS_REPORTED = re.compile(rf"(?:as )?{SOURCE} {_REPORTS}s?")
# Inside a claim, the name of a passage is not part of what is claimed.
MENTION = re.compile(
    r"\b(?:(?:in|from|by|per|according to|based on) )?"
    r"(?:(?:both )?passages? \d{1,2}(?:(?:,| and|, and| &)(?: passage)? \d\b){0,5}\b"
    r"|(?:the|this|these|one) (?:(?:provided|given|first|second|third) )?passages?\b(?! of))"
    r"(?:'s\b|:)?"
)
# Words that join a clause to the one before it.
CONNECTIVE = re.compile(
    r"(?:(?:but|and|so|or|however|therefore|thus|hence|although|though|while|yet|because|since"
    r"|as(?= the| it| there| i\b)|then|also|otherwise|unfortunately|sadly|regrettably|honestly"
    r"|sorry(?= i\b)|i'm afraid(?: that)?|i regret (?:to say )?that"
    r"|(?:it )?(?:seems|appears|looks like)(?: that)?|(?:please )?note that) ){0,3}"
)
# A whole clause that only opens or closes a reply.
FILLER = re.compile(
    r"in (?:summary|short|conclusion|brief|addition)|to (?:summari[sz]e|sum up|conclude|be honest)"
    r"|overall|however|therefore|additionally|furthermore|moreover|also|finally|unfortunately"
    r"|sadly|regrettably|well|oh|ah|hmm+|so|ok(?:ay)?|alright|got it|understood|noted|i see"
    r"|i understand|great|take care|(?:no|not a) problem(?: at all)?|any ?time|that said|honestly"
    r"|as far as i (?:know|can (?:tell|see))|i'm still learning"
    r"|(?:good|great) news|just so you know|oops|whoops|fyi|to be clear|all right|perfect"
    r"|sounds good|(?:talk|speak) soon|all the best|best wishes|(?:just a )?heads.up"
    r"|just to (?:clarify|confirm|be clear)"
    r"|awesome|for what it's worth|for (?:your )?reference|in a nutshell|to put it simply"
    r"|simply put|in other words"
    r"|here(?:'s| is) the (?:deal|thing)"
    r"|i'm afraid|beats me|not provided|no data(?: available)?|that's a (?:tough|tricky) one"
    r"|n/a|not applicable|unknown|unclear|unanswerable|dunno|idk|(?:one|just a) (?:moment|second)"
    r"|hi \w+|good (?:morning|afternoon|evening|day|night)"
    r"|see you(?: soon| later| next time)?|i wish i \w+(?: help)?"
)
# Alone this may be a title, such as "Hey Jude".
GREETING_BY_NAME = re.compile(r"(?:hello|hey|dear) \w+|welcome to(?: \w+){1,3}")
# The lines that open and close a letter. A name follows the closing one.
SALUTATION = re.compile(r"(?:hi|hello|hey|dear)(?: [\w.]+){1,3},")
SIGN_OFF = re.compile(
    r"(?:\w+ )?(?:regards|wishes|sincerely|thanks|best|cheers|warmly|thank you|the best),"
)
# A pointer to further reading. It may have lost its URL.
POINTER = re.compile(
    r"(?:you can )?(?:learn|read|find out) more(?: here| at)?$"
    r"|for (?:more|further|full) (?:details|information|info),? (?:please )?"
    r"(?:see|visit|check(?: out)?|read|refer to|go to)\b(?P<place>.*)"
)
# Alone these mean yes; before more text they are a courtesy.
ASSENT = re.compile(r"sure(?: thing)?|certainly|of course|absolutely")
QUESTION = re.compile(
    r"¿|(?:mind|care|what|which|who|whom|whose|when|where|why|how|is|are|am|was|were|do|does"
    r"|did|can|could"
    r"|would|will|shall|should|may|have|has|any|anything|want|need)(?:'s|n't)?\b"
)
# A question that tells something.
TELLING = re.compile(
    r"\b(?:did(?:n't)?|do) you know(?! (?:wh|how|if|any|the answer|your))|\b(?:aware|heard) that\b"
)
